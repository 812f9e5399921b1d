//! Makes calls in the real host, as the model, the person and the plugin.

use std::collections::HashMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use hyper::StatusCode;
use permcheck_core::Rule;
use permcheck_core::machine::path;
use permcheck_core::session::{DOOM_LOOP, Moment, Reply, STAND_IN};
use permcheck_core::tools::Call;
use permcheck_harness::case::{Act, Facts};
use permcheck_harness::target::Miss;
use serde_json::Value;
use tokio::time::timeout;

use super::api::has_status;
use super::call_trace::{CallTrace, End};
use super::driver::{Failure, MODEL, PATCH_MODEL, Speaker};
use super::effects::LONG_AGO;
use super::open_project::{OpenProject, ProbeMessage};

/// What was seen of each step. One step that broke spoils only its own case.
pub type Steps = Vec<Result<Facts, Miss>>;

/// How long a call gets to run behind a doom-loop prompt before that prompt is rejected.
const DOOM_PATIENCE: Duration = Duration::from_secs(3);

pub fn speaker(act: &Act) -> Speaker {
    Speaker {
        agent: act.agent.clone(),
        model: if matches!(act.call.tool.as_str(), "apply_patch" | "patch") {
            PATCH_MODEL
        } else {
            MODEL
        },
    }
}

fn call_id(position: usize) -> String {
    format!("call_{position}")
}

pub struct Caller<'a> {
    pub project: &'a mut OpenProject,
    session_rules: &'a [Rule],
    conversations: HashMap<String, usize>,
    /// A call's id is its position here.
    pub traces: Vec<CallTrace>,
    /// With a plugin under test, how long the person leaves each prompt for it to answer.
    pub patience: Option<Duration>,
}

