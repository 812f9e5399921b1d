//! An OpenCode plugin, in a simulated host and in the real one, with mock backends around it.

mod backend;
mod bridge;
mod code;
mod confirm;
mod environment;
mod hooks;
mod inspect;
mod log;
mod real;
mod sdk_server;
mod simulated;
mod support;
mod templates;
mod under_test;
mod v2_hooks;
mod warnings;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use anyhow::{Result, bail, ensure};
use futures_util::{StreamExt, stream};
use permcheck_core::session::Reply;
use permcheck_core::tools::Call;
use permcheck_harness::Target;
use permcheck_harness::case::{Act, Answer, Backend, Contract, Examples, Fact, FailMode, Scenario};
use permcheck_harness::target::{Identity, Miss, Observation, TargetKind};

use crate::host::Binary;
use crate::npm::Source;
use crate::settings::Settings;
use crate::{block_on, stock};
use code::PluginCode;
use confirm::{Play, confirm, overlay};
use under_test::PluginUnderTest;

/// Plugins of our own that meet each contract.
pub const EXAMPLES: [(Contract, &str); 3] = [
    (Contract::Guard, include_str!("../../example-plugins/guard.js")),
    (Contract::Govern, include_str!("../../example-plugins/govern.js")),
    (Contract::McpGuard, include_str!("../../example-plugins/mcp-guard.js")),
];

/// Most cases only wait for a slow backend, so many can overlap.
const CASES_AT_ONCE: usize = 24;

/// Which cases are played in the real host.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Realism {
    None,
    /// It loads, it blocks, it permits.
    #[default]
    Headlines,
    /// All that can be. The others are unsupported.
    All,
}

/// A guard is checked in both pinned hosts, since one that is made for V1 silently vanishes on V2.
pub fn start(source: &Source, settings: &Settings) -> Result<Vec<Box<dyn Target>>> {
    let code = Rc::new(PluginCode::find(source)?);
    let pinned = |spec: &str| spec.parse::<Source>().map_err(anyhow::Error::msg);
    let host = settings.host.clone().map_or_else(|| pinned(Binary::PINNED_V1), Ok)?;
    let first = PluginTarget::new(code.clone(), settings.binary(&host)?, settings)?;
    if settings.host.is_some() || first.plugin.contract != Contract::Guard {
        return Ok(vec![Box::new(first)]);
    }
    // What it denies on V1, it must deny on V2.
    let same_calls = Settings { denies: first.examples.denies.clone(), ..settings.clone() };
    let mut second =
        PluginTarget::new(code, settings.binary(&pinned(Binary::PINNED_V2)?)?, &same_calls)?;
    second.examples.suspects = first.examples.suspects.clone();
    Ok(vec![Box::new(first), Box::new(second)])
}

pub struct PluginTarget {
    plugin: PluginUnderTest,
    examples: Examples,
    fail_mode: Option<FailMode>,
    notes: Vec<String>,
    /// Each fault that was injected, with whether the call then ran.
    faults: BTreeSet<(bool, Answer)>,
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
        let plugin = PluginUnderTest::new(code, binary, contract, settings)?;
        let mut plugin = PluginTarget {
            plugin,
            examples: Examples::default(),
            fail_mode: None,
            notes: Vec::new(),
            faults: BTreeSet::new(),
        };
        if contract == Contract::Guard {
            plugin.discover();
        } else if contract == Contract::Backend {
            let mode = settings.fail_mode.unwrap_or_else(|| plugin.observed_fail_mode());
            plugin.notes.push(format!(
                "fail mode: {mode}, {}",
                if settings.fail_mode.is_some() {
                    "as declared"
                } else {
                    "as observed on status 500"
                }
            ));
            plugin.fail_mode = Some(mode);
        }
        Ok(plugin)
    }

    /// Finds the examples. A guard that works by means which are not simulated goes to the real host.
    fn discover(&mut self) {
        let Settings { denies, allows, realism, .. } = self.plugin.settings.clone();
        let try_out = |calls: &[Call], is_real| {
            self.plugin.try_out(calls.iter().cloned().map(Act::new), is_real)
        };
        let attempt = |is_real| {
            let found = stock::discover(&denies, &allows, |calls| try_out(calls, is_real));
            let stops_all = denies.is_empty() || {
                let stopped = try_out(&denies, is_real);
                !stopped.is_empty() && !stopped.contains(&Some(false))
            };
            (stops_all && !found.examples.denies.is_empty(), found)
        };
        let (works, mut found) = attempt(false);
        let can_ask_real = realism != Realism::None && self.plugin.load_failure.get().is_none();
        if !works
            && can_ask_real
            && let (true, real) = attempt(true)
        {
            found = real;
            found.notes.push("it blocks by means that the simulated host lacks".into());
            self.plugin.settings.realism = Realism::All;
        }
        (self.examples, self.notes) = (found.examples, found.notes);
        self.notes.extend(self.plugin.load_failure.get().map(|_| {
            "the plugin is absent from this host, which runs every tool unguarded".into()
        }));
    }

    fn observed_fail_mode(&self) -> FailMode {
        let act = Act {
            backend: Backend { answers: Answer::Status500, ..Backend::default() },
            ..Act::new(Call::new("bash", "make"))
        };
        if self.plugin.try_out([act].into_iter(), false) == [Some(true)] {
            FailMode::Closed
        } else {
            FailMode::Open
        }
    }

    fn fault_notes(&self) -> impl Iterator<Item = String> {
        [(true, "the call runs"), (false, "the call is stopped")].into_iter().filter_map(
            |(ran, what)| {
                let faults: Vec<_> = self
                    .faults
                    .iter()
                    .filter(|fault| fault.0 == ran)
                    .map(|fault| fault.1.to_string())
                    .collect();
                (!faults.is_empty()).then(|| format!("{what} on: {}", faults.join(", ")))
            },
        )
    }
}

