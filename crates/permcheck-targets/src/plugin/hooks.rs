//! Fires the hooks of one call in the simulated host. The shapes here are those of V1.

use std::cell::RefCell;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;
use permcheck_core::Effect;
use permcheck_core::session::{Attempt, Instance, Reply, Seat, Wait};
use permcheck_core::tools::{Call, Check};
use permcheck_harness::case::{Act, Fact, Facts};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::sync::oneshot;

use super::PluginUnderTest;
use super::backend::tool_output;
use super::bridge::Bridge;
use super::environment::is_same_call;
use super::log::Log;
use super::sdk_server::State;
use crate::process::Scratch;

/// The hooks that every V1 release fires.
pub const LIVE_HOOKS: [&str; 10] = [
    "event",
    "config",
    "chat.message",
    "chat.params",
    "chat.headers",
    "command.execute.before",
    "tool.execute.before",
    "tool.execute.after",
    "tool.definition",
    "shell.env",
];

/// How long a plugin gets to answer a prompt, after its `event` hook has returned.
const REPLY_PATIENCE: Duration = Duration::from_millis(100);

pub struct SimulatedHost<'a> {
    pub plugin: &'a PluginUnderTest,
    pub bridge: &'a Bridge,
    pub hooks: &'a [String],
    pub state: &'a Arc<Mutex<State>>,
    pub log: Log,
    pub root: Scratch,
    pub directory: &'a str,
    pub inspects: bool,
    pub instance: RefCell<Instance<'a>>,
}

/// What a hook did.
#[derive(Default, Deserialize, PartialEq)]
#[serde(default)]
pub struct Fired {
    pub error: Option<String>,
    /// The object that `output.args` first was, which is the one that the host keeps.
    pub args: Value,
    pub output: Value,
    /// What it assigned to fields of `output`.
    pub assigned: Option<Map<String, Value>>,
    pub returned: Vec<Value>,
}

/// No hook fires for a hidden tool, so a stopped call would say nothing about the plugin.
#[derive(Debug, thiserror::Error)]
#[error("the rules hide the tool that starts a subagent")]
pub struct NoDelegation;

#[derive(Clone)]
pub struct Ids {
    pub session: String,
    pub call: String,
}

