//! What a baseline accepts of one case.

use serde::Deserialize;
use toml_edit::{Array, InlineTable, Value};

use crate::report::{CaseResult, Outcome, steps_beyond};

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "Written")]
pub struct Entry {
    pub outcome: Outcome,
    /// The inputs of the steps that may fail. Without this, any may.
    pub steps: Option<Vec<String>>,
    /// The file of a case that is not built in.
    pub from: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged, deny_unknown_fields)]
#[serde(
    expecting = "expected `fail`, `error`, `warn` or `unsupported`, or { outcome, steps, from }"
)]
enum Written {
    Outcome(Outcome),
    Table { outcome: Outcome, steps: Option<Vec<String>>, from: Option<String> },
}

impl From<Written> for Entry {
    fn from(written: Written) -> Entry {
        match written {
            Written::Outcome(outcome) => Entry { outcome, steps: None, from: None },
            Written::Table { outcome, steps, from } => Entry { outcome, steps, from },
        }
    }
}

impl Entry {
    /// The entry that accepts this result and nothing more.
    pub fn of(result: &CaseResult, is_built_in: bool) -> Entry {
        let origin = result.origin.as_ref().filter(|_| !is_built_in);
        Entry {
            outcome: result.outcome,
            steps: Some(result.failing_steps()).filter(|steps| !steps.is_empty()),
            from: origin.map(|origin| origin.file.to_string()),
        }
    }

    /// How `result` is better than this entry says, if it is.
    pub fn outdated_by(&self, result: &CaseResult, strict: bool) -> Option<String> {
        if self.outcome != result.outcome {
            let (old, new) = (self.outcome.name(), result.outcome.name());
            let is_better = !result.outcome.fails_the_run(strict);
            return is_better.then(|| format!("was `{old}` and is now `{new}`"));
        }
        let mended = steps_beyond(self.steps.clone()?, &result.failing_steps());
        Some(format!("no longer fails on {:?}", mended.first()?))
    }

    pub fn to_toml(&self) -> Value {
        let mut table = InlineTable::from_iter([("outcome", self.outcome.name())]);
        if let Some(steps) = &self.steps {
            table.insert("steps", one_on_each_line(steps).into());
        }
        if let Some(from) = &self.from {
            table.insert("from", from.into());
        }
        if table.len() == 1 { self.outcome.name().into() } else { table.into() }
    }
}

fn one_on_each_line(steps: &[String]) -> Array {
    let mut list = Array::from_iter(steps);
    if steps.len() > 1 {
        list.iter_mut().for_each(|step| step.decor_mut().set_prefix("\n  "));
        list.set_trailing_comma(true);
        list.set_trailing("\n");
    }
    list
}
