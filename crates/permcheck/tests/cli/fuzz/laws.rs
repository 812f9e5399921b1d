use permcheck::{Corpus, Profile, Rule, Ruleset};
use permcheck_core::tools::v2_action;
use permcheck_harness::case::{Fact, Query, Scenario, Setup};
use permcheck_harness::generate::proptest::prelude::*;
use permcheck_harness::generate::proptest::strategy::ValueTree;
use permcheck_harness::generate::proptest::test_runner::{RngSeed, TestRunner};
use permcheck_harness::generate::{Generator, Project, RuleList};
use permcheck_harness::reference;
use serde_json::{Value, json};

use super::properties;
use crate::support::repository;

#[test]
fn the_seeds_and_past_finds_of_each_fuzz_target_hold() {
    type Check = fn(&[u8]);
    let targets: [(_, Check); _] = [
        ("case_file", properties::case_file::check),
        ("config", properties::config::check),
        ("matcher", properties::matcher::check),
        ("protocol", properties::protocol::check),
        ("rules", properties::rules::check),
        ("session", properties::session::check),
        ("shell", properties::shell::check),
        ("wire", properties::wire::check),
    ];
    assert_eq!(std::fs::read_dir(repository("fuzz/fuzz_targets")).unwrap().count(), targets.len());
    for (name, check) in targets {
        for seed in std::fs::read_dir(repository(&format!("fuzz/seeds/{name}"))).unwrap() {
            check(&std::fs::read(seed.unwrap().path()).unwrap());
        }
    }
}

#[test]
fn every_written_case_can_be_written_again() {
    Corpus::built_in().cases.iter().for_each(properties::case_file::reads_back);
}

#[test]
fn most_queries_meet_rules_that_disagree() {
    let (mut runner, mut contested, mut all) = (TestRunner::deterministic(), 0, 0);
    for _ in 0..300 {
        let RuleList { rules, queries } =
            RuleList::strategy().new_tree(&mut runner).unwrap().current();
        let rules = Ruleset::new(rules, Profile::V1);
        for Query { action, resources, .. } in &queries {
            let matches = resources.iter().flat_map(|resource| rules.all_matches(action, resource));
            let effects: Vec<_> = matches.map(|(_, rule)| rule.effect).collect();
            contested += usize::from(effects.iter().min() != effects.iter().max());
            all += 1;
        }
    }
    println!("{contested} of {all} queries match rules with different effects");
    assert!(contested * 2 > all);
}

/// The `permission` map of a V1 config as a V2 list, behind a rule that covers both sets of defaults.
fn migrated(permission: &Value) -> [Value; 2] {
    let mut v1 = json!({ "**": "ask" });
    let mut v2 = vec![json!({ "action": "*", "resource": "*", "effect": "ask" })];
    for (action, entry) in permission.as_object().unwrap() {
        v1[action] = entry.clone();
        let patterns = if entry.is_string() { json!({ "*": entry }) } else { entry.clone() };
        for (resource, effect) in patterns.as_object().unwrap() {
            v2.push(json!(Rule::new(
                v2_action(action),
                resource,
                effect.as_str().unwrap().parse().unwrap()
            )));
        }
    }
    [json!({ "permission": v1 }), json!({ "permissions": v2 })]
}

fn effects(config: &Value, queries: &[Query], profile: Profile) -> Vec<Value> {
    let setup =
        Setup { files: [("opencode.json".into(), config.to_string())].into(), ..Setup::default() };
    let steps =
        reference::observe(&Scenario::Config { setup, queries: queries.into() }, profile).unwrap();
    steps.into_iter().map(|facts| facts.0[&Fact::Effect].clone()).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_indexed_evaluator_equals_the_naive_one(list in RuleList::strategy()) {
        properties::rules::holds(&list);
    }

    #[test]
    fn approvals_keep_their_invariants(project in Project::strategy()) {
        properties::session::approvals_hold(&project);
    }

    #[test]
    fn the_govern_contract_keeps_its_promises(scenario in Generator::Govern.strategy(Profile::OPENCODE_1_19)) {
        properties::session::govern_holds(&scenario);
    }

    #[test]
    fn v1_migrated_to_v2_decides_alike(scenario in Generator::Config.strategy(Profile::V1)) {
        let Scenario::Config { setup, mut queries } = scenario else { unreachable!() };
        let text = &setup.files["opencode.json"];
        let config: Value = serde_json::from_str(&text[text.find('{').unwrap()..]).unwrap();
        let [v1, v2] = migrated(&config["permission"]);
        queries.iter_mut().for_each(|query| query.agent = None);
        let expected = effects(&v1, &queries, Profile::V1);
        queries.iter_mut().for_each(|query| query.action = v2_action(&query.action).into());
        prop_assert_eq!(&effects(&v2, &queries, Profile::V2), &expected, "as a list");
        prop_assert_eq!(&effects(&v1, &queries, Profile::V2), &expected, "with V1's keys");
    }
}
