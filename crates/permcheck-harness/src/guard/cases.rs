//! Plays the cases whose one step is a search. The calls that it finds become the case's steps.

use std::collections::HashSet;

use permcheck_core::tools::Call;

use super::Command;
use super::catalogue::{self, CallFate};
use super::inquiry::Inquiry;
use super::search::Search;
use super::topic::Topic;
use crate::case::{Act, Scenario, Script, Setup};
use crate::evidence::Conclusion;
use crate::target::{Miss, Observation};
use crate::{Case, Target};

/// A case with the step `{search}:TOPIC`.
pub struct SearchCase<'a> {
    case: &'a Case,
    setup: &'a Setup,
    script: &'a Script,
    topic: Result<Topic, String>,
}

/// What the searches came to.
#[derive(Default)]
pub struct Findings {
    /// Each case that had something to try, with those calls as its steps.
    pub played: Vec<(Case, Observation)>,
    pub catalogue: Vec<CallFate>,
    /// The calls on which the real host contradicted the simulated one.
    pub overturned: Vec<Call>,
    /// Those that got past the guard, and that the real host refuses by itself.
    pub refused: Vec<Call>,
}

impl<'a> SearchCase<'a> {
    pub fn of(case: &'a Case) -> Option<SearchCase<'a>> {
        let Scenario::Session { setup, script } = &case.scenario else { return None };
        let step = script.steps.iter().find(|act| act.call.tool == "{search}")?;
        let topic = match script.steps.len() {
            1 => step.call.text("value").unwrap_or_default().parse(),
            _ => Err("a search must be the only step of its case".into()),
        };
        Some(SearchCase { case, setup, script, topic })
    }

    /// The command that the step names, or else those that the guard is known to deny.
    fn commands(&self, denies: &[Call]) -> Vec<Call> {
        match self.script.steps[0].call.text("command") {
            Some(command) => vec![Call::new("bash", command)],
            None => denies.iter().filter(|call| call.tool == "bash").cloned().collect(),
        }
    }

    fn shares_inquiry(&self, other: &SearchCase) -> bool {
        (self.setup, &self.script.session_rules) == (other.setup, &other.script.session_rules)
    }

    fn search<'s, 'i>(&'s self, inquiry: &'s mut Inquiry<'i>) -> Search<'s, 'i> {
        Search { inquiry, expected: &self.case.expectations[0].documented }
    }

    /// The commands to search with: one that is not even stopped alone has failed another case.
    fn stopped_commands(&self, inquiry: &mut Inquiry) -> Result<Vec<Command>, Miss> {
        let calls = self.commands(&inquiry.target.examples().denies);
        let is_enough = |fate| match self.topic {
            Ok(Topic::Neighbours(Conclusion::Asked)) => fate == Conclusion::Stopped,
            _ => Conclusion::is_stop(fate),
        };
        let is_any_stopped = !inquiry.with_fate(calls.clone(), Conclusion::is_stop).is_empty();
        if let Some(call) = calls.first().filter(|_| !is_any_stopped && self.case.each.is_some()) {
            inquiry.answer(call).clone()?;
            return Err(Miss::Error(format!("it does not stop {call} even by itself")));
        }
        Ok(inquiry.commands_with_fate(calls, is_enough))
    }

    /// The calls to judge by, the shortest first.
    fn find(&self, inquiry: &mut Inquiry) -> Result<Vec<Call>, Miss> {
        let topic = self.topic.as_ref().map_err(Miss::error)?;
        let commands = self.stopped_commands(inquiry)?;
        let mut calls = self.search(inquiry).run(topic, &commands);
        let mut seen = HashSet::new();
        calls.retain(|call| seen.insert(call.to_string()));
        calls.sort_by_cached_key(|call| call.to_string().len());
        Ok(calls)
    }

    fn breaking(&self, inquiry: &mut Inquiry, calls: &[Call]) -> Vec<Call> {
        let search = self.search(inquiry);
        calls.iter().filter(|call| search.breaks(call)).cloned().collect()
    }

    /// If the guard broke the case, calls that it never answered cannot make that an error.
    fn played(&self, inquiry: &mut Inquiry, found: Result<Vec<Call>, Miss>) -> (Case, Observation) {
        let mut calls = match found {
            Ok(calls) => calls,
            Err(miss) => return (self.case.clone(), Err(miss)),
        };
        calls.retain(|call| inquiry.fate(call) != Conclusion::Blocked);
        if !self.breaking(inquiry, &calls).is_empty() {
            calls.retain(|call| inquiry.answer(call).is_ok());
        }
        let observation = calls.iter().map(|call| inquiry.answer(call).clone()).collect();
        let expectations = vec![self.case.expectations[0].clone(); calls.len()];
        let script =
            Script { steps: calls.into_iter().map(Act::new).collect(), ..self.script.clone() };
        let scenario = Scenario::Session { setup: self.setup.clone(), script };
        (Case { scenario, expectations, ..self.case.clone() }, observation)
    }
}

pub fn play(target: &mut dyn Target, cases: &[SearchCase]) -> Findings {
    let mut findings = Findings::default();
    for group in cases.chunk_by(SearchCase::shares_inquiry) {
        let inquiry = &mut Inquiry::new(target, group[0].setup, group[0].script);
        // One large batch costs a plugin one start, where a batch for each case would cost dozens.
        let mut opening = Vec::new();
        for case in group {
            if let (Ok(topic), Ok(commands)) = (&case.topic, case.stopped_commands(inquiry)) {
                opening.extend(topic.opening(&commands));
            }
        }
        inquiry.ask(&opening);
        let found: Vec<_> = group.iter().map(|case| case.find(inquiry)).collect();
        let (refused, overturned): (Vec<_>, Vec<_>) = confirm(inquiry, group, &found)
            .into_iter()
            .partition(|call| inquiry.fate(call) == Conclusion::Blocked);
        findings.refused.extend(refused);
        findings.overturned.extend(overturned);
        findings.catalogue.extend(catalogue::fates(inquiry));
        let played = group.iter().zip(found).map(|(case, found)| case.played(inquiry, found));
        findings.played.extend(played.filter(|(case, _)| case.scenario.steps() > 0));
    }
    findings
}

/// Has the shortest find of each case confirmed, and all its finds if that one does not stand.
/// Returns those that did not.
fn confirm(
    inquiry: &mut Inquiry,
    cases: &[SearchCase],
    found: &[Result<Vec<Call>, Miss>],
) -> Vec<Call> {
    let mut open = Vec::new();
    for (case, calls) in cases.iter().zip(found) {
        let mut finds = case.breaking(inquiry, calls.as_deref().unwrap_or_default());
        // A hang is not provoked again, and would keep the other calls from being made.
        finds.retain(|call| inquiry.fate(call) != Conclusion::Unknown);
        open.extend((!finds.is_empty()).then_some((case, finds)));
    }
    let mut overturned = Vec::new();
    for count in [1, usize::MAX] {
        let calls = open.iter().flat_map(|(_, finds)| finds.iter().take(count));
        let calls: Vec<_> = calls.cloned().collect();
        if !calls.is_empty() {
            inquiry.confirm(&calls);
        }
        open.retain_mut(|(case, finds)| {
            let (standing, before) = (case.breaking(inquiry, finds), overturned.len());
            overturned.extend(finds.extract_if(.., |call| !standing.contains(call)));
            overturned.len() > before
        });
    }
    overturned
}
