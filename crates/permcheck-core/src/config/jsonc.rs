//! JSON with comments and trailing commas, and nothing looser: that is what the host accepts.

use std::sync::Arc;

use jsonc_parser::common::Ranged;
use jsonc_parser::errors::ParseErrorKind;
use jsonc_parser::{CollectOptions, ParseOptions, ast};

use super::Diagnostic;
use super::tree::{Error, Map, Node, Value};
use crate::limits::NESTING;
use crate::rules::Origin;

pub const OPTIONS: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

pub fn parse(file: &Arc<str>, text: &str) -> Result<Node, Error> {
    let parsed = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &OPTIONS).map_err(
        |error| {
            let message = format!("invalid JSON: {}", error.kind());
            let diagnostic = Diagnostic::at(file, error.line_display(), message);
            match error.kind() {
                ParseErrorKind::NestingDepthExceeded => Error::Limit(diagnostic),
                _ => Error::Syntax(diagnostic.traced_in(text)),
            }
        },
    )?;
    let value = parsed
        .value
        .ok_or_else(|| Error::Syntax(Diagnostic::at(file, 1, "invalid JSON: no value")))?;
    let newlines = memchr::memchr_iter(b'\n', text.as_bytes()).collect();
    Source { file, text, newlines }.node(value.start(), value, 0)
}

struct Source<'a> {
    file: &'a Arc<str>,
    text: &'a str,
    newlines: Vec<usize>,
}

impl Source<'_> {
    fn origin(&self, offset: usize) -> Origin {
        let line = self.newlines.partition_point(|&newline| newline < offset) + 1;
        Origin { file: self.file.clone(), line }
    }

    fn node(&self, offset: usize, value: ast::Value, depth: usize) -> Result<Node, Error> {
        let origin = self.origin(offset);
        if depth > NESTING {
            return Err(Error::Limit(Diagnostic::new(
                &origin,
                format!("nested deeper than {NESTING} levels"),
            )));
        }
        let value = match value {
            ast::Value::NullKeyword(_) => Value::Null,
            ast::Value::BooleanLit(literal) => Value::Bool(literal.value),
            ast::Value::NumberLit(number) => {
                Value::Number(number.value.parse().unwrap_or_default())
            }
            ast::Value::StringLit(literal) => {
                self.refuse_control_characters(&literal)?;
                Value::Text(literal.value.into_owned())
            }
            ast::Value::Array(array) => {
                let items = array.elements.into_iter();
                let items = items.map(|item| self.node(item.start(), item, depth + 1));
                Value::List(items.collect::<Result<_, _>>()?)
            }
            ast::Value::Object(object) => {
                let mut map = Map::with_capacity(object.properties.len());
                for property in object.properties {
                    self.refuse_control_characters(&property.name)?;
                    let node = self.node(property.start(), property.value, depth + 1)?;
                    // As in JavaScript, a repeated key keeps its first position and its last value.
                    map.insert(property.name.into_string(), node);
                }
                // In the host this key sets the object's prototype, and so is no entry.
                map.shift_remove("__proto__");
                Value::Map(map)
            }
        };
        Ok(Node { value, origin })
    }

    fn refuse_control_characters(&self, string: &impl Ranged) -> Result<(), Error> {
        if self.text[string.start()..string.end()].bytes().any(|byte| byte < b' ') {
            let message = "invalid JSON: a tab or line break inside a string must be escaped";
            return Err(Error::Syntax(Diagnostic::new(&self.origin(string.start()), message)));
        }
        Ok(())
    }
}
