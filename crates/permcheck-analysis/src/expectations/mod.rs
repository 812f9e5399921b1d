//! Runs a team's own cases against their own config.

mod copy;
mod places;
mod reach;
mod starter;
mod targets;

use std::collections::{HashMap, HashSet};

use permcheck_harness::case::Setup;
use permcheck_harness::report::CaseResult;
use permcheck_harness::runner::{self, Selection};
use permcheck_harness::{Corpus, Report, Target};

pub use starter::starter;

use crate::Config;
use places::Places;
use targets::{OnCopy, Prediction};

pub struct Options {
    /// Patterns for the ids of the cases to run. If empty, all run.
    pub only: Vec<String>,
    /// How many of the rules that no case reaches are named in the report's notes.
    pub unreached: usize,
}

/// The rules of `config` as files for a host in the sandbox, with nothing else of the user's.
pub fn copy_of(config: &Config) -> Result<Setup, String> {
    copy::copy(config, &Places::of(&config.workspace))
}

/// Plays the cases on the reference, or with a `host`, on that and a copy of the config.
pub fn test(
    config: &Config,
    corpus: &Corpus,
    host: Option<&mut dyn Target>,
    options: Options,
) -> Result<Report, String> {
    if let Some(case) =
        corpus.cases.iter().find(|case| case.scenario.setup() != Some(&Setup::default()))
    {
        return Err(format!(
            "{}: this case brings its own rules, config or project, and `test` uses yours; \
             remove those fields, or run it with `permcheck check --corpus`",
            case.origin
        ));
    }
    let (places, policy) = (&Places::of(&config.workspace), &config.policy);
    let selection = Selection { profile: Some(policy.profile), only: options.only };
    let run = |target: &mut dyn Target| runner::run(target, corpus, &selection, &mut ());
    let mut report = match host {
        None => {
            let mut report = run(&mut Prediction { config, places });
            if let Some(config) = &config.on_other_release() {
                let selection =
                    Selection { profile: Some(config.policy.profile), ..selection.clone() };
                let other =
                    runner::run(&mut Prediction { config, places }, corpus, &selection, &mut ());
                let note = other_outcomes(&report, &other, config);
                report.subjects[0].identity.notes.extend(note);
            }
            report
        }
        Some(host) => run(&mut OnCopy {
            host,
            copy: copy::copy(config, places)?,
            places,
            custom_tools: &policy.custom_tools,
        }),
    };

    let scenarios: HashMap<_, _> =
        corpus.cases.iter().map(|case| (&case.id, &case.scenario)).collect();
    let mut reached = HashSet::new();
    for result in &mut report.results {
        let deciders = reach::deciders(config, &places.fill(scenarios[&result.case]));
        for mismatch in &mut result.mismatches {
            let rules =
                deciders[mismatch.step - 1].iter().map(|rule| reach::describe(config, rule));
            let rules = Vec::from_iter(indexmap::IndexSet::<_>::from_iter(rules));
            mismatch.observed_because =
                (!rules.is_empty()).then(|| format!("the deciding rule is {}", rules.join("; ")));
        }
        reached.extend(deciders.into_iter().flatten());
    }
    let unreached = reach::unreached(config, &reached, options.unreached);
    report.subjects[0].identity.notes.extend(config.notes().chain(unreached));
    Ok(report)
}

/// The cases that come out otherwise on the release of `config`, whose report is `other`.
fn other_outcomes(report: &Report, other: &Report, config: &Config) -> Option<String> {
    let outcomes: HashMap<_, _> =
        other.results.iter().map(|own| (&own.case, own.outcome)).collect();
    let differs =
        |own: &&CaseResult| outcomes.get(&own.case).is_some_and(|&other| other != own.outcome);
    let cases: Vec<_> =
        report.results.iter().filter(differs).map(|own| own.case.as_str()).collect();
    let profile = config.policy.profile;
    (!cases.is_empty()).then(|| {
        format!("these come out otherwise under `--profile {profile}`: {}", cases.join(", "))
    })
}
