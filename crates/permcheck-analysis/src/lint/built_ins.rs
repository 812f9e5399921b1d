//! Written rules that lift a guard which the host has built in.

use indexmap::IndexMap;
use permcheck_core::rules::Pattern;
use permcheck_core::{Effect, Rule};

use super::Finding;
use super::context::{Context, Place};

const READ_ONLY_AGENTS: [&str; 2] = ["plan", "explore"];

/// Each rule that allows `.env` along with every other file, with the agents that it does so in.
pub fn env_prompt(cx: &Context) -> Vec<Finding> {
    let mut findings = IndexMap::<&Rule, Finding>::new();
    for agent in cx.config.working_agents() {
        let mut matches = agent.ruleset().all_matches("read", ".env").map(|(_, rule)| rule);
        let Some(winner) = matches.next_back().filter(|rule| rule.origin.is_some()) else {
            continue;
        };
        let built_in = matches.rfind(|rule| rule.origin.is_none());
        let Some(built_in) = built_in.filter(|rule| rule.effect > Effect::Allow) else { continue };
        let is_broad = Pattern::new(&winner.resource, cx.profile).matches("x");
        let witness = cx.attempt(agent, "read", ".env");
        let Some(witness) = witness.filter(|witness| is_broad && witness.effect == Effect::Allow)
        else {
            continue;
        };
        let finding = findings.entry(winner).or_insert_with(|| {
            let predicate = format!("also overrides the built-in {built_in}");
            Finding::about("undoes-env-prompt", winner, &predicate)
                .shown_by(witness)
                .help("after it, add `read` rules that ask for or deny \"*.env\" and \"*.env.*\"")
        });
        finding.agents.push(agent.name.clone());
    }
    findings.into_values().collect()
}

/// A rule that all agents share, and that lifts the built-in deny of `edit` in `plan` or `explore`.
pub fn read_only(cx: &Context, live: &[Place]) -> Option<Finding> {
    let (policy, edits) = (&cx.config.policy, cx.shape("edit", "*"));
    let is_loosening = |place: &&Place| {
        place.rule().effect != Effect::Deny
            && place.position < policy.own_rules_start(place.agent)
            && place.list.shapes[place.position].may_meet(&edits)
    };
    live.iter().filter(is_loosening).find_map(|&place| {
        let request = cx.decided_by(place, &[&edits])?;
        let mut agents = READ_ONLY_AGENTS.iter().filter_map(|&name| policy.agents.get(name));
        let agent = agents.find(|agent| {
            let mut matches = agent.ruleset().all_matches("edit", &request.resource);
            matches.next_back().is_some_and(|(_, winner)| winner == place.rule())
                && matches
                    .rfind(|(_, rule)| rule.origin.is_none())
                    .is_some_and(|(_, rule)| rule.effect == Effect::Deny)
        })?;
        let predicate =
            format!("also overrides the built-in deny of `edit` in agent {}", agent.name);
        let help = "top-level rules come after the built-in ones; \
            deny `edit` again in the agents plan and explore";
        let finding = Finding::about("undoes-read-only", place.rule(), &predicate);
        Some(finding.shown_by(cx.submit(agent, &request)?).help(help))
    })
}
