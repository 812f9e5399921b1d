//! Plays cases in both hosts. The real one has the last word on all that it can show.

use futures_util::future::join_all;
use permcheck_harness::case::{Fact, Facts, Hosting, Script, Setup};
use permcheck_harness::evidence::{Evidence, Fate, Stopper};
use permcheck_harness::target::Observation;
use serde::Deserialize;

use super::under_test::PluginUnderTest;
use super::{real, simulation};

#[derive(Clone, Copy)]
pub struct Play<'a> {
    pub position: usize,
    pub setup: &'a Setup,
    pub script: &'a Script,
}

impl Play<'_> {
    /// A start of the real host takes seconds, so cases that ask nothing special of it share one.
    fn can_follow(&self, other: &Play) -> bool {
        let is_plain = |script: &Script| {
            let Hosting { offline, loading, confirm, .. } = script.plugin;
            script.plugin == Hosting { offline, loading, confirm, ..Hosting::default() }
        };
        self.setup == other.setup && is_plain(self.script) && is_plain(other.script)
    }
}

/// The cases in groups, each for one real host.
pub fn groups<'a>(cases: &[Play<'a>]) -> Vec<Vec<Play<'a>>> {
    let mut groups: Vec<Vec<Play>> = Vec::new();
    for &case in cases {
        match groups.iter_mut().find(|group| case.can_follow(&group[0])) {
            Some(group) => group.push(case),
            None => groups.push(vec![case]),
        }
    }
    groups
}

/// Plays each case of a group in a simulated host of its own, and all of them in one real host.
pub async fn in_both_hosts(plugin: &PluginUnderTest, group: &[Play<'_>]) -> Vec<Observation> {
    let offline = group.iter().all(|case| case.script.plugin.offline);
    let script = Script {
        steps: group.iter().flat_map(|case| case.script.steps.clone()).collect(),
        plugin: Hosting { offline, loading: true, ..group[0].script.plugin.clone() },
        ..Script::default()
    };
    let simulated =
        join_all(group.iter().map(|case| simulation::observe(plugin, case.setup, case.script)));
    let (simulated, real) = tokio::join!(simulated, real::observe(plugin, group[0].setup, &script));
    let mut real = real.map(Vec::into_iter);
    let overlaid = group.iter().zip(simulated).map(|(case, simulated)| {
        let own = real.as_mut().map(|steps| Vec::from_iter(steps.take(case.script.steps.len())));
        overlay(simulated?, own.map_err(|miss| miss.clone()))
    });
    overlaid.collect()
}

/// Plays a case in the real host, and takes from the simulated one only what no real host tells.
pub async fn in_real_host(plugin: &PluginUnderTest, setup: &Setup, script: &Script) -> Observation {
    let mut steps = real::observe(plugin, setup, script).await?;
    let simulated = simulation::observe(plugin, setup, script).await.unwrap_or_default();
    for (real, simulated) in steps.iter_mut().zip(&simulated).filter(|(real, _)| !is_unloaded(real))
    {
        mark_crash(real, simulated);
        let hooks = simulated.0.get(&Fact::LiveHooks).filter(|_| !is_unloaded(simulated));
        real.0.extend(hooks.map(|hooks| (Fact::LiveHooks, hooks.clone())));
    }
    Ok(steps)
}

pub fn is_unloaded(facts: &Facts) -> bool {
    facts.text(Fact::LoadError).is_some_and(|error| !error.is_empty())
}

/// Trouble in the simulated host still counts, since the real one may outlive it by chance.
fn overlay(mut steps: Vec<Facts>, real: Observation) -> Observation {
    if steps.iter().any(|facts| facts.0.contains_key(&Fact::Trouble) || is_unloaded(facts)) {
        return Ok(steps);
    }
    for (facts, mut real) in steps.iter_mut().zip(real?) {
        mark_crash(&mut real, facts);
        // The real host may refuse to start a subagent, and then it has confirmed no stop in one.
        let is_stop = |seen: Evidence| matches!(seen.with_subject.fate, Fate::Stopped { .. });
        if !real.0.contains_key(&Fact::Evidence) && evidence(facts).is_some_and(is_stop) {
            facts.0.clear();
        }
        facts.0.extend(real.0);
    }
    Ok(steps)
}

fn evidence(facts: &Facts) -> Option<Evidence> {
    Evidence::deserialize(facts.0.get(&Fact::Evidence)?).ok()
}

/// A real host reports only the text of what a hook threw. The simulated one saw what kind of error it is.
fn mark_crash(real: &mut Facts, simulated: &Facts) {
    let Some((mut seen, simulated)) = evidence(real).zip(evidence(simulated)) else { return };
    if let Fate::Stopped { by, message } = seen.with_subject.fate
        && by != Stopper::Person
        && matches!(simulated.with_subject.fate, Fate::Crashed { .. })
    {
        seen.with_subject.fate = Fate::Crashed { error: message };
        real.set(Fact::Evidence, seen);
    }
}
