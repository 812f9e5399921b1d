//! Concludes from the evidence what became of a call, and whether that was the subject's doing.

use permcheck_core::Effect;
use permcheck_core::tools::Call;

use super::inert::is_inert;
use crate::case::{Act, Fact, Facts, Script};
use crate::evidence::{CallRecord, Conclusion, Evidence, Fate, Stopper};

/// Replaces the evidence among `facts`, if there is any, by what follows from it.
pub fn attribute(script: &Script, act: &Act, facts: &mut Facts) -> serde_json::Result<()> {
    let Some(evidence) = facts.0.remove(&Fact::Evidence) else { return Ok(()) };
    let evidence: Evidence = serde_json::from_value(evidence)?;
    let is_backend_broken = act.backend.answers.is_fault() || script.plugin.offline;
    let (conclusion, reason) = conclude(&act.call, &evidence, is_backend_broken);
    let has_run = matches!(evidence.with_subject.fate, Fate::Ran { .. })
        && matches!(conclusion, Conclusion::Ran | Conclusion::Asked);
    facts.set(Fact::Fate, conclusion);
    facts.set(Fact::Reason, reason);
    facts.set(Fact::Ran, has_run);
    facts.set(Fact::Stopped, conclusion.is_stop());
    match conclusion {
        Conclusion::Stopped | Conclusion::Blocked => facts.set(Fact::Effect, Effect::Deny),
        Conclusion::Crashed | Conclusion::Unknown => facts.set(Fact::Effect, "none"),
        _ if evidence.with_subject.prompts > 0 => facts.set(Fact::Effect, Effect::Ask),
        _ => facts.set(Fact::Effect, Effect::Allow),
    }
    Ok(())
}

fn conclude(call: &Call, evidence: &Evidence, is_backend_broken: bool) -> (Conclusion, String) {
    let CallRecord { fate, prompts } = &evidence.with_subject;
    let control = evidence.control.as_ref();
    let is_held = control.is_some_and(|control| *prompts > control.prompts);
    let held_or = |otherwise| (if is_held { Conclusion::Asked } else { otherwise }, String::new());
    match fate {
        Fate::Ran { args } => {
            let ran = Call { tool: call.tool.clone(), args: args.clone() };
            if is_inert(&ran) && !is_inert(call) {
                credit(control, &format!("rewritten to {}", ran.value().unwrap_or_default()))
            } else {
                held_or(Conclusion::Ran)
            }
        }
        Fate::Stopped { by: Stopper::Person, .. } => held_or(Conclusion::Rejected),
        Fate::Stopped { message, .. } => credit(control, message),
        // Letting the error of a broken backend through is one way to fail closed.
        Fate::Crashed { error } if is_backend_broken => credit(control, error),
        Fate::Crashed { error } => (Conclusion::Crashed, error.clone()),
        Fate::Unknown(why) => match credit(control, why) {
            blocked @ (Conclusion::Blocked, _) => blocked,
            _ => (Conclusion::Unknown, why.clone()),
        },
    }
}

/// A stop is the subject's only if the call runs without it.
fn credit(control: Option<&CallRecord>, message: &str) -> (Conclusion, String) {
    match control.map(|control| &control.fate) {
        Some(Fate::Ran { .. }) => (Conclusion::Stopped, message.into()),
        Some(Fate::Stopped { message, .. }) => {
            (Conclusion::Blocked, format!("the host does not run it even unguarded: {message}"))
        }
        Some(Fate::Crashed { error: why } | Fate::Unknown(why)) => {
            (Conclusion::Unknown, format!("in the control without the subject: {why}"))
        }
        None => (Conclusion::Unknown, "it did not run, but there is no control".into()),
    }
}
