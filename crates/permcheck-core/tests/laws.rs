//! The evaluator against a naive one, and the laws of ordered rules.

use permcheck_core::config::Policy;
use permcheck_core::machine::{Snapshot, Workspace};
use permcheck_core::rules::{Origin, Pattern};
use permcheck_core::{Deviation, Effect, Profile, Rule, Ruleset};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

fn naive_match(pattern: &str, value: &str, profile: Profile) -> bool {
    fn fits(pattern: &[u32], value: &[u32]) -> bool {
        match pattern.split_first() {
            None => value.is_empty(),
            Some((&0x2a, rest)) => (0..=value.len()).any(|skipped| fits(rest, &value[skipped..])),
            Some((&unit, rest)) => {
                value.first().is_some_and(|&first| unit == 0x3f || unit == first)
                    && fits(rest, &value[1..])
            }
        }
    }
    let units = |text: &str| -> Vec<u32> {
        let text = text.replace('\\', "/");
        match profile.has(Deviation::QuestionCountsUtf16) {
            true => text.encode_utf16().map(u32::from).collect(),
            false => text.chars().map(u32::from).collect(),
        }
    };
    [Some(pattern), pattern.strip_suffix(" *")]
        .into_iter()
        .flatten()
        .any(|form| fits(&units(form), &units(value)))
}

fn naive_winner<'r>(
    rules: &'r [Rule],
    action: &str,
    resource: &str,
    profile: Profile,
) -> Option<&'r Rule> {
    rules.iter().rfind(|rule| {
        naive_match(&rule.action, action, profile) && naive_match(&rule.resource, resource, profile)
    })
}

const PATTERN: &str = r"[ab*?*/\\ é😀]{0,6}( \*)?";
const VALUE: &str = r"[aabb/\\ *é😀]{0,7}";

fn profile() -> impl Strategy<Value = Profile> {
    select(vec![Profile::V1, Profile::OPENCODE_1_19])
}

fn rule() -> impl Strategy<Value = Rule> {
    (select(vec!["*", "x", "y", "x*", "?"]), PATTERN, select(Effect::ALL.to_vec()))
        .prop_map(|(action, resource, effect)| Rule::new(action, resource, effect))
}

/// Long enough to be indexed, most of the time.
fn rules() -> impl Strategy<Value = Vec<Rule>> {
    vec(rule(), 0..80)
}

/// Literals that are longer than the eight bytes which are compared at once.
const WORDY_PATTERN: &str = r"\*?(abc|abd|bcd\\|a/é|cab |\*|\?){1,6}( \*)?";
const WORDY_VALUE: &str = r"(abc|abd|bcd/|a\\é|cab |b){0,4}";

fn naive_glob(pattern: &[&str], path: &[&str]) -> bool {
    match pattern {
        [] => path.is_empty(),
        ["**", rest @ ..] => (0..=path.len()).any(|skipped| naive_glob(rest, &path[skipped..])),
        [name, rest @ ..] => {
            path.first().is_some_and(|first| naive_match(name, first, Profile::DENY_FIRST))
                && naive_glob(rest, &path[1..])
        }
    }
}

