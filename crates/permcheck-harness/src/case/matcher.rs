//! When an observed value is the wanted one.

use permcheck_core::Profile;
use permcheck_core::rules::Pattern;
use serde::{Deserialize, Serialize};
use serde_json::{Number, Value, json};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "Value", into = "Value")]
pub enum Matcher {
    /// A text, a number, a truth value or null.
    Equal(Value),
    /// A list, item by item.
    Items(Vec<Matcher>),
    /// A table, all of whose entries must hold.
    Tests(Vec<Test>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Test {
    /// A bound on a number, or on the length of a list.
    Min(Number),
    Max(Number),
    /// A wildcard pattern for a text.
    Like(String),
    Contains(Matcher),
    Null(bool),
    Not(Matcher),
    All(Vec<Matcher>),
    /// A field of an object, which may have more.
    Field(String, Matcher),
}

impl Matcher {
    /// `{ null = false }`: any value will do, as long as the target gives one and does not break.
    pub fn answered() -> Matcher {
        Matcher::Tests(vec![Test::Null(false)])
    }

    pub fn is_answered(&self) -> bool {
        matches!(self, Matcher::Tests(tests) if tests[..] == [Test::Null(false)])
    }

    pub fn matches(&self, seen: &Value) -> bool {
        match self {
            Matcher::Equal(wanted) => wanted == seen,
            Matcher::Items(wanted) => seen.as_array().is_some_and(|items| {
                wanted.len() == items.len()
                    && wanted.iter().zip(items).all(|(wanted, item)| wanted.matches(item))
            }),
            Matcher::Tests(tests) => tests.iter().all(|test| test.holds_for(seen)),
        }
    }
}

impl Test {
    fn holds_for(&self, seen: &Value) -> bool {
        let size = || seen.as_f64().or_else(|| Some(seen.as_array()?.len() as f64));
        match self {
            Test::Min(min) => size().is_some_and(|size| Some(size) >= min.as_f64()),
            Test::Max(max) => size().is_some_and(|size| Some(size) <= max.as_f64()),
            Test::Like(glob) => {
                seen.as_str().is_some_and(|text| Pattern::new(glob, Profile::V1).matches(text))
            }
            Test::Contains(wanted) => {
                seen.as_array().is_some_and(|items| items.iter().any(|item| wanted.matches(item)))
            }
            Test::Null(is_null) => *is_null == seen.is_null(),
            Test::Not(unwanted) => !unwanted.matches(seen),
            Test::All(all) => all.iter().all(|wanted| wanted.matches(seen)),
            Test::Field(name, wanted) => seen.get(name).is_some_and(|field| wanted.matches(field)),
        }
    }

    fn read((key, operand): (String, Value)) -> Test {
        match (key.as_str(), operand) {
            ("min", Value::Number(min)) => Test::Min(min),
            ("max", Value::Number(max)) => Test::Max(max),
            ("like", Value::String(glob)) => Test::Like(glob),
            ("contains", wanted) => Test::Contains(wanted.into()),
            ("null", Value::Bool(is_null)) => Test::Null(is_null),
            ("not", unwanted) => Test::Not(unwanted.into()),
            ("all", Value::Array(all)) => Test::All(all.into_iter().map(Matcher::from).collect()),
            (_, wanted) => Test::Field(key, wanted.into()),
        }
    }

    pub(super) fn written(&self) -> (&str, Value) {
        match self {
            Test::Min(min) => ("min", json!(min)),
            Test::Max(max) => ("max", json!(max)),
            Test::Like(glob) => ("like", json!(glob)),
            Test::Contains(wanted) => ("contains", json!(wanted)),
            Test::Null(is_null) => ("null", json!(is_null)),
            Test::Not(unwanted) => ("not", json!(unwanted)),
            Test::All(all) => ("all", json!(all)),
            Test::Field(name, wanted) => (name, json!(wanted)),
        }
    }
}

impl From<Value> for Matcher {
    fn from(written: Value) -> Matcher {
        match written {
            Value::Array(items) => Matcher::Items(items.into_iter().map(Matcher::from).collect()),
            Value::Object(table) => Matcher::Tests(table.into_iter().map(Test::read).collect()),
            plain => Matcher::Equal(plain),
        }
    }
}

impl From<Matcher> for Value {
    fn from(matcher: Matcher) -> Value {
        match matcher {
            Matcher::Equal(plain) => plain,
            Matcher::Items(items) => items.into_iter().map(Value::from).collect(),
            Matcher::Tests(tests) => tests.iter().map(Test::written).collect(),
        }
    }
}
