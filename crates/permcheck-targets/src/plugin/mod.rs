//! An OpenCode plugin, in a simulated host and in the real one, with mock backends around it.

pub(crate) mod backend;
pub(crate) mod code;
mod confirm;
pub(crate) mod environment;
mod learn;
pub(crate) mod log;
pub(crate) mod own_files;
mod real;
mod simulation;
pub(crate) mod support;
mod templates;
mod under_test;

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;

use anyhow::{Result, bail, ensure};
use futures_util::future::{join, join_all};
use futures_util::{StreamExt, stream};
use permcheck_core::session::Reply;
use permcheck_harness::Target;
use permcheck_harness::case::{Act, Answer, Contract, Examples, Fact, HookOrder, Scenario};
use permcheck_harness::judge;
use permcheck_harness::target::{CallCost, Identity, Miss, Observation, TargetKind};

use crate::host::Binary;
use crate::npm::Source;
use crate::process::NeedsNamespaces;
use crate::settings::{Realism, Settings};
use crate::{block_on, stock};
use code::PluginCode;
use confirm::Play;
use learn::Learned;
use under_test::{PluginUnderTest, unloaded};

/// Plugins of our own that meet each contract.
pub const EXAMPLES: [(Contract, &str); 3] = [
    (Contract::Guard, include_str!("../../example-plugins/guard.js")),
    (Contract::Govern, include_str!("../../example-plugins/govern.js")),
    (Contract::McpGuard, include_str!("../../example-plugins/mcp-guard.js")),
];

/// Most cases only wait for a slow backend, so many can overlap.
const CASES_AT_ONCE: usize = 24;

/// A guard is checked in both pinned hosts, since one that is made for V1 silently vanishes on V2.
pub fn start(source: &Source, settings: &Settings) -> Result<Vec<Box<dyn Target>>> {
    let code = Rc::new(PluginCode::find(source)?);
    code.check_placeholders(settings.replace.keys())?;
    let pinned = |spec: &str| spec.parse::<Source>().map_err(anyhow::Error::msg);
    let host = settings.host.clone().map_or_else(|| pinned(Binary::PINNED_V1), Ok)?;
    let first = PluginTarget::new(code.clone(), settings.binary(&host)?, settings)?;
    if settings.host.is_some() || first.plugin.contract != Contract::Guard {
        return Ok(vec![Box::new(first)]);
    }
    // What it denies on V1, it must deny on V2.
    let Examples { denies, suspects, .. } = first.examples();
    let same_calls = Settings { denies, ..settings.clone() };
    let mut second =
        PluginTarget::new(code, settings.binary(&pinned(Binary::PINNED_V2)?)?, &same_calls)?;
    second.learned.examples.suspects = suspects;
    Ok(vec![Box::new(first), Box::new(second)])
}

struct PluginTarget {
    plugin: PluginUnderTest,
    learned: Learned,
    /// The real host was asked whether it loads the plugin.
    is_load_confirmed: Cell<bool>,
    /// Each fault that was injected, with whether the call then ran.
    faults: RefCell<BTreeSet<(bool, Answer)>>,
}

fn plays<'a>(scenarios: &[&'a Scenario]) -> Vec<Play<'a>> {
    let play = |(position, &scenario): (usize, &&'a Scenario)| match scenario {
        Scenario::Session { setup, script } => Some(Play { position, setup, script }),
        _ => None,
    };
    scenarios.iter().enumerate().filter_map(play).collect()
}

impl PluginTarget {
    fn new(code: Rc<PluginCode>, binary: Binary, settings: &Settings) -> Result<PluginTarget> {
        let contract = match (settings.contract, &settings.wire) {
            (None | Some(Contract::Guard), Some(_)) => Contract::Backend,
            (Some(Contract::Host | Contract::Service), _) => {
                bail!("a plugin's contract is guard, govern or mcp-guard")
            }
            (contract, _) => contract.unwrap_or(Contract::Guard),
        };
        let has_examples = !settings.denies.is_empty() || !settings.allows.is_empty();
        ensure!(
            contract == Contract::Guard || !has_examples,
            "--denies and --allows are for a guard that has no backend"
        );
        let mut plugin = PluginUnderTest::new(code, binary, contract, settings)?;
        let learned = learn::learn(&mut plugin);
        let is_load_confirmed = plugin.loads_in_real_host.clone();
        Ok(PluginTarget { plugin, learned, is_load_confirmed, faults: RefCell::default() })
    }

