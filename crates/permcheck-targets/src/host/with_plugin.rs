//! A real host with a plugin under test in it, for one project.

use std::sync::Arc;

use anyhow::Result;
use permcheck_harness::case::{Act, Facts, Layout, Setup};
use permcheck_harness::disk;
use permcheck_harness::target::Miss;
use serde_json::Value;

use super::caller::Caller;
use super::open_project::OpenProject;
use super::server::Server;
use super::{Installation, jobs};
use crate::excerpt;
use crate::process::Network;

pub struct HostWithPlugin {
    project: OpenProject,
    server: Server,
}

/// What became of one call.
pub struct CallReport {
    pub facts: Result<Facts, Miss>,
    /// What the plugin's before-hook threw.
    pub thrown: Option<String>,
    /// The arguments as the before-hook left them.
    pub args: Option<Value>,
    /// The status that `permission.ask` left, if it fired.
    pub status: Option<Value>,
}

/// The model's and the person's side of a [`HostWithPlugin`].
pub struct Visitor<'v>(Caller<'v>);

impl HostWithPlugin {
    /// Starts the host in the project. It loads no plugin before the first call, so there is time to listen.
    pub async fn start(installation: Installation, setup: &Setup) -> Result<HostWithPlugin> {
        let mut project = OpenProject::new(&Arc::new(installation), setup)?;
        let server =
            Server::start_at(project.installation.clone(), Some(&project.directory)).await?;
        project.connect(&server.api);
        Ok(HostWithPlugin { project, server })
    }

    pub fn network(&self) -> &Network {
        &self.server.api.network
    }

    pub fn layout(&self) -> &Layout {
        &self.project.layout
    }

    pub fn visitor(&mut self) -> Visitor<'_> {
        Visitor(Caller::new(&mut self.project, &[]))
    }

    /// Why the host did not load a plugin. Of V1, only its log says so.
    pub fn load_error(&self) -> Option<String> {
        let Installation { binary, scratch, .. } = &*self.server.installation;
        if binary.is_v2() {
            return self.project.load_error.clone();
        }
        let folder = scratch.join(&format!("home/.local/share/{}/log", binary.names.app));
        let logs = std::fs::read_dir(folder)
            .ok()?
            .flatten()
            .filter_map(|file| disk::read(&file.path()).ok());
        let log: String = logs.collect();
        let line = log.lines().find(|line| line.contains("failed to load plugin"))?;
        Some(excerpt(line.split_once("error=").map_or(line, |(_, error)| error.trim_matches('"'))))
    }

    pub async fn blame(&self, error: anyhow::Error) -> anyhow::Error {
        self.server.blame(error).await
    }
}

impl Visitor<'_> {
    /// Makes calls that go together, or none of them if one is unsafe to make.
    pub async fn play(&mut self, batch: &[Act]) -> Result<Vec<CallReport>> {
        let OpenProject { installation, layout, directory, .. } = &*self.0.project;
        let screen =
            |act: &Act| jobs::screen_call(&act.call, &installation.binary, layout, directory);
        if let Err(miss) = batch.iter().try_for_each(screen) {
            let unmade =
                |_| CallReport { facts: Err(miss.clone()), thrown: None, args: None, status: None };
            return Ok(batch.iter().map(unmade).collect());
        }
        let steps = self.0.play_batch(batch).await?;
        let traces = self.0.traces.iter().rev().take(steps.len()).rev();
        let landing = |(facts, trace): (_, &super::call_trace::CallTrace)| CallReport {
            facts,
            thrown: trace.thrown().map(str::to_owned),
            args: trace.args.clone(),
            status: trace.status.clone(),
        };
        Ok(steps.into_iter().zip(traces).map(landing).collect())
    }
}
