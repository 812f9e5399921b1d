//! The scratch folder, the mock and the settings of one host.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result};
use permcheck_harness::case::{Layout, Setup};
use serde_json::Value;

use super::binary::Binary;
use super::mock::Mock;
use super::{files, settings};
use crate::process::{Process, Scratch, Tail, free_port};
use crate::{Task, http};

/// The part of a setup that a host reads once, so that projects with another need another process.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ProcessSetup {
    pub env: BTreeMap<String, String>,
    pub home_files: BTreeMap<String, String>,
    pub mcp: BTreeMap<String, Vec<String>>,
    /// A command that relays stdio to the URL after it. With it, the MCP servers are local ones.
    pub mcp_relay: Vec<String>,
    /// Plugins under test, as entries of the host's `plugin` list, and the paths that they need.
    pub plugins: Vec<Value>,
    pub readable: Vec<PathBuf>,
}

impl ProcessSetup {
    pub fn of(setup: &Setup) -> ProcessSetup {
        let mut home_files = setup.files.clone();
        home_files.retain(|name, _| name.starts_with("~/"));
        ProcessSetup {
            env: setup.env.clone(),
            home_files,
            mcp: setup.mcp.clone(),
            ..ProcessSetup::default()
        }
    }
}

/// The scratch folder and the settings of one host, whether it then serves or runs one prompt.
pub struct Installation {
    pub binary: Binary,
    pub scratch: Scratch,
    pub mock: Mock,
    mock_port: u16,
    pub process_setup: ProcessSetup,
    projects: AtomicUsize,
}

/// A started host. Dropping it ends the process.
pub struct Running {
    pub process: Process,
    _stdout: Tail,
    _mock: Task,
}

impl Installation {
    pub fn new(
        binary: &Binary,
        process_setup: &ProcessSetup,
        scratch: Scratch,
    ) -> Result<Installation> {
        let installation = Installation {
            binary: binary.clone(),
            scratch,
            mock: Mock::default(),
            mock_port: free_port()?,
            process_setup: process_setup.clone(),
            projects: AtomicUsize::new(0),
        };
        let log = installation.scratch.write("shell.log", "")?;
        installation.scratch.write_script(
            "stub/bash",
            &format!(r#"for line; do :; done; printf '%s\0%s\0' "$PWD" "$line" >> {log}"#),
        )?;
        installation.scratch.write_script("bin/rg", "exit 1")?;
        installation.scratch.write("models.json", "{}")?;
        let home = Setup {
            files: process_setup.home_files.clone(),
            without_git: true,
            ..Setup::default()
        };
        files::write(&installation, &installation.layout(0), &home)?;
        files::skip_install(
            &installation,
            &installation.scratch.join(&format!("home/.config/{}", binary.names.app)),
        )?;
        Ok(installation)
    }

    /// Whether a plugin under test is loaded.
    pub fn has_plugin(&self) -> bool {
        !self.process_setup.plugins.is_empty()
    }

    fn layout(&self, project: usize) -> Layout {
        Layout::new(self.scratch.path(), &project.to_string())
    }

    /// Writes a new project, and returns where it is.
    pub fn add_project(&self, setup: &Setup) -> Result<Layout> {
        let layout = self.layout(self.projects.fetch_add(1, Ordering::Relaxed));
        let mut setup = setup.clone();
        setup.files.retain(|name, _| !name.starts_with("~/"));
        files::write(self, &layout, &setup)?;
        Ok(layout)
    }

    /// How often the stub shell was given `line` in this project.
    pub fn shell_runs(&self, layout: &Layout, line: &str) -> usize {
        let log = permcheck_harness::disk::read(self.scratch.join("shell.log").as_ref())
            .unwrap_or_default();
        let is_elsewhere =
            |cwd: &str| cwd.contains("/project") && !cwd.starts_with(&layout.project);
        let fields: Vec<_> = log.split('\0').collect();
        fields.chunks_exact(2).filter(|run| !is_elsewhere(run[0]) && run[1] == line).count()
    }

    pub fn command(&self) -> Result<Command> {
        let env = self.layout(0).fill(&self.binary.names.apply(&self.process_setup.env));
        let mut command = self.binary.command(&self.scratch)?;
        command.envs(&env).env("HOME", self.scratch.join("home"));
        command.envs(settings::variables(
            self,
            env.get(&self.binary.names.variable("CONFIG_CONTENT")),
        )?);
        Ok(command)
    }

    pub fn mock_url(&self) -> String {
        format!("http://127.0.0.1:{}", self.mock_port)
    }

    pub fn start(&self, command: Command) -> Result<Running> {
        let mut process =
            self.binary.spawn(command, &self.scratch, &self.process_setup.readable)?;
        process.stdin = None;
        let _stdout = Tail::follow(process.stdout.take().context("stdout is piped")?);
        let mock = self.mock.clone();
        let _mock = http::serve(process.network.listen(self.mock_port)?, move |request| {
            mock.clone().answer(request)
        });
        Ok(Running { process, _stdout, _mock })
    }
}
