//! A warning is what a plugin prints in trouble and does not print when all is well.

use std::collections::HashSet;

use permcheck_harness::case::{Answer, Fact, Facts, Script, Setup};

use super::{PluginUnderTest, simulated};

const ENGINE: &str = "~/.acp/decide.mjs";

/// Adds the fact `warning` to each step. The healthy control run is made only if it can matter.
pub async fn add(plugin: &PluginUnderTest, setup: &Setup, script: &Script, steps: &mut [Facts]) {
    let (mut healthy_setup, mut healthy) = (setup.clone(), script.clone());
    healthy
        .steps
        .iter_mut()
        .for_each(|act| (act.backend.answers, act.backend.delay) = (Answer::Allow, 0));
    if setup.env.contains_key("ACP_LOCAL") {
        healthy_setup.files.insert(ENGINE.into(), "{engine}".into());
    }
    let mut usual = HashSet::new();
    if steps.iter().any(|facts| printed(facts).next().is_some()) {
        let control =
            simulated::observe(plugin, &healthy_setup, &healthy).await.unwrap_or_default();
        usual.extend(control.iter().flat_map(printed).map(without_numbers));
    }
    for facts in steps.iter_mut().filter(|facts| facts.0.contains_key(&Fact::Printed)) {
        let unusual: Vec<_> =
            printed(facts).filter(|line| !usual.contains(&without_numbers(line))).collect();
        facts.0.insert(Fact::Warning, unusual.join("\n").into());
    }
}

fn printed(facts: &Facts) -> impl Iterator<Item = &str> {
    facts.0.get(&Fact::Printed).and_then(|text| text.as_str()).unwrap_or_default().lines()
}

/// Times, ports, ids and scratch paths differ from run to run.
fn without_numbers(line: &str) -> String {
    let is_stable =
        |word: &&str| !word.contains(|c: char| c.is_ascii_digit()) && !word.contains("/permcheck-");
    line.split_whitespace().filter(is_stable).collect()
}
