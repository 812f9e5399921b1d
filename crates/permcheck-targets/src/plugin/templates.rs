//! The entries of an MCP policy. Their field names are not documented, so a user may bring others.

use std::collections::BTreeMap;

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

/// For several values, such as `a, b`, the entry of the template's list is repeated.
fn with_values(template: &str, values: &str) -> String {
    let Some((start, end)) =
        template.find('[').zip(template.rfind(']')).filter(|_| values.contains(", "))
    else {
        return template.replace("{value}", values);
    };
    let entries =
        values.split(", ").map(|value| template[start + 1..end].replace("{value}", value));
    [&template[..=start], &Vec::from_iter(entries).join(", "), &template[end..]].concat()
}
