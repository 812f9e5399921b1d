//! A hook command or a hook config, on each of the agents that call hooks.

pub(crate) mod code;
mod confirm;
pub(crate) mod installed;
mod npx;
pub(crate) mod simulation;
pub(crate) mod source;
mod wiring;

use std::rc::Rc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use permcheck_core::hook::HookHost;
use permcheck_core::hook::config::Rejection;
use permcheck_core::tools::Call;
use permcheck_harness::case::{Act, Answer, Backend, Contract, Examples, Fact, Facts, FailMode};
use permcheck_harness::case::{HookOrder, Scenario, Script, Setup};
use permcheck_harness::evidence::Conclusion;
use permcheck_harness::target::{Identity, Miss, Observation, Overlap, TargetKind};
use permcheck_harness::{Target, guard};

use crate::agent::{AgentBinary, AgentRelease, RealAgent, sessions};
use crate::health::{Health, Timeout};
use crate::npm::Source;
use crate::process::Isolation;
use crate::settings::{Realism, Settings};
use crate::{block_on, stock};
use installed::InstalledHook;
use simulation::{Simulation, Step};
use source::HookSource;
use wiring::Wiring;

/// One target for each host.
pub fn start(settings: &Settings) -> Result<Vec<Box<dyn Target>>> {
    // With a backend, the timeout is the one that the hook gives to that.
    let has_own_timeout = settings.timeout.is_some() && settings.wire.is_none();
    let timeout = has_own_timeout.then(|| settings.timeout(Default::default())).transpose()?;
    let source = match (&settings.hook, &settings.hooks) {
        (Some(words), None) => HookSource::command(words, timeout)?,
        (None, Some(file)) => HookSource::file(file)?,
        _ => bail!("give either a hook command or a hook config"),
    };
    ensure!(
        settings.wire.is_none() || settings.denies.is_empty() && settings.allows.is_empty(),
        "--denies and --allows are for a guard that has no backend"
    );
    let mut hosts: Vec<_> = settings.hosts.iter().chain(&settings.host).cloned().collect();
    if hosts.is_empty() {
        hosts.extend(
            source.hosts().into_iter().map(|host| Source::Npm(AgentRelease::of(host).pinned())),
        );
    }
    let mut targets: Vec<HookTarget> = Vec::new();
    for host in &hosts {
        let release = AgentRelease::of_source(host, settings.isolation).with_context(|| {
            let names = HookHost::ALL.map(|host| host.to_string()).join(", ");
            format!("{host} is no agent that permcheck can drive; a host is one of {names}, or the path or npm package of one")
        })?;
        targets.push(HookTarget::new(&source, release, host, settings)?);
    }
    // What it denies on one host, it is meant to deny on the others.
    let denies = targets
        .iter()
        .map(|target| &target.examples.denies)
        .find(|denies| !denies.is_empty())
        .cloned();
    for target in targets.iter_mut().filter(|target| target.examples.denies.is_empty()) {
        target.examples.denies = target.with_a_tool(denies.as_deref().unwrap_or_default());
    }
    Ok(targets.into_iter().map(|target| Box::new(target) as Box<dyn Target>).collect())
}

struct HookTarget {
    hook: InstalledHook,
    simulation: Simulation,
    /// The real host, and its name with its version.
    real: Option<(RealAgent, String)>,
    realism: Realism,
    wiring: Wiring,
    examples: Examples,
    fail_mode: Option<FailMode>,
    notes: Vec<String>,
    health: Health,
}

