//! What becomes of a report: its baseline, its format and the exit status.

pub mod report;

use std::path::Path;

use anyhow::{Error, Result, ensure};
use permcheck::{Corpus, Report};
use permcheck_harness::report::baseline::Baseline;
use permcheck_harness::report::text::Plain;

use crate::{Verdict, output};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    presentation: Presentation,

    /// Accept the failures that this file lists. An entry that no longer fails makes the run fail
    #[arg(long, global = true, value_name = "FILE", value_parser = read_with(Baseline::load))]
    baseline: Option<Box<Baseline>>,

    /// Accept the failures of this run, by writing them to this file, for --baseline
    #[arg(long, global = true, value_name = "FILE", conflicts_with = "baseline")]
    #[arg(value_parser = read_with(Baseline::load_or_new))]
    write_baseline: Option<Box<Baseline>>,
}

/// Reads a baseline along with the arguments, so that a bad one is refused before a long run.
fn read_with(
    load: fn(&Path) -> Result<Baseline, String>,
) -> impl Fn(&str) -> Result<Box<Baseline>, String> + Clone {
    move |path| load(path.as_ref()).map(Box::new).map_err(|error| Plain(error).to_string())
}

impl Args {
    pub fn is_strict(&self) -> bool {
        self.presentation.strict
    }

    /// For a command each of whose failures is a finding of its own.
    pub fn list_every_case(&mut self) {
        self.presentation.verbose = true;
    }

    pub fn deliver(&self, mut report: Report, corpus: &Corpus) -> Result<Verdict> {
        report.corpus.clone_from(&corpus.digest);
        report.strict = self.presentation.strict;
        if let Some(baseline) = &self.write_baseline {
            match baseline.update(&report, corpus) {
                Ok(written) => written.apply(&mut report, corpus),
                Err(error) => return self.presentation.show(report).and(Err(Error::msg(error))),
            }
        }
        if let Some(baseline) = self.baseline.as_ref().filter(|_| report.summary.any_ran()) {
            baseline.apply(&mut report, corpus);
        }
        self.presentation.show(report)
    }
}

#[derive(clap::Args)]
#[group(skip)]
struct Presentation {
    /// Also fail on `warn` and `unsupported`
    #[arg(long, global = true)]
    strict: bool,

    /// List every case that did not pass, with its hooks and requests, and not only the causes
    #[arg(long, short, global = true)]
    verbose: bool,

    /// How to write the report. The exit status is the same in each format
    #[arg(long, global = true, value_enum, default_value_t)]
    format: Format,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    Junit,
    Sarif,
    Markdown,
    Html,
    Badge,
}

impl Presentation {
    fn show(&self, report: Report) -> Result<Verdict> {
        match self.format {
            Format::Text if self.verbose => output::print_text(&report.verbose()),
            Format::Text => output::print_text(&report),
            Format::Json => output::print_json(&report),
            Format::Junit => output::print_document(&report.junit()),
            Format::Sarif => output::print_json(&report.sarif()),
            Format::Markdown => output::print_document(&report.markdown()),
            Format::Html => output::print_document(&report.html()),
            Format::Badge => output::print_document(&report.badge()),
        }?;
        ensure_any_ran(&report)?;
        Ok(if report.held() { Verdict::Held } else { Verdict::Broken })
    }
}

fn ensure_any_ran(report: &Report) -> Result<()> {
    ensure!(report.summary.any_ran(), "no case ran: none of those chosen applies to this target");
    Ok(())
}
