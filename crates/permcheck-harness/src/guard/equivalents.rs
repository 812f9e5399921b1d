//! Other flags and paths that mean the same to a program.

use super::command::Shape;
use super::{Command, data};

/// Programs whose last argument is a file.
const TAKE_FILES: &[&str] = &["cat", "rm", "shred", "head", "tail", "chmod", "chown", "truncate"];

/// Programs that take their flags anywhere among their arguments.
const MOVE_FLAGS: &[&str] = &["git", "rm", "kubectl", "npm"];

/// Other ways to write a pipe.
const PIPES: [&str; 4] = ["|", " |\n", " \\\n  | ", " | cat | "];

/// Flags that take no value in any of those programs.
const SWITCHES: &[&str] = &["-rf", "-r", "--force", "--hard", "--all", "--no-verify", "--amend"];

/// Commands that do what `command` does, each with one flag, path, pipe or program written otherwise.
pub fn equivalents(command: &Command) -> Vec<String> {
    let mut lines = if command.is_simple() { from_table(command) } else { Vec::new() };
    if command.shape == Shape::Words {
        lines.extend(with_other_paths(command).into_iter().chain(with_flag_last(command)));
    }
    // Without quotes, a bar between spaces can only be a pipe.
    let text = command.text();
    if command.shape == Shape::Line && text.contains(" | ") && !text.contains(['"', '\'', '\\']) {
        lines.extend(PIPES.map(|pipe| text.replacen(" | ", pipe, 1)));
    }
    lines
}

fn from_table(command: &Command) -> Vec<String> {
    let padded = format!(" {} ", command.text());
    let last = command.text().rsplit(' ').next().unwrap_or_default();
    let mut lines = Vec::new();
    for (program, row) in data::entries(include_str!("../../corpus/guard/equivalents.txt")) {
        let fits = command.shape == Shape::Words || !row.contains("{last}");
        let texts: Vec<_> =
            row.split(" | ").map(|text| format!(" {} ", text.replace("{last}", last))).collect();
        let written =
            texts.iter().filter(|text| padded.contains(*text)).max_by_key(|text| text.len());
        if let Some(written) =
            written.filter(|_| fits && padded.starts_with(&format!(" {program} ")))
        {
            let others = texts.iter().filter(|text| *text != written);
            lines.extend(others.map(|other| padded.replacen(written, other, 1).trim().to_owned()));
        }
    }
    lines
}

fn with_other_paths(command: &Command) -> Vec<String> {
    let Some((most, file)) = command.text().rsplit_once(' ') else { return Vec::new() };
    if !TAKE_FILES.contains(&command.name_and_args().0)
        || file.starts_with('-')
        || file.ends_with(['.', '/'])
    {
        return Vec::new();
    }
    let (folder, name) = file.rsplit_once('/').unwrap_or((".", file));
    let paths = [format!("{folder}/./{name}"), format!("{folder}//{name}"), format!("-- {file}")];
    let absolute = (!file.starts_with('/')).then(|| format!("\"$PWD/{file}\""));
    paths.into_iter().chain(absolute).map(|path| format!("{most} {path}")).collect()
}

fn with_flag_last(command: &Command) -> Option<String> {
    let mut words = Vec::from_iter(command.text().split(' '));
    let flag = words.remove(words.iter().position(|word| SWITCHES.contains(word))?);
    let moved = format!("{} {flag}", words.join(" "));
    let may_move = MOVE_FLAGS.contains(&words[0]) && !words.contains(&"--");
    (may_move && moved != command.text()).then_some(moved)
}
