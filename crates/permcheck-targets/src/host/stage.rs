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

use super::Site;
use super::api::{Api, Refusal};
use super::mock::{self, ModelTurn, Signal};
use super::server::START_LIMIT;
use crate::health::within;
use crate::{Task, excerpt};

/// How long the host may stay silent while something is expected of it.
pub const SILENCE_LIMIT: Duration = Duration::from_secs(20);

pub struct Stage {
    pub site: Arc<Site>,
    /// Absent if each turn is an unattended `opencode run`.
    api: Option<Api>,
    pub layout: Layout,
    pub directory: String,
    is_loaded: bool,
    /// Why V2 dropped a plugin.
    pub load_error: Option<String>,
    lanes: Vec<Lane>,
    signals: mpsc::UnboundedReceiver<Signal>,
    sender: mpsc::UnboundedSender<Signal>,
}

/// One conversation.
#[derive(Default)]
struct Lane {
    session: Option<String>,
    speaker: Speaker,
    turn: Option<Task>,
    waiting: Option<ModelTurn>,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Speaker {
    pub agent: Option<String>,
    pub model: &'static str,
}

/// A message from the probe. If `reply` is dropped, the probe does nothing.
pub struct Report {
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

/// Whether an error text is that of a rule, a policy or V2's shell scanner stopping a call.
pub fn is_denial(text: &str) -> bool {
    let texts = [
        "specified a rule which prevents you",
        "PermissionDeniedError",
        "Permission denied: ",
        "Blocked by configuration policy",
        "Subagent denied: ",
        "to modify files outside the Plan directory",
        "scanner cannot analyze",
    ];
    texts.iter().any(|words| text.contains(words)) && !text.contains("EACCES")
}

impl Stage {
    pub fn new(site: &Arc<Site>, setup: &Setup) -> Result<Stage> {
        let layout = site.add_project(setup)?;
        let directory = path::resolve(&layout.project, &setup.cwd);
        let (sender, signals) = mpsc::unbounded_channel();
        site.mock.route(&directory, sender.clone());
        Ok(Stage {
            site: site.clone(),
            api: None,
            is_loaded: false,
            load_error: None,
            layout,
            directory,
            lanes: Vec::new(),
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
        self.layout.fill(&self.site.binary.names.apply(value))
    }

    /// `value` as a case would write it.
    pub fn unfill<T: Clone + Serialize + DeserializeOwned>(&self, value: &T) -> T {
        self.site.binary.names.revert(&self.layout.unfill(value))
    }

    /// Returns the id of a new session with these rules.
    pub async fn open_session(&mut self, rules: &[Rule]) -> Result<String> {
        if self.site.binary.is_v2() && !self.is_loaded {
            self.load_error = self.api()?.until_loaded().await?;
            self.is_loaded = true;
        }
        self.api()?.create_session(rules).await
    }

    /// A conversation in a new session with these rules.
    pub async fn open_lane(&mut self, rules: &[Rule]) -> Result<usize> {
        let session =
            if self.is_unattended() { None } else { Some(self.open_session(rules).await?) };
        self.lanes.push(Lane { session, ..Lane::default() });
        Ok(self.lanes.len() - 1)
    }

    /// A lane for a subagent, and the prompt that leads the subagent into it.
    pub fn expect_subagent(&mut self) -> (usize, String) {
        self.lanes.push(Lane::default());
        (self.lanes.len() - 1, mock::marker(&self.directory, self.lanes.len() - 1))
    }

    /// Whether the host is waiting for the model's next message.
    pub fn is_waiting(&self, lane: usize) -> bool {
        self.lanes[lane].waiting.is_some()
    }

    /// Whether the host is doing something in this lane, other than waiting for the model.
    pub fn is_busy(&self, lane: usize) -> bool {
        self.lanes[lane].turn.is_some() && !self.is_waiting(lane)
    }

    pub fn offers(&self, lane: usize, tool: &str) -> bool {
        self.lanes[lane]
            .waiting
            .as_ref()
            .is_some_and(|turn| turn.offered_tools.iter().any(|name| name == tool))
    }

    /// Sends the model's next message.
    pub fn say(&mut self, lane: usize, calls: Vec<(String, Call)>) {
        if let Some(turn) = self.lanes[lane].waiting.take() {
            let _ = turn.message.send(calls);
        }
    }

    /// Gets the host to wait for a message of `speaker`, in the running turn if that is theirs.
    pub async fn cue(&mut self, lane: usize, speaker: &Speaker) -> Result<()> {
        if self.lanes[lane].speaker != *speaker {
            self.end_turn(lane).await?;
        }
        if self.lanes[lane].turn.is_none() {
            self.start_turn(lane, speaker)?;
        }
        let mut cause = String::new();
        while self.is_busy(lane) {
            if let Some(Report { body, .. }) =
                self.next().await?.filter(|report| report.kind == "session.error")
            {
                cause = format!(": {}", excerpt(&body["error"].to_string()));
            }
        }
        if !self.is_waiting(lane) {
            bail!("the host ended the turn without asking the model{cause}");
        }
        Ok(())
    }

    async fn end_turn(&mut self, lane: usize) -> Result<()> {
        while self.lanes[lane].turn.is_some() {
            self.lanes[lane].waiting = None;
            self.next().await?;
        }
        Ok(())
    }

    fn start_turn(&mut self, lane: usize, speaker: &Speaker) -> Result<()> {
        let (prompt, sender) = (mock::marker(&self.directory, lane), self.sender.clone());
        let ended = move |result| _ = sender.send(Signal::Ended { lane, result });
        let turn = match (self.api.clone(), &self.lanes[lane].session) {
            (Some(api), Some(session)) => {
                let (session, speaker, is_v2) =
                    (session.clone(), speaker.clone(), self.site.binary.is_v2());
                Task::spawn(async move {
                    match api.prompt(&session, &speaker, &prompt).await {
                        // The probe reports the end of this turn.
                        Ok(()) if is_v2 => {}
                        result => ended(result),
                    }
                })
            }
            _ => {
                let mut command = self.site.command()?;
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
                command
                    .args(self.site.binary.is_v2().then_some("--standalone"))
                    .current_dir(&self.directory);
                let mut running = self.site.start(command)?;
                Task::spawn(async move {
                    ended(match running.process.wait().await {
                        Ok(0) => Ok(()),
                        _ => Err(running.process.blame(anyhow!("`run --auto` failed")).await),
                    });
                    drop(running);
                })
            }
        };
        (self.lanes[lane].turn, self.lanes[lane].speaker) = (Some(turn), speaker.clone());
        Ok(())
    }

    /// Waits for one thing to happen. That is a report, or else a change in a lane.
    pub async fn next(&mut self) -> Result<Option<Report>> {
        // An unattended turn begins with the start of its process.
        let start = if self.is_unattended() { START_LIMIT } else { Duration::ZERO };
        match within(start + SILENCE_LIMIT, async {
            self.signals.recv().await.context("the stage holds a sender")
        })
        .await?
        {
            Signal::Probe { kind, body, .. } if kind == "turn.ended" => {
                let session = body["sessionID"].as_str();
                if let Some(lane) =
                    self.lanes.iter_mut().find(|lane| lane.session.as_deref() == session)
                {
                    (lane.turn, lane.waiting) = (None, None);
                    if let Some(error) = body.get("error") {
                        bail!("the host's turn failed: {}", excerpt(&error.to_string()));
                    }
                }
            }
            Signal::Probe { kind, body, reply } => return Ok(Some(Report { kind, body, reply })),
            Signal::Model { lane, turn } => {
                self.lanes.get_mut(lane).context("an unknown lane")?.waiting = Some(turn)
            }
            Signal::Ended { lane, result } => {
                (self.lanes[lane].turn, self.lanes[lane].waiting) = (None, None);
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
            let _ = api.dispose().await;
        }
    }
}
