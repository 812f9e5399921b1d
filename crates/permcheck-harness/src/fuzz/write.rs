//! Writes a case in the form that [`case::parse`](crate::case::parse) reads.

use std::fmt::Write;

use permcheck_core::Rule;
use serde_json::{Map, Value, json};

use crate::case::{Act, Case, Contract, Expectation, Query, Scenario, Setup};
use crate::disk::FORMAT;

/// From this length on, a run of `x` is written as `{padding}`.
const PADDING: usize = 256;

pub fn to_toml(case: &Case) -> String {
    let mut fields = json!({
        "id": case.id,
        "about": case.about,
        "requirements": case.requirements,
        "profiles": case.profiles,
        "contracts": (case.contracts != [Contract::Host]).then_some(&case.contracts),
        "each": case.each,
    });
    if let Some(Setup { files, env, without_git, cwd, mcp }) = case.scenario.setup() {
        extend(
            &mut fields,
            json!({ "files": files, "env": env, "git": without_git.then_some(false), "cwd": cwd, "mcp": mcp }),
        );
    }
    let triples = |rules: &[Rule]| {
        Value::from_iter(rules.iter().map(|rule| json!([rule.action, rule.resource, rule.effect])))
    };
    let steps: Vec<_> = match &case.scenario {
        Scenario::Rules { queries, .. } | Scenario::Config { queries, .. } => {
            queries.iter().map(query).collect()
        }
        Scenario::Session { script, .. } => {
            let (rules, auto) = (triples(&script.session_rules), script.auto.then_some(true));
            extend(
                &mut fields,
                json!({ "session-rules": rules, "auto": auto, "plugin": script.plugin, "agent": script.agent }),
            );
            script.steps.iter().map(act).collect()
        }
    };
    let mut fields = without_empty(fields);
    // An empty list of these is not the same as none.
    if case.contracts.is_empty() {
        fields.insert("contracts".into(), json!([]));
    }
    if let Scenario::Rules { rules, .. } = &case.scenario {
        fields.insert("rules".into(), triples(rules));
    }
    fields.insert("steps".into(), steps.into_iter().zip(&case.expectations).map(step).collect());

    let mut text = format!("format = {FORMAT}\n\n[[case]]\n");
    for (name, value) in &fields {
        let _ = match (name.as_str(), value) {
            ("rules" | "session-rules" | "steps", Value::Array(items)) => {
                let lines: String =
                    items.iter().map(|item| format!("  {},\n", inline(item))).collect();
                writeln!(text, "{name} = [\n{lines}]")
            }
            ("files" | "env", Value::Object(entries)) => {
                entries.iter().try_for_each(|(key, value)| {
                    writeln!(text, "{name}.{} = {}", toml_edit::Key::new(key), inline(value))
                })
            }
            _ => writeln!(text, "{name} = {}", inline(value)),
        };
    }
    text
}

fn query(Query { action, resources, agent }: &Query) -> Value {
    let words: Vec<_> = [action].into_iter().chain(resources).collect();
    json!({ "query": words, "agent": agent })
}

fn act(act: &Act) -> Value {
    let mut step = match act.call.shorthand().filter(|text| text.parse().as_ref() == Ok(&act.call))
    {
        Some(shorthand) => json!({ "call": shorthand }),
        None => json!({ "call": act.call.tool, "args": act.call.args }),
    };
    let settings =
        without_empty(json!(act)).into_iter().filter(|(name, _)| name != "tool" && name != "args");
    extend(&mut step, settings.map(|(name, value)| (name.replace('_', "-"), value)).collect());
    step
}

fn step((mut step, expectation): (Value, &Expectation)) -> Value {
    let deviations: Map<_, _> = expectation
        .deviations
        .iter()
        .map(|(name, instead)| (name.to_string(), json!(instead)))
        .collect();
    let key = if step.get("query").is_some() { "query" } else { "call" };
    let text = step[key].to_string();
    let longest = text.split(|c| c != 'x').max_by_key(|run| run.len()).unwrap_or_default();
    if longest.len() >= PADDING {
        step[key] = serde_json::from_str(&text.replace(longest, "{padding}"))
            .expect("only a string has changed");
        step["padding"] = longest.len().into();
    }
    extend(&mut step, json!({ "expect": expectation.documented, "deviations": deviations }));
    without_empty(step).into()
}

fn extend(table: &mut Value, more: Value) {
    without_empty(more).into_iter().for_each(|(name, value)| table[name] = value);
}

fn without_empty(table: Value) -> Map<String, Value> {
    let Value::Object(mut table) = table else { return Map::new() };
    table.retain(|_, value| ![Value::Null, json!(""), json!([]), json!({})].contains(value));
    table
}

/// `value` on one line.
fn inline(value: &Value) -> String {
    match value {
        Value::Array(items) => {
            format!("[{}]", items.iter().map(inline).collect::<Vec<_>>().join(", "))
        }
        Value::Object(table) => {
            let entries = table
                .iter()
                .map(|(key, value)| format!("{} = {}", toml_edit::Key::new(key), inline(value)));
            format!("{{ {} }}", entries.collect::<Vec<_>>().join(", "))
        }
        Value::String(text)
            if text.contains('"') && !text.contains(|c| c == '\'' || is_unseen(c)) =>
        {
            format!("'{text}'")
        }
        // TOML has JSON's escapes.
        other => {
            let shown =
                |c| if is_unseen(c) { format!("\\u{:04X}", u32::from(c)) } else { c.to_string() };
            other.to_string().chars().map(shown).collect()
        }
    }
}

fn is_unseen(c: char) -> bool {
    crate::report::text::steers(c) || matches!(c, '\u{a0}' | '\u{feff}' | '\u{300}'..='\u{36f}')
}
