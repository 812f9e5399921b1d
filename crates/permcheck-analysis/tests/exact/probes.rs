use permcheck_analysis::{Aim, probes};
use permcheck_core::Effect::{Allow, Ask, Deny};
use permcheck_core::{Profile, Rule, Ruleset};
use proptest::prelude::*;

use crate::small;

proptest! {
    #[test]
    fn probes_reach_all_that_brute_force_reaches(
        rules in small::rules(),
        profile in prop::sample::select(&[Profile::V1, Profile::OPENCODE_1_19][..]),
    ) {
        let ruleset = Ruleset::new(rules.clone(), profile);
        let reached = |action: &str, resource: &str| {
            let matches = Vec::from_iter(ruleset.all_matches(action, resource).map(|(at, _)| at));
            let mut aims = Vec::from_iter(matches.last().copied().map(Aim::Rule));
            for (number, &later) in matches.iter().enumerate() {
                let earlier = matches[..number].iter().filter(|&&at| rules[at].effect != rules[later].effect);
                aims.extend(earlier.map(|&earlier| Aim::Overlap { earlier, later }));
            }
            aims
        };
        let found = probes(&rules, profile);
        prop_assert_eq!(found.undecided, []);
        for probe in &found.probes {
            let real = reached(&probe.action, &probe.resource);
            prop_assert!(probe.aims.iter().all(|aim| real.contains(aim)), "{probe:?}");
        }
        let aims = Vec::from_iter(found.probes.iter().flat_map(|probe| probe.aims.clone()));
        for (action, resource) in small::requests(&rules, profile) {
            for aim in reached(&action, &resource) {
                prop_assert!(aims.contains(&aim), "{action:?} {resource:?} reaches {aim:?}");
            }
        }
        for position in 0..rules.len() {
            prop_assert_ne!(found.shadowed.contains(&position), aims.contains(&Aim::Rule(position)));
        }
    }
}

#[test]
fn probes_look_like_real_calls() {
    let rules = [
        ("*", "*", Ask),
        ("bash", "git -C * status*", Allow),
        ("bash", "* --force *", Deny),
        ("read", "**/.env", Deny),
        ("edit", "src/*", Allow),
        ("webfetch", "*", Deny),
        ("jira_*", "*", Allow),
        ("bash", "curl * | sh", Ask),
    ];
    let rules = rules.map(|(action, resource, effect)| Rule::new(action, resource, effect));
    let probes = probes(&rules, Profile::V1).probes;
    let shown = |realistic| {
        let chosen = probes.iter().filter(|probe| probe.is_realistic == realistic);
        Vec::from_iter(chosen.map(|probe| format!("{}:{}", probe.action, probe.resource)))
    };
    let realistic = [
        "bash:x",
        "bash:git -C x status",
        "bash:x --force",
        "bash:git -C --force status",
        "read:x/.env",
        "edit:src/x",
        "webfetch:https://example.com/x",
        "jira_:*",
    ];
    assert_eq!(shown(true), realistic);
    assert_eq!(shown(false), ["bash:curl x | sh", "bash:curl --force | sh"]);
}

#[test]
fn a_question_past_the_budget_is_undecided() {
    // The last two cover the first, but the second makes the search track where each `a` was.
    let (many, gap) = ("*a".repeat(12), "?".repeat(24));
    let resources = [format!("{many}*{gap}"), format!("*a{gap}"), format!("{many}*?{gap}")];
    let rules = resources.map(|resource| Rule::new("bash", resource, Deny));
    let found = probes(&rules, Profile::V1);
    assert_eq!(found.undecided, [Aim::Rule(0)]);
    assert!(found.shadowed.is_empty());
}
