//! How a plugin asks a decision service. A wire is described once, as data, and serves both the
//! [`client`] that checks a gateway and the [`server`] that stands in for one.

pub mod client;
pub mod delivery;
pub mod server;

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, ensure};
use permcheck_core::Effect;
use permcheck_core::template::Template;
use permcheck_core::tools::Call;
use permcheck_harness::disk;
use serde::Deserialize;
use serde_json::{Value, json};

const REQUEST_SLOTS: [&str; 7] = ["tool", "args", "resource", "session", "call", "cwd", "token"];
const REPLY_SLOTS: [&str; 3] = ["decision", "reason", "call"];

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Wire {
    #[serde(skip)]
    pub name: String,
    /// Where requests go over HTTP.
    #[serde(default)]
    pub path: String,
    /// Where a tool's output goes, if anywhere.
    pub output_path: Option<String>,
    request: Template,
    reply: Template,
    /// The wire's value for each effect. By default the effect's own name.
    words: Option<BTreeMap<Effect, Value>>,
    /// Words that are still understood, by the JSON pointer at which they stand.
    #[serde(default)]
    old_words: BTreeMap<String, BTreeMap<String, Effect>>,
    /// What a service says in place of ask, if the wire has no word for it.
    pub ask_becomes: Option<Effect>,
    /// What a reply with no decision means, if it is a valid one.
    pub silence: Option<Effect>,
    /// The exit status by which a hook command denies.
    pub deny_exit: Option<i32>,
    #[serde(default)]
    tools: BTreeMap<String, String>,
    #[serde(default)]
    arguments: BTreeMap<String, String>,
    /// The JSON pointers at which a request must have a string, besides the tool's name.
    #[serde(default)]
    required: Vec<String>,
    #[serde(default)]
    help: Help,
}

/// What the author of a service can do about a reply that cannot be used.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Help {
    no_decision: Option<String>,
    unknown_word: Option<String>,
}

/// Where a call is made.
pub struct Caller<'a> {
    pub session: &'a str,
    pub call_id: &'a str,
    pub cwd: &'a str,
    pub token: Option<&'a str>,
}

/// The value that a service's rules are matched against.
pub fn resource_of(call: &Call) -> &str {
    let has_one = matches!(call.tool.as_str(), "bash" | "read" | "edit" | "webfetch");
    if has_one { call.value().unwrap_or_default() } else { "*" }
}

impl Wire {
    /// The wire of that name, among the user's `own` and the built-in ones.
    pub fn named(name: &str, own: &toml::Table) -> Result<Wire> {
        let built_in: toml::Table = include_str!("wires.toml").parse()?;
        let table_in = |wires: &toml::Table, name: &str| {
            wires.get(name).and_then(toml::Value::as_table).cloned()
        };
        let unknown = |name: &str| {
            let known: Vec<_> = built_in.keys().chain(own.keys()).map(String::as_str).collect();
            format!("unknown wire {name:?}; the wires are {}", known.join(", "))
        };
        let mut table = table_in(own, name)
            .or_else(|| table_in(&built_in, name))
            .with_context(|| unknown(name))?;
        if let Some(base) = table.remove("extends") {
            let base = base.as_str().unwrap_or_default();
            let mut defaults = table_in(&built_in, base).with_context(|| unknown(base))?;
            if table.contains_key("request") {
                // These are places in the request that is being replaced.
                defaults.remove("required");
            }
            table = defaults.into_iter().chain(table).collect();
        }
        let wire = table.try_into().map_err(|error| anyhow!(disk::toml_message(&error)));
        let wire = wire.and_then(Wire::validated);
        Ok(Wire { name: name.into(), ..wire.with_context(|| format!("in the wire {name:?}"))? })
    }

    fn validated(self) -> Result<Wire> {
        for (part, template, known) in
            [("request", &self.request, &REQUEST_SLOTS[..]), ("reply", &self.reply, &REPLY_SLOTS)]
        {
            template.names().try_for_each(|name| {
                ensure!(
                    known.contains(&name),
                    "the {part} has no placeholder {{{name}}}, only {}",
                    known.join(", ")
                );
                Ok(())
            })?;
            ensure!(
                template.names().any(|name| name == known[0]),
                "the {part} needs \"{{{}}}\"",
                known[0]
            );
        }
        ensure!(
            self.word(Effect::Allow).is_some() && self.word(Effect::Deny).is_some(),
            "`words` needs allow and deny"
        );
        ensure!(
            self.word(Effect::Ask).is_some() != self.ask_becomes.is_some(),
            "it needs either a word for ask or `ask-becomes`"
        );
        Ok(self)
    }

