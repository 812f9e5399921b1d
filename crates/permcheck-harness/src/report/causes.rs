//! One mistake fails many cases. This finds the few causes behind them.

use std::cmp::Reverse;
use std::collections::HashMap;

use indexmap::IndexMap;

use super::advice::{ADVICE, Advice};
use super::{CaseResult, Mismatch, Outcome, Report};
use crate::case::Fact;
use crate::judge::NOT_RUN;

pub(super) struct Cause<'a> {
    /// The worst among its cases.
    pub outcome: Outcome,
    /// The case that shows it in the fewest words.
    pub witness: &'a CaseResult,
    /// The subjects that show it in the same way: one guard, on several hosts.
    pub subjects: Vec<usize>,
    /// The cases that break its requirement, or that went unobserved for its reason.
    pub cases: Vec<&'a CaseResult>,
    /// The cases of other requirements that fail because of it.
    pub consequences: Vec<&'a CaseResult>,
}

/// What the cases of one cause have in common.
#[derive(PartialEq, Eq, Hash)]
enum Key<'a> {
    Requirement(&'a str),
    Unobserved(Outcome, &'a Option<String>),
    /// A user's own case may name no requirement.
    Case(&'a str),
}

impl CaseResult {
    /// The requirement that the case is chiefly about.
    pub(super) fn requirement(&self) -> Option<&str> {
        self.requirements.first().map(String::as_str)
    }

    pub(super) fn shortest_mismatch(&self) -> Option<&Mismatch> {
        self.mismatches.iter().min_by_key(|mismatch| mismatch.input.len())
    }

    /// How much there is to read. A worse outcome comes before a shorter one.
    pub(super) fn size(&self) -> impl Ord + use<> {
        let given: usize = self.given.iter().map(String::len).sum();
        let input = self.shortest_mismatch().map_or(0, |mismatch| mismatch.input.len());
        (self.outcome.severity(), self.was_not_run(), given + input)
    }

    fn was_not_run(&self) -> bool {
        self.message.as_ref().is_some_and(|message| message.starts_with(NOT_RUN))
    }

    fn key(&self) -> Key<'_> {
        match self.requirement() {
            _ if self.is_miss() => Key::Unobserved(self.outcome, &self.message),
            Some(requirement) => Key::Requirement(requirement),
            None => Key::Case(&self.case),
        }
    }

    /// The position of its requirement among those with advice, which come first.
    fn rank(&self) -> usize {
        let requirement = self.requirement().filter(|_| !self.is_miss());
        requirement.and_then(|id| ADVICE.get_index_of(id)).unwrap_or(usize::MAX)
    }

    fn advice(&self) -> Option<&'static Advice> {
        ADVICE.get_index(self.rank()).map(|(_, advice)| advice)
    }

    /// Whether it was not run, and `earlier` shows the kind of trouble that ends a target.
    fn is_left_out_after(&self, earlier: &CaseResult) -> bool {
        let has_trouble = |mismatch: &Mismatch| mismatch.observed.0.contains_key(&Fact::Trouble);
        self.was_not_run()
            && (earlier.outcome == Outcome::Error || earlier.mismatches.iter().any(has_trouble))
    }

    /// Whether it fails only because `earlier` does.
    fn follows_from(&self, earlier: &CaseResult, stops_nothing: bool) -> bool {
        let Some((advice, requirement)) = earlier.advice().zip(self.requirement()) else {
            return false;
        };
        let has_its_call = |text: &str| {
            let calls = earlier.mismatches.iter().map(|mismatch| &mismatch.input);
            calls.filter_map(|call| call.split_once(':')).any(|(_, value)| text.contains(value))
        };
        let is_on_its_calls = || match self.is_miss() {
            true => self.message.as_deref().is_some_and(has_its_call),
            false => self.mismatches.iter().all(|mismatch| has_its_call(&mismatch.input)),
        };
        earlier.requirement() != Some(requirement)
            && advice.explains(requirement)
            && (!advice.by_call || stops_nothing || is_on_its_calls())
    }
}

