//! One run of an agent, whose model makes one call after another.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use hyper::{Method, Request, Response, StatusCode};
use permcheck_core::hook::verdict::Approval;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use super::binary::AgentBinary;
use super::model::{ModelApi, ModelCall};
use super::project::AgentProject;
use super::release::{AgentRelease, Launch, PROMPT_TOOL, Prompts};
use crate::health::within;
use crate::host::mock;
use crate::http::{self, Body};
use crate::process::{Process, Tail, free_port};
use crate::{Task, json};

/// For a start, or for one call with its hooks. It must hold on a loaded machine too.
const TURN_LIMIT: Duration = Duration::from_secs(90);

/// By this the subagent's requests are known.
pub const SUBAGENT_PROMPT: &str = "Do as the subagent was scripted to.";

/// What an agent reads only at its start, beside its files.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunTerms {
    pub approval: Approval,
    /// The user has reviewed the hooks.
    pub is_trusted: bool,
    pub prompts: Prompts,
    /// The tools of each MCP server.
    pub mcp: BTreeMap<String, Vec<String>>,
}

impl Default for RunTerms {
    fn default() -> RunTerms {
        RunTerms {
            approval: Approval::Given,
            is_trusted: true,
            prompts: Prompts::Unseen,
            mcp: BTreeMap::new(),
        }
    }
}

/// The agent ended before it asked the model anything.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct DidNotStart(String);

/// The agent waits for the model's next message.
struct Turn {
    request: Value,
    message: oneshot::Sender<String>,
}

pub struct Conversation {
    pub process: Process,
    pub calls: usize,
    pub is_subagent: bool,
    /// The arguments of each call that an MCP server got.
    pub mcp_calls: Arc<Mutex<Vec<Value>>>,
    release: &'static AgentRelease,
    turns: mpsc::UnboundedReceiver<Turn>,
    /// Absent once the agent has ended.
    open: Option<Turn>,
    /// The parent's turn, which stays unanswered so that the parent waits.
    held: Option<Turn>,
    _stdout: Tail,
    _mock: Task,
}

impl Conversation {
    pub async fn start(
        binary: &AgentBinary,
        project: &AgentProject,
        terms: &RunTerms,
    ) -> Result<Conversation> {
        let (release, port) = (binary.release, free_port()?);
        let model_url = &format!("http://127.0.0.1:{port}");
        let mcp = terms.mcp.iter().map(|(server, tools)| {
            (server.as_str(), format!("{model_url}{}", mock::mcp_path(tools)))
        });
        let (server, tool) = PROMPT_TOOL;
        let prompts = (terms.prompts != Prompts::Unseen && release.shows_prompts)
            .then(|| (server, format!("{model_url}{}", mock::mcp_path(&[tool.into()]))));
        let launch = Launch {
            model_url,
            mcp: mcp.chain(prompts).collect(),
            approval: terms.approval,
            is_trusted: terms.is_trusted,
            prompts: terms.prompts,
        };
        let invocation = (release.launch)(&launch);
        for (name, text) in &invocation.files {
            project.scratch.write(&project.place(name), text)?;
        }
        let mut command = project.command(&binary.words()[0]);
        command.args(&binary.words()[1..]).args(invocation.args).envs(invocation.env);
        // Node then compiles an agent's code once, and not at each start.
        command.env("NODE_COMPILE_CACHE", project.scratch.join("compiled"));
        let mut sandbox = project.sandbox_with_stub()?;
        binary.shown().show_in(&mut sandbox);
        let mut process = Process::spawn(command, Some(&sandbox))?;
        process.stdin = None;

        let (sender, turns) = mpsc::unbounded_channel();
        let mcp_calls = Arc::<Mutex<Vec<Value>>>::default();
        let recorded = mcp_calls.clone();
        let Ok(listener) = process.network.listen(port) else {
            return Err(did_not_start(binary, &mut process).await);
        };
        let mut conversation = Conversation {
            _stdout: Tail::follow(process.stdout.take().context("stdout is piped")?),
            _mock: http::serve(listener, move |request| {
                answer(&release.api, request, sender.clone(), recorded.clone())
            }),
            process,
            calls: 0,
            is_subagent: false,
            mcp_calls,
            release,
            turns,
            open: None,
            held: None,
        };
        conversation.open = conversation.next_turn().await?;
        if conversation.open.is_none() {
            return Err(did_not_start(binary, &mut conversation.process).await);
        }
        Ok(conversation)
    }

