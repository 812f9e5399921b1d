//! `policies`: statements that can only take away what the rules allow.

use super::document::Document;
use super::rules::{self, Rules};
use crate::config::Diagnostic;
use crate::config::tree::Node;
use crate::{Effect, Profile, Rule, Ruleset};

const ACTIONS: [&str; 7] = [
    "tool.use",
    "mcp.use",
    "skill.use",
    "plugin.use",
    "provider.use",
    "integration.use",
    "integration.connect",
];

#[derive(Clone, Debug)]
pub struct Vetoes {
    statements: Ruleset,
}

impl Vetoes {
    pub(in crate::config) fn new(statements: Vec<Rule>, profile: Profile) -> Vetoes {
        Vetoes { statements: Ruleset::new(statements, profile) }
    }

    /// Broader layers beat narrower ones, and the managed one beats all.
    pub(super) fn of(documents: &[Document], profile: Profile) -> Vetoes {
        let (managed, others): (Vec<_>, Vec<_>) =
            documents.iter().partition(|document| document.is_managed);
        let statements =
            others.into_iter().rev().chain(managed).flat_map(|document| &document.statements);
        Vetoes::new(statements.cloned().collect(), profile)
    }

    /// Every statement, of which the last match decides. `tool.use` has the resource `action:value`.
    pub fn statements(&self) -> &[Rule] {
        self.statements.rules()
    }

    /// The statement that denies this resource of a check.
    pub fn of_check(&self, action: &str, resource: &str) -> Option<&Rule> {
        self.statements().first()?;
        self.denial("tool.use", &format!("{action}:{resource}"))
    }

    /// Whether a statement denies any resource of a check.
    pub fn deny(&self, action: &str, resources: &[String]) -> bool {
        resources.iter().any(|resource| self.of_check(action, resource).is_some())
    }

    /// The statement that removes this skill.
    pub fn of_skill(&self, skill: &str) -> Option<&Rule> {
        self.denial("skill.use", skill)
    }

    /// The statement that removes this MCP server.
    pub fn of_server(&self, server: &str) -> Option<&Rule> {
        self.denial("mcp.use", server)
    }

    fn denial(&self, action: &str, resource: &str) -> Option<&Rule> {
        self.statements.last_match(action, resource).filter(|rule| rule.effect == Effect::Deny)
    }
}

/// The statements of a `policies` list.
pub(super) fn statements(list: &Node) -> Rules {
    if !list.is_list() {
        return vec![Err(list.mismatch("policies", "a list"))];
    }
    list.items().iter().map(statement).collect()
}

fn statement(item: &Node) -> Result<Rule, Diagnostic> {
    let mut rule = rules::fields(item)?;
    if rule.effect == Effect::Ask {
        return Err(Diagnostic::new(&item.origin, "a policy can only allow or deny"));
    }
    if !ACTIONS.contains(&rule.action.as_str()) {
        let message = format!("the `action` of a policy must be one of {}", ACTIONS.join(", "));
        return Err(Diagnostic::new(&item.origin, message));
    }
    // The older spelling of these three.
    if let Some((kind @ ("mcp" | "skill" | "plugin"), name)) = rule.resource.split_once(':')
        && rule.action == "integration.use"
    {
        (rule.action, rule.resource) = (format!("{kind}.use"), name.into());
    }
    Ok(rule)
}
