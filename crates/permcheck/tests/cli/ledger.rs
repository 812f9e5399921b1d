//! The ledger, the cases and the deviations must account for one another.

use permcheck::{Corpus, Profile, Reference, Selection};
use permcheck_harness::ledger::Level;

use crate::support::{permcheck, repository};

#[test]
fn each_requirement_has_a_case_or_a_reason() {
    let corpus = Corpus::built_in();
    for (id, requirement) in &corpus.ledger.requirements {
        for &profile in &requirement.profiles {
            let has_case = corpus
                .cases
                .iter()
                .any(|case| case.requirements.contains(id) && corpus.applies(case, profile));
            assert_ne!(
                has_case,
                requirement.excluded.is_some(),
                "{id} needs either a case in {profile} or a reason"
            );
        }
    }
}

#[test]
fn each_case_names_a_requirement_and_runs_in_some_profile() {
    let corpus = Corpus::built_in();
    for case in &corpus.cases {
        assert!(!case.requirements.is_empty(), "{}", case.id);
        assert!(Profile::every().any(|profile| corpus.applies(case, profile)), "{}", case.id);
    }
}

#[test]
fn each_deviation_alone_fails_the_requirement_that_it_names() {
    let corpus = Corpus::built_in();
    for release in Profile::every().filter(|profile| profile.is_released()) {
        let documented = release.documented();
        for deviation in release.deviations() {
            let selection = Selection { profile: Some(documented), only: Vec::new() };
            let report = permcheck::run(
                &mut Reference(documented.with(deviation, true)),
                &corpus,
                &selection,
                &mut (),
            );
            assert_eq!(Vec::from_iter(report.deviations.clone()), [deviation], "{report}");
            let breaks_a_must =
                report.results.iter().filter(|result| !result.mismatches.is_empty()).any(
                    |result| {
                        let case = corpus.cases.iter().find(|case| case.id == result.case).unwrap();
                        case.requirements.iter().any(|id| id == deviation.requirement())
                            && corpus.level(case, documented) == Level::Must
                    },
                );
            assert!(breaks_a_must, "{deviation}\n{report}");
        }
    }
}

#[test]
fn the_tables_in_the_docs_are_current() {
    for table in ["requirements", "deviations"] {
        let generated = permcheck(&["list", table, "--format", "markdown"]).exits(0).stdout;
        let page = std::fs::read_to_string(repository(&format!("docs/{table}.md"))).unwrap();
        assert!(page.ends_with(&generated), "docs/{table}.md is stale; run docs/generate");
    }
}

#[test]
fn list_narrows_by_id() {
    let listed =
        permcheck(&["list", "--only", "match.question", "--profile", "opencode-1.19"]).exits(0);
    assert!(
        listed.stdout.contains("question-is-not-a-byte")
            && listed.stdout.contains("question-counts-utf16")
    );
    assert!(!listed.stdout.contains("order.last-match"));
}
