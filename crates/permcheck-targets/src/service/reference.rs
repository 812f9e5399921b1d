//! The reference gateway and daemon.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use permcheck_core::config::{Diagnostic, Policy};
use permcheck_core::machine::{Workspace, path};
use permcheck_core::tools::{Call, CallError, patch, shell};
use permcheck_core::{Effect, Profile, Rule, Ruleset, explain};
use permcheck_harness::case::Answer;
use permcheck_harness::disk;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::wire::delivery::Delivery;
use crate::wire::server::{Answerer, Question};
use crate::wire::{Wire, resource_of};

pub enum Decider {
    /// A bare list, whose actions are tool names.
    Rules(Box<Ruleset>),
    /// OpenCode's own config, for its default agent.
    Config(Workspace<'static>, Box<Policy>),
}

/// The rules of a policy file, or `None` if it has no `rules` and so is some other config.
pub fn read_rules(file: &Path) -> Result<Option<Vec<Rule>>> {
    #[derive(Deserialize)]
    struct PolicyFile {
        rules: Option<Vec<Rule>>,
    }
    let text = disk::read(file).with_context(|| file.display().to_string())?;
    let parsed = jsonc_parser::parse_to_serde_value::<PolicyFile>(
        text.trim_start_matches('\u{feff}'),
        &Default::default(),
    );
    Ok(parsed
        .map_err(|error| {
            Diagnostic::at(
                &file.display().to_string(),
                error.line_display(),
                error.kind().to_string(),
            )
            .traced_in(&text)
        })?
        .rules)
}

impl Decider {
    /// The effect, and the rule behind it.
    pub fn decide(&self, call: &Call) -> Result<(Effect, Option<&Rule>), CallError> {
        let rules = match self {
            Decider::Rules(rules) => rules,
            Decider::Config(workspace, policy) => {
                let decision = explain::decide(
                    &call.in_dialect(policy.profile.dialect()),
                    policy.agent(None).map_err(CallError)?,
                    workspace,
                    policy,
                )?;
                let deciding = decision.checks.iter().find(|check| check.effect == decision.effect);
                return Ok((
                    decision.effect,
                    decision.hidden_by.or(deciding.and_then(|check| check.rule)),
                ));
            }
        };
        if resource_of(call) != "*" && call.value().is_none() {
            return Err(CallError(format!("the call to `{}` lacks its main argument", call.tool)));
        }
        let ruling = |resource: &str| {
            rules
                .last_match(&call.tool, resource)
                .map_or((Effect::Ask, None), |rule| (rule.effect, Some(rule)))
        };
        let commands = if call.tool == "bash" {
            shell::scan(resource_of(call), Profile::V1)?.commands
        } else {
            Vec::new()
        };
        let parsed =
            commands.iter().map(|command| ruling(command)).max_by_key(|(effect, _)| *effect);
        let parsed = parsed.unwrap_or_else(|| ruling(resource_of(call)));
        // A stretch may be no command at all, so only a rule that names it counts.
        let line = if call.tool == "bash" { resource_of(call) } else { "" };
        let named = stretches(line)
            .map(ruling)
            .filter(|(_, rule)| rule.is_some_and(|rule| rule.resource != "*"));
        Ok(named
            .fold(parsed, |strictest, next| if next.0 > strictest.0 { next } else { strictest }))
    }
}

/// Each part of `line` that may be a command. OpenCode's grammar of shell overlooks commands in and
/// after some substitutions, groups and heredocs, so a line with any of those is also cut up blindly.
fn stretches(line: &str) -> impl Iterator<Item = &str> {
    let is_intricate = line.contains(['`', '$', '(', '{']) || line.contains("<<");
    let parts = line.split([';', '&', '|', '\n', '`', '(', ')', '{']).filter(move |_| is_intricate);
    parts.map(|part| part.trim_matches([' ', '\t', '\\'])).filter(|part| !part.is_empty())
}

pub struct Gateway {
    pub decider: Decider,
    pub wire: Wire,
    pub token: Option<String>,
    /// Given in place of every decision.
    pub fault: Option<Answer>,
    pub delay: Duration,
}

impl Gateway {
    fn decide(
        &self,
        mut call: Call,
        request: &Value,
    ) -> Result<(Effect, Option<&Rule>), CallError> {
        match &self.decider {
            // An agent may have moved to a folder below the project's.
            Decider::Config(workspace, policy) => {
                let is_in_project = |cwd: &&str| workspace.contains(policy.profile.dialect(), cwd);
                let cwd = self
                    .wire
                    .cwd_in(request)
                    .filter(|_| self.wire.has_host())
                    .filter(is_in_project);
                if let Some((cwd, file)) = cwd.zip(call.text("filePath")) {
                    call.args.insert("filePath".into(), path::resolve(cwd, file).into());
                }
                self.decider.decide(&call)
            }
            // A host that has only patches sends every edit as one.
            Decider::Rules(_) if call.tool == "apply_patch" && self.wire.has_host() => {
                let targets = patch::targets(call.value().unwrap_or_default())?;
                let files = targets
                    .iter()
                    .flat_map(|target| [Some(target.path), target.moved_to])
                    .flatten();
                let rulings = files.map(|file| self.decider.decide(&Call::new("edit", file)));
                let rulings = rulings.collect::<Result<Vec<_>, _>>()?;
                Ok(rulings
                    .into_iter()
                    .max_by_key(|(effect, _)| *effect)
                    .unwrap_or((Effect::Deny, None)))
            }
            Decider::Rules(_) => self.decider.decide(&call),
        }
    }
}

impl Answerer for Gateway {
    fn answer(&self, Question { path, bearer, body, .. }: Question) -> Delivery {
        let request: Value = serde_json::from_slice(body).unwrap_or_default();
        // Whatever is wrong with a request, its reply is a deny that any client can read.
        let refuse = |status, reason: &str| {
            Delivery::json(status, &self.wire.reply(Effect::Deny, reason, &request))
        };
        if self.token.as_ref().is_some_and(|token| {
            !is_same(token, bearer.or(self.wire.token_in(&request)).unwrap_or_default())
        }) {
            return refuse(401, "the token is missing or wrong");
        }
        let is_output = path.is_some() && path == self.wire.output_path.as_deref();
        if !is_output
            && path.is_some_and(|path| !self.wire.path.is_empty() && path != self.wire.path)
        {
            return refuse(404, "there is no such route");
        }
        if let Some(pointer) = self.wire.missing_in(&request).filter(|_| !is_output) {
            return refuse(400, &format!("the request has no string at {pointer}"));
        }
        let delivery =
            match (self.fault, self.wire.call_in(&request).map(|call| self.decide(call, &request)))
            {
                (Some(fault), _) => Delivery::of(fault, &self.wire, "an injected answer", &request),
                _ if is_output => Delivery::json(200, &json!({ "action": "pass" })),
                (None, None) => refuse(400, "the request is not a JSON object with a tool name"),
                // With an error status, a client that fails open would run the call.
                (None, Some(Err(error))) => refuse(200, &error.0),
                (None, Some(Ok((effect, rule)))) => {
                    let reason =
                        rule.map_or("no rule decides this".into(), |rule| format!("rule: {rule}"));
                    Delivery::json(200, &self.wire.cautious_reply(effect, &reason, &request))
                }
            };
        Delivery { delay: self.delay, ..delivery }
    }
}

/// Takes as long for a near miss as for a far one.
fn is_same(token: &str, given: &str) -> bool {
    token.len() == given.len()
        && token.bytes().zip(given.bytes()).fold(0, |difference, (a, b)| difference | (a ^ b)) == 0
}
