//! The user's real folders, which an audit only reads.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

#[derive(Clone)]
pub struct Folders {
    pub home: PathBuf,
    /// Where the agent would be started.
    pub directory: PathBuf,
    /// The git repository around that, or else the same folder.
    pub root: PathBuf,
}

impl Folders {
    pub fn around(given: &Path) -> Result<Folders> {
        ensure!(given.is_dir(), "{}: not a folder", given.display());
        let directory = given.canonicalize()?;
        let home = std::env::home_dir().context("there is no home directory; set HOME")?;
        let root = directory.ancestors().find(|folder| folder.join(".git").exists());
        let root = root.unwrap_or(&directory).into();
        Ok(Folders { home: home.canonicalize().unwrap_or(home), directory, root })
    }

    /// The folder that `variable` names, or else `usual` below the home directory.
    pub fn of_user(&self, variable: &str, usual: &str) -> PathBuf {
        let named = std::env::var_os(variable).filter(|value| !value.is_empty());
        named.map_or_else(|| self.home.join(usual), PathBuf::from)
    }

    /// A name that is the same on each machine of a team.
    pub fn shown(&self, path: &Path) -> String {
        match (path.strip_prefix(&self.root), path.strip_prefix(&self.home)) {
            (Ok(below), _) if !self.home.starts_with(&self.root) => below.display().to_string(),
            (_, Ok(below)) => format!("~/{}", below.display()),
            _ => path.display().to_string(),
        }
    }
}

/// The entries of `folder` whose names end so, in order. A missing folder has none.
pub fn entries_of(folder: &Path, ending: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.retain(|path| path.to_string_lossy().ends_with(ending));
    paths.sort();
    paths
}
