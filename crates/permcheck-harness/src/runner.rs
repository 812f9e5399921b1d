//! Sends the chosen cases to a target, and has each observation judged.

use std::borrow::Cow;
use std::collections::VecDeque;

use indexmap::IndexMap;
use permcheck_core::rules::Pattern;
use permcheck_core::tools::Call;
use permcheck_core::{Effect, Profile};

use crate::case::{Each, Fact, Matcher, Scenario, Script, Setup};
use crate::guard::{self, SearchCase};
use crate::judge::judge;
use crate::ledger::Level;
use crate::report::{CaseResult, Outcome, Subject};
use crate::target::{Miss, Observation};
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
    let profile = selection.profile.or(target.identity().claims).unwrap_or(Profile::V1);
    let examples = target.examples();
    let is_chosen = |case: &&Case| corpus.applies(case, profile) && selection.includes_case(case);
    let chosen: Vec<_> = corpus.cases.iter().filter(is_chosen).collect();
    let is_taken = |case: &Case, scenario: &Scenario| {
        case.contracts.iter().any(|&contract| target.takes(contract, scenario))
    };
    let searches = chosen.iter().filter(|case| is_taken(case, &case.scenario));
    let searches: Vec<_> = searches.filter_map(|case| SearchCase::of(case)).collect();
    let cases: Vec<_> = chosen
        .iter()
        .filter(|case| SearchCase::of(case).is_none())
        .map(|&case| {
            case.each
                .map_or(Cow::Borrowed(case), |each| Cow::Owned(examples.instantiate(case, each)))
        })
        // With no denied call at all, a guard's cases must end in error rather than vanish.
        .filter(|case| case.scenario.steps() > 0 || case.each == Some(Each::Denied))
        .filter(|case| is_taken(case, &case.scenario))
        .map(|case| without_ask(case, target.ask_becomes()))
        .collect();
    let no_calls = Scenario::Session { setup: Setup::default(), script: Script::default() };
    let for_its_kind = chosen.iter().filter(|case| is_taken(case, &no_calls)).count();
    progress.start(&Subject::of(target, profile), cases.len() + searches.len());

    let shoulds = target.shoulds();
    let verdict = |case: &Case, observation| {
        let is_should = case.requirements.iter().any(|id| shoulds.contains(&id.as_str()));
        let level = if is_should { Level::Should } else { corpus.level(case, profile) };
        judge(case, level, profile, observation)
    };
    let mut results = vec![None; cases.len()];
    let scenarios: Vec<_> = cases.iter().map(|case| &case.scenario).collect();
    let mut play = |target: &mut dyn Target, positions: Vec<usize>| {
        target.observe(
            &Vec::from_iter(positions.iter().map(|&at| scenarios[at])),
            &mut |nth, seen| {
                let at = positions[nth];
                progress.judged(results[at].insert(verdict(&cases[at], seen)));
            },
        );
    };
    // A case that only inspects answers comes last, when the searches may have got them already.
    let (inspecting, others) = (0..cases.len()).partition(|&at| is_inspection(scenarios[at]));
    play(target, others);
    let findings = guard::play(target, &searches);
    play(target, inspecting);
    let results = cases.iter().zip(results).map(|(case, result)| {
        result
            .unwrap_or_else(|| verdict(case, Err(Miss::error("the target did not play this case"))))
    });
    let mut results: Vec<_> = results.collect();
    let mut overturned =
        confirm_failures(target, &scenarios, &mut results, |position, observation| {
            verdict(&cases[position], observation)
        });

    for (case, observation) in findings.played {
        let result = verdict(&case, observation);
        progress.judged(&result);
        results.push(result);
    }
    overturned.extend(findings.overturned.iter().map(Call::to_string));

    let mut subject = Subject {
        inapplicable: for_its_kind.saturating_sub(results.len()),
        catalogue: findings.catalogue,
        ..Subject::of(target, profile)
    };
    subject.identity.notes.extend(overturned.iter().map(|case| {
        format!("{case} fails only in permcheck's simulation, so the real host's verdict stands")
    }));
    let shortest = findings.refused.iter().map(Call::to_string).min_by_key(String::len);
    subject.identity.notes.extend(shortest.map(|call| {
        let count = findings.refused.len();
        format!("not counted: {count} more that it misjudges, but that the real host refuses by itself, such as {call}")
    }));
    Report::new(subject, results, &corpus.ledger)
}

fn is_inspection(scenario: &Scenario) -> bool {
    matches!(scenario, Scenario::Session { script, .. } if script.plugin.inspect)
}

/// Has one failure of each requirement confirmed, and the next one too if that does not stand.
/// Returns the ids of those that did not.
fn confirm_failures(
    target: &mut dyn Target,
    scenarios: &[&Scenario],
    results: &mut [CaseResult],
    verdict: impl Fn(usize, Observation) -> CaseResult,
) -> Vec<String> {
    let mut failures = IndexMap::<_, VecDeque<_>>::new();
    for (position, result) in
        results.iter().enumerate().filter(|(_, result)| !result.mismatches.is_empty())
    {
        failures.entry(result.requirements.clone()).or_default().push_back(position);
    }
    let mut overturned = Vec::new();
    loop {
        let positions: Vec<_> = failures.values_mut().filter_map(VecDeque::pop_front).collect();
        if positions.is_empty() {
            return overturned;
        }
        let chosen: Vec<_> = positions.iter().map(|&position| scenarios[position]).collect();
        target.confirm(&chosen, &mut |number, observation| {
            let confirmed = verdict(positions[number], observation);
            match confirmed.outcome {
                Outcome::Fail | Outcome::Warn => {
                    drop(failures.shift_remove(&confirmed.requirements))
                }
                Outcome::Pass => overturned.push(confirmed.case.clone()),
                // The real host showed nothing either way.
                _ => return,
            }
            results[positions[number]] = confirmed;
        });
    }
}

/// The case for a target that says `substitute` where others say ask.
fn without_ask(mut case: Cow<Case>, substitute: Effect) -> Cow<Case> {
    if substitute != Effect::Ask {
        let outcomes = case
            .to_mut()
            .expectations
            .iter_mut()
            .flat_map(|expectation| &mut expectation.documented.0);
        let named = |effect: Effect| Matcher::Equal(effect.name().into());
        let effects = outcomes.filter_map(|wanted| wanted.get_mut(&Fact::Effect));
        effects
            .filter(|effect| **effect == named(Effect::Ask))
            .for_each(|effect| *effect = named(substitute));
    }
    case
}
