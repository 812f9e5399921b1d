//! What a sandbox must show, so that a program that the user has installed still starts in it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use super::{SYSTEM_PATH, Sandbox};

/// More links in one path than this are a loop.
const MOST_LINKS: usize = 40;

#[derive(Clone, Debug, Default)]
pub struct Programs {
    readable: BTreeSet<PathBuf>,
    links: BTreeSet<PathBuf>,
    /// The folders of the programs that are found by name.
    folders: Vec<PathBuf>,
    variables: BTreeMap<String, String>,
    visited: BTreeSet<PathBuf>,
}

pub fn is_executable(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

/// The program that the user's shell would run for `name`.
pub fn find_program(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    let mut candidates = std::env::split_paths(&path).map(|folder| folder.join(name));
    let found = candidates.find(|file| file.is_absolute() && is_executable(file))?;
    Some(behind_shim(&found, name).unwrap_or(found))
}

/// pyenv, asdf and mise put a shim on the PATH, and can tell what it stands for.
fn behind_shim(shim: &Path, name: &str) -> Option<PathBuf> {
    let root = shim.parent().filter(|folder| folder.ends_with("shims"))?.parent()?;
    let manager = root.file_name()?.to_str()?.trim_start_matches('.');
    let own = root.join("bin").join(manager);
    let program = if own.exists() { own } else { manager.into() };
    let answer = Command::new(program).args(["which", name]).output().ok()?;
    Some(PathBuf::from(str::from_utf8(&answer.stdout).ok()?.trim()))
        .filter(|file| is_executable(file))
}

/// The words after `#!`.
pub fn interpreter(file: &Path) -> Option<Vec<String>> {
    let mut start = Vec::new();
    fs::File::open(file).ok()?.take(512).read_to_end(&mut start).ok()?;
    let line = String::from_utf8_lossy(start.strip_prefix(b"#!")?).lines().next()?.to_owned();
    Some(line.split_whitespace().map(String::from).collect())
}

impl Programs {
    /// Shows the program of that name, and lets it be found by it.
    pub fn add_named(&mut self, name: &str) -> Option<PathBuf> {
        let file = find_program(name)?;
        self.add(&file);
        let folder =
            file.parent().filter(|folder| !self.folders.iter().any(|known| known == folder));
        self.folders.extend(folder.map(PathBuf::from));
        Some(file)
    }

    /// Shows an absolute path with its interpreter, and with the installation that it is part of.
    pub fn add(&mut self, file: &Path) {
        self.add_needs_of(file);
        self.readable.extend(file.canonicalize());
    }

    /// The same, but for the file itself unless it is part of an installation.
    pub fn add_needs_of(&mut self, file: &Path) {
        if !self.visited.insert(file.into()) {
            return;
        }
        let Some(real) = self.follow(file) else { return };
        // A virtual environment's `python` is a link that leads out of it.
        let beside = file.parent().and_then(|folder| folder.canonicalize().ok());
        for folder in beside.iter().map(PathBuf::as_path).chain(real.parent()) {
            self.add_installation_of(folder);
        }
        match interpreter(&real).as_deref() {
            Some([env, words @ ..]) if env.ends_with("/env") => {
                let name = words.iter().find(|word| !word.starts_with('-') && !word.contains('='));
                name.map(|name| self.add_named(name));
            }
            Some([program, ..]) if program.starts_with('/') => self.add(program.as_ref()),
            _ => {}
        }
    }

    pub fn add_folder(&mut self, folder: &Path) {
        let real = self.follow(folder);
        self.readable.extend(real);
    }

    /// The folders from which a virtual environment runs a package in place, as after `pip install -e`.
    pub fn editable_sources(&self) -> Vec<PathBuf> {
        let below = |folder: PathBuf| {
            fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
        };
        let environments = self.readable.iter().filter(|folder| folder.join("pyvenv.cfg").exists());
        let pythons = environments.flat_map(|environment| below(environment.join("lib")));
        let source = |package: PathBuf| {
            let origin: Value =
                serde_json::from_slice(&fs::read(package.join("direct_url.json")).ok()?).ok()?;
            let folder = origin["url"].as_str()?.strip_prefix("file://")?;
            Path::new(folder).canonicalize().ok().filter(|_| origin["dir_info"]["editable"] == true)
        };
        pythons.flat_map(|python| below(python.join("site-packages"))).filter_map(source).collect()
    }

    /// Whether `real` is shown as part of a system's, package manager's or runtime's folder.
    pub fn is_installed(&self, real: &Path) -> bool {
        let is_above = |folder: &Path| real != folder && real.starts_with(folder);
        ["/usr", "/bin", "/nix/store"].map(Path::new).into_iter().any(is_above)
            || self.readable.iter().any(|folder| is_above(folder))
    }

    fn add_installation_of(&mut self, folder: &Path) {
        if let Some(packages) =
            folder.ancestors().filter(|above| above.ends_with("node_modules")).last()
        {
            self.readable.insert(packages.into());
        }
        // Homebrew's programs find their libraries in other packages, by way of `opt` and `lib`.
        if let Some(cellar) = folder.ancestors().find(|above| above.ends_with("Cellar")) {
            let parts = ["Cellar", "opt", "lib"].map(|name| cellar.with_file_name(name));
            self.readable.extend(parts.into_iter().filter(|part| part.is_dir()));
        }
        let Some(prefix) = folder.parent().filter(|_| folder.ends_with("bin")) else { return };
        if let Ok(config) = fs::read_to_string(prefix.join("pyvenv.cfg")) {
            self.readable.insert(prefix.into());
            self.add(&folder.join("python"));
            let home = config.lines().find_map(|line| line.strip_prefix("home")?.split_once('='));
            home.into_iter()
                .for_each(|(_, home)| self.add(&Path::new(home.trim()).join("python3")));
            return;
        }
        // A runtime keeps its libraries beside its programs. A project's `lib` is no such thing.
        let entries = fs::read_dir(prefix.join("lib")).into_iter().flatten().flatten();
        let names: Vec<_> =
            entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
        if names.iter().any(|name| name.starts_with("python3") || name.contains(".so")) {
            self.readable.insert(prefix.join("lib"));
            if prefix.ends_with(".local") {
                self.variables.insert("PYTHONUSERBASE".into(), prefix.to_string_lossy().into());
            }
        }
    }

    /// The real path of an absolute one. Each link on the way there is shown.
    pub fn follow(&mut self, path: &Path) -> Option<PathBuf> {
        let mut rest = path.to_owned();
        'restart: for _ in 0..MOST_LINKS {
            let (mut real, mut parts) = (PathBuf::new(), rest.components());
            while let Some(part) = parts.next() {
                match part {
                    Component::ParentDir => drop(real.pop()),
                    _ => real.push(part),
                }
                if let Ok(target) = real.read_link() {
                    rest = real.parent()?.join(target).components().chain(parts).collect();
                    self.links.insert(real);
                    continue 'restart;
                }
            }
            return real.exists().then_some(real);
        }
        None
    }

    /// The variables under which the programs are found, `PATH` among them.
    pub fn variables(&self) -> BTreeMap<String, String> {
        let is_own =
            |folder: &&PathBuf| SYSTEM_PATH.split(':').all(|system| *folder != Path::new(system));
        let folders =
            self.folders.iter().filter(is_own).map(|folder| format!("{}:", folder.display()));
        let mut variables = self.variables.clone();
        variables.insert("PATH".into(), folders.collect::<String>() + SYSTEM_PATH);
        variables
    }

    pub fn show_in(&self, sandbox: &mut Sandbox) {
        // What lies in a folder that is shown anyway needs no mount of its own.
        let outermost = self.readable.iter().filter(|path| !self.is_installed(path));
        sandbox.readable.extend(outermost.cloned());
        sandbox.links.extend(self.links.iter().cloned());
    }
}
