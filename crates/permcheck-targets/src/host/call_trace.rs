//! What the host was seen to do with one call.

use std::time::Instant;

use permcheck_core::Effect;
use permcheck_core::session::{Moment, Outcome, STAND_IN};
use permcheck_core::tools::Check;
use permcheck_harness::case::{Act, Before};
use permcheck_harness::target::Miss;
use serde_json::{Map, Value, json};

use super::driver::{Driver, Failure};
use crate::excerpt;

pub struct CallTrace {
    pub act: Act,
    pub conversation: usize,
    pub hidden: bool,
    /// For a shell call: how often its line must have reached the stub, if this call did.
    pub nth_run: usize,
    pub seen: Seen,
}

#[derive(Default)]
pub struct Seen {
    /// The prompts that were left to the person.
    pub prompts: Vec<Check>,
    pub timeline: Vec<Moment>,
    /// The prompt that the call waits on.
    pub open_prompt: Option<Value>,
    pub prompt_time: Option<Instant>,
    /// The plugin under test answered a prompt of this call.
    pub answered_by_plugin: bool,
    pub end: Option<End>,
    /// What the model was told.
    pub output: Option<String>,
    /// The person rejected a prompt of this call, or one that took it along.
    pub rejected: bool,
    /// A doom-loop rule, or a hook that the case plays, denied this call.
    pub denied: bool,
    /// The arguments that the probe's before-hook saw, which is the last one.
    pub args_before: Option<Map<String, Value>>,
    /// Those that its after-hook saw, which are the ones that the tool got.
    pub args_after: Option<Map<String, Value>>,
    /// The status after every `permission.ask` hook.
    pub status: Option<Value>,
}

/// How the host says that a call ended.
pub enum End {
    Completed,
    Failed(Failure, String),
}

impl End {
    pub fn of(part: &Value, driver: &dyn Driver) -> End {
        let state = &part["state"];
        let text = state["error"].as_str().or(state["output"].as_str()).unwrap_or_default();
        match state["error"].is_string() {
            _ if part["tool"] == STAND_IN => End::Failed(Failure::NoSuchTool, text.into()),
            true => End::Failed(driver.failure(state["errorType"].as_str(), text), text.into()),
            false => End::Completed,
        }
    }
}

impl CallTrace {
    pub fn is_settled(&self) -> bool {
        self.seen.end.is_some() || self.seen.open_prompt.is_some()
    }

    /// It got past the before-hooks and then failed, though nobody was seen to refuse it.
    pub fn has_failed_unexplained(&self) -> bool {
        let seen = &self.seen;
        matches!(seen.end, Some(End::Failed(Failure::InTool | Failure::Other, _)))
            && seen.args_before.is_some()
            && !(seen.denied || seen.rejected || seen.answered_by_plugin)
    }

    pub fn note_prompt(&mut self, request: &Value) {
        // 1.0 calls the action `type` and the resources `pattern`.
        let field = |name, old| request.get(name).unwrap_or(&request[old]).clone();
        self.seen.prompts.push(Check {
            action: field("permission", "type").as_str().unwrap_or_default().into(),
            resources: serde_json::from_value(field("patterns", "pattern")).unwrap_or_default(),
            always: serde_json::from_value(field("always", "pattern")).unwrap_or_default(),
        });
        self.seen.timeline.push(Moment::Prompt);
        self.seen.prompt_time = Some(Instant::now());
    }

    /// The call has moved on. If its prompt was still open, someone else has answered that.
    pub fn close_prompt(&mut self, has_plugin: bool) {
        if self.seen.open_prompt.take().is_some() && has_plugin {
            self.note_answer_by_plugin();
        }
    }

    pub fn note_answer_by_plugin(&mut self) {
        if !self.seen.rejected {
            self.seen.prompts.pop();
            self.seen.answered_by_plugin = true;
        }
    }

    /// Notes that a hook fired, and returns what the probe is to do in it.
    pub fn note_hook(&mut self, moment: Moment, input: &Value) -> Value {
        let CallTrace { act: Act { call, hooks, .. }, seen, .. } = self;
        let args = input["args"].as_object().cloned();
        seen.timeline.push(moment);
        match moment {
            Moment::BeforeHook => {
                seen.args_before = Some(args.unwrap_or_default());
                seen.denied |= hooks.before == Some(Before::Throw);
                match &hooks.before {
                    Some(Before::Throw) => json!({ "error": "blocked by permcheck's probe" }),
                    Some(Before::Mutate(value)) => json!({ "mutate": { call.main_key(): value } }),
                    Some(Before::Replace(value)) => {
                        json!({ "replace": { call.main_key(): value } })
                    }
                    None => json!({}),
                }
            }
            Moment::EvaluateHook => {
                let effect = hooks.evaluate.map_or(input["status"].clone(), |effect| json!(effect));
                seen.denied |= effect == "deny";
                json!({ "status": hooks.evaluate })
            }
            Moment::AskHook => {
                seen.status = input.get("status").cloned();
                json!({ "status": hooks.ask })
            }
            Moment::AfterHook | Moment::Prompt => {
                seen.args_after = args;
                json!({})
            }
        }
    }

    /// The outcome under the host's own rules. An error that is neither a refusal nor a failure of
    /// the tool is no verdict.
    pub fn outcome(&self, reached_shell: bool) -> Result<Outcome, Miss> {
        let Seen { prompts, timeline, rejected, denied, end, .. } = &self.seen;
        let (is_blocked, has_run) = match end {
            None => return Err(Miss::error("the host never finished the call")),
            Some(End::Completed | End::Failed(Failure::InTool, _)) => (false, true),
            Some(End::Failed(Failure::Denied, _)) => (true, false),
            Some(End::Failed(Failure::NoSuchTool, _)) if self.hidden => (true, false),
            Some(End::Failed(Failure::Rejected, _)) => (!rejected, false),
            Some(End::Failed(Failure::Other, _)) if reached_shell || *rejected || *denied => {
                (false, false)
            }
            Some(End::Failed(_, cause)) => {
                let (call, cause) = (&self.act.call, excerpt(cause));
                return Err(Miss::Error(format!("the call {call} failed in the host: {cause}")));
            }
        };
        let effect = match (is_blocked || *denied, prompts.is_empty()) {
            (true, _) => Effect::Deny,
            (false, false) => Effect::Ask,
            (false, true) => Effect::Allow,
        };
        Ok(Outcome {
            effect,
            hidden: self.hidden,
            ran: has_run || reached_shell,
            prompts: prompts.clone(),
            timeline: timeline.clone(),
        })
    }
}