impl<'a> Caller<'a> {
    pub fn new(project: &'a mut OpenProject, session_rules: &'a [Rule]) -> Caller<'a> {
        let (conversations, traces) = Default::default();
        Caller { project, session_rules, conversations, traces, patience: None }
    }

    /// Makes calls that go together, and says what the host's own rules made of them.
    pub async fn play_batch(&mut self, batch: &[Act]) -> Result<Steps> {
        let positions = self.make(batch).await?;
        let facts = |position: usize| {
            let trace = &self.traces[position];
            Ok(self.project.unfill(&trace.outcome(self.reached_shell(trace))?.into()))
        };
        Ok(positions.into_iter().map(facts).collect())
    }

    /// Makes calls that go together, and returns the position of each one's trace. That of a call
    /// whose subagent never started is the delegation's.
    pub async fn make(&mut self, batch: &[Act]) -> Result<Vec<usize>> {
        if let Some(subagent) = &batch[0].via {
            return self.play_delegated(batch, subagent).await;
        }
        let start = self.traces.len();
        for message in batch.chunk_by(|a, b| a.session == b.session) {
            let conversation = self.cue(&message[0]).await?;
            let sent = self.send(conversation, message)?;
            self.until(|caller| caller.are_settled(sent.clone())).await?;
        }
        self.finish(start..self.traces.len()).await
    }

    async fn play_delegated(&mut self, batch: &[Act], subagent: &str) -> Result<Vec<usize>> {
        let parent = self.cue(&batch[0]).await?;
        let (child, prompt) = self.project.expect_subagent();
        let mut task = Call::new("task", subagent);
        task.args.insert("prompt".into(), prompt.into());
        let task = task
            .in_dialect(self.project.installation.binary.release().profile.dialect())
            .into_owned();
        let task = self.send(parent, &[Act::new(task)])?;
        loop {
            self.until(|caller| {
                caller.project.is_waiting(child) || caller.are_settled(task.clone())
            })
            .await?;
            if !self.reply_to_first(task.clone()).await? {
                break;
            }
        }
        if !self.project.is_waiting(child) {
            return Ok(vec![self.finish(task).await?.remove(0); batch.len()]);
        }
        let sent = self.send(child, batch)?;
        let positions = self.finish(sent).await?;
        self.until(|caller| caller.project.is_waiting(child) || caller.are_settled(task.clone()))
            .await?;
        self.project.say(child, Vec::new());
        self.finish(task).await?;
        Ok(positions)
    }

    /// Gets the host to wait for the message with `act` in it. Returns the conversation.
    pub async fn cue(&mut self, act: &Act) -> Result<usize> {
        if !self.conversations.contains_key(&act.session) {
            let conversation = self.project.open_conversation(self.session_rules).await?;
            self.conversations.insert(act.session.clone(), conversation);
        }
        self.project.cue(self.conversations[&act.session], &speaker(act)).await?;
        Ok(self.conversations[&act.session])
    }

    /// Sends `acts` as one model message, and returns the positions of their traces.
    fn send(&mut self, conversation: usize, acts: &[Act]) -> Result<Range<usize>> {
        let start = self.traces.len();
        for (position, act) in acts.iter().enumerate() {
            self.create_named_file(&act.call);
            let twins = acts[..position]
                .iter()
                .filter(|earlier| earlier.call.value() == act.call.value())
                .count();
            let hidden = !self.project.offers(conversation, &act.call.tool);
            let nth_run = self.shell_runs(&act.call) + twins + 1;
            let seen = Default::default();
            self.traces.push(CallTrace { act: act.clone(), conversation, hidden, nth_run, seen });
        }
        self.project.say(
            conversation,
            (start..).zip(acts).map(|(id, act)| (call_id(id), act.call.clone())).collect(),
        );
        Ok(start..self.traces.len())
    }

    /// A host may refuse a missing file before it checks anything, which would look like an allow.
    fn create_named_file(&self, call: &Call) {
        let Some(file) = call.value().map(|file| path::resolve(&self.project.directory, file))
        else {
            return;
        };
        let text = match call.tool.as_str() {
            "edit" => call.text("oldString").filter(|text| !text.is_empty()),
            "read" => (!std::path::Path::new(&file).exists()).then_some(""),
            _ => None,
        };
        // Outside the scratch folder this fails, and the host then says what is wrong.
        let scratch = &self.project.installation.scratch;
        let _ = text.map(|text| scratch.write(&file, text));
        if matches!(call.tool.as_str(), "edit" | "write") && scratch.read(&file).is_some() {
            let _ = std::fs::File::open(file).and_then(|file| file.set_modified(LONG_AGO));
        }
    }

    fn shell_runs(&self, call: &Call) -> usize {
        let line = call.value().filter(|_| matches!(call.tool.as_str(), "bash" | "shell"));
        line.map_or(0, |line| self.project.installation.shell_runs(&self.project.layout, line))
    }

    fn reached_shell(&self, trace: &CallTrace) -> bool {
        self.shell_runs(&trace.act.call) >= trace.nth_run
    }

    fn are_settled(&self, traces: Range<usize>) -> bool {
        self.traces[traces].iter().all(CallTrace::is_settled)
    }

    /// Answers prompts in the order of the steps, each once the others have got as far as they can.
    async fn finish(&mut self, traces: Range<usize>) -> Result<Vec<usize>> {
        loop {
            self.until(|caller| caller.are_settled(traces.clone())).await?;
            if !self.reply_to_first(traces.clone()).await? {
                break;
            }
        }
        self.until(|caller| {
            caller.traces[traces.clone()]
                .iter()
                .all(|trace| !caller.project.is_busy(trace.conversation))
        })
        .await?;
        let outputs = traces.clone().map(|position| {
            self.project.result_of(self.traces[position].conversation, &call_id(position)).cloned()
        });
        for (position, output) in traces.clone().zip(Vec::from_iter(outputs)) {
            self.traces[position].seen.output = output;
        }
        Ok(traces.collect())
    }

    async fn reply_to_first(&mut self, mut traces: Range<usize>) -> Result<bool> {
        let Some(position) =
            traces.find(|&position| self.traces[position].seen.open_prompt.is_some())
        else {
            return Ok(false);
        };
        let request = self.traces[position].seen.open_prompt.clone().unwrap_or_default();
        let is_open =
            |caller: &Self| caller.traces[position].seen.open_prompt.as_ref() == Some(&request);
        if let Some(patience) = self.patience {
            let waited = self.traces[position].seen.prompt_time.map(|since| since.elapsed());
            let left = patience.saturating_sub(waited.unwrap_or_default());
            timeout(left, self.until(|caller| !is_open(caller))).await.unwrap_or(Ok(()))?;
        }
        if is_open(self) {
            self.traces[position].seen.open_prompt = None;
            let was_open = self.reply(&request, self.traces[position].act.reply).await?;
            if !was_open && self.patience.is_some() {
                self.traces[position].note_answer_by_plugin();
            }
        }
        Ok(true)
    }

    /// Returns false if the prompt was settled already, by an earlier reply or by a plugin.
    async fn reply(&mut self, request: &Value, reply: Reply) -> Result<bool> {
        let field =
            |name: &str| request[name].as_str().with_context(|| format!("a prompt has no {name}"));
        let (api, release) =
            (self.project.api()?.clone(), self.project.installation.binary.release());
        let mut replied = release.driver().reply(&api, field("sessionID")?, field("id")?, reply);
        let fires_hooks = reply == Reply::Always && release.rechecks_prompts;
        let answer = loop {
            tokio::select! {
                answer = &mut replied => break answer,
                message = self.project.next(), if fires_hooks => {
                    message?.and_then(|message| self.note(message));
                }
            }
        };
        match answer {
            Err(error) if has_status(&error, StatusCode::NOT_FOUND) => return Ok(false),
            answer => drop(answer?),
        }
        if reply == Reply::Reject {
            let waiting = self
                .traces
                .iter_mut()
                .filter(|trace| trace.seen.end.is_none() && !trace.seen.prompts.is_empty());
            waiting.for_each(|trace| trace.seen.rejected = true);
        }
        Ok(true)
    }

    async fn until(&mut self, done: impl Fn(&Self) -> bool) -> Result<()> {
        let mut doom_prompts: Vec<(Value, usize, Instant)> = Vec::new();
        while !done(self) || !doom_prompts.is_empty() {
            if let Some((request, position, since)) = doom_prompts.pop() {
                // The host's turn stands still until this is answered, but its tools may not.
                let trace = &self.traces[position];
                if trace.act.reply != Reply::Reject
                    || self.reached_shell(trace)
                    || since.elapsed() > DOOM_PATIENCE
                {
                    self.reply(&request, trace.act.reply).await?;
                    continue;
                }
                doom_prompts.push((request, position, since));
            }
            let report = match doom_prompts.is_empty() {
                true => self.project.next().await?,
                false => timeout(Duration::from_millis(20), self.project.next())
                    .await
                    .unwrap_or(Ok(None))?,
            };
            let doom_prompt = report.and_then(|report| self.note(report));
            doom_prompts
                .extend(doom_prompt.map(|(request, position)| (request, position, Instant::now())));
        }
        Ok(())
    }

    /// Files a report with its trace. Returns a doom-loop prompt with the position of its call.
    fn note(&mut self, ProbeMessage { kind, body, reply }: ProbeMessage) -> Option<(Value, usize)> {
        let id = [&body, &body["tool"], &body["part"]]
            .into_iter()
            .find_map(|owner| owner["callID"].as_str());
        let position = id.and_then(|id| id.strip_prefix("call_")?.parse::<usize>().ok());
        let (is_unattended, driver) =
            (self.project.is_unattended(), self.project.installation.driver());
        let has_plugin = self.patience.is_some();
        match (kind.as_str(), position.and_then(|position| self.traces.get_mut(position))) {
            ("permission.asked" | "permission.updated", Some(trace)) => {
                trace.close_prompt(has_plugin);
                trace.note_prompt(&body);
                trace.seen.open_prompt = (!is_unattended).then_some(body);
            }
            ("permission.asked", None) => {
                let position = self.repeated_call(body["patterns"][0] == STAND_IN)?;
                self.traces[position].note_prompt(&body);
                self.traces[position].seen.rejected =
                    self.traces[position].act.reply == Reply::Reject;
                return (!is_unattended).then_some((body, position));
            }
            ("session.error", _) if driver.failure(None, &body.to_string()) == Failure::Denied => {
                let position = self.repeated_call(true)?;
                self.traces[position].seen.denied = true;
            }
            ("message.part.updated", Some(trace)) => {
                trace.close_prompt(has_plugin);
                trace.seen.end = Some(End::of(&body["part"], driver));
            }
            (hook, Some(trace)) => {
                drop(reply.send(
                    trace.note_hook(serde_json::from_value::<Moment>(hook.into()).ok()?, &body),
                ))
            }
            _ => {}
        }
        None
    }

    /// A doom-loop check names no call. It is for the first repeat, from the third on, that had none.
    fn repeated_call(&self, hidden_are_alike: bool) -> Option<usize> {
        let last = self.traces.last()?;
        let message = self.traces.iter().rposition(|trace| !trace.act.together).unwrap_or(0);
        let is_due = |&position: &usize| {
            let trace = &self.traces[position];
            let twins = self.traces[message..position].iter().rev().take_while(|earlier| {
                match hidden_are_alike && trace.hidden {
                    true => earlier.act.call.tool == trace.act.call.tool,
                    false => earlier.act.call == trace.act.call,
                }
            });
            trace.conversation == last.conversation
                && twins.count() >= 2
                && trace.seen.prompts.iter().all(|prompt| prompt.action != DOOM_LOOP)
        };
        (message..self.traces.len()).find(is_due).or(Some(self.traces.len() - 1))
    }
}