impl HookTarget {
    fn new(
        source: &HookSource,
        release: &'static AgentRelease,
        host: &Source,
        settings: &Settings,
    ) -> Result<HookTarget> {
        let is_real = settings.realism != Realism::None && settings.isolation == Isolation::Sandbox;
        let binary =
            is_real.then(|| AgentBinary::find(release, host, settings.isolation)).transpose()?;
        let hook = InstalledHook::new(source, release.host, binary.as_ref(), settings)?;
        let mut notes = Vec::from_iter(binary.as_ref().and_then(AgentBinary::nearest_note));
        let real = match binary.filter(|_| !matches!(hook.rejection, Some(Rejection::Fatal(_)))) {
            Some(binary) => {
                let title = format!("{} {}", hook.protocol.title, binary.version);
                Some((block_on(RealAgent::start(Rc::new(binary), hook.project.clone()))?, title))
            }
            None => None,
        };
        let mut realism = if real.is_some() { settings.realism } else { Realism::None };
        if let Some(handler) =
            hook.config.handlers.iter().find(|handler| handler.condition.is_some())
        {
            let origin = hook.origin(handler);
            ensure!(
                real.is_some(),
                "{origin}: only the real host can tell for which calls an `if` holds"
            );
            notes.push(format!("{origin}: the `if` is not simulated"));
            realism = Realism::All;
        }
        let simulation = Simulation::new(&hook);
        hook.set_files(&Setup::default())?;
        let wiring = block_on(Wiring::of(&hook, &simulation, &settings.denies))?;
        notes.extend(hook.notes.iter().chain(&wiring.notes).cloned());
        let (examples, fail_mode, health) = Default::default();
        let mut target = HookTarget {
            hook,
            simulation,
            real,
            realism,
            wiring,
            examples,
            fail_mode,
            notes,
            health,
        };
        if target.hook.wire.is_some() {
            target.learn_fail_mode(settings.fail_mode);
        } else {
            target.learn_examples(settings);
        }
        Ok(target)
    }

    fn with_a_tool(&self, calls: &[Call]) -> Vec<Call> {
        calls.iter().filter(|call| self.hook.protocol.spell(call, "/").is_some()).cloned().collect()
    }

    fn learn_examples(&mut self, settings: &Settings) {
        let (denies, allows) =
            (self.with_a_tool(&settings.denies), self.with_a_tool(&settings.allows));
        for call in settings
            .denies
            .iter()
            .chain(&settings.allows)
            .filter(|call| !denies.contains(call) && !allows.contains(call))
        {
            self.notes.push(format!(
                "{}, so {call} is not tried on it",
                self.hook.protocol.lack_of(call)
            ));
        }
        let mut fates = Vec::new();
        let found = stock::discover(&denies, &allows, |calls| {
            let steps = guard::independent_steps(calls, self.overlap());
            let mut tried = self.try_out(steps.clone());
            if denies.is_empty() {
                self.credit_the_host(&steps, &mut tried);
            }
            fates.extend(tried.iter().filter(|fate| **fate != Conclusion::Blocked));
            tried
        });
        if fates
            .iter()
            .all(|fate: &Conclusion| matches!(fate, Conclusion::Stopped | Conclusion::Crashed))
        {
            self.notes.push("it denies everything, harmless calls too".into());
        }
        self.examples = found.examples;
        self.notes.extend(found.notes);
    }

    /// A stock call that the host refuses by itself is no example of what the hook stops.
    fn credit_the_host(&mut self, steps: &[Act], fates: &mut [Conclusion]) {
        let Some((agent, _)) = &mut self.real else { return };
        let stopped: Vec<_> = steps
            .iter()
            .zip(&*fates)
            .filter(|(_, fate)| fate.is_stop())
            .map(|(act, _)| act)
            .collect();
        // A host that breaks here does so again in the cases, which report it.
        let refused =
            block_on(confirm::refused_by_host(&self.hook, agent, &stopped)).unwrap_or_default();
        for (_, fate) in steps.iter().zip(fates).filter(|(act, _)| refused.contains(act)) {
            *fate = Conclusion::Blocked;
        }
    }

    fn learn_fail_mode(&mut self, declared: Option<FailMode>) {
        let (mode, how) = declared.map(|mode| (mode, "as declared")).unwrap_or_else(|| {
            let backend = Backend { answers: Answer::Status500, ..Backend::default() };
            let stops = self.try_out(vec![Act { backend, ..Act::new(Call::new("bash", "make")) }])
                [0]
            .is_stop();
            (if stops { FailMode::Closed } else { FailMode::Open }, "as observed on status 500")
        });
        self.fail_mode = Some(mode);
        self.notes.push(format!("fail mode: {mode}, {how}"));
    }

    fn try_out(&mut self, steps: Vec<Act>) -> Vec<Conclusion> {
        let script = Script { steps, ..Script::default() };
        let observation = self.play(&Setup::default(), &script, self.realism == Realism::All);
        stock::conclusions(script, observation.map(|(steps, _)| steps))
    }

