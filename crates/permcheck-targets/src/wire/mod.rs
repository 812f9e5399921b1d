//! How a plugin asks a decision service. A wire is described once, as data, and serves both the
//! [`client`] that checks a gateway and the [`server`] that stands in for one.

pub mod client;
pub mod delivery;
mod host;
pub mod server;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use permcheck_core::Effect;
use permcheck_core::hook::reply::Output;
use permcheck_core::hook::request::HostCall;
use permcheck_core::hook::{HookHost, Protocol};
use permcheck_core::template::Template;
use permcheck_core::tools::Call;
use permcheck_harness::case::Answer;
use permcheck_harness::disk;
use permcheck_harness::evidence::Reply;
use serde::Deserialize;
use serde_json::{Value, json};

/// Unless a wire, its host or the user names another time, clients give up after this.
const DEADLINE: Duration = Duration::from_secs(2);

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
    /// The agent whose profile gives all that is not stated here.
    host: Option<HookHost>,
    #[serde(skip)]
    protocol: Option<Protocol>,
    #[serde(default)]
    request: Template,
    #[serde(default)]
    reply: Template,
    /// The seconds after which its clients give up.
    deadline: Option<f64>,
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
        let wire = wire.map(Wire::completed).and_then(Wire::validated);
        Ok(Wire { name: name.into(), ..wire.with_context(|| format!("in the wire {name:?}"))? })
    }

    /// The name of the wire on which `host` speaks to a hook.
    pub fn name_for(host: HookHost) -> String {
        format!("{host}-hook")
    }

    /// Takes from its host's profile what its table leaves open.
    fn completed(mut self) -> Wire {
        let Some(protocol) = self.host.map(HookHost::protocol) else { return self };
        let event = protocol.own_event();
        if self.request.is_empty() {
            self.request = event.request.clone();
        }
        if self.reply.is_empty() {
            self.reply = event.reply.template.clone();
        }
        if self.words.is_none() && !event.reply.can_ask() {
            let words = [Effect::Allow, Effect::Deny].map(|effect| (effect, json!(effect)));
            (self.words, self.ask_becomes) = (Some(words.into()), Some(Effect::Deny));
        }
        self.silence.get_or_insert(Effect::Allow);
        self.deny_exit.get_or_insert(2);
        self.deadline.get_or_insert(protocol.config.default_timeout.as_secs_f64());
        Wire { protocol: Some(protocol), ..self }
    }

    /// Its host's protocol, if its requests are that host's own.
    fn sending_host(&self) -> Option<&Protocol> {
        self.protocol.as_ref().filter(|protocol| protocol.own_event().request == self.request)
    }

    /// Its host's protocol, if its replies are that host's own.
    fn reading_host(&self) -> Option<&Protocol> {
        let has_own_words = |effect| self.word(effect).is_none_or(|word| word == json!(effect));
        let is_plain = Effect::ALL.into_iter().all(has_own_words) && self.old_words.is_empty();
        let is_own = |protocol: &&Protocol| protocol.own_event().reply.template == self.reply;
        self.protocol.as_ref().filter(|protocol| is_plain && is_own(protocol))
    }

    pub fn has_host(&self) -> bool {
        self.host.is_some()
    }

    pub fn deadline(&self) -> Duration {
        self.deadline.map_or(DEADLINE, Duration::from_secs_f64)
    }

    /// Whether a mock can give this answer on it, and have it mean that.
    pub fn can_give(&self, answer: Answer) -> bool {
        match answer {
            Answer::Ask => self.ask_becomes.is_none(),
            Answer::Empty | Answer::NoDecision => self.silence.is_none(),
            _ => true,
        }
    }

    fn validated(self) -> Result<Wire> {
        ensure!(
            self.deadline.is_none_or(|seconds| (0.001..=3600.0).contains(&seconds)),
            "`deadline` is between 0.001 and 3600 seconds"
        );
        for (part, template, known) in
            [("request", &self.request, &REQUEST_SLOTS[..]), ("reply", &self.reply, &REPLY_SLOTS)]
        {
            let is_of_host = part == "request" && self.sending_host().is_some();
            template.names().filter(|_| !is_of_host).try_for_each(|name| {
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
        let spelled = self.spell(call, caller.cwd);
        if let Some(protocol) = self.sending_host() {
            return host::request(protocol, &spelled, caller);
        }
        self.request.fill(|slot| match slot {
            "tool" => (!spelled.tool.is_empty()).then(|| spelled.tool.clone().into()),
            "args" => Some(spelled.input.clone().into()),
            "resource" => Some(resource_of(call).into()),
            "session" => Some(caller.session.into()),
            "call" => Some(caller.call_id.into()),
            "cwd" => Some(caller.cwd.into()),
            _ => caller.token.map(Value::from),
        })
    }

    /// The call in the wire's names. Those of its own table come before its host's.
    fn spell(&self, call: &Call, cwd: &str) -> HostCall {
        let mut spelled = match &self.protocol {
            Some(protocol) => host::spell(protocol, call, cwd),
            None => HostCall { tool: call.tool.clone(), input: call.args.clone(), mcp: None },
        };
        if let Some(tool) = self.tools.get(&call.tool) {
            spelled.tool = tool.clone();
        }
        if !self.arguments.is_empty() {
            let renamed = |(name, value): (&String, &Value)| {
                (self.arguments.get(name).unwrap_or(name).clone(), value.clone())
            };
            spelled.input = call.args.iter().map(renamed).collect();
        }
        spelled
    }

    /// The folder in which the call of a request is made.
    pub fn cwd_in<'r>(&self, request: &'r Value) -> Option<&'r str> {
        self.request.find("cwd", request)?.as_str()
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
        if let Some(protocol) = &self.protocol {
            call = host::understand(protocol, call, self.cwd_in(request));
        }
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

    /// As [`reply`](Wire::reply), but silent where an allow would do more than let the call go on.
    pub fn cautious_reply(&self, effect: Effect, reason: &str, request: &Value) -> Value {
        let tool = self.request.find("tool", request).and_then(Value::as_str).unwrap_or_default();
        match self.reading_host() {
            Some(protocol) if effect == Effect::Allow && !host::may_allow_aloud(protocol, tool) => {
                json!({})
            }
            _ => self.reply(effect, reason, request),
        }
    }

    /// How its host reads what a hook command left behind. `None` if it has a form of its own.
    pub fn read_as_host(&self, output: &Output) -> Option<(Effect, Reply, Option<String>)> {
        Some(host::read(self.reading_host().filter(|_| self.deny_exit == Some(2))?, output))
    }

    pub fn decision_without_id(&self, reply: &[u8]) -> Option<Effect> {
        self.effect_of(self.reply.find("decision", &serde_json::from_slice(reply).ok()?)?)
    }

    fn effect_of(&self, word: &Value) -> Option<Effect> {
        Effect::ALL.into_iter().find(|&effect| self.word(effect).as_ref() == Some(word))
    }

    /// The decision in a reply to the call `call_id`, or why it has none.
    pub fn decision_in(&self, reply: &[u8], call_id: &str) -> Result<Effect> {
        if let Some(protocol) = self.reading_host() {
            return host::decision_in(protocol, reply);
        }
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
