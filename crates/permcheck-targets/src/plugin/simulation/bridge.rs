//! permcheck's end of `bridge.js`. Whatever goes wrong in the plugin's process becomes its trouble.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWriteExt};
use tokio::net::tcp::OwnedWriteHalf;
use tokio::sync::{oneshot, watch};

use crate::health::{Timeout, within};
use crate::host::Installation;
use crate::plugin::log::Log;
use crate::plugin::support::Support;
use crate::process::{Excess, Lines, Network, Process, free_port};
use crate::{Task, excerpt};

const START_LIMIT: Duration = Duration::from_secs(30);
const OUTPUT_BYTES: usize = 4 << 20;
const MARKER: &str = "<permcheck has read this far>";

pub struct Bridge {
    pub network: Network,
    pub shared: Shared,
    process: tokio::sync::Mutex<Process>,
    writer: tokio::sync::Mutex<OwnedWriteHalf>,
    next_id: AtomicU64,
    _readers: [Task; 3],
}

#[derive(Clone)]
pub struct Shared {
    state: watch::Sender<State>,
    awaited: Arc<Mutex<HashMap<u64, oneshot::Sender<Value>>>>,
    log: Log,
}

#[derive(Default)]
struct State {
    printed: Vec<String>,
    bytes_printed: usize,
    markers: usize,
    trouble: Option<String>,
    has_ended: bool,
}

impl Shared {
    /// Notes a line that the plugin printed, logged or showed.
    pub fn print(&self, line: &str) {
        self.state.send_modify(|state| {
            state.bytes_printed += line.len() + 1;
            if state.bytes_printed > OUTPUT_BYTES {
                state.trouble.get_or_insert(format!(
                    "it floods its output with more than {} MiB",
                    OUTPUT_BYTES >> 20
                ));
            } else if !line.trim().is_empty() {
                self.log.note(format_args!("the plugin prints: {line}"));
                state.printed.push(excerpt(line));
            }
        });
    }

    fn complain(&self, trouble: String) {
        self.state.send_modify(|state| _ = state.trouble.get_or_insert(trouble));
    }

    fn follow(&self, stream: impl AsyncRead + Send + Unpin + 'static) -> Task {
        let (shared, mut lines) = (self.clone(), Lines::new(stream));
        Task::spawn(async move {
            while shared.state.borrow().trouble.is_none() {
                let line = match lines.next().await {
                    Ok(Some(line)) => String::from_utf8_lossy(line),
                    Ok(None) => return,
                    Err(error) => return shared.complain(format!("it floods its output: {error}")),
                };
                shared.print(line.trim_end_matches(MARKER));
                shared
                    .state
                    .send_modify(|state| state.markers += usize::from(line.ends_with(MARKER)));
            }
        })
    }
}

impl Bridge {
    pub async fn start(
        support: &Support,
        installation: &Installation,
        directory: &str,
        log: &Log,
    ) -> Result<Bridge> {
        let mut command = installation.command()?;
        command.env("BUN_BE_BUN", "1").env_remove("OPENCODE_CONFIG_CONTENT").current_dir(directory);
        // As in the host, a project's .env is no source of variables.
        command.args(["--no-install", "--env-file=/dev/null", &support.folder.join("bridge.js")]);
        let mut process = installation.binary.spawn(
            command,
            &installation.scratch,
            &installation.process_setup.readable,
        )?;
        let shared =
            Shared { state: watch::Sender::default(), awaited: Arc::default(), log: log.clone() };
        let stdout = shared.follow(process.stdout.take().context("stdout is piped")?);
        let stderr = shared.follow(process.stderr.tee().await);

        let connected = within(START_LIMIT, async {
            let (port, mut stdin) = (free_port()?, process.stdin.take().context("stdin is piped")?);
            let listener = process.network.listen(port)?;
            stdin.write_all(port.to_string().as_bytes()).await?;
            drop(stdin);
            tokio::select! {
                accepted = listener.accept() => Ok(accepted?.0),
                _ = process.wait() => bail!("it ended: {}", shared.state.borrow().printed.join("\n")),
            }
        });
        let stream = connected.await.context("the host's Bun did not start")?;
        stream.set_nodelay(true)?;
        let (reader, writer) = stream.into_split();
        let replies = Task::spawn(read_replies(Lines::new(reader), shared.clone()));
        let (network, _readers) = (process.network.clone(), [stdout, stderr, replies]);
        Ok(Bridge {
            network,
            shared,
            process: process.into(),
            writer: writer.into(),
            next_id: AtomicU64::new(0),
            _readers,
        })
    }

