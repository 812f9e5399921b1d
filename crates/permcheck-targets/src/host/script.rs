//! Turns the steps of a script into the model's messages.

use std::collections::HashMap;

use anyhow::Result;
use indexmap::IndexMap;
use permcheck_harness::case::{Act, Script};

use super::caller::{Caller, Steps, speaker};
use super::open_project::OpenProject;

const CALLS_PER_MESSAGE: usize = 50;

pub async fn play(project: &mut OpenProject, script: &Script) -> Result<Steps> {
    let script = for_host(project, script);
    let mut caller = Caller::new(project, &script.session_rules);
    let mut steps = Vec::new();
    for batch in script.steps.chunk_by(|_, next| next.together) {
        steps.extend(caller.play_batch(batch).await?);
    }
    Ok(steps)
}

/// Plays calls that do not depend on one another, in as few messages as can be.
pub async fn play_stateless(project: &mut OpenProject, acts: Vec<Act>) -> Result<Steps> {
    let acts = for_host(project, &Script { steps: acts, ..Script::default() }).steps;
    let mut by_speaker = IndexMap::<_, IndexMap<String, &Act>>::new();
    for act in &acts {
        // Each distinct call is made once, so that repeats cannot look like a doom loop.
        by_speaker.entry(speaker(act)).or_default().insert(act.to_string(), act);
    }
    let (mut caller, mut seen) = (Caller::new(project, &[]), HashMap::new());
    for (session, acts) in by_speaker.into_values().enumerate() {
        let seated = |act: &Act| Act { session: session.to_string(), ..act.clone() };
        let conversation = caller.cue(&seated(acts[0])).await?;
        let mut messages: Vec<Vec<Act>> = Vec::new();
        for &act in acts.values() {
            match messages
                .last_mut()
                .filter(|message| fits(caller.project, conversation, message, act))
            {
                Some(message) => message.push(Act { together: true, ..seated(act) }),
                None => messages.push(vec![seated(act)]),
            }
        }
        let mut steps = Vec::new();
        for message in messages {
            steps.extend(caller.play_batch(&message).await?);
        }
        seen.extend(acts.into_keys().zip(steps));
    }
    Ok(acts.iter().map(|act| seen[&act.to_string()].clone()).collect())
}

/// Whether `act` fares at the end of `message` as it would alone.
fn fits(project: &OpenProject, conversation: usize, message: &[Act], act: &Act) -> bool {
    // Of two calls with one line, the stub shell could not tell which had run.
    let line = act.call.text("command");
    let repeats_line =
        line.is_some() && message.iter().any(|sent| sent.call.text("command") == line);
    let is_doom_loop = project.installation.binary.release().has_doom_loop
        && !project.offers(conversation, &act.call.tool)
        && message
            .last_chunk::<2>()
            .is_some_and(|two| two.iter().all(|sent| sent.call.tool == act.call.tool));
    message.len() < CALLS_PER_MESSAGE && !repeats_line && !is_doom_loop
}

fn for_host(project: &OpenProject, script: &Script) -> Script {
    let mut script = project.fill(script);
    script.respell(project.installation.binary.release().profile.dialect());
    script
}
