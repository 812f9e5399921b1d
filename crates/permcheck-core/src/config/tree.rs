//! A JSON or YAML value in which every part remembers where it was written.

use indexmap::IndexMap;

use super::Diagnostic;
use crate::rules::Origin;
use crate::{Deviation, Effect, Profile};

/// Why a text gave no tree.
pub enum Error {
    /// The host cannot read this either.
    Syntax(Diagnostic),
    Limit(Diagnostic),
}

impl From<Error> for Diagnostic {
    fn from(error: Error) -> Diagnostic {
        let (Error::Syntax(diagnostic) | Error::Limit(diagnostic)) = error;
        diagnostic
    }
}

#[derive(Clone, Debug)]
pub struct Node {
    pub value: Value,
    /// For the value of a key, the line of that key.
    pub origin: Origin,
}

#[derive(Clone, Debug)]
pub enum Value {
    Null,
    Bool(bool),
    Number(f64),
    Text(String),
    List(Vec<Node>),
    Map(Map),
}

pub type Map = IndexMap<String, Node>;

impl Node {
    pub fn get(&self, key: &str) -> Option<&Node> {
        self.as_map()?.get(key)
    }

    pub fn as_map(&self) -> Option<&Map> {
        if let Value::Map(map) = &self.value { Some(map) } else { None }
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Value::Text(text) = &self.value { Some(text) } else { None }
    }

    pub fn as_count(&self) -> Option<usize> {
        if let Value::Number(number) = self.value { Some(number as usize) } else { None }
    }

    /// Whether a deny, an ask or a switched-off tool stands anywhere in this value.
    pub fn holds_guard(&self) -> bool {
        let is_off = |(_, tool): (_, &Node)| matches!(tool.value, Value::Bool(false));
        matches!(self.as_text(), Some("deny" | "ask"))
            || self.get("tools").is_some_and(|tools| tools.entries().any(is_off))
            || self.items().iter().any(Node::holds_guard)
            || self.entries().any(|(_, node)| node.holds_guard())
    }

    pub fn items(&self) -> &[Node] {
        if let Value::List(items) = &self.value { items } else { &[] }
    }

    pub fn entries(&self) -> impl Iterator<Item = (&String, &Node)> {
        self.as_map().into_iter().flatten()
    }

    /// JavaScript lists the keys that are array indices first, in ascending order.
    pub fn entries_in_host_order(&self, profile: Profile) -> Vec<(&String, &Node)> {
        let mut entries: Vec<_> = self.entries().collect();
        if profile.has(Deviation::IntegerKeysFirst) {
            let index =
                |key: &String| key.parse::<u32>().ok().filter(|index| index.to_string() == *key);
            entries.sort_by_key(|(key, _)| index(key).unwrap_or(u32::MAX));
        }
        entries
    }

    /// This value as an effect, where it stands under `key`.
    pub fn effect(&self, key: &str) -> Result<Effect, Diagnostic> {
        let effect = self.as_text().and_then(|word| word.parse().ok());
        effect.ok_or_else(|| self.mismatch(key, "\"allow\", \"ask\" or \"deny\""))
    }

    pub fn is_list(&self) -> bool {
        matches!(self.value, Value::List(_))
    }

    pub fn is_true(&self) -> bool {
        matches!(self.value, Value::Bool(true))
    }

    /// Another value at the same place.
    pub fn with(&self, value: Value) -> Node {
        Node { value, origin: self.origin.clone() }
    }

    /// The error for finding this value under `key`, where `wanted` must stand.
    pub fn mismatch(&self, key: &str, wanted: &str) -> Diagnostic {
        let found = match &self.value {
            Value::Null => "null".into(),
            Value::Bool(value) => value.to_string(),
            Value::Number(_) => "a number".into(),
            Value::Text(text) => format!("{:?}", text.chars().take(40).collect::<String>()),
            Value::List(_) => "a list".into(),
            Value::Map(_) => "an object".into(),
        };
        Diagnostic::new(&self.origin, format!("`{key}` must be {wanted}, found {found}"))
    }
}

/// Merges `later` into `map`: maps merge key by key, and anything else is replaced.
/// A key that both have moves to the end, unless `keep_position` is set.
pub fn merge(map: &mut Map, later: Map, keep_position: bool) {
    for (key, node) in later {
        let (position, earlier) = map.insert_full(key, node);
        if let Some(Node { value: Value::Map(mut earlier), .. }) = earlier
            && let Value::Map(later) = &mut map[position].value
        {
            merge(&mut earlier, std::mem::take(later), keep_position);
            *later = earlier;
        }
        if !keep_position {
            map.move_index(position, map.len() - 1);
        }
    }
}
