//! What a case wants to see of one step.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use permcheck_core::{Deviation, Effect, Profile};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::domain::{Domain, Holds};
use super::{Fact, Facts, Matcher};

#[derive(Clone, Debug, PartialEq)]
pub struct Expectation {
    pub documented: Expected,
    /// What stands in its place under each deviation.
    pub deviations: IndexMap<Deviation, Expected>,
}

impl From<Expected> for Expectation {
    fn from(documented: Expected) -> Expectation {
        Expectation { documented, deviations: IndexMap::new() }
    }
}

impl Expectation {
    pub(super) fn check(&self, effects: Domain) -> Result<(), String> {
        let mut all = self.deviations.values().chain([&self.documented]);
        all.try_for_each(|expected| expected.check(effects))
    }

    /// If the profile has several of the deviations, the last one counts.
    pub fn under(&self, profile: Profile) -> &Expected {
        let deviating = self.deviations.iter().rfind(|(deviation, _)| profile.has(**deviation));
        deviating.map_or(&self.documented, |(_, expected)| expected)
    }
}

/// The acceptable outcomes. Written as an effect, as a table of facts, or as a list of those.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
pub struct Expected(pub Vec<Wanted>);

/// One outcome: facts that must all be as wanted.
pub type Wanted = BTreeMap<Fact, Matcher>;

impl Expected {
    pub fn fact(fact: Fact, wanted: impl Into<Matcher>) -> Expected {
        Expected(vec![Wanted::from([(fact, wanted.into())])])
    }

    /// Refuses what no target could meet, and what every target meets. `effects` are those that the
    /// case's kind of target can give.
    pub(super) fn check(&self, effects: Domain) -> Result<(), String> {
        let check_fact = |(fact, wanted): (&Fact, &Matcher)| {
            let domain = fact.domain(effects).ok_or(format!("no case can expect `{fact}`"))?;
            match domain.check(wanted).map_err(|cause| format!("`{fact}`: {cause}"))? {
                // A target that hangs or breaks on the step does not meet this.
                _ if wanted.is_answered() => Ok(()),
                Holds::Never => Err(format!("no value of `{fact}` meets this expectation")),
                Holds::Always => Err(cannot_fail(*fact)),
                Holds::Sometimes => Ok(()),
            }
        };
        self.0.iter().flatten().try_for_each(check_fact)?;
        let is_covered = |fact: &&Fact| {
            let alone = self.0.iter().filter(|wanted| wanted.len() == 1);
            let matchers: Vec<_> = alone.filter_map(|wanted| wanted.get(fact)).collect();
            let is_met = |value: &Value| matchers.iter().any(|matcher| matcher.matches(value));
            let values = fact.domain(effects).and_then(Domain::values);
            matchers.len() > 1 && values.as_ref().is_some_and(|values| values.iter().all(is_met))
        };
        match self.0.iter().flat_map(Wanted::keys).find(is_covered) {
            Some(fact) => Err(cannot_fail(*fact)),
            None => Ok(()),
        }
    }
}

fn cannot_fail(fact: Fact) -> String {
    format!("this expectation cannot fail: every value of `{fact}` meets it")
}

impl TryFrom<Value> for Expected {
    type Error = String;

    fn try_from(written: Value) -> Result<Expected, String> {
        let outcome = |written: Value| match written {
            Value::Object(_) => Wanted::deserialize(written).map_err(|error| error.to_string()),
            effect => Ok(Wanted::from([(Fact::Effect, effect.into())])),
        };
        let outcomes = if let Value::Array(outcomes) = written { outcomes } else { vec![written] };
        let outcomes: Vec<_> = outcomes.into_iter().map(outcome).collect::<Result<_, _>>()?;
        if outcomes.is_empty() || outcomes.iter().any(Wanted::is_empty) {
            return Err("this expects nothing".into());
        }
        Ok(Expected(outcomes))
    }
}

impl From<Expected> for Value {
    fn from(expected: Expected) -> Value {
        let written = |wanted: Wanted| match wanted.get(&Fact::Effect) {
            Some(Matcher::Equal(effect)) if wanted.len() == 1 => effect.clone(),
            _ => serde_json::json!(wanted),
        };
        let mut outcomes: Vec<_> = expected.0.into_iter().map(written).collect();
        if outcomes.len() == 1 { outcomes.remove(0) } else { outcomes.into() }
    }
}

impl schemars::JsonSchema for Expected {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Expected".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let one = serde_json::json!({ "anyOf": [generator.subschema_for::<Effect>(), { "const": "refused" }, generator.subschema_for::<Facts>()] });
        schemars::json_schema!({ "anyOf": [one, { "type": "array", "items": one, "minItems": 1 }] })
    }
}
