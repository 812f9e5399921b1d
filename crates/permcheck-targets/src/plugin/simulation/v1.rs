//! The hooks of OpenCode V1, each of which gets an input and an output to change.

use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use permcheck_core::tools::Call;
use serde_json::{Value, json};

use super::hooks::{Fired, Hooks, Ids, PluginApi};

const LIVE_HOOKS: [&str; 10] = [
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

/// How long a plugin gets to take in news of a session. The real host takes about this long to go on.
const SESSION_PATIENCE: Duration = Duration::from_millis(200);

pub struct V1;

fn chat_input(ids: &Ids) -> Value {
    let model = json!({ "providerID": "mock", "modelID": "mock", "id": "mock" });
    let message = json!({
        "id": "msg_user", "sessionID": ids.session, "role": "user", "agent": ids.agent, "model": model,
        "time": { "created": 0, "updated": 0 },
    });
    let provider = json!({ "id": "mock", "info": { "id": "mock" } });
    json!({ "sessionID": ids.session, "agent": ids.agent, "model": model, "provider": provider, "message": message })
}

#[async_trait(?Send)]
impl PluginApi for V1 {
    fn loader(&self) -> &'static str {
        "loadV1"
    }

    fn fires(&self, hook: &str) -> bool {
        LIVE_HOOKS.contains(&hook)
    }

    async fn create_session(&self, hooks: &Hooks, ids: &Ids, info: &Value) -> Result<()> {
        let created = json!({ "sessionID": ids.session, "info": info });
        hooks.announce("session.created", created, SESSION_PATIENCE).await;
        let input = chat_input(ids);
        let output = json!({ "message": input["message"], "parts": [{ "type": "text", "text": "permcheck" }] });
        hooks.fire("chat.message", &input, output).await.map(drop)
    }

    async fn ask_model(&self, hooks: &Hooks, ids: &Ids) -> Result<Vec<String>> {
        if !hooks.has("chat.params") && !hooks.has("chat.headers") {
            return Ok(Vec::new());
        }
        let input = chat_input(ids);
        hooks.fire("chat.params", &input, json!({ "options": {} })).await?;
        let fired = hooks.fire("chat.headers", &input, json!({ "headers": {} })).await?;
        let headers = fired.output["headers"].as_object().into_iter().flatten();
        let set = headers.filter(|(_, value)| value.as_str().is_some_and(|text| !text.is_empty()));
        Ok(set.map(|(name, _)| name.to_lowercase()).collect())
    }

    async fn end_turn(&self, hooks: &Hooks, ids: &Ids) {
        hooks.announce("session.idle", json!({ "sessionID": ids.session }), SESSION_PATIENCE).await;
    }

    /// The host keeps the object that `output.args` first was, whatever the hook assigns.
    async fn before(&self, hooks: &Hooks, name: &str, call: &Call, ids: &Ids) -> Result<Fired> {
        let input = json!({ "tool": call.tool, "sessionID": ids.session, "callID": ids.call });
        hooks.fire(name, &input, json!({ "args": call.args })).await
    }

    async fn before_execution(&self, hooks: &Hooks, call: &Call, ids: &Ids) -> Result<Fired> {
        if call.tool != "bash" {
            return Ok(Fired::default());
        }
        let input = json!({ "cwd": hooks.directory, "sessionID": ids.session, "callID": ids.call });
        hooks.fire("shell.env", &input, json!({ "env": {} })).await
    }

    async fn after(&self, hooks: &Hooks, call: &Call, text: &str, ids: &Ids) -> Result<Fired> {
        let input = json!({ "tool": call.tool, "sessionID": ids.session, "callID": ids.call, "args": call.args });
        let output = match Call::main_argument(&call.tool) {
            Some(_) => json!({ "title": call.value(), "output": text, "metadata": {} }),
            None => json!({ "content": [{ "type": "text", "text": text }] }),
        };
        hooks.fire("tool.execute.after", &input, output).await
    }
}
