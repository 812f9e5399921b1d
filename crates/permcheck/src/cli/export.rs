use std::path::PathBuf;

use anyhow::{Result, ensure};
use permcheck::{Case, Profile, Selection};
use permcheck_harness::case::{Contract, Layout};
use permcheck_harness::disk::FORMAT;
use permcheck_targets::evaluator::protocol::{self, Request};
use serde_json::{Value, json};

use crate::{Verdict, check, output};

/// Write the cases as plain JSON, for a test suite in another language
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  permcheck export > corpus.json
  permcheck export --profile opencode-1.19 --only 'match.*'")]
pub struct Args {
    /// Write the cases and expectations of this profile
    #[arg(long, value_name = "NAME", default_value_t = Profile::V1)]
    profile: Profile,

    /// Write only the cases with a matching id or requirement (repeatable)
    #[arg(long, value_name = "GLOB")]
    only: Vec<String>,

    /// Write the cases in this folder or file instead of the built-in ones
    #[arg(long, value_name = "DIR")]
    corpus: Option<PathBuf>,
}

pub fn run(Args { profile, only, corpus }: Args) -> Result<Verdict> {
    let corpus = check::load_corpus(corpus.as_ref())?;
    let selection = Selection { only, ..Selection::default() };
    let export = |(number, case): (u64, &Case)| {
        let op = protocol::ops_for(&case.scenario).first()?;
        let expected = case.expectations.iter().map(|step| step.under(profile).0.clone());
        Some(json!({
            "id": case.id,
            "about": case.about,
            "requirements": case.requirements,
            "level": corpus.level(case, profile),
            "request": Request::new(op, number, &case.scenario),
            "expected": Layout::imaginary().fill(&expected.collect::<Vec<_>>()),
        }))
    };
    let is_chosen = |case: &&Case| {
        case.contracts.contains(&Contract::Host)
            && corpus.applies(case, profile)
            && selection.includes_case(case)
    };
    let cases: Vec<Value> =
        (1..).zip(corpus.cases.iter().filter(is_chosen)).filter_map(export).collect();
    ensure!(!cases.is_empty(), "no case is chosen; see `permcheck list cases`");
    output::print_json(&json!({
        "format": FORMAT,
        "permcheck": env!("CARGO_PKG_VERSION"),
        "corpus": corpus.digest,
        "profile": profile,
        "requirements": corpus.ledger.requirements,
        "cases": cases,
    }))?;
    Ok(Verdict::Held)
}
