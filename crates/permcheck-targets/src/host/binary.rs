//! Finds a host's executable, and asks it what it is.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::helper_programs::HELPER_PROGRAMS;
use super::names::{self, Names};
use super::release::{Family, Release};
use crate::npm::{self, Source};
use crate::process::{Isolation, Process, SYSTEM_PATH, Sandbox, Scratch, is_executable};
use crate::{block_on, excerpt};

const ANSWER_LIMIT: Duration = Duration::from_secs(20);

#[derive(Clone, Debug)]
pub struct Binary {
    pub path: PathBuf,
    pub name: String,
    pub version: String,
    pub names: Names,
    pub isolation: Isolation,
    family: Family,
}

impl Binary {
    /// The release that the `opencode-1.19` profile is proven against.
    pub const PINNED_V1: &str = "npm:opencode-ai@1.19.5";
    /// The same for `opencode-2.2`.
    pub const PINNED_V2: &str = "npm:@opencode/cli@2.2.5";

    pub fn find(source: &Source, isolation: Isolation) -> Result<Binary> {
        let (path, name) = match source {
            Source::Npm(package) => {
                let installed = package.install()?;
                let path = native_executable(&installed.node_modules, &installed.folder);
                (
                    path.with_context(|| {
                        format!("{} has no executable for this platform", package.name)
                    })?,
                    package.name.clone(),
                )
            }
            Source::Path(given) => {
                let path = given
                    .canonicalize()
                    .with_context(|| format!("cannot open {}", given.display()))?;
                ensure!(is_executable(&path), "{} is not an executable file", given.display());
                (
                    behind_npm_launcher(&path).unwrap_or(path),
                    given.file_name().unwrap_or_default().to_string_lossy().into(),
                )
            }
        };
        let (version, names) = Default::default();
        let mut binary = Binary { path, name, version, names, isolation, family: Family::V1 };
        let is_installed = matches!(source, Source::Npm(_));
        let introduced = block_on(async {
            if is_installed { binary.recall().await } else { binary.introduce().await }
        });
        introduced.with_context(|| format!("{} did not start", binary.name))?;
        Ok(binary)
    }

    pub fn release(&self) -> Release {
        Release::of(self.family, &self.version, self.names.app != Names::default().app)
    }

    /// A command for this binary, with nothing in its environment that leads outside `scratch`.
    pub fn command(&self, scratch: &Scratch) -> Result<Command> {
        let (home, temp) = (scratch.join("home"), scratch.join("tmp"));
        [&home, &temp].iter().try_for_each(fs::create_dir_all)?;
        let mut command = Command::new(&self.path);
        command
            .env_clear()
            .current_dir(&home)
            .env("HOME", home)
            .env("TMPDIR", temp)
            .env("LANG", "C.UTF-8");
        // The user's folders come last, since the rest of what they hold may be out of reach.
        let of_helpers = &HELPER_PROGRAMS.variables()["PATH"];
        let of_user = of_helpers.trim_end_matches(SYSTEM_PATH);
        let path = format!("{}:{SYSTEM_PATH}:{of_user}", scratch.join("bin"));
        command.env("PATH", path.trim_end_matches(':'));
        Ok(command)
    }

    /// Starts `command`, which may write in `scratch` and read `readable`.
    pub fn spawn(
        &self,
        command: Command,
        scratch: &Scratch,
        readable: &[PathBuf],
    ) -> Result<Process> {
        let readable = readable.iter().chain([&self.path]).cloned().collect();
        let mut sandbox =
            Sandbox { writable: scratch.path().into(), readable, ..Sandbox::default() };
        HELPER_PROGRAMS.show_in(&mut sandbox);
        Process::spawn(command, (self.isolation == Isolation::Sandbox).then_some(&sandbox))
    }

