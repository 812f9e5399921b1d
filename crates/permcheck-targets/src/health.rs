//! Decides when a target counts as dead, so that a broken one cannot drag a run out.

use std::sync::Mutex;
use std::time::Duration;

use permcheck_harness::target::Miss;

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Timeout(pub String);

pub async fn within<T>(
    limit: Duration,
    future: impl Future<Output = anyhow::Result<T>>,
) -> anyhow::Result<T> {
    tokio::time::timeout(limit, future)
        .await
        .map_err(|_| Timeout(format!("no answer within {limit:?}")))?
}

#[derive(Default)]
pub struct Health(Mutex<Record>);

#[derive(Default)]
struct Record {
    timeouts: usize,
    timeouts_in_a_row: usize,
    failures_in_a_row: usize,
    cause_of_death: Option<String>,
}

impl Health {
    /// Notes how one exchange with the target ended.
    pub fn note<T>(&self, result: anyhow::Result<T>) -> Result<T, Miss> {
        let mut record = self.0.lock().unwrap();
        let error = match result {
            Ok(value) => {
                (record.timeouts_in_a_row, record.failures_in_a_row) = (0, 0);
                return Ok(value);
            }
            Err(error) => error,
        };
        record.failures_in_a_row += 1;
        if error.is::<Timeout>() {
            record.timeouts += 1;
            record.timeouts_in_a_row += 1;
        }
        if record.timeouts_in_a_row >= 3 || record.timeouts >= 5 {
            record.cause_of_death = Some(format!("{} timeouts", record.timeouts));
        } else if record.failures_in_a_row >= 10 {
            record.cause_of_death = Some(format!("{} errors in a row", record.failures_in_a_row));
        }
        Err(Miss::error(error))
    }

    pub fn check(&self) -> Result<(), Miss> {
        match &self.0.lock().unwrap().cause_of_death {
            Some(cause) => Err(Miss::Dead(format!("the target counts as dead after {cause}"))),
            None => Ok(()),
        }
    }
}
