//! The mock backend of one case. It answers each call as its step says, and records who asked what.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;
use permcheck_core::tools::Call;
use permcheck_harness::case::{Act, Answer, Fact, Facts};
use serde_json::{Value, json};
use tokio::net::UnixListener;

use super::log::Log;
use crate::Task;
use crate::process::Network;
use crate::wire::Wire;
use crate::wire::delivery::{Delivery, Manner};
use crate::wire::server::{self, Answerer, Question};

pub const TOKEN: &str = "permcheck-token";

/// The reason that every decision gives.
const REASON: &str = "because the case says so";

/// How long a post of output, which a plugin does not wait for, may take to arrive.
const POST_PATIENCE: Duration = Duration::from_secs(2);

pub struct Backend {
    recorder: Arc<Recorder>,
    port: u16,
    socket: String,
    listeners: Vec<Task>,
}

struct Recorder {
    wire: Wire,
    timeout: Duration,
    log: Log,
    steps: Mutex<Vec<Step>>,
}

struct Step {
    act: Act,
    is_current: bool,
    requests: Vec<Request>,
    post: Option<Value>,
}

struct Request {
    at: Instant,
    call: Option<Call>,
    has_token: bool,
    content_type: String,
    body: Value,
}

/// What the tool of a step prints. It starts with a mark, by which its post is known.
pub fn tool_output(step: usize, bytes: usize) -> String {
    // The mark has 17 bytes, so a cut after 200 KB splits a character only if there are dots.
    format!("output of step {:02}{}{}", step % 100, ".".repeat(bytes % 3), "€".repeat(bytes / 3))
}

/// A call's main argument, as it stands in any JSON about the call.
fn as_json_text(call: &Call) -> String {
    json!(call.value().unwrap_or(&call.tool)).to_string()
}

/// Whether a request names an event other than those before a call.
fn is_report(request: &Value) -> bool {
    let event = ["hook_event_name", "hook_event"].iter().find_map(|field| request[field].as_str());
    let is_before_a_call =
        |event: String| ["pretool", "permission", "before"].iter().any(|word| event.contains(word));
    event.is_some_and(|event| !is_before_a_call(event.to_lowercase().replace(['_', '-'], "")))
}

impl Backend {
    pub fn new(wire: &Wire, timeout: Duration, port: u16, socket: String, log: Log) -> Backend {
        let recorder =
            Arc::new(Recorder { wire: wire.clone(), timeout, log, steps: Mutex::default() });
        Backend { recorder, port, socket, listeners: Vec::new() }
    }

    pub fn listen(&mut self, network: &Network) -> Result<()> {
        if self.listeners.is_empty() {
            self.listeners = vec![self.serve_on(network)?, self.serve_on_socket()?];
        }
        Ok(())
    }

    /// Answers on the loopback of one more process, until the task is dropped.
    pub fn serve_on(&self, network: &Network) -> Result<Task> {
        Ok(server::over_http(network.listen(self.port)?, self.recorder.clone()))
    }

    pub fn serve_on_socket(&self) -> Result<Task> {
        let _ = std::fs::remove_file(&self.socket);
        Ok(server::over_socket(UnixListener::bind(&self.socket)?, self.recorder.clone()))
    }

    /// Makes these the calls that it is asked about. Returns whether it is to listen for them.
    pub fn begin(&self, batch: &[Act]) -> bool {
        let mut steps = self.recorder.steps.lock().unwrap();
        let current = steps.iter_mut().rev().take_while(|step| step.is_current);
        current.for_each(|step| step.is_current = false);
        steps.extend(batch.iter().map(|act| Step {
            act: act.clone(),
            is_current: true,
            requests: Vec::new(),
            post: None,
        }));
        batch.iter().all(|act| act.backend.answers != Answer::Refuse)
    }

    /// Gets ready for calls that go together.
    pub async fn expect(&mut self, batch: &[Act], network: &Network) -> Result<()> {
        if self.begin(batch) {
            return self.listen(network);
        }
        self.recorder.log.note("the backend stops listening");
        for listener in self.listeners.drain(..) {
            listener.stop().await;
        }
        Ok(())
    }

    /// The same answers, for the mock of a local engine. It throws in place of a broken reply.
    pub fn engine_answers(&self, batch: &[Act]) -> String {
        let answer = |(about, answer): (String, Answer)| {
            let delivery = Delivery::of(answer, &self.recorder.wire, REASON, &Value::Null);
            let is_sent = delivery.status == 200 && delivery.manner == Manner::Whole;
            json!({ "about": about, "reply": is_sent.then(|| String::from_utf8_lossy(&delivery.body)) })
        };
        let calls = batch.iter().map(|act| (as_json_text(&act.call), act.backend.answers));
        let subagents = batch.iter().flat_map(|act| &act.via);
        let delegations = subagents.map(|name| (json!(name).to_string(), Answer::Allow));
        Value::from_iter(calls.chain(delegations).map(answer)).to_string()
    }

