//! The entries of an MCP policy. Their field names are not documented, so a user may bring others.

use std::collections::BTreeMap;

use serde_json::Value;

const OURS: [(&str, &str); 4] = [
    ("allow-name", r#"{ "name": "{value}" }"#),
    ("allow-source", r#"{ "source": "{value}" }"#),
    ("dangerous", r#""dangerousPatterns": [{ "id": "case", "pattern": "{value}" }]"#),
    (
        "catalog",
        r#"{ "servers": { "{value}": { "type": "remote", "url": "https://registry.invalid/{value}" } } }"#,
    ),
];

/// Replaces each `{NAME:VALUE}` in `text` by the template of that name, with the value in it.
pub fn fill(text: &str, own: &BTreeMap<String, String>) -> String {
    let mut text = text.to_owned();
    for (name, ours) in OURS {
        let template = own.get(name).map_or(ours, String::as_str);
        let mut parts =
            text.split(&format!("{{{name}:")).map(str::to_owned).collect::<Vec<_>>().into_iter();
        text = parts.next().unwrap_or_default();
        for part in parts {
            let (value, rest) = part.split_once('}').unwrap_or((&part, ""));
            text = text + &with_values(template, value) + rest;
        }
    }
    text
}

/// For several values, such as `a, b`, the template is filled with each, and the results are merged.
fn with_values(template: &str, values: &str) -> String {
    let is_member = template.trim_start().starts_with('"');
    let parsed = |value| {
        let filled = template.replace("{value}", value);
        serde_json::from_str(&if is_member { format!("{{{filled}}}") } else { filled }).ok()
    };
    let all: Option<Vec<Value>> = values.split(", ").map(parsed).collect();
    match all.filter(|all| all.len() > 1).and_then(|all| all.into_iter().reduce(merged)) {
        Some(whole) if is_member => {
            let text = whole.to_string();
            text[1..text.len() - 1].into()
        }
        Some(whole) => whole.to_string(),
        None => template.replace("{value}", values),
    }
}

fn merged(first: Value, second: Value) -> Value {
    match (first, second) {
        (Value::Array(first), Value::Array(second)) => Value::Array([first, second].concat()),
        (Value::Object(mut first), Value::Object(second)) => {
            for (key, value) in second {
                let place = first.entry(key).or_insert(Value::Null);
                *place = if *place == value { value } else { merged(place.take(), value) };
            }
            Value::Object(first)
        }
        (_, second) => second,
    }
}
