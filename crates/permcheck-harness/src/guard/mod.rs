//! The contract of a guard: anything that is asked about a call, and may stop it.

pub mod catalogue;
mod command;
mod composition;
mod data;
mod equivalents;
mod form;
mod growth;

pub use command::Command;
pub use composition::Composition;
pub use equivalents::equivalents;
pub use form::{Form, Kind};
pub use growth::Growth;