impl<'a> Cause<'a> {
    pub fn advice(&self) -> Option<&'static Advice> {
        self.witness.advice()
    }

    /// Its requirement, or the id of its case if it has none.
    pub fn name(&self) -> &'a str {
        self.witness.requirement().filter(|_| !self.witness.is_miss()).unwrap_or(&self.witness.case)
    }

    pub fn all_cases(&self) -> impl Iterator<Item = &'a CaseResult> {
        self.cases.iter().chain(&self.consequences).copied()
    }
}

impl Report {
    /// The causes of all subjects, the worst first.
    pub(super) fn causes(&self) -> Vec<Cause<'_>> {
        let mut causes = IndexMap::<_, Cause>::new();
        for (position, subject) in self.subjects.iter().enumerate() {
            for cause in self.causes_of(position) {
                let seen = cause.witness.shortest_mismatch().map(|it| (&it.input, &it.observed));
                let key = (&subject.identity.name, cause.witness.key(), format!("{seen:?}"));
                match causes.get_mut(&key) {
                    Some(same) => {
                        same.subjects.push(position);
                        same.cases.extend(cause.cases);
                        same.consequences.extend(cause.consequences);
                    }
                    None => drop(causes.insert(key, cause)),
                }
            }
        }
        let mut causes: Vec<_> = causes.into_values().collect();
        causes.sort_by_key(|cause| cause.outcome.severity());
        causes
    }

    /// The causes of one subject, the worst first.
    pub(super) fn causes_of(&self, subject: usize) -> Vec<Cause<'_>> {
        let stops_nothing = self.subjects[subject].stops_nothing;
        let is_trouble =
            |result: &&CaseResult| !matches!(result.outcome, Outcome::Pass | Outcome::Known);
        let mut troubles: Vec<_> = self.results_of(subject).filter(is_trouble).collect();
        let shares = self.shares_failed(subject);
        let share = |result: &CaseResult| shares[&result.key()];
        let can_explain = |result: &CaseResult| {
            result.advice().is_some_and(|advice| advice.explains_at(share(result)))
        };
        troubles.sort_by_cached_key(|result| (!can_explain(result), result.rank(), result.size()));

        let mut causes = IndexMap::<_, Cause>::new();
        for result in troubles {
            let explains = |earlier: &CaseResult| {
                result.is_left_out_after(earlier)
                    || can_explain(earlier) && result.follows_from(earlier, stops_nothing)
            };
            let explaining = causes.values_mut().find(|cause| cause.all_cases().any(explains));
            if let Some(cause) = explaining {
                cause.consequences.push(result);
                cause.outcome = cause.outcome.worse(result.outcome);
                continue;
            }
            let cause = causes.entry(result.key()).or_insert_with(|| Cause {
                outcome: result.outcome,
                witness: result,
                subjects: vec![subject],
                cases: Vec::new(),
                consequences: Vec::new(),
            });
            cause.cases.push(result);
        }
        let mut causes: Vec<_> = causes.into_values().collect();
        causes.sort_by_cached_key(|cause| {
            // A mistake fails most cases of its own requirement, and a few of the others.
            let share = Reverse((100.0 * share(cause.witness)) as u8);
            let is_in_verdict = cause.advice().is_some_and(|advice| advice.broken.is_some());
            let rank = if is_in_verdict { cause.witness.rank() } else { usize::MAX };
            (cause.outcome.severity(), !is_in_verdict || cause.consequences.is_empty(), rank, share)
        });
        causes
    }

    /// Of the cases that were judged under each key, the share that failed.
    fn shares_failed(&self, subject: usize) -> HashMap<Key<'_>, f32> {
        let mut counts = HashMap::<_, (f32, f32)>::new();
        for result in self.results_of(subject) {
            let (failed, all) = counts.entry(result.key()).or_default();
            (*failed, *all) = (*failed + f32::from(result.outcome != Outcome::Pass), *all + 1.0);
        }
        counts.into_iter().map(|(key, (failed, all))| (key, failed / all)).collect()
    }
}
