//! One report of several. Summaries are added and never recounted, since they may count more than
//! the results list.

use std::collections::HashSet;

use super::{Report, Subject, Summary};
use crate::target::Identity;

impl Report {
    /// This report, followed by that of other subjects.
    pub fn joined(self, other: Report) -> Report {
        let places = vec![None; other.subjects.len()];
        self.absorb(other, places)
    }

    /// Like [`Report::joined`], but parts of one run, such as fuzz shards, become one subject.
    pub fn merged(self, other: Report) -> Report {
        let mut places = Vec::new();
        for (theirs, subject) in other.subjects.iter().enumerate() {
            let cases: HashSet<_> = other.results_of(theirs).map(|result| &result.case).collect();
            let is_same_run = |&ours: &usize| {
                !places.contains(&Some(ours))
                    && is_same_subject(&self.subjects[ours], subject)
                    && !self.results_of(ours).any(|result| cases.contains(&result.case))
            };
            places.push((0..self.subjects.len()).find(is_same_run));
        }
        self.absorb(other, places)
    }

    /// `places` has, for each subject of `other`, the one here that it continues.
    fn absorb(mut self, mut other: Report, places: Vec<Option<usize>>) -> Report {
        self.summaries = (0..self.subjects.len()).map(|subject| self.summary_of(subject)).collect();
        let mut positions = Vec::new();
        for (theirs, (subject, place)) in other.subjects.iter().zip(places).enumerate() {
            let ours = place.unwrap_or_else(|| {
                self.subjects.push(Subject { inapplicable: 0, ..subject.clone() });
                self.summaries.push(Summary::default());
                self.subjects.len() - 1
            });
            for note in &subject.identity.notes {
                let notes = &mut self.subjects[ours].identity.notes;
                notes.extend((!notes.contains(note)).then(|| note.clone()));
            }
            let inapplicable = &mut self.subjects[ours].inapplicable;
            *inapplicable = inapplicable.saturating_add(subject.inapplicable);
            self.summaries[ours].add(other.summary_of(theirs));
            positions.push(ours);
        }
        if self.subjects.len() == 1 {
            self.summaries.clear();
        }
        other.results.iter_mut().for_each(|result| result.subject = positions[result.subject]);
        self.permcheck = union(&self.permcheck, &other.permcheck);
        self.corpus = union(&self.corpus, &other.corpus);
        self.strict |= other.strict;
        self.summary.add(other.summary);
        self.results.extend(other.results);
        self.deviations.extend(other.deviations);
        self.requirements.extend(other.requirements);
        self
    }
}

/// Notes and counts differ between the parts of a run.
fn is_same_subject(one: &Subject, other: &Subject) -> bool {
    let key = |Subject { identity, profile, stops_nothing, .. }: &Subject| {
        (Identity { notes: Vec::new(), ..identity.clone() }, *profile, *stops_nothing)
    };
    key(one) == key(other)
}

/// Every version that either of two lists names.
fn union(ours: &str, theirs: &str) -> String {
    let versions = ours.split(" + ").chain(theirs.split(" + ")).filter(|text| !text.is_empty());
    Vec::from_iter(indexmap::IndexSet::<_>::from_iter(versions)).join(" + ")
}
