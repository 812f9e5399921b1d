//! What calls did outside the host: the lines that the stub shell got, the files that changed, and
//! the requests that were made.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use hyper::Uri;
use permcheck_core::machine::path;
use permcheck_core::tools::{Call, sanitize};
use serde_json::{Map, Value};
use tokio::io::AsyncReadExt;

use super::api::POLL;
use super::call_trace::{CallTrace, End};
use super::installation::Installation;
use crate::Task;
use crate::process::Network;

/// How long a line that the host runs in the background may take to reach the stub.
const SHELL_PATIENCE: Duration = Duration::from_secs(2);

/// The time that a file is given before a call, so that any write to it shows.
pub const LONG_AGO: SystemTime = SystemTime::UNIX_EPOCH;

pub enum Effect {
    /// The call had one, with these arguments.
    Seen(Map<String, Value>),
    /// It had none, and one would have been seen.
    Absent,
    /// Its tool leaves no trace.
    Invisible,
}

/// The variables that lead every request for another machine to `port`.
pub fn proxy_variables(port: u16) -> impl Iterator<Item = (String, String)> {
    let proxy = format!("http://127.0.0.1:{port}");
    [("HTTP_PROXY", &*proxy), ("HTTPS_PROXY", &proxy), ("NO_PROXY", "127.0.0.1,localhost")]
        .map(|(name, value)| (name.into(), value.into()))
        .into_iter()
}

pub struct Effects {
    installation: Arc<Installation>,
    network: Network,
    /// The port and the first bytes of each connection.
    requests: Arc<Mutex<Vec<(u16, String)>>>,
    listeners: HashMap<u16, Task>,
}

fn is_shell(call: &Call) -> bool {
    matches!(call.tool.as_str(), "bash" | "shell")
}

/// The port of a URL that no proxy is used for.
fn loopback_port(url: &Uri) -> Option<u16> {
    let by_scheme = if url.scheme_str() == Some("https") { 443 } else { 80 };
    matches!(url.host()?, "127.0.0.1" | "localhost").then(|| url.port_u16().unwrap_or(by_scheme))
}

fn fetched_url(call: &Call) -> Option<Uri> {
    call.value().filter(|_| call.tool == "webfetch")?.parse().ok()
}

impl Effects {
    pub fn new(
        installation: Arc<Installation>,
        network: Network,
        proxy_port: u16,
    ) -> Result<Effects> {
        let (requests, listeners) = Default::default();
        let mut effects = Effects { installation, network, requests, listeners };
        effects.listen(proxy_port)?;
        Ok(effects)
    }

    /// Notes each connection to `port`, and closes it.
    fn listen(&mut self, port: u16) -> Result<()> {
        let (listener, requests) = (self.network.listen(port)?, self.requests.clone());
        let record = async move {
            while let Ok((mut stream, _)) = listener.accept().await {
                let mut start = [0; 512];
                let read =
                    tokio::time::timeout(Duration::from_secs(1), stream.read(&mut start)).await;
                let start = &start[..read.unwrap_or(Ok(0)).unwrap_or(0)];
                requests
                    .lock()
                    .unwrap()
                    .push((port, String::from_utf8_lossy(start).to_lowercase()));
            }
        };
        self.listeners.insert(port, Task::spawn(record));
        Ok(())
    }

