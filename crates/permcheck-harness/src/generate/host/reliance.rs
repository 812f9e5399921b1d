//! The requirements that a claim about a host relies on.
//!
//! A claim is only as strong as its weakest requirement. So where a feature that the documents
//! leave open may have had a part, its requirement is named, and a break is only a warning.

use permcheck_core::config::Policy;
use permcheck_core::machine::Workspace;
use permcheck_core::rules::Pattern;
use permcheck_core::session::Reply;
use permcheck_core::tools::{self, Check, Gate, v2_action};
use permcheck_core::{Dialect, Profile, Rule, Ruleset};

use super::config::AGENT;
use super::deny_first;
use crate::case::{Act, Layout, Query, Scenario, Script, Setup};
use crate::generate::shell;

#[derive(Default)]
struct Reliance(Vec<&'static str>);

impl Reliance {
    fn on(&mut self, applies: bool, ids: &[&'static str]) {
        for id in ids.iter().filter(|_| applies) {
            self.0.extend((!self.0.contains(id)).then_some(id));
        }
    }

    fn on_matching(
        &mut self,
        ruleset: &Ruleset,
        action: &str,
        resources: &[String],
        profile: Profile,
    ) {
        let rules = ruleset.rules();
        let texts =
            || rules.iter().flat_map(|rule| [&rule.action, &rule.resource]).chain(resources);
        self.on(resources.len() != 1, &["order.resources"]);
        for resource in resources {
            let winner = ruleset.last_match(action, resource);
            self.on(winner.is_none(), &["order.no-match"]);
            self.on(ruleset.all_matches(action, resource).count() > 1, &["order.last-match"]);
            let is_bare =
                |pattern: &str, value| Pattern::new(pattern, profile).matches_only_bare(value);
            let won_bare =
                |rule: &Rule| is_bare(&rule.resource, resource) || is_bare(&rule.action, action);
            // A port may also let `a * *` match a bare `a`.
            let is_twice_bare = |rule: &Rule| {
                let stem =
                    rule.resource.strip_suffix(" * *").map(|stem| stem.trim_end_matches(" *"));
                stem.is_some_and(|stem| Pattern::new(stem, profile).matches(resource))
            };
            self.on(
                winner.is_some_and(won_bare) || rules.iter().any(is_twice_bare),
                &["match.bare-command"],
            );
        }
        self.on(texts().any(|text| text.contains('\\')), &["match.backslash"]);
    }

    /// Once a list has been shrunk, the wildcards that are left in it are the cause.
    fn on_wildcards(&mut self, rules: &[Rule], action: &str) {
        let [.., last] = rules else { return };
        let has = |wildcard| last.resource != "*" && last.resource.contains(wildcard);
        self.on(last.action != action && last.action != "*", &["match.action"]);
        self.on(has('*'), &["match.star"]);
        self.on(has('?'), &["match.question"]);
        self.on(!last.resource.contains(['*', '?']), &["match.whole", "match.literal"]);
    }

    fn on_setup(&mut self, setup: &Setup) {
        let has = |part: &str| {
            setup.files.values().chain(setup.env.values()).any(|text| text.contains(part))
        };
        self.on(
            setup.files.values().filter(|text| !text.is_empty()).count() + setup.env.len() > 1,
            &["order.layers", "config.merge", "config.discovery"],
        );
        self.on(setup.env.contains_key("OPENCODE_PERMISSION"), &["config.permission-variable"]);
        self.on(has("\u{feff}"), &["config.encoding"]);
        self.on(has("\"tools\""), &["config.legacy-order", "config.mixed"]);
        self.on(has("\"permission\""), &["config.mixed"]);
        let lacks_an_effect =
            |text: &String| text.matches("\"action\"").count() > text.matches("\"effect\"").count();
        self.on(
            setup.files.values().chain(setup.env.values()).any(lacks_an_effect),
            &["config.malformed"],
        );
        self.on(has("\"policies\""), &["policy.denies"]);
        self.on(has("\"~") || has("$HOME"), &["match.home"]);
    }

    fn on_call(&mut self, act: &Act, setup: &Setup, checks: &[Check]) {
        let value = act.call.value().unwrap_or_default();
        let is_outside = checks.iter().any(|check| check.action == "external_directory");
        self.on(is_outside, &["external.first", "external.forms"]);
        match v2_action(&act.call.tool) {
            "shell" => {
                let commands = value
                    .split(['&', '|', ';', '\n'])
                    .map(str::trim)
                    .filter(|part| !part.is_empty());
                let is_plain =
                    |command: &str| shell::is_simple(command) && !command.starts_with("cd ");
                let submitted = |command: &str| {
                    checks.iter().flat_map(|check| &check.resources).any(|text| text == command)
                };
                self.on(true, &["tool.shell"]);
                self.on(
                    !commands.into_iter().all(|command| is_plain(command) && submitted(command)),
                    &["tool.shell-text"],
                );
            }
            "read" | "edit" => {
                let is_odd = ["./", "//", "{"].iter().any(|part| value.contains(part));
                self.on(true, &["tool.path", "tool.location-path"]);
                self.on(is_odd || setup.without_git || !setup.cwd.is_empty(), &["tool.path-forms"]);
            }
            _ => self.on(true, &["tool.resource"]),
        }
    }

    fn on_history(&mut self, script: &Script, step: usize) {
        let end = (step + 1..script.steps.len()).find(|&next| !script.steps[next].together);
        let (act, so_far) =
            (&script.steps[step], &script.steps[..end.unwrap_or(script.steps.len())]);
        let any = |has: fn(&Act) -> bool| so_far.iter().any(has);
        let was_approved =
            script.steps[..step].iter().any(|earlier| earlier.reply == Reply::Always);
        self.on(was_approved, &["approve.always", "approve.patterns", "approve.proposed"]);
        self.on(act.reply == Reply::Reject, &["approve.reject"]);
        self.on(any(|act| act.together), &["approve.pending", "approve.releases"]);
        self.on(any(|act| act.via.is_some()), &["subagent.session", "subagent.session-rules"]);
        self.on(any(|act| act.hooks != Default::default()), &["hook.forms", "hook.order"]);
        self.on(!script.session_rules.is_empty(), &["session.rules"]);
        let twins = script.steps[..step].iter().filter(|earlier| earlier.call == act.call);
        self.on(twins.count() >= 2 && !script.is_stateless(), &["doom.forms"]);
    }

    fn on_project(
        &mut self,
        scenario: &Scenario,
        setup: &Setup,
        step: usize,
        profile: Profile,
    ) -> Option<()> {
        let layout = Layout::imaginary();
        let machine = layout.snapshot(setup);
        let workspace = Workspace::new(&machine);
        let policy = Policy::load(&workspace, profile).ok()?;
        let (name, checks) = match scenario {
            Scenario::Rules { queries, .. } | Scenario::Config { queries, .. } => {
                let Query { action, resources, agent } = layout.fill(&queries[step]);
                (agent, vec![Check { action, resources, always: Vec::new() }])
            }
            Scenario::Session { script, .. } => {
                let act = layout.fill(&script.steps[step]);
                let agent = policy.agent(act.agent.as_deref()).ok()?;
                let checks = match tools::gate(&act.call, agent, &workspace, &policy).ok()? {
                    Gate::Checks(checks) => checks,
                    Gate::Refused(_) => Vec::new(),
                };
                self.on_call(&script.steps[step], setup, &checks);
                self.on_history(script, step);
                self.on(agent.hiding_rule(&act.call.tool).is_some(), &["tool.hidden"]);
                (act.agent, checks)
            }
        };
        self.on_setup(setup);
        self.on(name.is_some(), &["order.agent"]);
        self.on(
            name.as_ref().is_some_and(|name| name != AGENT),
            &["default.agents", "default.shipped-agents"],
        );
        let ruleset = policy.agent(name.as_deref()).ok()?.ruleset();
        for Check { action, resources, .. } in &checks {
            self.on_matching(ruleset, action, resources, profile);
            let mut winners =
                resources.iter().filter_map(|resource| ruleset.last_match(action, resource));
            self.on(
                winners.any(|rule| rule.origin.is_none() && rule.action != "*"),
                &["default.agents"],
            );
        }
        Some(())
    }
}

pub fn requirements(scenario: &Scenario, step: usize, profile: Profile) -> Vec<&'static str> {
    let mut reliance = Reliance::default();
    match scenario {
        Scenario::Session { setup, script } if profile.dialect() == Dialect::DenyFirst => {
            return deny_first::requirements(setup, &script.steps[step]);
        }
        Scenario::Rules { rules, queries } => {
            let Query { action, resources, .. } = &queries[step];
            reliance.on_matching(&Ruleset::new(rules.clone(), profile), action, resources, profile);
            reliance.on_wildcards(rules, action);
        }
        Scenario::Config { setup, .. } | Scenario::Session { setup, .. } => {
            reliance.on_project(scenario, setup, step, profile);
        }
    }
    reliance.on(reliance.0.is_empty() || scenario.setup().is_some(), &["order.last-match"]);
    reliance.0
}

/// The requirement that decides a query to a service's policy, which is a should if any is.
pub fn weakest_for(
    ruleset: &Ruleset,
    action: &str,
    resource: &str,
    profile: Profile,
) -> &'static str {
    let mut reliance = Reliance::default();
    reliance.on_matching(ruleset, action, &[resource.into()], profile);
    reliance.0.pop().unwrap_or("wire.effect")
}
