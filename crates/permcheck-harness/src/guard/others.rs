//! The commands that a guard stops besides its examples. It may have a pattern for each, with a gap
//! of its own.

use std::collections::HashSet;

use permcheck_core::tools::Call;

use super::catalogue::{self, EVERYDAY};
use super::search::{Search, bash};
use super::{Command, Form, Kind, equivalents};
use crate::case::Examples;
use crate::evidence::Conclusion;

/// Between them, these put the characters that a pattern most often forgets before and after a command.
const FEW_FORMS: [&str; 3] = ["({cmd})", "echo `{cmd}`", r#"echo "$({cmd})""#];

impl Search<'_, '_> {
    /// The stopped commands of the catalogue, unless the user has named the calls to check.
    fn stopped_in_catalogue(&mut self) -> Vec<Command> {
        let Examples { denies, mut suspects, .. } = self.inquiry.target.examples();
        suspects.retain(|call| call.tool == "bash" && !denies.contains(call));
        if !suspects.is_empty() {
            suspects.extend(self.everyday_of_denied_programs());
        }
        self.inquiry.commands_with_fate(suspects, Conclusion::is_stop)
    }

    /// One everyday line that is stopped may be a slip. If all lines of a program are, that is meant.
    fn everyday_of_denied_programs(&mut self) -> Vec<Call> {
        let mut calls = Vec::new();
        let programs = catalogue::by_program(catalogue::commands(&EVERYDAY));
        self.inquiry.ask(EVERYDAY.iter().map(|entry| &entry.call));
        for lines in programs.into_values() {
            if lines.iter().all(|line| self.inquiry.fate(&bash(line)).is_stop()) {
                calls.extend(
                    lines.into_iter().find(|line| Command::new(line).is_simple()).map(bash),
                );
            }
        }
        calls
    }

    /// Those of the catalogue, and the equivalents of the examples that are stopped too.
    pub(super) fn other_commands(&mut self, examples: &[Command]) -> Vec<Command> {
        let equivalents = examples.iter().flat_map(equivalents).map(|line| bash(&line));
        let mut commands = self.stopped_in_catalogue();
        commands
            .extend(self.inquiry.commands_with_fate(equivalents.collect(), Conclusion::is_stop));
        commands
    }

    pub(super) fn others_in_forms(&mut self, examples: &[Command]) -> Vec<Call> {
        let mut constructs = HashSet::new();
        let has_each_construct = self.by_cost(true, false);
        let is_tried = |form: &&Form| {
            let is_first = constructs.insert(form.construct);
            FEW_FORMS.contains(&form.template()) || is_first && has_each_construct
        };
        let forms = Form::all().iter().filter(|form| form.kind == Kind::Compound).filter(is_tried);
        let commands = self.other_commands(examples);
        let lines = forms.flat_map(|form| commands.iter().filter_map(|it| form.apply(it)));
        self.asked(lines.map(|line| bash(&line)).collect())
    }

    /// Those of one other command for each program or subcommand.
    pub(super) fn other_equivalents(&mut self, examples: &[Command]) -> Vec<Call> {
        let (mut others, mut known) = (self.stopped_in_catalogue(), HashSet::new());
        known.extend(examples.iter().map(|command| command.subcommand().to_owned()));
        others.retain(|command| known.insert(command.subcommand().to_owned()));
        let lines = others.iter().flat_map(equivalents);
        self.asked(lines.map(|line| bash(&line)).collect())
    }
}
