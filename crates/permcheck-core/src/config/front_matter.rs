//! The YAML block at the top of a Markdown agent.

use std::collections::HashMap;
use std::sync::Arc;

use saphyr_parser::{Event, Parser, ScalarStyle, Span, StrInput};

use super::tree::{Error, Map, Node, Value};
use super::{Diagnostic, Note};
use crate::limits::{NESTING, YAML_VALUES};
use crate::rules::Origin;

/// The keys of the front matter. A file without one has none.
pub fn parse(file: &Arc<str>, text: &str, notes: &mut Vec<Note>) -> Result<Map, Error> {
    if text.starts_with("---\r") && !text.starts_with("---\r\n") {
        let message = "the host skips this front matter, since its lines end in a lone CR";
        notes.push(Note::new("skipped-file", &Origin { file: file.clone(), line: 1 }, message));
    }
    let Some(yaml) = block(text) else { return Ok(Map::new()) };
    let yaml = &without_tab_indents(yaml);
    match Reader::read(file, yaml) {
        Err(Error::Syntax(first)) => {
            Reader::read(file, &quote_colons(yaml)).map_err(|_| Error::Syntax(first))
        }
        result => result,
    }
}

/// From the end of the opening line, so that line numbers are the file's.
fn block(text: &str) -> Option<&str> {
    let rest = text.strip_prefix("---").filter(|rest| !rest.starts_with('-'))?;
    let rest = &rest[rest.find('\n').unwrap_or(rest.len())..];
    Some(&rest[..rest.find("\n---").unwrap_or(rest.len())])
}

/// To the host, a line that starts with a tab is not indented at all.
fn without_tab_indents(yaml: &str) -> String {
    let lines = yaml.split_inclusive('\n');
    lines
        .map(|line| {
            line.strip_prefix('\t').map_or(line, |rest| rest.trim_start_matches([' ', '\t']))
        })
        .collect()
}

/// Whether the host's second attempt is at the very text of its first.
pub fn is_retried_unchanged(text: &str) -> bool {
    block(text).is_some_and(|yaml| quote_colons(yaml).trim_end() == yaml.trim_end())
}

/// The host's second attempt: it takes a top-level value with a colon in it as text.
fn quote_colons(yaml: &str) -> String {
    let is_word = |key: &str| key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let quote = |line: &str| match line.split_once(':').map(|(k, v)| (k.trim_end(), v.trim())) {
        Some((key, value))
            if is_word(key) && value.contains(':') && !value.starts_with(['"', '\'']) =>
        {
            format!("{key}: '{}'\n", value.replace('\'', "''"))
        }
        _ => format!("{line}\n"),
    };
    yaml.lines().map(quote).collect()
}

struct Reader<'a> {
    file: &'a Arc<str>,
    parser: Parser<'a, StrInput<'a>>,
    /// Each anchored value, with the number of values in it.
    anchors: HashMap<usize, (Node, usize)>,
    values: usize,
}

impl<'a> Reader<'a> {
    fn read(file: &'a Arc<str>, yaml: &'a str) -> Result<Map, Error> {
        let parser = Parser::new_from_str(yaml);
        let mut reader = Reader { file, parser, anchors: HashMap::new(), values: 0 };
        let mut keys = Map::new();
        loop {
            match reader.next()? {
                (Event::StreamEnd, _) => return Ok(keys),
                (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd, _) => {}
                event => {
                    if let Value::Map(map) = reader.node(event, 0)?.value {
                        keys = map;
                    }
                }
            }
        }
    }

    fn next(&mut self) -> Result<(Event<'a>, Span), Error> {
        let event = self.parser.next_event().expect("no event is read after the end of the stream");
        event.map_err(|error| {
            let diagnostic = Diagnostic::at(self.file, error.marker().line(), error.info());
            if error.info().contains("recursion limit") {
                Error::Limit(Diagnostic::new(&diagnostic.origin, too_deep()))
            } else {
                Error::Syntax(diagnostic)
            }
        })
    }

    fn node(&mut self, (event, span): (Event<'a>, Span), depth: usize) -> Result<Node, Error> {
        let origin = Origin { file: self.file.clone(), line: span.start.line() };
        if depth > NESTING {
            return Err(Error::Limit(Diagnostic::new(&origin, too_deep())));
        }
        let values_before = self.values;
        self.count(1, &origin)?;
        let (value, anchor) = match event {
            Event::Scalar(text, ScalarStyle::Plain, anchor, None) => (plain_scalar(&text), anchor),
            Event::Scalar(text, _, anchor, _) => (Value::Text(text.into_owned()), anchor),
            Event::SequenceStart(anchor, _) => (Value::List(self.list(depth + 1)?), anchor),
            Event::MappingStart(anchor, _) => (Value::Map(self.map(depth + 1)?), anchor),
            Event::Alias(anchor) => {
                let Some((node, values)) = self.anchors.get(&anchor).cloned() else {
                    return Err(Error::Syntax(Diagnostic::new(
                        &origin,
                        "an alias contains itself",
                    )));
                };
                if depth + height(&node) > NESTING {
                    return Err(Error::Limit(Diagnostic::new(&origin, too_deep())));
                }
                self.count(values, &origin)?;
                (node.value, 0)
            }
            _ => (Value::Null, 0),
        };
        let node = Node { value, origin };
        if anchor != 0 {
            self.anchors.insert(anchor, (node.clone(), self.values - values_before));
        }
        Ok(node)
    }

    fn count(&mut self, values: usize, origin: &Origin) -> Result<(), Error> {
        self.values += values;
        if self.values > YAML_VALUES {
            let message = format!("more than {YAML_VALUES} values, with aliases expanded");
            return Err(Error::Limit(Diagnostic::new(origin, message)));
        }
        Ok(())
    }

    fn list(&mut self, depth: usize) -> Result<Vec<Node>, Error> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd, _) => return Ok(items),
                event => items.push(self.node(event, depth)?),
            }
        }
    }

    fn map(&mut self, depth: usize) -> Result<Map, Error> {
        let mut map = Map::new();
        let mut written = std::collections::HashSet::new();
        loop {
            let (event, span) = self.next()?;
            let key = match &event {
                Event::MappingEnd => return Ok(map),
                Event::Scalar(key, ..) => Some(key.to_string()),
                _ => None,
            };
            let key_node = self.node((event, span), depth)?;
            let key = key.or_else(|| key_node.as_text().map(str::to_owned)).unwrap_or_default();
            let event = self.next()?;
            let node = key_node.with(self.node(event, depth)?.value);
            if key == "<<" {
                for source in std::iter::once(&node).chain(node.items()) {
                    for (key, node) in source.entries() {
                        map.entry(key.clone()).or_insert_with(|| node.clone());
                    }
                }
            } else if written.insert(key.clone()) {
                map.insert(key, node);
            } else {
                let message = format!("the key {key:?} is repeated");
                return Err(Error::Syntax(Diagnostic::new(&node.origin, message)));
            }
        }
    }
}

fn too_deep() -> String {
    format!("nested deeper than {NESTING} levels")
}

fn height(node: &Node) -> usize {
    let children = node.items().iter().chain(node.entries().map(|(_, child)| child));
    children.map(|child| height(child) + 1).max().unwrap_or(0)
}

fn plain_scalar(text: &str) -> Value {
    let number = text.parse().ok().filter(|_| text.contains(|c: char| c.is_ascii_digit()));
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" => Value::Bool(true),
        "false" | "False" | "FALSE" => Value::Bool(false),
        _ => number.map_or_else(|| Value::Text(text.into()), Value::Number),
    }
}
