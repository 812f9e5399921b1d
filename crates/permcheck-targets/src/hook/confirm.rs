//! Plays in the real host what the simulation has played. Where they disagree, the host is right.

use std::time::Instant;

use anyhow::Result;
use futures_util::future::join_all;
use permcheck_core::hook::verdict::Approval;
use permcheck_harness::case::{Act, Fact, Script, Setup};
use permcheck_harness::evidence::{CallRecord, Evidence, Fate};

use super::installed::{InstalledHook, approvals};
use super::simulation::Step;
use crate::Task;
use crate::agent::{AgentRelease, Prompts, RealAgent, RunTerms};
use crate::plugin::log::Log;
use crate::process::Network;

/// Of the calls whose deny the host drops, so many are enough to show it.
const DROPPED_TO_CONFIRM: usize = 3;

/// Corrects `steps`. Returns how many the real host has shown anything of.
pub async fn confirm(
    hook: &InstalledHook,
    agent: &mut RealAgent,
    setup: &Setup,
    script: &Script,
    steps: &mut [Step],
) -> Result<usize> {
    let (log, approvals) = (Log::new(), approvals(setup, script));
    let backend = hook.backend(&log);
    let (mut shown, mut dropped) = (0, 0);
    hook.set_files(setup)?;
    for (number, (act, step)) in script.steps.iter().zip(steps).enumerate() {
        let act = &hook.locate(act);
        let listening = backend.as_ref().filter(|backend| backend.begin(std::slice::from_ref(act)));
        dropped += usize::from(!step.ignored.is_empty());
        let is_wanted =
            !script.plugin.inspect || !step.ignored.is_empty() && dropped <= DROPPED_TO_CONFIRM;
        if !is_wanted || step.is_unanswered() || !can_play(hook, act, approvals[number]) {
            continue;
        }
        agent.set_terms(terms(approvals[number]), &script.steps);
        let control = agent.control(act).await?;
        let mut listeners = Vec::new();
        let listen = async |network: &Network| {
            if let Some(backend) = listening {
                listeners = vec![backend.serve_on(network)?, backend.serve_on_socket()?];
            }
            Ok(())
        };
        let played = agent.play(act, &control, listen).await?;
        join_all(listeners.into_iter().map(Task::stop)).await;
        if let Some(backend) = &backend {
            let mut facts = backend.facts(number, Instant::now()).await;
            // The time until the model's next turn is the host's as much as the hook's.
            facts.0.remove(&Fact::Overrun);
            step.facts.0.extend(facts.0);
        }
        let is_moot = match approvals[number] {
            // The host let the call run unasked even without hooks, which shows nothing of its prompt.
            Approval::Needed => has_run(&control.record),
            // It asks about this line by itself. That is no refusal, and the hook did not deny first.
            Approval::Given => control.record.prompts > 0 && played.record.prompts > 0,
        };
        // An agent that dies does not run the call either, and that is no deny.
        let is_death =
            played.has_ended && !has_run(&played.record) && has_run(&step.evidence.with_subject);
        if !is_moot && !is_death && !matches!(played.record.fate, Fate::Unknown(_)) {
            shown += 1;
            step.facts.set(Fact::Output, &played.output);
            correct(hook, act, step, played.record, control.record);
        }
    }
    Ok(shown)
}

/// Those of `acts` that the real host does not run even without the hook.
pub async fn refused_by_host<'a>(
    hook: &InstalledHook,
    agent: &mut RealAgent,
    acts: &[&'a Act],
) -> Result<Vec<&'a Act>> {
    agent.set_terms(terms(Approval::Given), acts.iter().copied());
    let mut refused = Vec::new();
    for &act in acts.iter().filter(|act| can_play(hook, act, Approval::Given)) {
        let control = agent.control(&hook.locate(act)).await?;
        refused.extend(matches!(control.record.fate, Fate::Stopped { .. }).then_some(act));
    }
    Ok(refused)
}

fn terms(approval: Approval) -> RunTerms {
    RunTerms { approval, prompts: Prompts::Counted, ..RunTerms::default() }
}

fn can_play(hook: &InstalledHook, act: &Act, approval: Approval) -> bool {
    hook.protocol.spell(&act.call, "/").is_some()
        && act.call.tool != "task"
        && (approval == Approval::Given || AgentRelease::of(hook.host).can_withhold_approval)
}

fn has_run(record: &CallRecord) -> bool {
    matches!(record.fate, Fate::Ran { .. })
}

fn correct(
    hook: &InstalledHook,
    act: &Act,
    step: &mut Step,
    real: CallRecord,
    control: CallRecord,
) {
    let simulated = &step.evidence.with_subject;
    // With no terminal, a prompt and a crash look like a deny. And a rewritten call to any tool but
    // the shell has its effect where nobody looks.
    let knows_more = match &simulated.fate {
        _ if simulated.prompts > 0 => true,
        Fate::Crashed { .. } => true,
        Fate::Ran { args } => act.call.tool != "bash" && *args != act.call.args,
        _ => false,
    };
    let title = hook.protocol.title;
    let said = match has_run(&real) {
        true => format!("in the real {title}, the call runs"),
        false if has_run(&control) => {
            format!("in the real {title}, the call runs only without the hook")
        }
        false => format!("in the real {title}, the call does not run, with the hook or without it"),
    };
    if let Some(lines) = step.facts.0.get_mut(&Fact::Log).and_then(|lines| lines.as_array_mut()) {
        lines.push(said.into());
    }
    if !has_run(&real) {
        step.ignored.clear();
    }
    if has_run(&real) || !knows_more {
        step.facts.set(Fact::Asked, [""; 0]);
        step.evidence = Evidence { with_subject: real, control: Some(control) };
    }
}
