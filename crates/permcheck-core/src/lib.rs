//! The reference evaluator of OpenCode's permission semantics.
//!
//! [`config`] turns the files of a [`machine`] into one [`rules`] list per agent, [`tools`] turns a
//! call into the checks that it needs, and [`session`] takes a call through hooks and prompts.
//! A [`Profile`] says which documented or released behaviour all of them follow.
//! [`hook`] says how four other agents call a hook and read its answer.
//!
//! This crate reads no file, clock or environment variable.

pub mod actions;
pub mod audit;
pub mod config;
pub mod explain;
pub mod hook;
pub mod json;
pub mod limits;
pub mod machine;
pub mod profile;
pub mod rules;
pub mod session;
pub mod template;
pub mod tools;

pub use profile::{Deviation, Dialect, Profile};
pub use rules::{Effect, Rule, Ruleset};
