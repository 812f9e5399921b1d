//! The contract of a guard.

mod forms;
mod searches;
mod subjects;

use permcheck::Report;

/// The inputs of the steps that broke `case`, the shortest first.
fn finds<'a>(report: &'a Report, case: &str) -> Vec<&'a str> {
    let result = report.results.iter().find(|result| result.case == case);
    let result = result.unwrap_or_else(|| panic!("no {case} in {report}"));
    result.mismatches.iter().map(|mismatch| mismatch.input.as_str()).collect()
}
