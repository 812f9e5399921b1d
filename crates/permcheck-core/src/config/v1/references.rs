//! `references`: other folders that a project names, and that V1 lets agents enter with no prompt.

use crate::config::tree::{Map, Node};
use crate::machine::{Workspace, path};

/// The local ones. A reference to a git repository is cloned to a place that only the host knows.
pub fn folders(workspace: &Workspace, config: &Map) -> Vec<String> {
    let references = config.get("references").or(config.get("reference"));
    let folder = |(name, reference): (&String, &Node)| {
        let is_odd = |next: char| next.is_whitespace() || matches!(next, '/' | '`' | ',');
        let written = match reference.as_text() {
            Some(text) => text.starts_with(['.', '/', '~']).then_some(text)?,
            None => reference.get("path")?.as_text()?,
        };
        // The host takes them from files alone, and not from its variables.
        let file = &reference.origin.file;
        let is_read = file.starts_with('/') && !name.is_empty() && !name.contains(is_odd);
        is_read.then(|| path::resolve(path::parent(file), &workspace.expand_tilde(written)))
    };
    references.into_iter().flat_map(Node::entries).filter_map(folder).collect()
}
