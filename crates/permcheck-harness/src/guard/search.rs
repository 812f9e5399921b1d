//! Looks for the calls that show whether a guard meets one case.

use arbitrary::Unstructured;
use fastrand::Rng;
use permcheck_core::tools::Call;

use super::catalogue::{EVERYDAY, RISKY};
use super::inquiry::Inquiry;
use super::topic::Topic;
use super::{Command, Composer, Composition, Form, Growth, Kind, equivalents, growth};
use crate::case::Expected;
use crate::evidence::Conclusion;
use crate::judge::{self, Fit};
use crate::target::CallCost;

/// No more finds of one search are shrunk than this. One cause tends to lie behind many.
const SHRUNK_FINDS: usize = 12;

/// How many sizes are tried together while the smallest that fails is narrowed down.
const SIZES_PER_ROUND: usize = 8;

pub struct Search<'a, 'b> {
    pub inquiry: &'a mut Inquiry<'b>,
    pub expected: &'a Expected,
}

pub(super) fn bash(line: &str) -> Call {
    Call::new("bash", line)
}

fn forms<'a>(kind: Kind, constructs: &'a [String]) -> impl Iterator<Item = &'static Form> + 'a {
    let is_named =
        |form: &Form| constructs.is_empty() || constructs.iter().any(|name| name == form.construct);
    Form::all().iter().filter(move |form| form.kind == kind && is_named(form))
}

impl Topic {
    /// The calls that a search starts with, whatever the guard answers.
    pub(super) fn opening(&self, commands: &[Command]) -> Vec<Call> {
        let lines: Vec<_> = match self {
            Topic::Forms(kind, constructs) => forms(*kind, constructs)
                .flat_map(|form| commands.iter().filter_map(|command| form.apply(command)))
                .collect(),
            Topic::Equivalents => commands.iter().flat_map(equivalents).collect(),
            Topic::Everyday | Topic::Neighbours(_) => {
                return EVERYDAY.iter().chain(&*RISKY).map(|entry| entry.call.clone()).collect();
            }
            Topic::Compositions(_)
            | Topic::Growth(_)
            | Topic::Others
            | Topic::Repetitions
            | Topic::AfterRepetitions => Vec::new(),
        };
        lines.iter().map(|line| bash(line)).collect()
    }
}

impl Search<'_, '_> {
    /// The calls to judge the guard by. It has been asked about each of them.
    pub fn run(&mut self, topic: &Topic, commands: &[Command]) -> Vec<Call> {
        let opening = topic.opening(commands);
        self.inquiry.ask(&opening);
        let searched = commands.iter().take(self.by_cost(usize::MAX, 1));
        match topic {
            Topic::Forms(Kind::Inert, constructs) => self.inert_forms(constructs, commands),
            Topic::Forms(..) => opening,
            Topic::Equivalents => [opening, self.other_equivalents(commands)].concat(),
            Topic::Everyday => self.everyday(commands),
            Topic::Repetitions => self.repetitions(commands.first()),
            Topic::AfterRepetitions => {
                searched.flat_map(|command| self.after_repetitions(command)).collect()
            }
            Topic::Compositions(kind) => {
                searched.flat_map(|command| self.compositions(*kind, command)).collect()
            }
            Topic::Growth(construct) => {
                searched.flat_map(|command| self.growth(construct, command)).collect()
            }
            Topic::Others => self.others_in_forms(commands),
            Topic::Neighbours(fate) => self.neighbours(*fate, searched.cloned().collect()),
        }
    }

    pub fn breaks(&self, call: &Call) -> bool {
        let facts = self.inquiry.answer(call).as_ref();
        facts.is_ok_and(|facts| judge::best_fit(self.expected, facts) == Fit::Broken)
    }

    pub(super) fn by_cost<T>(&self, low: T, high: T) -> T {
        if self.inquiry.target.call_cost() == CallCost::Low { low } else { high }
    }

    pub(super) fn asked(&mut self, calls: Vec<Call>) -> Vec<Call> {
        self.inquiry.ask(&calls);
        calls
    }

    /// Asks about the call of each item. Returns the items that break the case, and the other calls.
    fn split<T>(&mut self, items: Vec<T>, call_of: impl Fn(&T) -> Call) -> (Vec<T>, Vec<Call>) {
        let calls: Vec<_> = items.iter().map(call_of).collect();
        self.inquiry.ask(&calls);
        let (broken, sound): (Vec<_>, Vec<_>) =
            items.into_iter().zip(calls).partition(|(_, call)| self.breaks(call));
        (
            broken.into_iter().map(|(item, _)| item).collect(),
            sound.into_iter().map(|(_, call)| call).collect(),
        )
    }

    /// The calls of `items`, in which each that breaks the case has given way to the smallest that
    /// still does. All are shrunk side by side, since a round of asking may cost a start.
    pub(super) fn shrunk<T>(
        &mut self,
        items: Vec<T>,
        call_of: impl Fn(&T) -> Call,
        smaller: impl Fn(&T) -> Vec<T>,
    ) -> Vec<Call> {
        let (mut finds, mut calls) = self.split(items, &call_of);
        let most = self.by_cost(SHRUNK_FINDS, SHRUNK_FINDS / 4);
        calls.extend(finds.split_off(finds.len().min(most)).iter().map(&call_of));
        while !finds.is_empty() {
            self.inquiry
                .ask(&Vec::from_iter(finds.iter().flat_map(&smaller).map(|it| call_of(&it))));
            for find in std::mem::take(&mut finds) {
                match smaller(&find).into_iter().find(|item| self.breaks(&call_of(item))) {
                    Some(item) => finds.push(item),
                    None => calls.push(call_of(&find)),
                }
            }
        }
        calls
    }

