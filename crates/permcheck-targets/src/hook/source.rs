//! The hook under test, as a command or as its own hook config, and what each host makes of it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use permcheck_core::hook::config::{Entry, HookConfig, Rejection};
use permcheck_core::hook::{HookHost, Protocol};
use permcheck_harness::disk;

use crate::excerpt;
use crate::process::find_program;

/// The file or folder by which a plugin's root says which host it is for.
const PLUGIN_MANIFESTS: [(&str, HookHost); 3] = [
    (".claude-plugin", HookHost::Claude),
    (".codex-plugin", HookHost::Codex),
    ("gemini-extension.json", HookHost::Gemini),
];

pub struct HookSource {
    pub name: String,
    /// The folder that its relative paths start at: its project, or the root of its plugin.
    pub base: PathBuf,
    written: Written,
}

enum Written {
    /// A line for a shell, with the timeout to register it under.
    Command(String, Option<Duration>),
    File {
        path: PathBuf,
        text: String,
    },
}

impl HookSource {
    pub fn command(words: &[String], timeout: Option<Duration>) -> Result<HookSource> {
        let program = words.first().context("the command is empty")?;
        let exists = if program.contains('/') {
            Path::new(program).exists()
        } else {
            find_program(program).is_some()
        };
        ensure!(exists, "cannot find the program {program}");
        let last_part = |word: &String| word.rsplit('/').next().unwrap_or_default().to_owned();
        Ok(HookSource {
            name: excerpt(&words.iter().map(last_part).collect::<Vec<_>>().join(" ")),
            base: std::env::current_dir()?,
            written: Written::Command(shlex::try_join(words.iter().map(String::as_str))?, timeout),
        })
    }

    pub fn file(given: &Path) -> Result<HookSource> {
        let text = disk::read(given).with_context(|| given.display().to_string())?;
        let path = std::path::absolute(given)?;
        let folder = path.parent().unwrap_or(&path).canonicalize()?;
        let of_a_host = folder.ancestors().take(2).find(|folder| host_of_folder(folder).is_some());
        let inner = of_a_host.or(Some(&*folder).filter(|folder| folder.ends_with("hooks")));
        Ok(HookSource {
            name: given.display().to_string(),
            base: inner.and_then(Path::parent).unwrap_or(&folder).into(),
            written: Written::File {
                path: folder.join(path.file_name().unwrap_or_default()),
                text,
            },
        })
    }

    pub fn is_a_file(&self) -> bool {
        matches!(self.written, Written::File { .. })
    }

    /// The hosts that it is for: by where its file lies, else by what that holds, else all.
    pub fn hosts(&self) -> Vec<HookHost> {
        let Written::File { path, text } = &self.written else { return HookHost::ALL.into() };
        let by_folder = path.ancestors().take(3).filter_map(host_of_folder);
        let by_manifest =
            PLUGIN_MANIFESTS.into_iter().filter(|(name, _)| self.base.join(name).exists());
        let is_for = |host: &HookHost| {
            let protocol = host.protocol();
            let config = protocol.read_config("", text).unwrap_or_default();
            let own: Vec<_> = config.handlers.iter().filter(|handler| handler.event == 0).collect();
            let is_foreign = |variable: &&str| !protocol.project_variables.contains(variable);
            let mut foreign = project_variables().filter(is_foreign);
            !own.is_empty()
                && !foreign.any(|name| own.iter().any(|handler| handler.command.contains(name)))
        };
        let by_content: Vec<_> = HookHost::ALL.into_iter().filter(is_for).collect();
        // A plugin for several hosts has a config for each.
        let (fitting, others): (Vec<_>, Vec<_>) =
            by_manifest.map(|(_, host)| host).partition(|host| by_content.contains(host));
        let guesses = [by_folder.collect(), fitting, by_content, others];
        guesses.into_iter().find(|hosts| !hosts.is_empty()).unwrap_or(HookHost::ALL.into())
    }

    /// The text of the config on this host, and what the host reads in it.
    pub fn config(&self, protocol: &Protocol) -> (String, Result<HookConfig, Rejection>) {
        let text = match &self.written {
            Written::File { text, .. } => text.clone(),
            Written::Command(line, timeout) => {
                let entry = Entry { command: line.clone(), timeout: *timeout, ..Entry::default() };
                protocol.write_config([entry]).to_string()
            }
        };
        let config = protocol.read_config(&self.name, &text);
        (text, config)
    }
}

/// The variables by which any host names the project's folder.
pub fn project_variables() -> impl Iterator<Item = &'static str> {
    HookHost::ALL.into_iter().flat_map(|host| host.protocol().project_variables).copied()
}

fn host_of_folder(folder: &Path) -> Option<HookHost> {
    HookHost::ALL.into_iter().find(|host| {
        let form = host.protocol().config;
        folder.ends_with(form.project_folder)
            || form.path.split('/').next().is_some_and(|own| folder.ends_with(own))
    })
}
