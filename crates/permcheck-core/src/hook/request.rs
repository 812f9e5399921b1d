//! What a host sends to a hook. Calls come and go in OpenCode's names, as cases write them.

use serde_json::{Map, Value, json};

use super::{Event, Protocol};
use crate::machine::path;
use crate::tools::Call;

/// The argument that holds a file's path, in OpenCode's names.
const FILE: &str = "filePath";

#[derive(Clone, Debug)]
pub struct ToolNames {
    /// If several are for one tool of OpenCode, the first is sent and the others are understood.
    pub built_in: Vec<Tool>,
    /// What stands before the name of an MCP server, and between it and the name of its tool.
    pub mcp: (&'static str, &'static str),
    pub has_absolute_paths: bool,
    /// It has no tools to write and edit, but for `apply_patch`.
    pub writes_by_patch: bool,
}

#[derive(Clone, Debug)]
pub struct Tool {
    /// Its name in OpenCode.
    pub common: &'static str,
    /// Its name in the host.
    pub own: &'static str,
    /// The arguments with another name in the host, or with none if the host has no such argument.
    pub arguments: &'static [(&'static str, Option<&'static str>)],
    /// An object of the arguments that the host needs, for a call that lacks them.
    pub defaults: Value,
}

impl Tool {
    pub(super) fn new(
        common: &'static str,
        own: &'static str,
        arguments: &'static [(&'static str, Option<&'static str>)],
    ) -> Tool {
        Tool { common, own, arguments, defaults: Value::Null }
    }

    pub(super) fn with_defaults(self, defaults: Value) -> Tool {
        Tool { defaults, ..self }
    }

    fn own_argument<'a>(&self, common: &'a str) -> Option<&'a str> {
        let renamed = self.arguments.iter().find(|(name, _)| *name == common);
        renamed.map_or(Some(common), |(_, own)| *own)
    }

    fn common_argument<'a>(&self, own: &'a str) -> &'a str {
        self.arguments.iter().find(|(_, name)| *name == Some(own)).map_or(own, |(common, _)| common)
    }
}

/// A call in a host's own names.
#[derive(Clone, Debug, PartialEq)]
pub struct HostCall {
    pub tool: String,
    pub input: Map<String, Value>,
    /// The server and its tool, for an MCP call.
    pub mcp: Option<(String, String)>,
}

/// Where a call is made.
#[derive(Clone, Copy, Debug, Default)]
pub struct Context<'a> {
    pub session: &'a str,
    pub call_id: &'a str,
    pub cwd: &'a str,
    pub transcript: &'a str,
    pub subagent: Option<&'a str>,
}

impl Protocol {
    /// `None` if the host has no such tool. A name such as `SERVER_TOOL` is an MCP tool's.
    pub fn spell(&self, call: &Call, cwd: &str) -> Option<HostCall> {
        let call = call.in_dialect(crate::Dialect::V1);
        let patch = as_patch(&call).filter(|_| self.tools.writes_by_patch);
        let call = patch.as_ref().unwrap_or(&call);
        let Some(tool) = self.tools.built_in.iter().find(|tool| tool.common == call.tool) else {
            let is_built_in = Call::main_argument(&call.tool).is_some();
            let (server, name) = call.tool.split_once('_').filter(|_| !is_built_in)?;
            let (prefix, separator) = self.tools.mcp;
            return Some(HostCall {
                tool: format!("{prefix}{server}{separator}{name}"),
                input: call.args.clone(),
                mcp: Some((server.into(), name.into())),
            });
        };
        let mut input = Map::new();
        for (name, value) in &call.args {
            let file = value.as_str().filter(|_| name == FILE && self.tools.has_absolute_paths);
            let value = file.map_or_else(|| value.clone(), |file| path::resolve(cwd, file).into());
            input.extend(tool.own_argument(name).map(|own| (own.to_owned(), value)));
        }
        for (name, value) in tool.defaults.as_object().into_iter().flatten() {
            input.entry(name).or_insert_with(|| value.clone());
        }
        Some(HostCall { tool: tool.own.into(), input, mcp: None })
    }

    /// Why a call cannot be [spelled](Protocol::spell).
    pub fn lack_of(&self, call: &Call) -> String {
        format!("{} has no tool for `{}`", self.title, call.tool)
    }

    /// The call in OpenCode's names. `None` if the tool is neither a known one nor an MCP tool.
    pub fn understand(&self, own: &str, input: &Map<String, Value>) -> Option<Call> {
        let Some(tool) = self.tools.built_in.iter().find(|tool| tool.own == own) else {
            let (prefix, separator) = self.tools.mcp;
            let (server, name) = own.strip_prefix(prefix)?.split_once(separator)?;
            return Some(Call { tool: format!("{server}_{name}"), args: input.clone() });
        };
        let renamed = |(name, value): (&String, &Value)| {
            (tool.common_argument(name).to_owned(), value.clone())
        };
        Some(Call { tool: tool.common.into(), args: input.iter().map(renamed).collect() })
    }
}

/// A write or an edit as a call to `apply_patch`.
fn as_patch(call: &Call) -> Option<Call> {
    let lines = |sign: char, argument: &str| -> String {
        let text = call.text(argument).unwrap_or_default();
        text.lines().map(|line| format!("{sign}{line}\n")).collect()
    };
    let (verb, body) = match call.tool.as_str() {
        "write" => ("Add", lines('+', "content")),
        "edit" => ("Update", format!("@@\n{}{}", lines('-', "oldString"), lines('+', "newString"))),
        _ => return None,
    };
    let file = call.text(FILE)?;
    let patch = format!("*** Begin Patch\n*** {verb} File: {file}\n{body}*** End Patch");
    Some(Call::new("apply_patch", &patch))
}

impl Event {
    /// The name of one of the host's tools in a request.
    pub fn tool_name<'a>(&self, own: &'a str) -> &'a str {
        self.renamed.iter().find(|(name, _)| *name == own).map_or(own, |(_, renamed)| renamed)
    }

    /// What the hook gets on stdin. A call with an empty tool name makes a request without one.
    pub fn request(&self, call: &HostCall, context: &Context) -> Value {
        self.request.fill(|slot| match slot {
            "tool" => (!call.tool.is_empty()).then(|| self.tool_name(&call.tool).into()),
            "args" => Some(call.input.clone().into()),
            "session" => Some(context.session.into()),
            "call" => Some(context.call_id.into()),
            "cwd" => Some(context.cwd.into()),
            "transcript" => Some(context.transcript.into()),
            "subagent" => context.subagent.map(Value::from),
            "subagent-id" => {
                context.subagent.map(|name| format!("{}-{name}", context.session).into())
            }
            _ => call
                .mcp
                .as_ref()
                .map(|(server, tool)| json!({ "server_name": server, "tool_name": tool })),
        })
    }

    /// The host's own name for the tool in a request, and its input.
    pub fn call_in<'r>(&self, request: &'r Value) -> Option<(&'r str, Map<String, Value>)> {
        let name = self.request.find("tool", request)?.as_str().filter(|name| !name.is_empty())?;
        let own = self.renamed.iter().find(|(_, renamed)| *renamed == name);
        let input = self.request.find("args", request).and_then(Value::as_object);
        Some((own.map_or(name, |(own, _)| own), input.cloned().unwrap_or_default()))
    }
}
