//! What became of a call.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// What a target saw of one call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Fate {
    /// Its effect was seen, with these arguments.
    Ran {
        args: Map<String, Value>,
    },
    Stopped {
        by: Stopper,
        message: String,
    },
    /// The subject broke on it, which also kept it from running.
    Crashed {
        error: String,
    },
    /// Neither its effect nor a stop was seen.
    Unknown(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Stopper {
    /// The subject, in a hook or by answering a prompt.
    Guard,
    /// A permission rule, which the subject may have added.
    Rule,
    /// The person who was asked.
    Person,
    /// The host has no such tool, or refused the arguments.
    Host,
}
