//! The scratch folder, the mock and the settings of one host.

use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, anyhow};
use permcheck_harness::case::{Layout, Setup};

use super::binary::Binary;
use super::driver::Driver;
use super::files;
use super::mock::Mock;
use super::process_setup::ProcessSetup;
use crate::excerpt;
use crate::process::{Process, Scratch, Tail, free_port};
use crate::{Task, http};

const SHELL_LOG: &str = "shell.log";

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
        let log = installation.scratch.write(SHELL_LOG, "")?;
        installation.scratch.write_script(
            "stub/bash",
            &format!(r#"for line; do :; done; printf '%s\0%s\0' "$PWD" "$line" >> {log}"#),
        )?;
        installation.scratch.write_script("bin/rg", include_str!("ripgrep.sh"))?;
        installation.scratch.write("models.json", "{}")?;
        let home = Setup {
            files: process_setup.home_files.clone(),
            without_git: true,
            ..Setup::default()
        };
        files::write(binary, &installation.scratch, &installation.layout(0), &home)?;
        files::skip_install(
            binary,
            &installation.scratch,
            &installation.scratch.join(&format!("home/.config/{}", binary.names.app)),
        )?;
        Ok(installation)
    }

    pub(super) fn driver(&self) -> &'static dyn Driver {
        self.binary.release().driver()
    }

    fn layout(&self, project: usize) -> Layout {
        Layout::new(self.scratch.path(), &project.to_string())
    }

    /// Writes a new project, and returns where it is.
    pub fn add_project(&self, setup: &Setup) -> Result<Layout> {
        let layout = self.layout(self.projects.fetch_add(1, Ordering::Relaxed));
        let mut setup = setup.clone();
        setup.files.retain(|name, _| !name.starts_with("~/"));
        files::write(&self.binary, &self.scratch, &layout, &setup)?;
        Ok(layout)
    }

    /// How often the stub shell was given `line` in this project.
    pub fn shell_runs(&self, layout: &Layout, line: &str) -> usize {
        let is_elsewhere =
            |cwd: &str| cwd.contains("/project") && !cwd.starts_with(&layout.project);
        self.shell_log().iter().filter(|run| !is_elsewhere(&run.0) && run.1 == line).count()
    }

    /// The folder and the line of each run of the stub shell.
    pub fn shell_log(&self) -> Vec<(String, String)> {
        let log = self.scratch.read(SHELL_LOG).unwrap_or_default();
        let fields: Vec<_> = log.split('\0').collect();
        fields.chunks_exact(2).map(|run| (run[0].into(), run[1].into())).collect()
    }

    pub fn clear_shell_log(&self) -> Result<()> {
        Ok(self.scratch.write(SHELL_LOG, "").map(drop)?)
    }

    /// What the host has written to its own log files.
    pub fn log(&self) -> String {
        let folder = self.scratch.join(&format!("home/.local/share/{}/log", self.binary.names.app));
        let files = std::fs::read_dir(folder).into_iter().flatten().flatten();
        files.filter_map(|file| self.scratch.read(file.path().to_str()?)).collect()
    }

    /// Adds to `error` what the process and the end of its log have to say.
    pub async fn blame(&self, process: &mut Process, error: anyhow::Error) -> anyhow::Error {
        const LINES: usize = 3;
        let (error, log) = (process.blame(error).await, self.log());
        let end = log.lines().skip(log.lines().count().saturating_sub(LINES));
        anyhow!(
            "{error:#}{}",
            String::from_iter(end.map(|line| format!("\nlog: {}", excerpt(line))))
        )
    }

    pub fn command(&self) -> Result<Command> {
        let Installation { binary, scratch, process_setup, .. } = self;
        let env = self.layout(0).fill(&binary.names.apply(&process_setup.env));
        let inline = env.get(&binary.names.variable("CONFIG_CONTENT"));
        let mock_url = format!("http://127.0.0.1:{}", self.mock_port);
        let mut command = binary.command(scratch)?;
        command.envs(&env).env("HOME", scratch.join("home"));
        command.envs(process_setup.variables(binary, scratch, &mock_url, inline)?);
        Ok(command)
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