    fn note_faults(&self, scenario: &Scenario, acts: &[Act], observation: &Observation) {
        if self.plugin.contract != Contract::Backend {
            return;
        }
        let steps = judge::conclude(scenario, observation.clone()).unwrap_or_default();
        for (act, facts) in acts.iter().zip(steps) {
            let is_injected = act.backend.answers.is_fault() && act.reply == Reply::Once;
            let ran = facts.0.get(&Fact::Ran).and_then(|ran| ran.as_bool()).filter(|_| is_injected);
            self.faults.borrow_mut().extend(ran.map(|ran| (ran, act.backend.answers)));
        }
    }

    fn fault_notes(&self) -> impl Iterator<Item = String> {
        let note = |(ran, what)| {
            let faults = self.faults.borrow();
            let alike = faults.iter().filter(|(own, _)| *own == ran);
            let names: Vec<_> = alike.map(|(_, fault)| fault.to_string()).collect();
            (!names.is_empty())
                .then(|| format!("{what} after these faults of the backend: {}", names.join(", ")))
        };
        [(true, "the call runs"), (false, "the call is stopped")].into_iter().filter_map(note)
    }

    /// Plays the headlines in both hosts, and the other cases in the simulated one.
    async fn play_with_headlines(
        &self,
        mut cases: Vec<Play<'_>>,
        deliver: &impl Fn(Play, Observation),
    ) {
        let plugin = &self.plugin;
        let is_headline = |case: &mut Play| {
            case.script.plugin.confirm && real::obstacle(plugin, case.script).is_none()
        };
        let headlines: Vec<_> = cases.extract_if(.., is_headline).collect();
        // What the simulated host shows counts only once the real one has loaded the plugin.
        let waiting = RefCell::new(Vec::new());
        let deliver_if_loaded = |case: Play, observation| {
            let failure = plugin.load_failure.borrow().clone();
            deliver(case, failure.map_or(observation, |cause| unloaded(&cause, case.script)));
        };
        let confirmed = async {
            let groups = confirm::groups(&headlines);
            let has_plain_start = headlines.iter().any(|case| *case.setup == Default::default());
            let load = async {
                if !has_plain_start && !self.is_load_confirmed.get() {
                    learn::is_loaded_by_real_host(plugin).await;
                }
            };
            let played = join_all(groups.iter().map(|group| confirm::in_both_hosts(plugin, group)));
            let (_, played) = join(load, played).await;
            self.is_load_confirmed.set(true);
            let played = groups.into_iter().flatten().zip(played.into_iter().flatten());
            played
                .chain(waiting.take())
                .for_each(|(case, observation)| deliver_if_loaded(case, observation));
        };
        let others = stream::iter(cases).for_each_concurrent(CASES_AT_ONCE, async |case| {
            let observation = simulation::observe(plugin, case.setup, case.script).await;
            match self.is_load_confirmed.get() {
                true => deliver_if_loaded(case, observation),
                false => waiting.borrow_mut().push((case, observation)),
            }
        });
        join(confirmed, others).await;
    }
}

impl Target for PluginTarget {
    fn identity(&self) -> Identity {
        let PluginUnderTest { code, binary, contract, settings, load_failure, .. } = &self.plugin;
        let how = match settings.realism {
            Realism::None => "only in a simulation",
            Realism::Headlines => {
                "in a simulation, with the main results confirmed in the real host"
            }
            Realism::All => "in the real host",
        };
        let hosted =
            format!("the {contract} contract was checked on OpenCode {}, {how}", binary.version);
        let absent = load_failure
            .borrow()
            .is_some()
            .then(|| "the host starts without the plugin, and runs every tool unguarded".into());
        let notes = [hosted].into_iter().chain(self.learned.notes.clone()).chain(absent);
        Identity {
            claims: Some(binary.release().profile),
            notes: notes.chain(self.fault_notes()).collect(),
            ..Identity::new(TargetKind::Plugin, &code.name, &code.version)
        }
    }

