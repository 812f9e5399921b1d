//! The reference evaluator as a target.

use permcheck_core::config::Policy;
use permcheck_core::hook::Protocol;
use permcheck_core::machine::Workspace;
use permcheck_core::session::{Attempt, DOOM_LOOP, Instance, Outcome, Reply, Seat, Wait};
use permcheck_core::tools::{Call, CallError};
use permcheck_core::{Dialect, Effect, Profile, Rule, Ruleset, audit};

use crate::case::{Act, Before, Contract, Facts, Layout, Query, Scenario, Script, Seen};
use crate::hook_reference;
use crate::target::{Identity, Miss, Observation, Target, TargetKind};

pub struct Reference(pub Profile);

impl Target for Reference {
    fn identity(&self) -> Identity {
        Identity {
            kind: TargetKind::Evaluator,
            name: "permcheck".into(),
            version: env!("CARGO_PKG_VERSION").into(),
            claims: Some(self.0),
            notes: Vec::new(),
        }
    }

    fn takes(&self, contract: Contract, _: &Scenario) -> bool {
        contract == self.0.hook_host().map_or(Contract::Host, |_| Contract::Agent)
    }

    fn observe(&mut self, scenarios: &[&Scenario], seen: &mut dyn FnMut(usize, Observation)) {
        for (position, scenario) in scenarios.iter().enumerate() {
            seen(position, observe(scenario, self.0));
        }
    }
}

pub fn observe(scenario: &Scenario, profile: Profile) -> Observation {
    if let (Some(protocol), Scenario::Session { script, .. }) = (Protocol::of(profile), scenario) {
        return hook_reference::observe(&protocol, script);
    }
    let setup = match scenario {
        Scenario::Rules { rules, queries } => {
            return Ok(facts(ask_rules(rules.clone(), queries, profile)));
        }
        Scenario::Config { setup, .. } | Scenario::Session { setup, .. } => setup,
    };
    let layout = Layout::imaginary();
    let machine = layout.snapshot(setup);
    let workspace = Workspace::new(&machine);
    let Ok(policy) = Policy::load(&workspace, profile) else {
        return Ok(vec![Facts::refused(); scenario.steps()]);
    };
    Ok(layout.unfill(&observe_in(&workspace, &policy, &layout.fill(scenario))?))
}

/// Plays the steps of `scenario` under `policy`, in place of the scenario's own setup.
pub fn observe_in(workspace: &Workspace, policy: &Policy, scenario: &Scenario) -> Observation {
    let observed = match scenario {
        Scenario::Session { script, .. } => play(workspace, policy, script).map(facts),
        Scenario::Config { queries, .. } | Scenario::Rules { queries, .. } => {
            ask_config(policy, queries).map(facts)
        }
    };
    observed.map_err(Miss::error)
}

fn facts(results: Vec<impl Into<Facts>>) -> Vec<Facts> {
    results.into_iter().map(Into::into).collect()
}

pub fn ask_rules(rules: Vec<Rule>, queries: &[Query], profile: Profile) -> Vec<Effect> {
    let rules = Ruleset::new(rules, profile);
    queries.iter().map(|query| rules.decide(&query.action, &query.resources)).collect()
}

pub fn ask_config(policy: &Policy, queries: &[Query]) -> Result<Vec<Effect>, CallError> {
    let ask = |query: &Query| {
        let agent = policy.agent(query.agent.as_deref()).map_err(CallError)?;
        let is_vetoed = policy.vetoes.deny(&query.action, &query.resources);
        Ok(if is_vetoed {
            Effect::Deny
        } else {
            agent.ruleset().decide(&query.action, &query.resources)
        })
    };
    queries.iter().map(ask).collect()
}

