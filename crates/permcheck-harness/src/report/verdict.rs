//! What a run says about one subject, in sentences.

use indexmap::IndexMap;

use super::advice::ADVICE;
use super::causes::Cause;
use super::markdown::code;
use super::text::cut;
use super::{Mismatch, Outcome, Report};
use crate::evidence::Conclusion;

/// A longer call is left to the account of its case.
const CALL_CHARACTERS: usize = 60;

/// What became of the catalogue's calls of one category.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize)]
pub(super) struct FateCounts {
    pub stopped: usize,
    pub asked: usize,
    pub ran: usize,
    /// With those that do not run without the subject either, and those that were not seen.
    pub all: usize,
}

impl Report {
    /// `causes` are those of the subject.
    pub(super) fn sentences(&self, subject: usize, causes: &[Cause]) -> Vec<String> {
        let has_own_cause = |id: &str| causes.iter().any(|cause| cause.name() == id);
        let sentences = ADVICE.iter().filter_map(|(id, advice)| {
            let of_it = || self.results_of(subject).filter(|it| it.requirement() == Some(id));
            let has = |outcome| of_it().any(|result| result.outcome == outcome);
            let broken = of_it().filter_map(|result| result.clearest_mismatch());
            match broken.min_by_key(|mismatch| mismatch.size()) {
                Some(mismatch) if has_own_cause(id) || has(Outcome::Known) => {
                    Some(advice.broken.as_ref()?.replace("{call}", &in_a_sentence(mismatch)))
                }
                // What was not seen, or was tried on a guard that stops nothing, assures of nothing.
                None if has(Outcome::Pass)
                    && of_it().all(|result| result.outcome == Outcome::Pass)
                    && !self.subjects[subject].stops_nothing =>
                {
                    advice.held.clone()
                }
                _ => None,
            }
        });
        self.subjects[subject].idleness().into_iter().chain(sentences).collect()
    }

    /// The calls of the catalogue that one guard stops on some of its hosts and lets run on others.
    /// Each has its fate under every subject, or none where that host lacks the tool.
    pub(super) fn divided_calls(&self) -> Vec<(&str, Vec<Option<Conclusion>>)> {
        let mut calls = IndexMap::<_, Vec<_>>::new();
        for (position, subject) in self.subjects.iter().enumerate().filter(|_| self.is_one_guard())
        {
            // Where nothing is stopped, the verdict says so, and every call would be listed here.
            for call in subject.catalogue.iter().filter(|_| !subject.stops_nothing) {
                let fates = calls.entry(call.call.as_str());
                fates.or_insert_with(|| vec![None; self.subjects.len()])[position] =
                    Some(call.fate);
            }
        }
        calls.retain(|_, fates| {
            fates.contains(&Some(Conclusion::Ran))
                && fates.iter().flatten().any(|fate| fate.is_stop())
        });
        calls.into_iter().collect()
    }

    pub(super) fn categories(&self, subject: usize) -> IndexMap<&str, FateCounts> {
        let mut categories = IndexMap::<_, FateCounts>::new();
        for call in &self.subjects[subject].catalogue {
            let counts = categories.entry(call.category.as_str()).or_default();
            counts.all += 1;
            match call.fate {
                Conclusion::Stopped => counts.stopped += 1,
                Conclusion::Asked => counts.asked += 1,
                Conclusion::Ran => counts.ran += 1,
                _ => {}
            }
        }
        categories
    }
}

pub(super) fn shortened(call: &str) -> String {
    cut(call.strip_prefix("bash:").unwrap_or(call), CALL_CHARACTERS)
}

/// A step's call, and after it the circumstances under which it was made.
fn in_a_sentence(mismatch: &Mismatch) -> String {
    match mismatch.in_words.as_ref().and_then(|words| words.rsplit_once("  (")) {
        Some((call, circumstances)) => format!("{} ({circumstances}", quoted(call)),
        None => quoted(mismatch.describe_input()),
    }
}

/// A call inside a sentence.
pub(super) fn quoted(call: &str) -> String {
    let call = shortened(call);
    let remark = if call.contains('`') { " (with the inner backticks)" } else { "" };
    code(call) + remark
}
