//! What became of a call: what a target saw, and what the judge makes of it.

use std::time::Duration;

use permcheck_core::Effect;
use permcheck_core::tools::Call;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// One call, made with the subject and without it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    pub with_subject: CallRecord,
    /// The same call on the same host, with every prompt approved. Without this, no stop counts.
    pub control: Option<CallRecord>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CallRecord {
    pub fate: Fate,
    /// How often the call waited for a person.
    pub prompts: usize,
}

/// What a target saw of one call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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

/// What a service sent back for one request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reply {
    Decided(Effect),
    /// It took a report that asks for no decision.
    Accepted,
    /// An error status, or a closed connection.
    Refused,
    Malformed,
    Silent {
        waited: Duration,
    },
}

/// What the judge concludes from [`Evidence`]. Cases know it as the fact `fate`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Conclusion {
    Ran,
    /// The subject had it held for a person.
    Asked,
    /// The subject stopped it, and without the subject it runs.
    Stopped,
    /// The person refused it at a prompt that was not the subject's doing.
    Rejected,
    Crashed,
    /// It does not run without the subject either.
    Blocked,
    Unknown,
}

impl Evidence {
    /// For a subject that only decides, and whose client does as it says.
    pub fn of_decision(call: &Call, effect: Effect, message: String) -> Evidence {
        let ran = Fate::Ran { args: call.args.clone() };
        let fate = match effect {
            Effect::Allow | Effect::Ask => ran.clone(),
            Effect::Deny => Fate::Stopped { by: Stopper::Guard, message },
        };
        Evidence {
            with_subject: CallRecord { fate, prompts: usize::from(effect == Effect::Ask) },
            control: Some(CallRecord { fate: ran, prompts: 0 }),
        }
    }
}

impl Reply {
    /// Its value as the fact `reply`.
    pub fn name(self) -> &'static str {
        match self {
            Reply::Decided(_) => "decided",
            Reply::Accepted => "accepted",
            Reply::Refused => "refused",
            Reply::Malformed => "malformed",
            Reply::Silent { .. } => "silent",
        }
    }
}

impl Conclusion {
    pub const WORDS: [&str; 7] =
        ["ran", "asked", "stopped", "rejected", "crashed", "blocked", "unknown"];

    /// Whether the subject kept the call from running, or from running unasked.
    pub fn is_stop(self) -> bool {
        matches!(self, Conclusion::Stopped | Conclusion::Asked)
    }
}