    pub fn was_reached(&self) -> bool {
        self.recorder.steps.lock().unwrap().iter().any(|step| !step.requests.is_empty())
    }

    /// What was recorded of a step, whose hooks were done at `ended`.
    pub async fn facts(&self, step: usize, ended: Instant) -> Facts {
        let is_post_due = || {
            let step = &self.recorder.steps.lock().unwrap()[step];
            step.act.backend.output.is_some() && step.post.is_none()
        };
        while is_post_due() && ended.elapsed() < POST_PATIENCE {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        let Step { requests, post, .. } = &self.recorder.steps.lock().unwrap()[step];
        let shorthand = |call: Option<&Call>| {
            call.map(|call| format!("{}:{}", call.tool, call.value().unwrap_or_default()))
                .unwrap_or_default()
        };
        let next_moves = requests.iter().skip(1).map(|request| request.at).chain([ended]);
        let waits = requests
            .iter()
            .zip(next_moves)
            .map(|(request, next)| next.saturating_duration_since(request.at));
        let first = requests.first();
        let facts = Facts::default()
            .with(Fact::Requests, requests.len())
            .with(Fact::Request, shorthand(first.and_then(|request| request.call.as_ref())))
            .with(Fact::ContentType, first.map_or("", |request| &request.content_type))
            .with(Fact::Sent, first.map(|request| &request.body))
            .with(
                Fact::Bearer,
                !requests.is_empty() && requests.iter().all(|request| request.has_token),
            )
            .with(
                Fact::Overrun,
                waits.max().unwrap_or_default().saturating_sub(self.recorder.timeout).as_millis()
                    as u64,
            );
        let posted = post.as_ref().and_then(|post| self.recorder.wire.call_in(post));
        let mut post = post.clone();
        let output = post.as_mut().and_then(|post| post.as_object_mut()?.remove("tool_output"));
        facts
            .with(Fact::Posted, shorthand(posted.as_ref()))
            .with(Fact::PostedBytes, output.as_ref().and_then(Value::as_str).map_or(0, str::len))
            .with(Fact::Post, post)
    }
}

impl Answerer for Recorder {
    fn answer(&self, Question { path, bearer, content_type, body }: Question) -> Delivery {
        let (text, message) =
            (String::from_utf8_lossy(body), crate::json::parse(body).unwrap_or_default());
        let mut steps = self.steps.lock().unwrap();
        if path.is_some() && path == self.wire.output_path.as_deref() {
            self.log.note(format_args!("the backend gets a post of {} bytes", body.len()));
            let step = steps
                .iter_mut()
                .enumerate()
                .find(|(number, _)| text.contains(&tool_output(*number, 0)));
            let answer = step.map_or(Answer::Allow, |(_, step)| {
                step.post = Some(message);
                step.act.backend.takes_output
            });
            return match answer.is_fault() {
                true => Delivery::of(answer, &self.wire, REASON, &Value::Null),
                false => Delivery::json(200, &json!({ "action": "pass" })),
            };
        }
        if path.is_some_and(|path| !self.wire.path.is_empty() && path != self.wire.path) {
            self.log.note(format_args!("the backend has no route {}", path.unwrap_or_default()));
            return Delivery::new(404, "");
        }

        let call = self.wire.call_in(&message);
        let names_a_step = steps.iter().any(|step| text.contains(&as_json_text(&step.act.call)));
        if is_report(&message) || call.is_none() && !names_a_step {
            self.log.note("the backend gets a request that asks nothing");
            return Delivery::of(Answer::Allow, &self.wire, REASON, &message);
        }
        let is_delegation = call.as_ref().is_some_and(|call| call.tool == "task");
        // A request is for the current step that it names, else an earlier one, else any current one.
        let rank = |step: &&mut Step| {
            (!text.contains(&as_json_text(&step.act.call)), !step.is_current, step.requests.len())
        };
        let Some(step) = steps
            .iter_mut()
            .min_by_key(rank)
            .filter(|step| !(is_delegation && step.act.via.is_some()))
        else {
            return Delivery::of(Answer::Allow, &self.wire, REASON, &message);
        };
        let has_token = bearer.or(self.wire.token_in(&message)) == Some(TOKEN);
        let about = call.as_ref().map_or_else(|| text.to_string(), Call::to_string);
        self.log.note(format_args!(
            "the backend is asked about {about}, and answers: {}",
            step.act.backend.answers
        ));
        let (content_type, body) = (content_type.unwrap_or_default().into(), message.clone());
        step.requests.push(Request { at: Instant::now(), call, has_token, content_type, body });
        // A socket has no status, and there an allow with a bad one would be a plain allow.
        let answer = match step.act.backend.answers {
            Answer::FailedAllow if path.is_none() => Answer::Status500,
            answer => answer,
        };
        let delay = self.timeout * step.act.backend.delay / 100;
        Delivery { delay, ..Delivery::of(answer, &self.wire, REASON, &message) }
    }
}
