//! The requests that permcheck makes of a host that serves, as V1 and as V2 spell them.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use base64::Engine;
use hyper::{Method, Request, StatusCode};
use permcheck_core::session::Reply;
use permcheck_core::{Effect, Rule};
use permcheck_harness::case::Query;
use serde_json::{Value, json};

use super::Binary;
use super::open_project::{SILENCE_LIMIT, Speaker};
use crate::excerpt;
use crate::health::within;
use crate::http::Connection;
use crate::process::Network;

const POLL: Duration = Duration::from_millis(25);

#[derive(Clone)]
pub struct Api {
    pub network: Network,
    port: u16,
    authorization: String,
    is_v2: bool,
    /// The header that names the project, and the project's folder.
    project: (String, String),
}

/// An answer other than 2xx.
#[derive(Debug, thiserror::Error)]
#[error("the host answered {status} to {path}: {}", excerpt(body))]
pub struct Refusal {
    pub status: StatusCode,
    pub path: String,
    pub body: String,
}

fn has_status(error: &anyhow::Error, status: StatusCode) -> bool {
    error.downcast_ref::<Refusal>().is_some_and(|refusal| refusal.status == status)
}

impl Api {
    pub fn new(binary: &Binary, network: Network, port: u16, password: &str) -> Api {
        let app = &binary.names.app;
        let credentials = base64::prelude::BASE64_STANDARD.encode(format!("{app}:{password}"));
        let project = (format!("x-{app}-directory"), "/".into());
        Api {
            network,
            port,
            authorization: format!("Basic {credentials}"),
            is_v2: binary.is_v2(),
            project,
        }
    }

    /// The same host, for the project in `directory`.
    pub fn at(&self, directory: &str) -> Api {
        Api { project: (self.project.0.clone(), directory.into()), ..self.clone() }
    }

    /// A request that arrives as the host begins to listen may never be answered, so each try is short.
    pub async fn until_healthy(&self) {
        let path = if self.is_v2 { "/api/info" } else { "/global/health" };
        while let Err(error) = within(Duration::from_millis(500), self.get(path)).await
            && (!error.is::<Refusal>() || has_status(&error, StatusCode::SERVICE_UNAVAILABLE))
        {
            tokio::time::sleep(POLL).await
        }
    }

    /// Waits until V2 has loaded the project, since before that it answers from half its rules.
    /// Returns why it dropped a plugin, if it did.
    pub async fn until_loaded(&self) -> Result<Option<String>> {
        let is_last =
            |plugin: &Value| plugin["id"].as_str().is_some_and(|id| id.ends_with(".config.policy"));
        let plugins =
            self.until_listed("/api/plugin", |plugins| plugins.iter().any(is_last)).await?;
        let is_settled = |server: &Value| server["status"]["status"] != "pending";
        self.until_listed("/api/mcp", |servers| servers.iter().all(is_settled)).await?;
        Ok(plugins.iter().find_map(|plugin| plugin["state"]["error"].as_str()).map(excerpt))
    }

    async fn until_listed(
        &self,
        path: &str,
        is_done: impl Fn(&[Value]) -> bool,
    ) -> Result<Vec<Value>> {
        within(SILENCE_LIMIT, async {
            loop {
                let listed: Vec<Value> =
                    serde_json::from_value(self.get(path).await?["data"].take())?;
                if is_done(&listed) {
                    return Ok(listed);
                }
                tokio::time::sleep(2 * POLL).await;
            }
        })
        .await
    }

    /// Returns the id of a new session. With a title, the host does not ask the model for one.
    pub async fn create_session(&self, rules: &[Rule]) -> Result<String> {
        let session = if self.is_v2 {
            let location = json!({ "directory": self.project.1 });
            self.post(
                "/api/session",
                json!({ "title": "permcheck", "location": location, "permissions": rules }),
            )
            .await?["data"]
                .take()
        } else {
            let rule = |rule: &Rule| json!({ "permission": rule.action, "pattern": rule.resource, "action": rule.effect });
            self.post("/session", json!({ "title": "permcheck", "permission": Value::from_iter(rules.iter().map(rule)) })).await?
        };
        Ok(session["id"].as_str().context("the new session has no id")?.into())
    }

