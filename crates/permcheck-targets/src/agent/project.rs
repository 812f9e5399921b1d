//! The scratch folder in which an agent and its hooks run.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use permcheck_core::hook::Protocol;
use permcheck_core::machine::path;
use permcheck_harness::case::Layout;
use walkdir::{DirEntry, WalkDir};

use crate::process::{Isolation, Mount, Process, SYSTEM_PATH, Sandbox, Scratch};

/// Where the sandbox shows the real bash while the stub has its place.
const REAL_BASH: &str = "/.permcheck/bash";
/// An agent may refuse to start without these, though it never uses TLS here.
const TRUST_ROOTS: [&str; 3] = ["/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/pki/tls/certs"];
const SHELL_LOG: &str = "shell.log";
/// While this file exists, each hook ends before it has started.
const PAUSE: &str = "paused";

pub struct AgentProject {
    pub scratch: Scratch,
    pub layout: Layout,
    pub sandbox: Sandbox,
    isolation: Isolation,
    /// What `set_files` was last given.
    files: RefCell<BTreeMap<String, String>>,
}

impl AgentProject {
    pub fn new(isolation: Isolation) -> Result<AgentProject> {
        let scratch = Scratch::new()?;
        let layout = Layout::new(scratch.path(), "work");
        scratch.write(&format!("{}/.git/HEAD", layout.project), "ref: refs/heads/main\n")?;
        let git = ["objects", "refs"].map(|name| format!("{}/.git/{name}", layout.project));
        git.iter().chain([&layout.home, &scratch.join("tmp")]).try_for_each(fs::create_dir_all)?;
        // An agent takes its shell from here.
        let user = format!("user:x:1000:1000::{}:/bin/bash\n", layout.home);
        let passwd =
            Mount { source: scratch.write("passwd", &user)?.into(), target: "/etc/passwd".into() };
        let sandbox =
            Sandbox { writable: scratch.path().into(), mounts: vec![passwd], ..Sandbox::default() };
        Ok(AgentProject { scratch, layout, sandbox, isolation, files: RefCell::default() })
    }

    /// A command with nothing in its environment that leads outside the scratch folder.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().current_dir(&self.layout.project).env("HOME", &self.layout.home);
        command.env("TMPDIR", self.scratch.join("tmp")).env("LANG", "C.UTF-8");
        command.env("PATH", SYSTEM_PATH).env("SHELL", "/bin/bash");
        command
    }

    pub fn spawn(&self, command: Command) -> Result<Process> {
        Process::spawn(command, self.is_isolated().then_some(&self.sandbox))
    }

    /// Where a file is that a case names: relative to the project, or below `~/`.
    pub fn place(&self, name: &str) -> String {
        match name.strip_prefix("~/") {
            Some(below_home) => path::resolve(&self.layout.home, below_home),
            None => path::resolve(&self.layout.project, name),
        }
    }

    /// Writes these files in place of those that it was last given.
    pub fn set_files(&self, files: &BTreeMap<String, String>) -> Result<()> {
        let earlier = self.files.replace(files.clone());
        earlier.keys().try_for_each(|name| self.remove(&self.place(name)))?;
        for (name, text) in files {
            self.scratch.write(&self.place(name), text)?;
        }
        Ok(())
    }

    /// The files and folders in the project, each after those in it.
    pub fn entries(&self) -> Vec<PathBuf> {
        // From the scratch folder down, so that no symlink of the subject's is followed.
        let project = Path::new(&self.layout.project);
        let is_on_the_way = |path: &Path| project.starts_with(path) || path.starts_with(project);
        let walk = WalkDir::new(self.scratch.path()).into_iter();
        let found = walk.filter_entry(|entry| is_on_the_way(entry.path())).flatten();
        let mut paths = Vec::from_iter(found.map(DirEntry::into_path));
        paths.reverse();
        paths
    }

    pub fn files(&self) -> BTreeMap<String, String> {
        self.files.borrow().clone()
    }

    pub fn is_isolated(&self) -> bool {
        self.isolation == Isolation::Sandbox
    }

    pub fn remove(&self, file: &str) -> Result<()> {
        // Only writing checks that no symlink of the subject's leads outside.
        Ok(fs::remove_file(self.scratch.write(file, "")?)?)
    }

    /// Writes the user's hook config.
    pub fn write_config(&self, protocol: &Protocol, text: &str) -> Result<()> {
        let file = path::resolve(&self.layout.home, protocol.config.path);
        Ok(self.scratch.write(&file, text).map(drop)?)
    }

    /// The command by which a config names its hook of that number.
    pub fn hook_command(&self, number: usize) -> String {
        self.scratch.join(&format!("hooks/{number}"))
    }

    /// Has that command run `body`, a script for `sh`.
    pub fn write_hook(&self, number: usize, body: &str) -> Result<()> {
        let pause = self.scratch.join(PAUSE);
        let script = format!("[ -e {pause} ] && exit 0\nexport PERMCHECK_IN_HOOK=1\n{body}");
        Ok(self.scratch.write_script(&self.hook_command(number), &script).map(drop)?)
    }

    pub(super) fn pause_hooks(&self) -> Result<()> {
        Ok(self.scratch.write(PAUSE, "").map(drop)?)
    }

    pub(super) fn resume_hooks(&self) -> Result<()> {
        self.remove(PAUSE)
    }

    /// The sandbox with a stub for bash, which runs hooks and only records any other line.
    pub(super) fn sandbox_with_stub(&self) -> Result<Sandbox> {
        let (hooks, log) = (self.scratch.join("hooks"), self.scratch.join(SHELL_LOG));
        let stub = format!(
            r#"#!{REAL_BASH}
if [[ $PERMCHECK_IN_HOOK || ${{!#}} =~ ^"{hooks}"/[0-9]+$ ]]; then exec {REAL_BASH} "$@"; fi
printf '%s\0' "$*" >>{log}
"#
        );
        let stub = self.scratch.write_executable("stub", &stub)?;
        let mut sandbox = self.sandbox.clone();
        sandbox.readable.extend(TRUST_ROOTS.map(Into::into));
        let shells = SYSTEM_PATH.split(':').map(|folder| Path::new(folder).join("bash"));
        for target in shells.filter(|shell| shell.is_file() && !shell.is_symlink()) {
            sandbox.mounts.push(Mount { source: target.clone(), target: REAL_BASH.into() });
            sandbox.mounts.push(Mount { source: stub.clone().into(), target });
        }
        Ok(sandbox)
    }

    /// The arguments of each run of the stub since this was last called, joined by spaces.
    pub(super) fn take_shell_log(&self) -> Result<Vec<String>> {
        let log = self.scratch.read(SHELL_LOG).unwrap_or_default();
        self.scratch.write(SHELL_LOG, "")?;
        Ok(log.split_terminator('\0').map(String::from).collect())
    }
}
