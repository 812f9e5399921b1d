//! Saves the finds, and reports them with the line that replays each.

use std::path::Path;

use anyhow::{Context, Result};
use permcheck::{Corpus, Report};
use permcheck_harness::fuzz::{Options, Tally};
use permcheck_harness::report::Outcome;
use permcheck_harness::report::text::Plain;

use super::finds::{Folder, Unsaved};
use crate::{Verdict, check, reporting};

/// Whether a find has ended the run.
pub fn has_failed(tally: &Tally, options: &Options) -> bool {
    !options.keep_going
        && tally.finds.iter().any(|find| find.outcome().fails_the_run(options.strict))
}

pub fn deliver(
    tallies: &[Tally],
    folder: &mut Folder,
    reporting: &reporting::Args,
    corpus: &Corpus,
) -> Result<Verdict> {
    for Unsaved { file, text, cause } in folder.save(tallies) {
        let file = Plain(file.display());
        anstream::eprintln!("note: cannot write {file}: {cause}. It would hold:\n{text}");
    }
    let reports = tallies.iter().map(|tally| tally.report(&corpus.ledger, &folder.path));
    let mut report = reports.reduce(Report::joined).context("no case ran")?;
    report.add_reruns(|id| replay(id, &folder.file(id)));
    report.drop_from_reruns(&["--seed", "--cases", "--time", "--save", "--shard", "--generator"]);
    for result in report.results.iter_mut().filter(|result| result.outcome == Outcome::Unsupported)
    {
        result.rerun = None;
    }
    reporting.deliver(report, corpus)
}

/// This command line, as a `check` of one saved case.
fn replay(id: &str, file: &Path) -> Vec<String> {
    let mut words = check::rerun(id);
    let command =
        words.split_off(words.iter().position(|word| word == "--").unwrap_or(words.len()));
    words[1] = "check".into();
    words.retain(|word| word != "--keep-going");
    [words, vec!["--corpus".into(), file.to_string_lossy().into()], command].concat()
}
