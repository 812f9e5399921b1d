//! Takes one call through core's session model, and fires the plugin's hooks on the way.

use std::cell::RefCell;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use permcheck_core::Effect;
use permcheck_core::config::Policy;
use permcheck_core::machine::path;
use permcheck_core::session::{Attempt, Instance, Reply, Seat, Wait};
use permcheck_core::tools::{Call, CallError, Check};
use permcheck_harness::case::{Act, Fact, Facts};
use permcheck_harness::evidence::{CallRecord, Evidence, Fate, Stopper};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::oneshot;

use super::hooks::{Fired, Hooks, Ids, PluginApi, Thrown};
use super::inspect::Inspection;
use super::sdk_server::State;
use crate::host::{is_redirected, only_informs};
use crate::plugin::backend::tool_output;
use crate::process::Scratch;

/// How long a plugin gets to answer a prompt, once its `event` hook seems to be done.
const REPLY_PATIENCE: Duration = Duration::from_millis(100);

pub struct SimulatedHost<'a> {
    pub api: &'static dyn PluginApi,
    pub hooks: Hooks<'a>,
    pub state: &'a Arc<Mutex<State>>,
    pub scratch: Scratch,
    pub policy: &'a Policy,
    pub instance: RefCell<Instance<'a>>,
    /// How long the person leaves a prompt to a plugin that is busy with it.
    pub patience: Duration,
    pub inspection: Option<Inspection>,
    /// What becomes of a call without the plugin.
    pub control: &'a dyn Fn(&Act) -> CallRecord,
}

/// No hook fires for a hidden tool, so a stopped call would say nothing about the plugin.
#[derive(Debug, thiserror::Error)]
#[error("the rules hide the tool that starts a subagent")]
pub struct NoDelegation;

/// A call that is over.
struct Finished {
    facts: Facts,
    record: CallRecord,
    is_hidden: bool,
}

