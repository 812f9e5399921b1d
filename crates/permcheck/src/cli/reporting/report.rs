use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, bail};
use permcheck::Report;
use permcheck_harness::report::changes::Changes;

use super::{Format, Presentation, ensure_any_ran};
use crate::{Verdict, output};

/// Convert or merge JSON reports, or show what changed between two
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  permcheck report run.json --format html > report.html
  permcheck report shard-*.json --format json > merged.json
  permcheck report new.json --since old.json")]
pub struct Args {
    /// Reports from `--format json`; `-` is stdin. Several are merged
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Show the cases whose outcome differs from this report, and fail only on a new failure
    #[arg(long, value_name = "OLD")]
    since: Option<PathBuf>,

    #[command(flatten)]
    presentation: Presentation,
}

pub fn run(Args { files, since, presentation }: Args) -> Result<Verdict> {
    // Once merged, a part that judged nothing could no longer be told from the others.
    let read_part = |file: &PathBuf| {
        let part = read(file)?;
        if files.len() > 1 {
            ensure_any_ran(&part).with_context(|| file.display().to_string())?;
        }
        anyhow::Ok(part)
    };
    let mut report = read_part(&files[0])?;
    for file in &files[1..] {
        report = report.merged(read_part(file)?);
    }
    report.strict |= presentation.strict;
    let Some(old) = since else { return presentation.show(report) };

    let changes = Changes::between(&read(&old)?, &report);
    match presentation.format {
        Format::Text => output::print_text(&changes)?,
        Format::Json => output::print_json(&changes)?,
        Format::Markdown => output::print_document(&changes.markdown())?,
        _ => bail!("--since writes text, json or markdown"),
    }
    ensure_any_ran(&report)?;
    Ok(if changes.regressions() == 0 && report.idle_guard().is_none() {
        Verdict::Held
    } else {
        Verdict::Broken
    })
}

pub fn read(path: &Path) -> Result<Report> {
    let name = || path.display().to_string();
    let report = if path == Path::new("-") {
        Report::read(io::stdin())
    } else {
        Report::read(File::open(path).with_context(name)?)
    };
    report.map_err(Error::msg).with_context(name)
}
