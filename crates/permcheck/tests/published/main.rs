//! Other people's software, and the runs that start a real host for each case.
//!
//! These are too slow for `cargo test`, so `.ci/checks/published` runs them.

mod audit;
mod commands;
mod docs;
mod evaluators;
mod forks;
mod hooks;
mod opencode;
#[path = "../cli/pages.rs"]
mod pages;
mod plugins;
mod services;
#[allow(dead_code, reason = "the other tests use the rest")]
#[path = "../cli/support.rs"]
mod support;

/// Each of these keeps several real hosts busy by itself.
const HEAVY_TESTS_AT_ONCE: usize = 1;
