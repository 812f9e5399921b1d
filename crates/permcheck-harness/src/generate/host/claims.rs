//! What the reference says of a scenario, as far as a target can be held to it.

use std::collections::HashSet;

use permcheck_core::config::Policy;
use permcheck_core::machine::Workspace;
use permcheck_core::tools::v2_action;
use permcheck_core::{Dialect, Profile};

use super::deny_first;
use super::project::footprint;
use crate::case::{Fact, Facts, Layout, Matcher, Scenario};
use crate::generate::{Claim, Claims, Terms};
use crate::reference;

/// A real host works below a scratch folder of any name. A wildcard finds nothing in the first of
/// these, and any character in the second.
const ROOTS: [&str; 2] =
    ["/_", "/tmp/permcheck-abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.a/12"];

/// A release is held to all that it shows. The documents promise only effects.
pub fn of(scenario: &Scenario, terms: &Terms) -> Option<Claims> {
    let profile = terms.profile;
    let acts = if let Scenario::Session { script, .. } = scenario {
        let footprints: HashSet<_> = script.steps.iter().map(|act| footprint(&act.call)).collect();
        let is_fair = match profile.dialect() {
            Dialect::DenyFirst => script.steps.iter().all(deny_first::is_settled),
            _ => !script.is_stateless() || footprints.len() == script.steps.len(),
        };
        is_fair.then_some(&script.steps[..])?
    } else {
        &[]
    };
    let claims = |(step, facts): (usize, Facts)| {
        // Another tool can fail for reasons of its own, and the after-hook then does not fire. In
        // place of a hidden tool, V1 runs one that tells the model so.
        let is_shell = acts.get(step).is_some_and(|act| v2_action(&act.call.tool) == "shell");
        let has_timeline =
            is_shell && facts.0.get(&Fact::Hidden).is_some_and(|hidden| hidden == false);
        let claim = |(fact, wanted)| match fact {
            Fact::Audit => Some(deny_first::audit_claim(&wanted)),
            Fact::Timeline if !has_timeline => None,
            Fact::Effect | Fact::Ran => {
                Some(Claim { fact, wanted: Matcher::from(wanted), requirement: None })
            }
            _ => profile.is_released().then_some(Claim {
                fact,
                wanted: Matcher::from(wanted),
                requirement: None,
            }),
        };
        facts.0.into_iter().filter_map(claim).collect()
    };
    let mut steps =
        reference::observe(scenario, profile).ok().filter(|steps| steps[0] != Facts::refused())?;
    for elsewhere in ROOTS
        .iter()
        .filter(|_| terms.is_host)
        .filter_map(|root| observe_below(root, scenario, profile))
    {
        for (facts, other) in steps.iter_mut().zip(elsewhere) {
            facts.0.retain(|fact, value| other.0.get(fact) == Some(value));
        }
    }
    Some(steps.into_iter().enumerate().map(claims).collect())
}

fn observe_below(root: &str, scenario: &Scenario, profile: Profile) -> Option<Vec<Facts>> {
    let layout = Layout::new(root, "0");
    let machine = layout.snapshot(scenario.setup()?);
    let workspace = Workspace::new(&machine);
    let policy = Policy::load(&workspace, profile).ok()?;
    let steps = reference::observe_in(&workspace, &policy, &layout.fill(scenario)).ok()?;
    Some(layout.unfill(&steps))
}
