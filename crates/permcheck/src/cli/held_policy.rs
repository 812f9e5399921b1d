//! The policy that a service holds: a file of rules, or an OpenCode config.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Result, ensure};
use indexmap::IndexSet;
use permcheck::{Case, Profile, Rule, Ruleset};
use permcheck_analysis::{Config, Input, Probe};
use permcheck_core::Dialect;
use permcheck_core::rules::Pattern;
use permcheck_core::session::DOOM_LOOP;
use permcheck_core::tools::Call;
use permcheck_harness::case;
use permcheck_harness::report::text::Plain;
use permcheck_targets::service::reference::{self, Decider};
use serde_json::json;

/// Actions that the host checks by itself. No client sends a call by these names.
const NO_TOOLS: [&str; 2] = ["external_directory", DOOM_LOOP];

pub fn decider(path: &Path, profile: Option<Profile>) -> Result<Decider> {
    if let Some(rules) =
        (!path.is_dir()).then(|| reference::read_rules(path)).transpose()?.flatten()
    {
        return Ok(Decider::Rules(Box::new(Ruleset::new(rules, profile.unwrap_or(Profile::V1)))));
    }
    // A server decides from it until the program ends.
    let input = Box::leak(Box::new(Input::open(path).map_err(anyhow::Error::msg)?));
    let config = input.load(profile)?;
    config.notes().for_each(|note| anstream::eprintln!("note: {}", Plain(note)));
    let Config { workspace, policy, .. } = config;
    policy.agent(None).map_err(anyhow::Error::msg)?;
    Ok(Decider::Config(workspace, policy.into()))
}

/// One case for each call that reaches a rule of the policy, or an overlap of two.
pub fn cases(path: &Path, profile: Option<Profile>) -> Result<Vec<Case>> {
    let decider = decider(path, profile)?;
    let rules: Vec<Rule> = match &decider {
        Decider::Rules(rules) => rules.rules().into(),
        Decider::Config(_, policy) => {
            let agent = policy.agent(None).map_err(anyhow::Error::msg)?;
            agent
                .rules()
                .filter(|rule| rule.origin.is_some())
                .map(|rule| on_the_wire(rule, policy.profile))
                .collect()
        }
    };
    let probes = permcheck_analysis::probes(&rules, Profile::V1);
    if !probes.undecided.is_empty() {
        eprintln!(
            "note: for {} rules or overlaps it is undecided whether a call reaches them",
            probes.undecided.len()
        );
    }
    let ruleset = Ruleset::new(rules, Profile::V1);
    let mut calls = IndexSet::new();
    for Probe { action, resource, .. } in probes
        .probes
        .into_iter()
        .filter(|probe| probe.is_realistic && !NO_TOOLS.contains(&probe.action.as_str()))
    {
        // A bare command is only a `should`, so it is tried with an argument too.
        let is_bare = ruleset
            .last_match(&action, &resource)
            .is_some_and(|rule| matches_only_bare(rule, &resource));
        calls.extend(is_bare.then(|| (action.clone(), format!("{resource} x"))));
        calls.insert((action, resource));
    }
    let mut counts = HashMap::new();
    let case = |(action, resource): &(String, String)| {
        let (position, rule) = ruleset.all_matches(action, resource).next_back()?;
        let call = Call::new(action, resource);
        // A service that reads the config as OpenCode does must not be failed for that.
        decider.decide(&call).ok().filter(|(effect, _)| *effect == rule.effect)?;
        let mut requirements = vec!["order.last-match"];
        requirements.extend(matches_only_bare(rule, resource).then_some("match.bare-command"));
        requirements.extend(
            (rule.resource.contains('\\') || resource.contains('\\')).then_some("match.backslash"),
        );
        let count = counts.entry(position).and_modify(|count| *count += 1).or_insert(1);
        Some(json!({
            "id": format!("held-rule-{}-{count}", position + 1),
            "about": format!("The last match is rule {}: {rule}", position + 1),
            "requirements": requirements,
            "steps": [{ "call": call.tool, "args": call.args, "expect": rule.effect }],
        }))
    };
    let cases: Vec<_> = calls.iter().filter_map(case).collect();
    ensure!(!cases.is_empty(), "{} has no rule that a tool call can reach", path.display());
    let text = toml::to_string(&json!({ "contracts": ["service"], "case": cases }))?;
    Ok(case::parse(&path.display().to_string(), &text)?)
}

fn matches_only_bare(rule: &Rule, resource: &str) -> bool {
    Pattern::new(&rule.resource, Profile::V1).matches_only_bare(resource)
}

/// Wires carry V1's name for the shell tool.
fn on_the_wire(rule: &Rule, profile: Profile) -> Rule {
    let is_shell = profile.dialect() == Dialect::V2 && rule.action == "shell";
    Rule { action: if is_shell { "bash".into() } else { rule.action.clone() }, ..rule.clone() }
}
