//! A host's hook config, read as the host reads it.

use std::ops::Range;
use std::time::Duration;

use jsonc_parser::ast::{Object, Value as Node};
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, CommentCollectionStrategy, ParseOptions};
use serde_json::{Map, Value, json};

use super::Protocol;
use crate::config::Diagnostic;

const BOM: char = '\u{feff}';

#[derive(Clone, Debug)]
pub struct ConfigForm {
    /// Where the user's own hooks stand, below the home directory.
    pub path: &'static str,
    /// The folder that holds a project's hook config.
    pub project_folder: &'static str,
    /// What a config has beside `hooks`.
    pub preamble: Value,
    /// The keys that may hold a handler's command, the usual one first.
    pub command_keys: &'static [&'static str],
    /// The same for its timeout.
    pub timeout_keys: &'static [&'static str],
    pub timeout_unit: Duration,
    pub default_timeout: Duration,
    /// The shell that runs a handler's command.
    pub shell: &'static str,
    pub features: &'static [Feature],
}

/// One thing about configs that not all hosts share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    Bom,
    Comments,
    /// The host does not start with a config that it cannot parse. The others skip the file.
    BadSyntaxIsFatal,
    /// Any other key at the top makes the host skip the file.
    OnlyTopKeys(&'static [&'static str]),
    /// One malformed handler makes the host skip the file.
    StrictHandlers,
    /// A handler may stand in an event's list by itself, with its own `matcher`, and needs no `type`.
    BareHandlers,
    /// `"disableAllHooks": true`.
    DisableAll,
    /// `"async": true` on a handler.
    Async,
    /// `"onFailure": "block"` on a handler.
    OnFailure,
    /// `args` on a handler, with which no shell is involved.
    Args,
    /// `if` on a handler: a permission rule that narrows its matcher.
    Condition,
    /// `env` and `cwd` on a handler.
    Environment,
    /// A hook is skipped until the user has reviewed it.
    NeedsTrust,
}

/// One command that a host runs before tool calls.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Handler {
    /// Its position in [`Protocol::events`].
    pub event: usize,
    pub matcher: Option<String>,
    pub command: String,
    /// If present, `command` is a program and these are its arguments.
    pub args: Option<Vec<String>>,
    pub condition: Option<String>,
    pub env: Vec<(String, String)>,
    pub cwd: Option<String>,
    pub timeout: Duration,
    pub is_async: bool,
    pub fails_closed: bool,
    pub line: usize,
    /// The bytes of the config that hold `command`, with its quotes.
    pub span: Range<usize>,
}

#[derive(Clone, Debug, Default)]
pub struct HookConfig {
    pub handlers: Vec<Handler>,
    /// The handlers that are not commands, such as `http` and `prompt`.
    pub other_handlers: Vec<Diagnostic>,
    /// The keys of `hooks` that are not for tool calls on this host.
    pub other_events: Vec<String>,
}

/// Why a host takes no hook from a config.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Rejection {
    /// It runs without these hooks.
    Skipped(Diagnostic),
    /// It does not start.
    Fatal(Diagnostic),
}

/// A hook to write into a config.
#[derive(Clone, Debug, Default)]
pub struct Entry {
    /// The host's own, if absent.
    pub event: Option<String>,
    pub matcher: Option<String>,
    pub command: String,
    pub timeout: Option<Duration>,
    /// Further fields of the handler.
    pub fields: Map<String, Value>,
}

impl Protocol {
    /// A config in the host's usual form.
    pub fn write_config(&self, entries: impl IntoIterator<Item = Entry>) -> Value {
        let form = &self.config;
        let mut events = Map::new();
        for entry in entries {
            let mut handler = json!({ "type": "command", form.command_keys[0]: entry.command });
            if let Some(timeout) = entry.timeout {
                let units = timeout.div_duration_f64(form.timeout_unit).ceil();
                handler[form.timeout_keys[0]] = (units as u64).into();
            }
            entry.fields.iter().for_each(|(key, value)| handler[key] = value.clone());
            let mut item = if form.has(Feature::BareHandlers) {
                handler
            } else {
                json!({ "hooks": [handler] })
            };
            entry.matcher.iter().for_each(|matcher| item["matcher"] = json!(matcher));
            let list = events
                .entry(entry.event.as_deref().unwrap_or(self.own_event().name))
                .or_insert(json!([]));
            list.as_array_mut().expect("only lists are inserted").push(item);
        }
        let mut config = form.preamble.clone();
        config["hooks"] = events.into();
        config
    }

