//! A port or library, checked through a small adapter that speaks JSON lines.

pub mod protocol;
mod serve;

use std::collections::VecDeque;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use permcheck_core::Profile;
use permcheck_harness::Target;
use permcheck_harness::case::{Facts, Layout, Scenario};
use permcheck_harness::target::{Identity, Miss, Observation, TargetKind};
use serde::de::DeserializeOwned;
use tokio::io::AsyncWriteExt;
use tokio::process::ChildStdout;
use tokio::sync::mpsc;

pub use serve::serve;

use crate::health::{Health, within};
use crate::process::{Lines, Process};
use crate::{Task, block_on, excerpt};
use protocol::{Answer, Hello, Request};

/// How many requests are sent ahead of their answers.
const WINDOW: usize = 64;

pub struct Evaluator {
    launch: Launch,
    identity: Identity,
    ops: Vec<String>,
    adapter: Option<Adapter>,
    health: Health,
    next_id: u64,
}

struct Launch {
    command: Vec<String>,
    profile: Option<Profile>,
    timeout: Duration,
}

impl Evaluator {
    /// How long one answer may take, unless the user says otherwise.
    pub const TIMEOUT: Duration = Duration::from_secs(5);

    /// Starts the adapter and greets it. `profile` is the one that the user chose, if any.
    pub fn start(
        command: &[String],
        profile: Option<Profile>,
        timeout: Duration,
    ) -> Result<Evaluator> {
        let launch = Launch { command: command.into(), profile, timeout };
        // The first start may have to compile or download something.
        let (adapter, hello) =
            block_on(Adapter::start(&launch, timeout * 3)).context("the adapter did not start")?;
        let claims = match hello.profile.as_deref().map(str::parse::<Profile>) {
            Some(Err(unknown)) if profile.is_none() => {
                bail!("the adapter claims an {unknown}; choose one with --profile")
            }
            claim => claim.and_then(Result::ok),
        };
        let identity = Identity {
            kind: TargetKind::Evaluator,
            name: excerpt(if hello.name.is_empty() { &command[0] } else { &hello.name }),
            version: excerpt(&hello.version),
            claims,
            notes: Vec::new(),
        };
        Ok(Evaluator {
            launch,
            identity,
            ops: hello.ops,
            adapter: Some(adapter),
            health: Health::default(),
            next_id: 1,
        })
    }

    /// Plays the scenario at the front of `queue`, with those behind it already on their way.
    async fn play_first(
        &mut self,
        queue: &VecDeque<(usize, &'static str, &Scenario)>,
    ) -> Result<Vec<Facts>> {
        let mut adapter = match self.adapter.take() {
            Some(adapter) => adapter,
            None => {
                Adapter::start(&self.launch, self.launch.timeout)
                    .await
                    .context("the adapter did not restart")?
                    .0
            }
        };
        let profile = self.launch.profile.or(self.identity.claims).unwrap_or(Profile::V1);
        for (_, op, scenario) in queue.iter().take(WINDOW).skip(adapter.awaited.len()) {
            adapter.send(&Request::new(op, self.next_id, scenario).for_dialect(profile.dialect()));
            adapter.awaited.push_back(self.next_id);
            self.next_id += 1;
        }
        let id = adapter.awaited.pop_front();
        let answer: Answer = adapter.receive(self.launch.timeout).await?;
        ensure!(
            Some(answer.id) == id,
            "the answer has the id {}, where {} was next",
            answer.id,
            id.unwrap_or(0)
        );
        self.adapter = Some(adapter);
        facts(answer, queue[0].2)
    }
}

fn facts(answer: Answer, scenario: &Scenario) -> Result<Vec<Facts>> {
    Ok(match (scenario, answer) {
        (_, Answer { error: Some(error), .. }) => {
            bail!("the adapter reports the error {}", excerpt(&error.to_string()))
        }
        (Scenario::Config { .. } | Scenario::Session { .. }, Answer { refused: Some(_), .. }) => {
            vec![Facts::refused(); scenario.steps()]
        }
        (Scenario::Session { .. }, Answer { outcomes, .. }) => {
            let outcomes = outcomes.context("the answer has no `outcomes`")?;
            Layout::imaginary().unfill(&outcomes.into_iter().map(Facts::from).collect())
        }
        (_, Answer { effects, .. }) => {
            effects.context("the answer has no `effects`")?.into_iter().map(Facts::from).collect()
        }
    })
}

impl Target for Evaluator {
    fn identity(&self) -> Identity {
        self.identity.clone()
    }

