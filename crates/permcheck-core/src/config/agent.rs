//! An agent, with its whole list of rules.

use std::sync::{Arc, OnceLock};

use super::tree::Node;
use crate::{Dialect, Profile, Rule, Ruleset, actions};

/// Whether an agent leads a session, is started by another agent, or may do either.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Primary,
    Subagent,
    All,
}

impl Mode {
    pub(super) fn of(setting: &Node) -> Option<Mode> {
        match setting.as_text()? {
            "primary" => Some(Mode::Primary),
            "subagent" => Some(Mode::Subagent),
            "all" => Some(Mode::All),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Agent {
    pub name: String,
    pub mode: Mode,
    /// How many agents stand between its session and the person: 0 unless it runs as a subagent.
    pub depth: usize,
    profile: Profile,
    /// Runs of rules, in order. Agents share the long ones, and few are ever compiled.
    pub(super) parts: Vec<Arc<[Rule]>>,
    /// Clones share it, so that each session does not compile the rules again.
    ruleset: Arc<OnceLock<Ruleset>>,
}

impl Agent {
    pub(super) fn new(name: &str, parts: Vec<Arc<[Rule]>>, profile: Profile) -> Agent {
        let ruleset = Arc::default();
        Agent { name: name.into(), mode: Mode::All, depth: 0, profile, parts, ruleset }
    }

    pub(super) fn with_mode(self, mode: Mode) -> Agent {
        Agent { mode, ..self }
    }

    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.parts.iter().flat_map(|part| part.iter())
    }

    pub fn ruleset(&self) -> &Ruleset {
        self.ruleset.get_or_init(|| Ruleset::new(self.rules().cloned().collect(), self.profile))
    }

    /// The rule that keeps `tool` from being offered to the model at all, if there is one.
    pub fn hiding_rule(&self, tool: &str) -> Option<&Rule> {
        match self.profile.dialect() {
            Dialect::DenyFirst => None,
            dialect => actions::hiding_rule(self.ruleset(), &actions::action_in(dialect, tool)),
        }
    }

    /// This agent in a session that has rules of its own, which follow the agent's.
    pub fn in_session(&self, rules: &[Rule]) -> Agent {
        let mut agent = self.clone();
        if !rules.is_empty() {
            agent.parts.push(rules.into());
            agent.ruleset = Arc::default();
        }
        agent
    }
}
