//! The rules of a document as they are written, and which of them a loaded rule came from.

use permcheck_core::actions::v2_action;
use permcheck_core::rules::Pattern;
use permcheck_core::{Effect, Profile, Rule};

use super::{Document, Item, Span, Value};
use crate::written::AGENT_GROUPS;

/// The keys under which a config or an agent has rules.
const RULE_KEYS: [&str; 3] = ["tools", "permission", "permissions"];

pub struct WrittenRule<'d> {
    pub action: &'d str,
    pub pattern: &'d str,
    pub effect: Effect,
    /// Only a rule in a list has its action in a place of its own.
    pub action_span: Option<Span>,
    /// Absent if the rule is for a whole action.
    pub pattern_span: Option<Span>,
    /// From the map or list of rules down to this rule, each item is a child of the one before.
    pub path: Vec<&'d Item>,
    line: usize,
}

impl<'d> WrittenRule<'d> {
    pub fn item(&self) -> &'d Item {
        self.path.last().expect("a rule is written somewhere")
    }

    /// Whether the loader could have made `resource` of this pattern.
    fn could_become(&self, resource: &str) -> bool {
        let after_home = self.pattern.strip_prefix('~').or(self.pattern.strip_prefix("$HOME"));
        let mut pattern = after_home.map_or(self.pattern.into(), |rest| format!("*{rest}"));
        while let Some(start) = pattern.find("{env:").or(pattern.find("{file:"))
            && let Some(length) = pattern[start..].find('}')
        {
            pattern.replace_range(start..=start + length, "*");
        }
        pattern != self.pattern && Pattern::new(&pattern, Profile::V1).matches(resource)
    }
}

/// The position among `written`, which are in the order of the text, of the one that gave `rule`.
pub fn find(written: &[WrittenRule], rule: &Rule) -> Option<usize> {
    let line = rule.origin.as_ref()?.line;
    let on_line = written.partition_point(|own| own.line < line)
        ..written.partition_point(|own| own.line <= line);
    let last_with = |fits: &dyn Fn(&WrittenRule) -> bool| {
        on_line.clone().rfind(|&at| {
            let own = &written[at];
            own.effect == rule.effect
                && v2_action(own.action) == v2_action(&rule.action)
                && fits(own)
        })
    };
    last_with(&|own| own.pattern == rule.resource && own.action == rule.action)
        .or_else(|| last_with(&|own| own.pattern == rule.resource))
        .or_else(|| last_with(&|own| own.could_become(&rule.resource)))
}

impl Document {
    /// Those at top level and those of every agent, in the order of the text.
    pub fn rules(&self) -> Vec<WrittenRule<'_>> {
        let groups = self.root.children().iter().filter(|item| AGENT_GROUPS.contains(&item.name()));
        let owners = [&self.root].into_iter().chain(groups.flat_map(Item::children));
        let mut rules: Vec<_> = owners.flat_map(|owner| self.rules_of(owner, &RULE_KEYS)).collect();
        rules.sort_by_key(|rule| rule.item().span.start);
        rules
    }

    /// Those that the root or an agent has under `keys`, in the order of the text.
    pub fn rules_of<'d>(&'d self, owner: &'d Item, keys: &[&str]) -> Vec<WrittenRule<'d>> {
        let mut rules = Vec::new();
        for group in owner.children().iter().filter(|item| keys.contains(&item.name())) {
            rules.extend(self.rule("*", vec![group], group));
            for entry in group.children() {
                if group.is_list() {
                    rules.extend(self.listed(group, entry));
                    continue;
                }
                rules.extend(self.rule(entry.name(), vec![group, entry], entry));
                for item in entry.children() {
                    let rule = self.rule(entry.name(), vec![group, entry, item], item);
                    let pattern_span = item.key.as_ref().map(|key| key.span.clone());
                    let pattern = item.name();
                    rules.extend(rule.map(|rule| WrittenRule { pattern, pattern_span, ..rule }));
                }
            }
        }
        rules
    }

    fn listed<'d>(&self, list: &'d Item, entry: &'d Item) -> Option<WrittenRule<'d>> {
        let (action, resource) = (entry.get("action")?, entry.get("resource")?);
        Some(WrittenRule {
            pattern: resource.text()?,
            action_span: Some(action.value_span.clone()),
            pattern_span: Some(resource.value_span.clone()),
            ..self.rule(action.text()?, vec![list, entry], entry.get("effect")?)?
        })
    }

    /// A rule for a whole action, if `value` is an effect.
    fn rule<'d>(
        &self,
        action: &'d str,
        path: Vec<&'d Item>,
        value: &Item,
    ) -> Option<WrittenRule<'d>> {
        let effect = match &value.value {
            Value::Text(word) => word.parse().ok()?,
            Value::Bool(true) => Effect::Allow,
            Value::Bool(false) => Effect::Deny,
            _ => return None,
        };
        let line = self.line_of(path.last()?.span.start);
        let (action_span, pattern_span) = (None, None);
        Some(WrittenRule { action, pattern: "*", effect, action_span, pattern_span, path, line })
    }
}
