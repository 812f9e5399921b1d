//! The entries of an MCP policy. Their field names are not documented, so a user may bring others.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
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
pub fn fill(text: &str, own: &BTreeMap<String, String>) -> Result<String> {
    let mut text = text.to_owned();
    for (name, ours) in OURS {
        let template = own.get(name).map_or(ours, String::as_str);
        let mut parts =
            text.split(&format!("{{{name}:")).map(str::to_owned).collect::<Vec<_>>().into_iter();
        text = parts.next().unwrap_or_default();
        for part in parts {
            let (values, rest) = part.split_once('}').unwrap_or((&part, ""));
            let filled = with_values(template, values)
                .with_context(|| format!("the template `{name}` is not JSON"))?;
            text = text + &filled + rest;
        }
    }
    Ok(text)
}

/// For several values, such as `a, b`, the template is filled with each, and the results are merged.
fn with_values(template: &str, values: &str) -> Result<String> {
    if !values.contains(", ") {
        return Ok(template.replace("{value}", values));
    }
    let parse = |text: &str| jsonc_parser::parse_to_serde_value::<Value>(text, &Default::default());
    let (mut whole, mut is_member) = (Value::Null, false);
    for value in values.split(", ") {
        let filled = template.replace("{value}", value);
        let as_member = parse(&format!("{{{filled}\n}}"));
        is_member = as_member.is_ok();
        whole = merged(whole, as_member.or_else(|_| parse(&filled))?);
    }
    let text = whole.to_string();
    Ok(if is_member { text[1..text.len() - 1].into() } else { text })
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

#[cfg(test)]
mod tests {
    use super::*;

    fn filled(name: &str, template: &str) -> Result<String> {
        fill(&format!("{{{name}:a, b}}"), &[(name.into(), template.into())].into())
    }

    #[test]
    fn comments_and_trailing_commas_do_not_keep_values_from_being_merged() {
        let member = "// ours\n\"risky\": [\"{value}\",], // no more";
        assert_eq!(filled("dangerous", member).unwrap(), r#""risky":["a","b"]"#);
        let file = r#"/* ours */ { "known": { "{value}": 1, }, }"#;
        assert_eq!(filled("catalog", file).unwrap(), r#"{"known":{"a":1,"b":1}}"#);
    }

    #[test]
    fn a_template_that_cannot_be_merged_is_named() {
        let error = filled("catalog", "{ \"known\": [").unwrap_err();
        assert_eq!(error.to_string(), "the template `catalog` is not JSON");
    }
}
