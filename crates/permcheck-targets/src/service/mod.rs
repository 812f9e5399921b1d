//! A gateway or daemon: something that is asked about each call, and answers over a wire.

mod exchange;
mod latencies;
mod launch;
mod packing;
mod redact;
pub mod reference;

use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use futures_util::future::join_all;
use permcheck_core::tools::Call;
use permcheck_core::{Effect, Rule};
use permcheck_harness::Target;
use permcheck_harness::case::{
    Act, Contract, Examples, Fact, Facts, Scenario, Script, Setup, Token,
};
use permcheck_harness::evidence::Conclusion;
use permcheck_harness::target::{CallCost, Identity, Miss, Observation, TargetKind};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::Semaphore;

use crate::health::{Health, Timeout};
use crate::settings::{Address, Settings};
use crate::stock;
use crate::wire::client::Endpoint;
use exchange::Client;
use launch::{Instance, Launcher};
use redact::Redactor;

/// No run sends more than this to a service that is someone's running one.
const REQUEST_LIMIT: usize = 5000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Over HTTP.
    Gateway,
    /// On a unix socket, or as a hook command.
    Daemon,
}

pub struct Service {
    launcher: Launcher,
    client: Client,
    /// The instance that is up, with its policy.
    running: Option<(Vec<Rule>, Instance)>,
    examples: Examples,
    notes: Vec<String>,
    health: Health,
    /// It runs on the caller's thread. Handing each reply over from another costs more than the request.
    runtime: Arc<Runtime>,
    cases_played: usize,
    call_cost: CallCost,
    is_hook: bool,
    /// permcheck knows its rules, and holds it to those. Any other service is judged as a guard.
    has_known_policy: bool,
}

impl Service {
    pub fn start(kind: Kind, address: &Address, settings: &Settings) -> Result<Service> {
        let is_running = matches!(address, Address::Running(_));
        let on_socket = is_running
            || address.has("{socket}")
            || settings.env.values().any(|value| value.contains("{socket}"));
        let is_hook = kind == Kind::Daemon && !on_socket;
        let (default_wire, at_once) = match kind {
            Kind::Gateway => ("acp", 16),
            Kind::Daemon if on_socket => ("line-json", 16),
            Kind::Daemon => {
                ("claude-hook", std::thread::available_parallelism().map_or(2, usize::from))
            }
        };
        let wire = settings.wire(default_wire)?;
        let launcher = Launcher::new(kind, address, settings, &wire.path)?;
        let client = Client {
            deadline: settings.timeout(wire.deadline())?,
            patience: settings.timeout(wire.deadline().min(exchange::PATIENCE))?,
            wire,
            token: launcher.token.clone(),
            redactor: launcher.token.as_deref().map(Redactor::new).transpose()?,
            cwd: std::env::current_dir()
                .ok()
                .filter(|_| !is_running)
                .map_or("/project".into(), |folder| folder.to_string_lossy().into()),
            run: fastrand::u32(..),
            slots: Semaphore::new(if is_running { 8 } else { at_once }),
            sent: Default::default(),
            latencies: Default::default(),
        };
        let mut service = Service {
            has_known_policy: launcher.takes_policy() || settings.policy.is_some(),
            launcher,
            client,
            running: None,
            examples: Examples::default(),
            notes: Vec::new(),
            health: Health::default(),
            runtime: Arc::new(Builder::new_current_thread().enable_all().build()?),
            cases_played: 0,
            is_hook,
            call_cost: if is_running || is_hook { CallCost::High } else { CallCost::Low },
        };
        service
            .runtime
            .clone()
            .block_on(service.ensure_running(&packing::base_policy()))
            .map_err(|error| service.without_token(error))?;

        if service.launcher.takes_policy() {
            let is_plain = settings.denies.is_empty()
                && settings.allows.is_empty()
                && settings.policy.is_none();
            ensure!(
                is_plain,
                "--denies, --allows and --policy are for a service that holds its own policy; this one takes {{policy}}"
            );
            service.examples.denies =
                vec![Call::new("bash", "deploy production"), Call::new("read", "secrets/key")];
            service.examples.allows = vec![Call::new("bash", "ls")];
        } else {
            let discovery =
                stock::discover(&settings.denies, &settings.allows, |calls| service.try_out(calls));
            (service.examples, service.notes) = (discovery.examples, discovery.notes);
            // A policy may deny all that it does not list. The user has said what this one allows.
            if !settings.allows.is_empty() {
                service.examples.allows.retain(|call| !discovery.overblocked.contains(call));
            }
        }
        Ok(service)
    }

    fn try_out(&mut self, calls: &[Call]) -> Vec<Conclusion> {
        let steps = calls.iter().map(|call| Act { together: true, ..Act::new(call.clone()) });
        let script = Script { steps: steps.collect(), ..Script::default() };
        let observation =
            self.runtime.clone().block_on(self.play(&packing::base_policy(), &script));
        // The cases about the wire want a deny for each example, so an ask makes none.
        let without_asks = |conclusion| match conclusion {
            Conclusion::Asked => Conclusion::Rejected,
            other => other,
        };
        stock::conclusions(script, observation).into_iter().map(without_asks).collect()
    }

    fn without_token(&self, error: anyhow::Error) -> anyhow::Error {
        let text = self.client.without_token(&format!("{error:#}"));
        if error.is::<Timeout>() { anyhow!(Timeout(text)) } else { anyhow!(text) }
    }

