//! The one place that decides whether an observation is right.

use permcheck_core::{Profile, Ruleset};
use serde_json::json;

use crate::case::{Case, Expectation, Expected, Fact, Facts, Scenario, is_wanted};
use crate::ledger::Level;
use crate::report::{CaseResult, Mismatch, Outcome};
use crate::target::{Miss, Observation};

/// Ordered so that the best of several acceptable outcomes is their maximum.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Broken,
    /// Nothing seen is wrong, but this fact was not seen.
    Unseen(Fact),
    Met,
}

pub fn judge(case: &Case, level: Level, profile: Profile, observation: Observation) -> CaseResult {
    let result = |outcome, message| CaseResult { outcome, message, ..CaseResult::passed(case) };
    let observed = match observation {
        Err(Miss::Unsupported(why)) => return result(Outcome::Unsupported, Some(why)),
        Err(Miss::Error(why)) => return result(Outcome::Error, Some(why)),
        Err(Miss::Dead(why) | Miss::Spent(why)) => {
            return result(Outcome::Error, Some(format!("not run: {why}")));
        }
        Ok(_) if case.expectations.is_empty() => {
            return result(Outcome::Error, Some("there is no call to try".into()));
        }
        Ok(observed) if observed.len() != case.expectations.len() => {
            let why = format!("{} answers for {} steps", observed.len(), case.expectations.len());
            return result(Outcome::Error, Some(why));
        }
        Ok(observed) => observed,
    };
    let (mut mismatches, mut unseen) = (Vec::new(), None);
    for (step, (expectation, facts)) in case.expectations.iter().zip(&observed).enumerate() {
        match fit(expectation.under(profile), facts) {
            Fit::Met => {}
            Fit::Unseen(fact) => {
                unseen =
                    Some(format!("the target cannot report {} of step {}", json!(fact), step + 1))
            }
            Fit::Broken => mismatches.push(mismatch(case, step, expectation, facts, profile)),
        }
    }
    if mismatches.is_empty() {
        return result(if unseen.is_some() { Outcome::Unsupported } else { Outcome::Pass }, unseen);
    }
    let outcome = if level == Level::Must { Outcome::Fail } else { Outcome::Warn };
    let given = given(&case.scenario, &mismatches, profile);
    let logs = mismatches
        .iter()
        .filter_map(|mismatch| observed[mismatch.step - 1].0.get(&Fact::Log)?.as_array());
    let timeline = logs.flatten().filter_map(|line| Some(abridge(line.as_str()?.into()))).collect();
    CaseResult { given, mismatches, timeline, ..result(outcome, case.about.clone()) }
}

fn fit(expected: &Expected, observed: &Facts) -> Fit {
    if observed.0.contains_key(&Fact::Trouble) {
        return Fit::Broken;
    }
    let fit_of = |wanted: &Facts| {
        let fits = wanted.0.iter().map(|(fact, value)| match observed.0.get(fact) {
            None => Fit::Unseen(*fact),
            Some(seen) if is_wanted(value, seen) => Fit::Met,
            Some(_) => Fit::Broken,
        });
        fits.min().unwrap_or(Fit::Broken)
    };
    expected.0.iter().map(fit_of).max().unwrap_or(Fit::Broken)
}

fn mismatch(
    case: &Case,
    step: usize,
    expectation: &Expectation,
    observed: &Facts,
    profile: Profile,
) -> Mismatch {
    let expected = expectation.under(profile).clone();
    let fitting =
        expectation.deviations.iter().filter(|(_, expected)| fit(expected, observed) == Fit::Met);
    let mut relevant = observed.clone();
    relevant.0.retain(|fact, _| {
        *fact == Fact::Trouble || expected.0.iter().any(|wanted| wanted.0.contains_key(fact))
    });
    Mismatch {
        step: step + 1,
        input: abridge(case.scenario.describe_step(step)),
        because: deciding_rules(&case.scenario, step, profile),
        deviations: fitting.map(|(deviation, _)| *deviation).collect(),
        expected,
        observed: relevant,
    }
}

/// Leaves out the middle of a long text.
fn abridge(text: String) -> String {
    const KEPT: usize = 200;
    if text.len() <= 3 * KEPT {
        return text;
    }
    let (head, tail) = (text.floor_char_boundary(KEPT), text.ceil_char_boundary(text.len() - KEPT));
    format!("{}…({} bytes)…{}", &text[..head], tail - head, &text[tail..])
}

/// For a query to bare rules: the numbers of the rules that match each resource.
fn matching_rules(scenario: &Scenario, step: usize, profile: Profile) -> Vec<Vec<usize>> {
    let Scenario::Rules { rules, queries } = scenario else { return Vec::new() };
    let (ruleset, query) = (Ruleset::new(rules.clone(), profile), &queries[step]);
    let numbers = |resource: &String| {
        ruleset.all_matches(&query.action, resource).map(|(at, _)| at + 1).collect()
    };
    query.resources.iter().map(numbers).collect()
}

fn deciding_rules(scenario: &Scenario, step: usize, profile: Profile) -> Option<String> {
    let describe = |numbers: &Vec<usize>| match numbers.last() {
        Some(last) => format!("rule {last} is the last match"),
        None => "no rule matches".into(),
    };
    let reasons: Vec<_> = matching_rules(scenario, step, profile).iter().map(describe).collect();
    (!reasons.is_empty()).then(|| reasons.join("; "))
}

/// What a reader needs, beside the mismatches, to play the scenario by hand.
fn given(scenario: &Scenario, mismatches: &[Mismatch], profile: Profile) -> Vec<String> {
    const FEW_RULES: usize = 12;
    let mut lines = Vec::new();
    if let Scenario::Rules { rules, .. } = scenario {
        let steps = mismatches
            .iter()
            .flat_map(|mismatch| matching_rules(scenario, mismatch.step - 1, profile));
        let matching: Vec<_> = steps.flatten().collect();
        let shown = (1..)
            .zip(rules)
            .filter(|(number, _)| rules.len() <= FEW_RULES || matching.contains(number));
        lines.extend(shown.map(|(number, rule)| format!("rule {number}: {rule}")));
        if lines.len() < rules.len() {
            lines.push(format!("and {} rules that do not match", rules.len() - lines.len()));
        }
    }
    if let Some(setup) = scenario.setup() {
        for (name, text) in setup.files.iter().chain(&setup.env) {
            match text.trim_end().lines().collect::<Vec<_>>()[..] {
                [] => lines.push(name.clone()),
                [line] => lines.push(format!("{name}: {line}")),
                ref several => lines.extend(
                    [format!("{name}:")]
                        .into_iter()
                        .chain(several.iter().map(|line| format!("  {line}"))),
                ),
            }
        }
        lines.extend(setup.without_git.then(|| "no git repository".into()));
        lines.extend((!setup.cwd.is_empty()).then(|| format!("started in {}", setup.cwd)));
    }
    if let Scenario::Session { script, .. } = scenario {
        lines.extend(script.session_rules.iter().map(|rule| format!("session rule: {rule}")));
        lines.extend(
            (script.plugin != Default::default())
                .then(|| format!("plugin: {}", json!(script.plugin))),
        );
        lines.extend(script.auto.then(|| "--auto".into()));
        if script.steps.len() <= 8 && !script.is_stateless() && script.steps.len() > 1 {
            lines.extend(
                (1..)
                    .zip(&script.steps)
                    .map(|(number, act)| abridge(format!("step {number}: {act}"))),
            );
        }
    }
    lines
}
