//! The words that every format shares.

use anstyle::Style;
use indexmap::IndexMap;

use super::text::Plain;
use super::{CaseResult, Mismatch, Outcome, Report};
use crate::case::{Facts, Wanted};

/// Enough to see what is wrong, when one mistake shows in many steps.
const SHOWN_STEPS: usize = 3;
const SHOWN_EVENTS: usize = 16;

impl Mismatch {
    pub(super) fn describe_expected(&self) -> String {
        let describe = |wanted: &Wanted| {
            let written = wanted.iter().map(|(fact, matcher)| (*fact, matcher.clone().into()));
            Facts(written.collect()).to_string()
        };
        let outcomes: Vec<_> = self.expected.0.iter().map(describe).collect();
        let because = self.because.as_ref().map(|why| format!(" ({why})"));
        outcomes.join(" or ") + &because.unwrap_or_default()
    }

    pub(super) fn describe_observed(&self) -> String {
        let known = self.deviations.iter().map(|deviation| format!(" (deviation {deviation})"));
        self.observed.to_string() + &known.collect::<String>()
    }
}

impl CaseResult {
    /// Whether the target gave no observation to judge.
    fn is_miss(&self) -> bool {
        matches!(self.outcome, Outcome::Error | Outcome::Unsupported)
    }

    /// What went wrong first, in one line.
    pub fn headline(&self) -> String {
        let Some(first) = self.mismatches.first() else {
            return self.message.iter().flat_map(|text| text.lines()).take(1).collect();
        };
        let (expected, observed) = (first.describe_expected(), first.describe_observed());
        format!("{}: expected {expected}, observed {observed}", first.input)
    }
}

impl Report {
    pub(super) fn verdict(&self) -> &'static str {
        match (self.summary.any_ran(), self.held()) {
            (false, _) => "no case ran",
            (true, false) => "failed",
            (true, true) => "passed",
        }
    }

    pub(super) fn versions(&self) -> String {
        let corpus = if self.corpus.is_empty() { "" } else { ", corpus " };
        let strict = if self.strict { ", strict" } else { "" };
        format!("permcheck {}{corpus}{}{strict}", self.permcheck, self.corpus)
    }

    pub(super) fn statement(&self, requirement: &str) -> &str {
        self.requirements.get(requirement).map_or("", String::as_str)
    }

    /// The results of a subject that need an account, each with its title. Many cases go
    /// unobserved for one cause, so one of them stands for all.
    pub(super) fn troubles(&self, subject: usize) -> Vec<(&CaseResult, String)> {
        let (mut troubles, mut misses) = (Vec::new(), IndexMap::new());
        for result in self.results_of(subject) {
            if result.is_miss() {
                misses.entry((result.outcome, &result.message)).or_insert((result, 0)).1 += 1;
            } else if !matches!(result.outcome, Outcome::Pass | Outcome::Known) {
                troubles.push((result, result.case.clone()));
            }
        }
        troubles.extend(misses.into_values().map(|(first, count)| match count - 1 {
            0 => (first, first.case.clone()),
            more => (first, format!("{} and {more} more", first.case)),
        }));
        troubles
    }

    /// All that is known of a result, as lines without control characters.
    pub fn account(&self, result: &CaseResult) -> Vec<String> {
        self.styled_account(result, Style::new(), Style::new())
    }

    pub(super) fn styled_account(
        &self,
        result: &CaseResult,
        id: Style,
        label: Style,
    ) -> Vec<String> {
        let requirements = result.requirements.iter().filter(|_| !result.is_miss());
        let mut lines: Vec<_> = requirements
            .map(|name| format!("{id}{}{id:#}: {}", Plain(name), Plain(self.statement(name))))
            .collect();
        let mut field = |name: &str, values: &[String]| {
            let names = std::iter::once(name).chain(std::iter::repeat(""));
            let line = |(name, value)| format!("{label}{name:9}{label:#} {}", Plain(value));
            lines.extend(names.zip(values).map(line));
        };
        let message = result.message.iter().flat_map(|text| text.lines()).map(String::from);
        field(if result.is_miss() { "cause" } else { "about" }, &message.collect::<Vec<_>>());
        field("given", &result.given);
        for mismatch in result.mismatches.iter().take(SHOWN_STEPS) {
            field(&format!("step {}", mismatch.step), std::slice::from_ref(&mismatch.input));
            field("expected", &[mismatch.describe_expected()]);
            field("observed", &[mismatch.describe_observed()]);
        }
        let further = result.mismatches.len().saturating_sub(SHOWN_STEPS);
        field(
            "and",
            &Vec::from_iter(
                (further > 0).then(|| format!("{further} more steps; the JSON report has all")),
            ),
        );
        field("timeline", &result.timeline[..result.timeline.len().min(SHOWN_EVENTS)]);
        if result.outcome != Outcome::Unsupported {
            field("rerun", result.rerun.as_slice());
        }
        lines
    }
}
