//! The effect of one call in a fresh session, with the rules behind it.

use serde::Serialize;

use crate::config::{Agent, Policy};
use crate::machine::Workspace;
use crate::session::Instance;
use crate::tools::{self, Call, CallError, Gate};
use crate::{Deviation, Effect, Profile, Rule};

#[derive(Clone, Debug, Serialize)]
pub struct Decision<'p> {
    pub effect: Effect,
    /// The rule that keeps the tool from being offered to the model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hidden_by: Option<&'p Rule>,
    /// Why the tool fails, whatever the rules would say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refused: Option<&'static str>,
    pub checks: Vec<Ruling<'p>>,
}

/// What the rules say of one resource.
#[derive(Clone, Debug, Serialize)]
pub struct Ruling<'p> {
    pub action: String,
    pub resource: String,
    pub effect: Effect,
    /// The last matching rule, or the policy statement that overrules it.
    pub rule: Option<&'p Rule>,
    /// An earlier `always` reply allows it, whatever that rule says.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub approved: bool,
}

impl<'p> Decision<'p> {
    /// This decision in a `session` of a host that has saved approvals.
    pub fn after_approvals(mut self, instance: &Instance, session: &str) -> Decision<'p> {
        for check in &mut self.checks {
            if instance.lifts(session, &check.action, &check.resource, check.effect) {
                (check.effect, check.approved) = (Effect::Allow, true);
            }
        }
        self.summed_up()
    }

    fn summed_up(self) -> Decision<'p> {
        let strictest = self.checks.iter().map(|ruling| ruling.effect).max();
        let is_stopped = self.hidden_by.is_some() || self.refused.is_some();
        Decision {
            effect: if is_stopped { Effect::Deny } else { strictest.unwrap_or(Effect::Allow) },
            ..self
        }
    }
}

pub fn decide<'p>(
    call: &Call,
    agent: &'p Agent,
    workspace: &Workspace,
    policy: &'p Policy,
) -> Result<Decision<'p>, CallError> {
    let rules = agent.ruleset();
    let mut checks = Vec::new();
    let (submitted, refused) = match tools::gate(call, agent, workspace, policy)? {
        Gate::Checks(checks) => (checks, None),
        Gate::Refused(why) => (Vec::new(), Some(why)),
    };
    for check in submitted {
        checks.extend(check.resources.into_iter().map(|resource| {
            let rule = policy
                .vetoes
                .of_check(&check.action, &resource)
                .or_else(|| rules.last_match(&check.action, &resource));
            let effect = rule.map_or(Effect::Ask, |rule| rule.effect);
            Ruling { action: check.action.clone(), resource, effect, rule, approved: false }
        }));
    }
    let hidden_by =
        agent.hiding_rule(&call.tool).or_else(|| tools::removing_statement(call, policy));
    Ok(Decision { effect: Effect::Deny, hidden_by, refused, checks }.summed_up())
}

/// A call on which the documents and a release disagree.
#[derive(Clone, Debug, Serialize)]
pub struct Disagreement {
    pub profile: Profile,
    pub effect: Effect,
    /// Those without which the release would answer otherwise, or that alone change the answer.
    pub deviations: Vec<Deviation>,
}

/// What the documented profile answers, if that is not `effect`.
pub fn disagreement(
    call: &Call,
    agent: &str,
    workspace: &Workspace,
    released: Profile,
    effect: Effect,
) -> Option<Disagreement> {
    let effect_under = |profile| {
        let policy =
            Policy::load_without_secrets(workspace, profile).ok()?.with_subagents_started();
        Some(decide(call, policy.agents.get(agent)?, workspace, &policy).ok()?.effect)
    };
    let profile = released.documented();
    let documented = effect_under(profile).filter(|&documented| documented != effect)?;
    let matters = |&deviation: &Deviation| {
        effect_under(released.with(deviation, false)) != Some(effect)
            || effect_under(profile.with(deviation, true)) != Some(documented)
    };
    let deviations = released.deviations().filter(matters).collect();
    Some(Disagreement { profile, effect: documented, deviations })
}