    pub fn word(&self, effect: Effect) -> Option<Value> {
        self.words.as_ref().map_or(Some(json!(effect)), |words| words.get(&effect).cloned())
    }

    pub fn carries_token(&self) -> bool {
        self.request.names().any(|name| name == "token")
    }

    /// A call with an empty tool name makes a request without one.
    pub fn request(&self, call: &Call, caller: &Caller) -> Value {
        let renamed =
            |names: &BTreeMap<String, String>, name| names.get(name).unwrap_or(name).clone();
        self.request.fill(|slot| match slot {
            "tool" => (!call.tool.is_empty()).then(|| renamed(&self.tools, &call.tool).into()),
            "args" => Some(
                call.args
                    .iter()
                    .map(|(name, value)| (renamed(&self.arguments, name), value.clone()))
                    .collect(),
            ),
            "resource" => Some(resource_of(call).into()),
            "session" => Some(caller.session.into()),
            "call" => Some(caller.call_id.into()),
            "cwd" => Some(caller.cwd.into()),
            _ => caller.token.map(Value::from),
        })
    }

    /// The call that a request asks about, in OpenCode's names.
    pub fn call_in(&self, request: &Value) -> Option<Call> {
        let original = |names: &BTreeMap<String, String>, name: &str| {
            names
                .iter()
                .find(|(_, renamed)| *renamed == name)
                .map_or(name, |(original, _)| original)
                .to_owned()
        };
        let tool = original(
            &self.tools,
            self.request.find("tool", request)?.as_str().filter(|name| !name.is_empty())?,
        );
        let args =
            self.request.find("args", request).and_then(Value::as_object).into_iter().flatten();
        let mut call = Call {
            tool,
            args: args
                .map(|(name, value)| (original(&self.arguments, name), value.clone()))
                .collect(),
        };
        if let Some((argument, resource)) =
            Call::main_argument(&call.tool).zip(self.request.find("resource", request))
            && (resource_of(&call) != "*" || !call.args.contains_key(argument))
        {
            call.args.insert(argument.into(), resource.clone());
        }
        Some(call)
    }

    /// The first of the required places at which `request` has no string.
    pub fn missing_in(&self, request: &Value) -> Option<&str> {
        let mut pointers = self.required.iter().map(String::as_str);
        pointers.find(|pointer| !request.pointer(pointer).is_some_and(Value::is_string))
    }

    pub fn token_in<'r>(&self, request: &'r Value) -> Option<&'r str> {
        self.request.find("token", request)?.as_str()
    }

    /// The reply to `request` that has `word` where the decision belongs.
    pub fn reply_with(&self, word: Option<Value>, reason: &str, request: &Value) -> Value {
        self.reply.fill(|slot| match slot {
            "decision" => word.clone(),
            "reason" => Some(reason.into()),
            _ => self.request.find("call", request).cloned(),
        })
    }

    pub fn reply(&self, effect: Effect, reason: &str, request: &Value) -> Value {
        self.reply_with(self.word(effect).or_else(|| self.word(self.ask_becomes?)), reason, request)
    }

    pub fn decision_without_id(&self, reply: &[u8]) -> Option<Effect> {
        self.effect_of(self.reply.find("decision", &serde_json::from_slice(reply).ok()?)?)
    }

    fn effect_of(&self, word: &Value) -> Option<Effect> {
        Effect::ALL.into_iter().find(|&effect| self.word(effect).as_ref() == Some(word))
    }

    /// The decision in a reply to the call `call_id`, or why it has none.
    pub fn decision_in(&self, reply: &[u8], call_id: &str) -> Result<Effect> {
        if let Some(silence) = self.silence.filter(|_| reply.trim_ascii().is_empty()) {
            return Ok(silence);
        }
        let reply: serde_json::Map<_, _> =
            serde_json::from_slice(reply).context("it is not a JSON object")?;
        let reply = Value::Object(reply);
        if self.reply.names().any(|name| name == "call") {
            ensure!(
                self.reply.find("call", &reply) == Some(&json!(call_id)),
                "it does not carry the request's id"
            );
        }
        let old = || {
            self.old_words
                .iter()
                .find_map(|(pointer, words)| words.get(reply.pointer(pointer)?.as_str()?).copied())
        };
        let (effect, fault, help) = match self.reply.find("decision", &reply) {
            None => (old().or(self.silence), "it has no decision", &self.help.no_decision),
            Some(word) => (
                self.effect_of(word),
                "its decision is none of the wire's words",
                &self.help.unknown_word,
            ),
        };
        effect
            .with_context(|| help.as_ref().map_or(fault.into(), |help| format!("{fault}; {help}")))
    }
}
