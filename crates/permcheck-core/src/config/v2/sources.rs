//! Finds the layers of config, from lowest precedence to highest, and parses each.

use std::sync::Arc;

use crate::config::tree::{Error, Node, Value};
use crate::config::{
    Diagnostic, FILE_NAMES, MANAGED_FOLDER, Note, front_matter, jsonc, substitute, text_of,
};
use crate::machine::{Entry, Workspace, path};
use crate::rules::Origin;

const INLINE: &str = "OPENCODE_CONFIG_CONTENT";

pub struct Source {
    /// A path, or the name of the variable that holds a config.
    pub name: Arc<str>,
    pub kind: Kind,
}

#[derive(PartialEq)]
pub enum Kind {
    Json,
    /// A Markdown agent. One from a `mode` folder is always primary.
    Agent {
        name: String,
        is_mode: bool,
    },
}

pub fn find(workspace: &Workspace) -> Vec<Source> {
    let json = |name: &str| Source { name: name.into(), kind: Kind::Json };
    let file =
        |file: String| (workspace.machine.entry(&file) == Some(Entry::File)).then(|| json(&file));
    let files = |folder: &str| {
        FILE_NAMES.map(|name| file(path::resolve(folder, name))).into_iter().flatten()
    };
    let with_agents = |folder: &str| files(folder).chain(agents(workspace, folder));

    let global = global_folder(workspace);
    let mut sources: Vec<_> = with_agents(&global).collect();
    sources
        .extend(workspace.var("OPENCODE_CONFIG").and_then(|name| file(workspace.resolve(&name))));
    let above = folders_above(workspace)
        .into_iter()
        .filter(|&folder| folder != global && folder != MANAGED_FOLDER);
    sources.extend(above.flat_map(files));
    sources.extend(dot_folders(workspace).iter().flat_map(|folder| with_agents(folder)));
    sources.extend(workspace.var(INLINE).map(|_| json(INLINE)));
    sources.extend(with_agents(MANAGED_FOLDER));
    sources
}

/// The folders that hold agents, plugins and skills.
pub fn config_folders(workspace: &Workspace) -> Vec<String> {
    [vec![global_folder(workspace), MANAGED_FOLDER.into()], dot_folders(workspace)].concat()
}

/// The files and folders that the host loads as plugins with no entry in a config.
pub fn plugins(workspace: &Workspace) -> Vec<Origin> {
    let mut plugins = Vec::new();
    for folder in config_folders(workspace) {
        for parent in ["plugin", "plugins"].map(|kind| path::resolve(&folder, kind)) {
            let mut names = workspace.machine.files_below(&parent);
            names.iter_mut().for_each(|name| name.truncate(name.find('/').unwrap_or(name.len())));
            names.dedup();
            plugins.extend(
                names
                    .iter()
                    .map(|name| Origin { file: path::resolve(&parent, name).into(), line: 1 }),
            );
        }
    }
    plugins
}

/// Layers of V1 that V2 no longer reads.
pub fn unread(workspace: &Workspace) -> impl Iterator<Item = Note> {
    let file = path::resolve(&global_folder(workspace), "config.json");
    let file = workspace.machine.entry(&file).map(|_| file);
    let variable = workspace.var("OPENCODE_PERMISSION").map(|_| "OPENCODE_PERMISSION".to_owned());
    file.into_iter().chain(variable).map(|name| {
        Note::new(
            "skipped-file",
            &Origin { file: name.into(), line: 1 },
            "OpenCode V2 does not read this",
        )
    })
}

fn global_folder(workspace: &Workspace) -> String {
    let chosen = workspace.var("OPENCODE_CONFIG_DIR");
    chosen.map_or_else(|| workspace.config_folder(), |folder| workspace.resolve(&folder))
}

