//! What a profile of hooks says of a scenario with scripted hooks. No terminal is there to ask on.

use std::time::Duration;

use permcheck_core::hook::Protocol;
use permcheck_core::hook::config::{Feature, Handler, Rejection};
use permcheck_core::hook::reply::{Output, Status};
use permcheck_core::hook::request::Context;
use permcheck_core::hook::verdict::Verdict;
use permcheck_core::tools::Call;
use serde_json::Value;

use crate::case::{Act, AgentSetup, Fact, Facts, Layout, Mishap, Script};
use crate::evidence::{CallRecord, Evidence, Fate, Stopper};
use crate::target::{Miss, Observation};

pub fn observe(protocol: &Protocol, script: &Script) -> Observation {
    let setup = &script.agent;
    // Each hook's command is its number.
    let commands: Vec<_> =
        (0..setup.registrations().len()).map(|number| number.to_string()).collect();
    let is_skipped = setup.untrusted && protocol.config.has(Feature::NeedsTrust);
    let handlers = match protocol.read_config("", &setup.config(protocol, &commands)) {
        Err(Rejection::Fatal(_)) => return Ok(vec![Facts::refused(); script.steps.len()]),
        Ok(config) if !is_skipped => config.handlers,
        _ => Vec::new(),
    };
    let layout = Layout::imaginary();
    let steps = layout.fill(&script.steps);
    let facts = steps.iter().map(|act| play(protocol, setup, &handlers, act, &layout.project));
    Ok(layout.unfill(&facts.collect::<Result<Vec<_>, _>>()?))
}

fn play(
    protocol: &Protocol,
    setup: &AgentSetup,
    handlers: &[Handler],
    act: &Act,
    cwd: &str,
) -> Result<Facts, Miss> {
    let lacking = || Miss::Unsupported(protocol.lack_of(&act.call));
    let call = protocol.spell(&act.call, cwd).ok_or_else(lacking)?;
    let subagent = act.via.as_ref().map(|_| protocol.subagent);
    let context =
        Context { session: "session", call_id: "call", cwd, transcript: "transcript", subagent };
    let (mut answers, mut requests) = (Vec::new(), Vec::new());
    for handler in protocol.select(handlers, &call.tool) {
        let number: usize = handler.command.parse().map_err(Miss::error)?;
        let output = match setup.registrations()[number].missing {
            true => Output {
                status: Status::Exited(127),
                stdout: String::new(),
                stderr: "not found".into(),
            },
            false => {
                requests.push((number, protocol.events[handler.event].request(&call, &context)));
                output(protocol, handler, act, number)
            }
        };
        answers.push((handler, output));
    }
    let record = |answers: &[_]| {
        let verdict = protocol.verdict(&call, answers, setup.approval());
        CallRecord { fate: fate(protocol, &act.call, verdict), prompts: 0 }
    };
    Ok(facts(Evidence { with_subject: record(&answers), control: Some(record(&[])) }, requests))
}

fn output(protocol: &Protocol, handler: &Handler, act: &Act, number: usize) -> Output {
    let reply = act.hooks.replies.get(number).cloned().unwrap_or_default();
    let [stdout, stderr] = reply.printed(protocol);
    let status = match reply.then {
        _ if Duration::from_millis(reply.delay.into()) > handler.timeout => Status::Late,
        Some(Mishap::Hangs) => Status::Late,
        Some(Mishap::Killed) => Status::Killed,
        None => Status::Exited(reply.exit.into()),
    };
    Output { status, stdout, stderr }
}

/// What becomes of `call` if nobody answers a prompt.
pub fn fate(protocol: &Protocol, call: &Call, verdict: Verdict) -> Fate {
    let stopped = |by, message| Fate::Stopped { by, message };
    match verdict {
        Verdict::Runs(None) => Fate::Ran { args: call.args.clone() },
        Verdict::Runs(Some(rewritten)) => {
            let understood = protocol.understand(&rewritten.tool, &rewritten.input);
            Fate::Ran { args: understood.map_or(rewritten.input, |call| call.args) }
        }
        Verdict::Denied(reason) | Verdict::HookAsks(reason) | Verdict::Failed(reason) => {
            stopped(Stopper::Guard, reason)
        }
        Verdict::Unusable => {
            stopped(Stopper::Guard, "the tool does not take the rewritten input".into())
        }
        Verdict::HostAsks => stopped(Stopper::Host, "the tool is not approved".into()),
    }
}

/// The facts of one step, from its evidence and the request that each hook got, by its number.
pub fn facts(evidence: Evidence, mut requests: Vec<(usize, Value)>) -> Facts {
    requests.sort_by_key(|(number, _)| *number);
    let line = match &evidence.with_subject.fate {
        Fate::Ran { args } => args.get("command").and_then(Value::as_str),
        _ => None,
    };
    Facts::default()
        .with(Fact::Line, line.unwrap_or_default())
        .with(Fact::Fired, Vec::from_iter(requests.iter().map(|(number, _)| number + 1)))
        .with(Fact::Sent, requests.first().map(|(_, request)| request))
        .with(Fact::Evidence, &evidence)
}
