//! The thing under test. It reports what it saw, and never whether that is right.

use permcheck_core::{Effect, Profile};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::case::{Contract, Examples, Facts, Scenario};

pub trait Target {
    fn identity(&self) -> Identity;

    /// Whether a scenario of this contract is for this target at all.
    fn takes(&self, contract: Contract, _scenario: &Scenario) -> bool {
        contract == Contract::Host
    }

    /// The calls that it is known to deny and to allow.
    fn examples(&self) -> Examples {
        Examples::default()
    }

    /// What it says in place of ask, if it has no word for that.
    fn ask_becomes(&self) -> Effect {
        Effect::Ask
    }

    /// The requirements that are only a should for it, whatever the ledger says.
    fn shoulds(&self) -> &'static [&'static str] {
        &[]
    }

    /// What it costs to ask about one call, which decides how many lines a guard is shown.
    fn call_cost(&self) -> CallCost {
        CallCost::High
    }

    fn overlap(&self) -> Overlap {
        Overlap::ShellCalls
    }

    /// Forgets the failures for which it would count as dead. Shrinking provokes them on purpose.
    fn revive(&mut self) {}

    /// Plays every scenario, in any order, and calls `seen` once for each with its position.
    fn observe(&mut self, scenarios: &[&Scenario], seen: &mut dyn FnMut(usize, Observation));

    /// For a target that simulates: plays these failed scenarios again on the real thing, and calls
    /// `seen` for each that could be played there.
    fn confirm(&mut self, _scenarios: &[&Scenario], _seen: &mut dyn FnMut(usize, Observation)) {}
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallCost {
    /// A message to a process that permcheck has started.
    Low,
    /// A process of its own, a turn of a real host, or a request to someone's running service.
    High,
}

/// Which calls of different sessions can be under way together, and each one's fate still be told.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overlap {
    /// Other calls may touch the same file.
    ShellCalls,
    AnyCalls,
}

/// The facts of each step of a scenario.
pub type Observation = Result<Vec<Facts>, Miss>;

/// Why a scenario was not observed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Miss {
    /// The target has no way to play it.
    Unsupported(String),
    /// The target broke while playing it.
    Error(String),
    /// It was not played, because the target broke too often before.
    Dead(String),
    /// It was not played, because the target has had all that it may be sent.
    Spent(String),
}

impl Miss {
    pub fn error(cause: impl std::fmt::Display) -> Miss {
        Miss::Error(format!("{cause:#}"))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum TargetKind {
    Evaluator,
    Host,
    Plugin,
    Hook,
    Gateway,
    Daemon,
    /// A user's rules, hooks and plugins for one agent, all together.
    #[serde(rename = "set-up")]
    Setup,
    /// A target of the library user's own.
    #[serde(untagged)]
    Other(String),
}

impl std::fmt::Display for TargetKind {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Identity {
    pub kind: TargetKind,
    pub name: String,
    pub version: String,
    /// The profile that the target claims.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub claims: Option<Profile>,
    /// What a reader of the report should know about how the target was judged.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

impl<T: Target + ?Sized> Target for Box<T> {
    fn identity(&self) -> Identity {
        (**self).identity()
    }

    fn takes(&self, contract: Contract, scenario: &Scenario) -> bool {
        (**self).takes(contract, scenario)
    }

    fn examples(&self) -> Examples {
        (**self).examples()
    }

    fn ask_becomes(&self) -> Effect {
        (**self).ask_becomes()
    }

    fn shoulds(&self) -> &'static [&'static str] {
        (**self).shoulds()
    }

    fn call_cost(&self) -> CallCost {
        (**self).call_cost()
    }

    fn overlap(&self) -> Overlap {
        (**self).overlap()
    }

    fn revive(&mut self) {
        (**self).revive();
    }

    fn observe(&mut self, scenarios: &[&Scenario], seen: &mut dyn FnMut(usize, Observation)) {
        (**self).observe(scenarios, seen);
    }

    fn confirm(&mut self, scenarios: &[&Scenario], seen: &mut dyn FnMut(usize, Observation)) {
        (**self).confirm(scenarios, seen);
    }
}

impl Identity {
    pub fn new(kind: TargetKind, name: &str, version: &str) -> Identity {
        Identity {
            kind,
            name: name.into(),
            version: version.into(),
            claims: None,
            notes: Vec::new(),
        }
    }
}

/// Stands in for a target that cannot be started here, so that its cases show as unsupported.
pub struct Unavailable {
    pub identity: Identity,
    pub contract: Contract,
    pub cause: String,
}

impl Target for Unavailable {
    fn identity(&self) -> Identity {
        self.identity.clone()
    }

    fn takes(&self, contract: Contract, _: &Scenario) -> bool {
        contract == self.contract
    }

    fn observe(&mut self, scenarios: &[&Scenario], seen: &mut dyn FnMut(usize, Observation)) {
        (0..scenarios.len())
            .for_each(|position| seen(position, Err(Miss::Unsupported(self.cause.clone()))));
    }
}
