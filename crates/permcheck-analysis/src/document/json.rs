//! JSON with comments, as items.

use jsonc_parser::ast;
use jsonc_parser::common::Ranged;
use jsonc_parser::tokens::Token;

use super::{Item, Scalar, Span, Value};
use crate::written;

/// The root and the comments.
pub fn parse(text: &str) -> Option<(Item, Vec<Span>)> {
    let mut scanner = jsonc_parser::Scanner::new(text, &Default::default());
    let mut comments = Vec::new();
    while let Some(token) = scanner.scan().ok()? {
        if matches!(token, Token::CommentLine(_) | Token::CommentBlock(_)) {
            let comment = text[scanner.token_start()..scanner.token_end()].trim_end();
            comments.push(scanner.token_start()..scanner.token_start() + comment.len());
        }
    }
    Some((item(written::json(text)?), comments))
}

fn item(value: ast::Value) -> Item {
    let span = value.start()..value.end();
    let value = match value {
        ast::Value::StringLit(literal) => Value::Text(literal.value.into_owned()),
        ast::Value::BooleanLit(literal) => Value::Bool(literal.value),
        ast::Value::Array(array) => Value::List(array.elements.into_iter().map(item).collect()),
        ast::Value::Object(object) => {
            Value::Map(object.properties.into_iter().map(member).collect())
        }
        ast::Value::NumberLit(_) | ast::Value::NullKeyword(_) => Value::Other,
    };
    Item::bare(value, span)
}

fn member(property: ast::ObjectProp) -> Item {
    let span = property.name.start()..property.name.end();
    item(property.value).under(Scalar { text: property.name.into_string(), span })
}
