//! Finds an agent's program, and asks it what it is.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use permcheck_core::hook::HookHost;

use super::project::AgentProject;
use super::release::{AgentRelease, RELEASES};
use crate::npm::{self, Installed, Source};
use crate::process::{Isolation, Programs, find_program, is_executable};
use crate::{block_on, excerpt};

const ANSWER_LIMIT: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub struct AgentBinary {
    pub release: &'static AgentRelease,
    pub name: String,
    pub version: String,
    program: Program,
}

#[derive(Clone)]
struct Program {
    /// The executable, after its interpreter if it has none of its own.
    words: Vec<PathBuf>,
    shown: Programs,
}

/// Reads a host as the command line names it. A short name is the pinned release, never a program
/// on the PATH.
pub fn host_source(text: &str) -> Result<Source, String> {
    let pinned = |host| Source::Npm(AgentRelease::of(host).pinned());
    text.parse::<HookHost>().map(pinned).or_else(|_| text.parse())
}

impl AgentRelease {
    /// The agent that `source` is. A program is known by the flags that it takes.
    pub fn of_source(source: &Source, isolation: Isolation) -> Option<&'static AgentRelease> {
        let mut releases = RELEASES.iter();
        match source {
            Source::Npm(package) => releases.find(|release| release.pinned().name == package.name),
            Source::Path(path) => {
                // A program that does not answer is left to the driver for OpenCode, which says why.
                let help = Program::at(path).and_then(|program| program.ask("--help", isolation));
                let help = help.unwrap_or_default();
                releases.find(|release| help.contains(release.own_flag))
            }
        }
    }
}

impl AgentBinary {
    pub fn find(
        release: &'static AgentRelease,
        source: &Source,
        isolation: Isolation,
    ) -> Result<AgentBinary> {
        if isolation == Isolation::None {
            bail!(
                "an agent runs only in the sandbox, where a stub stands in for its shell; leave out --no-sandbox"
            );
        }
        let (program, name, version) = match source {
            Source::Npm(package) => {
                let installed = package.install()?;
                let missing = || format!("{} has no program for this platform", package.name);
                let path = program_in(&installed, release.program).with_context(missing)?;
                (Program::at(&path)?, package.name.clone(), installed.version)
            }
            Source::Path(path) => {
                let (program, name) = (Program::at(path)?, path.file_name().unwrap_or_default());
                let version = program
                    .version()
                    .with_context(|| format!("{} did not start", path.display()))?;
                (program, name.to_string_lossy().into(), version)
            }
        };
        Ok(AgentBinary { release, name, version, program })
    }

    /// What the report must say if the profile is not this version's own.
    pub fn nearest_note(&self) -> Option<String> {
        let profile = self.release.host.profile();
        (!self.version.starts_with(self.release.series)).then(|| {
            format!("no profile is for version {}; the nearest is {profile}", self.version)
        })
    }

    pub(super) fn words(&self) -> &[PathBuf] {
        &self.program.words
    }

    pub(crate) fn shown(&self) -> &Programs {
        &self.program.shown
    }
}

impl Program {
    fn at(given: &Path) -> Result<Program> {
        let path =
            given.canonicalize().with_context(|| format!("cannot open {}", given.display()))?;
        let mut words = vec![path];
        if words[0].extension().is_some_and(|extension| extension == "js") {
            words.insert(
                0,
                find_program("node").context("it needs Node.js, and `node` is not on the PATH")?,
            );
        }
        ensure!(is_executable(&words[0]), "{} is not an executable file", given.display());
        let mut shown = Programs::default();
        words.iter().for_each(|word| shown.add(word));
        Ok(Program { words, shown })
    }

    fn version(&self) -> Result<String> {
        let printed = self.ask("--version", Isolation::Sandbox)?;
        let version =
            printed.split_whitespace().find(|word| word.starts_with(|c: char| c.is_ascii_digit()));
        let version =
            version.with_context(|| format!("`--version` printed {:?}", excerpt(&printed)))?;
        Ok(excerpt(version.trim_end_matches('.')))
    }

    fn ask(&self, flag: &str, isolation: Isolation) -> Result<String> {
        let mut project = AgentProject::new(isolation)?;
        self.shown.show_in(&mut project.sandbox);
        let mut command = project.command(&self.words[0]);
        command.args(&self.words[1..]).arg(flag).envs(self.shown.variables());
        let output = block_on(async { project.spawn(command)?.output(b"", ANSWER_LIMIT).await })?;
        ensure!(output.code == 0, "`{flag}` exited with status {}\n{}", output.code, output.stderr);
        Ok(output.stdout)
    }
}

/// `pattern` in the best of the package's platform packages, or else in the package itself.
fn program_in(installed: &Installed, pattern: &str) -> Option<PathBuf> {
    let platforms = npm::program_folders(&installed.node_modules, &installed.folder)?;
    let folders = platforms.into_iter().chain([installed.folder.clone()]);
    let below = |folders: Vec<PathBuf>, part: &str| -> Vec<PathBuf> {
        let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
        match part {
            "*" => folders.into_iter().flat_map(entries).map(|entry| entry.path()).collect(),
            _ => folders.into_iter().map(|folder| folder.join(part)).collect(),
        }
    };
    pattern.split('/').fold(folders.collect(), below).into_iter().find(|file| file.is_file())
}
