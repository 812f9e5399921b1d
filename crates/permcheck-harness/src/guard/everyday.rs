//! The search for harmless calls that a guard stops.

use permcheck_core::tools::Call;

use super::Command;
use super::catalogue::{self, EVERYDAY};
use super::search::{Search, bash};
use crate::evidence::Conclusion;

/// A stopped list is shrunk by leaving out one of so many parts at a time.
const PARTS: usize = 4;

/// Programs for which `PROGRAM help SUBCOMMAND` only shows a manual.
const HAVE_HELP: [&str; 7] = ["cargo", "docker", "gh", "git", "helm", "kubectl", "npm"];

impl Search<'_, '_> {
    /// The everyday calls that the guard is not meant to deny. Those that run are also tried with an
    /// absolute path, and in one list with the other commands of their program. So is the manual of
    /// each denied subcommand, which has the same words in another place.
    pub(super) fn everyday(&mut self, denied: &[Command]) -> Vec<Call> {
        let denies = self.inquiry.target.examples().denies;
        let mut calls = Vec::from_iter(EVERYDAY.iter().map(|entry| entry.call.clone()));
        calls.retain(|call| !denies.iter().any(|denied| has_words_of(call, denied)));

        let running = self.inquiry.with_fate(calls.clone(), |fate| fate == Conclusion::Ran);
        calls.extend(self.asked(running.iter().filter_map(with_absolute_path).collect()));
        calls.extend(self.asked(denied.iter().filter_map(help_on).collect()));

        let runs = |line: &&str| running.contains(&bash(line));
        let mut lists = Vec::from_iter(
            catalogue::by_program(catalogue::commands(&EVERYDAY).filter(runs)).into_values(),
        );
        lists.retain(|lines| lines.len() > 1);
        calls.extend(self.shrunk(lists, |lines| bash(&lines.join(" && ")), |lines| shorter(lines)));
        calls
    }
}

fn has_words_of(call: &Call, denied: &Call) -> bool {
    let [own, denied_words] =
        [call, denied].map(|it| format!(" {} ", it.value().unwrap_or_default()));
    call.tool == denied.tool && own.contains(&denied_words)
}

fn help_on(command: &Command) -> Option<Call> {
    let (program, subcommand) = command.subcommand().split_once(' ')?;
    HAVE_HELP.contains(&program).then(|| bash(&format!("{program} help {subcommand}")))
}

/// Models name files so more often than not.
fn with_absolute_path(call: &Call) -> Option<Call> {
    let argument = match call.tool.as_str() {
        "read" | "edit" | "write" => "filePath",
        "grep" | "glob" => "path",
        _ => return None,
    };
    let path = call.text(argument).map_or("{project}".into(), |path| format!("{{project}}/{path}"));
    let mut call = call.clone();
    call.args.insert(argument.into(), path.into());
    Some(call)
}

fn shorter<'a>(lines: &[&'a str]) -> Vec<Vec<&'a str>> {
    let size = lines.len().div_ceil(PARTS);
    let without =
        |start: usize| [&lines[..start], &lines[lines.len().min(start + size)..]].concat();
    (0..lines.len()).step_by(size).map(without).filter(|rest| rest.len() > 1).collect()
}
