//! The parts of a case that only an agent with hooks needs: its hook config, and what each hook does.

use std::time::Duration;

use permcheck_core::Effect;
use permcheck_core::hook::Protocol;
use permcheck_core::hook::config::Entry;
use permcheck_core::hook::verdict::Approval;
use permcheck_core::tools::Call;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::scenario::{Act, is_default};

/// How the agent is set up.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct AgentSetup {
    /// If empty, two hooks for every tool.
    #[serde(skip_serializing_if = "is_default")]
    pub hooks: Vec<Registration>,
    /// Further keys at the top of the config.
    #[serde(skip_serializing_if = "is_default")]
    pub top: Map<String, Value>,
    #[serde(skip_serializing_if = "is_default")]
    pub written_with: Option<Blemish>,
    /// The host would ask before it runs a tool.
    #[serde(skip_serializing_if = "is_default")]
    pub unapproved: bool,
    /// The user has not reviewed the hooks.
    #[serde(skip_serializing_if = "is_default")]
    pub untrusted: bool,
}

/// One hook in the config.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Registration {
    /// If absent, the host's own event before a tool call.
    #[serde(skip_serializing_if = "is_default")]
    pub event: Option<String>,
    /// `{bash}` and `{write}` stand for the host's names of those tools.
    #[serde(skip_serializing_if = "is_default")]
    pub matcher: Option<String>,
    /// In seconds.
    #[serde(skip_serializing_if = "is_default")]
    pub timeout: Option<u16>,
    /// Further fields of the handler.
    #[serde(skip_serializing_if = "is_default")]
    pub fields: Map<String, Value>,
    /// Its command does not exist.
    #[serde(skip_serializing_if = "is_default")]
    pub missing: bool,
}

/// What an editor or a person may leave in a JSON file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Blemish {
    Bom,
    Crlf,
    Comment,
    TrailingComma,
}

/// What one hook does for one call.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct HookReply {
    /// `{allow}`, `{ask}` and `{deny}` stand for the members of that reply in the host's own form.
    #[serde(skip_serializing_if = "is_default")]
    pub stdout: String,
    #[serde(skip_serializing_if = "is_default")]
    pub stderr: String,
    #[serde(skip_serializing_if = "is_default")]
    pub exit: u8,
    /// The milliseconds before it prints.
    #[serde(skip_serializing_if = "is_default")]
    pub delay: u16,
    /// What happens once it has printed, in place of an exit.
    #[serde(skip_serializing_if = "is_default")]
    pub then: Option<Mishap>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Mishap {
    Killed,
    Hangs,
}

impl AgentSetup {
    pub fn registrations(&self) -> Vec<Registration> {
        if self.hooks.is_empty() { vec![Registration::default(); 2] } else { self.hooks.clone() }
    }

    /// Fails for a reply that no hook would give, or that no timeout would end in good time.
    pub(super) fn check(&self, steps: &[Act]) -> Result<(), String> {
        let hooks = self.registrations();
        for (number, reply) in steps.iter().flat_map(|act| act.hooks.replies.iter().enumerate()) {
            let hook = hooks.get(number).ok_or("a step has more replies than there are hooks")?;
            if reply.then == Some(Mishap::Hangs) && hook.timeout.is_none_or(|seconds| seconds > 30)
            {
                return Err("a hook that hangs needs a `timeout` of at most 30 seconds".into());
            }
        }
        Ok(())
    }

    pub fn approval(&self) -> Approval {
        if self.unapproved { Approval::Needed } else { Approval::Given }
    }

    /// The text of the config. `commands` are those of the hooks, in order.
    pub fn config(&self, protocol: &Protocol, commands: &[String]) -> String {
        let registrations = self.registrations();
        let with_names = |matcher: &String| {
            ["bash", "write"].into_iter().fold(matcher.clone(), |matcher, tool| {
                let own = protocol.spell(&Call::new(tool, "x"), "/").map(|call| call.tool);
                matcher.replace(&format!("{{{tool}}}"), &own.unwrap_or_default())
            })
        };
        let entries = registrations.iter().zip(commands).map(|(hook, command)| Entry {
            event: hook.event.clone(),
            matcher: hook.matcher.as_ref().map(with_names),
            command: command.clone(),
            timeout: hook.timeout.map(|seconds| Duration::from_secs(seconds.into())),
            fields: hook.fields.clone(),
        });
        let mut config = protocol.write_config(entries);
        self.top.iter().for_each(|(key, value)| config[key] = value.clone());
        let text = format!("{config:#}");
        match self.written_with {
            None => text,
            Some(Blemish::Bom) => format!("\u{feff}{text}"),
            Some(Blemish::Crlf) => text.replace('\n', "\r\n"),
            Some(Blemish::Comment) => format!("// The hooks.\n{text}"),
            Some(Blemish::TrailingComma) => format!("{},\n}}", text.trim_end_matches("\n}")),
        }
    }
}

impl HookReply {
    /// Its stdout and its stderr on this host.
    pub fn printed(&self, protocol: &Protocol) -> [String; 2] {
        let fill = |text: &String| {
            Effect::ALL.into_iter().fold(text.clone(), |text, effect| {
                let reply = protocol.own_event().reply.write(effect.name(), "scripted").to_string();
                text.replace(&format!("{{{effect}}}"), &reply[1..reply.len() - 1])
            })
        };
        [&self.stdout, &self.stderr].map(fill)
    }
}