    pub fn read_config(&self, file: &str, text: &str) -> Result<HookConfig, Rejection> {
        let reader = Reader { form: &self.config, file, text };
        // Spaces in its place keep every offset.
        let unmarked = text.strip_prefix(BOM).map_or(text.into(), |rest| format!("   {rest}"));
        let top = reader.parse(&unmarked).map_err(|fault| {
            match self.config.has(Feature::BadSyntaxIsFatal) {
                true => Rejection::Fatal(fault),
                false => Rejection::Skipped(fault),
            }
        })?;
        reader.check_top(&top).map_err(Rejection::Skipped)?;
        let mut config = HookConfig::default();
        let Some(Node::Object(events)) = field(&top, "hooks") else { return Ok(config) };
        for (position, event) in self.events.iter().enumerate() {
            for item in field(events, event.name).map(objects).unwrap_or_default() {
                reader.add_item(position, item, &mut config).map_err(Rejection::Skipped)?;
            }
        }
        let names = events.properties.iter().map(|property| property.name.as_str());
        let others = names.filter(|name| self.events.iter().all(|event| event.name != *name));
        config.other_events = others.map(String::from).collect();
        Ok(config)
    }

    /// The handlers that fire for the tool that the host calls `own`. Conditions are not applied.
    pub fn select<'h>(&self, handlers: &'h [Handler], own: &str) -> Vec<&'h Handler> {
        let fires = |handler: &&Handler| {
            self.events[handler.event].selects(handler.matcher.as_deref(), own)
        };
        handlers.iter().filter(fires).collect()
    }
}

impl ConfigForm {
    pub fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }
}

struct Reader<'a> {
    form: &'a ConfigForm,
    file: &'a str,
    text: &'a str,
}

