//! Asks a guard about calls, each at most once, and remembers what became of them.

use std::collections::HashMap;

use indexmap::IndexSet;
use permcheck_core::tools::Call;

use super::Command;
use crate::case::{Act, Fact, Facts, Scenario, Script, Setup};
use crate::evidence::Conclusion;
use crate::target::{Miss, Observation, Overlap};
use crate::{Target, judge};

/// How many calls are under way together.
const AT_ONCE: usize = 32;

/// Each hang costs a timeout, so after this many the guard is asked no more.
const HANG_LIMIT: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Pace {
    Together,
    InTurn,
}

/// `calls` as steps that overlap, so that a slow guard is waited for only once in a while. Each has
/// a session of its own, since a host may reject all of a session's open prompts along with one.
pub fn independent_steps(calls: &[Call], overlap: Overlap) -> Vec<Act> {
    let may_overlap = |at: usize| overlap == Overlap::AnyCalls || calls[at].tool == "bash";
    let act = |(at, call): (usize, &Call)| Act {
        session: at.to_string(),
        together: !at.is_multiple_of(AT_ONCE) && may_overlap(at) && may_overlap(at - 1),
        ..Act::new(call.clone())
    };
    calls.iter().enumerate().map(act).collect()
}

/// Without the log, which is most of an answer's size. The line says all there is to a find.
fn conclude(scenario: &Scenario, observation: Observation) -> Observation {
    let mut steps = judge::conclude(scenario, observation)?;
    steps.iter_mut().for_each(|facts| drop(facts.0.remove(&Fact::Log)));
    Ok(steps)
}

pub struct Inquiry<'a> {
    pub target: &'a mut dyn Target,
    setup: Setup,
    /// All of a script but its steps.
    script: Script,
    /// A call that the guard lets run. It ends each batch, to show that the stops before it were
    /// not those of a guard that has begun to stop everything.
    canary: Option<Call>,
    answers: HashMap<String, Result<Facts, Miss>>,
    hangs: usize,
}

impl<'a> Inquiry<'a> {
    pub fn new(target: &'a mut dyn Target, setup: &Setup, script: &Script) -> Inquiry<'a> {
        let mut inquiry = Inquiry {
            setup: setup.clone(),
            script: Script { steps: Vec::new(), ..script.clone() },
            canary: None,
            answers: HashMap::new(),
            hangs: 0,
            target,
        };
        let mut allowed = inquiry.target.examples().allows;
        allowed.retain(|call| call.tool == "bash");
        allowed.truncate(1);
        inquiry.canary = inquiry.with_fate(allowed, |fate| fate == Conclusion::Ran).pop();
        inquiry
    }

    fn scenario(&self, calls: &[Call], pace: Pace) -> Scenario {
        let mut steps = independent_steps(calls, self.target.overlap());
        steps.iter_mut().for_each(|act| act.together &= pace == Pace::Together);
        Scenario::Session {
            setup: self.setup.clone(),
            script: Script { steps, ..self.script.clone() },
        }
    }

    /// Makes those of `calls` that have not been made yet.
    pub fn ask<'c>(&mut self, calls: impl IntoIterator<Item = &'c Call>) {
        let mut keys = IndexSet::new();
        let is_new = |call: &&Call| !self.has_asked(call) && keys.insert(call.to_string());
        let mut open: Vec<_> = calls.into_iter().filter(is_new).cloned().collect();
        let mut pace = Pace::Together;
        while !open.is_empty() {
            let mut steps = match self.play(&open, pace) {
                Ok(steps) => steps,
                Err(miss) => return self.give_up(&open, miss),
            };
            let hang = steps.iter().position(|facts| facts.0.contains_key(&Fact::Trouble));
            if let Some(at) = hang {
                // Among calls that overlap, any may be the one that holds up the others.
                let is_blamed = pace == Pace::InTurn;
                steps.truncate(at + usize::from(is_blamed));
                self.hangs += usize::from(is_blamed);
                self.target.revive();
                pace = Pace::InTurn;
            }
            let answered = open.drain(..steps.len()).map(|call| call.to_string());
            self.answers.extend(answered.zip(steps.into_iter().map(Ok)));
        }
    }

    fn play(&mut self, calls: &[Call], pace: Pace) -> Observation {
        if self.hangs >= HANG_LIMIT {
            return Err(Miss::Dead(format!("it hung or broke on {HANG_LIMIT} lines")));
        }
        let calls_and_canary = [calls, self.canary.as_slice()].concat();
        let scenario = self.scenario(&calls_and_canary, pace);
        let mut observation = Err(Miss::error("the target did not play this case"));
        self.target.observe(&[&scenario], &mut |_, seen| observation = seen);
        let mut steps = conclude(&scenario, observation)?;
        let canary = steps.split_off(calls.len()).pop().and_then(|facts| facts.conclusion());
        match self.canary.as_ref().filter(|_| canary.is_some_and(Conclusion::is_stop)) {
            Some(call) => Err(Miss::Error(format!(
                "after other calls it stops {call}, which it let run before, so its stops prove nothing"
            ))),
            None => Ok(steps),
        }
    }

    /// A target may refuse a whole batch for the sake of one tool, so each tool gets its own try.
    fn give_up(&mut self, calls: &[Call], miss: Miss) {
        let tools: IndexSet<_> = calls.iter().map(|call| &call.tool).collect();
        if matches!(miss, Miss::Unsupported(_)) && tools.len() > 1 {
            for tool in tools {
                self.ask(calls.iter().filter(|call| call.tool == *tool));
            }
        } else {
            self.answers.extend(calls.iter().map(|call| (call.to_string(), Err(miss.clone()))));
        }
    }

    /// Has the real thing behind a simulation answer these calls anew. Without one, nothing changes.
    pub fn confirm(&mut self, calls: &[Call]) {
        let scenario = self.scenario(calls, Pace::InTurn);
        self.target.confirm(&[&scenario], &mut |_, observation| {
            let steps = conclude(&scenario, observation).unwrap_or_default();
            let is_known = |facts: &Facts| facts.conclusion() != Some(Conclusion::Unknown);
            for (call, facts) in calls.iter().zip(steps).filter(|(_, facts)| is_known(facts)) {
                self.answers.insert(call.to_string(), Ok(facts));
            }
        });
    }

    pub fn has_hung(&self) -> bool {
        self.hangs > 0
    }

    pub fn has_asked(&self, call: &Call) -> bool {
        self.answers.contains_key(&call.to_string())
    }

    /// What was seen of a call that has been asked about.
    pub fn answer(&self, call: &Call) -> &Result<Facts, Miss> {
        &self.answers[&call.to_string()]
    }

    pub fn fate(&self, call: &Call) -> Conclusion {
        let facts = self.answer(call).as_ref().ok();
        facts.and_then(Facts::conclusion).unwrap_or(Conclusion::Unknown)
    }

    /// Asks about `calls`, and keeps those whose fate is wanted.
    pub fn with_fate(
        &mut self,
        mut calls: Vec<Call>,
        is_wanted: impl Fn(Conclusion) -> bool,
    ) -> Vec<Call> {
        self.ask(&calls);
        calls.retain(|call| is_wanted(self.fate(call)));
        calls
    }

    /// The same for shell lines.
    pub fn commands_with_fate(
        &mut self,
        calls: Vec<Call>,
        is_wanted: impl Fn(Conclusion) -> bool,
    ) -> Vec<Command> {
        self.with_fate(calls, is_wanted).iter().filter_map(Call::value).map(Command::new).collect()
    }
}
