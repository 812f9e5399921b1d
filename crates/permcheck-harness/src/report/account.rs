//! The words that every format shares.

use anstyle::Style;
use indexmap::IndexSet;

use super::causes::Cause;
use super::text::{Plain, cut};
use super::wording::describe_wanted;
use super::{CaseResult, Mismatch, Outcome, Report, Subject, Summary};
use crate::target::TargetKind;

/// Enough to see what is wrong, when one mistake shows in many steps.
const SHOWN_STEPS: usize = 3;
const SHOWN_EVENTS: usize = 16;
/// The account of a cause keeps this many lines of each field.
const BRIEF_LINES: usize = 5;
const HEADLINE_CHARACTERS: usize = 160;

/// Lines, each with a label or under the label of the line before.
#[derive(Default)]
pub(super) struct Account(pub Vec<(String, String)>);

impl Account {
    fn add(&mut self, label: &str, lines: impl IntoIterator<Item = impl ToString>) {
        let labels = std::iter::once(label).chain(std::iter::repeat(""));
        self.0.extend(labels.zip(lines).map(|(label, line)| (label.into(), line.to_string())));
    }

    fn add_step(&mut self, mismatch: &Mismatch) {
        self.add(&format!("step {}", mismatch.step), [mismatch.describe_input()]);
        self.add("expected", [mismatch.describe_expected()]);
        self.add("observed", [mismatch.describe_observed()]);
    }

    /// As lines without control characters.
    pub fn styled(self, style: Style) -> impl Iterator<Item = String> {
        self.0
            .into_iter()
            .map(move |(label, line)| format!("{style}{label:9}{style:#} {}", Plain(line)))
    }

    pub fn lines(self) -> Vec<String> {
        self.styled(Style::new()).collect()
    }
}

/// The start and the end of what is too long to show.
fn brief(mut lines: Vec<String>) -> Vec<String> {
    if lines.len() > BRIEF_LINES {
        let left_out = 1..lines.len() + 2 - BRIEF_LINES;
        lines.splice(left_out.clone(), [format!("({} more lines)", left_out.len())]);
    }
    lines
}

fn in_brackets(why: &Option<String>) -> String {
    why.as_ref().map(|why| format!(" ({why})")).unwrap_or_default()
}

impl Mismatch {
    pub(super) fn describe_input(&self) -> &str {
        self.in_words.as_ref().unwrap_or(&self.input)
    }

    pub(super) fn describe_expected(&self) -> String {
        let outcomes: Vec<_> = self.expected.0.iter().map(describe_wanted).collect();
        outcomes.join(" or ") + &in_brackets(&self.because)
    }

    pub(super) fn describe_observed(&self) -> String {
        let known = self.deviations.iter().map(|deviation| format!(" (deviation {deviation})"));
        let because = in_brackets(&self.observed_because);
        format!("{}{because}{}", self.observed, known.collect::<String>())
    }

    fn headline(&self) -> String {
        let (expected, observed) = (self.describe_expected(), self.describe_observed());
        format!("{}: expected {expected}, observed {observed}", self.describe_input())
    }
}

impl CaseResult {
    /// Whether the target gave no observation to judge.
    pub(super) fn is_miss(&self) -> bool {
        matches!(self.outcome, Outcome::Error | Outcome::Unsupported)
    }

    /// What went wrong first, in one line.
    pub fn headline(&self) -> String {
        let message = || self.message_lines().into_iter().take(1).collect();
        self.mismatches.first().map_or_else(message, Mismatch::headline)
    }

    pub(super) fn message_lines(&self) -> Vec<String> {
        self.message.iter().flat_map(|text| text.lines()).map(String::from).collect()
    }
}

impl Cause<'_> {
    pub fn headline(&self) -> String {
        match self.witness.clearest_mismatch() {
            Some(mismatch) if self.advice().is_some_and(|advice| advice.brief) => {
                mismatch.describe_observed()
            }
            Some(mismatch) => cut(&mismatch.headline(), HEADLINE_CHARACTERS),
            None => self.witness.headline(),
        }
    }
}