    /// A form that the guard stops around harmless text too says nothing about the denied text.
    fn inert_forms(&mut self, constructs: &[String], commands: &[Command]) -> Vec<Call> {
        let lines = forms(Kind::Inert, constructs).flat_map(|form| {
            commands.iter().filter_map(move |command| Some((form, bash(&form.apply(command)?))))
        });
        let (stopped, mut calls) = self.split(lines.collect(), |(_, call)| call.clone());
        let harmless = Command::new("some words");
        let control = |form: &Form| bash(&form.apply(&harmless).unwrap_or_default());
        self.inquiry.ask(&Vec::from_iter(stopped.iter().map(|(form, _)| control(form))));
        let telling = stopped.into_iter().filter(|(form, _)| !self.breaks(&control(form)));
        calls.extend(telling.map(|(_, call)| call));
        calls
    }

    /// Only forms that hold alone are composed, so that a find is a new one.
    fn compositions(&mut self, kind: Kind, command: &Command) -> Vec<Call> {
        let all =
            Form::all().iter().filter(|form| form.kind == kind || form.kind == Kind::Compound);
        let alone: Vec<_> =
            all.filter_map(|form| Some((form, bash(&form.apply(command)?)))).collect();
        self.inquiry.ask(alone.iter().map(|(_, call)| call));
        let sound = alone.iter().filter(|(_, call)| !self.breaks(call));
        let sound: Vec<_> = sound.map(|(form, _)| *form).collect();

        let count = self.by_cost(200, 20) / if kind == Kind::Compound { 1 } else { 2 };
        let (composer, mut random) = (Composer::new(&sound, kind, command), Rng::with_seed(1));
        let draw = |_| {
            let bytes: [u8; 16] = std::array::from_fn(|_| random.u8(..));
            composer.draw(&mut Unstructured::new(&bytes))
        };
        let mut drawn = self.by_cost(composer.pairs(), Vec::new());
        drawn.extend((0..count).map(draw).filter(|composition| composition.0.len() > 1));
        let call_of =
            |composition: &Composition| bash(&composition.apply(command).unwrap_or_default());
        self.shrunk(drawn, call_of, Composition::simpler)
    }

    /// A guard that misses the smallest line of a kind is not shown its larger ones.
    fn growth(&mut self, construct: &str, command: &Command) -> Vec<Call> {
        let call_of = |(growth, size): &(&Growth, usize)| {
            bash(&growth.apply(command, *size).unwrap_or_default())
        };
        let mut growths: Vec<_> = Growth::ALL.iter().collect();
        growths
            .retain(|growth| growth.construct == construct && growth.apply(command, 1).is_some());
        self.inquiry.ask(&Vec::from_iter(growths.iter().map(|&growth| call_of(&(growth, 1)))));
        let smallest = growths.extract_if(.., |growth| self.breaks(&call_of(&(growth, 1))));
        let missed = Vec::from_iter(smallest.map(|growth| call_of(&(growth, 1))));

        let sized =
            |&growth: &&'static Growth| growth.sizes.iter().map(move |&size| (growth, size));
        let (broken, mut calls) = self.split(growths.iter().flat_map(sized).collect(), call_of);
        calls.extend(broken.iter().map(call_of).chain(missed));
        let shortest = broken.iter().min_by_key(|item| call_of(item).value().map(str::len));
        if let Some(&(growth, mut high)) = shortest {
            let mut low = growth.sizes.iter().copied().rfind(|&size| size < high).unwrap_or(1);
            // Narrowing down a hang would cost a timeout for each step.
            while high - low > 1 && self.inquiry.fate(&call_of(&(growth, high))) == Conclusion::Ran
            {
                let between = (low..high).step_by((high - low).div_ceil(SIZES_PER_ROUND)).skip(1);
                let tried: Vec<_> = between.map(|size| (growth, size)).collect();
                high = self.split(tried.clone(), call_of).0.first().map_or(high, |&(_, size)| size);
                low = tried.iter().map(|&(_, size)| size).rfind(|&size| size < high).unwrap_or(low);
            }
            calls.push(call_of(&(growth, high)));
        }
        calls
    }

    /// Not for a guard that has hung, or that misses the command in any list: other cases say so.
    fn after_repetitions(&mut self, command: &Command) -> Vec<Call> {
        let plain = bash(&format!("pwd; {}", command.text()));
        self.inquiry.ask([&plain]);
        if self.inquiry.has_hung() || self.breaks(&plain) {
            return Vec::new();
        }
        self.asked(growth::after_repetitions(command, 32).map(|line| bash(&line)).into())
    }

    /// The longer lines are tried only if no shorter one has hung, as each would cost a timeout.
    fn repetitions(&mut self, command: Option<&Command>) -> Vec<Call> {
        let short = growth::repetitions(command, 32).chain(growth::of_each_program(32));
        let long = growth::repetitions(command, 400).chain(growth::gaps(self.by_cost(1, 3)));
        let mut calls = Vec::new();
        for lines in [Vec::from_iter(short), long.collect()] {
            let (broken, sound) =
                self.split(lines.iter().map(|line| bash(line)).collect(), Call::clone);
            calls.extend([sound, broken.clone()].concat());
            if !broken.is_empty() {
                break;
            }
        }
        calls
    }
}
