//! Each case as a test of its own.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Error, Result, bail, ensure};
use libtest_mimic::{Arguments, Completion, Trial};
use permcheck_harness::case::{Contract, Examples, Scenario};
use permcheck_harness::report::baseline::Baseline;
use permcheck_harness::report::text::Plain;
use permcheck_harness::report::{CaseResult, Outcome};
use permcheck_harness::target::{Identity, Observation};
use permcheck_targets::evaluator::Evaluator;

use crate::{Case, Corpus, Evaluate, InProcess, Profile, Report, Selection, Target};

/// The `main` of a test target that has `harness = false`. It runs under `cargo test` and nextest.
///
/// A test is named `REQUIREMENT::CASE`. The target is started once, and plays all the cases that
/// pass the name filters in one batch.
///
/// ```
/// use permcheck::{Effect, Profile, Rule, Ruleset, Suite};
///
/// fn decide(rules: &[Rule], action: &str, resources: &[String]) -> Effect {
///     Ruleset::new(rules.to_vec(), Profile::V1).decide(action, resources)
/// }
///
/// fn main() -> std::process::ExitCode {
///     Suite::evaluator(decide).only("match.*").run()
/// }
/// ```
#[must_use = "a suite does nothing until it is run"]
pub struct Suite {
    start: Start,
    /// Whether to play the cases even for a listing. Nothing else can tell nextest which to skip.
    is_quick: bool,
    selection: Selection,
    corpus: Option<PathBuf>,
    baseline: Option<PathBuf>,
    strict: bool,
}

type Start = Box<dyn FnOnce(Option<Profile>) -> Result<Box<dyn Target>>>;

impl Suite {
    /// Checks an evaluator in this process.
    pub fn evaluator(evaluator: impl Evaluate + 'static) -> Suite {
        Suite::new(true, Box::new(|_| Ok(Box::new(InProcess(evaluator)))))
    }

    /// Checks a command that speaks the adapter protocol.
    pub fn command(words: impl IntoIterator<Item = impl Into<String>>) -> Suite {
        let words: Vec<String> = words.into_iter().map(Into::into).collect();
        let start = move |profile| Evaluator::start(&words, profile, Evaluator::TIMEOUT);
        Suite::new(true, Box::new(move |profile| Ok(Box::new(start(profile)?))))
    }

