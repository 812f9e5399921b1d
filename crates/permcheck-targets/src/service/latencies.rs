//! How long a service took to answer, in a space that does not grow with the length of a run.

use std::collections::BTreeMap;
use std::time::Duration;

/// The precision of a report.
const STEP: Duration = Duration::from_micros(10);

/// How many requests took each number of steps.
#[derive(Default)]
pub struct Latencies(BTreeMap<u32, usize>);

impl Latencies {
    pub fn add(&mut self, latency: Duration) {
        *self.0.entry(latency.div_duration_f64(STEP).round() as u32).or_default() += 1;
    }

    pub fn count(&self) -> usize {
        self.0.values().sum()
    }

    /// The time within which `percent` of the requests were answered, rounded up to the next request.
    pub fn percentile(&self, percent: usize) -> Option<Duration> {
        let position = (self.count().checked_sub(1)? * percent).div_ceil(100);
        let mut passed = 0;
        self.0.iter().find_map(|(&steps, count)| {
            passed += count;
            (passed > position).then(|| STEP * steps)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentile_is_that_of_the_sorted_list() {
        let mut latencies = Latencies::default();
        assert_eq!(latencies.percentile(50), None);
        [9, 1, 1, 5, 1].into_iter().for_each(|ms| latencies.add(Duration::from_millis(ms)));
        let found = [0, 50, 51, 100].map(|percent| latencies.percentile(percent).unwrap());
        assert_eq!(found, [1, 1, 5, 9].map(Duration::from_millis));
    }
}
