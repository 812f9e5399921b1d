use std::path::PathBuf;

use anyhow::{Error, Result, ensure};
use clap::builder::PossibleValuesParser;
use permcheck::Profile;
use permcheck_analysis::lint::{CODES, Severity};
use permcheck_analysis::{Input, lint};

use crate::{Verdict, output};

/// Find rules that can never apply, or that miss what they seem to cover
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  permcheck lint
  permcheck lint ~/.config/opencode/opencode.json
  permcheck lint --format sarif > permcheck.sarif

A comment `permcheck-ignore CODE` on a line, or above it, silences that finding.")]
pub struct Args {
    /// A folder, for every layer that OpenCode would read there; or one config or agent file
    #[arg(value_name = "DIR | FILE", default_value = ".")]
    path: PathBuf,

    /// [default: the released one]
    #[arg(long, value_name = "NAME")]
    profile: Option<Profile>,

    /// Silence every finding with this code (repeatable)
    #[arg(long, value_name = "CODE", value_delimiter = ',', hide_possible_values = true)]
    #[arg(value_parser = PossibleValuesParser::new(CODES.iter().map(|(code, _)| code)))]
    ignore: Vec<String>,

    /// Also fail on warnings
    #[arg(long)]
    strict: bool,

    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    Sarif,
    Markdown,
}

pub fn run(args: Args) -> Result<Verdict> {
    let input = Input::open(&args.path).map_err(Error::msg)?;
    let lint = lint(&input.load(args.profile)?, &args.ignore).map_err(Error::msg)?;
    ensure!(
        !lint.sources.is_empty() || !args.path.is_dir(),
        "{}: OpenCode would read no config here",
        args.path.display()
    );
    match args.format {
        Format::Text => output::print_text(&lint),
        Format::Json => output::print_json(&lint),
        Format::Sarif => output::print_json(&lint.sarif()),
        Format::Markdown => output::print_document(&lint.markdown()),
    }?;
    let fails = lint.count(Severity::Error) > 0 || args.strict && lint.count(Severity::Warning) > 0;
    Ok(if fails { Verdict::Broken } else { Verdict::Held })
}