    fn revive(&mut self) {
        self.health = Default::default();
    }

    fn observe(&mut self, scenarios: &[&Scenario], seen: &mut dyn FnMut(usize, Observation)) {
        let mut queue = VecDeque::new();
        for (position, &scenario) in scenarios.iter().enumerate() {
            let ops = protocol::ops_for(scenario);
            match ops.iter().find(|&op| self.ops.iter().any(|offered| offered == op)) {
                Some(op) => queue.push_back((position, *op, scenario)),
                None => seen(
                    position,
                    Err(Miss::Unsupported(format!(
                        "the adapter does not offer the op `{}`",
                        ops[0]
                    ))),
                ),
            }
        }
        block_on(async {
            while let Some(&(position, ..)) = queue.front() {
                let observation = match self.health.check() {
                    Ok(()) => {
                        let played = self.play_first(&queue).await;
                        // An adapter that is still in step has answered, if only with an error.
                        if self.adapter.is_some() {
                            self.health.note(Ok(played)).and_then(|p| p.map_err(Miss::error))
                        } else {
                            self.health.note(played)
                        }
                    }
                    Err(dead) => Err(dead),
                };
                seen(position, observation);
                queue.pop_front();
            }
        });
    }
}

impl Drop for Evaluator {
    /// Gives the adapter a moment to exit by itself at the end of its input.
    fn drop(&mut self) {
        if let Some(Adapter { mut process, requests, _writer, .. }) = self.adapter.take() {
            drop(requests);
            let _ = block_on(within(Duration::from_millis(500), process.wait()));
        }
    }
}

struct Adapter {
    process: Process,
    requests: mpsc::UnboundedSender<Vec<u8>>,
    answers: Lines<ChildStdout>,
    /// The ids that were sent and not yet answered.
    awaited: VecDeque<u64>,
    _writer: Task,
}

impl Adapter {
    async fn start(launch: &Launch, timeout: Duration) -> Result<(Adapter, Hello)> {
        let (program, arguments) = launch.command.split_first().context("no command is given")?;
        let mut command = Command::new(program);
        command.args(arguments);
        let mut process = Process::spawn(command, None)?;
        let (mut stdin, stdout) =
            process.stdin.take().zip(process.stdout.take()).context("stdio is piped")?;
        let (requests, mut outbox) = mpsc::unbounded_channel::<Vec<u8>>();
        let _writer = Task::spawn(async move {
            let mut lines = Vec::new();
            while outbox.recv_many(&mut lines, WINDOW).await > 0
                && stdin.write_all(&lines.concat()).await.is_ok()
            {
                lines.clear();
            }
        });
        let mut adapter = Adapter {
            process,
            requests,
            answers: Lines::new(stdout),
            awaited: VecDeque::new(),
            _writer,
        };
        let profile = launch.profile.map(|profile| profile.to_string());
        adapter.send(&Request::Hello { protocol: protocol::VERSION, profile });
        let hello: Hello =
            adapter.receive(timeout).await.context("`hello` must get one flushed line of JSON")?;
        ensure!(
            hello.protocol == protocol::VERSION,
            "it speaks protocol {}, not {}",
            hello.protocol,
            protocol::VERSION
        );
        Ok((adapter, hello))
    }

    fn send(&self, request: &Request) {
        let mut line = serde_json::to_string(request).expect("a request is JSON");
        // Some line readers split at these too.
        for (separator, escaped) in
            [('\u{85}', r"\u0085"), ('\u{2028}', r"\u2028"), ('\u{2029}', r"\u2029")]
        {
            if line.contains(separator) {
                line = line.replace(separator, escaped);
            }
        }
        line.push('\n');
        // If the writer is gone, so is the adapter, and the next read says so.
        let _ = self.requests.send(line.into_bytes());
    }

    async fn receive<T: DeserializeOwned>(&mut self, timeout: Duration) -> Result<T> {
        let answer = within(timeout, async {
            let line = self.answers.next().await?.context("the adapter closed its output")?;
            serde_json::from_slice(line).map_err(|cause| {
                anyhow::anyhow!(
                    "{} in the line {:?}",
                    excerpt(&cause.to_string()),
                    excerpt(&String::from_utf8_lossy(line))
                )
            })
        });
        match answer.await {
            Ok(answer) => Ok(answer),
            Err(error) => Err(self.process.blame(error).await),
        }
    }
}