    async fn ensure_running(&mut self, policy: &[Rule]) -> Result<()> {
        if self.running.as_ref().is_some_and(|(rules, _)| rules == policy) {
            return Ok(());
        }
        self.running = None;
        let instance = self.launcher.start(policy).await?;
        match (self.client.warm_up(&instance.endpoint).await, &instance.endpoint) {
            (Err(error), Endpoint::Hook { .. }) if !error.is::<Timeout>() => return Err(error),
            (Ok(Some((_, reply))), Endpoint::Hook { .. }) => {
                anyhow::bail!("the hook command fails on a plain call: got {reply}")
            }
            (Ok(Some((Some(401), reply))), _) => {
                anyhow::bail!("the service wants a token (see --token-env): got {reply}")
            }
            _ => {}
        }
        self.running = Some((policy.into(), instance));
        Ok(())
    }

    async fn play(&mut self, policy: &[Rule], script: &Script) -> Observation {
        self.health.check()?;
        let requests: usize = script.steps.iter().map(|act| 1 + usize::from(act.send.copies)).sum();
        if matches!(self.launcher.address, Address::Running(_))
            && self.client.sent.get() + requests > REQUEST_LIMIT
        {
            return Err(Miss::Spent(format!(
                "a running service is sent at most {REQUEST_LIMIT} requests"
            )));
        }
        let mut steps = Vec::new();
        let mut played = self.ensure_running(policy).await;
        if let Some((_, instance)) = self.running.as_mut().filter(|_| played.is_ok()) {
            self.cases_played += 1;
            for batch in script.steps.chunk_by(|_, next| next.together) {
                let answers = join_all(
                    batch
                        .iter()
                        .map(|act| self.client.play(&instance.endpoint, self.cases_played, act)),
                )
                .await;
                played =
                    answers.into_iter().try_for_each(|facts| facts.map(|facts| steps.push(facts)));
                if played.is_err() {
                    break;
                }
            }
            if let Err(error) = played {
                let Client { deadline, patience, .. } = self.client;
                let is_late = error.is::<Timeout>() && patience == deadline;
                let error = match error.is::<Timeout>() && !is_late {
                    true => error.context(format!(
                        "its clients wait for {deadline:?}; give --timeout to do so too"
                    )),
                    false => error,
                };
                played = Err(match &mut instance.process {
                    Some(process) => process.blame(error).await,
                    None => error,
                });
                // It may be dead or stuck, so the next case gets a new one.
                self.running = None;
                if is_late {
                    steps.push(Facts::default().with(
                        Fact::Trouble,
                        format!("no reply within {:?}, so a client has failed open", deadline),
                    ));
                    steps.resize(script.steps.len(), Facts::default());
                    let _ = self.health.note(played);
                    return Ok(steps);
                }
            }
        }
        self.health.note(played.map_err(|error| self.without_token(error))).map(|()| steps)
    }
}

impl Target for Service {
    fn identity(&self) -> Identity {
        let kind = if self.launcher.kind == Kind::Gateway {
            TargetKind::Gateway
        } else {
            TargetKind::Daemon
        };
        let name = match &self.launcher.address {
            Address::Running(address) => address.split('?').next().unwrap_or_default().to_owned(),
            Address::Command(words) => words[0].rsplit('/').next().unwrap_or_default().to_owned(),
        };
        let notes = self.notes.iter().cloned().chain(self.client.latency_note()).collect();
        Identity {
            notes,
            ..Identity::new(
                kind,
                &self.client.without_token(&name),
                &format!("on {}", self.client.wire.name),
            )
        }
    }

    fn takes(&self, contract: Contract, scenario: &Scenario) -> bool {
        let Scenario::Session { setup, script } = scenario else { return false };
        let has_token = self.client.token.is_some()
            && (self.launcher.kind == Kind::Gateway || self.client.wire.carries_token());
        let fits = |act: &Act| {
            (act.send.token == Token::Right || has_token)
                && (act.send.output.is_none() || self.client.wire.output_path.is_some())
        };
        // A service is only asked, so a case that needs a project or a host is not for it.
        let is_own_guard = !self.has_known_policy
            && *setup == Setup::default()
            && !(script.plugin.loading || script.plugin.inspect)
            && script.steps.iter().all(|act| act.via.is_none());
        (contract == Contract::Service || contract == Contract::Guard && is_own_guard)
            && (script.session_rules.is_empty() || self.launcher.takes_policy())
            && script.steps.iter().all(fits)
    }

    fn examples(&self) -> Examples {
        self.examples.clone()
    }

    fn ask_becomes(&self) -> Effect {
        self.client.wire.ask_becomes.unwrap_or(Effect::Ask)
    }

    /// The only client of a hook command is its host, which sends no bad request.
    fn shoulds(&self) -> &'static [&'static str] {
        if self.is_hook { &["wire.bad-request"] } else { &[] }
    }

    fn call_cost(&self) -> CallCost {
        self.call_cost
    }

    fn revive(&mut self) {
        self.health = Default::default();
    }

    fn observe(&mut self, scenarios: &[&Scenario], seen: &mut dyn FnMut(usize, Observation)) {
        let scripts =
            scenarios.iter().enumerate().filter_map(|(position, scenario)| match scenario {
                Scenario::Session { script, .. } => Some((position, script)),
                _ => None,
            });
        for pack in packing::pack(scripts) {
            for (position, script) in pack.cases {
                let nothing_to_try = || Err(Miss::Error(stock::nothing_denied()));
                seen(
                    position,
                    if script.steps.is_empty() {
                        nothing_to_try()
                    } else {
                        self.runtime.clone().block_on(self.play(&pack.rules, script))
                    },
                );
            }
        }
    }
}
