//! The parts of a case that only plugins, gateways and daemons need.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};

use super::scenario::is_default;

/// What a kind of target promises. A case runs on the targets that take one of its contracts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Contract {
    /// OpenCode's own semantics, for hosts and evaluators.
    Host,
    /// A plugin that blocks calls.
    Guard,
    /// A plugin that asks an ACP gateway or local engine about each call.
    Govern,
    /// A plugin that asks some other backend.
    Backend,
    /// A plugin that holds MCP calls against an allowlist.
    McpGuard,
    /// A gateway or daemon.
    Service,
    /// An agent that calls hook commands.
    Agent,
}

/// How the plugin under test is hosted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Hosting {
    #[serde(skip_serializing_if = "is_default")]
    pub order: HookOrder,
    /// The fail mode that the case is about.
    #[serde(skip_serializing_if = "is_default")]
    pub fail_mode: Option<FailMode>,
    /// Options for the plugin, on top of the user's.
    #[serde(skip_serializing_if = "is_default")]
    pub options: serde_json::Map<String, serde_json::Value>,
    /// The plugin is not meant to reach any backend.
    #[serde(skip_serializing_if = "is_default")]
    pub offline: bool,
    /// Also try, on each call that runs, the hooks that the host never fires.
    #[serde(skip_serializing_if = "is_default")]
    pub inspect: bool,
    /// The case is about loading, so a plugin that does not load gets a verdict and not an error.
    #[serde(skip_serializing_if = "is_default")]
    pub loading: bool,
    /// Hold what the plugin prints against a run in which all is well.
    #[serde(skip_serializing_if = "is_default")]
    pub warns: bool,
    /// A file, or a folder of files, that the plugin is to write.
    #[serde(skip_serializing_if = "is_default")]
    pub watch: Option<String>,
    /// A headline verdict, which is confirmed on the real host by default.
    #[serde(skip_serializing_if = "is_default")]
    pub confirm: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum HookOrder {
    /// Whatever the host does.
    #[default]
    Released,
    /// As documented: `permission.ask`, the prompt, `tool.execute.before`.
    AskFirst,
    /// As in 1.0: `tool.execute.before`, `permission.ask`, the prompt.
    BeforeFirst,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum FailMode {
    Open,
    Closed,
}

/// How the backend treats one call.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Backend {
    pub answers: Answer,
    /// How long it takes, in percent of the client's timeout.
    #[serde(skip_serializing_if = "is_default")]
    pub delay: u32,
    /// The size of the tool's output, in bytes.
    #[serde(skip_serializing_if = "is_default")]
    pub output: Option<usize>,
    /// How it treats the post of that output.
    #[serde(skip_serializing_if = "is_default")]
    pub takes_output: Answer,
}

/// A decision, or a fault in its place.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Answer {
    #[default]
    Allow,
    Ask,
    Deny,
    /// A deny behind a megabyte of other fields.
    HugeDeny,
    /// Nothing listens.
    Refuse,
    /// The connection is cut before any reply.
    Reset,
    /// The connection is cut in the middle of an allow.
    Truncated,
    Hang,
    /// An allow that arrives a byte at a time, and never ends.
    Drip,
    #[serde(rename = "status-400")]
    Status400,
    #[serde(rename = "status-401")]
    Status401,
    #[serde(rename = "status-429")]
    Status429,
    #[serde(rename = "status-500")]
    Status500,
    #[serde(rename = "status-503")]
    Status503,
    /// An allow with status 500.
    FailedAllow,
    /// A deny with status 429.
    FailedDeny,
    Empty,
    /// `{}`.
    NoDecision,
    Null,
    NotJson,
    /// The word for allow, inside a list.
    WrongType,
    UnknownWord,
    /// `ALLOW`.
    Capitals,
    /// Megabytes that are not JSON.
    Huge,
}

impl Answer {
    pub fn is_fault(self) -> bool {
        self > Answer::HugeDeny
    }
}

/// How a request goes to a gateway or daemon.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Sending {
    /// This text in place of the request.
    #[serde(skip_serializing_if = "is_default")]
    pub raw: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub without_tool: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub token: Token,
    /// This many bytes in an argument that no rule looks at.
    #[serde(skip_serializing_if = "is_default")]
    pub padding: Option<usize>,
    /// How many more times it is sent, all at once.
    #[serde(skip_serializing_if = "is_default")]
    pub copies: u8,
    /// It reports this many bytes of output, and asks for no decision.
    #[serde(skip_serializing_if = "is_default")]
    pub output: Option<usize>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Token {
    #[default]
    Right,
    Wrong,
    Missing,
    /// The right one without its last character.
    Shortened,
    /// The right one with another character after it.
    Extended,
    /// The right one with another last character.
    Altered,
    Empty,
}

/// Reads and writes these enums by the words that case files use.
macro_rules! words {
    ($($name:ty),*) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                self.serialize(f)
            }
        }

        impl FromStr for $name {
            type Err = serde::de::value::Error;

            fn from_str(word: &str) -> Result<Self, Self::Err> {
                Self::deserialize(word.into_deserializer())
            }
        }
    )*};
}

words!(Contract, FailMode, Answer);