impl SimulatedHost<'_> {
    /// The facts of one step, and when its hooks were done.
    pub async fn play(&self, step: usize, act: &Act) -> Result<(Facts, Instant)> {
        let mut ids = Ids {
            session: format!("ses_{}", act.session),
            call: act.call_id.clone().unwrap_or(format!("call_{step}")),
        };
        let mut seat = self.instance.borrow().seat(&ids.session, act.agent.as_deref(), &[])?;
        let mut headers = self.open_session(&ids.session, None, act.agent.as_deref()).await?;
        if let Some(subagent) = &act.via {
            let task_ids = Ids { call: format!("task_{step}"), ..ids.clone() };
            let (facts, ended) = self
                .attempt(
                    step,
                    &Act::new(self.plugin.in_host_words(&Call::new("task", subagent))),
                    &seat,
                    &task_ids,
                )
                .await?;
            anyhow::ensure!(facts.0[&Fact::Hidden] == false, NoDelegation);
            if facts.0[&Fact::Ran] == false {
                return Ok((facts, ended));
            }
            let parent = std::mem::replace(&mut ids.session, format!("ses_child{step}"));
            seat = self.instance.borrow().subagent_seat(&seat, &ids.session, subagent)?;
            headers = self.open_session(&ids.session, Some(&parent), Some(subagent)).await?;
        }
        let (facts, ended) = self.attempt(step, act, &seat, &ids).await?;
        Ok((facts.with(Fact::Headers, headers), ended))
    }

    /// Announces a session, if it is new, and starts a model request in it. Returns its headers.
    async fn open_session(
        &self,
        id: &str,
        parent: Option<&str>,
        agent: Option<&str>,
    ) -> Result<Vec<String>> {
        let (agent, time) = (agent.unwrap_or("build"), json!({ "created": 0, "updated": 0 }));
        let mut info = json!({ "id": id, "projectID": "permcheck", "directory": self.directory, "title": "permcheck", "time": time });
        parent.into_iter().for_each(|parent| info["parentID"] = json!(parent));
        let model = json!({ "providerID": "mock", "modelID": "mock", "id": "mock" });
        let message = json!({ "id": "msg_user", "sessionID": id, "role": "user", "agent": agent, "model": model, "time": time });
        let input = json!({ "sessionID": id, "agent": agent, "model": model, "provider": { "id": "mock", "info": { "id": "mock" } }, "message": message });
        let is_new = self.state.lock().unwrap().sessions.insert(id.into(), info.clone()).is_none();
        if is_new {
            self.announce("session.created", json!({ "sessionID": id, "info": info })).await?;
            self.fire(
                "chat.message",
                &input,
                json!({ "message": message, "parts": [{ "type": "text", "text": "permcheck" }] }),
            )
            .await?;
        }
        self.fire("chat.params", &input, json!({ "options": {} })).await?;
        let fired = self.fire("chat.headers", &input, json!({ "headers": {} })).await?;
        let headers = fired.output["headers"].as_object().into_iter().flatten();
        Ok(headers
            .filter(|(_, value)| value.as_str().is_some_and(|text| !text.is_empty()))
            .map(|(name, _)| name.to_lowercase())
            .collect())
    }

    async fn attempt(
        &self,
        step: usize,
        act: &Act,
        seat: &Seat,
        ids: &Ids,
    ) -> Result<(Facts, Instant)> {
        self.log.note(format_args!("the model calls {} as {}", act.call, ids.call));
        let mut attempt = self.instance.borrow_mut().begin(seat, act.call.clone(), act.together);
        let mut facts = Facts::default().with(Fact::Status, "unfired").with(Fact::Thrown, "");
        let mut before = Fired::default();
        loop {
            // A call whose arguments the host refuses ends here, as it does there.
            let wait = self.instance.borrow().advance(&mut attempt).unwrap_or_default();
            match wait {
                None => break,
                Some(Wait::BeforeHook) => {
                    before = self.before("tool.execute.before", &attempt.call, ids).await?;
                    attempt.call.args = before.args.as_object().cloned().unwrap_or_default();
                    if let Some(error) = &before.error {
                        facts = facts.with(Fact::Thrown, error);
                        attempt.block();
                    }
                }
                Some(Wait::AskHook(check)) => {
                    let fired = self.permission_ask(&attempt.call, &check, ids).await?;
                    let status =
                        Effect::deserialize(&fired.output["status"]).unwrap_or(Effect::Ask);
                    facts = facts.with(
                        Fact::Status,
                        if fired.error.is_some() { "threw" } else { status.name() },
                    );
                    attempt.set_status(if fired.error.is_some() { Effect::Deny } else { status });
                }
                Some(Wait::EvaluateHook(check, effect)) => {
                    let fired = self.evaluate(&attempt.call, &check, effect, ids).await?;
                    let effect =
                        Effect::deserialize(&fired.output["effect"]).unwrap_or(Effect::Ask);
                    attempt.set_status(if fired.error.is_some() { Effect::Deny } else { effect });
                    before.returned.extend(fired.returned);
                }
                Some(Wait::Prompt(check)) => {
                    self.prompt(&mut attempt, &check, act.reply, ids).await?
                }
                Some(Wait::AfterHook) => {
                    facts.0.extend(self.after(step, act, &attempt.call, ids).await?.0)
                }
                Some(Wait::Execution) => self.execute(&attempt.call),
            }
        }
        let ended = Instant::now();
        let mut outcome = attempt.outcome;
        if !is_same_call(&act.call, &json!(attempt.call.args)) {
            (outcome.effect, outcome.ran) = (Effect::Deny, false);
        } else if outcome.effect == Effect::Ask && outcome.prompts.is_empty() {
            outcome.effect = Effect::Allow;
        }
        self.log.note(if outcome.ran { "the call ran" } else { "the call did not run" });
        if self.inspects {
            facts = facts.with(
                Fact::Ignored,
                if outcome.ran { self.ignored(&act.call, &before, ids).await? } else { Vec::new() },
            );
        }
        facts.0.extend(Facts::from(outcome).0);
        Ok((facts, ended))
    }

    pub async fn before(&self, hook: &str, call: &Call, ids: &Ids) -> Result<Fired> {
        if self.plugin.binary.is_v2() {
            return self.v2_before(hook, call, ids).await;
        }
        let input = json!({ "tool": call.tool, "sessionID": ids.session, "callID": ids.call });
        self.fire(hook, &input, json!({ "args": call.args })).await
    }

    /// The input is that of 1.0, the last release to fire this hook.
    pub async fn permission_ask(&self, call: &Call, check: &Check, ids: &Ids) -> Result<Fired> {
        let input = json!({
            "id": format!("per_{}", ids.call), "type": check.action, "pattern": check.resources,
            "sessionID": ids.session, "messageID": "msg_assistant", "callID": ids.call,
            "title": call.value().unwrap_or(&call.tool), "metadata": call.args, "time": { "created": 0 },
        });
        self.fire("permission.ask", &input, json!({ "status": "ask" })).await
    }

    /// The plugin may answer the prompt through its client. If it does not, the person does.
    async fn prompt(
        &self,
        attempt: &mut Attempt,
        check: &Check,
        person: Reply,
        ids: &Ids,
    ) -> Result<()> {
        let id = format!("per_{}_{}_{}", ids.session, ids.call, check.action);
        let (sender, replied) = oneshot::channel();
        self.state.lock().unwrap().prompts.insert(id.clone(), sender);
        let request = json!({
            "id": id, "sessionID": ids.session, "permission": check.action, "patterns": check.resources, "always": check.always,
            "metadata": attempt.call.args, "tool": { "messageID": "msg_assistant", "callID": ids.call },
        });
        let listens = self.announce("permission.asked", request).await?;
        let own =
            tokio::time::timeout(if listens { REPLY_PATIENCE } else { Duration::ZERO }, replied)
                .await
                .ok()
                .and_then(Result::ok);
        self.log.note(format_args!(
            "a prompt opens, and {} replies {}",
            own.map_or("the person", |_| "the plugin"),
            json!(own.unwrap_or(person))
        ));
        self.instance.borrow_mut().reply(std::slice::from_mut(attempt), 0, own.unwrap_or(person));
        if own.is_some() {
            attempt.outcome.prompts.pop();
        }
        if own == Some(Reply::Reject) {
            attempt.block();
        }
        self.announce(
            "permission.replied",
            json!({ "sessionID": ids.session, "requestID": id, "reply": own.unwrap_or(person) }),
        )
        .await
        .map(drop)
    }

    /// A write is the one effect of a tool that a plugin could notice. It stays in the scratch folder.
    fn execute(&self, call: &Call) {
        if let ("write", Some(file), Some(content)) =
            (call.tool.as_str(), call.value(), call.text("content"))
        {
            let _ = self
                .root
                .write(&permcheck_core::machine::path::resolve(self.directory, file), content);
        }
    }

    async fn after(&self, step: usize, act: &Act, call: &Call, ids: &Ids) -> Result<Facts> {
        let input = json!({ "tool": call.tool, "sessionID": ids.session, "callID": ids.call, "args": call.args });
        let text = tool_output(step, act.backend.output.unwrap_or(0));
        let output = match Call::main_argument(&call.tool) {
            Some(_) => json!({ "title": call.value(), "output": text, "metadata": {} }),
            None => json!({ "content": [{ "type": "text", "text": text }] }),
        };
        let start = Instant::now();
        let fired = match self.plugin.binary.is_v2() {
            true => self.v2_after(call, &text, ids).await?,
            false => self.fire("tool.execute.after", &input, output).await?,
        };
        let facts = Facts::default().with(Fact::AfterHookMs, start.elapsed().as_millis() as u64);
        Ok(facts.with(Fact::AfterHookThrown, fired.error.unwrap_or_default()))
    }

    pub async fn fire(&self, name: &str, input: &Value, output: Value) -> Result<Fired> {
        if !self.hooks.iter().any(|hook| hook == name) {
            return Ok(Fired { args: output["args"].clone(), output, ..Fired::default() });
        }
        let request = json!({ "name": name, "input": input, "output": output });
        let fired: Fired = self
            .bridge
            .ask("hook", request, &format!("in {name}"), self.plugin.hook_limit())
            .await?;
        match (&fired.error, fired.output.get("status")) {
            (Some(error), _) => self.log.note(format_args!("{name} throws: {error}")),
            (None, Some(status)) => {
                self.log.note(format_args!("{name} leaves the status {status}"))
            }
            (None, None) if name.starts_with("tool") => {
                self.log.note(format_args!("{name} returns"))
            }
            (None, None) => {}
        }
        Ok(fired)
    }

    /// Returns whether the plugin listens to events.
    async fn announce(&self, kind: &str, properties: Value) -> Result<bool> {
        let listens = self.hooks.iter().any(|hook| hook == "event");
        if listens {
            let request = json!({ "event": { "type": kind, "properties": properties } });
            // The host does not wait for this hook, so a slow one is no fault.
            let _ = tokio::time::timeout(
                self.plugin.timeout * 2,
                self.bridge.ask::<Value>("event", request, "in event", Duration::MAX),
            )
            .await;
        }
        Ok(listens)
    }
}
