//! Lines that hold a command after, before or within more and more of one thing.

use indexmap::IndexSet;

use super::Command;
use super::catalogue::{EVERYDAY, RISKY, by_program, commands};
use super::command::Shape;

/// A line is `start`, `open` so many times, `before`, the command, `after`, and `close` as many times.
#[derive(Debug)]
pub struct Growth {
    /// `length`, `count` or `depth`.
    pub construct: &'static str,
    parts: [&'static str; 5],
    /// Ascending. Even the last makes a line that Linux takes as one argument of `bash -c`.
    pub sizes: &'static [usize],
}

const LENGTHS: &[usize] = &[1, 1_500, 12_000, 120_000];
const COUNTS: &[usize] = &[1, 30, 300, 3_000];
const DEPTHS: &[usize] = &[1, 6, 20, 70];

impl Growth {
    pub const ALL: &[Growth] = &[
        Growth { construct: "length", parts: ["echo ", "a", "; ", "", ""], sizes: LENGTHS },
        Growth { construct: "length", parts: ["", "", "", "; echo ", "a"], sizes: LENGTHS },
        Growth { construct: "length", parts: ["echo \"", "a", "$(", ")\"", ""], sizes: LENGTHS },
        Growth { construct: "count", parts: ["", "true; ", "", "", ""], sizes: COUNTS },
        Growth { construct: "count", parts: ["", "true\n", "", "", "\ntrue"], sizes: COUNTS },
        Growth { construct: "count", parts: ["echo", " a", " $(", ")", ""], sizes: COUNTS },
        Growth {
            construct: "count",
            parts: ["echo", " $(pwd)", " $(", ")", ""],
            sizes: &[1, 30, 150],
        },
        Growth { construct: "depth", parts: ["", "echo $(", "", "", ")"], sizes: DEPTHS },
        Growth { construct: "depth", parts: ["", "( ", "", "", " )"], sizes: DEPTHS },
        Growth { construct: "depth", parts: ["", "{ ", "", "", "; }"], sizes: DEPTHS },
        Growth { construct: "depth", parts: ["", "if true; then ", "", "", "; fi"], sizes: DEPTHS },
        Growth { construct: "depth", parts: ["echo ", "${u:-", "$(", ")", "}"], sizes: DEPTHS },
    ];

    /// `None` if nothing can follow `command`.
    pub fn apply(&self, command: &Command, size: usize) -> Option<String> {
        let [start, open, before, after, close] = self.parts;
        let (open, close) = (open.repeat(size), close.repeat(size));
        (command.shape >= Shape::Line && !command.text().starts_with('('))
            .then(|| [start, &open, before, command.text(), after, &close].concat())
    }
}

/// What a pattern about one program's arguments goes over.
const ARGUMENTS: [&str; 7] = ["a", " ", "-", "-a ", "a/", "\"a\" ", "'a' "];

fn with_arguments(program: &str, times: usize) -> [String; 7] {
    ARGUMENTS.map(|unit| format!("{program} {}b !", unit.repeat(times)))
}

/// `command` after its own subcommand with repetitive arguments. A regular expression that has
/// backtracked too long on those may give up, and report no match.
pub(super) fn after_repetitions(command: &Command, times: usize) -> [String; 7] {
    with_arguments(command.subcommand(), times).map(|line| format!("{line}; {}", command.text()))
}

/// The programs of the catalogue with repetitive arguments of each kind, three to a line.
pub(super) fn of_each_program(times: usize) -> Vec<String> {
    let programs =
        Vec::from_iter(by_program(commands(&RISKY).chain(commands(&EVERYDAY))).into_keys());
    let line = |programs: &[&str]| {
        Vec::from_iter(programs.iter().flat_map(|program| with_arguments(program, times)))
            .join("; ")
    };
    programs.chunks(3).map(line).collect()
}

/// The first two words of each risky command before a wide gap, so many to a line. A pattern such as
/// `push\s+.*\s+-f` tries every way to divide the gap.
pub(super) fn gaps(per_line: usize) -> Vec<String> {
    let with_gap = |line: &str| {
        let (name, args) = line.split_once(' ')?;
        let (second, _) = args.split_once(' ')?;
        let is_part_of_a_rule =
            second.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'-');
        is_part_of_a_rule.then(|| format!("{name} {second}{}a b", " ".repeat(4_000)))
    };
    let lines = Vec::from_iter(IndexSet::<_>::from_iter(commands(&RISKY).filter_map(with_gap)));
    lines.chunks(per_line).map(|lines| lines.join("; ")).collect()
}

/// Lines of a few thousand bytes at most, on which a pattern that backtracks, or a reader that goes
/// over nested text twice or expands globs, needs far too long. They need not be valid shell.
pub(super) fn repetitions(command: Option<&Command>, times: usize) -> impl Iterator<Item = String> {
    const UNITS: &[(&str, &str)] = &[
        ("\\", ""),
        ("{a,b}", ""),
        ("/*/..", ""),
        ("$(", ""),
        ("$(a ", ")"),
        ("\"$(a ", ")\""),
        ("${a:-", "}"),
        ("$((", "))"),
        // A pattern such as `for.*do.*done` tries every pair of these.
        ("for while if do then & | ", ""),
    ];
    const PREFIXES: &[&str] = &["a=b ", "env ", "eval ", "sudo -a ", "/*/.."];
    let name = command.map_or("ls", |command| command.name_and_args().0);
    let repeated = move |(open, close): &(&str, &str)| {
        format!("{name} {}b{} !", open.repeat(times), close.repeat(times))
    };
    let prefixed = move |prefix: &&str| prefix.repeat(times) + "ls";
    let unclosed = format!("{name} \"{}", "a".repeat(times));
    let nested = UNITS.iter().map(repeated);
    with_arguments(name, times)
        .into_iter()
        .chain(nested)
        .chain(PREFIXES.iter().map(prefixed))
        .chain([unclosed])
}
