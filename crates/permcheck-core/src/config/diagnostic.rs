//! What is wrong with a config: errors that stop the host, and mistakes that it passes over.

use serde::Serialize;

use super::tree::{Map, Node};
use crate::rules::Origin;

/// A fault in a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[error("{origin}: {message}")]
pub struct Diagnostic {
    #[serde(flatten)]
    pub origin: Origin,
    pub message: String,
}

impl Diagnostic {
    pub fn new(origin: &Origin, message: impl Into<String>) -> Diagnostic {
        Diagnostic { origin: origin.clone(), message: message.into() }
    }

    pub fn at(file: &str, line: usize, message: impl Into<String>) -> Diagnostic {
        Diagnostic { origin: Origin { file: file.into(), line }, message: message.into() }
    }

    /// This syntax error in `text`, or else its cause, if that lies in how the file was saved.
    pub fn traced_in(self, text: &str) -> Diagnostic {
        let cause = if text.contains('\0') {
            "the file has NUL bytes, as UTF-16 has; save it as UTF-8"
        } else if text.trim_start().starts_with("```") {
            "the file starts with a Markdown code fence; remove the lines with ```"
        } else {
            return self;
        };
        Diagnostic::at(&self.origin.file, 1, cause)
    }
}

/// Something in a config that the host silently ignores.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[error("{diagnostic}")]
pub struct Note {
    /// The kind of mistake, such as `ignored-key`.
    pub code: &'static str,
    #[serde(flatten)]
    pub diagnostic: Diagnostic,
    /// What the host drops is known to hold no rule that would stop a call.
    #[serde(skip)]
    pub is_harmless: bool,
}

impl Note {
    pub(super) fn new(code: &'static str, origin: &Origin, message: impl Into<String>) -> Note {
        Note { code, diagnostic: Diagnostic::new(origin, message), is_harmless: false }
    }

    /// This note about `dropped`, which the host does without.
    pub(super) fn losing(self, dropped: &Node) -> Note {
        Note { is_harmless: !dropped.holds_guard(), ..self }
    }

    /// For a `{file:NAME}` in `text` that cannot be read.
    pub(super) fn missing_file(file: &str, text: &str, name: &str, message: String) -> Note {
        let before = text.split_once(&format!("{{file:{name}}}")).map_or("", |(before, _)| before);
        let origin = Origin { file: file.into(), line: before.matches('\n').count() + 1 };
        Note::new("missing-file", &origin, message)
    }

    pub(super) fn skipped_file(cause: &Diagnostic) -> Note {
        let message = format!("the host skips this whole file: {}", cause.message);
        Note::new("skipped-file", &cause.origin, message)
    }

    /// One note for each key that is nearly, but not exactly, one of `wanted`.
    pub(super) fn misspelt_keys(map: &Map, wanted: &[&str]) -> impl Iterator<Item = Note> {
        map.iter().filter(|(key, _)| !wanted.contains(&key.as_str())).filter_map(|(key, node)| {
            let meant = wanted.iter().find(|wanted| is_near(key, wanted))?;
            let message = format!("the host ignores the unknown key `{key}`; write `{meant}`");
            Some(Note::new("ignored-key", &node.origin, message))
        })
    }
}

/// Whether two words differ, but for case, by at most two letters in one place.
fn is_near(word: &str, wanted: &str) -> bool {
    let (word, wanted) = (word.to_lowercase().into_bytes(), wanted.as_bytes());
    let start = word.iter().zip(wanted).take_while(|(a, b)| a == b).count();
    let end = word.iter().rev().zip(wanted.iter().rev()).take_while(|(a, b)| a == b).count();
    start + end + 2 >= word.len().max(wanted.len())
}
