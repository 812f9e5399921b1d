//! JSON with placeholders, which both builds a message and finds the parts of one.

use serde::Deserialize;
use serde_json::Value;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Value")]
pub struct Template {
    shape: Value,
    /// Each placeholder, with the JSON pointer to it.
    slots: Vec<(String, String)>,
}

impl From<Value> for Template {
    fn from(shape: Value) -> Template {
        let (mut slots, mut pending) = (Vec::new(), vec![(String::new(), &shape)]);
        while let Some((pointer, value)) = pending.pop() {
            let below =
                |key: &str| format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"));
            match value {
                Value::Object(fields) => {
                    pending.extend(fields.iter().map(|(key, value)| (below(key), value)))
                }
                Value::Array(items) => pending.extend(
                    items.iter().enumerate().map(|(at, item)| (below(&at.to_string()), item)),
                ),
                Value::String(text) => {
                    let name = text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
                    slots.extend(name.map(|name| (name.to_owned(), pointer)));
                }
                _ => {}
            }
        }
        Template { shape, slots }
    }
}

impl Template {
    pub fn is_empty(&self) -> bool {
        self.shape.is_null()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.slots.iter().map(|(name, _)| name.as_str())
    }

    /// A placeholder that `value_of` has no value for is left out.
    pub fn fill(&self, value_of: impl Fn(&str) -> Option<Value>) -> Value {
        let mut message = self.shape.clone();
        for (name, pointer) in &self.slots {
            let (parent, key) = pointer.rsplit_once('/').unwrap_or_default();
            match (value_of(name), message.pointer_mut(parent)) {
                (None, Some(Value::Object(fields))) => drop(fields.shift_remove(key)),
                (value, _) => message
                    .pointer_mut(pointer)
                    .into_iter()
                    .for_each(|slot| *slot = value.clone().unwrap_or_default()),
            }
        }
        message
    }

    /// What stands in `message` where the placeholder `name` stands here.
    pub fn find<'m>(&self, name: &str, message: &'m Value) -> Option<&'m Value> {
        message.pointer(&self.slots.iter().find(|(slot, _)| slot == name)?.1)
    }
}