    /// Has the bridge do `op`. `doing` names it for a message, as in "it hangs {doing}".
    pub async fn ask<T: DeserializeOwned>(
        &self,
        op: &str,
        mut request: Value,
        doing: &str,
        limit: Duration,
    ) -> Result<T> {
        let (id, (sender, reply)) =
            (self.next_id.fetch_add(1, Ordering::Relaxed), oneshot::channel());
        self.shared.awaited.lock().unwrap().insert(id, sender);
        (request["id"], request["op"]) = (json!(id), json!(op));
        let exchange = async {
            let _ = self
                .writer
                .lock()
                .await
                .write_all(
                    format!("{request}\n")
                        .replace('\u{2028}', "\\u2028")
                        .replace('\u{2029}', "\\u2029")
                        .as_bytes(),
                )
                .await;
            reply.await
        };
        Ok(serde_json::from_value(self.guarded(exchange, doing, limit).await??)?)
    }

    /// Waits for work that the plugin did not await, and returns what it has printed since last time.
    pub async fn settle(&self, limit: Duration) -> Result<Vec<String>> {
        let (wanted, mut state) =
            (self.shared.state.borrow().markers + 2, self.shared.state.subscribe());
        self.ask::<Value>("settle", json!({ "marker": MARKER }), "between calls", limit).await?;
        self.guarded(
            async { state.wait_for(|state| state.markers >= wanted).await.map(drop) },
            "between calls",
            limit,
        )
        .await??;
        let mut printed = Vec::new();
        self.shared.state.send_modify(|state| printed = std::mem::take(&mut state.printed));
        Ok(printed)
    }

    async fn guarded<T>(
        &self,
        work: impl Future<Output = T>,
        doing: &str,
        limit: Duration,
    ) -> Result<T> {
        let mut state = self.shared.state.subscribe();
        let trouble = tokio::select! {
            biased;
            state = state.wait_for(|state| state.trouble.is_some() || state.has_ended) => state?.trouble.clone(),
            done = work => return Ok(done),
            () = tokio::time::sleep(limit) => bail!(Timeout(format!("it hangs {doing}: no return within {limit:?}"))),
        };
        if let Some(trouble) = trouble {
            bail!(trouble);
        }
        let code = within(Duration::from_secs(2), self.process.lock().await.wait()).await;
        if let Some(excess) = code.as_ref().err().filter(|error| error.is::<Excess>()) {
            bail!("{excess} {doing}");
        }
        Err(anyhow!(
            "it ended the host's process {doing}{}",
            code.map(|code| format!(", with status {code}")).unwrap_or_default()
        ))
    }
}

async fn read_replies(mut lines: Lines<impl AsyncRead + Unpin>, shared: Shared) {
    while let Ok(Some(line)) = lines.next().await {
        let message: Value = crate::json::parse(line).unwrap_or_default();
        if let Some(trouble) = message["trouble"].as_str() {
            shared.complain(excerpt(trouble));
        } else if let Some(sender) =
            message["id"].as_u64().and_then(|id| shared.awaited.lock().unwrap().remove(&id))
        {
            let _ = sender.send(message);
        }
    }
    shared.state.send_modify(|state| state.has_ended = true);
}
