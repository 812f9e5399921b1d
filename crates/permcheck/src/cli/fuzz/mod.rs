//! The run is on the main thread, since targets cannot move. A second one shows its progress, and
//! ends it on time or at Ctrl-C, whatever the target is doing.

mod ending;
mod finds;
mod progress;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use permcheck::{Corpus, Profile};
use permcheck_harness::case::{Examples, Fact, Matcher, Scenario};
use permcheck_harness::fuzz::{Campaign, GRACE, Options, Shard, Standing, Tally};
use permcheck_harness::generate::Generator;
use permcheck_targets::process;
use permcheck_targets::settings::Address;

use crate::{Verdict, held_policy, reporting, target};

const DEFAULT_TIME: Duration = Duration::from_secs(30);

/// Check the same things with generated cases, and shrink each failure
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  permcheck fuzz evaluator --time 10s -- node adapter.mjs
  permcheck fuzz plugin ./guard.js --denies 'bash:git push' --keep-going
  permcheck fuzz host npm:opencode-ai@1.19.5 --seed 7 --cases 50000 --shard 1/4")]
pub struct Args {
    #[command(flatten)]
    target: target::Args,

    /// The same seed gives the same cases [default: a random one]
    #[arg(long, global = true, value_name = "N")]
    seed: Option<u64>,

    /// Stop after this many queries and calls
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    cases: Option<u64>,

    /// Stop after this long, such as 500ms, 30s, 5m or 1h [default: 30s, unless --cases is given]
    #[arg(long, global = true, value_name = "TIME", value_parser = duration)]
    time: Option<Duration>,

    /// Save each failure as a case in this folder
    #[arg(long, global = true, value_name = "DIR", default_value = "permcheck-finds")]
    save: PathBuf,

    /// Go on after a failure, and list one for each cause
    #[arg(long, global = true)]
    keep_going: bool,

    /// Run only this part of the seed's cases, such as 2/4
    #[arg(long, global = true, value_name = "I/N", requires = "seed")]
    shard: Option<Shard>,

    /// Use only this generator, such as rules, config, calls or session (repeatable)
    #[arg(long, global = true, value_name = "NAME")]
    generator: Vec<Generator>,

    #[command(flatten)]
    reporting: reporting::Args,
}

fn duration(text: &str) -> Result<Duration, String> {
    let units = [("ms", 0.001), ("s", 1.0), ("m", 60.0), ("h", 3600.0), ("", 1.0)];
    let seconds = units
        .iter()
        .find_map(|(unit, factor)| Some(text.strip_suffix(unit)?.parse::<f64>().ok()? * factor));
    let duration =
        seconds.filter(|seconds| (0.001..1e8).contains(seconds)).map(Duration::from_secs_f64);
    duration.ok_or_else(|| "a time is a positive number with ms, s, m or h, such as 30s".into())
}

/// What both threads see.
struct Run {
    /// One for each target, with the moment at which its turn began.
    tallies: Mutex<Vec<(Arc<Mutex<Tally>>, Instant)>>,
    folder: Mutex<finds::Folder>,
    is_over: AtomicBool,
}

static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

