//! Finds the layers of config, and merges them from lowest precedence to highest.

use std::sync::Arc;

use indexmap::IndexSet;

use super::{permission, schema};
use crate::config::tree::{self, Map, Node, Value};
use crate::config::{
    Diagnostic, FILE_NAMES, MANAGED_FOLDER, Note, front_matter, jsonc, substitute, text_of,
};
use crate::machine::{Entry, Workspace, path};
use crate::rules::Origin;
use crate::{Deviation, Effect, Profile};

pub struct Layers<'w> {
    workspace: &'w Workspace<'w>,
    pub profile: Profile,
    pub merged: Map,
    /// The folders that hold agents, tools, plugins and skills.
    pub folders: Vec<String>,
    pub sources: Vec<Arc<str>>,
    pub notes: Vec<Note>,
    pub custom_tools: Vec<String>,
    pub extensions: Vec<Origin>,
}

impl<'w> Layers<'w> {
    pub fn read(workspace: &'w Workspace, profile: Profile) -> Result<Layers<'w>, Diagnostic> {
        let mut layers = Layers {
            workspace,
            profile,
            merged: Map::new(),
            folders: Vec::new(),
            sources: Vec::new(),
            notes: Vec::new(),
            custom_tools: Vec::new(),
            extensions: Vec::new(),
        };
        let global = workspace.config_folder();
        layers.add_file(&path::resolve(&global, "config.json"))?;
        layers.add_files(&global)?;
        if let Some(file) = workspace.var("OPENCODE_CONFIG") {
            layers.add_file(&workspace.resolve(&file))?;
        }
        let mut project = workspace.project_folders();
        if workspace.flag("OPENCODE_DISABLE_PROJECT_CONFIG") {
            project.clear();
        }
        project.iter().rev().try_for_each(|folder| layers.add_files(folder))?;

        let mut dot_folders = [project, vec![&workspace.home]].concat();
        if !profile.has(Deviation::OuterFolderWins) {
            dot_folders.reverse();
        }
        let dot_folders = dot_folders.into_iter().map(|folder| path::resolve(folder, ".opencode"));
        let chosen = workspace.var("OPENCODE_CONFIG_DIR").map(|folder| workspace.resolve(&folder));
        let folders = [global.clone()].into_iter().chain(dot_folders).chain(chosen.clone());
        for folder in folders.filter(|folder| workspace.is_folder(folder)).collect::<IndexSet<_>>()
        {
            if folder != global || chosen.as_ref() == Some(&global) {
                layers.add_files(&folder)?;
            }
            layers.add_folder(folder)?;
        }

        if let Some(text) = workspace.var("OPENCODE_CONFIG_CONTENT") {
            layers.add_text("OPENCODE_CONFIG_CONTENT", &workspace.directory, &text)?;
        }
        layers.add_files(MANAGED_FOLDER)?;
        layers.fold_modes();
        layers.add_permission_variable()?;
        layers.fold_tools();
        Ok(layers)
    }

    fn merge(&mut self, layer: Map) {
        tree::merge(&mut self.merged, layer, self.profile.has(Deviation::MergeKeepsPosition));
    }

    fn merge_at(&mut self, key: &str, node: Node) {
        self.merge(Map::from([(key.into(), node)]));
    }

    fn source(&mut self, name: &str) -> Arc<str> {
        let source = Arc::<str>::from(name);
        self.sources.push(source.clone());
        source
    }

    fn add_files(&mut self, folder: &str) -> Result<(), Diagnostic> {
        FILE_NAMES.iter().try_for_each(|name| self.add_file(&path::resolve(folder, name)))
    }

    fn add_file(&mut self, file: &str) -> Result<(), Diagnostic> {
        if self.workspace.machine.entry(file) != Some(Entry::File) {
            return Ok(());
        }
        match text_of(self.workspace, file)?.as_str() {
            "" => Ok(()),
            text => self.add_text(file, path::parent(file), text),
        }
    }

    fn add_text(&mut self, name: &str, folder: &str, text: &str) -> Result<(), Diagnostic> {
        let text = substitute::variables(self.workspace, name, text, str::to_owned)?;
        let text = substitute::files(self.workspace, name, folder, &text, |reference, cause| {
            let message = format!("{cause}; the host does not start without it");
            self.notes.push(Note::missing_file(name, &text, reference, message));
            format!("{{file:{reference}}}")
        })?;
        let root = jsonc::parse(&self.source(name), &text)?;
        let plugins = root.get("plugin").into_iter().flat_map(Node::items);
        let servers = root.get("mcp").into_iter().flat_map(Node::entries).map(|(_, server)| server);
        self.extensions.extend(plugins.chain(servers).map(|node| node.origin.clone()));
        let layer = schema::config(root, &mut self.notes)?;
        self.merge(layer);
        Ok(())
    }

    fn add_folder(&mut self, folder: String) -> Result<(), Diagnostic> {
        let machine = self.workspace.machine;
        for kind in ["agent", "agents", "mode", "modes", "tool", "tools", "plugin", "plugins"] {
            let parent = path::resolve(&folder, kind);
            for name in machine.files_below(&parent) {
                let file = path::resolve(&parent, &name);
                let Some((stem, extension)) = name.rsplit_once('.') else { continue };
                match (kind.trim_end_matches('s'), extension, name.contains('/')) {
                    ("agent", "md", _) => self.add_markdown(&file, stem, false)?,
                    ("mode", "md", false) => self.add_markdown(&file, stem, true)?,
                    ("tool", "js" | "ts", false) => self.custom_tools.push(stem.into()),
                    ("plugin", "js" | "ts", false) => {
                        self.extensions.push(Origin { file: file.into(), line: 1 });
                    }
                    _ => {}
                }
            }
        }
        self.folders.push(folder);
        Ok(())
    }

    fn add_markdown(&mut self, file: &str, stem: &str, is_mode: bool) -> Result<(), Diagnostic> {
        let source = self.source(file);
        let text = text_of(self.workspace, file)?;
        let keys = match front_matter::parse(&source, &text, &mut self.notes) {
            Ok(keys) => keys,
            Err(tree::Error::Limit(error)) => return Err(error),
            // The host's parser remembers a text that it failed on as one with no keys.
            Err(tree::Error::Syntax(error)) if front_matter::is_retried_unchanged(&text) => {
                let message = format!("the host skips this whole front matter: {}", error.message);
                self.notes.push(Note::new("skipped-file", &error.origin, message));
                Map::new()
            }
            Err(tree::Error::Syntax(error)) => return self.skip_file(error),
        };
        let mut agent = Node { value: Value::Map(keys), origin: Origin { file: source, line: 1 } };
        let name = agent.get("name").and_then(Node::as_text).unwrap_or(stem).to_owned();
        match schema::agent(&name, &mut agent, &mut self.notes) {
            Err(error) if is_mode => return self.skip_file(error),
            result => result?,
        }
        self.add_agent(name, agent, is_mode);
        Ok(())
    }

    fn skip_file(&mut self, cause: Diagnostic) -> Result<(), Diagnostic> {
        self.notes.push(Note::skipped_file(&cause));
        Ok(())
    }

    fn add_agent(&mut self, name: String, mut agent: Node, is_mode: bool) {
        let primary = agent.with(Value::Text("primary".into()));
        if is_mode && let Value::Map(settings) = &mut agent.value {
            settings.insert("mode".into(), primary);
        }
        let origin = agent.origin.clone();
        self.merge_at("agent", Node { value: Value::Map(Map::from([(name, agent)])), origin });
    }

    /// `mode` is the old name of `agent`.
    fn fold_modes(&mut self) {
        let modes = self.merged.shift_remove("mode");
        for (name, agent) in modes.iter().flat_map(Node::entries) {
            self.add_agent(name.clone(), agent.clone(), true);
        }
    }

    /// The host does not validate this variable, so its mistakes are notes.
    fn add_permission_variable(&mut self) -> Result<(), Diagnostic> {
        const NAME: &str = "OPENCODE_PERMISSION";
        let Some(text) = self.workspace.var(NAME) else { return Ok(()) };
        if let Err(error) = serde_json::from_str::<serde_json::Map<_, _>>(&text) {
            let message = format!("the host ignores this, as it is not a JSON object: {error}");
            self.notes.push(Note::new(
                "skipped-file",
                &Origin { file: NAME.into(), line: error.line() },
                message,
            ));
            return Ok(());
        }
        let permission = jsonc::parse(&self.source(NAME), &text)?;
        for (action, rule) in permission.entries() {
            if matches!(rule.value, Value::Null) {
                return Err(rule.mismatch(action, "an effect or an object"));
            }
            let words =
                rule.entries().map(|(_, node)| node).chain([rule]).filter_map(Node::as_text);
            for error in words.filter_map(|word| word.parse::<Effect>().err()) {
                self.notes.push(Note::new(
                    "unknown-effect",
                    &rule.origin,
                    format!("{error}; the host asks"),
                ));
            }
        }
        self.merge_at("permission", permission);
        Ok(())
    }

    /// Legacy `tools` go underneath `permission`, whichever layers the two came from.
    fn fold_tools(&mut self) {
        let Some(tools) = self.merged.shift_remove("tools") else { return };
        let base = tools.with(Value::Map(permission::from_tools(Some(&tools))));
        if let Some(written) = self.merged.insert("permission".into(), base) {
            self.merge_at("permission", written);
        }
    }
}
