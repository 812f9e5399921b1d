//! What the loader says that the host passes over.

use permcheck_core::Dialect;
use permcheck_core::config::Note;

use super::context::Context;
use super::{Finding, Severity};
use crate::document::{Document, Item};
use crate::written;

pub fn findings(cx: &Context) -> impl Iterator<Item = Finding> {
    // Those have a lint of their own, which also tells whether any call is the worse for it.
    let notes = cx.config.policy.notes.iter().filter(|note| note.code != "unknown-action");
    notes.map(|note| {
        let finding =
            Finding::at(note.code, &note.diagnostic.origin, note.diagnostic.message.clone());
        Finding { severity: severity(cx, note), ..finding }
    })
}

fn severity(cx: &Context, note: &Note) -> Severity {
    let origin = &note.diagnostic.origin;
    let text = || cx.config.text_of(&origin.file).unwrap_or_default();
    let loses_guard = match note.code {
        "missing-file" if cx.profile.dialect() == Dialect::V1 => return Severity::Note,
        "disabled-rules" => true,
        "dropped-agent" => !note.is_harmless,
        "skipped-file" if origin.file.ends_with(".md") => {
            written::front_matter(&text().replace("\r\n", "\n").replace('\r', "\n"))
                .any(mentions_guard)
        }
        "skipped-file" => mentions_guard(&text()),
        "dropped-rule" => Document::parse(text()).is_none_or(|document| {
            let rule = element_at(&document, &document.root, origin.line);
            let rule = rule.map_or("", |rule| document.slice(&rule.span));
            mentions_guard(rule) || !rule.contains("allow")
        }),
        _ => false,
    };
    if loses_guard { Severity::Error } else { Severity::Warning }
}

/// For text that the host cannot read, whether it may have been meant to stop something.
fn mentions_guard(text: &str) -> bool {
    text.split(|next: char| !next.is_alphabetic())
        .any(|word| matches!(word, "deny" | "ask" | "false"))
}

/// The only element of a list that takes in `line`.
fn element_at<'d>(document: &Document, item: &'d Item, line: usize) -> Option<&'d Item> {
    let lines =
        |child: &Item| document.line_of(child.span.start)..=document.line_of(child.span.end);
    let mut on_line = item.children().iter().filter(|child| lines(child).contains(&line));
    let child = on_line.next().filter(|_| on_line.next().is_none())?;
    if item.is_list() { Some(child) } else { element_at(document, child, line) }
}
