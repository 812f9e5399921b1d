//! Turns the steps of a script into the model's messages.

use std::collections::HashMap;

use anyhow::Result;
use indexmap::IndexMap;
use permcheck_harness::case::{Act, Script};

use super::Steps;
use super::player::{Player, speaker};
use super::stage::Stage;

const CALLS_PER_MESSAGE: usize = 50;

pub async fn play(stage: &mut Stage, script: &Script) -> Result<Steps> {
    let script = for_host(stage, script);
    let mut player = Player::new(stage, &script.session_rules);
    let mut steps = Vec::new();
    for batch in script.steps.chunk_by(|_, next| next.together) {
        steps.extend(player.play_batch(batch).await?);
    }
    Ok(steps)
}

/// Plays calls that do not depend on one another, in as few messages as can be.
pub async fn play_stateless(stage: &mut Stage, acts: Vec<Act>) -> Result<Steps> {
    let acts = for_host(stage, &Script { steps: acts, ..Script::default() }).steps;
    let mut by_speaker = IndexMap::<_, IndexMap<String, &Act>>::new();
    for act in &acts {
        // Each distinct call is made once, so that repeats cannot look like a doom loop.
        by_speaker.entry(speaker(act)).or_default().insert(act.to_string(), act);
    }
    let (mut player, mut seen) = (Player::new(stage, &[]), HashMap::new());
    for (session, acts) in by_speaker.into_values().enumerate() {
        let seated = |act: &Act| Act { session: session.to_string(), ..act.clone() };
        let lane = player.cue(&seated(acts[0])).await?;
        let mut messages: Vec<Vec<Act>> = Vec::new();
        for &act in acts.values() {
            match messages.last_mut().filter(|message| fits(player.stage, lane, message, act)) {
                Some(message) => message.push(Act { together: true, ..seated(act) }),
                None => messages.push(vec![seated(act)]),
            }
        }
        let mut steps = Vec::new();
        for message in messages {
            steps.extend(player.play_batch(&message).await?);
        }
        seen.extend(acts.into_keys().zip(steps));
    }
    Ok(acts.iter().map(|act| seen[&act.to_string()].clone()).collect())
}

/// Whether `act` fares at the end of `message` as it would alone.
fn fits(stage: &Stage, lane: usize, message: &[Act], act: &Act) -> bool {
    // Of two calls with one line, the stub shell could not tell which had run.
    let line = act.call.text("command");
    let repeats_line =
        line.is_some() && message.iter().any(|sent| sent.call.text("command") == line);
    // To V1, all calls to one hidden tool are the same call.
    let is_doom_loop = !stage.site.binary.is_v2()
        && !stage.offers(lane, &act.call.tool)
        && message
            .last_chunk::<2>()
            .is_some_and(|two| two.iter().all(|sent| sent.call.tool == act.call.tool));
    message.len() < CALLS_PER_MESSAGE && !repeats_line && !is_doom_loop
}

fn for_host(stage: &Stage, script: &Script) -> Script {
    let mut script = stage.fill(script);
    script.respell(stage.site.binary.profile().0.dialect());
    script
}