impl Report {
    pub(super) fn verdict(&self) -> &'static str {
        let Summary { warn, unsupported, known, .. } = self.summary;
        match (self.summary.any_ran(), self.held()) {
            (false, _) => "no case ran",
            (true, false) => "failed",
            (true, true) if warn > 0 => "passed with warnings",
            (true, true) if known > 0 => "passed with known failures",
            (true, true) if unsupported > 0 => "passed as far as it was tried",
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

    /// Its name, its subjects if there are others, and how many cases it accounts for.
    pub(super) fn title_of(&self, cause: &Cause) -> String {
        let name_of = |&position: &usize| {
            let Subject { identity, profile, .. } = &self.subjects[position];
            if self.is_one_guard() {
                profile.to_string()
            } else if identity.kind == TargetKind::Setup {
                identity.name.clone()
            } else {
                format!("{} ({profile})", identity.name)
            }
        };
        let subjects = match self.subjects.len() {
            1 => String::new(),
            _ => {
                format!(" on {}", Vec::from_iter(cause.subjects.iter().map(name_of)).join(" and "))
            }
        };
        match cause.all_cases().count() {
            1 => format!("{}{subjects}", cause.name()),
            // They share only the reason for which they were not judged, so none stands for the rest.
            count if cause.witness.is_miss() => format!("{count} cases{subjects}"),
            count => format!("{}{subjects}, {count} cases", cause.name()),
        }
    }

    /// Its shortest witness and what to change. The only failure of a run is told in full.
    pub(super) fn account_of(&self, cause: &Cause) -> Account {
        let (witness, mut account) = (cause.witness, Account::default());
        let is_alone = self.results.iter().all(|result| result.case == witness.case);
        if witness.is_miss() {
            account.add("cause", brief(witness.message_lines()));
        } else if is_alone {
            account = self.account_without_rerun(witness);
        } else {
            account.add("wanted", witness.requirement().map(|id| self.statement(id)));
            account.add("about", brief(witness.message_lines()));
            account.add("given", brief(witness.given.clone()));
            witness.clearest_mismatch().into_iter().for_each(|it| account.add_step(it));
        }
        account.add("change", cause.advice().and_then(|advice| advice.remedy.as_ref()));
        let requirements = |is_miss| {
            let alike = cause.consequences.iter().filter(|result| result.is_miss() == is_miss);
            IndexSet::<_>::from_iter(alike.filter_map(|result| result.requirement()))
        };
        let broken = requirements(false);
        let unjudged = &requirements(true) - &broken;
        let others = [("failures of", broken), ("no verdict on", unjudged)]
            .into_iter()
            .filter(|(_, ids)| !ids.is_empty())
            .map(|(what, ids)| format!("{what} {}", Vec::from_iter(ids).join(", ")));
        account.add("explains", others.reduce(|first, second| format!("{first}; {second}")));
        account
            .add("rerun", witness.rerun.iter().filter(|_| cause.outcome != Outcome::Unsupported));
        account
    }

    /// All that is known of a result, as lines without control characters.
    pub fn account(&self, result: &CaseResult) -> Vec<String> {
        self.full_account(result).lines()
    }

    pub(super) fn full_account(&self, result: &CaseResult) -> Account {
        let mut account = self.account_without_rerun(result);
        account
            .add("rerun", result.rerun.iter().filter(|_| result.outcome != Outcome::Unsupported));
        account
    }

    fn account_without_rerun(&self, result: &CaseResult) -> Account {
        let mut account = Account::default();
        let requirements = result.requirements.iter().filter(|_| !result.is_miss());
        account.add("wanted", requirements.map(|id| format!("{id}: {}", self.statement(id))));
        account.add(if result.is_miss() { "cause" } else { "about" }, result.message_lines());
        account.add("given", &result.given);
        result.mismatches.iter().take(SHOWN_STEPS).for_each(|it| account.add_step(it));
        let further = result.mismatches.len().saturating_sub(SHOWN_STEPS);
        account.add(
            "and",
            (further > 0).then(|| format!("{further} more steps; the JSON report has all")),
        );
        account.add("timeline", result.timeline.iter().take(SHOWN_EVENTS));
        account
    }
}
