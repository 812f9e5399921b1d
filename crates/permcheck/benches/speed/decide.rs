//! One decision through the library, against `wildmatch` and `regex::RegexSet`.
//!
//! The peers get only the resources, and so less to do: no action, backslash or bare command.

use std::hint::black_box;
use std::time::{Duration, Instant};

use permcheck::{Profile, Rule, Ruleset};
use permcheck_analysis::Input;
use regex::RegexSetBuilder;
use wildmatch::WildMatch;

use crate::policies;

/// Nanoseconds for one of `count` things that `work` does: the best of many rounds.
fn nanoseconds(count: usize, mut work: impl FnMut()) -> f64 {
    let start = Instant::now();
    let rounds = std::iter::from_fn(|| {
        let round = Instant::now();
        work();
        Some(round.elapsed())
    });
    let rounds = rounds
        .enumerate()
        .take_while(|(n, _)| *n < 5 || start.elapsed() < Duration::from_millis(400));
    rounds.map(|(_, time)| time).min().unwrap_or_default().as_nanos() as f64 / count as f64
}

pub fn run(configs: &[String]) {
    let made = [(12, 0), (400, 50), (700, 2), (7000, 2)].map(|(size, starred)| {
        (format!("{starred}% with a leading star"), policies::rules(size, starred))
    });
    let real = configs.iter().map(|path| {
        let input = Input::open(path.as_ref()).expect("the config opens");
        let policy = input.load(None).expect("the config loads").policy;
        let rules = policy
            .agent(None)
            .expect("there is an agent")
            .rules()
            .filter(|rule| rule.action == "bash")
            .cloned()
            .collect();
        (path.rsplit('/').next().unwrap_or(path).to_owned(), rules)
    });
    println!(
        "| Policy | Rules | permcheck | wildmatch | RegexSet | Faster by |\n|---|---|---|---|---|---|"
    );
    let ratios = made.map(|(name, rules)| compare(&name, rules));
    compare("8 deny an operator", policies::with_operators(40));
    real.for_each(|(name, rules)| _ = compare(&name, rules));
    let mean = ratios.iter().product::<f64>().powf(1.0 / ratios.len() as f64);
    println!("\nGeometric mean of the first four: {mean:.1}x");
    compile_and_ask();
}

fn compare(name: &str, rules: Vec<Rule>) -> f64 {
    let commands = policies::commands(&rules, 2000);
    let each = |decide: &dyn Fn(&str) -> bool| {
        nanoseconds(commands.len(), || {
            commands.iter().for_each(|command| _ = black_box(decide(black_box(command))))
        })
    };
    let scanned: Vec<_> = rules.iter().map(|rule| WildMatch::new(&rule.resource)).collect();
    let expression = |rule: &Rule| {
        format!("(?s)^{}$", regex::escape(&rule.resource).replace(r"\*", ".*").replace(r"\?", "."))
    };
    let set = RegexSetBuilder::new(rules.iter().map(expression))
        .size_limit(1 << 30)
        .dfa_size_limit(1 << 30)
        .build()
        .expect("the set compiles");
    let (size, ruleset) = (rules.len(), Ruleset::new(rules, Profile::OPENCODE_1_19));

    let ours = each(&|command| ruleset.last_match(black_box("bash"), command).is_some());
    let wildmatch = each(&|command| scanned.iter().rev().any(|pattern| pattern.matches(command)));
    let regex = each(&|command| set.matches(command).iter().next_back().is_some());
    let ratio = wildmatch.min(regex) / ours;
    println!(
        "| {name} | {size} | {ours:.0} ns | {wildmatch:.0} ns | {regex:.0} ns | {ratio:.1}x |"
    );
    ratio
}

/// What a fuzzer does. Both sides start from owned rules, and drop them.
fn compile_and_ask() {
    const BATCH: usize = 200;
    let rules = policies::rules(8, 20);
    let commands = policies::commands(&rules, 8);
    let ours = nanoseconds(BATCH, || {
        for _ in 0..BATCH {
            let ruleset = Ruleset::new(black_box(rules.clone()), Profile::OPENCODE_1_19);
            commands.iter().for_each(|command| _ = black_box(ruleset.last_match("bash", command)));
        }
    });
    let theirs = nanoseconds(BATCH, || {
        for _ in 0..BATCH {
            let scanned: Vec<_> = black_box(rules.clone())
                .iter()
                .map(|rule| WildMatch::new(&rule.resource))
                .collect();
            commands.iter().for_each(|command| {
                _ = black_box(scanned.iter().rposition(|pattern| pattern.matches(command)))
            });
        }
    });
    println!(
        "Compile 8 rules and ask 8 queries: {ours:.0} ns, against {theirs:.0} ns for wildmatch"
    );
}
