//! Front matter, as items.
//!
//! Each top-level key is parsed by itself, since the host accepts a description with a colon in it
//! and YAML does not.

use permcheck_core::limits::NESTING;
use saphyr_parser::{Event, Parser, ScalarStyle, StrInput};

use super::{Item, Scalar, Span, Value};

/// The root and the comments.
pub fn parse(text: &str) -> Option<(Item, Vec<Span>)> {
    let start = text.find('\n')? + 1;
    let end = text[start - 1..].find("\n---").map_or(text.len(), |at| start + at);
    let (mut members, mut comments) = (Vec::new(), Vec::new());
    for block in blocks(text, start..end) {
        let mut reader = Reader::new(text, &block);
        let member = reader.only_member().or_else(|| unparsed(text, &block))?;
        members.push(Item { span: block.clone(), ..member });
        comments.extend(comments_between(text, &block, &reader.scalars));
    }
    Some((Item::bare(Value::Map(members), start..end), comments))
}

/// The lines of each top-level key, without the blank lines and comments that follow them.
fn blocks(text: &str, matter: Span) -> Vec<Span> {
    let (mut blocks, mut start) = (Vec::<Span>::new(), matter.start);
    for line in text[matter].split_inclusive('\n') {
        let end = start + line.trim_end().len();
        match blocks.last_mut() {
            _ if end == start || line.starts_with('#') => {}
            Some(block) if line.starts_with([' ', '\t', '-', '}', ']']) => block.end = end,
            None if line.trim_start().starts_with('#') => {}
            _ => blocks.push(start..end),
        }
        start += line.len();
    }
    blocks
}

fn unparsed(text: &str, block: &Span) -> Option<Item> {
    let (key, _) = text[block.clone()].split_once(':')?;
    let key = Scalar { text: key.trim().into(), span: block.start..block.start + key.len() };
    Some(Item::bare(Value::Unparsed, key.span.end + 1..block.end).under(key))
}

fn comments_between(text: &str, block: &Span, scalars: &[Span]) -> Vec<Span> {
    let (mut comments, mut from) = (Vec::new(), block.start);
    for scalar in scalars.iter().cloned().chain(std::iter::once(block.end..block.end)) {
        while let Some(at) = text.get(from..scalar.start).and_then(|gap| gap.find('#')) {
            let line = text[from + at..].lines().next().unwrap_or_default().trim_end();
            comments.push(from + at..from + at + line.len());
            from += at + line.len();
        }
        from = from.max(scalar.end);
    }
    comments
}

struct Reader<'t> {
    text: &'t str,
    parser: Parser<'t, StrInput<'t>>,
    /// Where each character of the block is in the text. The parser counts characters.
    offsets: Vec<usize>,
    scalars: Vec<Span>,
}

impl<'t> Reader<'t> {
    fn new(text: &'t str, block: &Span) -> Reader<'t> {
        let source = &text[block.clone()];
        let offsets = source.char_indices().map(|(at, _)| block.start + at).chain([block.end]);
        let parser = Parser::new_from_str(source);
        Reader { text, parser, offsets: offsets.collect(), scalars: Vec::new() }
    }

    fn only_member(&mut self) -> Option<Item> {
        let mut event = self.next()?;
        while matches!(event.0, Event::StreamStart | Event::DocumentStart(_)) {
            event = self.next()?;
        }
        let Value::Map(mut members) = self.item(event, 0)?.value else { return None };
        members.pop().filter(|_| members.is_empty())
    }

    fn next(&mut self) -> Option<(Event<'t>, Span)> {
        let (event, span) = self.parser.next_event()?.ok()?;
        let offset = |index: usize| self.offsets[index.min(self.offsets.len() - 1)];
        Some((event, offset(span.start.index())..offset(span.end.index())))
    }

    fn item(&mut self, (event, span): (Event<'t>, Span), depth: usize) -> Option<Item> {
        match event {
            _ if depth > NESTING => None,
            Event::Scalar(text, style, ..) => Some(self.scalar(&text, style, span)),
            Event::MappingStart(..) => self.collection(span.start, true, depth),
            Event::SequenceStart(..) => self.collection(span.start, false, depth),
            _ => Some(Item::bare(Value::Other, span)),
        }
    }

    fn scalar(&mut self, text: &str, style: ScalarStyle, mut span: Span) -> Item {
        if let Some(length) = quoted_length(&self.text[span.clone()]) {
            span.end = span.start + length;
        }
        self.scalars.push(span.clone());
        let value = match (text, style) {
            ("true" | "True" | "TRUE", ScalarStyle::Plain) => Value::Bool(true),
            ("false" | "False" | "FALSE", ScalarStyle::Plain) => Value::Bool(false),
            _ => Value::Text(text.into()),
        };
        Item::bare(value, span)
    }

    fn collection(&mut self, start: usize, is_map: bool, depth: usize) -> Option<Item> {
        let mut items = Vec::new();
        let closer = loop {
            let event = self.next()?;
            if matches!(event.0, Event::MappingEnd | Event::SequenceEnd) {
                break event.1.start;
            }
            let item = self.item(event, depth + 1)?;
            if is_map {
                let text = item.text().unwrap_or(&self.text[item.span.clone()]).into();
                let value = self.next()?;
                items.push(self.item(value, depth + 1)?.under(Scalar { text, span: item.span }));
            } else {
                items.push(item);
            }
        };
        let span = match self.text[start..].starts_with(['{', '[']) {
            true => start..closer + 1,
            false => items.first()?.span.start..items.last()?.span.end,
        };
        self.text.get(span.clone())?;
        Some(Item::bare(if is_map { Value::Map(items) } else { Value::List(items) }, span))
    }
}

/// The length of the quoted scalar that `text` starts with. The parser's span may take in a comment.
fn quoted_length(text: &str) -> Option<usize> {
    let quote = text.bytes().next().filter(|first| matches!(first, b'"' | b'\''))?;
    let mut at = 1;
    loop {
        match (quote, text.as_bytes().get(at..)?) {
            (b'"', [b'\\', ..]) | (b'\'', [b'\'', b'\'', ..]) => at += 2,
            (_, [next, ..]) if *next == quote => return Some(at + 1),
            _ => at += 1,
        }
    }
}
