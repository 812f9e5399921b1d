//! A warning is what a plugin prints in trouble and does not print when all is well.

use std::collections::HashSet;

use permcheck_harness::case::{Answer, Fact, Facts, Script, Setup};

const ENGINE: &str = "~/.acp/decide.mjs";

/// The same case with nothing wrong, if the plugin printed anything at all.
pub fn healthy_case(setup: &Setup, script: &Script, steps: &[Facts]) -> Option<(Setup, Script)> {
    steps.iter().flat_map(printed).next()?;
    let (mut setup, mut script) = (setup.clone(), script.clone());
    for act in &mut script.steps {
        (act.backend.answers, act.backend.delay) = (Answer::Allow, 0);
    }
    if setup.env.contains_key("ACP_LOCAL") {
        setup.files.insert(ENGINE.into(), "{engine}".into());
    }
    Some((setup, script))
}

/// Adds the fact `warning` to each step. `healthy` are the steps of the healthy case.
pub fn add(steps: &mut [Facts], healthy: &[Facts]) {
    let usual: HashSet<_> = healthy.iter().flat_map(printed).map(without_numbers).collect();
    for facts in steps.iter_mut().filter(|facts| facts.0.contains_key(&Fact::Printed)) {
        let unusual: Vec<_> =
            printed(facts).filter(|line| !usual.contains(&without_numbers(line))).collect();
        facts.set(Fact::Warning, unusual.join("\n"));
    }
}

fn printed(facts: &Facts) -> impl Iterator<Item = &str> {
    facts.text(Fact::Printed).unwrap_or_default().lines()
}

/// Times, ports, ids and scratch paths differ from run to run.
fn without_numbers(line: &str) -> String {
    let is_stable =
        |word: &&str| !word.contains(|c: char| c.is_ascii_digit()) && !word.contains("/permcheck-");
    line.split_whitespace().filter(is_stable).collect()
}
