//! Config files, read as the host reads them, and compiled to one rule list per agent.

mod agent;
mod delegation;
mod deny_first;
mod diagnostic;
mod front_matter;
mod jsonc;
mod skills;
mod substitute;
mod tree;
mod v1;
mod v2;

use std::sync::Arc;

use indexmap::IndexMap;

pub use agent::{Agent, Mode};
pub use delegation::Delegation;
pub use diagnostic::{Diagnostic, Note};
pub(crate) use jsonc::OPTIONS as JSONC;
pub use v2::Vetoes;

use crate::audit::Event;
use crate::limits::RULES;
use crate::machine::Workspace;
use crate::rules::Origin;
use crate::{Dialect, Profile, Rule};

const FILE_NAMES: [&str; 2] = ["opencode.json", "opencode.jsonc"];

const MANAGED_FOLDER: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/opencode"
} else {
    "/etc/opencode"
};

fn text_of(workspace: &Workspace, file: &str) -> Result<String, Diagnostic> {
    let text = workspace.machine.read(file).map_err(|cause| Diagnostic::at(file, 1, cause))?;
    Ok(text.strip_prefix('\u{feff}').map(str::to_owned).unwrap_or(text))
}

/// Everything about permissions that the host takes from its config.
#[derive(Clone, Debug)]
pub struct Policy {
    pub profile: Profile,
    pub agents: IndexMap<String, Agent>,
    pub default_agent: String,
    /// The top-level rules of all layers, which every agent has before its own.
    pub shared: Arc<[Rule]>,
    pub delegation: Delegation,
    /// The files and variables that were read, lowest precedence first.
    pub sources: Vec<Arc<str>>,
    pub notes: Vec<Note>,
    /// The names of files in `tool/` and `tools/` folders, each of which defines custom tools.
    pub custom_tools: Vec<String>,
    /// The names of the configured MCP servers.
    pub servers: Vec<String>,
    /// The folder of each installed skill.
    pub skills: Vec<String>,
    /// Entries that make the host start other programs: plugins and MCP servers.
    pub extensions: Vec<Origin>,
    /// V2's `policies`, which deny whatever an agent's rules, a person or a plugin allow.
    pub vetoes: Vetoes,
    /// The events that the deny-first dialect logs. Absent in the dialects that have no such log.
    pub audited: Option<Vec<Event>>,
}

/// The profile of the release that only can read this config: V2's, if it has a list of `permissions`
/// or `policies`. A deny-first config is an error, since no release reads it.
pub fn required_profile(workspace: &Workspace) -> Result<Option<Profile>, Diagnostic> {
    let lists = v2::own_lists(workspace);
    let mut rules = lists.iter().flat_map(tree::Node::items);
    if let Some(rule) = rules.find(|rule| deny_first::is_rule(rule)) {
        let message = "this rule is in the deny-first dialect, which no OpenCode release reads: \
            V1 refuses the file, and V2 drops such rules. \
            To evaluate it as that dialect describes, give `--profile deny-first`";
        return Err(Diagnostic::new(&rule.origin, message));
    }
    Ok((!lists.is_empty()).then_some(Profile::OPENCODE_2_2))
}

impl Policy {
    /// Reads every layer of config. An error is one that stops the host too.
    pub fn load(workspace: &Workspace, profile: Profile) -> Result<Policy, Diagnostic> {
        let policy = Policy::load_without_secrets(workspace, profile)?;
        match policy.notes.iter().find(|note| note.code == "missing-file") {
            Some(note) if profile.dialect() == Dialect::V1 => Err(note.diagnostic.clone()),
            _ => Ok(policy),
        }
    }

    /// As [`Policy::load`], but a missing `{file:}` that no rule needs is only a note. A checkout
    /// lacks the files that hold keys, and its rules are the same without them.
    pub fn load_without_secrets(
        workspace: &Workspace,
        profile: Profile,
    ) -> Result<Policy, Diagnostic> {
        if profile.hook_host().is_some() {
            let message =
                format!("the profile {profile} is for hooks, and has no permission rules");
            return Err(Diagnostic::at(&workspace.directory, 1, message));
        }
        let policy = match profile.dialect() {
            Dialect::V1 => v1::load(workspace, profile),
            Dialect::V2 => v2::load(workspace, profile),
            Dialect::DenyFirst => deny_first::load(workspace, profile),
        }?;
        let is_long =
            |agent: &&Agent| agent.parts.iter().map(|part| part.len()).sum::<usize>() > RULES;
        let written =
            |agent: &Agent| agent.rules().filter_map(|rule| rule.origin.clone()).nth(RULES);
        match policy.agents.values().filter(is_long).find_map(written) {
            Some(origin) => Err(Diagnostic::new(&origin, format!("more than {RULES} rules"))),
            None => Ok(policy),
        }
    }

    fn empty(profile: Profile) -> Policy {
        Policy {
            profile,
            agents: IndexMap::new(),
            default_agent: String::new(),
            shared: Arc::new([]),
            delegation: Delegation::default(),
            sources: Vec::new(),
            notes: Vec::new(),
            custom_tools: Vec::new(),
            servers: Vec::new(),
            skills: Vec::new(),
            extensions: Vec::new(),
            vetoes: Vetoes::new(Vec::new(), profile),
            audited: None,
        }
    }

    /// Where in the list of `agent` the [shared](Policy::shared) rules end, and its own begin.
    pub fn own_rules_start(&self, agent: &Agent) -> usize {
        let shared = agent.parts.iter().position(|part| Arc::ptr_eq(part, &self.shared));
        shared.map_or(0, |shared| agent.parts[..=shared].iter().map(|part| part.len()).sum())
    }

    /// The agent of that name, or the default one.
    pub fn agent(&self, name: Option<&str>) -> Result<&Agent, String> {
        let name = name.unwrap_or(&self.default_agent);
        self.agents.get(name).ok_or_else(|| {
            let known: Vec<_> = self.agents.keys().map(String::as_str).collect();
            format!("no agent is named {name:?}; the agents are {}", known.join(", "))
        })
    }
}
