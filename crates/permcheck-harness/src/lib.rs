//! Cases go to a [`Target`], which reports what it saw. The judge holds that against what the case
//! expects, and the verdicts make up a [`Report`].

pub mod case;
pub mod corpus;
pub mod disk;
pub mod evidence;
pub mod fuzz;
pub mod generate;
pub mod guard;
pub mod hook_reference;
pub mod judge;
pub mod ledger;
pub mod reference;
pub mod report;
pub mod runner;
pub mod target;

pub use case::Case;
pub use corpus::Corpus;
pub use report::Report;
pub use target::Target;
