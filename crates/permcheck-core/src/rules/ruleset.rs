use std::collections::HashSet;
use std::sync::OnceLock;

use super::glob::{Glob, takes_paths};
use super::index::Index;
use super::wildcard::Subject;
use super::{Effect, Pattern, Rule};
use crate::{Dialect, Profile};

/// Up to this many rules, trying each is faster than an index.
const SCAN_LIMIT: usize = 16;

/// An ordered list of rules, compiled for matching.
#[derive(Clone, Debug)]
pub struct Ruleset {
    rules: Vec<Rule>,
    patterns: Vec<(Pattern, Pattern)>,
    /// In the deny-first dialect, what stands in for each resource pattern that is a path. Else empty.
    globs: Vec<Option<Glob>>,
    index: OnceLock<Index>,
    /// The last position of each distinct action, from the highest down.
    last_of_actions: OnceLock<Vec<usize>>,
}

impl Ruleset {
    pub fn new(rules: Vec<Rule>, profile: Profile) -> Ruleset {
        let compile = |text| Pattern::new(text, profile);
        let patterns = rules.iter().map(|rule| (compile(&rule.action), compile(&rule.resource)));
        let glob = |rule: &Rule| {
            (takes_paths(&rule.action) && rule.resource != "*")
                .then(|| Glob::new(&rule.resource, profile))
        };
        let globs = rules.iter().take_while(|_| profile.dialect() == Dialect::DenyFirst).map(glob);
        Ruleset {
            patterns: patterns.collect(),
            globs: globs.collect(),
            rules,
            index: OnceLock::new(),
            last_of_actions: OnceLock::new(),
        }
    }

    pub fn rules(&self) -> &[Rule] {
        &self.rules
    }

    /// The strictest effect over `resources`. No match is ask, and no resources is allow.
    pub fn decide(&self, action: &str, resources: &[impl AsRef<str>]) -> Effect {
        let effects = resources.iter().map(|resource| {
            self.last_match(action, resource.as_ref()).map_or(Effect::Ask, |rule| rule.effect)
        });
        effects.max().unwrap_or(Effect::Allow)
    }

    /// The rule that decides `resource`.
    pub fn last_match(&self, action: &str, resource: &str) -> Option<&Rule> {
        if !self.globs.is_empty() {
            return self.all_matches(action, resource).next_back().map(|(_, rule)| rule);
        }
        let (action, resource) = (Subject::new(action), Subject::new(resource));
        let position = if self.rules.len() <= SCAN_LIMIT {
            self.patterns.iter().rposition(|patterns| both_match(patterns, &action, &resource))
        } else {
            let resources = || Vec::from_iter(self.patterns.iter().map(|(_, resource)| resource));
            let index = self.index.get_or_init(|| Index::new(&resources()));
            index.last_match(
                &resource.bytes,
                #[inline(always)]
                |at| both_match(&self.patterns[at], &action, &resource),
            )
        };
        position.map(|position| &self.rules[position])
    }

    /// Every rule that matches, with its position. The last of them decides.
    pub fn all_matches(
        &self,
        action: &str,
        resource: &str,
    ) -> impl DoubleEndedIterator<Item = (usize, &Rule)> {
        let (action, resource) = (Subject::new(action), Subject::new(resource));
        self.rules
            .iter()
            .enumerate()
            .filter(move |(at, _)| self.matches_at(*at, &action, &resource))
    }

    /// The last rule for `action`, whatever its resource.
    pub fn last_for_action(&self, action: &str) -> Option<&Rule> {
        let action = Subject::new(action);
        let positions = self.last_of_actions.get_or_init(|| {
            let mut seen = HashSet::new();
            (0..self.rules.len()).rev().filter(|&at| seen.insert(&self.rules[at].action)).collect()
        });
        let governs = |&&position: &&usize| {
            let (pattern, _) = &self.patterns[position];
            pattern.may_match(&action) && pattern.does_match(&action)
        };
        positions.iter().find(governs).map(|&position| &self.rules[position])
    }

    fn matches_at(&self, position: usize, action: &Subject, resource: &Subject) -> bool {
        let patterns @ (for_action, _) = &self.patterns[position];
        match self.globs.get(position) {
            Some(Some(glob)) => {
                for_action.may_match(action)
                    && for_action.does_match(action)
                    && glob.matches(&String::from_utf8_lossy(&resource.bytes))
            }
            _ => both_match(patterns, action, resource),
        }
    }
}

#[inline(always)]
fn both_match(patterns: &(Pattern, Pattern), action: &Subject, resource: &Subject) -> bool {
    let (for_action, for_resource) = patterns;
    for_resource.may_match(resource)
        && for_action.may_match(action)
        && for_action.does_match(action)
        && for_resource.does_match(resource)
}
