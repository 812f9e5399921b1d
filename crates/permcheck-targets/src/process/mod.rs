//! Child processes that cannot outlive permcheck, isolated if need be.

#[allow(unsafe_code)]
mod keeper;
mod leftovers;
mod limits;
mod network;
mod output;
mod ports;
mod programs;
mod sandbox;

use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use permcheck_core::hook::reply::{self, Status};
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, ChildStdin, ChildStdout};

pub use leftovers::{Scratch, clean_up};
pub use limits::{Excess, Limits};
pub use network::Network;
pub use output::{Lines, Tail};
pub use ports::{Reservation, free_port};
pub use programs::{Programs, find_program, interpreter, is_executable};
pub use sandbox::{Isolation, Mount, NeedsNamespaces, SYSTEM_PATH, Sandbox, shares_loopback};

use crate::Task;
use crate::health::{Timeout, within};
use leftovers::Lifeline;
use sandbox::Plan;

/// A running command. Dropping it ends the command and everything that it started.
pub struct Process {
    pub stdin: Option<ChildStdin>,
    pub stdout: Option<ChildStdout>,
    pub stderr: Tail,
    pub network: Network,
    keeper: Child,
    lifeline: Arc<Lifeline>,
    limits: Option<Limits>,
    excess: Arc<OnceLock<Excess>>,
    watcher: Option<Task>,
}

pub struct Output {
    /// The exit status, or 128 plus the number of the signal.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// As an agent sees it.
    pub fn of_hook(self) -> reply::Output {
        let is_killed = (129..160).contains(&self.code);
        let status = if is_killed { Status::Killed } else { Status::Exited(self.code) };
        reply::Output { status, stdout: self.stdout, stderr: self.stderr }
    }
}

impl Process {
    pub fn spawn(mut command: Command, sandbox: Option<&Sandbox>) -> Result<Process> {
        let program = command.get_program().to_string_lossy().into_owned();
        let plan = sandbox.map(|sandbox| Plan::new(sandbox, &mut command)).transpose()?;
        let (ours, theirs) = UnixStream::pair()?;
        let lifeline = Lifeline::new(ours);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        keeper::attach(&mut command, theirs.into(), plan);
        let spawned = tokio::process::Command::from(command).spawn();
        let mut keeper = spawned.map_err(|cause| match sandbox {
            Some(_) => anyhow!("cannot start {program} in the sandbox, which has only the system's own programs: {cause}"),
            None => anyhow!("cannot start {program}: {cause}"),
        })?;
        let limits = sandbox.map(|sandbox| sandbox.limits);
        let excess = Arc::new(OnceLock::new());
        let watcher = limits.zip(keeper.id()).map(|(limits, id)| {
            let (excess, lifeline) = (excess.clone(), Arc::downgrade(&lifeline));
            Task::spawn(async move {
                let _ = excess.set(limits.until_exceeded(id).await);
                lifeline.upgrade().inspect(|lifeline| lifeline.cut());
            })
        });
        let has_own_network = sandbox.is_some() && !shares_loopback();
        Ok(Process {
            stdin: keeper.stdin.take(),
            stdout: keeper.stdout.take(),
            stderr: Tail::follow(keeper.stderr.take().context("stderr is piped")?),
            network: Network::new(has_own_network.then(|| lifeline.clone())),
            keeper,
            lifeline,
            limits,
            excess,
            watcher,
        })
    }

    /// The exit status, once the command has ended. One that was ended at a limit has an [`Excess`] instead.
    pub async fn wait(&mut self) -> Result<i32> {
        let code = self.keeper.wait().await?.code().unwrap_or(-1);
        self.watcher = None;
        let excess = self
            .excess
            .get()
            .copied()
            .or(self.limits.and_then(|limits| limits.excess_behind(code)));
        excess.map_or(Ok(code), |excess| Err(excess.into()))
    }

    /// Feeds `input` to the command, and waits for its end.
    pub async fn output(mut self, input: &[u8], limit: Duration) -> Result<Output> {
        let (stdin, stdout) = (self.stdin.take(), self.stdout.take().context("stdout is piped")?);
        let feed = async {
            // A command may well exit without reading its input.
            let _ = stdin?.write_all(input).await;
            Some(())
        };
        within(limit, async {
            let (_, stdout) = tokio::join!(feed, output::read_all(stdout));
            let (stdout, code) = (stdout?, self.wait().await?);
            Ok(Output { code, stdout, stderr: self.stderr.finish().await })
        })
        .await
    }

    /// Adds to `error` whether the command has exited, and what it last wrote to stderr.
    pub async fn blame(&mut self, error: anyhow::Error) -> anyhow::Error {
        let mut account = format!("{error:#}");
        let stderr = match within(Duration::from_millis(100), self.wait()).await {
            Ok(code) => {
                account += &format!("; it exited with status {code}");
                self.stderr.finish().await
            }
            Err(excess) if excess.is::<Excess>() => return excess,
            Err(_) => self.stderr.text(),
        };
        if !stderr.is_empty() {
            account += &format!("\nstderr: {stderr}");
        }
        if error.is::<Timeout>() { anyhow!(Timeout(account)) } else { anyhow!(account) }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.stdin = None;
        self.lifeline.cut();
    }
}