pub fn run(mut args: Args) -> Result<Verdict> {
    args.reporting.list_every_case();
    let (settings, is_named) = args.target.settings()?;
    ensure!(is_named, "name a target: evaluator, host, plugin, hook, gateway or daemon");
    ensure!(!args.save.is_file(), "--save takes a folder, and {} is a file", args.save.display());
    let corpus = Corpus::built_in();
    let held = settings
        .policy
        .as_deref()
        .map(|policy| held_examples(policy, settings.profile))
        .transpose()?;

    let run = Arc::new(Run {
        tallies: Mutex::default(),
        folder: Mutex::new(finds::Folder::new(args.save)),
        is_over: AtomicBool::new(false),
    });
    let seen = run.clone();
    ctrlc::set_handler(move || {
        if seen.tallies.lock().unwrap().is_empty() || IS_INTERRUPTED.swap(true, Ordering::Relaxed) {
            target::abort();
        }
    })?;
    let targets = settings.start()?;
    let time = args.time.or(args.cases.is_none().then_some(DEFAULT_TIME));
    let options = Options {
        seed: args.seed.unwrap_or_else(|| {
            std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), 0) % 1_000_000_000
        }),
        cases: args.cases,
        time: time.map(|time| time / targets.len() as u32),
        shard: args.shard.unwrap_or_default(),
        keep_going: args.keep_going,
        strict: args.reporting.is_strict(),
        profile: settings.profile,
        generators: args.generator,
    };
    let end = || {
        let folder = &mut run.folder.lock().unwrap();
        ending::deliver(&run.snapshot(), folder, &args.reporting, &corpus)
    };
    let count = targets.len();
    // A host or plugin is given new projects anyway, and a running service is not ours to restart.
    let is_a_command = settings.evaluator.is_some()
        || matches!(
            settings.gateway.as_ref().or(settings.daemon.as_ref()),
            Some(Address::Command(_))
        );

    std::thread::scope(|scope| {
        scope.spawn(|| {
            if run.watch(count, options.time) {
                let code = crate::exit_code(end());
                process::clean_up();
                std::process::exit(if code == 0 && IS_INTERRUPTED.load(Ordering::Relaxed) {
                    130
                } else {
                    code.into()
                });
            }
        });
        let _over = Over(&run);
        for target in targets {
            let mut campaign = Campaign::new(target, &corpus.ledger, &options);
            if is_a_command {
                campaign = campaign.with_restart(Box::new(|| settings.start().ok()?.pop()));
            }
            if let Some(held) = &held {
                campaign.terms.examples.denies.extend(held.denies.clone());
                campaign.terms.examples.allows.extend(held.allows.clone());
            }
            let tally = Arc::new(Mutex::new(campaign.tally()));
            run.tallies.lock().unwrap().push((tally.clone(), Instant::now()));
            campaign.run(&tally);
            if ending::has_failed(&tally.lock().unwrap(), &options) {
                break;
            }
        }
    });
    end()
}

/// Releases the watching thread, also on a panic.
struct Over<'a>(&'a Run);

impl Drop for Over<'_> {
    fn drop(&mut self) {
        self.0.is_over.store(true, Ordering::Relaxed);
    }
}

impl Run {
    fn snapshot(&self) -> Vec<Tally> {
        self.tallies
            .lock()
            .unwrap()
            .iter()
            .map(|(tally, _)| tally.lock().unwrap().clone())
            .collect()
    }

    /// Shows progress and saves finds until the run is over. Returns true if it must be ended from outside.
    fn watch(&self, targets: usize, time_each: Option<Duration>) -> bool {
        let (mut line, mut saved) = (progress::Line::default(), Default::default());
        while !self.is_over.load(Ordering::Relaxed) {
            std::thread::sleep(Duration::from_millis(20));
            let tallies = self.tallies.lock().unwrap().clone();
            let (Some((_, first)), Some((tally, began))) = (tallies.first(), tallies.last()) else {
                continue;
            };
            let tally = tally.lock().unwrap();
            line.show(&tally, began.elapsed());
            let has_run = tally.summary.any_ran();
            let standings = Vec::from_iter(tally.finds.iter().map(|find| find.standing));
            drop(tally);
            let is_shrinking = standings.contains(&Standing::Open);
            let stage = (tallies.len(), standings);
            if stage != saved {
                // What cannot be written is reported at the end.
                self.folder.lock().unwrap().save(&self.snapshot());
                saved = stage;
            }
            let allowed = time_each
                .map(|time| time * targets as u32 + if is_shrinking { GRACE } else { GRACE / 10 });
            let is_late = allowed.is_some_and(|allowed| first.elapsed() > allowed);
            if IS_INTERRUPTED.load(Ordering::Relaxed)
                || is_late && tallies.len() == targets && has_run
            {
                return true;
            }
        }
        false
    }
}

/// The calls that a service's own policy plainly denies and allows.
fn held_examples(policy: &Path, profile: Option<Profile>) -> Result<Examples> {
    let mut examples = Examples::default();
    for case in
        held_policy::cases(policy, profile)?.into_iter().filter(|case| case.requirements.len() == 1)
    {
        let Scenario::Session { mut script, .. } = case.scenario else { continue };
        let call = script.steps.pop().context("a probe has one call")?.call;
        match &case.expectations[0].documented.0[0][&Fact::Effect] {
            Matcher::Equal(effect) if effect == "deny" => examples.denies.push(call),
            Matcher::Equal(effect) if effect == "allow" => examples.allows.push(call),
            _ => {}
        }
    }
    Ok(examples)
}
