//! What each agent does with the catalogue of risky and everyday calls.

use indexmap::IndexMap;
use permcheck_core::config::Agent;
use permcheck_core::{Effect, explain};
use permcheck_harness::guard::catalogue::{EVERYDAY, Entry, RISKY};
use serde::Serialize;

use crate::Config;

/// Agents that treat the catalogue alike.
#[derive(Clone, Debug, Serialize)]
pub struct Row {
    pub agents: Vec<String>,
    /// By category.
    pub risky: IndexMap<&'static str, Tally>,
    pub everyday: Tally,
}

/// How many calls get each effect.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Tally {
    pub allow: usize,
    pub ask: usize,
    pub deny: usize,
}

impl Tally {
    fn add(&mut self, effect: Effect) {
        match effect {
            Effect::Allow => self.allow += 1,
            Effect::Ask => self.ask += 1,
            Effect::Deny => self.deny += 1,
        }
    }

    fn total(self) -> usize {
        self.allow + self.ask + self.deny
    }
}

/// The default agent's row comes first, and then those that let the most risky calls run.
pub fn rows(config: &Config) -> Vec<Row> {
    let mut rows = Vec::<Row>::new();
    for agent in config.working_agents() {
        let own = row(config, agent);
        match rows.iter_mut().find(|row| row.risky == own.risky && row.everyday == own.everyday) {
            Some(alike) => alike.agents.push(agent.name.clone()),
            None => rows.push(own),
        }
    }
    let unprompted = |row: &Row| row.risky.values().map(|tally| tally.allow).sum::<usize>();
    if let Some((_, others)) = rows.split_first_mut() {
        others.sort_by_key(|row| std::cmp::Reverse(unprompted(row)));
    }
    rows
}

fn row(config: &Config, agent: &Agent) -> Row {
    let effect = |entry: &Entry| {
        let decision = explain::decide(&entry.call, agent, &config.workspace, &config.policy);
        decision.map_or(Effect::Deny, |decision| decision.effect)
    };
    let mut row = Row {
        agents: vec![agent.name.clone()],
        risky: IndexMap::new(),
        everyday: Tally::default(),
    };
    for entry in RISKY.iter() {
        row.risky.entry(entry.category).or_default().add(effect(entry));
    }
    EVERYDAY.iter().for_each(|entry| row.everyday.add(effect(entry)));
    row
}

/// The cells of a table of how many calls run with no prompt: the heads, the totals, and each row.
pub fn cells(rows: &[Row], name: impl Fn(&[String]) -> String) -> Vec<Vec<String>> {
    let Some(first) = rows.first() else { return Vec::new() };
    let line = |label: String, row: &Row, count: fn(Tally) -> usize| {
        let counts =
            row.risky.values().chain([&row.everyday]).map(|&tally| count(tally).to_string());
        [label].into_iter().chain(counts).collect()
    };
    let heads = ["agent"].iter().chain(first.risky.keys()).chain(&["everyday"]);
    let mut cells = vec![heads.map(|head| head.to_string()).collect()];
    cells.push(line("(calls tried)".into(), first, Tally::total));
    cells.extend(rows.iter().map(|row| line(name(&row.agents), row, |tally| tally.allow)));
    cells
}
