//! Calls over time: hooks, prompts, approvals and doom loops.
//!
//! The model does nothing by itself. [`Instance::advance`] says what a call waits for, and the
//! caller plays the plugin, the person and the tool. Calls can so overlap in any order.

mod attempt;
mod instance;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use attempt::{Attempt, Outcome};
pub use instance::{Instance, Seat};

use crate::Effect;
use crate::tools::Check;

/// The action that V1 checks when a call is made again and again.
pub const DOOM_LOOP: &str = "doom_loop";

/// The tool that V1 calls in place of a hidden one, with nothing of the call but the tool's name.
pub const STAND_IN: &str = "invalid";

/// A person's answer to a prompt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Reply {
    #[default]
    Once,
    Always,
    Reject,
}

/// What a call needs next from the outside.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Wait {
    /// `tool.execute.before`, which may lead to [`Attempt::block`] or change [`Attempt::call`].
    BeforeHook,
    /// `permission.ask`, which may lead to [`Attempt::set_status`].
    AskHook(Check),
    /// V2's `permission.evaluate`, with the effect so far. It may lead to [`Attempt::set_status`].
    EvaluateHook(Check, Effect),
    /// An open prompt, for [`Instance::reply`].
    Prompt(Check),
    /// The tool runs.
    Execution,
    /// `tool.execute.after`.
    AfterHook,
}

/// The moments of a call that a plugin can see.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Moment {
    #[serde(rename = "tool.execute.before")]
    BeforeHook,
    #[serde(rename = "permission.ask")]
    AskHook,
    #[serde(rename = "permission.evaluate")]
    EvaluateHook,
    #[serde(rename = "prompt")]
    Prompt,
    #[serde(rename = "tool.execute.after")]
    AfterHook,
}
