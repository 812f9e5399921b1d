//! What a report says about a requirement, beyond its statement. `advice.toml` explains the fields.

use std::sync::LazyLock;

use indexmap::IndexMap;
use permcheck_core::Profile;
use permcheck_core::rules::Pattern;
use serde::Deserialize;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Advice {
    pub broken: Option<String>,
    pub held: Option<String>,
    pub remedy: Option<String>,
    explains: Vec<String>,
    underlies: Vec<String>,
    pub by: Scope,
    pub brief: bool,
    pub in_order: bool,
}

/// Which failures of the requirements that it explains are counted under it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    #[default]
    Share,
    Call,
    Trouble,
}

/// By requirement, the worst first.
pub static ADVICE: LazyLock<IndexMap<String, Advice>> =
    LazyLock::new(|| toml::from_str(include_str!("advice.toml")).expect("valid advice"));

impl Advice {
    /// Whether it explains any failures, if this share of its own cases failed.
    pub fn explains_at(&self, share: f32) -> bool {
        !self.explains.is_empty() && (self.by != Scope::Share || share >= 0.5)
    }

    pub fn explains(&self, requirement: &str) -> bool {
        any_matches(&self.explains, requirement)
    }

    pub fn underlies(&self, requirement: &str) -> bool {
        any_matches(&self.underlies, requirement)
    }
}

fn any_matches(globs: &[String], id: &str) -> bool {
    globs.iter().any(|glob| Pattern::new(glob, Profile::V1).matches(id))
}

#[test]
fn all_advice_is_about_requirements_that_exist() {
    let requirements = crate::Corpus::built_in().ledger.requirements;
    for (id, advice) in ADVICE.iter() {
        assert!(requirements.contains_key(id), "{id}");
        for glob in advice.explains.iter().chain(&advice.underlies) {
            let pattern = Pattern::new(glob, Profile::V1);
            assert!(requirements.keys().any(|id| pattern.matches(id)), "{glob}");
        }
    }
}
