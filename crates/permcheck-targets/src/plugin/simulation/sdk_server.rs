//! The little of OpenCode's HTTP API that a plugin's SDK client meets in the simulated host.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use hyper::{Method, Request, Response, StatusCode};
use permcheck_core::session::Reply;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::bridge::Shared;
use crate::http::{self, Body};

#[derive(Default)]
pub struct State {
    pub config: Value,
    pub sessions: HashMap<String, Value>,
    /// The prompts that a plugin may still answer, by id.
    pub prompts: HashMap<String, oneshot::Sender<Reply>>,
}

pub fn answer(
    request: &Request<Bytes>,
    state: &Arc<Mutex<State>>,
    bridge: &Shared,
) -> Response<Body> {
    let body: Value = serde_json::from_slice(request.body()).unwrap_or_default();
    let route: Vec<_> = request.uri().path().split('/').skip(1).collect();
    let mut state = state.lock().unwrap();
    let reply = match (request.method() == Method::GET, &route[..]) {
        (false, ["log"] | ["tui", "show-toast"]) => {
            let parts = ["title", "message", "extra"].iter().filter_map(|part| body.get(part));
            let parts: Vec<_> = parts
                .map(|part| part.as_str().map_or_else(|| part.to_string(), str::to_owned))
                .collect();
            bridge.print(&parts.join(" "));
            Some(json!(true))
        }
        (false, ["permission", id, "reply"] | ["session", _, "permissions", id]) => {
            let reply = Reply::deserialize(body.get("reply").unwrap_or(&body["response"])).ok();
            reply
                .and_then(|reply| state.prompts.remove(*id)?.send(reply).ok())
                .map(|()| json!(true))
        }
        (false, _) => Some(json!(true)),
        (true, ["config"]) => Some(state.config.clone()),
        (true, ["config", "providers"]) => Some(json!({ "providers": [], "default": {} })),
        (true, ["provider"]) => Some(json!({ "all": [], "default": {}, "connected": [] })),
        (true, ["global", "health"]) => Some(json!({ "healthy": true })),
        (true, ["session"]) => Some(state.sessions.values().cloned().collect()),
        (true, ["mcp"] | ["session", "status"]) => Some(json!({})),
        (true, ["session", id]) => state.sessions.get(*id).cloned(),
        (
            true,
            ["agent" | "command" | "permission" | "project"]
            | ["session", _, "message" | "todo" | "children" | "diff"],
        ) => Some(json!([])),
        (true, _) => None,
    };
    reply.map_or_else(|| http::status(StatusCode::NOT_FOUND), |reply| http::json(&reply))
}
