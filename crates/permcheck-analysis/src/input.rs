//! What is analysed: all layers of config that a folder sees, or one file by itself.

use std::path::Path;

use permcheck_core::Profile;
use permcheck_core::config::{self, Diagnostic, Policy};
use permcheck_core::machine::{Entry, Machine, Workspace, path};
use permcheck_core::rules::Origin;
use permcheck_harness::disk::{self, Disk};

pub struct Input {
    machine: Box<dyn Machine>,
    /// The folder that file names are shown relative to.
    base: String,
    /// For a lone file: where the loader finds it, and what the user called it.
    alias: Option<(String, String)>,
}

impl Input {
    /// A folder, a config file of any name, or a Markdown agent.
    pub fn open(given: &Path) -> Result<Input, String> {
        Input::open_as(given, given)
    }

    /// As [`Input::open`], but a Markdown agent takes its name from `namesake`.
    pub fn open_as(given: &Path, namesake: &Path) -> Result<Input, String> {
        let here = Disk::new(Path::new("."))?;
        let base = here.directory().to_owned();
        if given.is_dir() {
            return Ok(Input { machine: Box::new(Disk::new(given)?), base, alias: None });
        }
        let name = given.to_string_lossy().into_owned();
        let text = disk::read(given).map_err(|cause| format!("{name}: {cause}"))?;
        let workspace = Workspace::new(&here);
        let is_agent =
            name.ends_with(".md") || text.trim_start_matches('\u{feff}').starts_with("---");
        let place = if is_agent {
            let agent = namesake.file_stem().unwrap_or_default().to_string_lossy();
            format!("{}/agents/{agent}.md", workspace.config_folder())
        } else {
            // Under a name that no other layer has, so that it is read once.
            format!("{}.alone.json", workspace.resolve(&name))
        };
        let git = path::resolve(workspace.worktree.as_deref().unwrap_or(&base), ".git");
        let machine = LoneFile { disk: here, git, place: place.clone(), text, is_agent };
        Ok(Input { machine: Box::new(machine), base, alias: Some((place, name)) })
    }

    /// The config of any machine, such as one held in memory.
    pub fn of(machine: impl Machine + 'static) -> Input {
        Input { base: machine.directory().into(), machine: Box::new(machine), alias: None }
    }

    /// Loads the config; with no profile, under that of the release which it is written for.
    pub fn load(&self, profile: Option<Profile>) -> Result<Config<'_>, Diagnostic> {
        let workspace = Workspace::new(&*self.machine);
        let profile = profile.map_or_else(
            || {
                config::required_profile(&workspace)
                    .map(|profile| profile.unwrap_or(Profile::OPENCODE_1_19))
            },
            Ok,
        );
        match profile.and_then(|profile| Policy::load(&workspace, profile)) {
            Ok(policy) => Ok(Config { input: self, workspace, policy }),
            Err(error) => Err(Diagnostic { origin: self.shown(&error.origin), ..error }),
        }
    }

    /// `origin`, with its file named as the user would.
    pub fn shown(&self, origin: &Origin) -> Origin {
        let file = match (&self.alias, &*origin.file) {
            (Some((place, name)), file) if place == file => name.clone(),
            (_, file) if file.starts_with('/') && path::contains(&self.base, file) => {
                path::relative(&self.base, file)
            }
            (_, file) => file.into(),
        };
        Origin { file: file.into(), line: origin.line }
    }
}

/// A loaded [`Input`].
pub struct Config<'i> {
    pub input: &'i Input,
    pub workspace: Workspace<'i>,
    pub policy: Policy,
}

impl Config<'_> {
    /// What the host silently ignores, each with its place.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        let notes = self.policy.notes.iter().map(|note| &note.diagnostic);
        notes.map(|note| format!("{}: {}", self.input.shown(&note.origin), note.message))
    }

    /// The text of a file or variable that the policy was read from.
    pub(crate) fn text_of(&self, source: &str) -> Option<String> {
        let machine = self.workspace.machine;
        let text =
            if source.starts_with('/') { machine.read(source).ok() } else { machine.var(source) };
        Some(text?.trim_start_matches('\u{feff}').to_owned())
    }
}

/// This computer, as if the current folder were a git project and one file were all its config.
struct LoneFile {
    disk: Disk,
    git: String,
    place: String,
    text: String,
    is_agent: bool,
}

impl Machine for LoneFile {
    fn directory(&self) -> &str {
        self.disk.directory()
    }

    fn var(&self, name: &str) -> Option<String> {
        match name {
            "OPENCODE_CONFIG" if !self.is_agent => Some(self.place.clone()),
            _ if name.starts_with("OPENCODE_CONFIG") || name == "OPENCODE_PERMISSION" => None,
            _ => self.disk.var(name),
        }
    }

    fn entry(&self, path: &str) -> Option<Entry> {
        if path == self.place || path == self.git {
            Some(Entry::File)
        } else if path::contains(path, &self.place) {
            Some(Entry::Folder)
        } else {
            self.disk.entry(path).filter(|&entry| entry == Entry::Folder)
        }
    }

    /// A file taken from its folder lacks its neighbours, so a missing `{file:}` stands for its path.
    fn read(&self, path: &str) -> Result<String, String> {
        match self.disk.entry(path) {
            _ if path == self.place => Ok(self.text.clone()),
            None => Ok(path.into()),
            Some(_) => self.disk.read(path),
        }
    }

    fn files_below(&self, folder: &str) -> Vec<String> {
        let is_below = self.is_agent && path::contains(folder, &self.place);
        Vec::from_iter(is_below.then(|| path::relative(folder, &self.place)))
    }
}
