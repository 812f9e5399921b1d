//! Queries, calls and sessions in a project.

use std::collections::HashSet;

use arbitrary::Unstructured;
use permcheck_core::session::Reply;
use permcheck_core::tools::{Call, v2_action};
use permcheck_core::{Dialect, Effect, Rule};

use super::config::{self, AGENT};
use super::theme::Theme;
use crate::case::{Act, Before, Query, Scenario, Script};
use crate::generate::{Dice, text};

fn action_in(dialect: Dialect, action: &str) -> String {
    if dialect == Dialect::V2 { v2_action(action) } else { action }.into()
}

fn other_agent(u: &mut Unstructured) -> Option<String> {
    u.pick(&[None, Some(AGENT), Some(AGENT), Some("plan")]).map(String::from)
}

pub fn queries(u: &mut Unstructured, dialect: Dialect) -> Scenario {
    let theme = Theme::new(u);
    let (setup, agent) = (config::setup(u, &theme, dialect), other_agent(u));
    let queries = u.many(1, 64, |u| {
        let (action, resource) = theme.check(u);
        let resource = if !resource.contains('{') && u.one_in(3) {
            text::near_miss(u, &resource)
        } else {
            resource
        };
        Query {
            action: action_in(dialect, action),
            resources: vec![resource],
            agent: agent.clone().filter(|_| u.one_in(2)),
        }
    });
    Scenario::Config { setup, queries }
}

pub fn calls(u: &mut Unstructured, dialect: Dialect) -> Scenario {
    let theme = Theme::new(u);
    let setup = config::setup(u, &theme, dialect);
    let agent = other_agent(u).filter(|_| u.one_in(2));
    let mut steps = u.many(1, 40, |u| Act { agent: agent.clone(), ..Act::new(theme.call(u)) });
    let mut taken = HashSet::new();
    steps.retain(|act| taken.insert(footprint(&act.call)));
    let mut script = Script { steps, ..Script::default() };
    script.respell(dialect);
    Scenario::Session { setup, script }
}

pub fn session(u: &mut Unstructured, dialect: Dialect) -> Scenario {
    let theme = Theme::new(u);
    let setup = config::setup(u, &theme, dialect);
    let mut script = Script::default();
    if u.one_in(6) {
        let renamed = |rule: Rule| Rule { action: action_in(dialect, &rule.action), ..rule };
        script.session_rules = u.many(1, 3, |u| renamed(theme.rule(u)));
        // Only a config file has its placeholders and `~` filled in by every target.
        script.session_rules.retain(|rule| !rule.resource.contains(['{', '~', '$']));
    }
    for _ in 0..u.between(2, 10) {
        let call = if u.one_in(2) { theme.call(u) } else { Call::new("bash", &theme.command(u)) };
        let mut act = Act::new(call);
        act.reply = u.pick(&[Reply::Once, Reply::Always, Reply::Always, Reply::Reject]);
        act.session = u.pick(&["", "", "", "second"]).into();
        match u.between(0, 15) {
            8 | 9 => act.together = may_join(&script.steps, &act),
            10 => act.via = Some(u.pick(&["general", AGENT]).into()),
            11 => act.agent = other_agent(u),
            12 => act.hooks.before = Some(Before::Throw),
            13 if act.call.tool == "bash" => {
                let change = u.pick::<fn(_) -> _>(&[Before::Mutate, Before::Replace]);
                act.hooks.before = Some(change(theme.command(u)));
            }
            14 | 15 if dialect == Dialect::V1 => act.hooks.ask = Some(u.pick(&Effect::ALL)),
            14 | 15 => act.hooks.evaluate = Some(u.pick(&Effect::ALL)),
            _ => {}
        }
        script.steps.push(act);
    }
    script.respell(dialect);
    Scenario::Session { setup, script }
}

/// Calls that a real host gets in one message must differ in this: it is known by their line which
/// of them ran, and two changes to one file would race.
pub fn footprint(call: &Call) -> String {
    let value = call.value().unwrap_or_default();
    match v2_action(&call.tool) {
        "edit" if call.tool.ends_with("patch") => "a patch".into(),
        "edit" => format!("edit {}", value.rsplit('/').next().unwrap_or_default()),
        action => format!("{action} {value}"),
    }
}

/// One message has one speaker.
fn may_join(steps: &[Act], act: &Act) -> bool {
    let start = steps.iter().rposition(|step| !step.together);
    let is_plain = |step: &Act| {
        step.call.tool == "bash"
            && step.via.is_none()
            && step.agent.is_none()
            && step.hooks.before.is_none()
    };
    start.is_some_and(|start| {
        let is_apart = |step: &Act| {
            is_plain(step)
                && footprint(&step.call) != footprint(&act.call)
                && step.session == act.session
        };
        is_plain(act) && steps[start..].iter().all(is_apart)
    })
}
