//! OpenCode V2: `permissions` lists, joined over the layers.
//!
//! V2 refuses no config. It drops what it cannot read, and each such loss is a [`Note`].

mod agent;
mod defaults;
mod document;
mod rules;
pub(super) mod sources;
mod vetoes;

use std::sync::Arc;

use indexmap::IndexMap;

pub use vetoes::Vetoes;

use super::tree::Node;
use super::{Agent, Delegation, Diagnostic, Mode, Note, Policy, skills};
use crate::machine::Workspace;
use crate::{Effect, Profile, Rule};
use agent::Settings;
use document::Document;

/// The built-in plugin that gives agents the rules of the config.
const RULES_PLUGIN: &str = "opencode.config.agent";

/// An agent while the layers are applied to it.
struct Draft {
    parts: Vec<Arc<[Rule]>>,
    mode: Mode,
    is_hidden: bool,
}

pub fn load(workspace: &Workspace, profile: Profile) -> Result<Policy, Diagnostic> {
    let mut policy = Policy::empty(profile);
    let mut documents = Vec::new();
    let found = sources::find(workspace);
    for source in &found {
        if let Some(root) = source.read(workspace, &mut policy.notes)? {
            policy.sources.push(root.origin.file.clone());
            documents.push(Document::new(source, &root, workspace, profile, &mut policy.notes));
        }
    }
    policy.notes.extend(sources::unread(workspace));
    policy.extensions = sources::plugins(workspace);
    policy.extensions.extend(documents.iter().flat_map(Document::extensions));
    policy.vetoes = Vetoes::of(&documents, profile);
    let servers = documents.iter().flat_map(|document| &document.servers);
    policy.servers = servers.map(|(name, _)| name.clone()).collect();
    let listed_skills = documents.iter().filter_map(|document| document.skills.as_ref());
    policy.skills = skills::folders(workspace, &sources::config_folders(workspace), listed_skills);
    // The last `experimental` replaces the earlier ones whole.
    let experimental = documents.iter().rev().find_map(|document| document.experimental.as_ref());
    let depth_limit = experimental.and_then(|settings| settings.get("subagent_depth"));
    policy.delegation = Delegation::new(depth_limit, None);

    if let Some(switch) = switched_off(&documents) {
        let message = format!(
            "this switches off `{RULES_PLUGIN}`, and with it every rule and agent of every config"
        );
        policy.notes.push(Note::new("disabled-rules", &switch.origin, message));
        documents.clear();
    }
    policy.shared = documents.iter().flat_map(|document| &document.rules).cloned().collect();
    let drafts = drafts(&documents, &policy.shared, workspace);

    let can_start = |name: &&str| {
        drafts.get(*name).is_some_and(|draft| draft.mode != Mode::Subagent && !draft.is_hidden)
    };
    let chosen = documents.iter().rev().find_map(|document| document.default_agent.as_ref());
    let candidates = chosen
        .and_then(Node::as_text)
        .into_iter()
        .chain(drafts.keys().copied().filter(|&name| name == "build"));
    policy.default_agent =
        candidates.chain(drafts.keys().copied()).find(can_start).unwrap_or("build").into();
    if let Some(chosen) = chosen.filter(|chosen| chosen.as_text() != Some(&policy.default_agent)) {
        let message = format!(
            "no session can start with this agent, so the host takes `{}`",
            policy.default_agent
        );
        policy.notes.push(Note::new("missing-agent", &chosen.origin, message));
    }

    let last: Arc<[Rule]> = defaults::last().into();
    for (name, Draft { mut parts, mode, .. }) in drafts {
        parts.push(last.clone());
        policy.agents.insert(name.into(), Agent::new(name, parts, profile).with_mode(mode));
    }
    if !policy.agents.contains_key(&policy.default_agent) {
        // The host denies everything to an agent that it does not know.
        let agent = Agent::new(
            &policy.default_agent,
            vec![Rule::whole(&["*"], Effect::Deny).into()],
            profile,
        );
        policy.agents.insert(agent.name.clone(), agent);
    }
    Ok(policy)
}

/// Each agent has the base, its built-in rules, the top-level rules of all layers, and then its own.
fn drafts<'d>(
    documents: &'d [Document],
    shared: &Arc<[Rule]>,
    workspace: &Workspace,
) -> IndexMap<&'d str, Draft> {
    let base: Arc<[Rule]> = defaults::base().into();
    let mut drafts = IndexMap::new();
    for (name, own) in defaults::agents(workspace) {
        let parts = vec![base.clone(), own.into(), shared.clone()];
        let mode = if defaults::SUBAGENTS.contains(&name) { Mode::Subagent } else { Mode::Primary };
        drafts.insert(name, Draft { parts, mode, is_hidden: defaults::HIDDEN.contains(&name) });
    }
    for (name, settings) in documents.iter().flat_map(|document| &document.agents) {
        let Settings { rules, is_disabled, mode, is_hidden } = settings;
        if *is_disabled {
            drafts.shift_remove(name.as_str());
            continue;
        }
        let draft = drafts.entry(name).or_insert_with(|| Draft {
            parts: vec![base.clone(), shared.clone()],
            mode: Mode::Primary,
            is_hidden: false,
        });
        draft.parts.push(rules.clone());
        draft.mode = mode.unwrap_or(draft.mode);
        draft.is_hidden = is_hidden.unwrap_or(draft.is_hidden);
    }
    drafts
}

/// The entry of `plugins` that has the last word on [`RULES_PLUGIN`], if it removes it.
fn switched_off(documents: &[Document]) -> Option<&Node> {
    let selects = |selector: &str| match selector.strip_suffix('*') {
        Some(prefix) => {
            (prefix.is_empty() || prefix.ends_with('.')) && RULES_PLUGIN.starts_with(prefix)
        }
        None => selector == RULES_PLUGIN,
    };
    let entries = documents.iter().flat_map(|document| &document.plugins);
    let mut entries = entries.filter_map(|entry| Some((entry, entry.as_text()?)));
    let (entry, text) =
        entries.rfind(|(_, text)| selects(text.strip_prefix('-').unwrap_or(text)))?;
    text.starts_with('-').then_some(entry)
}

/// Every list of `permissions`, at top level or in an agent, and of top-level `policies`.
pub fn own_lists(workspace: &Workspace) -> Vec<Node> {
    let mut lists = Vec::new();
    for source in sources::find(workspace) {
        if !["permissions", "policies"].iter().any(|key| source.mentions(workspace, key)) {
            continue;
        }
        // Whoever then loads the config reports what is wrong with it.
        let Ok(Some(root)) = source.read(workspace, &mut Vec::new()) else { continue };
        let groups = ["agents", "agent", "mode"].into_iter().filter_map(|key| root.get(key));
        let agents = groups.flat_map(Node::entries).map(|(_, agent)| agent);
        let owners = [&root].into_iter().chain(agents);
        let found = owners.filter_map(|owner| owner.get("permissions")).chain(root.get("policies"));
        lists.extend(found.filter(|node| node.is_list()).cloned());
    }
    lists
}
