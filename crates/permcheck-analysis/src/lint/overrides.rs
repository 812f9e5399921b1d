//! Top-level denies and asks that one agent loses to a broader rule of its own.
//!
//! An agent's rule for the very same pattern, or for a narrower one, is an exception that was meant.

use indexmap::IndexMap;
use permcheck_core::config::Agent;
use permcheck_core::{Effect, Rule, Ruleset};

use super::context::{Context, Place};
use super::{Finding, Severity};
use crate::engine::{Request, RuleList};

/// A top-level rule, and a request that shows what it is for.
struct Guard {
    /// Among the top-level rules.
    position: usize,
    request: Request,
}

pub fn findings(cx: &Context, agents: &[(&Agent, RuleList)]) -> Vec<Finding> {
    let policy = &cx.config.policy;
    let has_own = |(agent, list): &&(&Agent, RuleList)| {
        list.rules[policy.own_rules_start(agent)..].iter().any(|rule| rule.origin.is_some())
    };
    let agents: Vec<_> = agents.iter().filter(has_own).collect();
    let guards = if agents.is_empty() { Vec::new() } else { guards(cx) };
    agents.into_iter().flat_map(|(agent, list)| in_agent(cx, agent, list, &guards)).collect()
}

/// The top-level rules that stop their own plainest request, in an agent with no rules of its own.
fn guards(cx: &Context) -> Vec<Guard> {
    let shared = Ruleset::new(cx.config.policy.shared.to_vec(), cx.profile);
    let mut guards = Vec::new();
    for (position, rule) in shared.rules().iter().enumerate() {
        // An ask for everything is a default, which agents are there to refine.
        if rule.effect == Effect::Allow || rule.effect == Effect::Ask && rule.resource == "*" {
            continue;
        }
        let Some(request) = cx.plain_request(rule) else { continue };
        if shared.decide(&request.action, &[&request.resource]) == rule.effect {
            guards.push(Guard { position, request });
        }
    }
    guards
}

fn in_agent(cx: &Context, agent: &Agent, list: &RuleList, guards: &[Guard]) -> Vec<Finding> {
    let own_start = cx.config.policy.own_rules_start(agent);
    let shared_start = own_start - cx.config.policy.shared.len();
    let mut lost_by_winner = IndexMap::<usize, Vec<_>>::new();
    for Guard { position, request } in guards {
        let guard = Place { agent, list, position: shared_start + position };
        let Some(winner) = guard.last_match(request).filter(|&at| at >= own_start) else {
            continue;
        };
        let (broad, narrow) = (&list.shapes[winner], &list.shapes[guard.position]);
        if list.rules[winner].origin.is_some()
            && list.rules[winner].effect < guard.rule().effect
            && cx.covers(broad, narrow)
            && !cx.covers(narrow, broad)
            && subject(list.rules[winner]) != subject(guard.rule())
        {
            lost_by_winner.entry(winner).or_default().push((guard, request));
        }
    }
    let finding = |(winner, lost): (usize, Vec<_>)| {
        explain(cx, Place { agent, list, position: winner }, lost)
    };
    lost_by_winner.into_iter().filter_map(finding).collect()
}

/// What a rule is about. People write `jira*` for `jira_*`, and `git push*` for `git push *`.
fn subject(rule: &Rule) -> [&str; 2] {
    [&rule.action, &rule.resource].map(|pattern| pattern.trim_end_matches(['*', ' ', '_']))
}

fn explain(cx: &Context, winner: Place, mut lost: Vec<(Place, &Request)>) -> Option<Finding> {
    let (agent, rule) = (winner.agent, winner.rule());
    let strictest = lost.iter().map(|(guard, _)| guard.rule().effect).max()?;
    lost.retain(|(guard, _)| guard.rule().effect == strictest);
    let (guard, witness) = lost.iter().find_map(|(guard, request)| {
        let witness = cx.submit(agent, request).filter(|witness| witness.effect < strictest)?;
        Some((guard, witness))
    })?;
    let kind = if strictest == Effect::Deny { "denies" } else { "asks" };
    let is_error = strictest == Effect::Deny && witness.effect == Effect::Allow;
    let help = "an agent's rules come after the top-level ones; \
        remove this rule, or repeat those after it";
    Some(Finding {
        message: format!("`{}` overrides {} of your {kind} with {rule}", agent.name, lost.len()),
        severity: if is_error { Severity::Error } else { Severity::Warning },
        agents: vec![agent.name.clone()],
        overridden: vec![guard.rule().clone()],
        weight: lost.len(),
        ..Finding::about("agent-overrides", rule, "").shown_by(witness).help(help)
    })
}