    /// Starts a turn. V1 answers when the turn is over, and V2 at once.
    pub async fn prompt(&self, session: &str, speaker: &Speaker, text: &str) -> Result<()> {
        if !self.is_v2 {
            let mut body = json!({
                "model": { "providerID": "mock", "modelID": speaker.model },
                "parts": [{ "type": "text", "text": text }],
            });
            speaker.agent.iter().for_each(|agent| body["agent"] = agent.as_str().into());
            return self
                .request(Method::POST, &format!("/session/{session}/message"), body.to_string())
                .await
                .map(drop);
        }
        let agent = match &speaker.agent {
            Some(agent) => agent.as_str().into(),
            // A session keeps its last agent. The default one is listed first.
            None => self.get("/api/agent").await?["data"][0]["id"].take(),
        };
        let model = json!({ "providerID": "mock", "id": speaker.model });
        for (part, body) in [
            ("agent", json!({ "agent": agent })),
            ("model", json!({ "model": model })),
            ("prompt", json!({ "text": text })),
        ] {
            self.post(&format!("/api/session/{session}/{part}"), body).await?;
        }
        Ok(())
    }

    /// Returns false if the prompt was settled already, by an earlier reply or by a plugin.
    pub async fn reply(&self, prompt: &Value, reply: Reply) -> Result<bool> {
        let field =
            |name: &str| prompt[name].as_str().with_context(|| format!("a prompt has no {name}"));
        let (session, id) = (field("sessionID")?, field("id")?);
        let (path, body) = match self.is_v2 {
            true => (
                format!("/api/session/{session}/permission/{id}/reply"),
                json!({ "decision": reply }),
            ),
            false => (format!("/session/{session}/permissions/{id}"), json!({ "response": reply })),
        };
        match self.post(&path, body).await {
            Err(error) if has_status(&error, StatusCode::NOT_FOUND) => Ok(false),
            result => result.map(|_| true),
        }
    }

    /// Puts a query to V2's own evaluator.
    pub async fn evaluate(&self, session: &str, query: &Query) -> Result<Effect> {
        let mut answer =
            self.post(&format!("/api/session/{session}/permission"), json!(query)).await?;
        serde_json::from_value(answer["data"]["effect"].take())
            .context("the host's answer has no effect")
    }

    /// Frees the host's memory of the project, which also ends its turns.
    pub async fn dispose(&self) -> Result<Value> {
        match self.is_v2 {
            true => {
                within(
                    SILENCE_LIMIT,
                    self.request(Method::DELETE, "/api/debug/location", String::new()),
                )
                .await
            }
            false => self.post("/instance/dispose", json!({})).await,
        }
    }

    async fn post(&self, path: &str, body: Value) -> Result<Value> {
        within(SILENCE_LIMIT, self.request(Method::POST, path, body.to_string())).await
    }

    async fn get(&self, path: &str) -> Result<Value> {
        within(SILENCE_LIMIT, self.request(Method::GET, path, String::new())).await
    }

    async fn request(&self, method: Method, path: &str, body: String) -> Result<Value> {
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header("host", format!("127.0.0.1:{}", self.port))
            .header("authorization", &self.authorization)
            .header("content-type", "application/json")
            .header(&self.project.0, &self.project.1)
            .body(body.into())?;
        let stream = self.network.connect(self.port).await.context("cannot reach the host")?;
        let response = Connection::open(stream).await?.send(request).await?;
        if !response.status().is_success() {
            let body = String::from_utf8_lossy(response.body()).into_owned();
            bail!(Refusal { status: response.status(), path: path.into(), body });
        }
        Ok(serde_json::from_slice(response.body()).unwrap_or_default())
    }
}
