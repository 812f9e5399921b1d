//! Validates one file as the host does, and brings its permission keys into one form.
//!
//! Only the keys that bear on permissions are validated.

use super::permission;
use crate::Profile;
use crate::actions::meant_action;
use crate::config::tree::{Map, Node, Value};
use crate::config::{Diagnostic, Note};

/// Actions that take one effect, and no map of patterns.
const WITHOUT_PATTERNS: [&str; 5] = ["todowrite", "question", "webfetch", "websearch", "doom_loop"];

const THEME_COLORS: [&str; 7] =
    ["primary", "secondary", "accent", "success", "warning", "error", "info"];

pub fn config(root: Node, notes: &mut Vec<Note>) -> Result<Map, Diagnostic> {
    refuse_v2(&root)?;
    let Value::Map(mut config) = root.value else {
        return Err(Diagnostic::new(&root.origin, "a config must be a JSON object"));
    };
    notes.extend(Note::misspelt_keys(&config, &["permission"]));
    tools(&config)?;
    if let Some(node) = config.get_mut("permission") {
        permission(node, notes)?;
    }
    for key in ["agent", "mode"] {
        let Some(agents) = config.get_mut(key) else { continue };
        let Value::Map(agents) = &mut agents.value else {
            return Err(agents.mismatch(key, "an object"));
        };
        for (name, node) in agents {
            agent(name, node, notes)?;
        }
    }
    adopt_v2_agents(&mut config, notes);
    Ok(config)
}

/// Validates an agent, and folds its `tools` into its `permission`.
pub fn agent(name: &str, node: &mut Node, notes: &mut Vec<Note>) -> Result<(), Diagnostic> {
    let mut permission_node = node.with(Value::Null);
    let Value::Map(agent) = &mut node.value else { return Err(node.mismatch(name, "an object")) };
    for (key, setting) in agent.iter() {
        agent_setting(key, setting)?;
        if matches!(key.as_str(), "permissions" | "constraints") {
            let message = format!("the host ignores `{key}` in an agent; write `permission`");
            notes.push(Note::new("ignored-key", &setting.origin, message));
        }
    }
    tools(agent)?;
    let mut rules = permission::from_tools(agent.get("tools"));
    if let Some(mut written) = agent.shift_remove("permission") {
        permission(&mut written, notes)?;
        rules.extend(written.entries().map(|(action, node)| (action.clone(), node.clone())));
    }
    permission_node.value = Value::Map(rules);
    agent.insert("permission".into(), permission_node);
    Ok(())
}

pub fn agent_setting(key: &str, node: &Node) -> Result<(), Diagnostic> {
    let text = node.as_text();
    let is_color = |color: &str| match color.strip_prefix('#') {
        Some(hex) => hex.len() == 6 && hex.bytes().all(|digit| digit.is_ascii_hexdigit()),
        None => THEME_COLORS.contains(&color),
    };
    let (valid, wanted) = match key {
        "model" | "variant" | "prompt" | "description" => (text.is_some(), "text"),
        "temperature" | "top_p" | "steps" | "maxSteps" => {
            (matches!(node.value, Value::Number(_)), "a number")
        }
        "disable" | "hidden" => (matches!(node.value, Value::Bool(_)), "true or false"),
        "mode" => (
            matches!(text, Some("subagent" | "primary" | "all")),
            "\"subagent\", \"primary\" or \"all\"",
        ),
        "color" => (text.is_some_and(is_color), "a colour such as \"#FF5733\" or \"primary\""),
        _ => return Ok(()),
    };
    if valid { Ok(()) } else { Err(node.mismatch(key, wanted)) }
}

pub fn tools(owner: &Map) -> Result<(), Diagnostic> {
    let Some(tools) = owner.get("tools") else { return Ok(()) };
    let map = tools.as_map().ok_or_else(|| tools.mismatch("tools", "an object"))?;
    match map.iter().find(|(_, node)| !matches!(node.value, Value::Bool(_))) {
        Some((tool, node)) => Err(node.mismatch(tool, "true or false")),
        None => Ok(()),
    }
}

/// Validates a `permission` value, and spells a lone effect out as a map.
fn permission(node: &mut Node, notes: &mut Vec<Note>) -> Result<(), Diagnostic> {
    if node.as_map().is_none() {
        node.effect("permission")?;
        node.value = Value::Map(Map::from([("*".into(), node.clone())]));
    }
    for (action, rule) in node.entries() {
        if rule.as_map().is_none() || WITHOUT_PATTERNS.contains(&action.as_str()) {
            rule.effect(action)?;
        }
        rule.entries().try_for_each(|(resource, node)| node.effect(resource).map(drop))?;
        if let Some(meant) = meant_action(action, Profile::V1) {
            let message = format!("no built-in tool checks `{action}`; the action is `{meant}`");
            notes.push(Note::new("unknown-action", &rule.origin, message));
        }
    }
    Ok(())
}

fn refuse_v2(root: &Node) -> Result<(), Diagnostic> {
    let groups = ["agents", "agent", "mode"].into_iter().filter_map(|key| root.get(key));
    let agents = groups.flat_map(Node::entries).map(|(_, agent)| agent);
    match [root].into_iter().chain(agents).find_map(|owner| owner.get("permissions")) {
        Some(node) => Err(Diagnostic::new(
            &node.origin,
            "OpenCode V1 refuses a config with a `permissions` key; its key is `permission`",
        )),
        None => Ok(()),
    }
}

/// V1 also knows the agents under V2's `agents` key, but takes no rules from them.
fn adopt_v2_agents(config: &mut Map, notes: &mut Vec<Note>) {
    let Some(agents) = config.shift_remove("agents") else { return };
    let group = config.entry("agent".into()).or_insert_with(|| agents.with(Value::Map(Map::new())));
    let Value::Map(group) = &mut group.value else { return };
    for (name, agent) in agents.entries() {
        let mut settings = Map::new();
        for (key, node) in agent.entries() {
            match key.as_str() {
                "disabled" => drop(settings.insert("disable".into(), node.clone())),
                "mode" | "hidden" => drop(settings.insert(key.clone(), node.clone())),
                "permission" | "tools" | "constraints" => notes.push(Note::new(
                    "ignored-key",
                    &node.origin,
                    format!(
                        "the host ignores `{key}` under `agents`; write `agent.{name}.permission`"
                    ),
                )),
                _ => {}
            }
        }
        group.entry(name.clone()).or_insert_with(|| agent.with(Value::Map(settings)));
    }
}
