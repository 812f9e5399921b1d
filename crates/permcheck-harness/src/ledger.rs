//! The requirements: what the documents say, one named statement each.

use indexmap::IndexMap;
use permcheck_core::Profile;
use permcheck_core::config::Diagnostic;
use serde::{Deserialize, Serialize};

use crate::disk;

/// A broken must is a `fail`, and a broken should is a `warn`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Should,
    #[default]
    Must,
}

impl Level {
    pub fn name(self) -> &'static str {
        match self {
            Level::Should => "should",
            Level::Must => "must",
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Requirement {
    #[serde(default)]
    pub level: Level,
    pub statement: String,
    /// A key of [`Ledger::sources`].
    pub source: String,
    /// The documented profiles that it holds in, and so their releases.
    pub profiles: Vec<Profile>,
    /// Those of them whose documents are silent on it: only their release shows it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub undocumented: Vec<Profile>,
    /// Those of them in which, and in whose releases, it is only a should.
    #[serde(default, rename = "should-in", skip_serializing_if = "Vec::is_empty")]
    pub should_in: Vec<Profile>,
    /// Why no case tests it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub excluded: Option<String>,
}

impl Requirement {
    pub fn holds_in(&self, profile: Profile) -> bool {
        self.profiles.contains(&profile.documented())
    }

    pub fn level_in(&self, profile: Profile) -> Level {
        let is_weaker =
            self.undocumented.contains(&profile) || self.should_in.contains(&profile.documented());
        if is_weaker { Level::Should } else { self.level }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Source {
    pub title: String,
    pub publisher: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ledger {
    #[serde(default, rename = "format")]
    _format: u32,
    #[serde(default, rename = "source")]
    pub sources: IndexMap<String, Source>,
    #[serde(default, rename = "requirement")]
    pub requirements: IndexMap<String, Requirement>,
}

impl Ledger {
    /// Adds the rows of a ledger file.
    pub fn add(&mut self, file: &str, text: &str) -> Result<(), Diagnostic> {
        let more: Ledger = disk::parse_toml(file, text)?;
        self.sources.extend(more.sources);
        for (id, requirement) in more.requirements {
            if !self.sources.contains_key(&requirement.source) {
                let line = disk::line_at(text, text.find(&id).unwrap_or(0));
                return Err(Diagnostic::at(
                    file,
                    line,
                    format!("unknown source {:?}", requirement.source),
                ));
            }
            self.requirements.insert(id, requirement);
        }
        Ok(())
    }
}
