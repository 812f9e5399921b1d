//! One project in a running host, and the conversations that permcheck has in it.
//!
//! The model's requests are held until there is something to say, so that one turn of a
//! conversation can take any number of messages.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use permcheck_core::Rule;
use permcheck_core::machine::path;
use permcheck_core::tools::Call;
use permcheck_harness::case::{Layout, Setup};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use super::api::{Api, Refusal, SILENCE_LIMIT, START_LIMIT};
use super::driver::{Speaker, Turn};
use super::installation::Installation;
use super::mock::{self, ModelTurn, Signal};
use crate::health::within;
use crate::{Task, excerpt};

pub struct OpenProject {
    pub installation: Arc<Installation>,
    /// Absent if each turn is an unattended `opencode run`.
    api: Option<Api>,
    pub layout: Layout,
    pub directory: String,
    is_loaded: bool,
    conversations: Vec<Conversation>,
    signals: mpsc::UnboundedReceiver<Signal>,
    sender: mpsc::UnboundedSender<Signal>,
}

#[derive(Default)]
struct Conversation {
    session: Option<String>,
    speaker: Speaker,
    turn: Option<Task>,
    waiting: Option<ModelTurn>,
}

/// A message from the probe. If `reply` is dropped, the probe does nothing.
pub struct ProbeMessage {
    pub kind: String,
    pub body: Value,
    pub reply: oneshot::Sender<Value>,
}

/// Whether `error` is the host refusing a project's config.
pub fn is_refused_config(error: &anyhow::Error) -> bool {
    let names = ["ConfigInvalidError", "ConfigJsonError", "ConfigFrontmatterError"];
    error
        .downcast_ref::<Refusal>()
        .is_some_and(|refusal| names.iter().any(|name| refusal.body.contains(name)))
}

impl OpenProject {
    pub fn new(installation: &Arc<Installation>, setup: &Setup) -> Result<OpenProject> {
        let layout = installation.add_project(setup)?;
        let directory = path::resolve(&layout.project, &setup.cwd);
        let (sender, signals) = mpsc::unbounded_channel();
        installation.mock.route(&directory, sender.clone());
        Ok(OpenProject {
            installation: installation.clone(),
            api: None,
            is_loaded: false,
            layout,
            directory,
            conversations: Vec::new(),
            signals,
            sender,
        })
    }

    /// Makes a serving host take the turns.
    pub fn connect(&mut self, api: &Api) {
        self.api = Some(api.at(&self.directory));
    }

    pub fn is_unattended(&self) -> bool {
        self.api.is_none()
    }

    pub fn api(&self) -> Result<&Api> {
        self.api.as_ref().context("an unattended run takes no requests")
    }

    /// `value` with this project's paths and this host's names.
    pub fn fill<T: Clone + Serialize + DeserializeOwned>(&self, value: &T) -> T {
        self.layout.fill(&self.installation.binary.names.apply(value))
    }

    /// `value` as a case would write it.
    pub fn unfill<T: Clone + Serialize + DeserializeOwned>(&self, value: &T) -> T {
        self.installation.binary.names.revert(&self.layout.unfill(value))
    }

    /// The host's API, once it has all of this project's rules.
    pub async fn loaded_api(&mut self) -> Result<&Api> {
        if !self.is_loaded {
            self.installation.driver().until_loaded(self.api()?).await?;
            self.is_loaded = true;
        }
        self.api()
    }

    /// A conversation in a new session with these rules.
    pub async fn open_conversation(&mut self, rules: &[Rule]) -> Result<usize> {
        let (driver, mut session) = (self.installation.driver(), None);
        if !self.is_unattended() {
            session = Some(driver.create_session(self.loaded_api().await?, rules).await?);
        }
        self.conversations.push(Conversation { session, ..Conversation::default() });
        Ok(self.conversations.len() - 1)
    }

    /// A conversation for a subagent, and the prompt that leads the subagent into it.
    pub fn expect_subagent(&mut self) -> (usize, String) {
        self.conversations.push(Conversation::default());
        (self.conversations.len() - 1, mock::marker(&self.directory, self.conversations.len() - 1))
    }

    /// Whether the host is waiting for the model's next message.
    pub fn is_waiting(&self, conversation: usize) -> bool {
        self.conversations[conversation].waiting.is_some()
    }

    /// Whether the host is doing something in this conversation, other than waiting for the model.
    pub fn is_busy(&self, conversation: usize) -> bool {
        self.conversations[conversation].turn.is_some() && !self.is_waiting(conversation)
    }

    pub fn offers(&self, conversation: usize, tool: &str) -> bool {
        self.conversations[conversation]
            .waiting
            .as_ref()
            .is_some_and(|turn| turn.offered_tools.iter().any(|name| name == tool))
    }

