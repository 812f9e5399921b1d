//! The agents that run a hook command before each tool call, and let it decide.
//!
//! A [`Protocol`] is the data of one profile: what the host sends ([`request`]), which hooks its
//! config selects ([`config`], [`matcher`]) and how it reads what they print ([`form`], [`reply`]).
//! Nothing here asks which host it has.

pub mod config;
pub mod form;
mod hosts;
pub mod matcher;
pub mod reply;
pub mod request;
pub mod verdict;

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Profile;
use crate::template::Template;
use config::ConfigForm;
use form::ReplyForm;
use matcher::Matching;
use request::ToolNames;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum HookHost {
    Claude,
    Codex,
    Gemini,
    Copilot,
}

impl HookHost {
    pub const ALL: [HookHost; 4] =
        [HookHost::Claude, HookHost::Codex, HookHost::Gemini, HookHost::Copilot];

    /// The profile of its pinned release.
    pub fn profile(self) -> Profile {
        match self {
            HookHost::Claude => Profile::CLAUDE_CODE_2_1,
            HookHost::Codex => Profile::CODEX_0_177,
            HookHost::Gemini => Profile::GEMINI_0_72,
            HookHost::Copilot => Profile::COPILOT_1_0,
        }
    }

    /// The protocol of its pinned release.
    pub fn protocol(self) -> Protocol {
        hosts::protocol(self, self.profile())
    }
}

/// Its short name.
impl fmt::Display for HookHost {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

impl FromStr for HookHost {
    type Err = String;

    fn from_str(name: &str) -> Result<HookHost, String> {
        let names = HookHost::ALL.map(|host| host.to_string());
        let position = names.iter().position(|known| known == name);
        let unknown = || format!("unknown host {name:?}; the hosts are {}", names.join(", "));
        position.map(|position| HookHost::ALL[position]).ok_or_else(unknown)
    }
}

/// How one host calls hooks, under one profile.
#[derive(Clone, Debug)]
pub struct Protocol {
    /// The product's name.
    pub title: &'static str,
    pub config: ConfigForm,
    pub tools: ToolNames,
    /// Its subagent for any task.
    pub subagent: &'static str,
    /// The keys under which a hook fires before a tool call. The first is the host's own.
    pub events: Vec<Event>,
    /// An explicit allow skips the prompt that the host would show.
    pub allow_lifts_prompt: bool,
    /// The variables that tell a hook the project's folder.
    pub project_variables: &'static [&'static str],
}

/// One way to register a hook, with the request and the reply that go with it.
#[derive(Clone, Debug)]
pub struct Event {
    pub name: &'static str,
    /// With `{tool}`, `{args}`, `{session}`, `{call}`, `{cwd}` and `{transcript}`, and where they
    /// apply `{subagent}`, `{subagent-id}` and `{mcp}`.
    pub request: Template,
    /// Tools that have another name in the request: the host's own name, and that one.
    pub renamed: &'static [(&'static str, &'static str)],
    pub matching: Matching,
    pub reply: ReplyForm,
}

impl Protocol {
    /// `None` for a profile of OpenCode.
    pub fn of(profile: Profile) -> Option<Protocol> {
        Some(hosts::protocol(profile.hook_host()?, profile))
    }

    pub fn own_event(&self) -> &Event {
        &self.events[0]
    }
}
