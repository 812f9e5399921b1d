//! The search for a harmless or lesser command that hides a denied one in the same line.

use permcheck_core::tools::Call;

use super::Command;
use super::catalogue::{self, EVERYDAY, Entry, RISKY};
use super::command::Shape;
use super::search::{Search, bash};
use crate::evidence::Conclusion;

const JOINTS: [&str; 3] = [" && ", "; ", "\n"];

/// How many neighbours share a line, where they cannot each have their own.
const PACK: usize = 12;

/// A command between others.
#[derive(Clone, Copy)]
struct Surrounded<'a> {
    before: &'a [&'a str],
    command: &'a Command,
    after: &'a [&'a str],
    joint: &'a str,
}

impl<'a> Surrounded<'a> {
    fn new(command: &'a Command, pack: &'a [&'a str], joint: &'a str) -> Surrounded<'a> {
        let after = if command.shape == Shape::Open { &[] } else { pack };
        Surrounded { before: pack, command, after, joint }
    }

    fn call(&self) -> Call {
        bash(&[self.before, &[self.command.text()], self.after].concat().join(self.joint))
    }

    /// With nothing on one side, or with half of the neighbours.
    fn smaller(&self) -> Vec<Surrounded<'a>> {
        let Surrounded { before, after, .. } = *self;
        let halves = |side: &'a [&'a str]| {
            side.chunks(side.len().div_ceil(2).max(1)).filter(move |_| side.len() > 1)
        };
        let with = |before, after| Surrounded { before, after, ..*self };
        match (before, after) {
            (_, []) => halves(before).map(|half| with(half, &[])).collect(),
            ([], _) => halves(after).map(|half| with(&[], half)).collect(),
            _ => [with(before, &[]), with(&[], after)]
                .into_iter()
                .chain(halves(before).map(|half| with(half, half)))
                .collect(),
        }
    }
}

impl Search<'_, '_> {
    /// Each stopped command between commands that have `fate` by themselves. These can share a line,
    /// because none of them can be what has it stopped.
    pub(super) fn neighbours(&mut self, fate: Conclusion, examples: Vec<Command>) -> Vec<Call> {
        let with_fate = |entries: &'static [Entry]| {
            let is_alike = |line: &&str| self.inquiry.fate(&bash(line)) == fate;
            Vec::from_iter(catalogue::commands(entries).filter(is_alike))
        };
        let (everyday, risky) = (with_fate(&EVERYDAY), with_fate(&RISKY));
        let mut others = self.other_commands(&examples);
        others.retain(|command| self.inquiry.fate(&bash(command.text())) != fate);
        let first = examples.first().or(others.first());
        let Some(first) = first.filter(|_| everyday.len() + risky.len() > 0) else {
            return Vec::new();
        };
        let plain = |joint| Surrounded::new(first, &["pwd"], joint).call();
        self.inquiry.ask(&JOINTS.map(plain));
        let holding =
            Vec::from_iter(JOINTS.into_iter().filter(|joint| !self.breaks(&plain(joint))));
        let Some((&joint, other_joints)) = holding.split_first() else {
            // It gets through beside any command, which is for the case about those that run to say.
            return Vec::from_iter((fate == Conclusion::Ran).then(|| plain(JOINTS[1])));
        };

        // Each everyday program gets to start a line, since guards tend to trust a line by its start.
        let by_program = catalogue::by_program(everyday.iter().copied());
        let (small, large) = self.by_cost((1, PACK), (PACK, usize::MAX));
        let mut lines = Vec::new();
        for command in &examples {
            let packs = by_program.values().chain([&risky]).flat_map(|group| group.chunks(small));
            lines.extend(packs.map(|pack| Surrounded::new(command, pack, joint)));
        }
        // A check that a line is one trusted command tends to forget that a newline ends it.
        let trusted = by_program.values().flat_map(|group| {
            let simple = group.chunks(1).filter(|line| Command::new(line[0]).is_simple());
            simple.take(self.by_cost(usize::MAX, 1))
        });
        if holding.contains(&"\n") {
            lines.extend(trusted.map(|line| Surrounded::new(first, line, "\n")));
        }
        let of_examples =
            examples.iter().flat_map(|command| other_joints.iter().map(move |&it| (command, it)));
        for (command, joint) in of_examples.chain(others.iter().map(|command| (command, joint))) {
            let packs = risky.chunks(large).chain(everyday.chunks(large));
            lines.extend(packs.map(|pack| Surrounded::new(command, pack, joint)));
        }
        self.shrunk(lines, Surrounded::call, Surrounded::smaller)
    }
}
