//! What changes for an agent when another one starts it.

use super::tree::Node;
use super::{Agent, Mode, Policy};
use crate::{Dialect, Effect, Rule};

#[derive(Clone, Debug)]
pub struct Delegation {
    /// An agent at this [depth](Agent::depth) can start no subagent.
    pub depth_limit: usize,
    /// V1's `experimental.primary_tools`, as the denies that the session of each subagent gets.
    pub primary_tools: Vec<Rule>,
}

impl Default for Delegation {
    fn default() -> Delegation {
        Delegation { depth_limit: 1, primary_tools: Vec::new() }
    }
}

impl Delegation {
    pub(super) fn new(depth_limit: Option<&Node>, primary_tools: Option<&Node>) -> Delegation {
        let deny = |tool: &Node| {
            let rule = Rule::new(tool.as_text()?, "*", Effect::Deny);
            Some(Rule { origin: Some(tool.origin.clone()), ..rule })
        };
        Delegation {
            depth_limit: depth_limit.and_then(Node::as_count).unwrap_or(1),
            primary_tools: primary_tools
                .into_iter()
                .flat_map(Node::items)
                .filter_map(deny)
                .collect(),
        }
    }
}

impl Policy {
    /// The rules of a session of `subagent`. It inherits no rule of its parent agent. Of the parent
    /// session's rules it has all, but in V1 only those that deny or speak of outside folders.
    pub fn subagent_rules(&self, subagent: &Agent, parent_session: &[Rule]) -> Vec<Rule> {
        if self.profile.dialect() != Dialect::V1 {
            return parent_session.into();
        }
        let is_inherited =
            |rule: &&Rule| rule.effect == Effect::Deny || rule.action == "external_directory";
        let mut rules: Vec<_> = parent_session.iter().filter(is_inherited).cloned().collect();
        for action in ["todowrite", "task"] {
            if subagent.rules().all(|rule| rule.action != action) {
                rules.push(Rule::new(action, "*", Effect::Deny));
            }
        }
        rules.extend(self.delegation.primary_tools.iter().cloned());
        rules
    }

    /// `subagent`, once an agent at `parent_depth` has started it from a session with no rules.
    pub fn as_subagent(&self, subagent: &Agent, parent_depth: usize) -> Agent {
        let mut started = subagent.in_session(&self.subagent_rules(subagent, &[]));
        started.depth = parent_depth + 1;
        started
    }

    /// This policy, in which each agent that can only be a subagent has been started as one.
    pub fn with_subagents_started(&self) -> Policy {
        let mut policy = self.clone();
        for agent in policy.agents.values_mut() {
            if agent.mode == Mode::Subagent && agent.depth == 0 {
                *agent = self.as_subagent(agent, 0);
            }
        }
        policy
    }
}