    /// Forgets all earlier effects, just before `calls` are made.
    pub fn watch<'a>(&mut self, calls: impl Iterator<Item = &'a Call>) -> Result<()> {
        let is_private = self.network.is_private();
        let urls = calls.filter_map(fetched_url).filter(|_| is_private);
        for port in urls.filter_map(|url| loopback_port(&url)) {
            // If the port is taken, the request gets an answer, and so the call completes.
            let _ = self.listen(port);
        }
        self.requests.lock().unwrap().clear();
        self.installation.mock.mcp_calls.lock().unwrap().clear();
        self.installation.clear_shell_log()
    }

    /// The effect of each of the calls that were watched, which were made in `directory`.
    pub async fn of(&self, traces: &[&CallTrace], directory: &str) -> Vec<Effect> {
        let lines = self.shell_lines(traces).await;
        let effect = |(trace, line): (&&CallTrace, Option<String>)| match line {
            Some(line) => {
                let mut args = trace.act.call.args.clone();
                args.insert("command".into(), line.into());
                Effect::Seen(args)
            }
            None if is_shell(&trace.act.call) => Effect::Absent,
            None => self.of_other_tool(trace, directory),
        };
        traces.iter().zip(lines).map(effect).collect()
    }

    /// The line that each call gave to the stub shell.
    async fn shell_lines(&self, traces: &[&CallTrace]) -> Vec<Option<String>> {
        let is_completed = |trace: &CallTrace| matches!(trace.seen.end, Some(End::Completed));
        let shell_calls = || (0..traces.len()).filter(|&at| is_shell(&traces[at].act.call));
        let (completed, failed): (Vec<_>, Vec<_>) =
            shell_calls().partition(|&at| is_completed(traces[at]));
        let (start, mut log) = (Instant::now(), self.installation.shell_log());
        while log.len() < completed.len() && start.elapsed() < SHELL_PATIENCE {
            tokio::time::sleep(POLL).await;
            log = self.installation.shell_log();
        }
        let mut lines = vec![None; traces.len()];
        for &at in completed.iter().chain(&failed) {
            let CallTrace { act, seen, .. } = traces[at];
            let rewritten =
                seen.args_before.as_ref().and_then(|args| args.get("command")?.as_str());
            let position = [act.call.value(), rewritten]
                .into_iter()
                .find_map(|line| log.iter().position(|run| Some(&*run.1) == line));
            lines[at] = position.map(|position| log.remove(position).1);
        }
        // A hook may change a line where the probe does not see it.
        let mut others = log.into_iter().map(|(_, line)| line);
        let may_have_run = |&at: &usize| traces[at].has_failed_unexplained();
        for at in completed.into_iter().chain(failed.into_iter().filter(may_have_run)) {
            lines[at] = lines[at].take().or_else(|| others.next());
        }
        lines
    }

    fn of_other_tool(&self, trace: &CallTrace, directory: &str) -> Effect {
        let CallTrace { act, seen, .. } = trace;
        let with = |args: &Option<Map<_, _>>| Call {
            tool: act.call.tool.clone(),
            args: args.clone().unwrap_or_else(|| act.call.args.clone()),
        };
        if matches!(seen.end, Some(End::Completed)) {
            return Effect::Seen(with(&seen.args_after).args);
        }
        let mut effect = Effect::Absent;
        for call in [act.call.clone(), with(&seen.args_before)] {
            match self.has_left_a_trace(&call, directory) {
                Some(true) => return Effect::Seen(call.args),
                Some(false) => {}
                None => effect = Effect::Invisible,
            }
        }
        effect
    }

    fn has_left_a_trace(&self, call: &Call, directory: &str) -> Option<bool> {
        let Installation { mock, process_setup, .. } = &*self.installation;
        let requests = self.requests.lock().unwrap();
        let is_this_tool =
            |server: &String, tool: &String| call.tool == sanitize(&format!("{server}_{tool}"));
        let mut mcp_tools = process_setup
            .mcp
            .iter()
            .flat_map(|(server, tools)| tools.iter().map(move |tool| (server, tool)));
        Some(match call.tool.as_str() {
            "write" | "edit" => {
                let file = path::resolve(directory, call.value().unwrap_or_default());
                let changed = std::fs::metadata(file).ok().filter(|file| file.is_file());
                changed.is_some_and(|file| file.modified().is_ok_and(|time| time > LONG_AGO))
            }
            "webfetch" => fetched_url(call).is_some_and(|url| {
                let host = url.host().unwrap_or_default().to_lowercase();
                let is_for_it = |(port, start): &(u16, String)| match loopback_port(&url) {
                    Some(own) => own == *port,
                    None => start.contains(&host),
                };
                requests.iter().any(is_for_it)
            }),
            "websearch" => !requests.is_empty(),
            _ => {
                let (_, tool) = mcp_tools.find(|(server, tool)| is_this_tool(server, tool))?;
                mock.mcp_calls.lock().unwrap().contains(tool)
            }
        })
    }
}
