//! Runs npm, with the user's own settings or with those of their project too.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use permcheck_harness::disk;
use semver::Version;
use serde::Deserialize;
use sha2::{Digest, Sha256};

use crate::process::Process;
use crate::{Task, block_on};

const TIME_LIMIT: Duration = Duration::from_secs(900);
const NOTICE_INTERVAL: Duration = Duration::from_secs(10);
const SETTINGS_FILE: &str = ".npmrc";

#[derive(Default)]
pub struct Client {
    /// The folder whose `.npmrc` counts beside the user's.
    project: Option<PathBuf>,
}

impl Client {
    /// As npm would run in the current folder.
    pub fn of_project() -> Result<Client> {
        let (here, home) = (std::env::current_dir()?, std::env::home_dir());
        let has_settings =
            |folder: &Path| Some(folder) != home.as_deref() && folder.join(SETTINGS_FILE).is_file();
        // Only npm knows where a workspace starts, but it is slow to ask.
        if !here.ancestors().any(has_settings) {
            return Ok(Client::default());
        }
        let root = PathBuf::from(run(&["prefix"], None)?.trim_end_matches('\n'));
        Ok(Client { project: has_settings(&root).then_some(root) })
    }

    /// Ends the name of each cache entry, since a project's registry may hold other code under the
    /// same name and version. It does not depend on a token, which may be new for each job.
    pub fn cache_suffix(&self) -> Result<String> {
        let Some(project) = &self.project else { return Ok(String::new()) };
        let file = project.join(SETTINGS_FILE);
        let settings = disk::read(&file).with_context(|| file.display().to_string())?;
        let names_a_registry = |line: &&str| {
            line.split_once('=').is_some_and(|(key, _)| key.trim_end().ends_with("registry"))
        };
        let registries = Vec::from_iter(settings.lines().filter(names_a_registry)).join("\n");
        Ok(format!("+{:.12x}", Sha256::digest(format!("{}\n{registries}", project.display()))))
    }

    /// The highest version that `spec` matches. `elsewhere` is a folder with no settings.
    pub fn highest_version(&self, spec: &str, elsewhere: &Path) -> Result<Version> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Matches {
            One(Version),
            /// In the registry's order, where a late fix of an old release may come last.
            Many(Vec<Version>),
        }
        let prefix = self.project.as_deref().unwrap_or(elsewhere);
        let answer = run(&["view", "--json", spec, "version"], Some(prefix))?;
        let highest = match serde_json::from_str(&answer).ok() {
            Some(Matches::One(version)) => Some(version),
            Some(Matches::Many(versions)) => versions.into_iter().max(),
            None => None,
        };
        highest.context("no version matches")
    }

    /// Installs `spec` into an empty folder, and leaves nothing of the settings there.
    pub fn install(&self, spec: &str, folder: &Path) -> Result<()> {
        fs::write(folder.join("package.json"), "{}")?;
        // A link, so that even an install that is cut short leaves no token in the cache.
        let link = folder.join(SETTINGS_FILE);
        if let Some(project) = &self.project {
            std::os::unix::fs::symlink(project.join(SETTINGS_FILE), &link)?;
        }
        let install = [
            "install",
            "--ignore-scripts",
            "--no-audit",
            "--no-fund",
            "--include=optional",
            // A subject can read npm's record of the install, and an address may hold a password.
            "--omit-lockfile-registry-resolved",
            spec,
        ];
        run(&install, Some(folder))?;
        if self.project.is_some() {
            fs::remove_file(link)?;
        }
        Ok(())
    }
}

/// npm takes `prefix` for the project, and otherwise looks for one.
fn run(arguments: &[&str], prefix: Option<&Path>) -> Result<String> {
    let mut command = Command::new("npm");
    // By default it pauses for 10 and 60 seconds before it says that there is no network.
    let pauses = ["--fetch-retry-mintimeout=500", "--fetch-retry-maxtimeout=2000"];
    command.args(arguments).args(pauses).arg("--loglevel=error");
    if let Some(prefix) = prefix {
        command.arg("--prefix").arg(prefix);
    }
    block_on(async {
        let _notices = Task::spawn(tell_of_the_wait());
        let output = Process::spawn(command, None)?.output(b"", TIME_LIMIT).await?;
        ensure!(output.code == 0, "npm exited with status {}\n{}", output.code, output.stderr);
        Ok(output.stdout)
    })
}

/// A firewall that drops packets looks to npm like a slow download.
async fn tell_of_the_wait() {
    let start = Instant::now();
    loop {
        tokio::time::sleep(NOTICE_INTERVAL).await;
        let seconds = start.elapsed().as_secs();
        eprintln!(
            "still waiting for npm after {seconds} s; `npm ping` tests the way to the registry"
        );
    }
}
