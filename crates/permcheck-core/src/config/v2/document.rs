//! What one layer of config says about permissions.

use indexmap::IndexMap;

use super::agent::{Form, Settings};
use super::rules::Reader;
use super::sources::{Kind, Source};
use super::vetoes;
use crate::config::tree::Node;
use crate::config::{MANAGED_FOLDER, Mode, Note};
use crate::machine::{Workspace, path};
use crate::rules::Origin;
use crate::{Profile, Rule};

/// Keys of the deny-first dialect.
const FOREIGN_KEYS: [&str; 2] = ["agentRouting", "audit"];

#[derive(Default)]
pub struct Document {
    pub rules: Vec<Rule>,
    pub agents: IndexMap<String, Settings>,
    pub default_agent: Option<Node>,
    pub experimental: Option<Node>,
    pub skills: Option<Node>,
    pub statements: Vec<Rule>,
    pub is_managed: bool,
    pub plugins: Vec<Node>,
    pub servers: Vec<(String, Origin)>,
}

impl Document {
    pub fn new(
        source: &Source,
        root: &Node,
        workspace: &Workspace,
        profile: Profile,
        notes: &mut Vec<Note>,
    ) -> Document {
        let mut reader = Reader { workspace, profile, notes };
        let mut document = Document {
            is_managed: path::contains(MANAGED_FOLDER, &source.name),
            ..Document::default()
        };
        match &source.kind {
            Kind::Json => document.read_json(root, &mut reader),
            Kind::Agent { name, is_mode } => {
                let settings = reader.agent(name, root, Form::of_front_matter(root));
                document.add_agent(name, settings, *is_mode);
            }
        }
        document
    }

    fn read_json(&mut self, root: &Node, reader: &mut Reader) {
        let wanted = ["permissions", "permission", "policies"];
        reader
            .notes
            .extend(root.as_map().into_iter().flat_map(|keys| Note::misspelt_keys(keys, &wanted)));
        for (key, node) in root.entries().filter(|(key, _)| FOREIGN_KEYS.contains(&key.as_str())) {
            reader.notes.push(Note::new(
                "ignored-key",
                &node.origin,
                format!("the host ignores the unknown key `{key}`"),
            ));
        }

        // V1's keys come first, wherever in the file they stand.
        let mut rules = Vec::new();
        rules.extend(root.get("tools").into_iter().flat_map(|node| reader.tools(node)));
        rules.extend(root.get("permission").into_iter().flat_map(|node| reader.map(node)));
        rules.extend(root.get("permissions").into_iter().flat_map(|node| reader.list(node)));
        self.rules = reader.sound(rules);

        let lists =
            [root.get("experimental").and_then(|node| node.get("policies")), root.get("policies")];
        self.statements =
            reader.sound(lists.into_iter().flatten().flat_map(vetoes::statements).collect());

        self.read_agents(root, reader);
        self.experimental = root.get("experimental").cloned();
        self.skills = root.get("skills").cloned();
        self.default_agent =
            root.get("default_agent").filter(|node| node.as_text().is_some()).cloned();
        let plugins = ["plugin", "plugins"].into_iter().filter_map(|key| root.get(key));
        self.plugins = plugins.flat_map(Node::items).cloned().collect();
        let mcp = root.get("mcp");
        let groups = mcp.into_iter().chain(mcp.and_then(|mcp| mcp.get("servers")));
        let servers =
            groups.flat_map(Node::entries).filter(|(_, server)| server.get("type").is_some());
        self.servers =
            servers.map(|(name, server)| (name.clone(), server.origin.clone())).collect();
    }

    /// Within one file, an entry under a later of these keys replaces the earlier one whole.
    fn read_agents(&mut self, root: &Node, reader: &mut Reader) {
        let mut entries = IndexMap::new();
        for (key, form) in [("agent", Form::V1), ("mode", Form::V1), ("agents", Form::V2)] {
            let Some(group) = root.get(key) else { continue };
            if group.as_map().is_none() {
                let message =
                    format!("the host drops this: {}", group.mismatch(key, "an object").message);
                reader.notes.push(Note::new("dropped-agent", &group.origin, message).losing(group));
            }
            for (name, entry) in group.entries() {
                let settings = reader.agent(name, entry, form);
                if settings.is_some()
                    && let Some(replaced) = entries.insert(name, entry)
                {
                    let message =
                        format!("the host drops this whole entry, as `{key}.{name}` replaces it");
                    let note = Note::new("dropped-agent", &replaced.origin, message);
                    reader.notes.push(note.losing(replaced));
                }
                self.add_agent(name, settings, key == "mode");
            }
        }
    }

    fn add_agent(&mut self, name: &str, settings: Option<Settings>, is_mode: bool) {
        let Some(mut settings) = settings else { return };
        if is_mode {
            settings.mode = Some(Mode::Primary);
        }
        self.agents.insert(name.into(), settings);
    }

    /// The entries that make the host start other programs. One with a `-` only removes a plugin.
    pub fn extensions(&self) -> impl Iterator<Item = Origin> {
        let loaded = self
            .plugins
            .iter()
            .filter(|entry| !entry.as_text().is_some_and(|text| text.starts_with('-')));
        loaded
            .map(|entry| &entry.origin)
            .chain(self.servers.iter().map(|(_, origin)| origin))
            .cloned()
    }
}