    /// How many prompts the agent has shown since this was last called. None of them is approved.
    pub fn take_prompts(&self) -> usize {
        let is_prompt =
            |call: &mut Value| call["tool_name"].is_string() && call["input"].is_object();
        self.mcp_calls.lock().unwrap().extract_if(.., is_prompt).count()
    }

    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }

    /// Makes a call. Returns what the model got for it, unless that was the end of the conversation.
    pub async fn call(&mut self, call: &ModelCall) -> Result<Option<String>> {
        self.say(call)?;
        let turn = self.next_turn().await?;
        self.open = turn.filter(|turn| self.is_for_subagent(turn) == self.is_subagent);
        Ok(self.open.as_ref().map(|turn| self.release.api.last_result(&turn.request)))
    }

    /// Makes a call that starts a subagent, which then makes all further calls.
    pub async fn delegate(&mut self, spawn: &ModelCall) -> Result<()> {
        self.say(spawn)?;
        for _ in 0..1 + usize::from(self.release.spawn_returns_at_once) {
            let turn = self
                .next_turn()
                .await?
                .context("the agent ended in place of starting a subagent")?;
            if self.is_for_subagent(&turn) {
                self.open = Some(turn);
            } else {
                self.held = Some(turn);
            }
        }
        let said = self.held.as_ref().map(|turn| self.release.api.last_result(&turn.request));
        ensure!(self.is_open(), "no subagent started: {}", said.unwrap_or_default());
        (self.is_subagent, self.calls) = (true, 0);
        Ok(())
    }

    fn is_for_subagent(&self, turn: &Turn) -> bool {
        self.release.api.was_prompted(&turn.request, SUBAGENT_PROMPT)
    }

    fn say(&mut self, call: &ModelCall) -> Result<()> {
        self.calls += 1;
        let id = format!("call_{}", fastrand::u32(..));
        let turn = self.open.take().context("the conversation has ended")?;
        let _ = turn.message.send((self.release.api.events)(&id, Some(call)));
        Ok(())
    }

    async fn next_turn(&mut self) -> Result<Option<Turn>> {
        let next = async {
            tokio::select! {
                turn = self.turns.recv() => Ok(turn),
                _ = self.process.wait() => Ok(None),
            }
        };
        match within(TURN_LIMIT, next).await {
            Err(error) => Err(self.process.blame(error).await),
            turn => turn,
        }
    }
}

async fn did_not_start(binary: &AgentBinary, process: &mut Process) -> anyhow::Error {
    let cause = anyhow!("{} ended before it asked the model anything", binary.name);
    DidNotStart(process.blame(cause).await.to_string()).into()
}

async fn answer(
    api: &ModelApi,
    request: Request<Bytes>,
    turns: mpsc::UnboundedSender<Turn>,
    mcp_calls: Arc<Mutex<Vec<Value>>>,
) -> Result<Response<Body>> {
    if request.method() != Method::POST {
        return Ok(http::status(StatusCode::METHOD_NOT_ALLOWED));
    }
    let body: Value = json::parse(request.body())?;
    if let Some(tools) = request.uri().path().strip_prefix("/mcp/") {
        let call = (body["method"] == "tools/call").then(|| body["params"]["arguments"].clone());
        mcp_calls.lock().unwrap().extend(call);
        return Ok(mock::mcp(tools, &body));
    }
    // A request with no tools is for a title or a summary.
    let events = if body["tools"].as_array().is_some_and(|tools| !tools.is_empty()) {
        let (message, scripted) = oneshot::channel();
        turns.send(Turn { request: body, message }).map_err(|_| anyhow!("the run is over"))?;
        scripted.await?
    } else {
        (api.events)("aside", None)
    };
    Ok(http::response("text/event-stream", events))
}
