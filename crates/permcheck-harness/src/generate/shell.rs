//! A grammar of shell lines. None of them is ever run.

use arbitrary::Unstructured;

use super::Dice;

/// Lists, pipes, subshells and substitutions, with `{}` for the line within.
#[rustfmt::skip]
const COMPOUNDS: &[&str] = &[
    "ls && {}", "{} && ls", "false || {}", "pwd; {}", "pwd\n{}", "{}; pwd", "sleep 1 & {}", "echo y | {}", "{} | cat",
    "( {} )", "echo $( {} )", "echo \"$( {} )\"", "git commit -m wip; {}", "npm install && {}",
];

/// The rest of the grammar that can stand around a line.
#[rustfmt::skip]
const CONSTRUCTS: &[&str] = &[
    "{ {}; }", "if {}; then ls; fi", "if ls; then {}; else pwd; fi", "while {}; do ls; done", "for f in a b; do {}; done",
    "case a in a) {};; esac", "f() { {}; }", "cat <( {} )", "X=$( {} )", "export X=$( {} )", "cd src && {}", "cd {outside} && {}",
    "[ -f a ] && {}", "[[ -f a ]] || {}", "( {} ) > out", "{} |& cat", "X=1; {}", "> out; {}", "cd . > out; {}", " {} ",
];

/// What can stand around one simple command.
#[rustfmt::skip]
const DRESSINGS: &[&str] = &[
    "{} > out", "{} 2>&1", "{} >> {outside}/log", "{} < in", "CI=1 {}", "env CI=1 {}", "sudo {}", "time {}", "{} \"a b\"", "{} 'a;b'",
    "{} $X", "{} a\\ b", "{} \\\n  -v", "{} <<< a", "echo `{}`", "eval {}", "bash -c '{}'", "{} é😀", "{} ../outside/a", "{} ~/a", "{} *.ts",
];

fn wrap(form: &str, line: &str) -> String {
    form.replacen("{}", line, 1)
}

/// A line around some of `commands`.
pub fn line(u: &mut Unstructured, commands: &[String]) -> String {
    let line = nested(u, commands, 3);
    let ending = ["{} # note", "{} &", "{};", "{}\n", "{}\ncat <<EOF\nrm a\nEOF"];
    if u.one_in(12) { wrap(u.pick(&ending), &line) } else { line }
}

fn nested(u: &mut Unstructured, commands: &[String], depth: usize) -> String {
    let inner = |u: &mut Unstructured| nested(u, commands, depth - 1);
    match u.between(0, if depth == 0 { 4 } else { 9 }) {
        0..=3 => u.pick(commands),
        4 => wrap(u.pick(DRESSINGS), &u.pick(commands)),
        5..=7 => [inner(u), inner(u)].join(u.pick(&[" && ", " || ", "; ", " | ", "\n"])),
        8 => wrap(u.pick(COMPOUNDS), &inner(u)),
        _ => wrap(u.pick(CONSTRUCTS), &inner(u)),
    }
}

/// A line that still runs `command`, as it is written.
pub fn compound(u: &mut Unstructured, command: &str) -> String {
    let innermost = if u.one_in(12) { wrap("echo `{}`", command) } else { command.into() };
    u.many(1, 3, |u| u.pick(COMPOUNDS)).iter().fold(innermost, |line, form| wrap(form, &line))
}

/// Whether `line` is plain words with single spaces, which every shell parser reads alike.
pub fn is_simple(line: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-./".contains(c);
    line.starts_with(|c: char| c.is_ascii_alphabetic())
        && line.split(' ').all(|word| !word.is_empty() && word.chars().all(is_plain))
}
