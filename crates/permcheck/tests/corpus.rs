//! Every case as a test of its own: the reference must give its written result, in each profile.

use std::sync::Arc;

use libtest_mimic::{Arguments, Trial};
use permcheck::{Corpus, Profile, Reference, Selection};
use permcheck_harness::case::Contract;

fn main() -> std::process::ExitCode {
    let corpus = Arc::new(Corpus::built_in());
    let mut trials = Vec::new();
    for profile in Profile::every() {
        let contract = profile.hook_host().map_or(Contract::Host, |_| Contract::Agent);
        let cases = corpus.cases.iter().filter(|case| case.contracts.contains(&contract));
        for case in cases.filter(|case| corpus.applies(case, profile)) {
            let (corpus, selection) =
                (corpus.clone(), Selection { profile: None, only: vec![case.id.clone()] });
            trials.push(Trial::test(format!("{profile}::{}", case.id), move || {
                let report = permcheck::run(&mut Reference(profile), &corpus, &selection, &mut ());
                if report.summary.all_held(true) { Ok(()) } else { Err(report.into()) }
            }));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