impl Target for PluginTarget {
    fn identity(&self) -> Identity {
        let PluginUnderTest { code, binary, contract, settings, .. } = &self.plugin;
        let how = match settings.realism {
            Realism::None => "simulated only",
            Realism::Headlines => {
                "simulated, with the headline verdicts confirmed in the real host"
            }
            Realism::All => "in the real host",
        };
        let hosted = format!("contract {contract} on OpenCode {}, {how}", binary.version);
        let notes =
            [hosted].into_iter().chain(self.notes.clone()).chain(self.fault_notes()).collect();
        Identity {
            claims: Some(binary.profile().0),
            notes,
            ..Identity::new(TargetKind::Plugin, &code.name, &code.version)
        }
    }

    fn takes(&self, contract: Contract, scenario: &Scenario) -> bool {
        let Scenario::Session { script, .. } = scenario else { return false };
        let wire = &self.plugin.wire;
        let fits_wire = |act: &Act| match act.backend.answers {
            Answer::Ask => wire.ask_becomes.is_none(),
            Answer::Empty | Answer::NoDecision => wire.silence.is_none(),
            _ => true,
        };
        contract == self.plugin.contract
            && script.plugin.fail_mode.zip(self.fail_mode).is_none_or(|(wanted, own)| wanted == own)
            && script.steps.iter().all(fits_wire)
    }

    fn examples(&self) -> Examples {
        self.examples.clone()
    }

    fn revive(&mut self) {
        self.plugin.health = Default::default();
    }

    fn observe(&mut self, scenarios: &[&Scenario], seen: &mut dyn FnMut(usize, Observation)) {
        let (plugin, faults, seen) =
            (&self.plugin, RefCell::new(&mut self.faults), RefCell::new(seen));
        let deliver = |case: &Play, observation: Observation| {
            let steps = case.script.steps.iter().zip(observation.iter().flatten());
            let injected = steps.filter(|(act, _)| {
                act.backend.answers.is_fault()
                    && act.reply == Reply::Once
                    && plugin.contract == Contract::Backend
            });
            faults.borrow_mut().extend(injected.filter_map(|(act, facts)| {
                Some((facts.0.get(&Fact::Ran)?.as_bool()?, act.backend.answers))
            }));
            seen.borrow_mut()(case.position, observation);
        };
        let mut cases: Vec<_> = scenarios
            .iter()
            .enumerate()
            .filter_map(|(position, scenario)| match scenario {
                Scenario::Session { setup, script } => Some(Play { position, setup, script }),
                _ => None,
            })
            .collect();
        let without_examples = plugin.load_failure.get().map_or_else(stock::nothing_denied, |_| {
            "the plugin did not load, so it denies nothing".into()
        });
        cases.sort_by_key(|case| {
            !case
                .script
                .steps
                .iter()
                .any(|act| matches!(act.backend.answers, Answer::Hang | Answer::Drip))
        });
        cases
            .extract_if(.., |case| case.script.steps.is_empty())
            .for_each(|case| deliver(&case, Err(Miss::Error(without_examples.clone()))));
        let realism = plugin.settings.realism;
        let headlines: Vec<_> = cases
            .extract_if(.., |case| realism == Realism::Headlines && case.script.plugin.confirm)
            .collect();

        let confirmed = async {
            for group in headlines.chunk_by(|a, b| a.setup == b.setup) {
                group
                    .iter()
                    .zip(confirm(plugin, group).await)
                    .for_each(|(case, observation)| deliver(case, observation));
            }
        };
        let others = stream::iter(&cases).for_each_concurrent(CASES_AT_ONCE, async |case| {
            let simulated = plugin.simulate(case.setup, case.script);
            deliver(
                case,
                match realism {
                    Realism::All if case.script.plugin.loading => overlay(
                        simulated.await,
                        real::observe(plugin, case.setup, case.script).await,
                    ),
                    Realism::All => real::observe(plugin, case.setup, case.script).await,
                    _ => simulated.await,
                },
            );
        });
        block_on(futures_util::future::join(confirmed, others));
    }
}
