//! GitHub-flavoured Markdown, for a job summary or a comment.

use std::fmt::Display;

use indexmap::IndexMap;

use super::text::Plain;
use super::{Outcome, Report, markup};

/// The room for accounts of cases. GitHub refuses a comment of more than 65,536 characters.
const ACCOUNT_BYTES: usize = 40_000;

impl Report {
    pub fn markdown(&self) -> String {
        let mut page = format!("## permcheck: {}\n\n", self.verdict());
        page += &format!("| Target | {} |\n", Outcome::ALL.map(Outcome::name).join(" | "));
        page += &format!("|---|{}\n", "--:|".repeat(Outcome::ALL.len()));
        let titles: Vec<_> = self.titles().iter().map(escape).collect();
        for (subject, title) in titles.iter().enumerate() {
            let counts =
                Outcome::ALL.map(|outcome| self.summary_of(subject).get(outcome).to_string());
            page += &format!("| {title} | {} |\n", counts.join(" | "));
        }
        let (mut room, mut left_out) = (ACCOUNT_BYTES, 0);
        for (position, (subject, title)) in self.subjects.iter().zip(&titles).enumerate() {
            let notes = subject.notes();
            let mut section: String =
                notes.map(|note| format!("\nNote: {}\n", escape(note))).collect();
            section += &self.broken_requirements(position);
            let mut troubles = self.troubles(position);
            troubles.sort_by_key(|(result, _)| !result.outcome.fails_the_run(self.strict));
            for (result, title) in troubles {
                let account = format!(
                    "\n<details><summary><b>{}</b> <code>{}</code></summary>\n\n{}\n</details>\n",
                    result.outcome.name(),
                    markup::escape(title),
                    block(&self.account(result).join("\n"))
                );
                match room.checked_sub(account.len()) {
                    Some(left) => (room, section) = (left, section + &account),
                    None => left_out += 1,
                }
            }
            if !section.is_empty() {
                page += &format!("\n### {title}\n{section}");
            }
        }
        if left_out > 0 {
            page += &format!("\n{left_out} more did not fit here. The other formats show them.\n");
        }
        if !self.deviations.is_empty() {
            page += "\n### Known deviations from the documents\n\n";
            for deviation in &self.deviations {
                page += &format!("- `{deviation}`: {}\n", deviation.summary());
            }
        }
        page + &format!("\n{}\n", escape(self.versions()))
    }

    /// A table of the requirements that a subject's failures name, if there are any.
    fn broken_requirements(&self, subject: usize) -> String {
        let mut counts = IndexMap::<_, usize>::new();
        let failures = self.results_of(subject).filter(|result| result.outcome == Outcome::Fail);
        for id in failures.flat_map(|result| &result.requirements) {
            *counts.entry(id).or_default() += 1;
        }
        let rows = counts.iter().map(|(id, count)| {
            format!("| {} | {count} | {} |\n", code_cell(id), prose_cell(self.statement(id)))
        });
        let head = "\n| Requirement | Failed cases | Statement |\n|---|--:|---|\n";
        if counts.is_empty() { String::new() } else { head.to_owned() + &rows.collect::<String>() }
    }
}

/// Text that stays text in a paragraph, a heading or a table cell.
pub fn escape(text: impl Display) -> String {
    let mut escaped = String::new();
    for c in Plain(text).to_string().chars() {
        match c {
            '<' => escaped.push_str("&lt;"),
            '&' => escaped.push_str("&amp;"),
            '\\' | '`' | '*' | '_' | '[' | ']' | '>' | '#' | '|' | '~' | '$' => {
                escaped.extend(['\\', c])
            }
            _ => escaped.push(c),
        }
    }
    // GitHub finds links and mentions after it has undone escapes, but never across a comment.
    escaped.replace("://", ":<!---->//").replace("www.", "www<!---->.").replace('@', "@<!---->")
}

/// A sentence for a table cell, with no markup but its code spans.
pub fn prose_cell(text: &str) -> String {
    let part = |(n, part)| if n % 2 == 1 { code_cell(part) } else { escape(part) };
    let is_balanced = text.matches('`').count().is_multiple_of(2) && !text.contains("``");
    if is_balanced { text.split('`').enumerate().map(part).collect() } else { escape(text) }
}

/// A code span for a table cell. Elsewhere, a `|` in it would show with a backslash.
pub fn code_cell(text: impl Display) -> String {
    code(text).replace('|', "\\|")
}

/// A code span.
pub fn code(text: impl Display) -> String {
    let text = Plain(text).to_string();
    let ticks = ticks_around(&text, 1);
    let needs_space = text.is_empty() || text.starts_with(['`', ' ']) || text.ends_with(['`', ' ']);
    let space = if needs_space { " " } else { "" };
    format!("{ticks}{space}{text}{space}{ticks}")
}

/// A fenced block, with its final newline.
pub fn block(text: &str) -> String {
    let lines: String = text.lines().map(|line| format!("{}\n", Plain(line))).collect();
    let fence = ticks_around(&lines, 3);
    format!("{fence}text\n{lines}{fence}\n")
}

/// More backticks than any run of them in `text`.
fn ticks_around(text: &str, at_least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(at_least.max(longest + 1))
}