impl Reader<'_> {
    fn fault(&self, offset: usize, message: impl Into<String>) -> Diagnostic {
        let line = self.text.as_bytes()[..offset].iter().filter(|&&byte| byte == b'\n').count() + 1;
        Diagnostic::at(self.file, line, message)
    }

    fn parse<'t>(&self, unmarked: &'t str) -> Result<Object<'t>, Diagnostic> {
        if self.text.starts_with(BOM) && !self.form.has(Feature::Bom) {
            return Err(self.fault(0, "invalid JSON: it starts with a byte order mark"));
        }
        let options = ParseOptions {
            allow_comments: self.form.has(Feature::Comments),
            allow_trailing_commas: false,
            ..crate::config::JSONC
        };
        let collect = CollectOptions { comments: CommentCollectionStrategy::Off, tokens: false };
        let parsed = jsonc_parser::parse_to_ast(unmarked, &collect, &options);
        let parsed = parsed.map_err(|error| {
            self.fault(error.range().start, format!("invalid JSON: {}", error.kind()))
        })?;
        match parsed.value {
            Some(Node::Object(top)) => Ok(top),
            _ => Err(self.fault(0, "it is not a JSON object")),
        }
    }

    fn check_top(&self, top: &Object) -> Result<(), Diagnostic> {
        for property in &top.properties {
            let key = property.name.as_str();
            let is_refused = |feature: &Feature| matches!(feature, Feature::OnlyTopKeys(keys) if !keys.contains(&key));
            if self.form.features.iter().any(is_refused) {
                return Err(self.fault(property.start(), format!("the key `{key}` is unknown")));
            }
        }
        match field(top, "disableAllHooks") {
            Some(Node::BooleanLit(flag)) if flag.value && self.form.has(Feature::DisableAll) => {
                Err(self.fault(flag.start(), "`disableAllHooks` is set"))
            }
            _ => Ok(()),
        }
    }

    /// One item of an event's list: a group of handlers, or a handler by itself.
    fn add_item(
        &self,
        event: usize,
        item: &Object,
        config: &mut HookConfig,
    ) -> Result<(), Diagnostic> {
        let handlers = match field(item, "hooks") {
            None if self.form.has(Feature::BareHandlers) => vec![item],
            list => list.map(objects).unwrap_or_default(),
        };
        for written in handlers {
            match text(written, "type") {
                Some(kind) if kind != "command" => {
                    config
                        .other_handlers
                        .push(self.fault(written.start(), format!("a hook of the type {kind:?}")));
                }
                _ => match self.handler(written) {
                    Ok(handler) => config.handlers.push(Handler {
                        event,
                        matcher: text(item, "matcher"),
                        ..handler
                    }),
                    Err(fault) if self.form.has(Feature::StrictHandlers) => return Err(fault),
                    Err(_) => {}
                },
            }
        }
        Ok(())
    }

    fn handler(&self, written: &Object) -> Result<Handler, Diagnostic> {
        let form = self.form;
        let fault = |message: String| self.fault(written.start(), message);
        if field(written, "type").is_none() && !form.has(Feature::BareHandlers) {
            return Err(fault("this hook has no `type`".into()));
        }
        let first_of = |keys: &[&str]| keys.iter().find_map(|key| field(written, key));
        let Some(Node::StringLit(command)) = first_of(form.command_keys) else {
            return Err(fault(format!("this hook has no `{}`", form.command_keys[0])));
        };
        let units = match first_of(form.timeout_keys) {
            Some(Node::NumberLit(number)) => number.value.parse::<f64>().ok(),
            Some(_) if form.has(Feature::StrictHandlers) => {
                return Err(fault(format!("`{}` must be a number", form.timeout_keys[0])));
            }
            _ => None,
        };
        let timeout = units.and_then(|units| {
            Duration::try_from_secs_f64(units * form.timeout_unit.as_secs_f64()).ok()
        });
        let under = |feature, key| field(written, key).filter(|_| form.has(feature));
        let variables = under(Feature::Environment, "env").and_then(Node::as_object);
        let variables = variables.into_iter().flat_map(|variables| &variables.properties);
        Ok(Handler {
            command: command.value.to_string(),
            args: under(Feature::Args, "args")
                .and_then(Node::as_array)
                .map(|list| list.elements.iter().filter_map(string).collect()),
            condition: under(Feature::Condition, "if").and_then(string),
            env: variables
                .filter_map(|variable| {
                    Some((variable.name.as_str().into(), string(&variable.value)?))
                })
                .collect(),
            cwd: under(Feature::Environment, "cwd").and_then(string),
            timeout: timeout.unwrap_or(form.default_timeout),
            is_async: under(Feature::Async, "async")
                .and_then(Node::as_boolean_lit)
                .is_some_and(|flag| flag.value),
            fails_closed: under(Feature::OnFailure, "onFailure")
                .and_then(string)
                .is_some_and(|word| word == "block"),
            line: fault(String::new()).origin.line,
            span: command.start()..command.end(),
            ..Handler::default()
        })
    }
}

/// As in JavaScript, the last of a repeated key counts.
fn field<'o, 't>(object: &'o Object<'t>, key: &str) -> Option<&'o Node<'t>> {
    object
        .properties
        .iter()
        .rfind(|property| property.name.as_str() == key)
        .map(|property| &property.value)
}

fn string(node: &Node) -> Option<String> {
    Some(node.as_string_lit()?.value.to_string())
}

fn text(object: &Object, key: &str) -> Option<String> {
    string(field(object, key)?)
}

fn objects<'n, 't>(list: &'n Node<'t>) -> Vec<&'n Object<'t>> {
    list.as_array()
        .into_iter()
        .flat_map(|list| &list.elements)
        .filter_map(Node::as_object)
        .collect()
}
