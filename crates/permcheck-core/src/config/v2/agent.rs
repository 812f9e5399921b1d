//! One entry for an agent, in V2's form or in V1's. Any fault in it drops the whole entry.

use std::sync::Arc;

use super::rules::Reader;
use crate::Rule;
use crate::config::tree::{Map, Node, Value};
use crate::config::v1::{permission, schema};
use crate::config::{Diagnostic, Mode, Note};

/// Keys that both forms have.
const COMMON_KEYS: [&str; 7] =
    ["model", "variant", "description", "mode", "hidden", "color", "steps"];
const V2_KEYS: [&str; 4] = ["permissions", "request", "system", "disabled"];

/// Actions that take one effect in V1's form, and no map of patterns.
const WITHOUT_PATTERNS: [&str; 3] = ["question", "websearch", "doom_loop"];

pub struct Settings {
    pub rules: Arc<[Rule]>,
    pub is_disabled: bool,
    pub mode: Option<Mode>,
    pub is_hidden: Option<bool>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    V1,
    V2,
}

impl Form {
    /// Front matter is in V1's form if it has a key that V2 does not know, and none that only V2 knows.
    pub fn of_front_matter(keys: &Node) -> Form {
        let is_foreign = |(key, _): (&String, _)| !COMMON_KEYS.contains(&key.as_str());
        let is_v1 =
            keys.entries().any(is_foreign) && V2_KEYS.iter().all(|key| keys.get(key).is_none());
        if is_v1 { Form::V1 } else { Form::V2 }
    }
}

impl Reader<'_> {
    pub fn agent(&mut self, name: &str, entry: &Node, form: Form) -> Option<Settings> {
        let read = self.settings(name, entry, form);
        read.map_err(|cause| {
            let message = format!(
                "the host drops this whole entry for `{name}`, with all its rules: {}",
                cause.message
            );
            self.notes.push(Note::new("dropped-agent", &cause.origin, message).losing(entry));
        })
        .ok()
    }

    fn settings(&mut self, name: &str, entry: &Node, form: Form) -> Result<Settings, Diagnostic> {
        let keys = entry.as_map().ok_or_else(|| entry.mismatch(name, "an object"))?;
        let (ignored, wanted, switch) = match form {
            Form::V1 => (&["permissions", "constraints"][..], "permission", "disable"),
            Form::V2 => {
                (&["permission", "tools", "constraints", "disable"][..], "permissions", "disabled")
            }
        };
        for (key, node) in keys.iter().filter(|(key, _)| ignored.contains(&key.as_str())) {
            let wanted = if key == "disable" { switch } else { wanted };
            let message =
                format!("the host ignores `{key}` in this form of agent; write `{wanted}`");
            self.notes.push(Note::new("ignored-key", &node.origin, message));
        }
        self.notes.extend(Note::misspelt_keys(keys, &["permissions", "permission"]));
        let rules = match form {
            Form::V1 => self.map(&entry.with(Value::Map(v1_permission(keys)?))),
            Form::V2 => {
                keys.iter().try_for_each(|(key, node)| v2_setting(key, node))?;
                keys.get("permissions").map(|list| self.list(list)).unwrap_or_default()
            }
        };
        Ok(Settings {
            rules: rules.into_iter().collect::<Result<_, _>>()?,
            is_disabled: keys.get(switch).is_some_and(Node::is_true),
            mode: keys.get("mode").and_then(Mode::of),
            is_hidden: keys.get("hidden").map(Node::is_true),
        })
    }
}

/// An agent's `tools` with its `permission` over them: a key of the second replaces that of the first.
fn v1_permission(keys: &Map) -> Result<Map, Diagnostic> {
    keys.iter().try_for_each(|(key, node)| schema::agent_setting(key, node))?;
    schema::tools(keys)?;
    let mut merged = permission::from_tools(keys.get("tools"));
    let Some(written) = keys.get("permission") else { return Ok(merged) };
    if written.as_map().is_none() {
        written.effect("permission")?;
        merged.insert("*".into(), written.clone());
    }
    for (action, node) in written.entries() {
        if WITHOUT_PATTERNS.contains(&action.as_str()) {
            node.effect(action)?;
        }
        merged.insert(action.clone(), node.clone());
    }
    Ok(merged)
}

fn v2_setting(key: &str, node: &Node) -> Result<(), Diagnostic> {
    let is_model = |text: &str| {
        let (model, variant) = text.split_once('#').unwrap_or((text, "default"));
        let (provider, id) = model.split_once('/').unwrap_or_default();
        [provider, id, variant].iter().all(|part| !part.is_empty() && !part.contains('#'))
    };
    let is_text = |key| node.get(key).and_then(Node::as_text).is_some();
    let (valid, wanted) = match key {
        "description" | "mode" | "hidden" | "steps" => return schema::agent_setting(key, node),
        "model" => (
            node.as_text().is_some_and(is_model) || is_text("providerID") && is_text("model"),
            "\"provider/model\"",
        ),
        "system" => (node.as_text().is_some(), "text"),
        "request" => (node.as_map().is_some(), "an object"),
        "disabled" => (matches!(node.value, Value::Bool(_)), "true or false"),
        _ => return Ok(()),
    };
    if valid { Ok(()) } else { Err(node.mismatch(key, wanted)) }
}
