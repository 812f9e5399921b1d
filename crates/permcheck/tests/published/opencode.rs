//! The whole corpus on the real OpenCode, in both versions.

use permcheck::harness::case::Scenario;
use permcheck::harness::report::Outcome;
use permcheck::harness::target::{Identity, Observation};
use permcheck::{Corpus, Profile, Selection, Target};
use permcheck_targets::host::{Binary, Host};
use permcheck_targets::process::Isolation;
use serde_json::json;

use crate::support::HeavyTest;

/// A host that plays each scenario once, however often it is judged.
struct Remembered {
    host: Host,
    seen: Vec<(Scenario, Observation)>,
}

impl Target for Remembered {
    fn identity(&self) -> Identity {
        self.host.identity()
    }

    fn observe(&mut self, scenarios: &[&Scenario], seen: &mut dyn FnMut(usize, Observation)) {
        let is_new = |scenario: &&Scenario| self.seen.iter().all(|(old, _)| old != *scenario);
        let new: Vec<_> = scenarios.iter().copied().filter(is_new).collect();
        self.host.observe(&new, &mut |position, observation| {
            self.seen.push((new[position].clone(), observation))
        });
        for (position, scenario) in scenarios.iter().enumerate() {
            let (_, observation) = self.seen.iter().find(|(old, _)| old == *scenario).unwrap();
            seen(position, observation.clone());
        }
    }
}

fn judge_by_both_profiles(host: &str, profile: Profile, cases: u64) {
    let _heavy = HeavyTest::start();
    let binary = Binary::find(&host.parse().unwrap(), Isolation::Sandbox).unwrap();
    let mut host = Remembered { host: Host::start(binary).unwrap(), seen: Vec::new() };
    let [own, documents] = [None, Some(profile.documented())].map(|profile| {
        let selection = Selection { profile, ..Selection::default() };
        permcheck::run(&mut host, &Corpus::built_in(), &selection, &mut ())
    });

    assert!(own.held() && own.summary.pass >= cases, "{own}");
    assert_eq!(
        (own.subjects[0].identity.claims, own.subjects[0].profile),
        (Some(profile), profile)
    );
    for result in own.results.iter().filter(|result| result.outcome == Outcome::Unsupported) {
        assert_eq!(result.requirements[0], "order.no-match", "{own}");
    }

    assert!(!documents.held());
    assert_eq!(json!(documents.deviations), json!(Vec::from_iter(profile.deviations())));
    assert_eq!((documents.summary.error, documents.summary.warn), (0, 0), "{documents}");
    for result in &documents.results {
        assert!(result.mismatches.iter().all(|step| !step.deviations.is_empty()), "{result:?}");
    }
}

#[test]
fn v1_passes_its_own_profile_and_fails_the_documents_by_exactly_its_deviations() {
    judge_by_both_profiles(Binary::PINNED_V1, Profile::OPENCODE_1_19, 300);
}

#[test]
fn v2_passes_its_own_profile_and_fails_the_documents_by_exactly_its_deviations() {
    judge_by_both_profiles(Binary::PINNED_V2, Profile::OPENCODE_2_2, 250);
}
