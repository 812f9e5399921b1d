//! One generated scenario with its claims, and where an observation breaks them.

use indexmap::IndexMap;
use permcheck_core::rules::Origin;
use permcheck_core::{Deviation, Profile};
use serde_json::json;

use crate::case::{Case, Contract, Expectation, Expected, Fact, Facts, Scenario, is_wanted};
use crate::generate::{Claim, Claims, Generator, Terms};
use crate::ledger::{Ledger, Level};
use crate::report::Outcome;
use crate::target::{Miss, Observation};

#[derive(Clone)]
pub struct GeneratedCase {
    pub generator: Generator,
    /// Its place in the seed's sequence.
    pub number: u64,
    pub scenario: Scenario,
    claims: Claims,
}

/// A step that did not go as claimed, or a scenario on which the target broke.
#[derive(Clone, Debug)]
pub struct Breach {
    pub step: usize,
    pub outcome: Outcome,
    pub requirements: Vec<&'static str>,
    fact: Fact,
}

impl Breach {
    /// The breach of no claim in particular.
    pub fn none() -> Breach {
        Breach { step: 0, outcome: Outcome::Error, requirements: Vec::new(), fact: Fact::Trouble }
    }
}

impl GeneratedCase {
    pub fn new(
        generator: Generator,
        number: u64,
        scenario: Scenario,
        terms: &Terms,
    ) -> Option<GeneratedCase> {
        Some(GeneratedCase {
            generator,
            number,
            claims: generator.claims(&scenario, terms)?,
            scenario,
        })
    }

    /// Calls `each` with the outcome of every step, and with the breach if there is one. An error
    /// is one outcome for the whole scenario.
    pub fn assess(
        &self,
        observation: &Observation,
        profile: Profile,
        ledger: &Ledger,
        mut each: impl FnMut(Outcome, Option<Breach>),
    ) {
        let steps = match observation {
            Ok(steps) if steps.len() == self.claims.len() => steps,
            Err(Miss::Unsupported(_)) => {
                return self.claims.iter().for_each(|_| each(Outcome::Unsupported, None));
            }
            _ => return each(Outcome::Error, Some(Breach::none())),
        };
        for (step, (claims, facts)) in self.claims.iter().zip(steps).enumerate() {
            let is_troubled = facts.0.contains_key(&Fact::Trouble);
            let is_broken = |claim: &&Claim| {
                is_troubled
                    || facts.0.get(&claim.fact).is_some_and(|seen| !is_wanted(&claim.wanted, seen))
            };
            let breaches = claims
                .iter()
                .filter(is_broken)
                .map(|claim| self.breach(step, claim, profile, ledger));
            match breaches.min_by_key(|breach| breach.outcome != Outcome::Fail) {
                Some(breach) => each(breach.outcome, Some(breach)),
                None if claims.first().is_none_or(|main| facts.0.contains_key(&main.fact)) => {
                    each(Outcome::Pass, None)
                }
                None => each(Outcome::Unsupported, None),
            }
        }
    }

    /// The first breach with this outcome.
    pub fn breach_of(
        &self,
        outcome: Outcome,
        observation: &Observation,
        profile: Profile,
        ledger: &Ledger,
    ) -> Option<Breach> {
        let mut first = None;
        self.assess(observation, profile, ledger, |own, breach| {
            first = first.take().or(breach.filter(|_| own == outcome));
        });
        first
    }

    fn breach(&self, step: usize, claim: &Claim, profile: Profile, ledger: &Ledger) -> Breach {
        let mut requirements = Generator::requirements(&self.scenario, step, claim, profile);
        requirements.retain(|&id| ledger.requirements[id].holds_in(profile));
        // What the ledger does not ask of this profile at all is no must.
        let level = requirements.iter().map(|&id| ledger.requirements[id].level_in(profile)).min();
        let outcome = if level == Some(Level::Must) { Outcome::Fail } else { Outcome::Warn };
        Breach { step, outcome, requirements, fact: claim.fact }
    }

    /// An ordinary case that tests the one claim. Its other steps only lead up to that.
    pub fn case(&self, id: String, breach: &Breach, profile: Profile) -> Case {
        let expectation = |step: usize| {
            let claim = self.claims[step]
                .iter()
                .find(|claim| step == breach.step && claim.fact == breach.fact);
            match claim {
                Some(claim)
                    if self.generator.contract() == Contract::Host && claim.fact != Fact::Audit =>
                {
                    self.under_each_deviation(breach, profile)
                }
                Some(claim) => expecting(claim.fact, claim.wanted.clone()),
                None => expecting(Fact::Effect, json!({ "null": false })),
            }
        };
        Case {
            origin: Origin { file: format!("{id}.toml").into(), line: 3 },
            id,
            about: None,
            requirements: breach.requirements.iter().map(|&id| id.into()).collect(),
            profiles: vec![profile.documented()],
            contracts: vec![self.generator.contract()],
            each: None,
            scenario: self.scenario.clone(),
            expectations: (0..self.claims.len()).map(expectation).collect(),
        }
    }

    /// Switches on the deviations of the dialect's release one by one, and notes each change. So the
    /// case is right under the documents and under the release.
    fn under_each_deviation(&self, breach: &Breach, profile: Profile) -> Expectation {
        let expected = |profile| {
            let steps = crate::reference::observe(&self.scenario, profile).unwrap_or_default();
            let value = steps.get(breach.step).and_then(|facts| facts.0.get(&breach.fact));
            expecting(breach.fact, value.cloned().unwrap_or(json!({ "null": false }))).documented
        };
        let mut so_far = profile.documented();
        let mut expectation =
            Expectation { documented: expected(so_far), deviations: IndexMap::new() };
        let is_known = |deviation: &&Deviation| {
            Profile::ALL
                .iter()
                .any(|release| release.dialect() == profile.dialect() && release.has(**deviation))
        };
        for &deviation in Deviation::ALL.iter().filter(is_known) {
            so_far = so_far.with(deviation, true);
            let now = expected(so_far);
            if now != *expectation.under(so_far) {
                expectation.deviations.insert(deviation, now);
            }
        }
        expectation
    }
}

fn expecting(fact: Fact, wanted: serde_json::Value) -> Expectation {
    Expectation {
        documented: Expected(vec![Facts::default().with(fact, wanted)]),
        deviations: IndexMap::new(),
    }
}