/// From `/` down to where the host starts: the git root is no boundary.
fn folders_above<'w>(workspace: &'w Workspace) -> Vec<&'w str> {
    let switch = ["OPENCODE_CONFIG_PROJECT_DISABLE", "OPENCODE_DISABLE_PROJECT_CONFIG"]
        .into_iter()
        .find(|name| workspace.machine.var(name).is_some());
    let is_off = switch.is_some_and(|name| workspace.flag(name))
        || [&global_folder(workspace), MANAGED_FOLDER].contains(&workspace.directory.as_str());
    let mut folders: Vec<_> = path::ancestors(&workspace.directory).filter(|_| !is_off).collect();
    folders.reverse();
    folders
}

fn dot_folders(workspace: &Workspace) -> Vec<String> {
    let global = global_folder(workspace);
    let folders =
        folders_above(workspace).into_iter().map(|folder| path::resolve(folder, ".opencode"));
    folders.filter(|folder| *folder != global && workspace.is_folder(folder)).collect()
}

fn agents(workspace: &Workspace, folder: &str) -> Vec<Source> {
    let mut agents = Vec::new();
    for kind in ["agent", "agents", "mode", "modes"] {
        let (parent, is_mode) = (path::resolve(folder, kind), kind.starts_with("mode"));
        let mut files = workspace.machine.files_below(&parent);
        files.sort();
        for file in files.iter().filter(|file| !(is_mode && file.contains('/'))) {
            agents.extend(file.strip_suffix(".md").map(|name| Source {
                name: path::resolve(&parent, file).into(),
                kind: Kind::Agent { name: name.into(), is_mode },
            }));
        }
    }
    agents
}

impl Source {
    fn text(&self, workspace: &Workspace) -> Result<String, Diagnostic> {
        match &*self.name {
            INLINE => Ok(workspace.var(INLINE).unwrap_or_default()),
            file => text_of(workspace, file),
        }
    }

    pub fn mentions(&self, workspace: &Workspace, word: &str) -> bool {
        self.text(workspace).is_ok_and(|text| text.contains(word))
    }

    /// The object that this source holds, or nothing if the host skips it.
    pub fn read(
        &self,
        workspace: &Workspace,
        notes: &mut Vec<Note>,
    ) -> Result<Option<Node>, Diagnostic> {
        match self.parse(workspace, notes) {
            Err(Error::Limit(error)) => Err(error),
            Err(Error::Syntax(cause)) => {
                notes.push(Note::skipped_file(&cause));
                Ok(None)
            }
            Ok(root) => Ok(root),
        }
    }

    /// The object that this source holds, unless it is blank.
    pub fn parse(
        &self,
        workspace: &Workspace,
        notes: &mut Vec<Note>,
    ) -> Result<Option<Node>, Error> {
        let text = self.text(workspace).map_err(Error::Limit)?;
        let origin = Origin { file: self.name.clone(), line: 1 };
        if self.kind != Kind::Json {
            return Ok(Some(Node {
                value: Value::Map(front_matter::parse(&self.name, &text, notes)?),
                origin,
            }));
        }
        if text.trim().is_empty() {
            return Ok(None);
        }
        let folder =
            if &*self.name == INLINE { &workspace.directory } else { path::parent(&self.name) };
        let mut unreadable = Vec::new();
        let mut attempt = |spell| {
            unreadable.clear();
            let as_empty = |name: &str, cause| {
                let message = format!("{cause}; the host takes it as empty");
                unreadable.push(Note::missing_file(&self.name, &text, name, message));
                String::new()
            };
            let text = substitute::variables(workspace, &self.name, &text, spell);
            let text = text
                .and_then(|text| substitute::files(workspace, &self.name, folder, &text, as_empty));
            jsonc::parse(&self.name, &text.map_err(Error::Limit)?)
        };
        // Variables go in as they are, and are escaped only if that breaks the JSON.
        let root = attempt(str::to_owned).or_else(|_| attempt(substitute::escape))?;
        notes.append(&mut unreadable);
        match root.value {
            Value::Map(_) => Ok(Some(root)),
            _ => {
                Err(Error::Syntax(Diagnostic::new(&root.origin, "a config must be a JSON object")))
            }
        }
    }
}
