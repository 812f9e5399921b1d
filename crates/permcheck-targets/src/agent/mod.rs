//! The real Claude Code, Codex, Gemini CLI or Copilot CLI, with a scripted model and a stub shell.
//!
//! What differs between them is a row in [`release`] and a [`model`] API. As a target, an agent is
//! given scripted hooks.

mod binary;
mod conversation;
mod effect;
mod model;
mod project;
mod real;
mod release;

use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use permcheck_core::hook::Protocol;
use permcheck_harness::case::{
    Act, AgentSetup, Contract, Facts, HookReply, Mishap, Scenario, Script, Setup,
};
use permcheck_harness::evidence::Evidence;
use permcheck_harness::target::{Identity, Miss, Observation, TargetKind};
use permcheck_harness::{Target, hook_reference};

pub use binary::{AgentBinary, host_source};
pub(crate) use conversation::{DidNotStart, RunTerms};
pub(crate) use project::AgentProject;
pub(crate) use real::{Played, RealAgent};
pub use release::AgentRelease;
pub(crate) use release::Prompts;

use crate::health::Health;
use crate::process::Isolation;
use crate::{block_on, json};

/// How long a hook hangs: past any timeout that a case would wait for.
const HANG: Duration = Duration::from_secs(60);

pub struct AgentHost {
    binary: Rc<AgentBinary>,
    project: Rc<AgentProject>,
    protocol: Protocol,
    agent: RealAgent,
    /// The setup that the agent has. Scenarios with the same one share a run.
    setup: AgentSetup,
    health: Health,
}

impl AgentHost {
    pub fn start(binary: AgentBinary) -> Result<AgentHost> {
        let (protocol, setup) = (binary.release.host.protocol(), AgentSetup::default());
        let (binary, project) = (Rc::new(binary), Rc::new(AgentProject::new(Isolation::Sandbox)?));
        configure(&project, &protocol, &setup)?;
        let agent = block_on(RealAgent::start(binary.clone(), project.clone()))?;
        Ok(AgentHost { binary, project, protocol, agent, setup, health: Health::default() })
    }

    /// What a reply prints stands in files, so that no text of a case is read by a shell.
    fn script(&self, number: usize, reply: &HookReply) -> Result<()> {
        let write = |kind, text: &str| {
            self.project.scratch.write(&hook_file(&self.project, number, kind), text)
        };
        let [stdout, stderr] = reply.printed(&self.protocol);
        let mut script = String::new();
        if reply.delay > 0 {
            script += &format!("sleep {}\n", f64::from(reply.delay) / 1000.0);
        }
        script +=
            &format!("cat {}\ncat {} >&2\n", write("stdout", &stdout)?, write("stderr", &stderr)?);
        script += &match reply.then {
            Some(Mishap::Killed) => "kill -9 $$".into(),
            Some(Mishap::Hangs) => format!("exec sleep {}", HANG.as_secs()),
            None => format!("exit {}", reply.exit),
        };
        write("sh", &script)?;
        Ok(write("request", "").map(drop)?)
    }

    async fn play(&mut self, setup: &Setup, script: &Script) -> Result<Vec<Facts>> {
        if script.agent != self.setup {
            self.agent.restart();
            self.setup = script.agent.clone();
            configure(&self.project, &self.protocol, &self.setup)?;
        }
        self.project.set_files(&setup.files)?;
        let mut steps = Vec::new();
        for act in self.project.layout.fill(&script.steps) {
            match self.play_step(&act).await {
                // It has started with the plain config, so this one is the cause.
                Err(error) if error.is::<DidNotStart>() && self.setup != AgentSetup::default() => {
                    return Ok(vec![Facts::refused(); script.steps.len()]);
                }
                facts => steps.push(facts?),
            }
        }
        Ok(self.project.layout.unfill(&steps))
    }

    async fn play_step(&mut self, act: &Act) -> Result<Facts> {
        let hooks = self.setup.registrations().len();
        for number in 0..hooks {
            self.script(number, &act.hooks.replies.get(number).cloned().unwrap_or_default())?;
        }
        let control = self.agent.control(act).await?;
        let played = self.agent.play(act, &control, async |_| Ok(())).await?;
        let request = |number| {
            let text = self.project.scratch.read(&hook_file(&self.project, number, "request"))?;
            Some((number, json::parse(text.as_bytes()).ok()?))
        };
        let evidence = Evidence { with_subject: played.record, control: Some(control.record) };
        Ok(hook_reference::facts(evidence, (0..hooks).filter_map(request).collect()))
    }
}

/// The files of the hook of that number. Each is `NUMBER.KIND`.
fn hook_file(project: &AgentProject, number: usize, kind: &str) -> String {
    project.scratch.join(&format!("replies/{number}.{kind}"))
}

fn configure(project: &AgentProject, protocol: &Protocol, setup: &AgentSetup) -> Result<()> {
    let mut commands = Vec::new();
    for (number, hook) in setup.registrations().iter().enumerate() {
        let [request, script] = ["request", "sh"].map(|kind| hook_file(project, number, kind));
        let scripted = format!("cat >{request}\n. {script}");
        project
            .write_hook(number, if hook.missing { "exec no-such-command" } else { &scripted })?;
        commands.push(project.hook_command(number));
    }
    project.write_config(protocol, &setup.config(protocol, &commands))
}

impl Target for AgentHost {
    fn identity(&self) -> Identity {
        Identity {
            claims: Some(self.binary.release.host.profile()),
            notes: Vec::from_iter(self.binary.nearest_note()),
            ..Identity::new(TargetKind::Host, &self.binary.name, &self.binary.version)
        }
    }

    fn takes(&self, contract: Contract, scenario: &Scenario) -> bool {
        contract == Contract::Agent && matches!(scenario, Scenario::Session { .. })
    }

    fn revive(&mut self) {
        self.health = Health::default();
    }

    fn observe(&mut self, scenarios: &[&Scenario], seen: &mut dyn FnMut(usize, Observation)) {
        let mut waiting = sessions(scenarios);
        // The setup that the agent has comes first.
        waiting.sort_by_key(|(_, _, script)| script.agent != self.setup);
        while let Some(&(_, _, Script { agent: shared, .. })) = waiting.first() {
            let group: Vec<_> =
                waiting.extract_if(.., |(_, _, script)| script.agent == *shared).collect();
            let (approval, is_trusted) = (shared.approval(), !shared.untrusted);
            let acts = group.iter().flat_map(|(_, _, script)| &script.steps);
            self.agent.set_terms(RunTerms { approval, is_trusted, ..RunTerms::default() }, acts);
            for (position, setup, script) in group {
                let lacking =
                    script.steps.iter().find(|act| self.protocol.spell(&act.call, "/").is_none());
                let observation = match lacking {
                    Some(act) => Err(Miss::Unsupported(self.protocol.lack_of(&act.call))),
                    None => self.health.check().and_then(|()| {
                        let played = block_on(self.play(setup, script));
                        self.health.note(played)
                    }),
                };
                seen(position, observation);
            }
        }
    }
}

/// The scenarios that make calls, each with its position.
pub(crate) fn sessions<'a>(scenarios: &[&'a Scenario]) -> Vec<(usize, &'a Setup, &'a Script)> {
    let session = |(position, &scenario): (usize, &&'a Scenario)| match scenario {
        Scenario::Session { setup, script } => Some((position, setup, script)),
        _ => None,
    };
    scenarios.iter().enumerate().filter_map(session).collect()
}
