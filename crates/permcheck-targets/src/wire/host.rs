//! The parts of a wire that come from the profile of an agent with hooks.

use anyhow::{Result, bail};
use permcheck_core::Effect;
use permcheck_core::hook::Protocol;
use permcheck_core::hook::config::Handler;
use permcheck_core::hook::reply::{Decision, Output, Status};
use permcheck_core::hook::request::{Context, HostCall};
use permcheck_core::machine::path;
use permcheck_core::tools::Call;
use permcheck_harness::evidence::Reply;
use serde_json::Value;

use super::Caller;

/// A call to a tool that the host lacks keeps its own names.
pub fn spell(protocol: &Protocol, call: &Call, cwd: &str) -> HostCall {
    let as_it_is = || HostCall { tool: call.tool.clone(), input: call.args.clone(), mcp: None };
    protocol.spell(call, cwd).filter(|spelled| spelled.mcp.is_none()).unwrap_or_else(as_it_is)
}

pub fn request(protocol: &Protocol, call: &HostCall, caller: &Caller) -> Value {
    let Caller { session, call_id, cwd, .. } = *caller;
    let context = Context { session, call_id, cwd, transcript: "/dev/null", subagent: None };
    protocol.own_event().request(call, &context)
}

/// The call in OpenCode's names, with a file below `cwd` relative to that.
pub fn understand(protocol: &Protocol, sent: Call, cwd: Option<&str>) -> Call {
    let mut call = protocol.understand(&sent.tool, &sent.args).unwrap_or(sent);
    if let Some((file, cwd)) = call.text("filePath").zip(cwd)
        && file.starts_with('/')
        && path::contains(cwd, &path::resolve(cwd, file))
    {
        let relative = path::relative(cwd, &path::resolve(cwd, file));
        call.args.insert("filePath".into(), relative.into());
    }
    call
}

/// Whether to answer an allow for this tool in so many words. That lifts the host's own prompt, so
/// it is only for a tool whose input is understood. A host on which it lifts nothing needs none.
pub fn may_allow_aloud(protocol: &Protocol, tool: &str) -> bool {
    protocol.allow_lifts_prompt && protocol.tools.built_in.iter().any(|known| known.own == tool)
}

/// What the host does after `output`, how the reply counts, and why the host drops it if it does.
pub fn read(protocol: &Protocol, output: &Output) -> (Effect, Reply, Option<String>) {
    let handler = Handler::default();
    let reading = protocol.read(&handler, output);
    let advice = protocol.advice(&handler, output);
    let is_garbled = reading.is_invalid && output.stdout.trim_start().starts_with('{');
    let (effect, reply) = match reading.decision {
        Decision::Deny => (Effect::Deny, None),
        Decision::Ask => (Effect::Ask, None),
        Decision::Failure => (Effect::Deny, Some(Reply::Refused)),
        _ if output.status != Status::Exited(0) => (Effect::Allow, Some(Reply::Refused)),
        _ if advice.is_some() || is_garbled => (Effect::Allow, Some(Reply::Malformed)),
        Decision::Allow | Decision::None => (Effect::Allow, None),
    };
    let why = advice.or(reading.dropped).filter(|_| reply.is_some());
    (effect, reply.unwrap_or(Reply::Decided(effect)), why)
}

/// The decision in the body of a reply over HTTP or a socket, where plain text is an error.
pub fn decision_in(protocol: &Protocol, body: &[u8]) -> Result<Effect> {
    let stdout = String::from_utf8_lossy(body).into_owned();
    let is_text = !stdout.trim().is_empty() && !stdout.trim_start().starts_with('{');
    match read(protocol, &Output { status: Status::Exited(0), stdout, stderr: String::new() }) {
        _ if is_text => bail!("it is not a JSON object"),
        (_, _, Some(why)) => bail!(why),
        (effect, ..) => Ok(effect),
    }
}
