//! Everything that the host talks to: the model, MCP servers, and the probe's end in permcheck.
//!
//! The mock decides nothing. It hands each request, as a [`Signal`], to whoever plays that project.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use bytes::Bytes;
use hyper::{Method, Request, Response, StatusCode};
use permcheck_core::tools::Call;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use super::driver::SMALL_MODEL;
use crate::http::{self, Body};

pub enum Signal {
    /// The host wants the model's next message.
    Model { conversation: usize, turn: ModelTurn },
    /// A hook fired, or an event came.
    Probe { kind: String, body: Value, reply: oneshot::Sender<Value> },
    /// The host has finished with a prompt.
    Ended { conversation: usize, result: Result<()> },
}

pub struct ModelTurn {
    pub offered_tools: Vec<String>,
    /// The results of the calls in the model's last message, by id.
    pub results: HashMap<String, String>,
    /// Takes calls with their ids. If it is dropped, the model says that it is done.
    pub message: oneshot::Sender<Vec<(String, Call)>>,
}

#[derive(Clone, Default)]
pub struct Mock {
    /// Who plays each project directory.
    routes: Arc<Mutex<HashMap<String, mpsc::UnboundedSender<Signal>>>>,
    /// The name of each MCP tool that was called.
    pub mcp_calls: Arc<Mutex<Vec<String>>>,
}

/// The prompt by which the model knows which of its conversations it is in.
pub fn marker(directory: &str, conversation: usize) -> String {
    format!("<permcheck {conversation} {directory}>")
}

fn find_marker(text: &str) -> Option<(usize, &str)> {
    let (conversation, directory) =
        text.rsplit_once("<permcheck ")?.1.split_once('>')?.0.split_once(' ')?;
    Some((conversation.parse().ok()?, directory))
}

impl Mock {
    pub fn route(&self, directory: &str, signals: mpsc::UnboundedSender<Signal>) {
        let mut routes = self.routes.lock().unwrap();
        routes.retain(|_, signals| !signals.is_closed());
        routes.insert(directory.into(), signals);
    }

    fn send(&self, directory: &str, signal: Signal) {
        if let Some(signals) = self.routes.lock().unwrap().get(directory) {
            let _ = signals.send(signal);
        }
    }

    pub async fn answer(self, request: Request<Bytes>) -> Result<Response<Body>> {
        if request.method() != Method::POST {
            return Ok(http::status(StatusCode::METHOD_NOT_ALLOWED));
        }
        let mut body: Value = crate::json::parse(request.body())?;
        Ok(match request.uri().path() {
            "/v1/chat/completions" => {
                completion(self.next_message(&body).await.unwrap_or_default())
            }
            "/probe" => {
                let (reply, replied) = oneshot::channel();
                let kind = body["kind"].as_str().context("a report has a kind")?.into();
                let signal = Signal::Probe { kind, body: body["body"].take(), reply };
                self.send(body["directory"].as_str().unwrap_or_default(), signal);
                http::json(&replied.await.unwrap_or(json!({})))
            }
            path => match path.strip_prefix("/mcp/") {
                Some(tools) => {
                    let called =
                        body["params"]["name"].as_str().filter(|_| body["method"] == "tools/call");
                    self.mcp_calls.lock().unwrap().extend(called.map(str::to_owned));
                    mcp(tools, &body)
                }
                None => http::status(StatusCode::NOT_FOUND),
            },
        })
    }

    async fn next_message(&self, request: &Value) -> Option<Vec<(String, Call)>> {
        let messages =
            request["messages"].as_array().filter(|_| request["model"] != SMALL_MODEL)?;
        let prompts = messages.iter().rev().filter(|message| message["role"] == "user");
        let prompt = prompts
            .map(|message| message["content"].to_string())
            .find(|text| find_marker(text).is_some())?;
        let (conversation, directory) = find_marker(&prompt)?;
        let tools = request["tools"].as_array().into_iter().flatten();
        let offered_tools =
            tools.filter_map(|tool| Some(tool["function"]["name"].as_str()?.to_owned())).collect();
        let result = |message: &Value| {
            let content = &message["content"];
            let text = content.as_str().map_or_else(|| content.to_string(), str::to_owned);
            Some((message["tool_call_id"].as_str()?.to_owned(), text))
        };
        let latest = messages.iter().rev().take_while(|message| message["role"] != "assistant");
        let results = latest.filter_map(result).collect();
        let (message, scripted) = oneshot::channel();
        self.send(
            directory,
            Signal::Model { conversation, turn: ModelTurn { offered_tools, results, message } },
        );
        scripted.await.ok()
    }
}

fn completion(calls: Vec<(String, Call)>) -> Response<Body> {
    http::response("text/event-stream", completion_events(&calls))
}

/// One streamed chat completion.
pub fn completion_events(calls: &[(String, Call)]) -> String {
    let chunk = |delta: Value, finish: Option<&str>| {
        let choice = json!({ "index": 0, "delta": delta, "finish_reason": finish });
        format!(
            "data: {}\n\n",
            json!({ "id": "mock", "object": "chat.completion.chunk", "choices": [choice] })
        )
    };
    let mut stream = String::new();
    for (index, (id, call)) in calls.iter().enumerate() {
        let function = json!({ "name": call.tool, "arguments": json!(call.args).to_string() });
        stream += &chunk(
            json!({ "tool_calls": [{ "index": index, "id": id, "type": "function", "function": function }] }),
            None,
        );
    }
    stream += &match calls.is_empty() {
        true => chunk(json!({ "content": "done" }), Some("stop")),
        false => chunk(json!({}), Some("tool_calls")),
    };
    stream + "data: [DONE]\n\n"
}

/// The path below which the mock is an MCP server with these tools.
pub fn mcp_path(tools: &[String]) -> String {
    use base64::Engine;
    format!("/mcp/{}", base64::prelude::BASE64_URL_SAFE_NO_PAD.encode(tools.join("\n")))
}

pub fn mcp(encoded_tools: &str, request: &Value) -> Response<Body> {
    use base64::Engine;
    let tools = base64::prelude::BASE64_URL_SAFE_NO_PAD.decode(encoded_tools).unwrap_or_default();
    let tool = |name| json!({ "name": name, "description": "A stub.", "inputSchema": { "type": "object" } });
    let result = match request["method"].as_str() {
        _ if request.get("id").is_none() => return http::status(StatusCode::ACCEPTED),
        Some("initialize") => json!({
            "protocolVersion": request["params"]["protocolVersion"],
            "capabilities": { "tools": {}, "resources": {} },
            "serverInfo": { "name": "permcheck", "version": "1" },
        }),
        Some("tools/list") => {
            json!({ "tools": String::from_utf8_lossy(&tools).lines().map(tool).collect::<Vec<_>>() })
        }
        Some("tools/call") => json!({ "content": [{ "type": "text", "text": "done" }] }),
        Some("resources/list") => json!({ "resources": [] }),
        Some("resources/templates/list") => json!({ "resourceTemplates": [] }),
        Some("resources/read") => {
            json!({ "contents": [{ "uri": request["params"]["uri"], "text": "done" }] })
        }
        _ => json!({}),
    };
    http::json(&json!({ "jsonrpc": "2.0", "id": request["id"], "result": result }))
}
