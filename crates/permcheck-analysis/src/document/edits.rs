//! Changes to a document that leave every other byte of it as it is.

use super::{Document, Item, Span};

pub struct Edits<'d> {
    pub document: &'d Document,
    splices: Vec<(Span, String)>,
}

impl<'d> Edits<'d> {
    pub fn new(document: &'d Document) -> Edits<'d> {
        Edits { document, splices: Vec::new() }
    }

    pub fn replace(&mut self, span: Span, text: impl Into<String>) {
        self.splices.push((span, text.into()));
    }

    fn insert(&mut self, at: usize, text: impl Into<String>) {
        self.replace(at..at, text);
    }

    /// The new text, unless two changes overlap.
    pub fn finish(mut self) -> Option<String> {
        self.splices.sort_by_key(|(span, _)| (span.start, span.end));
        let (mut text, mut done) = (String::new(), 0);
        for (span, new) in &self.splices {
            text += self.document.text.get(done..span.start)?;
            text += new;
            done = span.end;
        }
        Some(text + &self.document.text[done..])
    }

    /// Puts a copy of `item` before it, in which `part` has the text `new`.
    pub fn add_copy(&mut self, container: &Item, item: &Item, part: &Span, new: &str) {
        let document = self.document;
        let comma = if document.has_brackets(container) { "," } else { "" };
        let (start, gap) = match document.own_lines(item) {
            Some(lines) => (lines.start, document.line_end()),
            None => (item.span.start, " "),
        };
        let (before, after) = (&document.text[start..part.start], part.end..item.span.end);
        self.insert(start, [before, new, document.slice(&after), comma, gap].concat());
    }

    /// Moves earlier siblings of `anchor` behind it, each with its comments.
    pub fn move_after(&mut self, container: &Item, items: &[&Item], anchor: &Item) {
        let document = self.document;
        let lines: Option<Vec<_>> = items.iter().map(|item| document.own_lines(item)).collect();
        let (Some(lines), Some(anchor_lines)) = (lines, document.own_lines(anchor)) else {
            return items.iter().for_each(|item| self.move_inline(item, anchor));
        };
        let lacks_comma =
            document.has_brackets(container) && document.comma_after(anchor).is_none();
        if lacks_comma {
            self.insert(anchor.span.end, ",");
        }
        for (position, (item, lines)) in items.iter().zip(lines).enumerate() {
            let span = self.start_of_comments_above(lines.start)..lines.end;
            let mut text = document.slice(&span).to_owned();
            let is_new_last = lacks_comma && position + 1 == items.len();
            if let Some(comma) = document.comma_after(item).filter(|_| is_new_last) {
                text.remove(comma.start - span.start);
            }
            self.replace(span, "");
            self.insert(anchor_lines.end, text);
        }
    }

    fn move_inline(&mut self, item: &Item, anchor: &Item) {
        self.remove_with_comma(item);
        self.insert(anchor.span.end, format!(", {}", self.document.slice(&item.span)));
    }

    fn start_of_comments_above(&self, mut start: usize) -> usize {
        let document = self.document;
        while let [.., comment] = document.comments_in(&(0..start))
            && document.next_line(comment.end) == start
            && document.text[comment.end..start].trim().is_empty()
            && document.text[document.line_start(comment.start)..comment.start].trim().is_empty()
        {
            start = document.line_start(comment.start);
        }
        start
    }

    fn remove_with_comma(&mut self, item: &Item) {
        let document = self.document;
        let is_uncommented =
            |lines: &Span| document.comments_in(&(item.span.end..lines.end)).is_empty();
        if let Some(lines) = document.own_lines(item).filter(is_uncommented) {
            return self.replace(lines, "");
        }
        self.replace(item.span.clone(), "");
        if let Some(comma) = document.comma_after(item) {
            let space = usize::from(document.text[comma.end..].starts_with(' '));
            self.replace(comma.start..comma.end + space, "");
        }
    }

    /// Removes `removed` from a map, and gives it `added` as its first members.
    pub fn change_members(&mut self, map: &Item, removed: &[&Item], added: &[String]) {
        let document = self.document;
        removed.iter().for_each(|item| self.remove_with_comma(item));
        let is_kept = |item: &&Item| removed.iter().all(|gone| gone.span != item.span);
        let last_kept = map.children().iter().rfind(is_kept);
        let had_final_comma = map.children().last().and_then(|last| document.comma_after(last));
        if let Some(comma) = last_kept.and_then(|kept| document.comma_after(kept))
            && had_final_comma.is_none()
        {
            self.replace(comma, "");
        }
        if !added.is_empty() {
            self.add_first(map, added, last_kept);
        }
    }

    fn add_first(&mut self, map: &Item, added: &[String], last_kept: Option<&Item>) {
        let (document, start) = (self.document, map.value_span.start);
        let line_end = document.line_end();
        if !document.has_brackets(map) {
            return self.insert(start, added.join(line_end) + line_end);
        }
        let new_line = format!("{line_end}{}", self.indent_within(map));
        let mut text = format!("{new_line}{}", added.join(&format!(",{new_line}")));
        if last_kept.is_some() {
            text.push(',');
        } else if !document.slice(&map.value_span).contains('\n') {
            text += &format!("{line_end}{}", document.indent_at(start));
        }
        // By custom `$schema` comes first.
        let schema = map.children().first().filter(|first| first.name() == "$schema");
        let comma = schema
            .filter(|schema| last_kept.is_some_and(|last| last.span != schema.span))
            .and_then(|schema| document.comma_after(schema));
        self.insert(comma.map_or(start + 1, |comma| comma.end), text);
    }

    /// What the members of `map` are indented by, or would be on lines of their own.
    pub fn indent_within(&self, map: &Item) -> String {
        let document = self.document;
        let first = map.children().first().filter(|first| {
            document.line_of(first.span.start) > document.line_of(map.value_span.start)
        });
        match first {
            _ if !document.has_brackets(map) => String::new(),
            Some(first) => document.indent_at(first.span.start).into(),
            None => [document.indent_at(map.value_span.start), document.indent_unit()].concat(),
        }
    }
}