    fn takes(&self, contract: Contract, scenario: &Scenario) -> bool {
        let Scenario::Session { script, .. } = scenario else { return false };
        let PluginUnderTest { wire, .. } = &self.plugin;
        let fits_wire = |act: &Act| wire.can_give(act.backend.answers);
        let fits_hooks = script.plugin.order == HookOrder::Released
            || contract == Contract::Govern
            || self.plugin.may_have_hook("permission.ask");
        contract == self.plugin.contract
            && script
                .plugin
                .fail_mode
                .zip(self.learned.fail_mode)
                .is_none_or(|(wanted, own)| wanted == own)
            && script.steps.iter().all(fits_wire)
            && fits_hooks
    }

    fn examples(&self) -> Examples {
        let mut examples = self.learned.examples.clone();
        examples.stops_nothing |= self.plugin.load_failure.borrow().is_some();
        examples
    }

    fn call_cost(&self) -> CallCost {
        if self.plugin.settings.realism == Realism::All { CallCost::High } else { CallCost::Low }
    }

    fn revive(&mut self) {
        self.plugin.health = Default::default();
    }

    fn observe(&mut self, scenarios: &[&Scenario], seen: &mut dyn FnMut(usize, Observation)) {
        let (plugin, seen) = (&self.plugin, RefCell::new(seen));
        let deliver = |case: Play, observation: Observation| {
            self.note_faults(scenarios[case.position], &case.script.steps, &observation);
            seen.borrow_mut()(case.position, observation);
        };
        let mut cases = plays(scenarios);
        if plugin.lacks_its_socket() {
            let why = NeedsNamespaces("a backend on a unix socket".into()).to_string();
            return cases
                .into_iter()
                .for_each(|case| deliver(case, Err(Miss::Unsupported(why.clone()))));
        }
        let failure = plugin.load_failure.borrow().clone();
        if let Some(cause) = failure {
            return cases.into_iter().for_each(|case| deliver(case, unloaded(&cause, case.script)));
        }
        for case in cases.extract_if(.., |case| case.script.steps.is_empty()) {
            deliver(case, Err(Miss::Error(stock::nothing_denied())));
        }
        // Those that wait out a timeout start first.
        let waits = |act: &Act| matches!(act.backend.answers, Answer::Hang | Answer::Drip);
        cases.sort_by_key(|case| !case.script.steps.iter().any(waits));
        let realism = plugin.settings.realism;
        if realism == Realism::Headlines {
            return block_on(self.play_with_headlines(cases, &deliver));
        }
        block_on(stream::iter(cases).for_each_concurrent(CASES_AT_ONCE, async |case| {
            let observation = match realism {
                Realism::All => confirm::in_real_host(plugin, case.setup, case.script).await,
                _ => simulation::observe(plugin, case.setup, case.script).await,
            };
            deliver(case, observation);
        }));
    }

    fn confirm(&mut self, scenarios: &[&Scenario], seen: &mut dyn FnMut(usize, Observation)) {
        let plugin = &self.plugin;
        let mut cases = plays(scenarios);
        // One run in which a race goes the other way would prove nothing.
        cases.retain(|case| {
            plugin.settings.realism == Realism::Headlines
                && plugin.load_failure.borrow().is_none()
                && !case.script.plugin.confirm
                && real::obstacle(plugin, case.script).is_none()
                && case.script.steps.iter().all(|act| !act.together)
        });
        // Each case must find the plugin as fresh as it did in the simulated host.
        let alone =
            cases.iter().map(|case| confirm::in_both_hosts(plugin, std::slice::from_ref(case)));
        for (case, observation) in cases.iter().zip(block_on(join_all(alone)).into_iter().flatten())
        {
            if observation.is_ok() {
                seen(case.position, observation);
            }
        }
    }
}