    /// Without git a host sees no worktree, and would seem to match paths wrongly.
    pub(super) async fn ensure_git_runs(&self) -> Result<()> {
        let (shell, scratch) = (Binary { path: "/bin/sh".into(), ..self.clone() }, Scratch::new()?);
        let mut command = shell.command(&scratch)?;
        command.args(["-c", "git --version"]);
        let output = shell.spawn(command, &scratch, &[])?.output(b"", ANSWER_LIMIT).await?;
        ensure!(output.code == 0, "a host needs git, which does not run for it: {}", output.stderr);
        Ok(())
    }

    /// Finds out the version, the family and the names. A fork's number says nothing of the last two.
    /// What is in the cache never changes, so its introduction, which takes a second, is kept beside it.
    async fn recall(&mut self) -> Result<()> {
        let file = self.path.with_extension(concat!("identity-", env!("CARGO_PKG_VERSION")));
        let kept = fs::read(&file).ok().and_then(|text| serde_json::from_slice(&text).ok());
        let Some(kept) = kept else {
            self.introduce().await?;
            // A cache that cannot be written only costs that second again.
            let _ =
                fs::write(file, serde_json::to_string(&(&self.version, &self.names, self.family))?);
            return Ok(());
        };
        (self.version, self.names, self.family) = kept;
        // A system that cannot isolate must still be found out before any case runs.
        let scratch = Scratch::new()?;
        let mut nothing = Command::new("/bin/sh");
        nothing.env_clear();
        self.spawn(nothing, &scratch, &[]).map(drop)
    }

    async fn introduce(&mut self) -> Result<()> {
        let scratch = Scratch::new()?;
        let printed = self.ask("--version", &scratch).await?;
        let mut words = printed.split_whitespace().map(|word| word.trim_start_matches('v'));
        let version =
            words.find(|word| word.starts_with(|c: char| c.is_ascii_digit()) || *word == "local");
        self.version = version
            .map(excerpt)
            .with_context(|| format!("`--version` printed {:?}", excerpt(&printed)))?;
        // V1 prints its bare number. Only V2 has a background service to run apart from.
        if printed.trim() != self.version
            && self.ask("--help", &scratch).await?.contains("--standalone")
        {
            self.family = Family::V2;
        }

        // At any start, a host makes its folder for data.
        let made = fs::read_dir(scratch.join("home/.local/share")).into_iter().flatten().flatten();
        let made: Vec<_> = made.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        if let [app] = &made[..]
            && *app != self.names.app
            && names::is_plain(app)
        {
            let scope = self
                .path
                .iter()
                .filter_map(|name| name.to_str())
                .rfind(|name| name.starts_with('@'));
            let package =
                scope.map_or(self.names.plugin_package.clone(), |scope| format!("{scope}/plugin"));
            self.names = Names::after(app, &package);
        }
        Ok(())
    }

    async fn ask(&self, flag: &str, scratch: &Scratch) -> Result<String> {
        let mut command = self.command(scratch)?;
        command.arg(flag);
        let output = self.spawn(command, scratch, &[])?.output(b"", ANSWER_LIMIT).await?;
        ensure!(output.code == 0, "`{flag}` exited with status {}\n{}", output.code, output.stderr);
        Ok(output.stdout)
    }
}

/// npm puts a launcher on the PATH. The program itself is in a package for this platform.
fn behind_npm_launcher(launcher: &Path) -> Option<PathBuf> {
    let package = launcher.parent().filter(|folder| folder.ends_with("bin"))?.parent()?;
    let node_modules = package.ancestors().find(|folder| folder.ends_with("node_modules"))?;
    native_executable(&package.join("node_modules"), package)
        .or_else(|| native_executable(node_modules, package))
}

/// The executable in the best of a package's platform dependencies, or in the package itself.
fn native_executable(node_modules: &Path, package: &Path) -> Option<PathBuf> {
    let folders = npm::program_folders(node_modules, package)?;
    folders.into_iter().find_map(|folder| {
        let files = fs::read_dir(folder.join("bin")).ok()?.flatten().map(|entry| entry.path());
        files
            .filter(|file| is_executable(file))
            .max_by_key(|file| fs::metadata(file).map_or(0, |file| file.len()))
    })
}
