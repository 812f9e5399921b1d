mod listing;

use std::path::PathBuf;

use anyhow::Result;
use clap::ValueEnum;
use permcheck::{Corpus, Deviation, Profile, Report, Selection};
use permcheck_harness::disk::FORMAT;
use permcheck_harness::report::{CaseResult, Outcome};
use serde_json::{Map, Value, json};

use crate::reporting::report;
use crate::{Verdict, check, output};
use listing::Listing;

/// Show the requirements, the cases, and where releases deviate from their documentation
#[derive(clap::Args)]
pub struct Args {
    /// Show only this table
    table: Option<Table>,

    /// Show only what holds in this profile
    #[arg(long, value_name = "NAME")]
    profile: Option<Profile>,

    /// Show only the rows with a matching id or requirement (repeatable)
    #[arg(long, value_name = "GLOB")]
    only: Vec<String>,

    /// Show the cases in this folder or file instead of the built-in ones
    #[arg(long, value_name = "DIR")]
    corpus: Option<PathBuf>,

    /// Show how the subjects of these JSON reports did on each requirement
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with = "table")]
    results: Vec<PathBuf>,

    #[arg(long, value_enum, default_value_t)]
    format: ListFormat,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Table {
    Requirements,
    Cases,
    Deviations,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum ListFormat {
    #[default]
    Text,
    Json,
    Markdown,
}

pub fn run(args: Args) -> Result<Verdict> {
    let corpus = check::load_corpus(args.corpus.as_ref())?;
    let selection = Selection { profile: args.profile, only: args.only };
    let tables = [
        (Table::Requirements, "requirements", requirements(&corpus, &selection)),
        (Table::Cases, "cases", cases(&corpus, &selection)),
        (Table::Deviations, "deviations", deviations(&selection)),
    ];
    let chosen =
        tables.into_iter().filter(|(table, ..)| args.table.is_none_or(|wanted| wanted == *table));
    let mut listing = Listing {
        format: FORMAT,
        tables: chosen.map(|(_, name, rows)| (name.into(), rows)).collect(),
    };
    if !args.results.is_empty() {
        let reports = args.results.iter().map(|path| report::read(path));
        let reports: Vec<_> = reports.collect::<Result<_>>()?;
        listing.tables =
            Map::from_iter([("results".into(), results(&corpus, &selection, &reports))]);
    }
    match args.format {
        ListFormat::Text => output::print_text(&listing)?,
        ListFormat::Json => output::print_json(&listing)?,
        ListFormat::Markdown => output::print_document(&listing.markdown())?,
    }
    Ok(Verdict::Held)
}

fn requirements(corpus: &Corpus, selection: &Selection) -> Value {
    let rows = corpus.ledger.requirements.iter();
    let rows = rows.filter(|(id, row)| {
        selection.includes([*id]) && selection.profile.is_none_or(|p| row.holds_in(p))
    });
    Value::from_iter(rows.map(|(id, row)| {
        let source = &corpus.ledger.sources[&row.source];
        let profile = selection.profile.or(row.profiles.first().copied());
        json!({
            "id": id,
            "level": profile.map_or(row.level, |profile| row.level_in(profile)),
            "profiles": row.profiles,
            "cases": corpus.cases.iter().filter(|case| case.requirements.contains(id)).count(),
            "statement": row.statement,
            "excluded": row.excluded,
            "source": format!("{} ({})", source.title, source.publisher),
        })
    }))
}

fn cases(corpus: &Corpus, selection: &Selection) -> Value {
    let cases = corpus.cases.iter().filter(|case| selection.includes_case(case));
    let cases =
        cases.filter(|case| selection.profile.is_none_or(|profile| corpus.applies(case, profile)));
    Value::from_iter(cases.map(|case| {
        json!({ "id": case.id, "steps": case.expectations.len(), "requirements": case.requirements })
    }))
}

fn deviations(selection: &Selection) -> Value {
    let rows = Deviation::ALL.iter().filter(|deviation| {
        selection.includes(&[deviation.name().into(), deviation.requirement().into()])
            && selection.profile.is_none_or(|profile| profile.has(**deviation))
    });
    Value::from_iter(rows.map(|&deviation| {
        let profiles: Vec<_> = Profile::every().filter(|profile| profile.has(deviation)).collect();
        json!({ "id": deviation, "breaks": deviation.requirement(), "profiles": profiles, "summary": deviation.summary() })
    }))
}

/// One row for each requirement that a report has a case of, and one column for each subject.
fn results(corpus: &Corpus, selection: &Selection, reports: &[Report]) -> Value {
    let row = |id: &String| {
        let mut row = Map::from_iter([("requirement".into(), id.as_str().into())]);
        for report in reports {
            for (position, subject) in report.subjects.iter().enumerate() {
                let mut heading = format!(
                    "{} {} by {}",
                    subject.identity.name, subject.identity.version, subject.profile
                );
                while row.contains_key(&heading) {
                    heading.push('\'');
                }
                row.insert(heading, json!(standing(id, report.results_of(position))));
            }
        }
        row.values().skip(1).any(Value::is_string).then_some(row)
    };
    corpus
        .ledger
        .requirements
        .keys()
        .filter(|id| selection.includes([*id]))
        .filter_map(row)
        .collect()
}

/// How the cases of one requirement went, if there were any.
fn standing<'r>(id: &str, results: impl Iterator<Item = &'r CaseResult>) -> Option<String> {
    // Where known deviations explain all of a failure, the case's other requirements are not to blame.
    let is_excused = |result: &CaseResult| {
        let excuses = |deviations: &[Deviation]| {
            !deviations.is_empty()
                && deviations.iter().all(|deviation| deviation.requirement() != id)
        };
        !result.mismatches.is_empty()
            && result.mismatches.iter().all(|step| excuses(&step.deviations))
    };
    let own = results
        .filter(|result| result.requirements.iter().any(|own| own == id) && !is_excused(result));
    let outcomes: Vec<_> = own.map(|result| result.outcome).collect();
    let worst_first = [
        Outcome::Fail,
        Outcome::Known,
        Outcome::Warn,
        Outcome::Error,
        Outcome::Unsupported,
        Outcome::Pass,
    ];
    let worst = worst_first.into_iter().find(|outcome| outcomes.contains(outcome))?;
    let count = outcomes.iter().filter(|&&outcome| outcome == worst).count();
    Some(match worst {
        Outcome::Pass => worst.name().into(),
        _ => format!("{} {count}/{}", worst.name(), outcomes.len()),
    })
}
