//! Checks software against the permission and hook semantics of OpenCode.
//!
//! [`Suite`] makes each case a test of its own, for an evaluator that implements [`Evaluate`], for
//! a command, or for any other [`Target`]. [`run`] gives the [`Report`] of a target instead:
//!
//! ```
//! use permcheck::{Corpus, Profile, Reference, Selection};
//!
//! let selection = Selection { only: vec!["match.*".into()], ..Selection::default() };
//! let report = permcheck::run(&mut Reference(Profile::V1), &Corpus::built_in(), &selection, &mut ());
//! assert!(report.summary.all_held(true), "{report}");
//! ```

mod evaluate;
mod suite;

pub use evaluate::{Evaluate, InProcess};
pub use permcheck_core::{Deviation, Effect, Profile, Rule, Ruleset};
pub use permcheck_harness::reference::Reference;
pub use permcheck_harness::runner::{Selection, run};
pub use permcheck_harness::{Case, Corpus, Report, Target};
pub use suite::Suite;

/// The parts of the reference evaluator that a port or a target builds on.
pub mod core {
    pub use permcheck_core::Dialect;

    /// Matching one pattern against one value.
    pub mod rules {
        pub use permcheck_core::rules::{Origin, Pattern};
    }

    /// Tool calls, and the checks that a host makes of them.
    pub mod tools {
        pub use permcheck_core::tools::{Call, Check};
    }

    /// What happens to a call between the model and the tool.
    pub mod session {
        pub use permcheck_core::session::{Moment, Outcome, Reply};
    }
}

/// Generated rules, projects and scenarios, for proptest and for libFuzzer.
pub mod generate {
    pub use permcheck_harness::generate::{
        Generator, Project, RuleList, Terms, arbitrary, from_bytes, proptest,
    };
}

/// What it takes to implement a [`Target`], to fuzz one, and to read its [`Report`].
pub mod harness {
    /// What a target is given, and the facts that it answers with.
    pub mod case {
        pub use permcheck_harness::case::{
            Act, Before, Contract, Examples, Fact, Facts, Hooks, Layout, Query, Scenario, Script,
            Seen, Setup,
        };
    }

    /// What became of a call.
    pub mod evidence {
        pub use permcheck_harness::evidence::{CallRecord, Conclusion, Evidence, Fate, Stopper};
    }

    /// Plays generated scenarios against a target, and shrinks what it gets wrong.
    pub mod fuzz {
        pub use permcheck_harness::fuzz::{
            Campaign, Find, Options, Shard, Standing, Tally, to_toml,
        };
    }

    /// The requirements that cases test.
    pub mod ledger {
        pub use permcheck_harness::ledger::{Ledger, Level, Requirement};
    }

    /// The parts of a report.
    pub mod report {
        pub use permcheck_harness::report::{CaseResult, Mismatch, Outcome, Subject, Summary};
    }

    /// Following a run.
    pub mod runner {
        pub use permcheck_harness::runner::Progress;
    }

    /// How a target names itself, and says that it could not play a scenario.
    pub mod target {
        pub use permcheck_harness::target::{Identity, Miss, Observation, TargetKind};
    }
}

/// The targets that the command line has.
pub mod targets {
    /// A command that speaks the adapter protocol.
    pub mod evaluator {
        pub use permcheck_targets::evaluator::Evaluator;
    }

    /// An OpenCode binary, or a fork.
    pub mod host {
        pub use permcheck_targets::host::{Binary, Host, NameSettings};
    }

    /// Where a subject comes from: a path, or `npm:NAME@VERSION`.
    pub mod npm {
        pub use permcheck_targets::npm::{Package, Source};
    }

    /// How much of a plugin's check is made in the real host.
    pub mod plugin {
        pub use permcheck_targets::settings::Realism;
    }

    /// Whether subjects run in the sandbox.
    pub mod process {
        pub use permcheck_targets::process::Isolation;
    }

    /// Any target, described as in `permcheck.toml`.
    pub mod settings {
        pub use permcheck_targets::settings::{Address, Settings};
    }
}
