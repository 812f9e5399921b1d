//! OpenCode V1: `permission` maps, deep-merged over the layers.

mod defaults;
mod layers;
pub(super) mod permission;
mod references;
pub(super) mod schema;

use std::sync::Arc;

use indexmap::IndexMap;

use super::tree::Node;
use super::{Agent, Delegation, Diagnostic, Mode, Note, Policy, skills};
use crate::machine::Workspace;
use crate::{Effect, Profile, Rule};
use layers::Layers;

pub fn load(workspace: &Workspace, profile: Profile) -> Result<Policy, Diagnostic> {
    let layers = Layers::read(workspace, profile)?;
    let rules_of = |permission| Arc::from(permission::rules(permission, workspace, &layers));
    let shared: Arc<[Rule]> = rules_of(layers.merged.get("permission"));

    let skills = skills::folders(workspace, &layers.folders, layers.merged.get("skills"));
    let referenced = references::folders(workspace, &layers.merged);
    let open_folders = defaults::open_folders(workspace, [&skills[..], &referenced].concat());
    let base: Arc<[Rule]> = defaults::base(&open_folders, profile).into();
    let mut parts: IndexMap<&str, Vec<Arc<[Rule]>>> = IndexMap::new();
    for (name, own) in defaults::agents(workspace, &open_folders, profile) {
        parts.insert(name, vec![base.clone(), own.into(), shared.clone()]);
    }
    let configured = layers.merged.get("agent");
    for (name, agent) in configured.into_iter().flat_map(Node::entries) {
        if agent.get("disable").is_some_and(Node::is_true) {
            parts.shift_remove(name.as_str());
        } else {
            let parts = parts.entry(name).or_insert_with(|| vec![base.clone(), shared.clone()]);
            parts.push(rules_of(agent.get("permission")));
        }
    }

    let agent_setting = |name: &str, key| configured?.get(name)?.get(key);
    let mode =
        |name: &str| agent_setting(name, "mode").and_then(Mode::of).unwrap_or(defaults::mode(name));
    let is_primary = |name: &&str| {
        let is_hidden = agent_setting(name, "hidden");
        mode(name) != Mode::Subagent
            && !is_hidden.map_or(defaults::HIDDEN.contains(name), Node::is_true)
    };
    let chosen = layers.merged.get("default_agent");
    let default_agent =
        chosen.and_then(Node::as_text).or_else(|| parts.keys().copied().find(is_primary));
    let default_agent = default_agent.unwrap_or("default");
    let mut notes = layers.notes.clone();
    if let Some(cause) = chosen.or(configured).filter(|_| !parts.contains_key(default_agent)) {
        let message = "no session can start unless a plugin adds the default agent; \
            it is taken to have no rules of its own";
        notes.push(Note::new("missing-agent", &cause.origin, message));
        parts.insert(default_agent, vec![base, shared.clone()]);
    }

    // Long tool output is saved to a folder, which stays readable unless denied by its exact name.
    let output = Rule::new("external_directory", &open_folders[0], Effect::Allow);
    let denies_output = |rule: &Rule| {
        (&rule.action, &rule.resource, rule.effect)
            == (&output.action, &output.resource, Effect::Deny)
    };
    let agents = parts.into_iter().map(|(name, mut parts)| {
        if !parts.iter().any(|part| part.iter().any(denies_output)) {
            parts.push([output.clone()].into());
        }
        (name.to_owned(), Agent::new(name, parts, profile).with_mode(mode(name)))
    });
    let agents: IndexMap<_, _> = agents.collect();

    require_files_of_rules(&agents, &notes)?;

    let setting = |key| layers.merged.get(key);
    let primary_tools = setting("experimental").and_then(|settings| settings.get("primary_tools"));
    let servers = setting("mcp").into_iter().flat_map(Node::entries);
    Ok(Policy {
        default_agent: default_agent.into(),
        agents,
        shared,
        delegation: Delegation::new(setting("subagent_depth"), primary_tools),
        servers: servers.map(|(name, _)| name.clone()).collect(),
        skills,
        sources: layers.sources,
        notes,
        custom_tools: layers.custom_tools,
        extensions: layers.extensions,
        ..Policy::empty(profile)
    })
}

/// A `{file:}` that cannot be read stays as it was written, which will not do in a rule.
fn require_files_of_rules(
    agents: &IndexMap<String, Agent>,
    notes: &[Note],
) -> Result<(), Diagnostic> {
    let is_unfilled =
        |rule: &&Rule| rule.action.contains("{file:") || rule.resource.contains("{file:");
    for Note { diagnostic, .. } in notes.iter().filter(|note| note.code == "missing-file") {
        let mut unfilled = agents.values().flat_map(Agent::rules).filter(is_unfilled);
        if unfilled.any(|rule| rule.origin.as_ref() == Some(&diagnostic.origin)) {
            return Err(diagnostic.clone());
        }
    }
    Ok(())
}
