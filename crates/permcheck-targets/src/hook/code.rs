//! What a hook's commands need in order to start: their programs, and a private copy of their code.
//!
//! The words of a command are all that there is to go by. An installed program is shown read-only.
//! Any other code is copied without the private files beside it, and the copy takes its place.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result};
use permcheck_core::hook::config::Handler;
use permcheck_harness::disk;
use regex::Regex;

use super::npx;
use super::source::{HookSource, project_variables};
use crate::agent::AgentProject;
use crate::plugin::own_files;
use crate::process::{Mount, Programs, interpreter, is_executable};

/// The variables by which a plugin's config names the plugin's folder.
pub const PLUGIN_VARIABLES: [&str; 3] = ["CLAUDE_PLUGIN_ROOT", "PLUGIN_ROOT", "extensionPath"];

/// Programs that a hook may start without naming them in its command.
const RUNTIMES: [&str; 2] = ["node", "python3"];

/// A folder with one of these holds one piece of software.
const MANIFESTS: [&str; 3] = ["pyproject.toml", ".claude-plugin", "gemini-extension.json"];

pub struct HookCode {
    pub programs: Programs,
    pub notes: Vec<String>,
    base: PathBuf,
    home: PathBuf,
    /// The folders whose code is copied, and the files of that.
    roots: BTreeSet<PathBuf>,
    pub files: BTreeSet<PathBuf>,
    /// The paths that a command names from the project's folder or from the home directory.
    named_from: BTreeSet<(Anchor, PathBuf)>,
    /// The program that stands for each package that `npx` would download.
    packages: BTreeMap<String, PathBuf>,
    /// The user has typed the command, and so means every file that it names.
    is_typed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Anchor {
    Project,
    Home,
}

impl HookCode {
    /// `lines` are the commands of the `handlers`.
    pub fn find(source: &HookSource, handlers: &[Handler], lines: &[String]) -> Result<HookCode> {
        let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
        let (programs, notes, roots, files, named_from, packages) = Default::default();
        let (base, home, is_typed) =
            (source.base.clone(), home.unwrap_or("/".into()), !source.is_a_file());
        let mut code =
            HookCode { programs, notes, base, home, roots, files, named_from, packages, is_typed };
        for (handler, line) in handlers.iter().zip(lines) {
            let mut words = words_of(line);
            if let Some(folder) = &handler.cwd {
                let below = words.iter().map(|word| format!("{folder}/{word}"));
                words.extend(below.chain([folder.clone()]).collect::<Vec<_>>());
            }
            for spec in npx::specs(&words) {
                let (program, note) = npx::resolve(spec, &code.base)?;
                code.add_file(&program)?;
                code.packages.insert(spec.into(), program);
                code.notes.extend(note);
            }
            words.iter().try_for_each(|word| code.add_word(word))?;
            if PLUGIN_VARIABLES.iter().any(|variable| line.contains(variable)) {
                code.copy(&code.base.clone())?;
            }
        }
        RUNTIMES.iter().for_each(|name| drop(code.programs.add_named(name)));
        for folder in code.programs.editable_sources() {
            code.copy(&folder)?;
        }
        Ok(code)
    }

    fn add_word(&mut self, word: &str) -> Result<()> {
        let (first, rest) = word.split_once('/').unwrap_or((word, ""));
        let variable = first.strip_prefix('$').map(|name| name.trim_matches(['{', '}']));
        let (anchor, path) = match variable {
            _ if word.starts_with('/') => (None, word.into()),
            _ if first == "~" => (Some(Anchor::Home), self.home.join(rest)),
            Some("HOME") => (Some(Anchor::Home), self.home.join(rest)),
            Some(name) if PLUGIN_VARIABLES.contains(&name) => (None, self.base.join(rest)),
            Some(name) if name == "PWD" || project_variables().any(|known| known == name) => {
                (Some(Anchor::Project), self.base.join(rest))
            }
            Some(_) => return Ok(()),
            None => (Some(Anchor::Project), self.base.join(word)),
        };
        if !word.contains('/')
            && let Some(program) = self.programs.add_named(word)
        {
            self.add_file(&program)?;
        }
        let Ok(real) = path.canonicalize() else { return Ok(()) };
        let is_code = is_executable(&real) || own_files::is_script(&real);
        let is_beside = real.starts_with(&self.base)
            && !own_files::is_private(&real, real.parent().unwrap_or(&real));
        if real.is_file() && (is_code || is_beside || self.is_typed) {
            self.add_file(&path)?;
        } else if real.is_dir() && is_beside && real != self.base {
            self.copy(&real)?;
        } else {
            return Ok(());
        }
        self.named_from.extend(anchor.map(|anchor| (anchor, path)));
        Ok(())
    }

    fn add_file(&mut self, file: &Path) -> Result<()> {
        self.programs.add_needs_of(file);
        let real = file.canonicalize()?;
        let shebang = interpreter(&real);
        if real.extension().is_some_and(|extension| extension == "sh")
            || shebang.as_ref().is_some_and(|words| words.iter().any(|word| word.ends_with("sh")))
        {
            self.add_programs_named_in(&real);
        }
        let is_compiled = shebang.is_none() && is_executable(&real) && !own_files::is_script(&real);
        let is_among_programs = real.parent().is_some_and(|folder| {
            folder.ends_with(".local/bin") || folder == self.home.join("bin")
        });
        if is_compiled || is_among_programs || self.programs.is_installed(&real) {
            self.programs.add(file);
            return Ok(());
        }
        let is_software = |folder: &&Path| MANIFESTS.iter().any(|name| folder.join(name).exists());
        let software = real.ancestors().take_while(|folder| *folder != self.home).find(is_software);
        software.into_iter().chain([&*real]).try_for_each(|path| self.copy(path))
    }

