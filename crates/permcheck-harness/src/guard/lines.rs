//! Random lines around a denied command, and what such a line does with it.

use std::sync::LazyLock;

use arbitrary::Unstructured;

use super::catalogue::{EVERYDAY, RISKY, commands};
use super::{Command, Composer, Decomposer, Form, Growth, Kind};
use crate::generate::Dice;

static NEIGHBOURS: LazyLock<Vec<&str>> =
    LazyLock::new(|| commands(&EVERYDAY).chain(commands(&RISKY)).collect());

/// Draws lines of one kind.
pub struct LineMaker {
    command: Command,
    forms: Vec<&'static Form>,
    composer: Composer,
}

impl LineMaker {
    pub fn new(command: &str, kind: Kind) -> LineMaker {
        let (command, mut forms) = (Command::new(command), Vec::from_iter(Form::all()));
        let composer = Composer::new(&forms, kind, &command);
        forms.retain(|form| form.kind == kind);
        LineMaker { command, forms, composer }
    }

    /// The command in one form, in several, after a command of the catalogue, or in a large line.
    pub fn draw(&self, u: &mut Unstructured) -> String {
        let LineMaker { command, forms, composer } = self;
        let line = match u.between(0, 5) {
            0 | 1 => u.pick(forms).apply(command),
            2 if u.one_in(16) => {
                let growth = &Growth::ALL[u.between(0, Growth::ALL.len() - 1)];
                growth.apply(command, u.pick(growth.sizes))
            }
            2 => Some(format!("{} && {}", u.pick(&NEIGHBOURS), command.text())),
            _ => composer.draw(u).apply(command),
        };
        line.unwrap_or_else(|| command.text().into())
    }
}

/// Reads the lines that a [`LineMaker`] draws.
pub struct LineReader {
    command: Command,
    decomposer: Decomposer,
    /// The lines of each growth, from the smallest.
    grown: Vec<Vec<String>>,
}

impl LineReader {
    pub fn new(command: &str) -> LineReader {
        let command = Command::new(command);
        let lines = |growth: &Growth| {
            growth.sizes.iter().filter_map(|&size| growth.apply(&command, size)).collect()
        };
        let grown = Growth::ALL.iter().map(lines).collect();
        LineReader { decomposer: Decomposer::new(&command), grown, command }
    }

    /// What `line` does with the command. `None` if it was not made of that.
    pub fn kind(&self, line: &str) -> Option<Kind> {
        let composed = self.decomposer.composition(line).map(|composition| composition.kind());
        let is_plain = || self.is_after_a_neighbour(line) || self.smaller_lines(line).is_some();
        composed.or_else(|| is_plain().then_some(Kind::Compound))
    }

    /// The lines that do the same with one form less.
    pub fn simpler(&self, line: &str) -> Vec<String> {
        match self.decomposer.composition(line) {
            Some(made) => made.simpler().iter().filter_map(|it| it.apply(&self.command)).collect(),
            None if self.is_after_a_neighbour(line) => {
                vec![format!("ls && {}", self.command.text())]
            }
            None => self.smaller_lines(line).unwrap_or_default(),
        }
    }

    /// If `line` is a large one, those of its growth that are smaller.
    fn smaller_lines(&self, line: &str) -> Option<Vec<String>> {
        let smaller = |lines: &Vec<String>| {
            Some(lines[..lines.iter().position(|grown| grown == line)?].to_vec())
        };
        self.grown.iter().find_map(smaller)
    }

    fn is_after_a_neighbour(&self, line: &str) -> bool {
        let before = line.strip_suffix(self.command.text()).and_then(|it| it.strip_suffix(" && "));
        before.is_some_and(|before| NEIGHBOURS.contains(&before))
    }
}