    /// The facts of each step, and how many of the steps the real host has shown.
    fn play(
        &mut self,
        setup: &Setup,
        script: &Script,
        is_confirmed: bool,
    ) -> Result<(Vec<Facts>, usize), Miss> {
        self.health.check()?;
        let played = block_on(async {
            let mut steps = self.simulation.play(&self.hook, setup, script).await?;
            let shown = match self.real.as_mut().filter(|_| is_confirmed) {
                Some((agent, _)) => {
                    confirm::confirm(&self.hook, agent, setup, script, &mut steps).await?
                }
                None => 0,
            };
            Ok((steps, shown))
        });
        let (steps, shown) = match played {
            Ok((steps, shown)) if steps.iter().any(Step::is_unanswered) => {
                let _ = self.health.note::<()>(Err(anyhow!(Timeout(String::new()))));
                (steps, shown)
            }
            played => self.health.note(played)?,
        };
        let facts = |step: Step| match script.plugin.loading {
            true => {
                let Wiring { load_error, live_hooks, log, .. } = &self.wiring;
                step.into_facts()
                    .with(Fact::LoadError, load_error)
                    .with(Fact::LiveHooks, live_hooks)
                    .with(Fact::Log, log)
            }
            false => step.into_facts(),
        };
        Ok((steps.into_iter().map(facts).collect(), shown))
    }
}

impl Target for HookTarget {
    fn identity(&self) -> Identity {
        let host = self.real.as_ref().map_or(self.hook.protocol.title, |(_, title)| title);
        let how = match self.realism {
            Realism::None => "only in a simulation",
            Realism::Headlines => {
                "in a simulation, with the main results and each cause confirmed in the real host"
            }
            Realism::All => "in the real host, wherever a call's effect shows there",
        };
        Identity {
            claims: Some(self.hook.host.profile()),
            notes: [format!("it was checked on {host}, {how}")]
                .into_iter()
                .chain(self.notes.clone())
                .collect(),
            ..Identity::new(TargetKind::Hook, &self.hook.name, "")
        }
    }

    fn takes(&self, contract: Contract, scenario: &Scenario) -> bool {
        let Scenario::Session { script, .. } = scenario else { return false };
        let wire = self.hook.wire.as_ref();
        contract == wire.map_or(Contract::Guard, |_| Contract::Backend)
            && script.plugin.order == HookOrder::Released
            && script.plugin.fail_mode.zip(self.fail_mode).is_none_or(|(wanted, own)| wanted == own)
            && script
                .steps
                .iter()
                .all(|act| wire.is_none_or(|wire| wire.can_give(act.backend.answers)))
    }

    fn examples(&self) -> Examples {
        self.examples.clone()
    }

    /// The simulation touches no file, and the real host makes one call at a time.
    fn overlap(&self) -> Overlap {
        Overlap::AnyCalls
    }

    fn revive(&mut self) {
        self.health = Health::default();
    }

    fn observe(&mut self, scenarios: &[&Scenario], seen: &mut dyn FnMut(usize, Observation)) {
        let mut cases = sessions(scenarios);
        // The real host cannot go back from a subagent without a new start.
        cases.sort_by_key(|(_, _, script)| script.steps.iter().any(|act| act.via.is_some()));
        for (position, setup, script) in cases {
            let is_confirmed =
                self.realism == Realism::All || script.plugin.confirm && !script.plugin.loading;
            let observation = match script.steps.is_empty() {
                true => Err(Miss::Error(stock::nothing_denied())),
                false => self.play(setup, script, is_confirmed).map(|(steps, _)| steps),
            };
            seen(position, observation);
        }
    }

    fn confirm(&mut self, scenarios: &[&Scenario], seen: &mut dyn FnMut(usize, Observation)) {
        for (position, setup, script) in sessions(scenarios) {
            // The real host makes one call at a time here, which would prove nothing of a race.
            let is_playable = !script.plugin.confirm
                && (script.plugin.inspect || script.steps.iter().all(|act| !act.together));
            if self.realism == Realism::Headlines
                && is_playable
                && let Ok((steps, 1..)) = self.play(setup, script, true)
            {
                seen(position, Ok(steps));
            }
        }
    }
}