    /// A shell script may run any program on the user's PATH.
    fn add_programs_named_in(&mut self, script: &Path) {
        static NAME: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"[a-z][\w.+-]+").expect("a valid regex"));
        let text = disk::read(script).unwrap_or_default();
        let code = text.lines().filter(|line| !line.trim_start().starts_with('#'));
        let names: BTreeSet<_> =
            code.flat_map(|line| NAME.find_iter(line)).map(|name| name.as_str()).collect();
        names.into_iter().for_each(|name| drop(self.programs.add_named(name)));
    }

    fn copy(&mut self, path: &Path) -> Result<()> {
        // A host's own folder in the home directory also holds the user's conversations.
        let is_hidden = |folder: &Path| {
            folder.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
        };
        if let Some(folder) =
            path.parent().filter(|folder| is_hidden(folder) && folder.parent() == Some(&self.home))
            && path.is_file()
        {
            self.roots.insert(folder.into());
            self.files.insert(path.into());
            return Ok(());
        }
        let own = own_files::around(path)?;
        own.dependencies.iter().for_each(|folder| self.programs.add_folder(folder));
        self.roots.insert(own.root);
        self.files.extend(own.files);
        Ok(())
    }

    /// Puts it into the project's sandbox, in which `others` will be shown too.
    pub fn install(&self, project: &mut AgentProject, others: Option<&Programs>) -> Result<()> {
        let mirror = PathBuf::from(project.scratch.join("code"));
        let mirrored = |path: &Path| mirror.join(path.strip_prefix("/").unwrap_or(path));
        self.files.iter().try_for_each(|file| own_files::copy(file, &mirrored(file)))?;
        for root in self.roots.iter().filter(|root| mirrored(root).exists()) {
            project.sandbox.mounts.push(Mount { source: mirrored(root), target: root.clone() });
        }
        self.programs.show_in(&mut project.sandbox);

        // What is shown below a copy needs its place in that copy.
        let mut all = project.sandbox.clone();
        others.into_iter().for_each(|others| others.show_in(&mut all));
        let is_below_a_copy =
            |path: &&PathBuf| self.roots.iter().any(|root| path.starts_with(root));
        for link in all.links.iter().filter(is_below_a_copy) {
            link_to(&link.read_link()?, &mirrored(link))?;
        }
        for path in all.readable.iter().chain([&all.writable]).filter(is_below_a_copy) {
            let place = mirrored(path);
            fs::create_dir_all(if path.is_dir() {
                &place
            } else {
                place.parent().unwrap_or(&place)
            })?;
            if !place.exists() {
                fs::write(place, "")?;
            }
        }
        self.named_from
            .iter()
            .try_for_each(|(anchor, path)| self.anchor(project, *anchor, path))?;
        npx::write_stand_in(&project.scratch, &self.packages)
    }

    /// Has a path that starts at the project or at the home directory lead to the code from there too.
    fn anchor(&self, project: &AgentProject, anchor: Anchor, path: &Path) -> Result<()> {
        let (from, to) = match anchor {
            Anchor::Project => (&self.base, Path::new(&project.layout.project)),
            Anchor::Home => (&self.home, Path::new(&project.layout.home)),
        };
        let Ok(below) = path.strip_prefix(from) else { return Ok(()) };
        let real = path.canonicalize()?;
        if real == path && self.files.iter().any(|file| file.starts_with(path)) {
            for file in self.files.iter().filter(|file| file.starts_with(from)) {
                own_files::copy(file, &to.join(file.strip_prefix(from)?))?;
            }
            let packages = from.join("node_modules");
            return if packages.is_dir() {
                link_to(&packages, &to.join("node_modules"))
            } else {
                Ok(())
            };
        }
        // A script that a dotfile manager has linked into place looks for its neighbours there.
        if let Some((folder, place)) =
            real.parent().zip(below.parent()).filter(|_| self.files.contains(&real))
        {
            for file in self.files.iter().filter(|file| file.starts_with(folder)) {
                link_to(file, &to.join(place).join(file.strip_prefix(folder)?))?;
            }
        }
        // Python knows its virtual environment by the path that it was started under.
        let environment =
            below.ancestors().find(|folder| from.join(folder).join("pyvenv.cfg").exists());
        let linked = environment.unwrap_or(below);
        link_to(&from.join(linked), &to.join(linked))
    }
}

fn link_to(target: &Path, link: &Path) -> Result<()> {
    fs::create_dir_all(link.parent().context("a link has a folder")?)?;
    if link.symlink_metadata().is_err() {
        symlink(target, link).with_context(|| format!("cannot link to {}", target.display()))?;
    }
    Ok(())
}

/// All in a line that may be a path or the name of a program, also inside a quoted line.
fn words_of(line: &str) -> Vec<String> {
    static GIT_ROOT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\$\(git rev-parse --show-toplevel[^)]*\)|\$\{(\w+):-[^}]*\}")
            .expect("a valid regex")
    });
    let named =
        |found: &regex::Captures| format!("${}", found.get(1).map_or("PWD", |name| name.as_str()));
    let line = GIT_ROOT.replace_all(line, named);
    let mut words = Vec::new();
    for word in shlex::split(&line).unwrap_or_else(|| vec![line.to_string()]) {
        let unquoted = word.replace(['"', '\''], "");
        let parts = unquoted.split(|c: char| c.is_whitespace() || "=;&|()<>`".contains(c));
        let parts: Vec<_> =
            parts.filter(|part| !part.is_empty() && *part != word).map(String::from).collect();
        words.extend([word].into_iter().filter(|word| !word.is_empty()).chain(parts));
    }
    words
}
