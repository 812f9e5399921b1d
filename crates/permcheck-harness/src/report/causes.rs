//! One mistake fails many cases. This finds the few causes behind them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use indexmap::{IndexMap, IndexSet};

use super::advice::{ADVICE, Advice, Scope};
use super::{CaseResult, Mismatch, Outcome, Report};
use crate::case::Fact;

/// A requirement comes before those that it underlies, unless they outweigh it by more than this.
const BASE_FACTOR: u64 = 3;

#[derive(Clone)]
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

impl Mismatch {
    /// How hard it is to read. A backtick looks like a quote, a line break is spelled out, and a space
    /// at the end is easily missed.
    pub(super) fn size(&self) -> (bool, usize) {
        let has_odd_character = self.input.contains(|c: char| c == '`' || c.is_control());
        (has_odd_character || self.input.ends_with(" \""), self.input.len())
    }
}

impl CaseResult {
    /// The requirement that the case is chiefly about.
    pub(super) fn requirement(&self) -> Option<&str> {
        self.requirements.first().map(String::as_str)
    }

    pub(super) fn clearest_mismatch(&self) -> Option<&Mismatch> {
        match self.requirement().and_then(|id| ADVICE.get(id)) {
            Some(advice) if advice.in_order => self.mismatches.first(),
            _ => self.mismatches.iter().min_by_key(|mismatch| mismatch.size()),
        }
    }

    /// How much there is to read. A worse outcome comes before a shorter one.
    pub(super) fn size(&self) -> impl Ord + use<> {
        let given: usize = self.given.iter().map(String::len).sum();
        let (is_obscure, input) = self.clearest_mismatch().map(Mismatch::size).unwrap_or_default();
        (self.outcome.severity(), self.not_run, is_obscure, given + input)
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

    /// Whether the subject hung, crashed or flooded its output.
    fn has_trouble(&self) -> bool {
        self.mismatches.iter().any(|mismatch| mismatch.observed.0.contains_key(&Fact::Trouble))
    }
}

/// A broken requirement that accounts for failures of others.
struct Explanation<'a> {
    requirement: &'a str,
    advice: &'static Advice,
    /// The main argument of each call that broke it.
    calls: IndexSet<&'a str>,
}

impl Explanation<'_> {
    fn covers(&self, result: &CaseResult, stops_nothing: bool) -> bool {
        let has_its_call = |text: &str| self.calls.iter().any(|call| text.contains(call));
        let is_on_its_calls = || match result.is_miss() {
            true => result.message.as_deref().is_some_and(has_its_call),
            false => result.mismatches.iter().all(|mismatch| has_its_call(&mismatch.input)),
        };
        result.requirement().is_some_and(|id| id != self.requirement && self.advice.explains(id))
            && match self.advice.by {
                Scope::Share => true,
                Scope::Call => stops_nothing || is_on_its_calls(),
                Scope::Trouble => result.has_trouble(),
            }
    }
}

impl<'a> Cause<'a> {
    fn shown_by(witness: &'a CaseResult) -> Cause<'a> {
        let (cases, consequences) = Default::default();
        let (outcome, subjects) = (witness.outcome, vec![witness.subject]);
        Cause { outcome, witness, subjects, cases, consequences }
    }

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
    /// The causes of each subject, the worst first.
    pub(super) fn causes(&self) -> Vec<Vec<Cause<'_>>> {
        (0..self.subjects.len()).map(|subject| self.causes_of(subject)).collect()
    }

