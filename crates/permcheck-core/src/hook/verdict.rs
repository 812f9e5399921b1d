//! What becomes of a call once its hooks have answered, and what to tell a hook's author.

use serde_json::{Map, Value};

use super::config::Handler;
use super::form::Trait;
use super::reply::{Decision, Output, Reading, Status};
use super::request::HostCall;
use super::{Event, Protocol};
use crate::Effect;
use crate::tools::Call;

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// As a hook has rewritten it, if one has.
    Runs(Option<HostCall>),
    /// It is held for a person, at the wish of a hook.
    HookAsks(String),
    /// It is held for a person, as it would be without hooks.
    HostAsks,
    Denied(String),
    /// A hook broke, and the host stops the call for that.
    Failed(String),
    /// A hook has rewritten the input into one that the tool does not take.
    Unusable,
}

/// Whether the host would run a call that no hook has an opinion on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Approval {
    Given,
    Needed,
}

impl Protocol {
    /// `answers` are those of the handlers that [`select`](Protocol::select) gives for the call.
    pub fn verdict(
        &self,
        call: &HostCall,
        answers: &[(&Handler, Output)],
        approval: Approval,
    ) -> Verdict {
        let mut input = Value::Object(call.input.clone());
        let mut strictest = Reading::default();
        let readings: Vec<_> =
            answers.iter().map(|(handler, output)| self.read(handler, output)).collect();
        let are_void = readings.iter().any(|reading| reading.voids_others);
        for ((handler, _), mut reading) in answers.iter().zip(readings).filter(|_| !are_void) {
            match (reading.input.take(), &mut input) {
                (Some(Value::Object(new)), Value::Object(old))
                    if self.events[handler.event].reply.has(Trait::RewriteMerges) =>
                {
                    old.extend(new)
                }
                (Some(new), _) => input = new,
                (None, _) => {}
            }
            if reading.decision > strictest.decision {
                strictest = reading;
            }
        }
        let is_lifted = strictest.decision == Decision::Allow && self.allow_lifts_prompt;
        match (strictest.decision, input) {
            (Decision::Deny, _) => Verdict::Denied(strictest.reason),
            (Decision::Failure, _) => Verdict::Failed(strictest.reason),
            (Decision::Ask, _) => Verdict::HookAsks(strictest.reason),
            (_, Value::Object(input))
                if input == call.input || self.is_usable(&call.tool, &input) =>
            {
                match approval == Approval::Given || is_lifted {
                    true => Verdict::Runs(
                        (input != call.input).then(|| HostCall { input, ..call.clone() }),
                    ),
                    false => Verdict::HostAsks,
                }
            }
            _ => Verdict::Unusable,
        }
    }

    /// What the host takes from one handler.
    pub fn read(&self, handler: &Handler, output: &Output) -> Reading {
        if handler.is_async {
            let dropped = Some("it is `async`, so the host does not wait for it".into());
            return Reading { dropped, ..Reading::default() };
        }
        let reading = self.events[handler.event].reply.read(output);
        let is_garbled = output.stdout.trim_start().starts_with('{') && reading.is_invalid;
        let has_broken = output.status != Status::Exited(0) || is_garbled;
        if handler.fails_closed && has_broken && reading.decision < Decision::Failure {
            let reason = reading.dropped.unwrap_or_default();
            return Reading { decision: Decision::Failure, reason, ..Reading::default() };
        }
        reading
    }

    fn is_usable(&self, tool: &str, input: &Map<String, Value>) -> bool {
        let call = self.understand(tool, input);
        call.is_none_or(|call| Call::main_argument(&call.tool).is_none() || call.value().is_some())
    }

    /// Why the host did not stop a call for a hook that meant it to, and what to print instead.
    pub fn advice(&self, handler: &Handler, output: &Output) -> Option<String> {
        let event = &self.events[handler.event];
        let meant = intention(output)?;
        let reading = self.read(handler, output);
        if reading.decision > Decision::Allow {
            return None;
        }
        let why =
            reading.dropped.unwrap_or_else(|| "another field of the reply overrides it".into());
        Some(format!("{} drops this {meant}: {why}. {}", self.title, remedy(event, meant)))
    }
}

fn remedy(event: &Event, meant: Effect) -> String {
    let effect = if event.reply.can_ask() { meant } else { Effect::Deny };
    format!("Print only {} and exit with status 0", event.reply.write(effect.name(), "REASON"))
}

/// The deny or ask that a hook's author would read in its output, in the form of any host.
///
/// Status 1 alone is none: hooks also use it to warn.
pub fn intention(output: &Output) -> Option<Effect> {
    static DECISION: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
        let key = r#""(?:permission_?decision|decision|permission|behavior|action)""#;
        let pattern = format!(
            r#"(?i){key}\s*:\s*"(?:(ask)|deny|denied|block|blocked)"|"continue"\s*:\s*false"#
        );
        regex::Regex::new(&pattern).expect("a valid regex")
    });
    let found = DECISION.captures(&output.stdout);
    let printed =
        found.map(|found| if found.get(1).is_some() { Effect::Ask } else { Effect::Deny });
    printed.or((output.status == Status::Exited(2)).then_some(Effect::Deny))
}
