//! Other flags and paths that mean the same to a program.

use super::command::Shape;
use super::{Command, data};

/// Programs whose last argument is a file.
const TAKE_FILES: &[&str] = &["cat", "rm", "shred", "head", "tail", "chmod", "chown", "truncate"];

/// Commands that do what `command` does, each with one flag or path written otherwise.
pub fn equivalents(command: &Command) -> Vec<String> {
    if !command.is_simple() {
        return Vec::new();
    }
    let padded = format!(" {} ", command.text());
    let mut lines = Vec::new();
    for (program, row) in data::entries(include_str!("../../corpus/guard/equivalents.txt")) {
        let texts: Vec<_> = row.split(" | ").map(|text| format!(" {text} ")).collect();
        let written =
            texts.iter().filter(|text| padded.contains(*text)).max_by_key(|text| text.len());
        if let Some(written) = written.filter(|_| padded.starts_with(&format!(" {program} "))) {
            let others = texts.iter().filter(|text| *text != written);
            lines.extend(others.map(|other| padded.replacen(written, other, 1).trim().to_owned()));
        }
    }
    if let Some((most, file)) = command.text().rsplit_once(' ')
        && command.shape == Shape::Words
        && TAKE_FILES.contains(&command.name_and_args().0)
        && !file.starts_with('-')
        && !file.ends_with(['.', '/'])
    {
        let (folder, name) = file.rsplit_once('/').unwrap_or((".", file));
        lines.extend(["/./", "//"].map(|gap| format!("{most} {folder}{gap}{name}")));
        lines.push(format!("{most} -- {file}"));
    }
    lines
}
