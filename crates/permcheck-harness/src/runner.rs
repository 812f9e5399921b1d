//! Sends the chosen cases to a target, and has each observation judged.

use std::borrow::Cow;

use permcheck_core::rules::Pattern;
use permcheck_core::{Effect, Profile};

use crate::case::{Each, Fact};
use crate::judge::judge;
use crate::report::{CaseResult, Subject};
use crate::target::Miss;
use crate::{Case, Corpus, Report, Target};

/// Which cases to run, and by which profile to judge them.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// If absent, the profile that the target claims, or else the documented one.
    pub profile: Option<Profile>,
    /// Patterns for case or requirement ids. If empty, every case is chosen.
    pub only: Vec<String>,
}

impl Selection {
    pub fn includes<'a>(&self, ids: impl IntoIterator<Item = &'a String>) -> bool {
        let patterns: Vec<_> =
            self.only.iter().map(|glob| Pattern::new(glob, Profile::V1)).collect();
        patterns.is_empty()
            || ids.into_iter().any(|id| patterns.iter().any(|pattern| pattern.matches(id)))
    }

    /// The first pattern that matches no case of `corpus`, and so is likely a typo.
    pub fn unmatched(&self, corpus: &Corpus) -> Option<&String> {
        self.only.iter().find(|&glob| {
            let alone = Selection { profile: None, only: vec![glob.clone()] };
            !corpus.cases.iter().any(|case| alone.includes_case(case))
        })
    }

    pub fn includes_case(&self, case: &Case) -> bool {
        self.includes(case.requirements.iter().chain([&case.id]))
    }
}

/// Hears how a run is going.
pub trait Progress {
    fn start(&mut self, _subject: &Subject, _cases: usize) {}
    fn judged(&mut self, _result: &CaseResult) {}
}

impl Progress for () {}

pub fn run(
    target: &mut dyn Target,
    corpus: &Corpus,
    selection: &Selection,
    progress: &mut dyn Progress,
) -> Report {
    let identity = target.identity();
    let profile = selection.profile.or(identity.claims).unwrap_or(Profile::V1);
    let examples = target.examples();
    let chosen = corpus
        .cases
        .iter()
        .filter(|case| corpus.applies(case, profile) && selection.includes_case(case));
    let cases: Vec<_> = chosen
        .map(|case| {
            case.each
                .map_or(Cow::Borrowed(case), |each| Cow::Owned(examples.instantiate(case, each)))
        })
        // With no denied call at all, a guard's cases must end in error rather than vanish.
        .filter(|case| case.scenario.steps() > 0 || case.each == Some(Each::Denied))
        .filter(|case| {
            case.contracts.iter().any(|&contract| target.takes(contract, &case.scenario))
        })
        .map(|case| without_ask(case, target.ask_becomes()))
        .collect();
    progress.start(&Subject { identity, profile }, cases.len());

    let verdict =
        |case: &Case, observation| judge(case, corpus.level(case, profile), profile, observation);
    let mut results = vec![None; cases.len()];
    let scenarios: Vec<_> = cases.iter().map(|case| &case.scenario).collect();
    target.observe(&scenarios, &mut |position, observation| {
        progress.judged(results[position].insert(verdict(&cases[position], observation)));
    });
    let results = cases.iter().zip(results).map(|(case, result)| {
        result
            .unwrap_or_else(|| verdict(case, Err(Miss::error("the target did not play this case"))))
    });
    Report::new(Subject { identity: target.identity(), profile }, results.collect(), &corpus.ledger)
}

/// The case for a target that says `substitute` where others say ask.
fn without_ask(mut case: Cow<Case>, substitute: Effect) -> Cow<Case> {
    if substitute != Effect::Ask {
        let outcomes = case
            .to_mut()
            .expectations
            .iter_mut()
            .flat_map(|expectation| &mut expectation.documented.0);
        let effects = outcomes.filter_map(|facts| facts.0.get_mut(&Fact::Effect));
        effects
            .filter(|effect| **effect == "ask")
            .for_each(|effect| *effect = substitute.name().into());
    }
    case
}