    /// What the model was told of a call, if the host has asked for the message after that.
    pub fn result_of(&self, conversation: usize, call_id: &str) -> Option<&String> {
        self.conversations[conversation].waiting.as_ref()?.results.get(call_id)
    }

    /// Sends the model's next message.
    pub fn say(&mut self, conversation: usize, calls: Vec<(String, Call)>) {
        if let Some(turn) = self.conversations[conversation].waiting.take() {
            let _ = turn.message.send(calls);
        }
    }

    /// Gets the host to wait for a message of `speaker`, in the running turn if that is theirs.
    pub async fn cue(&mut self, conversation: usize, speaker: &Speaker) -> Result<()> {
        if self.conversations[conversation].speaker != *speaker {
            self.end_turn(conversation).await?;
        }
        if self.conversations[conversation].turn.is_none() {
            self.start_turn(conversation, speaker)?;
        }
        let mut cause = String::new();
        while self.is_busy(conversation) {
            if let Some(ProbeMessage { body, .. }) =
                self.next().await?.filter(|report| report.kind == "session.error")
            {
                cause = format!(": {}", excerpt(&body["error"].to_string()));
            }
        }
        if !self.is_waiting(conversation) {
            bail!("the host ended the turn without asking the model{cause}");
        }
        Ok(())
    }

    async fn end_turn(&mut self, conversation: usize) -> Result<()> {
        while self.conversations[conversation].turn.is_some() {
            self.conversations[conversation].waiting = None;
            self.next().await?;
        }
        Ok(())
    }

    fn start_turn(&mut self, conversation: usize, speaker: &Speaker) -> Result<()> {
        let (prompt, sender) = (mock::marker(&self.directory, conversation), self.sender.clone());
        let ended = move |result| _ = sender.send(Signal::Ended { conversation, result });
        let driver = self.installation.driver();
        let turn = match (self.api.clone(), &self.conversations[conversation].session) {
            (Some(api), Some(session)) => {
                let (session, speaker) = (session.clone(), speaker.clone());
                Task::spawn(async move {
                    match driver.start_turn(&api, &session, &speaker, &prompt).await {
                        Ok(Turn::Running) => {}
                        result => ended(result.map(drop)),
                    }
                })
            }
            _ => {
                let mut command = self.installation.command()?;
                command.args([
                    "run",
                    "--auto",
                    "--title",
                    "permcheck",
                    "--model",
                    &format!("mock/{}", speaker.model),
                ]);
                command
                    .args(speaker.agent.iter().map(|agent| format!("--agent={agent}")))
                    .arg(prompt);
                command.args(driver.run_flags()).current_dir(&self.directory);
                let mut running = self.installation.start(command)?;
                Task::spawn(async move {
                    ended(match running.process.wait().await {
                        Ok(0) => Ok(()),
                        _ => Err(running.process.blame(anyhow!("`run --auto` failed")).await),
                    });
                    drop(running);
                })
            }
        };
        (self.conversations[conversation].turn, self.conversations[conversation].speaker) =
            (Some(turn), speaker.clone());
        Ok(())
    }

    /// Waits for one thing to happen. That is a report, or else a change in a conversation.
    pub async fn next(&mut self) -> Result<Option<ProbeMessage>> {
        // An unattended turn begins with the start of its process.
        let start = if self.is_unattended() { START_LIMIT } else { Duration::ZERO };
        match within(start + SILENCE_LIMIT, async {
            self.signals.recv().await.context("the project holds a sender")
        })
        .await?
        {
            Signal::Probe { kind, body, .. } if kind == "turn.ended" => {
                let session = body["sessionID"].as_str();
                if let Some(conversation) = self
                    .conversations
                    .iter_mut()
                    .find(|conversation| conversation.session.as_deref() == session)
                {
                    (conversation.turn, conversation.waiting) = (None, None);
                    if let Some(error) = body.get("error") {
                        bail!("the host's turn failed: {}", excerpt(&error.to_string()));
                    }
                }
            }
            Signal::Probe { kind, body, reply } => {
                return Ok(Some(ProbeMessage { kind, body, reply }));
            }
            Signal::Model { conversation, turn } => {
                self.conversations
                    .get_mut(conversation)
                    .context("an unknown conversation")?
                    .waiting = Some(turn)
            }
            Signal::Ended { conversation, result } => {
                (self.conversations[conversation].turn, self.conversations[conversation].waiting) =
                    (None, None);
                result?;
            }
        }
        Ok(None)
    }

    /// Frees the host's memory of this project, which also ends its turns.
    pub async fn close(mut self) {
        self.signals.close();
        while self.signals.try_recv().is_ok() {}
        if let Some(api) = &self.api {
            let _ = self.installation.driver().dispose(api).await;
        }
    }
}
