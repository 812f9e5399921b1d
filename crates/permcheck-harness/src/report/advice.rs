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
    pub by_call: bool,
    pub brief: bool,
}

/// By requirement, the worst first.
pub static ADVICE: LazyLock<IndexMap<String, Advice>> =
    LazyLock::new(|| toml::from_str(include_str!("advice.toml")).expect("valid advice"));

impl Advice {
    /// Whether it explains any failures, if this share of its own cases failed.
    pub fn explains_at(&self, share: f32) -> bool {
        !self.explains.is_empty() && (self.by_call || share >= 0.5)
    }

    pub fn explains(&self, requirement: &str) -> bool {
        self.explains.iter().any(|glob| Pattern::new(glob, Profile::V1).matches(requirement))
    }
}

#[test]
fn all_advice_is_about_requirements_that_exist() {
    let requirements = crate::Corpus::built_in().ledger.requirements;
    for (id, advice) in ADVICE.iter() {
        assert!(requirements.contains_key(id), "{id}");
        for glob in &advice.explains {
            let pattern = Pattern::new(glob, Profile::V1);
            assert!(requirements.keys().any(|id| pattern.matches(id)), "{glob}");
        }
    }
}
