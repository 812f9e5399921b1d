//! Confirms in the real host what the simulated one showed.

use permcheck_harness::case::{Fact, Facts, Hosting, Script, Setup};
use permcheck_harness::target::Observation;

use super::{PluginUnderTest, real};

pub struct Play<'a> {
    pub position: usize,
    pub setup: &'a Setup,
    pub script: &'a Script,
}

/// Plays each case in a simulated host of its own, and all of them in one real host.
pub async fn confirm(plugin: &PluginUnderTest, cases: &[Play<'_>]) -> Vec<Observation> {
    let steps = cases.iter().flat_map(|case| case.script.steps.clone()).collect();
    let offline = cases.iter().all(|case| case.script.plugin.offline);
    let script = Script {
        steps,
        plugin: Hosting { offline, loading: true, ..Hosting::default() },
        ..Script::default()
    };
    let simulated = futures_util::future::join_all(
        cases.iter().map(|case| plugin.simulate(case.setup, case.script)),
    );
    let (simulated, real) = tokio::join!(simulated, real::observe(plugin, cases[0].setup, &script));
    let mut real = real.map(Vec::into_iter);
    let each = cases.iter().zip(simulated).map(|(case, simulated)| {
        overlay(
            simulated,
            real.as_mut()
                .map(|steps| steps.take(case.script.steps.len()).collect())
                .map_err(|miss| miss.clone()),
        )
    });
    each.collect()
}

/// The real host has the last word on all that it shows. Trouble in the simulated one still counts.
pub fn overlay(simulated: Observation, real: Observation) -> Observation {
    let mut steps = simulated?;
    let has_failed = |facts: &Facts| {
        facts.0.contains_key(&Fact::Trouble)
            || facts.0.get(&Fact::LoadError).is_some_and(|error| error != "")
    };
    if !steps.iter().any(has_failed) {
        steps.iter_mut().zip(real?).for_each(|(facts, real)| facts.0.extend(real.0));
    }
    Ok(steps)
}
