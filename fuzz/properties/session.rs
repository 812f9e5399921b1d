//! Structured: the session model and the model of the govern contract, as machines that are fed
//! random steps and must keep their invariants after each.

use std::collections::BTreeMap;

use permcheck_core::session::Reply;
use permcheck_core::{Deviation, Profile};
use permcheck_harness::case::{Answer, Fact, HookOrder, Scenario};
use permcheck_harness::generate::arbitrary::{Arbitrary, Unstructured};
use permcheck_harness::generate::{Generator, Project};
use permcheck_harness::reference;
use serde_json::{Value, json};

pub fn check(bytes: &[u8]) {
    approvals_hold(
        &Project::arbitrary(&mut Unstructured::new(bytes)).expect("any bytes make a project"),
    );
    govern_holds(
        &Generator::Govern.scenario(&mut Unstructured::new(bytes), &Profile::OPENCODE_1_19.into()),
    );
}

/// The same session is played as it is, and with a person who always answers `once`.
pub fn approvals_hold(project: &Project) {
    let mut forgetful = project.clone();
    forgetful.script.steps.iter_mut().for_each(|act| act.reply = Reply::Once);
    let play = |project: &Project| reference::observe(&project.scenario(), project.profile);
    // A malformed rule can take with it an agent that a step names.
    let (Ok(seen), Ok(baseline)) = (play(project), play(&forgetful)) else { return };
    let steps = &project.script.steps;
    for (step, ((act, facts), unapproved)) in steps.iter().zip(&seen).zip(&baseline).enumerate() {
        let (effect, without) = (&facts.0[&Fact::Effect], &unapproved.0[&Fact::Effect]);
        assert_ne!(effect, "refused");
        let (ran, is_alone) = (
            facts.0[&Fact::Ran] == true,
            !act.together && steps.get(step + 1).is_none_or(|next| !next.together),
        );
        let is_gated = !project.profile.has(Deviation::DoomLoopNoGate) || is_alone;
        assert!(!(effect == "deny" && ran && is_gated), "step {step} ran though denied");
        assert!(effect != "allow" || ran, "step {step} was allowed and did not run");
        if !is_alone || act.via.is_some() {
            continue;
        }
        if effect == "ask" {
            assert_eq!(ran, act.reply != Reply::Reject, "step {step} did not follow its reply");
        }
        // A hook that answers prompts is not reached once `always` has spared the prompt.
        if without == "deny"
            && act.hooks.ask.is_none()
            && !project.profile.has(Deviation::AlwaysBeatsDeny)
        {
            assert!(!ran, "`always` lifted the deny of step {step}");
        }
        let was_approved = steps[..step].iter().any(|earlier| earlier.reply == Reply::Always);
        assert!(effect != "allow" || without == "allow" || was_approved, "step {step} ran unasked");
    }
}

/// What is demanded of a plugin always includes the three promises of the contract.
pub fn govern_holds(scenario: &Scenario) {
    let Scenario::Session { setup, script } = scenario else { unreachable!() };
    let claims = Generator::Govern
        .claims(scenario, &Profile::OPENCODE_1_19.into())
        .expect("a generated scenario has claims");
    for (act, claims) in script.steps.iter().zip(claims).filter(|_| !script.plugin.offline) {
        let wanted: BTreeMap<Fact, Value> =
            claims.into_iter().map(|claim| (claim.fact, claim.wanted.into())).collect();
        let is_prompted = setup.files.contains_key("opencode.json")
            && act.call.value().is_some_and(|line| line.starts_with("make"));
        let is_approved = is_prompted && act.reply != Reply::Reject;
        if act.backend.answers == Answer::Deny || act.backend.answers == Answer::Ask && !is_approved
        {
            assert_eq!(wanted[&Fact::Ran], false, "{act}");
        }
        if is_prompted
            && script.plugin.order != HookOrder::Released
            && !act.backend.answers.is_fault()
        {
            assert!([json!(0), json!(1)].contains(&wanted[&Fact::Requests]), "{act}");
        }
    }
}
