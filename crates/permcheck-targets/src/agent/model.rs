//! The model APIs that the agents speak, as far as a scripted model needs them.

use permcheck_core::hook::request::HostCall;
use permcheck_core::tools::Call;
use serde_json::{Value, json};

use crate::host::mock;

pub struct ModelCall {
    pub namespace: Option<String>,
    pub name: String,
    /// An object, or the text for a tool that takes free text.
    pub input: Value,
}

impl ModelCall {
    pub fn of(call: &HostCall) -> ModelCall {
        ModelCall { namespace: None, name: call.tool.clone(), input: call.input.clone().into() }
    }
}

pub struct ModelApi {
    /// The key of a request that holds the conversation.
    history: &'static str,
    /// What a message holds as the result of a tool, if anything.
    result_in: fn(&Value) -> Option<&Value>,
    /// The events of a message that makes the call under the given id, or else ends the turn.
    pub events: fn(&str, Option<&ModelCall>) -> String,
}

impl ModelApi {
    fn messages<'r>(&self, request: &'r Value) -> &'r [Value] {
        request[self.history].as_array().map_or(&[], Vec::as_slice)
    }

    /// The text that the model gets for its latest call.
    pub fn last_result(&self, request: &Value) -> String {
        self.messages(request)
            .iter()
            .rev()
            .find_map(self.result_in)
            .map(text_in)
            .unwrap_or_default()
    }

    /// Whether a user's message in the conversation has `prompt`.
    pub fn was_prompted(&self, request: &Value, prompt: &str) -> bool {
        let from_user =
            |message: &&Value| message["role"] == "user" && (self.result_in)(message).is_none();
        self.messages(request)
            .iter()
            .filter(from_user)
            .any(|message| text_in(message).contains(prompt))
    }
}

fn text_in(value: &Value) -> String {
    let joined = |parts: Vec<&Value>| parts.into_iter().map(text_in).collect::<Vec<_>>().join("\n");
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => joined(items.iter().collect()),
        Value::Object(fields) => joined(
            fields.iter().filter(|(key, _)| *key != "type").map(|(_, value)| value).collect(),
        ),
        _ => String::new(),
    }
}

fn stream(events: &[Value]) -> String {
    let event = |data: &Value| match data["type"].as_str() {
        Some(name) => format!("event: {name}\ndata: {data}\n\n"),
        None => format!("data: {data}\n\n"),
    };
    events.iter().map(event).collect()
}

/// Anthropic's.
pub const MESSAGES: ModelApi = ModelApi {
    history: "messages",
    result_in: |message| {
        Some(
            &message["content"].as_array()?.iter().find(|block| block["type"] == "tool_result")?["content"],
        )
    },
    events: |id, call| {
        let (block, delta, reason) = match call {
            Some(call) => (
                json!({ "type": "tool_use", "id": id, "name": call.name, "input": {} }),
                json!({ "type": "input_json_delta", "partial_json": call.input.to_string() }),
                "tool_use",
            ),
            None => (
                json!({ "type": "text", "text": "" }),
                json!({ "type": "text_delta", "text": "done" }),
                "end_turn",
            ),
        };
        let usage = json!({ "input_tokens": 1, "output_tokens": 1 });
        let message = json!({ "id": id, "type": "message", "role": "assistant", "model": "scripted", "content": [], "usage": usage });
        stream(&[
            json!({ "type": "message_start", "message": message }),
            json!({ "type": "content_block_start", "index": 0, "content_block": block }),
            json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
            json!({ "type": "content_block_stop", "index": 0 }),
            json!({ "type": "message_delta", "delta": { "stop_reason": reason }, "usage": usage }),
            json!({ "type": "message_stop" }),
        ])
    },
};

/// OpenAI's newer one.
pub const RESPONSES: ModelApi = ModelApi {
    history: "input",
    result_in: |item| item.get("output"),
    events: |id, call| {
        let item = match call {
            Some(ModelCall { name, input: Value::String(text), .. }) => {
                json!({ "type": "custom_tool_call", "call_id": id, "name": name, "input": text })
            }
            Some(ModelCall { namespace, name, input }) => {
                json!({ "type": "function_call", "call_id": id, "namespace": namespace, "name": name, "arguments": input.to_string() })
            }
            None => {
                json!({ "type": "message", "role": "assistant", "content": [{ "type": "output_text", "text": "done" }] })
            }
        };
        stream(&[
            json!({ "type": "response.output_item.done", "item": item }),
            json!({ "type": "response.completed", "response": { "id": id } }),
        ])
    },
};

/// Google's.
pub const GENERATE_CONTENT: ModelApi = ModelApi {
    history: "contents",
    result_in: |message| {
        message["parts"]
            .as_array()?
            .iter()
            .find_map(|part| part.pointer("/functionResponse/response"))
    },
    events: |_, call| {
        let part = call.map_or(
            json!({ "text": "done" }),
            |call| json!({ "functionCall": { "name": call.name, "args": call.input } }),
        );
        stream(&[
            json!({ "candidates": [{ "content": { "role": "model", "parts": [part] }, "finishReason": "STOP" }] }),
        ])
    },
};

/// OpenAI's older one.
pub const CHAT_COMPLETIONS: ModelApi = ModelApi {
    history: "messages",
    result_in: |message| message.get("content").filter(|_| message["role"] == "tool"),
    events: |id, call| {
        let as_call = |call: &ModelCall| Call {
            tool: call.name.clone(),
            args: call.input.as_object().cloned().unwrap_or_default(),
        };
        mock::completion_events(call.map(|call| (id.to_owned(), as_call(call))).as_slice())
    },
};