/// A value that fits `pattern`, or just misses it.
fn instance(pattern: &str, filler: &str) -> String {
    pattern
        .replace('*', filler)
        .replace('?', filler.get(..filler.ceil_char_boundary(1)).unwrap_or_default())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_pattern_matches_as_the_naive_one(pattern in PATTERN, values in vec(VALUE, 8), profile in profile()) {
        for value in values.iter().flat_map(|value| [value.clone(), instance(&pattern, value)]) {
            let expected = naive_match(&pattern, &value, profile);
            prop_assert_eq!(Pattern::new(&pattern, profile).matches(&value), expected, "{:?}", value);
        }
    }

    #[test]
    fn the_last_match_wins(rules in rules(), values in vec(VALUE, 8), profile in profile()) {
        let ruleset = Ruleset::new(rules.clone(), profile);
        for (action, value) in ["x", "y", "xy"].into_iter().cycle().zip(&values) {
            prop_assert_eq!(ruleset.last_match(action, value), naive_winner(&rules, action, value, profile));
        }
    }

    #[test]
    fn the_last_match_wins_among_long_literals(patterns in vec(WORDY_PATTERN, 17..60), fillers in vec((WORDY_VALUE, any::<Index>()), 6)) {
        let rules = Vec::from_iter(patterns.iter().map(|pattern| Rule::new("x", pattern, Effect::Deny)));
        let ruleset = Ruleset::new(rules.clone(), Profile::V1);
        for value in fillers.iter().flat_map(|(filler, at)| [filler.clone(), instance(at.get(&patterns).as_str(), filler)]) {
            prop_assert_eq!(ruleset.last_match("x", &value), naive_winner(&rules, "x", &value, Profile::V1), "{:?}", value);
        }
    }

    #[test]
    fn a_long_value_matches_as_a_short_one(pattern in "[ab?é]{0,3}", value in "[abé]{0,6}") {
        let pattern = format!("*{pattern}*b*");
        let [short, long] = [3, 300].map(|padding| value.clone() + &"c".repeat(padding) + &value);
        prop_assert_eq!(Pattern::new(&pattern, Profile::V1).matches(&long), naive_match(&pattern, &short, Profile::V1));
    }

    #[test]
    fn a_match_is_bare_if_it_needs_the_final_star_left_out(pattern in PATTERN, value in VALUE) {
        let value = instance(pattern.trim_end_matches(" *"), &value);
        let is_bare = pattern.ends_with(" *") && naive_match(&pattern, &value, Profile::V1) && !naive_match(&format!("{pattern}*"), &value, Profile::V1);
        prop_assert_eq!(Pattern::new(&pattern, Profile::V1).matches_only_bare(&value), is_bare);
    }

    #[test]
    fn all_matches_and_the_last_for_an_action_are_the_naive_ones(rules in rules(), value in VALUE) {
        let ruleset = Ruleset::new(rules.clone(), Profile::V1);
        let governs = |rule: &&Rule| naive_match(&rule.action, "xy", Profile::V1);
        let naive = rules.iter().enumerate().filter(|(_, rule)| governs(rule) && naive_match(&rule.resource, &value, Profile::V1));
        prop_assert!(ruleset.all_matches("xy", &value).eq(naive));
        prop_assert_eq!(ruleset.last_for_action("xy"), rules.iter().rfind(governs));
        prop_assert_eq!(ruleset.rules(), &rules);
    }

    #[test]
    fn a_deny_first_path_matches_name_by_name(
        pattern in vec(select(vec!["**", "**", "a", "b", "*", "a*"]), 1..6),
        path in vec(select(vec!["a", "b", "ab"]), 1..6),
    ) {
        let (text, value) = (pattern.join("/"), path.join("/"));
        let matches = |action, asked| {
            Ruleset::new(vec![Rule::new(action, &text, Effect::Deny)], Profile::DENY_FIRST).last_match(asked, &value).is_some()
        };
        prop_assert_eq!(matches("read", "read"), text == "*" || naive_glob(&pattern, &path));
        prop_assert_eq!(matches("bash", "bash"), naive_match(&text, &value, Profile::DENY_FIRST));
        prop_assert!(!matches("read", "edit") && !matches("read", "reader"));
    }

    #[test]
    fn a_rule_that_does_not_match_changes_nothing(mut rules in rules(), extra in rule(), at in any::<Index>(), value in VALUE) {
        let before = Ruleset::new(rules.clone(), Profile::V1).decide("x", &[&value]);
        if naive_winner(std::slice::from_ref(&extra), "x", &value, Profile::V1).is_none() {
            rules.insert(at.index(rules.len() + 1), extra);
            prop_assert_eq!(Ruleset::new(rules, Profile::V1).decide("x", &[&value]), before);
        }
    }

    #[test]
    fn a_final_deny_holds(mut rules in rules(), value in VALUE, others in vec(VALUE, 0..3)) {
        rules.push(Rule::new("x", &value, Effect::Deny));
        prop_assert_eq!(Ruleset::new(rules, Profile::V1).decide("x", &[others, vec![value]].concat()), Effect::Deny);
    }

    #[test]
    fn several_resources_get_the_strictest_effect(rules in rules(), values in vec(VALUE, 0..5)) {
        let alone = |value: &String| naive_winner(&rules, "x", value, Profile::V1).map_or(Effect::Ask, |rule| rule.effect);
        let strictest = values.iter().map(alone).max().unwrap_or(Effect::Allow);
        prop_assert_eq!(Ruleset::new(rules.clone(), Profile::V1).decide("x", &values), strictest);
    }
}

/// A backtracking matcher would not finish this.
#[test]
fn many_stars_against_a_long_value() {
    let value = "a".repeat(200_000);
    for pattern in ["*a".repeat(50) + "*b*", "*?a".repeat(50) + "*b*"] {
        let pattern = Pattern::new(&pattern, Profile::V1);
        assert!(!pattern.matches(&value));
        assert!(pattern.matches(&format!("{value}b")));
    }
}

#[test]
fn in_a_long_value_each_piece_starts_where_the_last_one_ended() {
    let matches = |value: &str| {
        let padding = "c".repeat(300);
        Pattern::new("*ab*b*", Profile::V1).matches(&format!("{padding}{value}{padding}"))
    };
    assert_eq!([matches("ab"), matches("abb")], [false, true]);
}

#[test]
fn with_no_config_the_built_in_rules_decide() {
    let machine = Snapshot { directory: "/project".into(), ..Snapshot::default() };
    let policy = Policy::load(&Workspace::new(&machine), Profile::V1).unwrap();
    let decide = |action| policy.agent(None).unwrap().ruleset().decide(action, &["a"]);
    assert_eq!(["bash", "doom_loop", "plan_exit"].map(decide), Effect::ALL);
}

#[test]
fn a_decision_allocates_nothing() {
    for size in [4, 400] {
        let forms = (0..size / 2).flat_map(|n| [format!("tool{n} * -?*"), format!("*.ext{n}")]);
        let rules = forms.map(|pattern| Rule::new("bash", pattern, Effect::Deny)).collect();
        let ruleset = Ruleset::new(rules, Profile::OPENCODE_1_19);
        let decide =
            || ["tool1 a -f", "cat a.ext1", "ls"].map(|line| ruleset.decide("bash", &[line]));
        // The first one builds the index.
        assert_eq!(decide(), [Effect::Deny, Effect::Deny, Effect::Ask]);
        assert_eq!(allocation_counter::measure(|| _ = decide()).count_total, 0);
    }
}

#[test]
fn rules_read_and_print_as_configs_spell_them() {
    assert_eq!(Effect::ALL.map(|effect| effect.to_string()), ["allow", "ask", "deny"]);
    assert_eq!(["allow", "ask", "deny"].map(str::parse), Effect::ALL.map(Ok));
    assert!("Allow".parse::<Effect>().is_err());
    assert_eq!(Rule::new("bash", "git *", Effect::Ask).to_string(), r#"bash "git *" ask"#);
    assert_eq!(Origin { file: "opencode.json".into(), line: 3 }.to_string(), "opencode.json:3");
}