    /// Checks whichever target `start` gives, such as one of [`targets`](crate::targets).
    ///
    /// ```
    /// use permcheck::{Profile, Reference, Suite};
    ///
    /// fn main() -> std::process::ExitCode {
    ///     Suite::target(|| Ok(Reference(Profile::OPENCODE_1_19))).only("approve.*").run()
    /// }
    /// ```
    pub fn target<T: Target + 'static>(start: impl FnOnce() -> Result<T> + 'static) -> Suite {
        Suite::new(false, Box::new(|_| Ok(Box::new(start()?))))
    }

    fn new(is_quick: bool, start: Start) -> Suite {
        let selection = Selection::default();
        Suite { start, is_quick, selection, corpus: None, baseline: None, strict: false }
    }

    /// Judges by this profile, instead of the one that the target claims or the documented one.
    pub fn profile(mut self, profile: Profile) -> Suite {
        self.selection.profile = Some(profile);
        self
    }

    /// Has only the cases whose id, or a requirement of which, matches one of the given globs.
    pub fn only(mut self, glob: impl Into<String>) -> Suite {
        self.selection.only.push(glob.into());
        self
    }

    /// Has the cases in this folder or file instead of the built-in ones.
    pub fn corpus(self, path: impl Into<PathBuf>) -> Suite {
        Suite { corpus: Some(path.into()), ..self }
    }

    /// Accepts the failures that this file lists. A run with `PERMCHECK_WRITE_BASELINE=1` writes it.
    pub fn baseline(self, path: impl Into<PathBuf>) -> Suite {
        Suite { baseline: Some(path.into()), ..self }
    }

    /// Also fails the cases that warn or are unsupported, instead of ignoring them.
    pub fn strict(self) -> Suite {
        Suite { strict: true, ..self }
    }

    /// Runs the tests that the command line asks for. Return the result from `main`.
    #[must_use = "unless `main` returns this, a failure goes unnoticed"]
    pub fn run(self) -> ExitCode {
        let arguments = Arguments::from_args();
        match self.trials(&arguments) {
            Ok(trials) => libtest_mimic::run(&arguments, trials).exit_code(),
            Err(error) => {
                format!("error: {error:#}").lines().for_each(|line| eprintln!("{}", Plain(line)));
                ExitCode::from(2)
            }
        }
    }

    fn trials(self, arguments: &Arguments) -> Result<Vec<Trial>> {
        let corpus =
            self.corpus.map_or_else(|| Ok(Corpus::built_in()), |path| Corpus::load(&[path]));
        let corpus = corpus.map_err(Error::msg)?;
        if let Some(glob) = self.selection.unmatched(&corpus) {
            bail!("no case or requirement id matches {glob:?}");
        }
        let writes = !arguments.list && std::env::var(WRITE_BASELINE).is_ok_and(|text| text == "1");
        ensure!(
            !writes || std::env::var_os("NEXTEST").is_none(),
            "write the baseline under `cargo test`: nextest would write it from many processes"
        );
        let load = if writes { Baseline::load_or_new } else { Baseline::load };
        let baseline = self.baseline.as_deref().map(load).transpose().map_err(Error::msg)?;

        let mut wanted = corpus.clone();
        wanted.cases.retain(|case| self.selection.includes_case(case) && is_named(case, arguments));
        let is_whole = arguments.filter.is_none() && arguments.skip.is_empty();
        // A filter that is meant for other tests must not start a slow target.
        if wanted.cases.is_empty() && !is_whole && !self.is_quick && baseline.is_none() {
            return Ok(Vec::new());
        }
        let mut target = (self.start)(self.selection.profile)?;
        if arguments.list && !self.is_quick {
            target = Box::new(Unplayed(target));
        }
        let mut report = crate::run(&mut *target, &wanted, &self.selection, &mut ());
        report.strict = self.strict;
        ensure!(report.summary.any_ran() || !is_whole, "no case ran: none applies to this target");

        ensure!(report.idle_guard().is_none(), "the target stopped no call at all");

        let played = report.results.len();
        if let Some(mut baseline) = baseline {
            if writes && played > 0 {
                baseline = baseline.update(&report, &corpus).map_err(Error::msg)?;
            }
            baseline.apply(&mut report, &corpus);
        }
        let (results, faults) = report.results.split_at(played);
        let is_about = |fault: &CaseResult, case: &str| fault.case == Baseline::fault_id(case);
        let mut trials = Vec::new();
        for result in results {
            let stale = faults.iter().find(|fault| is_about(fault, &result.case));
            let name = test_name(&result.requirements, &result.case);
            trials.push(trial(name, stale.unwrap_or(result), &report));
        }
        let unknown =
            faults.iter().filter(|fault| !results.iter().any(|r| is_about(fault, &r.case)));
        trials.extend(unknown.map(|fault| trial(fault.case.clone(), fault, &report)));
        Ok(trials)
    }
}

const WRITE_BASELINE: &str = "PERMCHECK_WRITE_BASELINE";

fn test_name(requirements: &[String], case: &str) -> String {
    requirements.first().map_or(case.into(), |requirement| format!("{requirement}::{case}"))
}

/// Whether the name filters let a case through.
fn is_named(case: &Case, arguments: &Arguments) -> bool {
    let stand_in = Trial::test(test_name(&case.requirements, &case.id), || Ok(()));
    !arguments.is_filtered_out(&stand_in.with_ignored_flag(true))
}

/// A test that tells a result that is already there.
fn trial(name: String, result: &CaseResult, report: &Report) -> Trial {
    let fails = result.outcome.fails_the_run(report.strict);
    let completion = match result.outcome {
        _ if fails => Err(report.account(result).join("\n").into()),
        Outcome::Pass => Ok(Completion::Completed),
        outcome => Ok(Completion::ignored_with(format!(
            "{}: {}",
            outcome.name(),
            Plain(result.headline())
        ))),
    };
    // nextest takes a test for passed unless the listing says that it is ignored. A known failure
    // is run all the same, so that its entry is seen to go stale.
    let is_skipped = matches!(result.outcome, Outcome::Warn | Outcome::Unsupported) && !fails;
    Trial::ignorable_test(name, || completion).with_ignored_flag(is_skipped)
}

/// A target that plays nothing, so that a run only tells which cases are for it.
struct Unplayed(Box<dyn Target>);

impl Target for Unplayed {
    fn identity(&self) -> Identity {
        self.0.identity()
    }

    fn takes(&self, contract: Contract, scenario: &Scenario) -> bool {
        self.0.takes(contract, scenario)
    }

    fn examples(&self) -> Examples {
        self.0.examples()
    }

    fn ask_becomes(&self) -> crate::Effect {
        self.0.ask_becomes()
    }

    fn observe(&mut self, _: &[&Scenario], _: &mut dyn FnMut(usize, Observation)) {}
}
