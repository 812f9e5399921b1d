//! A config or an agent's front matter with the position of every part, so that it can be edited.

mod edits;
mod json;
mod rules;
mod yaml;

use std::ops::Range;

pub use edits::Edits;
pub use rules::{WrittenRule, find};

pub type Span = Range<usize>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    Json,
    Yaml,
}

pub struct Document {
    pub text: String,
    pub syntax: Syntax,
    pub root: Item,
    /// In the order of the text, each with its `//`, `/*` or `#`.
    comments: Vec<Span>,
    line_starts: Vec<usize>,
}

/// A member of a map, or an element of a list.
pub struct Item {
    pub key: Option<Scalar>,
    pub value: Value,
    /// From its key to the end of its value.
    pub span: Span,
    pub value_span: Span,
}

pub struct Scalar {
    pub text: String,
    /// With its quotes.
    pub span: Span,
}

pub enum Value {
    Text(String),
    Bool(bool),
    Map(Vec<Item>),
    List(Vec<Item>),
    Other,
    /// YAML that can be read only as the host's second attempt reads it.
    Unparsed,
}

impl Item {
    fn bare(value: Value, span: Span) -> Item {
        Item { key: None, value, value_span: span.clone(), span }
    }

    fn under(self, key: Scalar) -> Item {
        Item { span: key.span.start..self.span.end.max(key.span.end), key: Some(key), ..self }
    }

    pub fn name(&self) -> &str {
        self.key.as_ref().map_or("", |key| &key.text)
    }

    pub fn children(&self) -> &[Item] {
        match &self.value {
            Value::Map(items) | Value::List(items) => items,
            _ => &[],
        }
    }

    /// The member that counts, which is the last if its key is repeated.
    pub fn get(&self, key: &str) -> Option<&Item> {
        self.children().iter().rfind(|item| item.name() == key)
    }

    pub fn text(&self) -> Option<&str> {
        if let Value::Text(text) = &self.value { Some(text) } else { None }
    }

    pub fn is_list(&self) -> bool {
        matches!(self.value, Value::List(_))
    }

    pub fn is_map(&self) -> bool {
        matches!(self.value, Value::Map(_))
    }
}

/// `text` in double quotes, as both JSON and YAML read it.
pub fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

impl Document {
    /// `None` for a text that is neither a JSON object nor starts with front matter.
    pub fn parse(text: String) -> Option<Document> {
        let syntax = if text.starts_with("---") { Syntax::Yaml } else { Syntax::Json };
        let (root, comments) = match syntax {
            Syntax::Json => json::parse(&text)?,
            Syntax::Yaml => yaml::parse(&text)?,
        };
        let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1));
        let line_starts = line_starts.collect();
        root.is_map().then_some(Document { text, syntax, root, comments, line_starts })
    }

    pub fn slice(&self, span: &Span) -> &str {
        &self.text[span.clone()]
    }

    /// The number of the line that holds `offset`, from 1.
    pub fn line_of(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|&start| start <= offset)
    }

    pub fn line_start(&self, offset: usize) -> usize {
        self.line_starts[self.line_of(offset) - 1]
    }

    /// Where the line after that of `offset` starts.
    fn next_line(&self, offset: usize) -> usize {
        self.line_starts.get(self.line_of(offset)).copied().unwrap_or(self.text.len())
    }

    /// The blanks at the start of the line that holds `offset`.
    pub fn indent_at(&self, offset: usize) -> &str {
        let line = &self.text[self.line_start(offset)..];
        &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
    }

    /// What one level of nesting is indented by.
    pub fn indent_unit(&self) -> &str {
        let first = self.root.children().first().map(|item| self.indent_at(item.span.start));
        first.filter(|indent| !indent.is_empty()).unwrap_or("  ")
    }

    pub fn line_end(&self) -> &'static str {
        if self.text[..self.next_line(0)].ends_with("\r\n") { "\r\n" } else { "\n" }
    }

    pub fn comments_in(&self, span: &Span) -> &[Span] {
        let first = self.comments.partition_point(|comment| comment.start < span.start);
        let last = self.comments.partition_point(|comment| comment.start < span.end);
        &self.comments[first..last.max(first)]
    }

    pub fn comment_mark(&self) -> &'static str {
        if self.syntax == Syntax::Json { "//" } else { "#" }
    }

    /// The position of the first character from `offset` on that is neither a space nor in a comment.
    fn next_token(&self, mut offset: usize) -> usize {
        loop {
            offset = self.text.len() - self.text[offset..].trim_start().len();
            match self.comments_in(&(offset..offset + 1)) {
                [comment] => offset = comment.end,
                _ => return offset,
            }
        }
    }

    fn comma_after(&self, item: &Item) -> Option<Span> {
        let next = self.next_token(item.span.end);
        self.text[next..].starts_with(',').then_some(next..next + 1)
    }

    /// Whether the children of `container` stand in brackets, with commas between them.
    fn has_brackets(&self, container: &Item) -> bool {
        self.slice(&container.value_span).starts_with(['{', '['])
    }

    /// The lines of `item`, if they hold nothing else but its comma and comments.
    fn own_lines(&self, item: &Item) -> Option<Span> {
        let lines = self.line_start(item.span.start)..self.next_line(item.span.end);
        let before = self.text[lines.start..item.span.start].trim();
        let end = self.comma_after(item).map_or(item.span.end, |comma| comma.end);
        let comments = self.comments_in(&(item.span.end..lines.end));
        let is_alone = (before.is_empty() || before == "-")
            && end < lines.end
            && self.next_token(end) >= lines.end
            && comments.iter().all(|comment| comment.end < lines.end);
        is_alone.then_some(lines)
    }
}
