//! Reads rules in V2's form, and migrates those in V1's.

use crate::actions::{RETIRED_ACTIONS, meant_action, v2_action};
use crate::config::tree::{Node, Value};
use crate::config::{Diagnostic, Note, deny_first};
use crate::machine::{Workspace, path};
use crate::{Effect, Profile, Rule};

/// Each rule, or why it is malformed. What such a rule takes down with it depends on where it stands.
pub type Rules = Vec<Result<Rule, Diagnostic>>;

pub struct Reader<'a> {
    pub workspace: &'a Workspace<'a>,
    pub profile: Profile,
    pub notes: &'a mut Vec<Note>,
}

impl Reader<'_> {
    /// A `permissions` list.
    pub fn list(&mut self, list: &Node) -> Rules {
        if !list.is_list() {
            return vec![Err(list.mismatch("permissions", "a list"))];
        }
        list.items().iter().map(|item| self.listed(item)).collect()
    }

    fn listed(&mut self, item: &Node) -> Result<Rule, Diagnostic> {
        if deny_first::is_rule(item) {
            return Err(Diagnostic::new(
                &item.origin,
                "this is a deny-first rule, and V2 wants `action`, `resource` and `effect`",
            ));
        }
        let Rule { action, resource, effect, .. } = fields(item)?;
        Ok(self.rule(&action, &resource, effect, item))
    }

    /// A V1 `permission` value.
    pub fn map(&mut self, permission: &Node) -> Rules {
        if permission.as_map().is_none() {
            return vec![
                permission
                    .effect("permission")
                    .map(|effect| self.rule("*", "*", effect, permission)),
            ];
        }
        let mut rules = Vec::new();
        for (action, node) in permission.entries_in_host_order(self.profile) {
            if node.as_map().is_none() {
                rules.push(
                    node.effect(action)
                        .map(|effect| self.rule(v2_action(action), "*", effect, node)),
                );
            }
            for (resource, node) in node.entries_in_host_order(self.profile) {
                rules.push(
                    node.effect(resource)
                        .map(|effect| self.rule(v2_action(action), resource, effect, node)),
                );
            }
        }
        rules
    }

    /// A V1 `tools` map.
    pub fn tools(&mut self, tools: &Node) -> Rules {
        if tools.as_map().is_none() {
            return vec![Err(tools.mismatch("tools", "an object"))];
        }
        let entries = tools.entries_in_host_order(self.profile);
        let rule = |(tool, node): (&String, &Node)| match node.value {
            Value::Bool(true) => Ok(self.rule(v2_action(tool), "*", Effect::Allow, node)),
            Value::Bool(false) => Ok(self.rule(v2_action(tool), "*", Effect::Deny, node)),
            _ => Err(node.mismatch(tool, "true or false")),
        };
        entries.into_iter().map(rule).collect()
    }

    /// The sound ones of `rules`, where the host drops each malformed one alone.
    pub fn sound(&mut self, rules: Rules) -> Vec<Rule> {
        let note = |cause: Diagnostic| {
            self.notes.push(Note::new(
                "dropped-rule",
                &cause.origin,
                format!("the host drops this: {}", cause.message),
            ))
        };
        let (sound, malformed): (Rules, Rules) = rules.into_iter().partition(Result::is_ok);
        malformed.into_iter().filter_map(Result::err).for_each(note);
        sound.into_iter().flatten().collect()
    }

    fn rule(&mut self, action: &str, resource: &str, effect: Effect, node: &Node) -> Rule {
        if RETIRED_ACTIONS.contains(&action) {
            self.notes.push(Note::new(
                "unknown-action",
                &node.origin,
                format!("nothing in V2 checks `{action}`"),
            ));
        }
        if let Some(meant) = meant_action(action, self.profile) {
            let message = format!("in V2, `{action}` governs no built-in tool; write `{meant}`");
            self.notes.push(Note::new("unknown-action", &node.origin, message));
        }
        let expanded = matches!(action, "read" | "edit" | "external_directory")
            .then(|| self.expand_home(resource));
        let resource = expanded.flatten().unwrap_or_else(|| resource.into());
        Rule { origin: Some(node.origin.clone()), ..Rule::new(action, resource, effect) }
    }

    fn expand_home(&self, pattern: &str) -> Option<String> {
        let rest = match pattern {
            "~" | "$HOME" => "",
            _ => ["~/", "$HOME/", "$HOME\\"].iter().find_map(|home| pattern.strip_prefix(home))?,
        };
        let slash = if rest.ends_with('/') { "/" } else { "" };
        Some(path::resolve(&self.workspace.home, &format!("./{rest}")) + slash)
    }
}

/// The three fields of a rule or a policy statement, as written.
pub fn fields(item: &Node) -> Result<Rule, Diagnostic> {
    let field = |key| {
        item.get(key).ok_or_else(|| Diagnostic::new(&item.origin, format!("it has no `{key}`")))
    };
    let text =
        |key| field(key).and_then(|node| node.as_text().ok_or_else(|| node.mismatch(key, "text")));
    let rule = Rule::new(text("action")?, text("resource")?, field("effect")?.effect("effect")?);
    Ok(Rule { origin: Some(item.origin.clone()), ..rule })
}
