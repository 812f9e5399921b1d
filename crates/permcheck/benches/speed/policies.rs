//! Policies shaped like people's own, and commands to put to them.

use fastrand::Rng;
use permcheck::{Effect, Rule};
use serde_json::{Map, Value, json};

const PROGRAMS: &str = "git npm pnpm cargo docker kubectl gh terraform aws go make python ls cat rg curl rm helm yarn uv";
const VERBS: &str = "status log diff add commit push pull run test build install get describe delete apply list view create show fmt";
const ARGUMENTS: &str = "--force -rf --all src/main.rs origin main -n production --json ./scripts/deploy.sh README.md -v 42 --dry-run";

fn pick(rng: &mut Rng, words: &'static str) -> &'static str {
    rng.choice(words.split(' ').collect::<Vec<_>>()).expect("there are words")
}

/// `size` bash rules, of which `starred` percent start with a star.
pub fn rules(size: usize, starred: u8) -> Vec<Rule> {
    let mut rng = Rng::with_seed(size as u64);
    let mut patterns = indexmap::IndexSet::from(["*".to_owned()]);
    while patterns.len() < size {
        let (program, verb, argument) =
            (pick(&mut rng, PROGRAMS), pick(&mut rng, VERBS), pick(&mut rng, ARGUMENTS));
        // Large policies cover more tools, and not only more of the same ones.
        let program = if rng.usize(..size) > 300 {
            format!("{program}-{}", rng.usize(..size / 20))
        } else {
            program.into()
        };
        patterns.insert(match (rng.u8(..100) < starred, rng.u8(..10)) {
            (true, 0..5) => format!("*{program} {verb}*"),
            (true, 5..8) => format!("* {verb} {argument} *"),
            (true, _) => format!("*/{program}.{verb}"),
            (false, 0) => format!("{program} *"),
            (false, 1..6) => format!("{program} {verb} *"),
            (false, 6..8) => format!("{program} {verb}*"),
            (false, 8) => format!("{program} {verb} {argument}"),
            (false, _) => format!("{program} {verb} * {argument}*"),
        });
    }
    let effect = |rng: &mut Rng| Effect::ALL[rng.usize(..3)];
    patterns.into_iter().map(|pattern| Rule::new("bash", pattern, effect(&mut rng))).collect()
}

/// `size` rules that end in denies of the shell's operators, which have only short literals.
pub fn with_operators(size: usize) -> Vec<Rule> {
    let operators = ["*>*", "*<*", "*|*", "*;*", "*&&*", "*`*", "*$(*", "*..*"];
    let denies = operators.map(|pattern| Rule::new("bash", pattern, Effect::Deny));
    [rules(size - denies.len(), 0), denies.into()].concat()
}

/// Half are made from the rules, and half are everyday commands that may match none.
pub fn commands(rules: &[Rule], count: usize) -> Vec<String> {
    let mut rng = Rng::with_seed(1);
    let mut command = |n| match n % 2 {
        0 => rules[rng.usize(..rules.len())].resource.replace('*', pick(&mut rng, ARGUMENTS)),
        _ => [PROGRAMS, VERBS, ARGUMENTS, ARGUMENTS].map(|words| pick(&mut rng, words)).join(" "),
    };
    (0..count).map(&mut command).collect()
}

pub fn config(rules: &[Rule]) -> String {
    let bash: Map<_, _> =
        rules.iter().map(|rule| (rule.resource.clone(), Value::from(rule.effect.name()))).collect();
    serde_json::to_string_pretty(&json!({ "permission": { "bash": bash } }))
        .expect("a config is JSON")
}
