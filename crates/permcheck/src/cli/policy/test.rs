use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, bail, ensure};
use permcheck::{Corpus, Profile, Selection, Target};
use permcheck_analysis::expectations::{self, Options};
use permcheck_analysis::{Config, Input};
use permcheck_harness::report::text::Plain;
use permcheck_targets::host::{Binary, Host};
use permcheck_targets::npm::Source;
use permcheck_targets::process::Isolation;

use super::installed;
use crate::{Verdict, check, reporting, target};

const STARTER: &str = "permissions.test.toml";

/// How many unreached rules are named without `--unreached`.
const UNREACHED_SHOWN: usize = 5;

/// Check that your OpenCode config decides calls as you expect
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  permcheck test --init
  permcheck test permissions.test.toml
  permcheck test permissions.test.toml --host")]
pub struct Args {
    /// Files of cases, or folders of them
    #[arg(value_name = "FILE", required_unless_present = "init")]
    files: Vec<PathBuf>,

    /// Write a starter FILE from the config instead [default: permissions.test.toml in DIR]
    #[arg(long, conflicts_with_all = ["host", "only"])]
    init: bool,

    /// The folder that OpenCode would be started in
    #[arg(long, default_value = ".")]
    dir: PathBuf,

    /// Ask a real OpenCode, isolated and on a copy of the rules [default: the one on PATH]
    #[arg(long, value_name = "PATH | npm:NAME@VERSION")]
    host: Option<Option<Source>>,

    /// Run that OpenCode without isolation
    #[arg(long, requires = "host")]
    no_sandbox: bool,

    /// The release to predict, such as opencode-2.2 [default: that of your OpenCode, or of --host]
    #[arg(long, value_name = "NAME")]
    profile: Option<Profile>,

    /// Run only the cases whose id matches (repeatable)
    #[arg(long, value_name = "GLOB")]
    only: Vec<String>,

    /// List every rule that no test reaches
    #[arg(long)]
    unreached: bool,

    #[command(flatten)]
    reporting: reporting::Args,
}

pub fn run(mut args: Args) -> Result<Verdict> {
    args.reporting.list_every_case();
    ensure!(args.dir.is_dir(), "{}: not a folder", args.dir.display());
    let input = Input::project(&args.dir).map_err(Error::msg)?;
    if args.init {
        let config = input.load(installed::release(args.profile)?)?;
        return match &args.files[..] {
            [] => init(&config, &args.dir.join(STARTER)),
            [file] => init(&config, file),
            _ => bail!("--init writes one file"),
        };
    }
    let corpus = Corpus::load(&args.files).map_err(Error::msg)?;
    ensure!(!corpus.cases.is_empty(), "no case ran: there is no `[[case]]` in these files");
    let selection = Selection { profile: None, only: args.only };
    if let Some(glob) = selection.unmatched(&corpus) {
        bail!("no case ran: no id matches {glob:?}");
    }

    let isolation = if args.no_sandbox { Isolation::None } else { Isolation::Sandbox };
    let binary = args.host.map(|source| find_host(source, isolation)).transpose()?;
    let profile = args.profile.or(binary.as_ref().map(|binary| binary.release().profile));
    let config = input.load(installed::release(profile)?)?;
    let mut host = binary.map(Host::start).transpose()?;
    let unreached = if args.unreached { usize::MAX } else { UNREACHED_SHOWN };
    let host = host.as_mut().map(|host| host as &mut dyn Target);
    let options = Options { only: selection.only, unreached };
    let mut report = expectations::test(&config, &corpus, host, options).map_err(Error::msg)?;
    report.add_reruns(check::rerun);
    args.reporting.deliver(report, &corpus)
}

fn init(config: &Config, file: &Path) -> Result<Verdict> {
    let text = expectations::starter(config);
    File::create_new(file)
        .and_then(|mut created| created.write_all(text.as_bytes()))
        .with_context(|| format!("cannot create {}", file.display()))?;
    anstream::eprintln!(
        "Wrote {}. Correct each `expect` that is not what you want.",
        Plain(file.display())
    );
    Ok(Verdict::Held)
}

fn find_host(source: Option<Source>, isolation: Isolation) -> Result<Binary> {
    ctrlc::set_handler(|| target::abort())?;
    let source = source.or_else(|| installed::on_path().map(Source::Path)).with_context(|| {
        format!("there is no `opencode` on PATH; name one, as in --host {}", Binary::PINNED_V1)
    })?;
    Binary::find(&source, isolation)
}
