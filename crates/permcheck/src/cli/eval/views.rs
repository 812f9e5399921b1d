//! A decision or a rule list, as text and as JSON.

use std::borrow::Cow;
use std::fmt::{self, Display};

use anyhow::Result;
use permcheck::{Effect, Profile, Rule};
use permcheck_analysis::OtherRelease;
use permcheck_core::audit::{self, Event};
use permcheck_core::config::{Agent, Note};
use permcheck_core::explain::{self, Decision, Disagreement};
use permcheck_core::machine::{Workspace, path};
use permcheck_core::tools::Call;
use permcheck_harness::report::Outcome;
use permcheck_harness::report::text::{self, BOLD, DIM, Plain};
use serde::Serialize;

use super::predictor::{Caller, Prediction, Predictor};
use super::remarks;

/// Whose rules are shown, and from where.
#[derive(Clone, Copy, Serialize)]
pub struct View<'a> {
    #[serde(skip)]
    pub workspace: &'a Workspace<'a>,
    pub profile: Profile,
    pub agent: &'a str,
}

impl<'a> View<'a> {
    pub fn of(agent: &'a Agent, predictor: &'a Predictor) -> View<'a> {
        View {
            workspace: predictor.workspace,
            profile: predictor.policy.profile,
            agent: &agent.name,
        }
    }

    fn rule(&self, rule: &Rule) -> String {
        let Some(origin) = &rule.origin else {
            return format!("{}  {DIM}built in{DIM:#}", Plain(rule));
        };
        let file = match &*origin.file {
            file if file.starts_with('/')
                && self.workspace.contains(self.profile.dialect(), file) =>
            {
                path::relative(&self.workspace.directory, file)
            }
            file if path::contains(&self.workspace.home, file) => {
                format!("~/{}", path::relative(&self.workspace.home, file))
            }
            file => file.into(),
        };
        format!("{}  {DIM}{}:{}{DIM:#}", Plain(rule), Plain(file), origin.line)
    }
}

impl Display for View<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "agent {}, profile {}", Plain(self.agent), self.profile)
    }
}

fn colored(effect: Effect) -> String {
    let style = text::style(match effect {
        Effect::Allow => Outcome::Pass,
        Effect::Ask => Outcome::Warn,
        Effect::Deny => Outcome::Fail,
    });
    format!("{style}{effect}{style:#}")
}

#[derive(Serialize)]
pub struct RuleList<'a> {
    #[serde(flatten)]
    pub view: View<'a>,
    pub rules: Vec<&'a Rule>,
}

impl Display for RuleList<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{BOLD}{}; the last match wins{BOLD:#}", self.view)?;
        self.rules.iter().try_for_each(|rule| writeln!(f, "  {}", self.view.rule(rule)))
    }
}

#[derive(Serialize)]
pub struct Explanation<'a> {
    #[serde(flatten)]
    decision: Decision<'a>,
    /// For each check, the earlier rules that match too, latest first.
    beaten: Vec<Vec<&'a Rule>>,
    #[serde(flatten)]
    view: View<'a>,
    call: Cow<'a, Call>,
    #[serde(skip_serializing_if = "Option::is_none")]
    other_release: Option<OtherRelease>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    remarks: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    documented: Option<Disagreement>,
    /// In the deny-first dialect, the events that the call logs if any prompt is approved.
    #[serde(skip_serializing_if = "Option::is_none")]
    audit: Option<Vec<Event>>,
    notes: &'a [Note],
}

impl<'a> Explanation<'a> {
    pub fn new(
        asked: &'a Call,
        caller: Caller,
        predictor: &'a Predictor,
        other: Option<&Predictor>,
    ) -> Result<Explanation<'a>> {
        let Prediction { call, agent, decision } = predictor.predict(asked, caller)?;
        let (view, policy, effect) =
            (View::of(agent, predictor), predictor.policy, decision.effect);
        let beaten = decision.checks.iter().map(|check| {
            agent
                .ruleset()
                .all_matches(&check.action, &check.resource)
                .rev()
                .map(|(_, rule)| rule)
                .filter(|&rule| !check.rule.is_some_and(|winner| std::ptr::eq(winner, rule)))
                .collect()
        });
        let events = |audited: &Vec<_>| {
            audit::events(audited, &call.tool, decision.effect, decision.effect != Effect::Deny)
        };
        let remarks = [
            remarks::likely_tool(predictor, asked, caller),
            remarks::saved_approvals(predictor, &call, effect),
        ];
        // The documents are compared on a call in a fresh session of one agent.
        let is_plain = caller.via.is_none() && decision.checks.iter().all(|check| !check.approved);
        let documented =
            || explain::disagreement(&call, view.agent, view.workspace, view.profile, effect);
        Ok(Explanation {
            audit: policy.audited.as_ref().map(events),
            beaten: beaten.collect(),
            documented: is_plain.then(documented).flatten(),
            other_release: other.and_then(|other| other.unless(effect, asked, caller)),
            remarks: remarks.into_iter().flatten().collect(),
            decision,
            view,
            call,
            notes: &policy.notes,
        })
    }
}

impl Display for Explanation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Explanation { decision, view, .. } = self;
        writeln!(f, "{}  {}  {DIM}({view}){DIM:#}", colored(decision.effect), Plain(&self.call))?;
        if let Some(rule) = decision.hidden_by {
            writeln!(
                f,
                "\n  The tool is not offered to the model at all.\n    wins   {}",
                view.rule(rule)
            )?;
        } else if let Some(why) = decision.refused {
            writeln!(f, "\n  The call fails before any check: {why}.")?;
        } else if decision.checks.is_empty() {
            writeln!(f, "\n  This call is not put to the rules at all.")?;
        }
        for (check, beaten) in decision.checks.iter().zip(&self.beaten) {
            writeln!(
                f,
                "\n  {} {:?}: {}",
                Plain(&check.action),
                check.resource,
                colored(check.effect)
            )?;
            if check.approved {
                writeln!(f, "    wins   an earlier `always`")?;
            }
            let role = if check.approved { "beats" } else { "wins " };
            check
                .rule
                .iter()
                .try_for_each(|rule| writeln!(f, "    {role}  {}", view.rule(rule)))?;
            beaten.iter().try_for_each(|rule| writeln!(f, "    beats  {}", view.rule(rule)))?;
        }
        if let Some(events) = self.audit.as_ref().filter(|events| !events.is_empty()) {
            writeln!(f, "\n  audit: {}", serde_json::json!(events))?;
        }
        for remark in &self.remarks {
            writeln!(f, "\n{BOLD}note{BOLD:#}: {}", Plain(remark))?;
        }
        if let Some(OtherRelease { profile, effect }) = self.other_release {
            let effect = colored(effect);
            writeln!(f, "\n{BOLD}note{BOLD:#}: if you have {profile}, this is {effect}")?;
        }
        if let Some(Disagreement { profile, effect, deviations }) = &self.documented {
            writeln!(
                f,
                "\n{BOLD}note{BOLD:#}: as documented (profile {profile}), this would be {}",
                colored(*effect)
            )?;
            deviations
                .iter()
                .try_for_each(|deviation| writeln!(f, "  {deviation}: {}", deviation.summary()))?;
        }
        Ok(())
    }
}
