//! What a run has seen so far. A report can be made of it at any moment.

use std::path::Path;

use indexmap::IndexMap;
use sha2::{Digest, Sha256};

use super::generated_case::{Breach, GeneratedCase};
use super::to_toml;
use crate::generate::Generator;
use crate::judge::judge;
use crate::ledger::{Ledger, Level};
use crate::report::{CaseResult, Outcome, Subject, Summary};
use crate::target::Observation;
use crate::{Case, Report};

#[derive(Clone)]
pub struct Tally {
    pub subject: Subject,
    pub summary: Summary,
    pub finds: Vec<Find>,
    pub notes: Vec<String>,
    /// The scenarios and the steps that each generator has made.
    pub(super) played: IndexMap<Generator, (u64, u64)>,
    /// One result for each reason why something was unsupported.
    pub(super) unsupported: IndexMap<String, CaseResult>,
}

/// A broken claim, in the smallest scenario that is known to show it.
#[derive(Clone)]
pub struct Find {
    pub(super) generated: GeneratedCase,
    pub(super) breach: Breach,
    pub(super) observation: Observation,
    pub standing: Standing,
    /// How many broken claims are put down to it.
    pub count: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// It is still to be shrunk and confirmed.
    Open,
    Confirmed,
    /// It did not show each time that it was played.
    Flaky,
    /// Only a simulation showed it, and the real host did not. It is not listed.
    Refuted,
}

impl Find {
    pub fn outcome(&self) -> Outcome {
        if self.standing == Standing::Refuted { Outcome::Pass } else { self.breach.outcome }
    }
}

impl Tally {
    pub fn new(subject: Subject) -> Tally {
        let (summary, finds, notes, played, unsupported) = Default::default();
        Tally { subject, summary, finds, notes, played, unsupported }
    }

    pub(super) fn replace(&mut self, position: usize, find: Find) {
        *self.summary.count(self.finds[position].outcome()) -= 1;
        *self.summary.count(find.outcome()) += 1;
        self.finds[position] = find;
    }

    fn listed(&self) -> impl Iterator<Item = &Find> {
        self.finds.iter().filter(|find| find.standing != Standing::Refuted)
    }

    /// Each find as a case. Its id tells apart the finds of shards, and of different targets.
    pub fn cases(&self) -> Vec<Case> {
        let case = |Find { generated, breach, .. }: &Find| {
            let named = |id| generated.case(id, breach, self.subject.profile);
            let hash = Sha256::digest(to_toml(&named(String::new())));
            named(format!("{}-{}-{hash:.6x}", generated.generator, generated.number))
        };
        self.listed().map(case).collect()
    }

    /// The report, for finds that are saved in `folder`. The judge has the last word on each.
    pub fn report(&self, ledger: &Ledger, folder: &Path) -> Report {
        let result = |(find, mut case): (&Find, Case)| {
            case.origin.file = folder.join(&*case.origin.file).to_string_lossy().into();
            let level = if find.outcome() == Outcome::Warn { Level::Should } else { Level::Must };
            let mut result = judge(&case, level, self.subject.profile, find.observation.clone());
            let remarks = [
                result.message.take(),
                (find.standing == Standing::Open)
                    .then(|| "The run ended before this was fully shrunk and confirmed.".into()),
                (find.standing == Standing::Flaky)
                    .then(|| "This is flaky: it does not show each time that it is played.".into()),
                (find.count > 1)
                    .then(|| format!("{} more like it are not listed.", find.count - 1)),
            ];
            result.message =
                remarks.into_iter().flatten().reduce(|all, remark| format!("{all} {remark}"));
            result
        };
        let results =
            self.listed().zip(self.cases()).map(result).chain(self.unsupported.values().cloned());
        let mut subject = self.subject.clone();
        let played = self.played.iter().map(|(generator, (scenarios, steps))| {
            format!(
                "{generator}: {steps} steps in {scenarios} {}",
                if *scenarios == 1 { "scenario" } else { "scenarios" }
            )
        });
        subject.identity.notes.extend(
            self.notes.iter().cloned().chain(played.reduce(|all, more| format!("{all}; {more}"))),
        );
        Report { summary: self.summary, ..Report::new(subject, results.collect(), ledger) }
    }
}
