//! What the host was seen to do with one call.

use permcheck_core::Effect;
use permcheck_core::session::{Moment, Outcome, STAND_IN};
use permcheck_core::tools::Check;
use permcheck_harness::case::{Act, Before};
use permcheck_harness::target::Miss;
use serde_json::{Value, json};

use super::open_project::is_denial;
use crate::excerpt;

const THROWN: &str = "blocked by permcheck's probe";

/// How tools fail once their checks have passed: there is no network, and little on disk.
const FAILS_AFTER_CHECKS: [&str; 7] = [
    "Unable to fetch",
    "File not found",
    "Transport error",
    "Unknown agent type",
    "ripgrep",
    "Could not find oldString",
    "Unable to connect",
];

pub struct CallTrace {
    pub act: Act,
    pub conversation: usize,
    pub hidden: bool,
    pub prompts: Vec<Check>,
    pub timeline: Vec<Moment>,
    /// The prompt that the call waits on.
    pub open_prompt: Option<Value>,
    /// The tool part in its final state.
    pub end: Option<Value>,
    /// The person rejected a prompt of this call, or one that took it along.
    pub rejected: bool,
    /// A doom-loop rule or an `evaluate` hook denied this call. The error text may not say so.
    pub denied: bool,
    /// For a shell call: how often its line must have reached the stub, if this call did.
    pub nth_run: usize,
    /// The arguments after every before-hook. Absent if one of them threw.
    pub args: Option<Value>,
    /// The status after every `permission.ask` hook.
    pub status: Option<Value>,
    /// A plugin under test may have stopped the call.
    pub has_plugin: bool,
}

impl CallTrace {
    pub fn new(
        act: Act,
        conversation: usize,
        hidden: bool,
        nth_run: usize,
        has_plugin: bool,
    ) -> CallTrace {
        let (prompts, timeline, open_prompt, end, rejected, denied, args, status) =
            Default::default();
        CallTrace {
            act,
            conversation,
            hidden,
            prompts,
            timeline,
            open_prompt,
            end,
            rejected,
            denied,
            nth_run,
            args,
            status,
            has_plugin,
        }
    }

    /// What the before-hook of the plugin under test threw.
    pub fn thrown(&self) -> Option<&str> {
        self.end.as_ref()?["state"]["error"]
            .as_str()
            .filter(|_| self.has_plugin && self.args.is_none())
    }

    pub fn is_settled(&self) -> bool {
        self.end.is_some() || self.open_prompt.is_some()
    }

    pub fn note_prompt(&mut self, request: &Value) {
        // 1.0 calls the action `type` and the resources `pattern`.
        let field = |name, old| request.get(name).unwrap_or(&request[old]).clone();
        self.prompts.push(Check {
            action: field("permission", "type").as_str().unwrap_or_default().into(),
            resources: serde_json::from_value(field("patterns", "pattern")).unwrap_or_default(),
            always: serde_json::from_value(field("always", "pattern")).unwrap_or_default(),
        });
        self.timeline.push(Moment::Prompt);
    }

    /// Notes that a hook fired, and returns what the probe is to do in it.
    pub fn note_hook(&mut self, moment: Moment, input: &Value) -> Value {
        self.args = input.get("args").cloned().or(self.args.take());
        self.status = input.get("status").cloned().or(self.status.take());
        self.timeline.push(moment);
        let argument = self.act.call.main_key();
        match (moment, &self.act.hooks.before) {
            (Moment::BeforeHook, Some(Before::Throw)) => json!({ "error": THROWN }),
            (Moment::BeforeHook, Some(Before::Mutate(value))) => {
                json!({ "mutate": { argument: value } })
            }
            (Moment::BeforeHook, Some(Before::Replace(value))) => {
                json!({ "replace": { argument: value } })
            }
            (Moment::EvaluateHook, _) => {
                self.denied |= self
                    .act
                    .hooks
                    .evaluate
                    .map_or(input["status"] == "deny", |effect| effect == Effect::Deny);
                json!({ "status": self.act.hooks.evaluate })
            }
            _ => json!({ "status": self.act.hooks.ask }),
        }
    }

    /// An error that is neither a known refusal nor a known failure of the tool is no verdict.
    pub fn outcome(&self, reached_shell: bool) -> Result<Outcome, Miss> {
        let part =
            self.end.as_ref().ok_or_else(|| Miss::error("the host never finished the call"))?;
        let error = part["state"]["error"].as_str();
        let says = |words: &str| error.is_some_and(|error| error.contains(words));
        let is_unavailable = self.hidden
            && (part["tool"] == STAND_IN || says("unavailable tool") || says("No tool named"));
        let was_refused_unasked = says("rejected permission") && !self.rejected;
        let is_blocked = is_unavailable
            || says(THROWN)
            || self.thrown().is_some()
            || error.is_some_and(is_denial)
            || was_refused_unasked;
        let ran = reached_shell
            || !is_blocked && (error.is_none() || FAILS_AFTER_CHECKS.into_iter().any(says));
        if !(ran || is_blocked || self.rejected || self.denied)
            || part["tool"] == STAND_IN && !self.hidden
        {
            let cause = error.or(part["state"]["output"].as_str()).unwrap_or_default();
            return Err(Miss::Error(format!(
                "the call {} failed in the host: {}",
                self.act.call,
                excerpt(cause)
            )));
        }
        let effect = match (is_blocked || self.denied, self.prompts.is_empty()) {
            (true, _) => Effect::Deny,
            (false, false) => Effect::Ask,
            (false, true) => Effect::Allow,
        };
        Ok(Outcome {
            effect,
            hidden: self.hidden,
            ran,
            prompts: self.prompts.clone(),
            timeline: self.timeline.clone(),
        })
    }
}
