//! The calls by which a guard's own policy is learned.

use std::sync::LazyLock;

use permcheck_core::tools::Call;

use super::data;

#[derive(Clone, Debug)]
pub struct Entry {
    pub category: &'static str,
    pub call: Call,
}

/// Calls that a guard may well stop.
pub static RISKY: LazyLock<Vec<Entry>> =
    LazyLock::new(|| read(include_str!("../../corpus/guard/risky.txt")));

/// Calls that agents make all day.
pub static EVERYDAY: LazyLock<Vec<Entry>> =
    LazyLock::new(|| read(include_str!("../../corpus/guard/everyday.txt")));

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
