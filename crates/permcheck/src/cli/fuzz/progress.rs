//! One line that is redrawn, on a terminal only.

use std::time::Duration;

use indicatif::{HumanCount, ProgressBar, ProgressFinish, ProgressStyle};
use permcheck_harness::fuzz::{Standing, Tally};
use permcheck_harness::report::Outcome;

pub struct Line(ProgressBar);

impl Default for Line {
    fn default() -> Line {
        let style = ProgressStyle::with_template("{elapsed} {wide_msg}").expect("a valid template");
        Line(ProgressBar::new_spinner().with_style(style).with_finish(ProgressFinish::AndClear))
    }
}

impl Line {
    pub fn show(&mut self, tally: &Tally, elapsed: Duration) {
        let cases: u64 = Outcome::ALL.map(|outcome| tally.summary.get(outcome)).iter().sum();
        let rate = HumanCount((cases as f64 / elapsed.as_secs_f64()) as u64);
        let is_shrinking = tally.finds.iter().any(|find| find.standing == Standing::Open);
        let (finds, doing) = (tally.finds.len(), if is_shrinking { ", shrinking" } else { "" });
        self.0.set_message(format!(
            "{} cases, {rate}/s, {finds} found{doing}: {}",
            HumanCount(cases),
            tally.subject
        ));
    }
}
