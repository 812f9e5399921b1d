//! Shrinks a find against the target itself, and confirms that it repeats.

use std::time::{Duration, Instant};

use super::Campaign;
use super::generated_case::GeneratedCase;
use super::schedule::truncate;
use super::simpler::simpler;
use super::tally::{Find, Standing};
use crate::case::Scenario;
use crate::judge;
use crate::report::Outcome;
use crate::target::{Miss, Observation};

const SHRINK_TIME: Duration = Duration::from_secs(30);

/// Each error may be a timeout of several seconds.
const ERROR_SHRINK_TIME: Duration = Duration::from_secs(4);

/// How often the shrunk scenario is played again.
const REPEATS: usize = 2;

impl Campaign<'_> {
    /// `publish` hears of each smaller form, so that an interrupted run keeps the best so far.
    pub(super) fn settle(&mut self, mut find: Find, publish: impl Fn(&Find)) -> Find {
        let is_error = find.outcome() == Outcome::Error;
        let own_limit = Instant::now() + if is_error { ERROR_SHRINK_TIME } else { SHRINK_TIME };
        let limit =
            self.deadline.map_or(own_limit, |deadline| own_limit.min(deadline + super::GRACE / 2));
        let original = find.clone();
        let mut candidates = shortcuts(&find);
        // Going on from where the last edit worked spares trying again those that did not.
        let (mut resume, mut is_first) = (0, true);
        loop {
            let mut found = None;
            let at_once = if is_error { 1 } else { self.candidates_at_once };
            let start = resume.min(candidates.len());
            candidates.rotate_left(start);
            for (number, chunk) in candidates.chunks(at_once).enumerate() {
                if Instant::now() > limit {
                    break;
                }
                if let Some((position, smaller)) = self.first_to_show(&find, chunk) {
                    found =
                        Some(((start + number * at_once + position) % candidates.len(), smaller));
                    break;
                }
            }
            match found {
                Some((position, smaller)) => {
                    (resume, find) = (if is_first { 0 } else { position }, smaller)
                }
                None if is_first => {}
                None => break,
            }
            is_first = false;
            publish(&find);
            candidates = simpler(
                &find.generated.scenario,
                find.generated.generator.contract(),
                &self.terms.examples,
            );
        }

        // A process that has played other scenarios may show what a new one does not.
        self.restart();
        let repeats = if is_error { 1 } else { REPEATS };
        let is_steady = (0..repeats).all(|_| {
            self.first_to_show(&find, std::slice::from_ref(&find.generated.scenario)).is_some()
        });
        if !is_steady {
            Find { standing: Standing::Flaky, ..original }
        } else if self.is_refuted(&find) {
            Find { standing: Standing::Refuted, ..find }
        } else {
            Find { standing: Standing::Confirmed, ..find }
        }
    }

    /// Whether only the target's simulation shows the find.
    fn is_refuted(&mut self, Find { generated, .. }: &Find) -> bool {
        let mut is_refuted = false;
        self.target.confirm(&[&generated.scenario], &mut |_, observation| {
            let observation = judge::conclude(&generated.scenario, observation);
            is_refuted = true;
            generated.assess(&observation, self.terms.profile, self.ledger, |verdict| {
                is_refuted &= verdict.outcome() == Outcome::Pass
            });
        });
        is_refuted
    }

    /// The first of `scenarios` that has the outcome of `find`.
    fn first_to_show(&mut self, find: &Find, scenarios: &[Scenario]) -> Option<(usize, Find)> {
        let GeneratedCase { generator, number, .. } = find.generated;
        let generated = |(position, scenario): (usize, &Scenario)| {
            let is_taken = self.target.takes(generator.contract(), scenario);
            Some((
                position,
                GeneratedCase::new(generator, number, scenario.clone(), &self.terms)
                    .filter(|_| is_taken)?,
            ))
        };
        let cases: Vec<_> = scenarios.iter().enumerate().filter_map(generated).collect();
        let mut observations = vec![None; cases.len()];
        let scenarios: Vec<_> = cases.iter().map(|(_, generated)| &generated.scenario).collect();
        self.target.observe(&scenarios, &mut |position, observation| {
            observations[position] = Some(judge::conclude(scenarios[position], observation))
        });
        if observations.iter().flatten().any(was_not_run) {
            self.restart();
        }
        cases.into_iter().zip(observations).find_map(|((position, generated), observation)| {
            let observation = observation.filter(|observation| !was_not_run(observation))?;
            let breach_of = |outcome| {
                generated.breach_of(outcome, &observation, self.terms.profile, self.ledger)
            };
            // A warning may turn out not to depend on the should that it had a part of.
            let worse = breach_of(Outcome::Fail).filter(|_| find.outcome() == Outcome::Warn);
            let breach = worse.or_else(|| breach_of(find.outcome()))?;
            Some((
                position,
                Find {
                    generated,
                    breach,
                    observation,
                    standing: Standing::Open,
                    count: find.count,
                },
            ))
        })
    }
}

/// The broken step alone, and with all that came before it.
fn shortcuts(find: &Find) -> Vec<Scenario> {
    let step = find.breach.step;
    let mut prefix = find.generated.scenario.clone();
    truncate(&mut prefix, step + 1);
    let mut alone = prefix.clone();
    match &mut alone {
        Scenario::Rules { queries, .. } | Scenario::Config { queries, .. } => {
            drop(queries.drain(..step))
        }
        Scenario::Session { script, .. } => {
            script.steps.drain(..step);
            script.steps[0].together = false;
        }
    }
    vec![alone, prefix]
}

fn was_not_run(observation: &Observation) -> bool {
    matches!(observation, Err(Miss::Dead(_) | Miss::Spent(_)))
}
