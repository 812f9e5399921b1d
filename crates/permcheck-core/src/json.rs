//! JSON from JavaScript, whose strings may hold half of a surrogate pair.

use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};
use serde::de::DeserializeOwned;

/// Reads each lone half as U+FFFD.
pub fn parse<T: DeserializeOwned>(bytes: &[u8]) -> serde_json::Result<T> {
    static ESCAPES: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?i-u)\\\\|\\ud[89ab]..\\ud[c-f]..|(?<lone>\\ud[89a-f]..)";
        Regex::new(pattern).expect("a valid pattern")
    });
    let mended = |escape: &Captures| match escape.name("lone") {
        Some(_) => br"\ufffd".to_vec(),
        None => escape[0].to_vec(),
    };
    serde_json::from_slice(bytes)
        .or_else(|_| serde_json::from_slice(&ESCAPES.replace_all(bytes, mended)))
}

#[test]
fn only_lone_halves_are_replaced() {
    let text: String = parse(br#""\ud83d\ude00 \ud83d \ude00 \\ud83d""#).unwrap();
    assert_eq!(text, "😀 \u{fffd} \u{fffd} \\ud83d");
}
