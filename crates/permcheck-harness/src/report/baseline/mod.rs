//! The failures that a project has accepted for now.
//!
//! ```toml
//! format = 2
//!
//! [known]
//! denied-call-is-stopped = { outcome = "fail", steps = ["bash:git push"] }
//!
//! [subject."plugin my-guard, judged by opencode-1.19"]
//! star-spans-newlines = "error"
//! ```
//!
//! An entry of `known` holds for every subject of a run, and any other for the one that it names.

mod entry;
mod write;

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use permcheck_core::rules::Origin;
use serde::Deserialize;
use toml::Spanned;

use super::{CaseResult, Outcome, Report, steps_beyond};
use crate::{Corpus, disk};
use entry::Entry;

/// Format 1 has only outcomes. Its entries read as those of format 2 that name no steps.
const FORMAT: u32 = 2;

#[derive(Clone, Debug)]
pub struct Baseline {
    path: PathBuf,
    text: String,
    tables: Tables,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Tables {
    #[serde(default, rename = "format")]
    _format: u32,
    #[serde(default)]
    known: Entries,
    #[serde(default)]
    subject: BTreeMap<String, Entries>,
}

type Entries = BTreeMap<String, Spanned<Entry>>;

impl Baseline {
    pub fn load(path: &Path) -> Result<Baseline, String> {
        let text = disk::read(path).map_err(|cause| format!("{}: {cause}", path.display()))?;
        Baseline::parse(path, text)
    }

    /// An empty baseline, if there is no such file yet.
    pub fn load_or_new(path: &Path) -> Result<Baseline, String> {
        if path.exists() { Baseline::load(path) } else { Baseline::parse(path, String::new()) }
    }

    fn parse(path: &Path, text: String) -> Result<Baseline, String> {
        let tables = disk::parse_toml_up_to(FORMAT, &path.to_string_lossy(), &text);
        let tables = tables.map_err(|error| error.to_string())?;
        let baseline = Baseline { path: path.into(), text, tables };
        let is_no_failure =
            |(_, entry): &(_, &Spanned<Entry>)| !entry.get_ref().outcome.fails_the_run(true);
        if let Some((_, entry)) = baseline.entries().find(is_no_failure) {
            let origin = baseline.origin(entry);
            return Err(format!("{origin}: expected `fail`, `error`, `warn` or `unsupported`"));
        }
        Ok(baseline)
    }

    fn entries(&self) -> impl Iterator<Item = (&String, &Spanned<Entry>)> {
        self.tables.known.iter().chain(self.tables.subject.values().flatten())
    }

    fn origin(&self, entry: &Spanned<Entry>) -> Origin {
        let line = disk::line_at(&self.text, entry.span().start);
        Origin { file: self.path.to_string_lossy().into(), line }
    }

    /// The id of the result that a faulty entry adds.
    pub fn fault_id(case: &str) -> String {
        format!("baseline:{case}")
    }

    fn fault(&self, case: &str, entry: &Spanned<Entry>, problem: &str) -> CaseResult {
        let origin = self.origin(entry);
        let result = CaseResult::new(&Baseline::fault_id(case), &origin, Outcome::Error);
        CaseResult { message: Some(format!("{origin}: {problem}")), ..result }
    }

    /// The entries that name no case of this run's files, nor a built-in one. An entry from a file
    /// that this run did not load is none of them.
    fn orphans(&self, report: &Report, corpus: &Corpus) -> Vec<(&String, &Spanned<Entry>)> {
        // Generated cases are in the report alone.
        let listed = report.results.iter().map(|result| &result.case);
        let ids: HashSet<_> = corpus.cases.iter().map(|case| &case.id).chain(listed).collect();
        let built_in = LazyCell::new(Corpus::built_in);
        let is_orphan = |(id, entry): &(&String, &Spanned<Entry>)| match &entry.get_ref().from {
            _ if ids.contains(id) => false,
            Some(file) => corpus.cases.iter().any(|case| *case.origin.file == **file),
            None => built_in.cases.iter().all(|case| case.id != **id),
        };
        self.entries().filter(is_orphan).collect()
    }

    /// Makes each accepted failure `known`. An entry that is stale, or names no case, appends an
    /// `error`. An entry whose case was not run is left alone.
    pub fn apply(&self, report: &mut Report, corpus: &Corpus) {
        let orphans = self.orphans(report, corpus).into_iter();
        let mut faults = Vec::from_iter(orphans.map(|(case, entry)| {
            self.fault(case, entry, &format!("no case has the id {case:?}; remove the entry"))
        }));
        let keys = report.subject_keys();
        for result in &mut report.results {
            let own = self.tables.subject.get(&keys[result.subject]);
            let mut tables = own.into_iter().chain([&self.tables.known]);
            let Some(entry) = tables.find_map(|table| table.get(&result.case)) else { continue };
            if let Some(news) = entry.get_ref().outdated_by(result, report.strict) {
                let remedy = "remove the entry, or write the baseline again";
                let problem = format!("stale: {:?} {news}; {remedy}", result.case);
                let fault = self.fault(&result.case, entry, &problem);
                faults.push(CaseResult { subject: result.subject, ..fault });
            }
            let Entry { outcome, steps, .. } = entry.get_ref();
            if *outcome != result.outcome {
                continue;
            }
            if let Some(accepted) = steps
                && !steps_beyond(result.failing_steps(), accepted).is_empty()
            {
                // A reader is shown only the first few, and those must be the news.
                let mut unused = accepted.clone();
                let mut is_accepted = |input: &String| {
                    let position = unused.iter().position(|step| step == input);
                    position.map(|position| unused.remove(position)).is_some()
                };
                let (old, new): (Vec<_>, Vec<_>) =
                    result.mismatches.drain(..).partition(|mismatch| is_accepted(&mismatch.input));
                result.mismatches = [new, old].concat();
                continue;
            }
            let notes = &mut report.subjects[result.subject].identity.notes;
            let is_broad = steps.is_none() && !result.mismatches.is_empty();
            if is_broad && !notes.iter().any(|note| note == WHOLE_CASES) {
                notes.push(WHOLE_CASES.into());
            }
            let share = report.summaries.get_mut(result.subject);
            for summary in share.into_iter().chain([&mut report.summary]) {
                *summary.count(result.outcome) -= 1;
                summary.known += 1;
            }
            result.outcome = Outcome::Known;
        }
        for fault in faults {
            report.summaries.get_mut(fault.subject).into_iter().for_each(|share| share.error += 1);
            report.summary.error += 1;
            report.results.push(fault);
        }
    }
}

const WHOLE_CASES: &str =
    "the baseline accepts whole cases; write it again to accept only the steps that fail today";
