use std::path::PathBuf;

use anyhow::{Error, Result, ensure};
use permcheck::Profile;
use permcheck_analysis::diff::Diff;
use permcheck_analysis::{Config, Input, Release, diff};
use permcheck_harness::report::text::Plain;

use super::installed;
use crate::{Verdict, output};

/// Show every class of call whose effect differs between two policies
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  permcheck diff <(git show main:opencode.json) opencode.json --format markdown
  permcheck diff . . --new-profile opencode-2.2")]
pub struct Args {
    /// The old config: a folder, for all that OpenCode would read there; or one config or agent file
    old: PathBuf,

    /// The new config, in the same way
    new: PathBuf,

    /// Compare only this agent [default: all that call tools]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,

    /// The release to predict on both sides, such as opencode-2.2 [default: that of your OpenCode]
    #[arg(long, value_name = "NAME")]
    profile: Option<Profile>,

    /// The release to predict for OLD alone
    #[arg(long, value_name = "NAME")]
    old_profile: Option<Profile>,

    /// The release to predict for NEW alone
    #[arg(long, value_name = "NAME")]
    new_profile: Option<Profile>,

    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    Markdown,
}

pub fn run(args: Args) -> Result<Verdict> {
    let old = Input::open_as(&args.old, &args.new).map_err(Error::msg)?;
    let new = Input::open(&args.new).map_err(Error::msg)?;
    let (old_profile, new_profile) =
        (args.old_profile.or(args.profile), args.new_profile.or(args.profile));
    let (old, new) = if old_profile.is_some() || new_profile.is_some() {
        // This asks about a move between releases, whichever of them is installed.
        (old.load(old_profile)?, new.load(new_profile)?)
    } else {
        let release = installed::release(None)?;
        (load(&old, &release)?, load(&new, &release)?)
    };
    for (side, config) in [("old", &old), ("new", &new)] {
        config.notes().for_each(|note| anstream::eprintln!("note ({side}): {}", Plain(note)));
    }
    let diff = diff(&old, &new, args.agent.as_deref()).map_err(Error::msg)?;
    if let Some((old, new)) = old.on_other_release().zip(new.on_other_release())
        && let Ok(other) = permcheck_analysis::diff(&old, &new, args.agent.as_deref())
        && counts(&other) != counts(&diff)
    {
        let (profile, (loosened, tightened)) = (other.new_profile, counts(&other));
        eprintln!(
            "note: under `--profile {profile}` it is {loosened} loosened, {tightened} tightened"
        );
    }
    match args.format {
        Format::Text => output::print_text(&diff),
        Format::Json => output::print_json(&diff),
        Format::Markdown => output::print_document(&diff.markdown()),
    }?;
    ensure!(
        diff.differs() || diff.undecided.is_empty(),
        "undecided: no difference was found, but the budget did not suffice to rule one out"
    );
    Ok(if diff.differs() { Verdict::Broken } else { Verdict::Held })
}

/// A side that the installed release refuses may be the rewrite for the next one.
fn load<'i>(input: &'i Input, release: &Release) -> Result<Config<'i>> {
    Ok(input.load(release.clone()).or_else(|error| input.load(Release::Unknown).or(Err(error)))?)
}

/// How many differences loosen, and how many tighten.
fn counts(diff: &Diff) -> (usize, usize) {
    let loosened = diff.differences.iter().filter(|change| change.is_loosened()).count();
    (loosened, diff.differences.len() - loosened)
}
