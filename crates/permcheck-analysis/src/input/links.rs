//! Symbolic links, which the host does not follow when it matches a path.

use std::path::Path;

use walkdir::{DirEntry, WalkDir};

use super::{Input, Kind};

/// Links that people make lie near the top of a project.
const DEPTH: usize = 3;
const ENTRIES: usize = 20_000;

/// Folders whose links are made by tools.
const GENERATED: [&str; 6] = [".git", "node_modules", "target", ".venv", "venv", ".direnv"];

impl Input {
    /// `path` with its links resolved, if it exists.
    pub(crate) fn real_path(&self, path: &str) -> Option<String> {
        if matches!(self.kind, Kind::InMemory) {
            return None;
        }
        Path::new(path).canonicalize().ok()?.into_os_string().into_string().ok()
    }

    /// The links to folders near the top of `root`, each with the folder that it leads to.
    pub(crate) fn folder_links(&self, root: &str) -> Vec<(String, String)> {
        if !matches!(self.kind, Kind::Project) {
            return Vec::new();
        }
        let is_own = |entry: &DirEntry| GENERATED.iter().all(|name| entry.file_name() != *name);
        let walk = WalkDir::new(root).min_depth(1).max_depth(DEPTH).sort_by_file_name();
        let entries = walk.into_iter().filter_entry(is_own).take(ENTRIES).flatten();
        let links = entries.filter(|entry| entry.path_is_symlink() && entry.path().is_dir());
        let with_target = |link: DirEntry| {
            let link = link.path().to_str()?;
            Some((link.to_owned(), self.real_path(link)?))
        };
        links.filter_map(with_target).collect()
    }
}
