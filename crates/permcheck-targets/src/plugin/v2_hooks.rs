//! The hooks of OpenCode V2, each of which gets one event and changes it in place.

use anyhow::Result;
use permcheck_core::Effect;
use permcheck_core::tools::{Call, Check};
use serde_json::{Value, json};

use super::hooks::{Fired, Ids, SimulatedHost};

pub const LIVE_HOOKS: [&str; 4] =
    ["tool.execute.before", "tool.execute.after", "permission.evaluate", "shell.create.before"];

fn tool_event(call: &Call, ids: &Ids) -> Value {
    json!({ "tool": call.tool, "sessionID": ids.session, "agent": "build", "messageID": "msg_assistant", "id": ids.call, "input": call.args })
}

impl SimulatedHost<'_> {
    /// Unlike V1, the host takes whatever `input` the hook leaves. A shell call then has a hook of its own.
    pub async fn v2_before(&self, hook: &str, call: &Call, ids: &Ids) -> Result<Fired> {
        let mut fired = self.fire(hook, &Value::Null, tool_event(call, ids)).await?;
        fired.args = fired.output["input"].clone();
        if fired.error.is_none()
            && call.tool == "shell"
            && LIVE_HOOKS.contains(&hook)
            && fired.args["command"].is_string()
        {
            let event = json!({ "command": fired.args["command"], "cwd": self.directory, "timeout": 120_000, "shell": "/bin/bash", "env": {} });
            let created = self.fire("shell.create.before", &Value::Null, event).await?;
            (fired.error, fired.args["command"]) =
                (created.error, created.output["command"].clone());
            fired.returned.extend(created.returned);
        }
        Ok(fired)
    }

    pub async fn evaluate(
        &self,
        call: &Call,
        check: &Check,
        effect: Effect,
        ids: &Ids,
    ) -> Result<Fired> {
        let event = json!({
            "sessionID": ids.session, "agent": "build", "action": check.action, "resources": check.resources, "metadata": call.args,
            "source": { "type": "tool", "messageID": "msg_assistant", "id": ids.call }, "effect": effect,
        });
        self.fire("permission.evaluate", &Value::Null, event).await
    }

    pub async fn v2_after(&self, call: &Call, text: &str, ids: &Ids) -> Result<Fired> {
        let mut event = tool_event(call, ids);
        (event["status"], event["result"]) =
            (json!("completed"), json!({ "content": [{ "type": "text", "text": text }] }));
        self.fire("tool.execute.after", &Value::Null, event).await
    }
}
