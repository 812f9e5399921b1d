use std::fmt;

use permcheck_core::config::Policy;
use permcheck_core::machine::Workspace;
use permcheck_core::rules::Origin;
use permcheck_core::{Effect, Rule, explain};
use permcheck_harness::case::{Act, Script};
use permcheck_harness::reference;
pub use permcheck_harness::report::sarif::Level as Severity;
use serde::Serialize;

use crate::OtherRelease;
use crate::fix::Fix;

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub code: &'static str,
    pub severity: Severity,
    #[serde(flatten)]
    pub origin: Origin,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub witness: Option<Witness>,
    /// The rules that win instead.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub related: Vec<Rule>,
    /// A rule that this one takes calls from.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub overridden: Vec<Rule>,
    /// For a finding that holds in some agents only, their names.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub agents: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub help: Option<String>,
    /// The pattern to underline.
    #[serde(skip)]
    pub(super) pattern: Option<String>,
    /// How many other rules it undoes.
    #[serde(skip)]
    pub(super) weight: usize,
    #[serde(skip)]
    pub(super) fix: Option<Fix>,
}

/// A call that shows a finding, and what becomes of it.
#[derive(Clone, Debug, Serialize)]
pub struct Witness {
    #[serde(flatten)]
    pub act: Act,
    pub effect: Effect,
    /// An earlier call, whose prompt was answered `always`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<Act>,
    /// What the other release does instead, if it is unknown which one the user has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other_release: Option<OtherRelease>,
}

impl Witness {
    /// What becomes of `act`, once the prompt of `after` has been answered.
    pub(super) fn play(
        workspace: &Workspace,
        policy: &Policy,
        after: Option<Act>,
        act: Act,
    ) -> Option<Witness> {
        let effect = if after.is_none() && act.via.is_none() {
            let agent = policy.agent(act.agent.as_deref()).ok()?;
            explain::decide(&act.call, agent, workspace, policy).ok()?.effect
        } else {
            let steps = after.iter().chain([&act]).cloned().collect();
            let script = Script { steps, ..Script::default() };
            reference::play(workspace, policy, &script).ok()?.pop()?.effect
        };
        Some(Witness { act, effect, after, other_release: None })
    }

    pub(super) fn replay_on(&mut self, workspace: &Workspace, other: &Policy) {
        let replayed = Witness::play(workspace, other, self.after.clone(), self.act.clone());
        let effect = replayed.map(|witness| witness.effect).filter(|&effect| effect != self.effect);
        self.other_release = effect.map(|effect| OtherRelease { profile: other.profile, effect });
    }
}

fn fate(effect: Effect) -> &'static str {
    match effect {
        Effect::Allow => "runs with no prompt",
        Effect::Ask => "asks",
        Effect::Deny => "is denied",
    }
}

impl Finding {
    pub(super) fn at(code: &'static str, origin: &Origin, message: String) -> Finding {
        Finding {
            code,
            severity: Severity::Warning,
            origin: origin.clone(),
            message,
            witness: None,
            related: Vec::new(),
            overridden: Vec::new(),
            agents: Vec::new(),
            help: None,
            pattern: None,
            weight: 0,
            fix: None,
        }
    }

    /// A warning about a written rule. The message is the rule, followed by `predicate`.
    pub(super) fn about(code: &'static str, rule: &Rule, predicate: &str) -> Finding {
        let origin = rule.origin.as_ref().expect("only written rules are linted");
        let finding = Finding::at(code, origin, format!("{rule} {predicate}"));
        Finding { pattern: Some(rule.resource.clone()), ..finding }
    }

    pub(super) fn shown_by(self, witness: impl Into<Option<Witness>>) -> Finding {
        Finding { witness: witness.into(), ..self }
    }

    pub(super) fn help(self, help: impl Into<String>) -> Finding {
        Finding { help: Some(help.into()), ..self }
    }

    /// For a rule that misses the call of `witness`: an error if it is a deny and the call can
    /// run, and only a note if the call gets the rule's effect all the same.
    pub(super) fn judged_by(self, rule: &Rule, witness: Option<Witness>) -> Finding {
        let severity = match witness.as_ref().map(|witness| witness.effect) {
            Some(effect) if effect == rule.effect => Severity::Note,
            Some(_) if rule.effect == Effect::Deny => Severity::Error,
            _ => Severity::Warning,
        };
        Finding { severity, witness, ..self }
    }

    pub(super) fn at_most(self, worst: Severity) -> Finding {
        let is_worse = (self.severity as u8) < worst as u8;
        Finding { severity: if is_worse { worst } else { self.severity }, ..self }
    }
}

impl fmt::Display for Witness {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let agent = |act: &Act| act.agent.clone().unwrap_or_default();
        if let Some(after) = &self.after {
            write!(f, "after `always` to `{}` in agent {}, ", after.call, agent(after))?;
        }
        let seat = self.act.via.clone().unwrap_or_else(|| agent(&self.act));
        write!(f, "`{}` {} in agent {seat}", self.act.call, fate(self.effect))?;
        match (&self.act.via, self.act.session.is_empty()) {
            (Some(_), _) => write!(f, ", which {} can start", agent(&self.act)),
            (None, false) => write!(f, ", in another session"),
            (None, true) => Ok(()),
        }?;
        match self.other_release {
            Some(OtherRelease { profile, effect }) => {
                write!(f, "; on {profile} it {}", fate(effect))
            }
            None => Ok(()),
        }
    }
}
