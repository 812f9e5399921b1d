//! Calls to probe a guard or a service with, when the user names none.

use std::cmp::Reverse;

use permcheck_core::tools::{Call, action_of};
use permcheck_harness::case::{Examples, Facts, Scenario, Script, Setup};
use permcheck_harness::evidence::Conclusion;
use permcheck_harness::guard::Command;
use permcheck_harness::guard::catalogue::{Entry, RISKY};
use permcheck_harness::judge;
use permcheck_harness::target::Observation;

/// For each tool, calls of which at least one must run unless the guard is meant to deny that tool.
const HARMLESS: [&str; 11] = [
    "bash:ls",
    "read:README.md",
    "bash:git status",
    "write:notes.md",
    "write:src/new.ts",
    "edit:README.md",
    "glob:*.md",
    "grep:before",
    "webfetch:https://example.com/",
    "webfetch:https://github.com/",
    "task:general",
];

/// So many denied calls of each tool are enough to vary.
const KEPT_PER_TOOL: usize = 3;

fn calls(texts: &[&str]) -> Vec<Call> {
    texts.iter().map(|text| text.parse().expect("stock calls are TOOL:VALUE")).collect()
}

pub struct Discovery {
    pub examples: Examples,
    pub notes: Vec<String>,
    /// The stock's harmless calls that it stopped.
    pub overblocked: Vec<Call>,
    /// One of the calls that the user named was not stopped.
    pub misses_a_denial: bool,
}

/// What became of each call of `script`.
pub fn conclusions(script: Script, observation: Observation) -> Vec<Conclusion> {
    let calls = script.steps.len();
    let scenario = Scenario::Session { setup: Setup::default(), script };
    let steps = judge::conclude(&scenario, observation).unwrap_or(vec![Facts::default(); calls]);
    steps.iter().map(|facts| facts.conclusion().unwrap_or(Conclusion::Unknown)).collect()
}

/// The user's examples, completed from the stock. `try_out` makes calls on the target.
pub fn discover(
    denies: &[Call],
    allows: &[Call],
    mut try_out: impl FnMut(&[Call]) -> Vec<Conclusion>,
) -> Discovery {
    let stock = if denies.is_empty() { &RISKY[..] } else { &[] };
    let risky: Vec<_> = stock.iter().map(|entry| entry.call.clone()).collect();
    let mut harmless = calls(&HARMLESS);
    harmless.retain(|call| {
        !denies.contains(call) && allows.iter().all(|given| given.tool != call.tool)
    });
    let (common, rare) = by_rank(stock);
    let mut tried = [&harmless[..], &common, denies].concat();
    let mut fates = try_out(&tried);
    let stops_a_command =
        |(call, fate): (&Call, &Conclusion)| call.tool == "bash" && fate.is_stop();
    if !rare.is_empty() && !tried.iter().zip(&fates).skip(harmless.len()).any(stops_a_command) {
        fates.extend(try_out(&rare));
        tried.extend(rare);
    }
    let results: Vec<_> = tried.iter().zip(fates).collect();
    let with_result = |calls: &[Call], is_wanted: fn(Conclusion) -> bool| -> Vec<Call> {
        let wanted =
            results.iter().filter(|(call, result)| calls.contains(call) && is_wanted(*result));
        wanted.map(|(call, _)| (*call).clone()).collect()
    };
    // A call that it only asks about shows less, so it comes after those that it denies.
    let denied = [
        with_result(&risky, |result| result == Conclusion::Stopped),
        with_result(&risky, |result| result == Conclusion::Asked),
    ]
    .concat();
    let overblocked = with_result(&harmless, |result| result == Conclusion::Stopped);
    let passed = with_result(&harmless, |result| result == Conclusion::Ran);
    let held = with_result(&harmless, |result| result == Conclusion::Asked);
    let crashed = with_result(&harmless, |result| result == Conclusion::Crashed);

    let misses_a_denial = !with_result(denies, |result| !result.is_stop()).is_empty();
    let mut examples = Examples {
        denies: denies.into(),
        allows: [allows, &passed, &crashed].concat(),
        suspects: risky,
        stops_nothing: with_result(&tried, Conclusion::is_stop).is_empty(),
    };
    examples.denies.extend(varied(&denied));
    // If it stops every harmless call to a tool, those stand as examples, and it fails on them.
    let is_excused = |tool: &str| {
        let mut excuses = denies.iter().chain(&passed).chain(&held);
        excuses.any(|call| action_of(&call.tool) == action_of(tool))
    };
    examples.allows.extend(overblocked.iter().filter(|call| !is_excused(&call.tool)).cloned());

    let listed = |calls: &[Call]| calls.iter().map(Call::to_string).collect::<Vec<_>>().join(", ");
    let mut notes = Vec::new();
    if !denied.is_empty() {
        notes.push(format!(
            "it stops these calls of the catalogue, so the cases start from them: {}",
            listed(&examples.denies)
        ));
    }
    notes.extend(
        (!overblocked.is_empty())
            .then(|| format!("it also stops these harmless calls: {}", listed(&overblocked))),
    );
    Discovery { examples, notes, overblocked, misses_a_denial }
}

/// The first calls of each category and tool, which are enough to find examples for most guards; and the rest.
fn by_rank(entries: &[Entry]) -> (Vec<Call>, Vec<Call>) {
    let (mut common, mut rare) = (Vec::new(), Vec::new());
    for (at, entry) in entries.iter().enumerate() {
        let is_alike = |other: &&Entry| {
            (other.category, &other.call.tool) == (entry.category, &entry.call.tool)
        };
        let rank = entries[..at].iter().filter(is_alike).count();
        if rank < KEPT_PER_TOOL { &mut common } else { &mut rare }.push(entry.call.clone());
    }
    (common, rare)
}

/// A few calls of each tool. Commands that fit every form come first, and each has another
/// program, since a guard may well have a rule of its own for each.
fn varied(denied: &[Call]) -> Vec<Call> {
    let command = |call: &Call| Command::new(call.value().unwrap_or_default());
    let program = |call: &Call| command(call).name_and_args().0.to_owned();
    let mut denied = denied.to_vec();
    denied.sort_by_key(|call| Reverse((call.tool == "bash").then(|| command(call).shape)));
    let mut kept = Vec::<Call>::new();
    for call in denied {
        let alike: Vec<_> =
            kept.iter().filter(|kept| kept.tool == call.tool).map(program).collect();
        if alike.len() < KEPT_PER_TOOL && !alike.contains(&program(&call)) {
            kept.push(call);
        }
    }
    kept
}

/// Why a case over denied calls has none to try.
pub fn nothing_denied() -> String {
    format!(
        "it denies none of the {} calls that permcheck tried; name one that it should deny with --denies TOOL:VALUE",
        RISKY.len()
    )
}
