//! The settings of an agent other than its rules, under the keys that V2 has for them.
//!
//! An agent's entry is read in one form only, so with its rules all of it must move to V2's.

use super::file::MapChanges;
use super::rule_list::V1_KEYS;
use crate::document::{Document, Edits, Item, Syntax, Value, quoted};

const RENAMED: [(&str, &str); 3] =
    [("prompt", "system"), ("disable", "disabled"), ("maxSteps", "steps")];

/// Keys that stay where they are. V1 sends any key that it does not know to the model's provider.
const UNCHANGED: [&str; 8] =
    ["model", "variant", "description", "mode", "hidden", "color", "steps", "name"];

/// Keys that V1 gives no meaning, and V2 would.
const NEW_IN_V2: [&str; 4] = ["permissions", "system", "disabled", "request"];

/// Returns a remark for each setting that V2 cannot have.
pub fn convert<'d>(
    agent: &'d Item,
    edits: &mut Edits<'d>,
    map: &mut MapChanges<'d>,
) -> Vec<String> {
    let (document, mut remarks) = (edits.document, Vec::new());
    let mut for_provider = Vec::new();
    for member in agent.children().iter().filter(|member| !V1_KEYS.contains(&member.name())) {
        let (name, key) = (member.name(), member.key.as_ref().expect("a member has a key"));
        let renamed = RENAMED.iter().find(|(old, _)| *old == name).map(|(_, new)| *new);
        let is_unusable = NEW_IN_V2.contains(&name)
            || name == "maxSteps" && agent.get("steps").is_some()
            || name == "model" && !member.text().is_some_and(names_provider);
        if is_unusable {
            remarks.push(format!("`{name}` would not mean the same to V2, and is now a comment"));
            map.comment_out(member);
        } else if let Some(new) = renamed {
            edits.replace(key.span.clone(), key_text(document, new));
        } else if !UNCHANGED.contains(&name) && !matches!(member.value, Value::Unparsed) {
            for_provider.push(member);
        }
    }
    if let Some((first, others)) = for_provider.split_first() {
        edits.replace(first.span.clone(), request(document, &for_provider));
        map.removed.extend(others);
    }
    // Front matter may keep the variant apart.
    if let (Some(model), Some(variant), Syntax::Json) =
        (agent.get("model"), agent.get("variant"), document.syntax)
        && let Some((name, kind)) =
            model.text().filter(|name| names_provider(name)).zip(variant.text())
        && !kind.is_empty()
    {
        edits.replace(model.value_span.clone(), quoted(&format!("{name}#{kind}")));
        map.removed.push(variant);
    }
    remarks
}

/// V2 drops the whole agent for a model without one. A variable may hold it.
fn names_provider(model: &str) -> bool {
    let parts = model.split_once('/');
    parts.is_some_and(|(provider, id)| !provider.is_empty() && !id.is_empty())
        || model.starts_with("{env:")
        || model.starts_with("{file:")
}

pub fn key_text(document: &Document, key: &str) -> String {
    if document.syntax == Syntax::Json { quoted(key) } else { key.into() }
}

/// `request.body`, with these members and those inside `options`.
fn request(document: &Document, members: &[&Item]) -> String {
    let (mut parts, mut comments) = (Vec::new(), Vec::new());
    for &member in members {
        if member.name() == "options" && member.is_map() {
            let is_outside =
                |start: &usize| member.children().iter().all(|option| !option.span.contains(start));
            let between =
                document.comments_in(&member.span).iter().filter(|span| is_outside(&span.start));
            comments.extend(between.map(|span| document.slice(span)));
            parts.extend(member.children());
        } else {
            parts.push(member);
        }
    }
    let line_end = document.line_end();
    let indent = document.indent_at(members[0].span.start);
    let comments: String =
        comments.iter().map(|comment| format!("{comment}{line_end}{indent}")).collect();
    if document.syntax == Syntax::Json {
        let parts: Vec<_> = parts.iter().map(|part| document.slice(&part.span)).collect();
        return format!(r#"{comments}"request": {{ "body": {{ {} }} }}"#, parts.join(", "));
    }
    let empty = if parts.is_empty() { " {}" } else { "" };
    let mut text = format!("{comments}request:{line_end}  body:{empty}");
    for part in parts {
        let own_indent = document.indent_at(part.span.start);
        for line in document.slice(&part.span).lines() {
            text.extend([line_end, "    ", line.strip_prefix(own_indent).unwrap_or(line)]);
        }
    }
    text
}
