//! What changed between two reports.

use std::fmt::{self, Display};

use indexmap::IndexMap;
use serde::Serialize;

use super::markdown::{code_cell, escape};
use super::text::{BOLD, Plain, style};
use super::{CaseResult, Outcome, Report, steps_beyond};
use crate::disk::FORMAT;

#[derive(Clone, Debug, Serialize)]
pub struct Changes {
    pub format: u32,
    /// The regressions come first.
    pub changes: Vec<Change>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Change {
    pub case: String,
    pub subject: String,
    /// Absent if that report does not list the case.
    pub old: Option<Outcome>,
    pub new: Option<Outcome>,
    /// It fails the new run in a way in which it did not fail the old one.
    pub regression: bool,
    /// Where the outcome is the same, the steps that fail only now.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<String>,
}

impl Changes {
    pub fn between(old: &Report, new: &Report) -> Changes {
        let new_keys = new.subject_keys();
        // Two lone subjects are compared whatever their names, as a fork is with its origin.
        let are_alone = old.subjects.len() == 1 && new.subjects.len() == 1;
        let old_keys = if are_alone { new_keys.clone() } else { old.subject_keys() };
        let mut results = IndexMap::<_, [Option<&CaseResult>; 2]>::new();
        for (side, report, keys) in [(1, new, &new_keys), (0, old, &old_keys)] {
            for result in &report.results {
                results.entry((&keys[result.subject], &result.case)).or_default()[side] =
                    Some(result);
            }
        }
        let change = |((subject, case), sides): ((&String, &String), [Option<&CaseResult>; 2])| {
            let [old_steps, new_steps] =
                sides.map(|result| result.map(CaseResult::failing_steps).unwrap_or_default());
            let [old_outcome, new_outcome] =
                sides.map(|result| result.map(|result| result.outcome));
            let is_changed = old_outcome != new_outcome || old_steps != new_steps;
            let steps = steps_beyond(new_steps, &old_steps);
            let is_worse = old_outcome != new_outcome || !steps.is_empty();
            is_changed.then(|| Change {
                case: case.clone(),
                subject: subject.clone(),
                old: old_outcome,
                new: new_outcome,
                regression: is_worse
                    && new_outcome.is_some_and(|now| now.fails_the_run(new.strict)),
                steps: if old_outcome == new_outcome { steps } else { Vec::new() },
            })
        };
        let mut changes: Vec<_> = results.into_iter().filter_map(change).collect();
        changes.sort_by_key(|change| !change.regression);
        Changes { format: FORMAT, changes }
    }

    pub fn regressions(&self) -> usize {
        self.changes.iter().filter(|change| change.regression).count()
    }

    fn totals(&self) -> String {
        format!("{} changed, {} newly failing", self.changes.len(), self.regressions())
    }

    pub fn markdown(&self) -> String {
        let mut page = format!("## permcheck: {}\n", self.totals());
        if !self.changes.is_empty() {
            page += "\n| Case | Target | Old | New |\n|---|---|---|---|\n";
        }
        for Change { case, subject, old, new, regression, steps } in &self.changes {
            let (case, subject, old, new) =
                (code_cell(case), escape(subject), word(old), word(new));
            let stress = if *regression { "**" } else { "" };
            let steps: String =
                steps.iter().map(|step| format!(", also on {}", code_cell(step))).collect();
            page += &format!("| {case} | {subject} | {old} | {stress}{new}{stress}{steps} |\n");
        }
        page
    }
}

fn word(outcome: &Option<Outcome>) -> &'static str {
    outcome.map_or("unlisted", Outcome::name)
}

impl Display for Changes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for changes in self.changes.chunk_by(|one, next| one.subject == next.subject) {
            writeln!(f, "{BOLD}{}{BOLD:#}", Plain(&changes[0].subject))?;
            for Change { case, old, new, steps, .. } in changes {
                let style = new.map(style).unwrap_or_default();
                writeln!(
                    f,
                    "  {:11} -> {style}{:11}{style:#} {}",
                    word(old),
                    word(new),
                    Plain(case)
                )?;
                steps
                    .iter()
                    .try_for_each(|step| writeln!(f, "    now also fails on {}", Plain(step)))?;
            }
            writeln!(f)?;
        }
        writeln!(f, "{}", self.totals())
    }
}
