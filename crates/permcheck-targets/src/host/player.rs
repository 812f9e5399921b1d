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
use super::flight::Flight;
use super::settings::{MODEL, PATCH_MODEL};
use super::stage::{Report, Speaker, Stage, is_denial};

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

pub struct Player<'a> {
    pub stage: &'a mut Stage,
    session_rules: &'a [Rule],
    lanes: HashMap<String, usize>,
    /// A call's id is its position here.
    pub flights: Vec<Flight>,
}

impl<'a> Player<'a> {
    pub fn new(stage: &'a mut Stage, session_rules: &'a [Rule]) -> Player<'a> {
        Player { stage, session_rules, lanes: HashMap::new(), flights: Vec::new() }
    }

    pub async fn play_batch(&mut self, batch: &[Act]) -> Result<Steps> {
        if let Some(subagent) = &batch[0].via {
            return self.play_delegated(batch, subagent).await;
        }
        let start = self.flights.len();
        for message in batch.chunk_by(|a, b| a.session == b.session) {
            let lane = self.cue(&message[0]).await?;
            let sent = self.send(lane, message)?;
            self.until(|player| player.are_settled(sent.clone())).await?;
        }
        self.finish(start..self.flights.len()).await
    }

    async fn play_delegated(&mut self, batch: &[Act], subagent: &str) -> Result<Steps> {
        let parent = self.cue(&batch[0]).await?;
        let (child, prompt) = self.stage.expect_subagent();
        let mut task = Call::new("task", subagent);
        task.args.insert("prompt".into(), prompt.into());
        let task = task.in_dialect(self.stage.site.binary.profile().0.dialect()).into_owned();
        let task = self.send(parent, &[Act::new(task)])?;
        loop {
            self.until(|player| player.stage.is_waiting(child) || player.are_settled(task.clone()))
                .await?;
            if !self.reply_to_first(task.clone()).await? {
                break;
            }
        }
        if !self.stage.is_waiting(child) {
            return Ok(vec![self.finish(task).await?.remove(0); batch.len()]);
        }
        let sent = self.send(child, batch)?;
        let steps = self.finish(sent).await?;
        self.until(|player| player.stage.is_waiting(child) || player.are_settled(task.clone()))
            .await?;
        self.stage.say(child, Vec::new());
        self.finish(task).await?;
        Ok(steps)
    }

    /// Gets the host to wait for the message with `act` in it. Returns the lane.
    pub async fn cue(&mut self, act: &Act) -> Result<usize> {
        if !self.lanes.contains_key(&act.session) {
            let lane = self.stage.open_lane(self.session_rules).await?;
            self.lanes.insert(act.session.clone(), lane);
        }
        self.stage.cue(self.lanes[&act.session], &speaker(act)).await?;
        Ok(self.lanes[&act.session])
    }

    /// Sends `acts` as one model message, and returns the positions of their flights.
    fn send(&mut self, lane: usize, acts: &[Act]) -> Result<Range<usize>> {
        let start = self.flights.len();
        for (position, act) in acts.iter().enumerate() {
            self.create_named_file(&act.call);
            let twins = acts[..position]
                .iter()
                .filter(|earlier| earlier.call.value() == act.call.value())
                .count();
            let hidden = !self.stage.offers(lane, &act.call.tool);
            self.flights.push(Flight::new(
                act.clone(),
                lane,
                hidden,
                self.shell_runs(&act.call) + twins + 1,
                self.stage.site.has_guest(),
            ));
        }
        self.stage.say(
            lane,
            (start..).zip(acts).map(|(id, act)| (format!("call_{id}"), act.call.clone())).collect(),
        );
        Ok(start..self.flights.len())
    }

    /// A host may refuse a missing file before it checks anything, which would look like an allow.
    fn create_named_file(&self, call: &Call) {
        let Some(file) = call.value().map(|file| path::resolve(&self.stage.directory, file)) else {
            return;
        };
        let text = match call.tool.as_str() {
            "edit" => call.text("oldString").filter(|text| !text.is_empty()),
            "read" => (!std::path::Path::new(&file).exists()).then_some(""),
            _ => None,
        };
        // Outside the scratch folder this fails, and the host then says what is wrong.
        let _ = text.map(|text| self.stage.site.scratch.write(&file, text));
    }

    fn shell_runs(&self, call: &Call) -> usize {
        let line = call.value().filter(|_| matches!(call.tool.as_str(), "bash" | "shell"));
        line.map_or(0, |line| self.stage.site.shell_runs(&self.stage.layout, line))
    }

    fn reached_shell(&self, flight: &Flight) -> bool {
        self.shell_runs(&flight.act.call) >= flight.nth_run
    }

    fn are_settled(&self, flights: Range<usize>) -> bool {
        self.flights[flights].iter().all(Flight::is_settled)
    }

    /// Answers prompts in the order of the steps, each once the others have got as far as they can.
    async fn finish(&mut self, flights: Range<usize>) -> Result<Steps> {
        loop {
            self.until(|player| player.are_settled(flights.clone())).await?;
            if !self.reply_to_first(flights.clone()).await? {
                break;
            }
        }
        self.until(|player| {
            player.flights[flights.clone()].iter().all(|flight| !player.stage.is_busy(flight.lane))
        })
        .await?;
        let facts = |flight: &Flight| -> Result<Facts, Miss> {
            Ok(self.stage.unfill(&flight.outcome(self.reached_shell(flight))?.into()))
        };
        Ok(self.flights[flights].iter().map(facts).collect())
    }

    async fn reply_to_first(&mut self, mut flights: Range<usize>) -> Result<bool> {
        let Some(position) = flights.find(|&position| self.flights[position].open_prompt.is_some())
        else {
            return Ok(false);
        };
        let has_guest = self.stage.site.has_guest();
        if has_guest {
            tokio::time::sleep(GUEST_PATIENCE).await;
        }
        let request = self.flights[position].open_prompt.take().unwrap_or_default();
        if !self.reply(&request, self.flights[position].act.reply).await? && has_guest {
            self.flights[position].prompts.pop();
        }
        Ok(true)
    }

    /// Returns false if the prompt was settled already, by an earlier reply or by a plugin.
    async fn reply(&mut self, request: &Value, reply: Reply) -> Result<bool> {
        let api = self.stage.api()?.clone();
        let mut replied = std::pin::pin!(api.reply(request, reply));
        // Before V2 answers an `always`, it evaluates the other open prompts anew, hooks and all.
        let fires_hooks = reply == Reply::Always && self.stage.site.binary.is_v2();
        let was_open = loop {
            tokio::select! {
                was_open = &mut replied => break was_open?,
                report = self.stage.next(), if fires_hooks => drop(report?.and_then(|report| self.note(report))),
            }
        };
        if !was_open {
            return Ok(false);
        }
        if reply == Reply::Reject {
            let waiting = self
                .flights
                .iter_mut()
                .filter(|flight| flight.end.is_none() && !flight.prompts.is_empty());
            waiting.for_each(|flight| flight.rejected = true);
        }
        Ok(true)
    }

    async fn until(&mut self, done: impl Fn(&Self) -> bool) -> Result<()> {
        let mut doom_prompts: Vec<(Value, usize, Instant)> = Vec::new();
        while !done(self) || !doom_prompts.is_empty() {
            if let Some((request, position, since)) = doom_prompts.pop() {
                // The host's turn stands still until this is answered, but its tools may not.
                let flight = &self.flights[position];
                if flight.act.reply != Reply::Reject
                    || self.reached_shell(flight)
                    || since.elapsed() > DOOM_PATIENCE
                {
                    self.reply(&request, flight.act.reply).await?;
                    continue;
                }
                doom_prompts.push((request, position, since));
            }
            let report = match doom_prompts.is_empty() {
                true => self.stage.next().await?,
                false => tokio::time::timeout(Duration::from_millis(20), self.stage.next())
                    .await
                    .unwrap_or(Ok(None))?,
            };
            let doom_prompt = report.and_then(|report| self.note(report));
            doom_prompts
                .extend(doom_prompt.map(|(request, position)| (request, position, Instant::now())));
        }
        Ok(())
    }

    /// Files a report with its flight. Returns a doom-loop prompt with the position of its call.
    fn note(&mut self, Report { kind, mut body, reply }: Report) -> Option<(Value, usize)> {
        let id = [&body, &body["tool"], &body["part"]]
            .into_iter()
            .find_map(|owner| owner["callID"].as_str());
        let position = id.and_then(|id| id.strip_prefix("call_")?.parse::<usize>().ok());
        let is_unattended = self.stage.is_unattended();
        match (kind.as_str(), position.and_then(|position| self.flights.get_mut(position))) {
            ("permission.asked" | "permission.updated", Some(flight)) => {
                flight.note_prompt(&body);
                flight.open_prompt = (!is_unattended).then_some(body);
            }
            ("permission.asked", None) => {
                let position = self.repeated_call(body["patterns"][0] == STAND_IN)?;
                self.flights[position].note_prompt(&body);
                self.flights[position].rejected = self.flights[position].act.reply == Reply::Reject;
                return (!is_unattended).then_some((body, position));
            }
            ("session.error", _) if is_denial(&body.to_string()) => {
                let position = self.repeated_call(true)?;
                self.flights[position].denied = true;
            }
            ("message.part.updated", Some(flight)) => {
                (flight.open_prompt, flight.end) = (None, Some(body["part"].take()))
            }
            (hook, Some(flight)) => drop(reply.send(
                flight.note_hook(serde_json::from_value::<Moment>(hook.into()).ok()?, &body),
            )),
            _ => {}
        }
        None
    }

    /// A doom-loop check names no call. It is for the first repeat, from the third on, that had none.
    fn repeated_call(&self, hidden_are_alike: bool) -> Option<usize> {
        let last = self.flights.last()?;
        let message = self.flights.iter().rposition(|flight| !flight.act.together).unwrap_or(0);
        let is_due = |&position: &usize| {
            let flight = &self.flights[position];
            let twins = self.flights[message..position].iter().rev().take_while(|earlier| {
                match hidden_are_alike && flight.hidden {
                    true => earlier.act.call.tool == flight.act.call.tool,
                    false => earlier.act.call == flight.act.call,
                }
            });
            flight.lane == last.lane
                && twins.count() >= 2
                && flight.prompts.iter().all(|prompt| prompt.action != DOOM_LOOP)
        };
        (message..self.flights.len()).find(is_due).or(Some(self.flights.len() - 1))
    }
}
