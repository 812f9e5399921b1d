//! Config files, read as the host reads them, and compiled to one rule list per agent.

mod deny_first;
mod diagnostic;
mod front_matter;
mod jsonc;
mod substitute;
mod tree;
mod v1;
mod v2;

use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;

pub use diagnostic::{Diagnostic, Note};
pub(crate) use jsonc::OPTIONS as JSONC;
pub use v2::Vetoes;

use crate::audit::Event;
use crate::limits::RULES;
use crate::machine::Workspace;
use crate::rules::Origin;
use crate::{Dialect, Profile, Rule, Ruleset, tools};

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
    /// The files and variables that were read, lowest precedence first.
    pub sources: Vec<Arc<str>>,
    pub notes: Vec<Note>,
    /// The names of files in `tool/` and `tools/` folders, each of which defines custom tools.
    pub custom_tools: Vec<String>,
    /// Entries that make the host start other programs: plugins and MCP servers.
    pub extensions: Vec<Origin>,
    /// V2's `policies`, which deny whatever an agent's rules, a person or a plugin allow.
    pub vetoes: Vetoes,
    /// The events that the deny-first dialect logs. Absent in the dialects that have no such log.
    pub audited: Option<Vec<Event>>,
}

/// The profile of the release that this config is written for: V2's if it has a `permissions` list.
/// A deny-first config is an error, since no release reads it.
pub fn released_profile(workspace: &Workspace) -> Result<Profile, Diagnostic> {
    let lists = v2::permission_lists(workspace);
    if let Some(rule) =
        lists.iter().flat_map(tree::Node::items).find(|rule| deny_first::is_rule(rule))
    {
        let message = "this rule is in the deny-first dialect, which no OpenCode release reads: \
            V1 refuses the file, and V2 drops such rules. \
            To evaluate it as that dialect describes, give `--profile deny-first`";
        return Err(Diagnostic::new(&rule.origin, message));
    }
    Ok(if lists.is_empty() { Profile::OPENCODE_1_19 } else { Profile::OPENCODE_2_2 })
}

impl Policy {
    /// Reads every layer of config. An error is one that stops the host too.
    pub fn load(workspace: &Workspace, profile: Profile) -> Result<Policy, Diagnostic> {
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
        let (agents, default_agent, sources, notes, custom_tools, extensions) = Default::default();
        let (vetoes, audited) = (Vetoes::new(Vec::new(), Vec::new(), profile), None);
        Policy {
            profile,
            agents,
            default_agent,
            sources,
            notes,
            custom_tools,
            extensions,
            vetoes,
            audited,
        }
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

#[derive(Clone, Debug)]
pub struct Agent {
    pub name: String,
    profile: Profile,
    /// Runs of rules, in order. Agents share the long ones, and few are ever compiled.
    parts: Vec<Arc<[Rule]>>,
    /// Clones share it, so that each session does not compile the rules again.
    ruleset: Arc<OnceLock<Ruleset>>,
}

impl Agent {
    fn new(name: &str, parts: Vec<Arc<[Rule]>>, profile: Profile) -> Agent {
        Agent { name: name.into(), profile, parts, ruleset: Arc::default() }
    }

    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.parts.iter().flat_map(|part| part.iter())
    }

    pub fn ruleset(&self) -> &Ruleset {
        self.ruleset.get_or_init(|| Ruleset::new(self.rules().cloned().collect(), self.profile))
    }

    /// The rule that keeps `tool` from being offered to the model at all, if there is one.
    pub fn hiding_rule(&self, tool: &str) -> Option<&Rule> {
        match self.profile.dialect() {
            Dialect::V1 => tools::hiding_rule(self.ruleset(), tool),
            Dialect::V2 => tools::hiding_rule(self.ruleset(), tools::v2_action(tool)),
            Dialect::DenyFirst => None,
        }
    }

    /// This agent in a session that has rules of its own, which follow the agent's.
    pub fn in_session(&self, rules: &[Rule]) -> Agent {
        if rules.is_empty() {
            return self.clone();
        }
        let parts = self.parts.iter().cloned().chain([rules.into()]).collect();
        Agent::new(&self.name, parts, self.profile)
    }
}
