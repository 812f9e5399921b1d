//! The contract of a guard: anything that is asked about a call, and may stop it.
//!
//! The [`catalogue`] and the [`Form`]s are data. A [`SearchCase`] puts them to any target through an
//! `Inquiry`, which knows only how to ask about calls and get their fates.

mod cases;
pub mod catalogue;
mod command;
mod composition;
mod data;
mod equivalents;
mod everyday;
mod form;
mod growth;
mod inquiry;
mod lines;
mod neighbours;
mod others;
mod search;
mod topic;

pub(crate) use cases::{SearchCase, play};
pub use command::{Command, Shape};
pub use composition::{Composer, Composition, Decomposer};
pub use equivalents::equivalents;
pub use form::{Form, Kind};
pub use growth::Growth;
pub use inquiry::independent_steps;
pub(crate) use lines::{LineMaker, LineReader};
