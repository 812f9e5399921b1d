//! The folders of installed skills.

use indexmap::IndexSet;

use super::tree::Node;
use crate::machine::{Workspace, path};

/// `config_folders` are those that also hold agents, and `settings` the values of the key `skills`.
pub fn folders<'n>(
    workspace: &Workspace,
    config_folders: &[String],
    settings: impl IntoIterator<Item = &'n Node>,
) -> Vec<String> {
    let mut roots = Vec::new();
    if !workspace.flag("OPENCODE_DISABLE_EXTERNAL_SKILLS") {
        let without_claude = workspace.flag("OPENCODE_DISABLE_CLAUDE_CODE")
            || workspace.flag("OPENCODE_DISABLE_CLAUDE_CODE_SKILLS");
        let shared: &[&str] = match without_claude {
            true => &[".agents/skills"],
            false => &[".claude/skills", ".agents/skills"],
        };
        for folder in [workspace.home.as_str()].into_iter().chain(workspace.project_folders()) {
            roots.extend(shared.iter().map(|name| path::resolve(folder, name)));
        }
    }
    for folder in config_folders {
        roots.extend(["skill", "skills"].map(|name| path::resolve(folder, name)));
    }
    for setting in settings {
        let listed =
            setting.get("paths").unwrap_or(setting).items().iter().filter_map(Node::as_text);
        roots.extend(listed.map(|folder| workspace.resolve(&workspace.expand_tilde(folder))));
    }

    let mut folders = IndexSet::new();
    for root in roots {
        let files = workspace.machine.files_below(&root).into_iter();
        let files = files.map(|file| path::resolve(&root, &file));
        folders.extend(files.filter_map(|file| file.strip_suffix("/SKILL.md").map(str::to_owned)));
    }
    folders.into_iter().collect()
}
