//! One generated scenario with its claims, and where an observation breaks them.

use permcheck_core::rules::Origin;
use permcheck_core::{Deviation, Profile};

use crate::case::{Case, Contract, Expectation, Expected, Fact, Facts, Matcher, Scenario};
use crate::generate::{Claim, Claims, Generator, Terms};
use crate::judge::{self, Fit};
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
    shoulds: &'static [&'static str],
}

/// A step that did not go as claimed, or a scenario on which the target broke.
#[derive(Clone, Debug)]
pub struct Breach {
    pub step: usize,
    pub outcome: Outcome,
    pub requirements: Vec<&'static str>,
    fact: Fact,
}

pub enum Verdict {
    Pass,
    Unsupported(String),
    Breach(Breach),
}

impl Verdict {
    pub fn outcome(&self) -> Outcome {
        match self {
            Verdict::Pass => Outcome::Pass,
            Verdict::Unsupported(_) => Outcome::Unsupported,
            Verdict::Breach(breach) => breach.outcome,
        }
    }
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
            shoulds: terms.shoulds,
            claims: generator.claims(&scenario, terms)?,
            scenario,
        })
    }

    /// Calls `each` with the verdict on every step of a [concluded](judge::conclude) observation. An
    /// error is one verdict for the whole scenario. A call that does not run even unguarded gets none.
    pub fn assess(
        &self,
        observation: &Observation,
        profile: Profile,
        ledger: &Ledger,
        mut each: impl FnMut(Verdict),
    ) {
        let steps = match observation {
            Ok(steps) => steps,
            Err(Miss::Unsupported(why)) => {
                return self.claims.iter().for_each(|_| each(Verdict::Unsupported(why.clone())));
            }
            Err(_) => return each(Verdict::Breach(Breach::none())),
        };
        let verdict = |(step, facts)| self.verdict(step, facts, profile, ledger);
        steps.iter().enumerate().filter_map(verdict).for_each(each);
    }

    fn verdict(
        &self,
        step: usize,
        facts: &Facts,
        profile: Profile,
        ledger: &Ledger,
    ) -> Option<Verdict> {
        let (mut breaches, mut otherwise) = (Vec::new(), Some(Verdict::Pass));
        for claim in &self.claims[step] {
            match judge::fit(claim.fact, &claim.wanted, facts) {
                Fit::Met => {}
                fit @ (Fit::Broken | Fit::Inconclusive) => {
                    breaches.push(self.breach(step, claim, fit, profile, ledger))
                }
                Fit::Moot => otherwise = None,
                Fit::Unseen(fact) => {
                    otherwise =
                        Some(Verdict::Unsupported(format!("the target cannot report \"{fact}\"")))
                }
            }
        }
        // A step of which nothing is claimed must still be answered.
        if breaches.is_empty() && facts.0.contains_key(&Fact::Trouble) {
            breaches.push(Breach { step, outcome: Outcome::Fail, ..Breach::none() });
        }
        let worst = breaches.into_iter().min_by_key(|breach| breach.outcome != Outcome::Fail);
        worst.map(Verdict::Breach).or(otherwise)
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
        self.assess(observation, profile, ledger, |verdict| match verdict {
            Verdict::Breach(breach) if breach.outcome == outcome => _ = first.get_or_insert(breach),
            _ => {}
        });
        first
    }

    fn breach(
        &self,
        step: usize,
        claim: &Claim,
        fit: Fit,
        profile: Profile,
        ledger: &Ledger,
    ) -> Breach {
        let mut requirements = Generator::requirements(&self.scenario, step, claim, profile);
        requirements.retain(|&id| ledger.requirements[id].holds_in(profile));
        // What the ledger does not ask of this profile at all is no must.
        let level_of = |id: &&str| match self.shoulds.contains(id) {
            true => Level::Should,
            false => ledger.requirements[*id].level_in(profile),
        };
        let level = requirements.iter().map(level_of).min();
        let outcome = fit.outcome(level.unwrap_or(Level::Should));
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
                Some(claim) => Expected::fact(claim.fact, claim.wanted.clone()).into(),
                None => Expected::fact(Fact::Effect, Matcher::answered()).into(),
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
            Expected::fact(
                breach.fact,
                value.cloned().map_or_else(Matcher::answered, Matcher::from),
            )
        };
        let mut so_far = profile.documented();
        let mut expectation = Expectation::from(expected(so_far));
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