    /// Those causes in one list, in which what one guard shows on several hosts stands once.
    pub(super) fn joined_causes<'a>(&self, of_each: &[Vec<Cause<'a>>]) -> Vec<Cause<'a>> {
        let mut causes = IndexMap::<_, Cause>::new();
        for (position, subject) in self.subjects.iter().enumerate() {
            for cause in of_each[position].iter().cloned() {
                let seen = cause.witness.clearest_mismatch().map(|it| (&it.input, &it.observed));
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

    fn causes_of(&self, subject: usize) -> Vec<Cause<'_>> {
        let stops_nothing = self.subjects[subject].stops_nothing;
        let is_trouble =
            |result: &&CaseResult| !matches!(result.outcome, Outcome::Pass | Outcome::Known);
        let mut troubles: Vec<_> = self.results_of(subject).filter(is_trouble).collect();
        let tallies = self.tallies(subject);
        let share = |result: &CaseResult| tallies[&result.key()].share();
        let can_explain = |result: &CaseResult| {
            result.advice().is_some_and(|advice| {
                advice.explains_at(share(result))
                    && (advice.by != Scope::Trouble || result.has_trouble())
            })
        };
        // What explains others comes before them, and a hang waits for what explains hangs.
        troubles.sort_by_cached_key(|result| {
            let may_follow =
                result.has_trouble() && !result.advice().is_some_and(|it| it.by == Scope::Trouble);
            (!can_explain(result) || may_follow, result.rank(), result.size())
        });

        let mut causes = IndexMap::<_, Cause>::new();
        // Each is kept under the position of its cause.
        let (mut explanations, mut ending) = (BTreeMap::<_, Explanation>::new(), None);
        for result in troubles {
            let explaining = explanations.iter().find(|(_, it)| it.covers(result, stops_nothing));
            let earlier = explaining.map(|(&(position, _), _)| position);
            let position = match earlier.or(ending.filter(|_| result.not_run)) {
                Some(position) => {
                    let cause: &mut Cause = &mut causes[position];
                    cause.consequences.push(result);
                    cause.outcome = cause.outcome.worse(result.outcome);
                    position
                }
                None => {
                    let entry = causes.entry(result.key());
                    let position = entry.index();
                    entry.or_insert_with(|| Cause::shown_by(result)).cases.push(result);
                    position
                }
            };
            let can_end_the_subject = result.outcome == Outcome::Error || result.has_trouble();
            ending = ending.or(can_end_the_subject.then_some(position));
            if let Some((requirement, advice)) = result.requirement().zip(result.advice())
                && can_explain(result)
            {
                let new = Explanation { requirement, advice, calls: IndexSet::new() };
                let calls = result.mismatches.iter().filter_map(|it| it.input.split_once(':'));
                let explanation = explanations.entry((position, requirement)).or_insert(new);
                explanation.calls.extend(calls.map(|(_, value)| value));
            }
        }
        let mut causes: Vec<_> = causes.into_values().collect();
        let weight = |witness: &CaseResult| tallies[&witness.key()].weight();
        let bases =
            causes.iter().filter_map(|cause| Some((cause.advice()?, weight(cause.witness))));
        let bases: Vec<_> = bases.collect();
        causes.sort_by_cached_key(|cause| {
            let own = weight(cause.witness);
            let rests_on_another = bases.iter().any(|(advice, weight)| {
                advice.underlies(cause.name()) && BASE_FACTOR * weight >= own
            });
            let is_in_verdict = cause.advice().is_some_and(|advice| advice.broken.is_some());
            let rank = if is_in_verdict { cause.witness.rank() } else { usize::MAX };
            let explains_none = !is_in_verdict || cause.consequences.is_empty();
            (cause.outcome.severity(), rests_on_another, explains_none, rank, Reverse(own))
        });
        causes
    }

    fn tallies(&self, subject: usize) -> HashMap<Key<'_>, Tally> {
        let mut tallies = HashMap::<_, Tally>::new();
        for result in self.results_of(subject) {
            let further = result.requirements.iter().skip(1).filter(|_| !result.is_miss());
            for key in further.map(|id| Key::Requirement(id)).chain([result.key()]) {
                let tally = tallies.entry(key).or_default();
                tally.failed += u64::from(result.outcome != Outcome::Pass);
                tally.all += 1;
            }
        }
        tallies
    }
}

/// The cases that were judged under one key.
#[derive(Default)]
struct Tally {
    failed: u64,
    all: u64,
}

impl Tally {
    fn share(&self) -> f32 {
        self.failed as f32 / self.all as f32
    }

    /// A mistake fails many cases of its own requirement, and a large share of them. This is the
    /// Ochiai score of fault localisation, squared, and damped where there are only a few cases.
    fn weight(&self) -> u64 {
        1000 * self.failed.pow(2) / (self.all + 1)
    }
}
