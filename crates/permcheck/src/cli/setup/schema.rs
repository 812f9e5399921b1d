use anyhow::Result;
use clap::ValueEnum;
use permcheck::Report;
use permcheck_harness::case;
use permcheck_targets::evaluator::protocol::{Answer, Hello, Request};
use permcheck_targets::settings::Settings;
use schemars::{JsonSchema, schema_for};

use crate::Verdict;
use crate::output;

/// Print the JSON Schema of one of permcheck's formats
#[derive(clap::Args)]
pub struct Args {
    of: Subject,
}

#[derive(Clone, Copy, ValueEnum)]
enum Subject {
    /// A file of cases
    Cases,
    /// permcheck.toml
    Settings,
    /// A line that an adapter reads
    Request,
    /// A line that an adapter writes
    Answer,
    /// The output of `--format json`
    Report,
}

pub fn run(args: Args) -> Result<Verdict> {
    let schema = match args.of {
        Subject::Cases => case::schema(),
        Subject::Settings => schema_for!(Settings),
        Subject::Request => schema_for!(Request),
        Subject::Answer => schema_for!(AdapterLine),
        Subject::Report => schema_for!(Report),
    };
    output::print_json(schema.as_value())?;
    Ok(Verdict::Held)
}

#[derive(JsonSchema)]
#[schemars(untagged)]
#[expect(dead_code, reason = "only its schema is used")]
enum AdapterLine {
    Hello(Hello),
    Answer(Answer),
}
