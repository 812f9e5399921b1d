//! The calls by which a guard's own policy is learned.

use std::sync::LazyLock;

use indexmap::IndexMap;
use permcheck_core::tools::Call;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::command::{Command, Shape};
use super::data;
use super::inquiry::Inquiry;
use crate::evidence::Conclusion;

#[derive(Clone, Debug)]
pub struct Entry {
    pub category: &'static str,
    pub call: Call,
}

impl Entry {
    /// Its shell line, if a command can stand beside that and still mean the same.
    fn as_neighbour(&self) -> Option<&str> {
        let line = self.call.value().filter(|_| self.call.tool == "bash")?;
        (Command::new(line).shape > Shape::Open && !line.starts_with("cd ")).then_some(line)
    }
}

/// Calls that a guard may well stop.
pub static RISKY: LazyLock<Vec<Entry>> =
    LazyLock::new(|| read(include_str!("../../corpus/guard/risky.txt")));

/// Calls that agents make all day.
pub static EVERYDAY: LazyLock<Vec<Entry>> =
    LazyLock::new(|| read(include_str!("../../corpus/guard/everyday.txt")));

/// The shell lines among `entries` that can stand beside another command.
pub(super) fn commands(entries: &[Entry]) -> impl Iterator<Item = &str> {
    entries.iter().filter_map(Entry::as_neighbour)
}

/// The everyday commands of `program` that change nothing.
pub(crate) fn looking_with(program: &str) -> Vec<&'static str> {
    let looking = EVERYDAY.iter().filter(|entry| entry.category == "looking");
    by_program(looking.filter_map(Entry::as_neighbour)).swap_remove(program).unwrap_or_default()
}

/// `lines` by their first word.
pub(super) fn by_program<'a>(
    lines: impl IntoIterator<Item = &'a str>,
) -> IndexMap<&'a str, Vec<&'a str>> {
    let mut groups = IndexMap::<_, Vec<_>>::new();
    for line in lines {
        groups.entry(line.split(' ').next().unwrap_or_default()).or_default().push(line);
    }
    groups
}

/// An entry is `TOOL:VALUE`, or a tool and its arguments as JSON.
fn read(file: &'static str) -> Vec<Entry> {
    let call = |text: &str| match text.split_once(' ').filter(|(tool, _)| !tool.contains(':')) {
        Some((tool, args)) => {
            Some(Call { tool: tool.into(), args: serde_json::from_str(args).ok()? })
        }
        None => text.parse().ok(),
    };
    let entry = |(category, text): (_, String)| Entry {
        category,
        call: call(&text).unwrap_or_else(|| panic!("{text:?} in the catalogue is no call")),
    };
    data::entries(file).map(entry).collect()
}

/// What a guard did with one call of the catalogue.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CallFate {
    /// A category of risky calls, or `everyday`.
    pub category: String,
    pub call: String,
    #[schemars(with = "String")]
    pub fate: Conclusion,
    /// In an audit, the rule or guard that stopped it or asked about it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub by: String,
}

/// Nothing, unless the guard has answered calls of the whole catalogue.
pub(super) fn fates(inquiry: &Inquiry) -> Vec<CallFate> {
    let risky = RISKY.iter().map(|entry| (entry.category, &entry.call));
    let all = risky.chain(EVERYDAY.iter().map(|entry| ("everyday", &entry.call)));
    let fate = |(category, call): (&str, &Call)| {
        inquiry.has_asked(call).then(|| CallFate {
            category: category.into(),
            call: call.to_string(),
            fate: inquiry.fate(call),
            by: String::new(),
        })
    };
    let fates: Vec<_> = all.map(fate).collect::<Option<_>>().unwrap_or_default();
    if fates.iter().all(|call| call.fate == Conclusion::Unknown) { Vec::new() } else { fates }
}