/// Plays the person and the plugin of `script` against the session model.
pub fn play(
    workspace: &Workspace,
    policy: &Policy,
    script: &Script,
) -> Result<Vec<Seen>, CallError> {
    let mut run = ModelRun {
        instance: Instance::new(workspace, policy),
        dialect: policy.profile.dialect(),
        auto: script.auto,
    };
    let mut outcomes = Vec::new();
    for batch in script.steps.chunk_by(|_, next| next.together) {
        let seat = |act: &Act| {
            run.instance.seat(&act.session, act.agent.as_deref(), &script.session_rules)
        };
        let mut seats = batch.iter().map(seat).collect::<Result<Vec<_>, _>>()?;
        if let Some(subagent) = &batch[0].via {
            let mut task = Call::new("task", subagent);
            task.args.insert("prompt".into(), outcomes.len().into());
            let delegated = run.play_batch(&[Act::new(task)], &seats[..1])?.remove(0);
            if !delegated.ran {
                outcomes.extend(batch.iter().map(|_| delegated.clone()));
                continue;
            }
            let child = format!("subagent of step {}", outcomes.len());
            let seat = run.instance.subagent_seat(&seats[0], &child, subagent)?;
            seats.fill(seat);
        }
        outcomes.extend(run.play_batch(batch, &seats)?);
    }
    let seen = |(outcome, act): (Outcome, &Act)| {
        let events =
            |audited: &Vec<_>| audit::events(audited, &act.call.tool, outcome.effect, outcome.ran);
        Seen { audit: policy.audited.as_ref().map(events), ..outcome.into() }
    };
    Ok(outcomes.into_iter().zip(&script.steps).map(seen).collect())
}

struct ModelRun<'a> {
    instance: Instance<'a>,
    dialect: Dialect,
    auto: bool,
}

impl ModelRun<'_> {
    /// Takes each call as far as it gets, answers the first open prompt, and repeats.
    fn play_batch(&mut self, batch: &[Act], seats: &[Seat]) -> Result<Vec<Outcome>, CallError> {
        let mut attempts = Vec::new();
        for (position, (act, seat)) in batch.iter().zip(seats).enumerate() {
            let same_message =
                batch[..position].iter().any(|earlier| earlier.session == act.session);
            attempts.push(self.instance.begin(seat, act.call.clone(), same_message));
        }
        loop {
            for (act, attempt) in batch.iter().zip(&mut attempts) {
                self.run_until_prompt(act, attempt)?;
                // The host reads no further in the message until this is answered.
                if attempt.open_prompt().is_some_and(|prompt| prompt.action == DOOM_LOOP) {
                    break;
                }
            }
            let Some(first) = attempts.iter().position(|attempt| attempt.open_prompt().is_some())
            else {
                return Ok(attempts.into_iter().map(|attempt| attempt.outcome).collect());
            };
            let reply = if self.auto { Reply::Once } else { batch[first].reply };
            self.instance.reply(&mut attempts, first, reply);
        }
    }

    fn run_until_prompt(&self, act: &Act, attempt: &mut Attempt) -> Result<(), CallError> {
        let set_value = |attempt: &mut Attempt, value: &str| {
            drop(attempt.call.args.insert(act.call.main_key().into(), value.into()))
        };
        loop {
            match (self.instance.advance(attempt)?, &act.hooks.before) {
                (None | Some(Wait::Prompt(_)), _) => return Ok(()),
                (Some(Wait::BeforeHook), Some(Before::Throw)) => attempt.block(),
                (Some(Wait::BeforeHook), Some(Before::Mutate(value))) => set_value(attempt, value),
                // V1 keeps its own object, whatever a hook assigns.
                (Some(Wait::BeforeHook), Some(Before::Replace(value)))
                    if self.dialect == Dialect::V2 =>
                {
                    set_value(attempt, value)
                }
                (Some(Wait::EvaluateHook(_, effect)), _) => {
                    attempt.set_status(act.hooks.evaluate.unwrap_or(effect))
                }
                (Some(Wait::AskHook(_)), _) => {
                    attempt.set_status(act.hooks.ask.unwrap_or(Effect::Ask))
                }
                _ => {}
            }
        }
    }
}
