//! Fires single hooks of the plugin in the bridge.

use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use permcheck_core::Effect;
use permcheck_core::tools::{Call, Check};
use permcheck_harness::evidence::{Fate, Stopper};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::bridge::Bridge;
use crate::plugin::log::Log;

pub struct Hooks<'a> {
    pub bridge: &'a Bridge,
    /// Those that the plugin has.
    pub names: &'a [String],
    pub directory: &'a str,
    pub limit: Duration,
    pub log: Log,
}

/// What a hook did.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Fired {
    pub thrown: Option<Thrown>,
    /// The arguments that the host goes on with.
    pub args: Value,
    pub output: Value,
    /// What it assigned to fields of `output`.
    pub assigned: Option<Map<String, Value>>,
    pub returned: Vec<Value>,
}

#[derive(Clone, Deserialize)]
pub struct Thrown {
    pub message: String,
    /// The engine or the system made this error, and not the plugin.
    pub is_crash: bool,
}

/// Who makes a call.
#[derive(Clone)]
pub struct Ids {
    pub session: String,
    pub agent: String,
    pub call: String,
}

/// The names and shapes of the hooks of one family of OpenCode.
#[async_trait(?Send)]
pub trait PluginApi {
    /// The op of the bridge that loads a plugin.
    fn loader(&self) -> &'static str;

    /// Whether every release of the family fires this hook.
    fn fires(&self, hook: &str) -> bool;

    /// Tells of a new session, of which `info` is the record.
    async fn create_session(&self, hooks: &Hooks, ids: &Ids, info: &Value) -> Result<()>;

    /// Starts a request to the model. Returns the names of the headers that the plugin set.
    async fn ask_model(&self, _hooks: &Hooks, _ids: &Ids) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Tells that the session waits for its user again.
    async fn end_turn(&self, _hooks: &Hooks, _ids: &Ids) {}

    /// Fires `name` as the hook before a tool.
    async fn before(&self, hooks: &Hooks, name: &str, call: &Call, ids: &Ids) -> Result<Fired>;

    /// Whether the tool fails on `call` before it gets to this check.
    fn fails_before(&self, _check: &Check, _call: &Call) -> bool {
        false
    }

    /// Fires what comes between the last check and the tool.
    async fn before_execution(&self, _hooks: &Hooks, _call: &Call, _ids: &Ids) -> Result<Fired> {
        Ok(Fired::default())
    }

    /// Whether the hook after a tool also fires when the tool has failed.
    fn fires_after_a_failure(&self) -> bool {
        false
    }

    async fn after(&self, hooks: &Hooks, call: &Call, text: &str, ids: &Ids) -> Result<Fired>;
}

impl Thrown {
    pub fn fate(self) -> Fate {
        match self.is_crash {
            true => Fate::Crashed { error: self.message },
            false => Fate::Stopped { by: Stopper::Guard, message: self.message },
        }
    }
}

impl Hooks<'_> {
    pub fn has(&self, name: &str) -> bool {
        self.names.iter().any(|own| own == name)
    }

    pub async fn fire(&self, name: &str, input: &Value, output: Value) -> Result<Fired> {
        if !self.has(name) {
            return Ok(Fired { args: output["args"].clone(), output, ..Fired::default() });
        }
        let request = json!({ "name": name, "input": input, "output": output });
        let fired: Fired =
            self.bridge.ask("hook", request, &format!("in {name}"), self.limit).await?;
        match (&fired.thrown, fired.output.get("status")) {
            (Some(Thrown { message, is_crash }), _) => {
                let verb = if *is_crash { "crashes" } else { "throws" };
                self.log.note(format_args!("{name} {verb}: {message}"))
            }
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

    /// Fires the hook `event`, and waits up to `patience` for all that it starts. The host does not
    /// wait for this hook, so a slow one is no fault.
    pub async fn announce(&self, kind: &str, properties: Value, patience: Duration) {
        if self.has("event") {
            let event = json!({ "type": kind, "properties": properties });
            let request = json!({ "event": event, "limit": patience.as_millis() as u64 });
            let _ =
                self.bridge.ask::<Value>("event", request, "in event", patience + self.limit).await;
        }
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

    pub async fn evaluate(
        &self,
        call: &Call,
        check: &Check,
        effect: Effect,
        ids: &Ids,
    ) -> Result<Fired> {
        let event = json!({
            "sessionID": ids.session, "agent": ids.agent, "action": check.action, "resources": check.resources, "metadata": call.args,
            "source": { "type": "tool", "messageID": "msg_assistant", "id": ids.call }, "effect": effect,
        });
        self.fire("permission.evaluate", &Value::Null, event).await
    }
}
