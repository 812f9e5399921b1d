//! Exact answers about a policy, each with a concrete call as its witness.
//!
//! ```
//! use permcheck_core::{Effect, Profile, Rule};
//!
//! let rules = [Rule::new("bash", "rm *", Effect::Deny), Rule::new("bash", "*", Effect::Allow)];
//! assert_eq!(permcheck_analysis::probes(&rules, Profile::V1).shadowed, [0]);
//! ```

mod dialect;
pub mod diff;
mod document;
mod engine;
pub mod expectations;
pub mod fix;
mod input;
pub mod lint;
pub mod migrate;
mod probes;
mod rewrite;
mod written;

pub use diff::diff;
pub use fix::fix;
pub use input::{Config, Input, Installed, OtherRelease, Release};
pub use lint::lint;
pub use migrate::migrate;
pub use probes::{Aim, Probe, Probes, probes};
pub use rewrite::{Rewrite, write_all};