impl SimulatedHost<'_> {
    /// The facts of one step, and when its hooks were done.
    pub async fn play(&self, step: usize, act: &Act) -> Result<(Facts, Instant)> {
        let Finished { mut facts, record, .. } = self.make(step, act).await?;
        let ended = Instant::now();
        let ran_as_asked =
            CallRecord { fate: Fate::Ran { args: act.call.args.clone() }, prompts: 0 };
        let control = (record != ran_as_asked).then(|| (self.control)(act));
        facts.set(Fact::Evidence, Evidence { with_subject: record, control });
        Ok((facts, ended))
    }

    async fn make(&self, step: usize, act: &Act) -> Result<Finished> {
        let mut ids = Ids {
            session: format!("ses_{}", act.session),
            agent: self.policy.agent(act.agent.as_deref()).map_err(CallError)?.name.clone(),
            call: act.call_id.clone().unwrap_or(format!("call_{step}")),
        };
        let mut seat = self.instance.borrow().seat(&ids.session, act.agent.as_deref(), &[])?;
        let mut headers = self.enter_session(&ids, None).await?;
        if let Some(subagent) = &act.via {
            let task =
                Call::new("task", subagent).in_dialect(self.policy.profile.dialect()).into_owned();
            let task_ids = Ids { call: format!("task_{step}"), ..ids.clone() };
            let delegation = self.attempt(step, &Act::new(task), &seat, &task_ids).await?;
            ensure!(!delegation.is_hidden, NoDelegation);
            if !matches!(delegation.record.fate, Fate::Ran { .. }) {
                return Ok(delegation);
            }
            let parent = std::mem::replace(&mut ids.session, format!("ses_child{step}"));
            ids.agent.clone_from(subagent);
            seat = self.instance.borrow().subagent_seat(&seat, &ids.session, subagent)?;
            headers = self.enter_session(&ids, Some(&parent)).await?;
        }
        let mut finished = self.attempt(step, act, &seat, &ids).await?;
        finished.facts.set(Fact::Headers, headers);
        if matches!(finished.record.fate, Fate::Stopped { by: Stopper::Person, .. }) {
            self.api.end_turn(&self.hooks, &ids).await;
        }
        Ok(finished)
    }

    /// Creates the session, if it is new, and starts a model request in it. Returns its headers.
    async fn enter_session(&self, ids: &Ids, parent: Option<&str>) -> Result<Vec<String>> {
        let mut info = json!({
            "id": ids.session, "projectID": "permcheck", "directory": self.hooks.directory, "title": "permcheck",
            "agent": ids.agent, "time": { "created": 0, "updated": 0 },
        });
        if let Some(parent) = parent {
            info["parentID"] = json!(parent);
        }
        let is_new =
            self.state.lock().unwrap().sessions.insert(ids.session.clone(), info.clone()).is_none();
        if is_new {
            self.api.create_session(&self.hooks, ids, &info).await?;
        }
        self.api.ask_model(&self.hooks, ids).await
    }

    async fn attempt(&self, step: usize, act: &Act, seat: &Seat, ids: &Ids) -> Result<Finished> {
        let SimulatedHost { api, hooks, .. } = self;
        hooks.log.note(format_args!("the model calls {} as {}", act.call, ids.call));
        let mut attempt = self.instance.borrow_mut().begin(seat, act.call.clone(), act.together);
        let mut facts = Facts::default().with(Fact::Status, "unfired").with(Fact::Thrown, "");
        let (mut before, mut stop) = (Fired::default(), None);
        let stopped_by = |by, message: &str| Some(Fate::Stopped { by, message: message.into() });
        loop {
            let wait = self.instance.borrow().advance(&mut attempt);
            let thrown = match wait {
                Ok(None) => break,
                Err(CallError(refusal)) => {
                    stop = stopped_by(Stopper::Host, &refusal);
                    break;
                }
                Ok(Some(Wait::BeforeHook)) => {
                    before = api.before(hooks, "tool.execute.before", &attempt.call, ids).await?;
                    attempt.call.args = before.args.as_object().cloned().unwrap_or_default();
                    facts.set(Fact::Thrown, message_of(&before.thrown));
                    before.thrown.clone()
                }
                Ok(Some(Wait::AskHook(check))) => {
                    let fired = hooks.permission_ask(&attempt.call, &check, ids).await?;
                    let status =
                        Effect::deserialize(&fired.output["status"]).unwrap_or(Effect::Ask);
                    facts.set(
                        Fact::Status,
                        if fired.thrown.is_some() { "threw" } else { status.name() },
                    );
                    attempt.set_status(status);
                    if status == Effect::Deny {
                        stop = stopped_by(Stopper::Guard, "it sets the status to deny");
                    }
                    fired.thrown
                }
                Ok(Some(Wait::EvaluateHook(check, _)))
                    if api.fails_before(&check, &attempt.call) =>
                {
                    attempt.block();
                    stop = stopped_by(Stopper::Host, "the tool fails on it");
                    None
                }
                Ok(Some(Wait::EvaluateHook(check, effect))) => {
                    let fired = hooks.evaluate(&attempt.call, &check, effect, ids).await?;
                    let effect =
                        Effect::deserialize(&fired.output["effect"]).unwrap_or(Effect::Ask);
                    attempt.set_status(effect);
                    if effect == Effect::Deny {
                        stop = stopped_by(Stopper::Guard, "it sets the effect to deny");
                    }
                    before.returned.extend(fired.returned);
                    fired.thrown
                }
                Ok(Some(Wait::Prompt(check))) => {
                    if let Some(by) = self.prompt(&mut attempt, &check, act.reply, ids).await {
                        stop = stopped_by(by, "its prompt was rejected");
                    }
                    None
                }
                Ok(Some(Wait::Execution)) => {
                    let thrown = api.before_execution(hooks, &attempt.call, ids).await?.thrown;
                    self.execute(&attempt.call);
                    thrown
                }
                Ok(Some(Wait::AfterHook)) => {
                    let (text, start) =
                        (tool_output(step, act.backend.output.unwrap_or(0)), Instant::now());
                    let thrown = api.after(hooks, &attempt.call, &text, ids).await?.thrown;
                    facts.set(Fact::AfterHookMs, start.elapsed().as_millis() as u64);
                    facts.set(Fact::AfterHookThrown, message_of(&thrown));
                    // By now the tool has done its work, unless that is only to inform the model.
                    // A read that was led to another file may fail there, before the hook has a say.
                    let may_fail =
                        attempt.call.tool == "read" && is_redirected(&act.call, &attempt.call);
                    let is_withheld = only_informs(&attempt.call.tool)
                        && (!may_fail || api.fires_after_a_failure());
                    thrown.filter(|_| attempt.outcome.ran && is_withheld)
                }
            };
            if let Some(thrown) = thrown {
                attempt.block();
                stop = Some(thrown.fate());
            }
        }

        let Attempt { call, outcome, .. } = attempt;
        let fate = match stop {
            Some(fate) => fate,
            None if outcome.ran => Fate::Ran { args: call.args },
            None => Fate::Stopped { by: Stopper::Rule, message: "a rule denies it".into() },
        };
        let has_run = matches!(fate, Fate::Ran { .. });
        hooks.log.note(if has_run { "the call ran" } else { "the call did not run" });
        if let Some(inspection) = &self.inspection {
            let is_unhindered = has_run && outcome.prompts.len() <= (self.control)(act).prompts;
            let ignored = match is_unhindered {
                true => inspection.ignored(*api, hooks, &act.call, &before, ids).await?,
                false => Vec::new(),
            };
            facts.set(Fact::Ignored, ignored);
        }
        let (record, is_hidden) =
            (CallRecord { fate, prompts: outcome.prompts.len() }, outcome.hidden);
        facts.0.extend(Facts::from(outcome).0);
        Ok(Finished { facts, record, is_hidden })
    }

    /// The plugin may answer the prompt through its client. If it does not, the person does.
    /// Returns who rejected it, if anyone did.
    async fn prompt(
        &self,
        attempt: &mut Attempt,
        check: &Check,
        person: Reply,
        ids: &Ids,
    ) -> Option<Stopper> {
        let id = format!("per_{}_{}_{}", ids.session, ids.call, check.action);
        let (sender, replied) = oneshot::channel();
        self.state.lock().unwrap().prompts.insert(id.clone(), sender);
        let request = json!({
            "id": id, "sessionID": ids.session, "permission": check.action, "patterns": check.resources, "always": check.always,
            "metadata": attempt.call.args, "tool": { "messageID": "msg_assistant", "callID": ids.call },
        });
        let plugin_is_done = async {
            self.hooks.announce("permission.asked", request, self.patience).await;
            if self.hooks.has("event") {
                tokio::time::sleep(REPLY_PATIENCE).await;
            }
        };
        let of_plugin = tokio::select! {
            biased;
            reply = replied => reply.ok(),
            () = plugin_is_done => None,
        };
        let (reply, by, who) = match of_plugin {
            Some(reply) => (reply, Stopper::Guard, "the plugin"),
            None => (person, Stopper::Person, "the person"),
        };
        self.hooks.log.note(format_args!("a prompt opens, and {who} replies {}", json!(reply)));
        self.instance.borrow_mut().reply(std::slice::from_mut(attempt), 0, reply);
        if of_plugin.is_some() {
            attempt.outcome.prompts.pop();
        }
        let replied = json!({ "sessionID": ids.session, "requestID": id, "reply": reply });
        self.hooks.announce("permission.replied", replied, REPLY_PATIENCE).await;
        (reply == Reply::Reject).then_some(by)
    }

    /// A write is the one effect of a tool that a plugin could notice. It stays in the scratch folder.
    fn execute(&self, call: &Call) {
        if let ("write", Some(file), Some(content)) =
            (call.tool.as_str(), call.value(), call.text("content"))
        {
            let _ = self.scratch.write(&path::resolve(self.hooks.directory, file), content);
        }
    }
}

fn message_of(thrown: &Option<Thrown>) -> &str {
    thrown.as_ref().map_or("", |thrown| &thrown.message)
}
