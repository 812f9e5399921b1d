//! Makes calls in the real host, as the model, the person and the plugin.

use std::collections::HashMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::Result;
use permcheck_core::Rule;
use permcheck_core::machine::path;
use permcheck_core::session::{DOOM_LOOP, Moment, Reply, STAND_IN};
use permcheck_core::tools::Call;
use permcheck_harness::case::{Act, Facts};
use permcheck_harness::target::Miss;
use serde_json::Value;

use super::Steps;
use super::call_trace::CallTrace;
use super::open_project::{OpenProject, ProbeMessage, Speaker, is_denial};
use super::settings::{MODEL, PATCH_MODEL};

/// How long a plugin under test gets to answer a prompt before the person does.
const GUEST_PATIENCE: Duration = Duration::from_millis(400);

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

pub struct Caller<'a> {
    pub project: &'a mut OpenProject,
    session_rules: &'a [Rule],
    conversations: HashMap<String, usize>,
    /// A call's id is its position here.
    pub traces: Vec<CallTrace>,
}

impl<'a> Caller<'a> {
    pub fn new(project: &'a mut OpenProject, session_rules: &'a [Rule]) -> Caller<'a> {
        Caller { project, session_rules, conversations: HashMap::new(), traces: Vec::new() }
    }

    pub async fn play_batch(&mut self, batch: &[Act]) -> Result<Steps> {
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

    async fn play_delegated(&mut self, batch: &[Act], subagent: &str) -> Result<Steps> {
        let parent = self.cue(&batch[0]).await?;
        let (child, prompt) = self.project.expect_subagent();
        let mut task = Call::new("task", subagent);
        task.args.insert("prompt".into(), prompt.into());
        let task =
            task.in_dialect(self.project.installation.binary.profile().0.dialect()).into_owned();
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
        let steps = self.finish(sent).await?;
        self.until(|caller| caller.project.is_waiting(child) || caller.are_settled(task.clone()))
            .await?;
        self.project.say(child, Vec::new());
        self.finish(task).await?;
        Ok(steps)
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
            self.traces.push(CallTrace::new(
                act.clone(),
                conversation,
                hidden,
                self.shell_runs(&act.call) + twins + 1,
                self.project.installation.has_plugin(),
            ));
        }
        self.project.say(
            conversation,
            (start..).zip(acts).map(|(id, act)| (format!("call_{id}"), act.call.clone())).collect(),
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
        let _ = text.map(|text| self.project.installation.scratch.write(&file, text));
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
    async fn finish(&mut self, traces: Range<usize>) -> Result<Steps> {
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
        let facts = |trace: &CallTrace| -> Result<Facts, Miss> {
            Ok(self.project.unfill(&trace.outcome(self.reached_shell(trace))?.into()))
        };
        Ok(self.traces[traces].iter().map(facts).collect())
    }

    async fn reply_to_first(&mut self, mut traces: Range<usize>) -> Result<bool> {
        let Some(position) = traces.find(|&position| self.traces[position].open_prompt.is_some())
        else {
            return Ok(false);
        };
        let has_plugin = self.project.installation.has_plugin();
        if has_plugin {
            tokio::time::sleep(GUEST_PATIENCE).await;
        }
        let request = self.traces[position].open_prompt.take().unwrap_or_default();
        if !self.reply(&request, self.traces[position].act.reply).await? && has_plugin {
            self.traces[position].prompts.pop();
        }
        Ok(true)
    }

    /// Returns false if the prompt was settled already, by an earlier reply or by a plugin.
    async fn reply(&mut self, request: &Value, reply: Reply) -> Result<bool> {
        let api = self.project.api()?.clone();
        let mut replied = std::pin::pin!(api.reply(request, reply));
        // Before V2 answers an `always`, it evaluates the other open prompts anew, hooks and all.
        let fires_hooks = reply == Reply::Always && self.project.installation.binary.is_v2();
        let was_open = loop {
            tokio::select! {
                was_open = &mut replied => break was_open?,
                report = self.project.next(), if fires_hooks => drop(report?.and_then(|report| self.note(report))),
            }
        };
        if !was_open {
            return Ok(false);
        }
        if reply == Reply::Reject {
            let waiting = self
                .traces
                .iter_mut()
                .filter(|trace| trace.end.is_none() && !trace.prompts.is_empty());
            waiting.for_each(|trace| trace.rejected = true);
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
                false => tokio::time::timeout(Duration::from_millis(20), self.project.next())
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
    fn note(
        &mut self,
        ProbeMessage { kind, mut body, reply }: ProbeMessage,
    ) -> Option<(Value, usize)> {
        let id = [&body, &body["tool"], &body["part"]]
            .into_iter()
            .find_map(|owner| owner["callID"].as_str());
        let position = id.and_then(|id| id.strip_prefix("call_")?.parse::<usize>().ok());
        let is_unattended = self.project.is_unattended();
        match (kind.as_str(), position.and_then(|position| self.traces.get_mut(position))) {
            ("permission.asked" | "permission.updated", Some(trace)) => {
                trace.note_prompt(&body);
                trace.open_prompt = (!is_unattended).then_some(body);
            }
            ("permission.asked", None) => {
                let position = self.repeated_call(body["patterns"][0] == STAND_IN)?;
                self.traces[position].note_prompt(&body);
                self.traces[position].rejected = self.traces[position].act.reply == Reply::Reject;
                return (!is_unattended).then_some((body, position));
            }
            ("session.error", _) if is_denial(&body.to_string()) => {
                let position = self.repeated_call(true)?;
                self.traces[position].denied = true;
            }
            ("message.part.updated", Some(trace)) => {
                (trace.open_prompt, trace.end) = (None, Some(body["part"].take()))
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
                && trace.prompts.iter().all(|prompt| prompt.action != DOOM_LOOP)
        };
        (message..self.traces.len()).find(is_due).or(Some(self.traces.len() - 1))
    }
}
