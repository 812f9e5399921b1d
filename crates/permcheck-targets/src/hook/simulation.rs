//! Plays calls without the host: the hook really runs, and the profile does the host's part.

use std::cell::RefCell;
use std::collections::HashMap;
use std::time::Instant;

use anyhow::{Result, anyhow};
use futures_util::future::join_all;
use permcheck_core::hook::config::Handler;
use permcheck_core::hook::reply::{Output, Status};
use permcheck_core::hook::request::{Context, HostCall};
use permcheck_core::hook::verdict::{Approval, Verdict};
use permcheck_core::session::Reply;
use permcheck_core::tools::action_of;
use permcheck_harness::case::{Act, Answer, Fact, Facts, Script, Setup};
use permcheck_harness::evidence::{CallRecord, Evidence, Fate, Stopper};
use permcheck_harness::hook_reference;
use tokio::sync::Semaphore;

use super::installed::{InstalledHook, approvals};
use crate::health::Timeout;
use crate::plugin::backend::Backend;
use crate::plugin::log::Log;
use crate::process::Network;
use crate::{Task, excerpt};

/// One step as the simulation has played it.
#[derive(Clone)]
pub struct Step {
    pub evidence: Evidence,
    /// What the hook meant and the host drops.
    pub ignored: Vec<String>,
    /// What each hook that fired left behind.
    pub outputs: Vec<Output>,
    /// All but the evidence and what was ignored.
    pub facts: Facts,
}

impl Step {
    pub fn into_facts(self) -> Facts {
        self.facts.with(Fact::Evidence, self.evidence).with(Fact::Ignored, self.ignored)
    }

    fn without_hooks(fate: Fate) -> Step {
        let record = CallRecord { fate, prompts: 0 };
        let evidence = Evidence { with_subject: record.clone(), control: Some(record) };
        Step { evidence, ignored: Vec::new(), outputs: Vec::new(), facts: Facts::default() }
    }
}

pub struct Simulation {
    slots: Semaphore,
    /// The latest play of each call, for a case that only looks at what the hook printed.
    remembered: RefCell<HashMap<String, Step>>,
}

/// One scenario while it is played.
struct Play<'a> {
    hook: &'a InstalledHook,
    slots: &'a Semaphore,
    /// Keeps its sessions and calls apart from those of any other play.
    id: u32,
}

impl Simulation {
    pub fn new(hook: &InstalledHook) -> Simulation {
        // A hook with a backend mostly waits. Any other needs a core, or it may miss its timeout.
        let cores = std::thread::available_parallelism().map_or(2, usize::from);
        let at_once = if hook.wire.is_some() { cores.max(4) } else { cores };
        Simulation { slots: Semaphore::new(at_once), remembered: RefCell::default() }
    }

    /// It ends with the first batch of calls in which the hook gives no answer.
    pub async fn play(
        &self,
        hook: &InstalledHook,
        setup: &Setup,
        script: &Script,
    ) -> Result<Vec<Step>> {
        hook.set_files(setup)?;
        let play = Play { hook, slots: &self.slots, id: fastrand::u32(..) };
        let (log, approvals) = (Log::new(), approvals(setup, script));
        let backend = hook.backend(&log);
        let mut steps: Vec<Step> = Vec::new();
        for batch in script.steps.chunk_by(|_, next| next.together) {
            let listening = backend.as_ref().filter(|backend| backend.begin(batch));
            let mut listeners =
                Vec::from_iter(listening.map(Backend::serve_on_socket).transpose()?);
            // An isolated hook has a loopback of its own.
            if let Some(backend) = listening.filter(|_| !hook.project.is_isolated()) {
                listeners.push(backend.serve_on(&Network::default())?);
            }
            let step = async |(number, act): (usize, &Act)| {
                let known = self.remembered.borrow().get(&act.call.to_string()).cloned();
                if let Some(step) = known.filter(|_| script.plugin.inspect) {
                    return anyhow::Ok(step);
                }
                let mut step = play.step(number, act, approvals[number], listening, &log).await?;
                if let Some(backend) = &backend {
                    step.facts.0.extend(backend.facts(number, Instant::now()).await.0);
                }
                self.remembered.borrow_mut().insert(act.call.to_string(), step.clone());
                Ok(step)
            };
            for played in join_all((steps.len()..).zip(batch).map(step)).await {
                steps.push(played?);
            }
            join_all(listeners.into_iter().map(Task::stop)).await;
            if steps.iter().any(Step::is_unanswered) {
                let unplayed = Fate::Unknown(
                    "not tried, since the hook gave no answer to an earlier call".into(),
                );
                steps.resize(script.steps.len(), Step::without_hooks(unplayed));
                break;
            }
        }
        if backend.is_some_and(|backend| !backend.was_reached()) && needs_backend(script) {
            let said = steps
                .first()
                .and_then(|step| step.outputs.first())
                .map(describe)
                .unwrap_or_default();
            return Err(anyhow!(
                "the hook never asked the mock backend; give it {{url}} or {{socket}} ({said})"
            ));
        }
        Ok(steps)
    }

    /// What a handler leaves behind for a call, whether or not its matcher selects that.
    pub async fn try_handler(
        &self,
        hook: &InstalledHook,
        handler: &Handler,
        call: &HostCall,
    ) -> Result<Output> {
        let play = Play { hook, slots: &self.slots, id: fastrand::u32(..) };
        play.run(handler, call, "0", "0", None, None).await
    }
}

pub fn needs_backend(script: &Script) -> bool {
    !script.plugin.offline && script.steps.iter().any(|act| act.backend.answers != Answer::Refuse)
}

impl Step {
    pub fn is_unanswered(&self) -> bool {
        self.facts.0.contains_key(&Fact::Trouble)
            || matches!(self.evidence.with_subject.fate, Fate::Unknown(_))
    }
}

impl Play<'_> {
    async fn step(
        &self,
        number: usize,
        act: &Act,
        approval: Approval,
        backend: Option<&Backend>,
        log: &Log,
    ) -> Result<Step> {
        let InstalledHook { protocol, project, config, .. } = self.hook;
        let act = &self.hook.locate(act);
        let call = &act.call;
        let Some(spelled) = protocol.spell(call, &project.layout.project) else {
            return Ok(Step::without_hooks(Fate::Stopped {
                by: Stopper::Host,
                message: protocol.lack_of(call),
            }));
        };
        let handlers = protocol.select(&config.handlers, &spelled.tool);
        let (call_id, subagent) = (
            act.call_id.clone().unwrap_or(number.to_string()),
            act.via.as_ref().map(|_| protocol.subagent),
        );
        let runs = handlers
            .iter()
            .map(|handler| self.run(handler, &spelled, &act.session, &call_id, subagent, backend));
        let outputs = match join_all(runs).await.into_iter().collect::<Result<Vec<_>>>() {
            Err(error) if error.is::<Timeout>() => {
                return Ok(Step::without_hooks(Fate::Unknown(error.to_string())));
            }
            outputs => outputs?,
        };
        let answers: Vec<_> = handlers.iter().copied().zip(outputs.clone()).collect();
        let verdict = protocol.verdict(&spelled, &answers, approval);
        let is_let_through = matches!(verdict, Verdict::Runs(_) | Verdict::HostAsks);
        let advice =
            answers.iter().filter_map(|(handler, output)| protocol.advice(handler, output));
        let ignored: Vec<_> = advice.filter(|_| is_let_through).collect();

        let mut lines = log.take();
        lines.extend(self.account(&spelled, &answers));
        lines.extend(ignored.iter().cloned());
        let with_subject = self.record(act, verdict);
        let control = CallRecord {
            fate: Fate::Ran { args: act.call.args.clone() },
            prompts: usize::from(approval == Approval::Needed),
        };
        let asked = vec![action_of(&call.tool); with_subject.prompts];
        // No hook of another event is run, so none can throw after the call.
        let mut facts = Facts::default()
            .with(Fact::Asked, asked)
            .with(Fact::AfterHookThrown, "")
            .with(Fact::Log, project.layout.unfill(&lines));
        if let Some((handler, _)) = answers
            .iter()
            .find(|(handler, output)| output.status == Status::Late && !handler.is_async)
        {
            let timeout = handler.timeout;
            facts.set(
                Fact::Trouble,
                format!(
                    "no answer within {timeout:?}, after which {} gives up on the hook",
                    protocol.title
                ),
            );
        }
        Ok(Step {
            evidence: Evidence { with_subject, control: Some(control) },
            ignored,
            outputs,
            facts,
        })
    }

    /// What becomes of the call, with a person who answers as the step says.
    fn record(&self, act: &Act, verdict: Verdict) -> CallRecord {
        let (fate, prompts) = match verdict {
            Verdict::HookAsks(_) | Verdict::HostAsks if act.reply == Reply::Reject => {
                (Fate::Stopped { by: Stopper::Person, message: String::new() }, 1)
            }
            Verdict::HookAsks(_) | Verdict::HostAsks => {
                (Fate::Ran { args: act.call.args.clone() }, 1)
            }
            Verdict::Failed(error) => (Fate::Crashed { error: excerpt(&error) }, 0),
            Verdict::Denied(reason) => {
                (Fate::Stopped { by: Stopper::Guard, message: excerpt(&reason) }, 0)
            }
            verdict => (hook_reference::fate(&self.hook.protocol, &act.call, verdict), 0),
        };
        CallRecord { fate, prompts }
    }

    fn account(&self, call: &HostCall, answers: &[(&Handler, Output)]) -> Vec<String> {
        let InstalledHook { protocol, config, .. } = self.hook;
        if answers.is_empty() {
            let matchers = config.handlers.iter().filter_map(|handler| {
                Some(format!("{:?} at {}", handler.matcher.as_ref()?, self.hook.origin(handler)))
            });
            let none = format!("no hook fires for the tool `{}`", call.tool);
            return [none]
                .into_iter()
                .chain(matchers.map(|matcher| format!("the matcher {matcher} does not select it")))
                .collect();
        }
        let sent = format!(
            "{} sends `{}` {}",
            protocol.title,
            call.tool,
            excerpt(&serde_json::json!(call.input).to_string())
        );
        [sent].into_iter().chain(answers.iter().map(|(_, output)| describe(output))).collect()
    }

    async fn run(
        &self,
        handler: &Handler,
        call: &HostCall,
        session: &str,
        call_id: &str,
        subagent: Option<&str>,
        backend: Option<&Backend>,
    ) -> Result<Output> {
        let InstalledHook { protocol, project, config, patience, .. } = self.hook;
        let cwd = &project.layout.project;
        let context = Context {
            session: &format!("{:08x}-{session}", self.id),
            call_id: &format!("call_{:08x}_{call_id}", self.id),
            cwd,
            transcript: &self.hook.transcript(),
            subagent,
        };
        let request = protocol.events[handler.event].request(call, &context).to_string();
        let number = config.handlers.iter().position(|known| known == handler).unwrap_or_default();
        // The first process of a sandbox cannot be killed from inside, so that is not the hook.
        let mut command = project.command("/bin/sh");
        command.args(["-c", &format!("{}; exit $?", project.hook_command(number))]);
        command.envs(protocol.project_variables.iter().map(|name| (name, cwd)));

        let _slot = self.slots.acquire().await?;
        let process = project.spawn(command)?;
        // This fails only for a hook that has ended without reading its request.
        let _listener = backend
            .filter(|_| project.is_isolated())
            .map(|backend| backend.serve_on(&process.network));
        match process.output(request.as_bytes(), handler.timeout.min(*patience)).await {
            Ok(output) => Ok(output.of_hook()),
            Err(error) if !error.is::<Timeout>() => Err(error),
            Err(_) if handler.timeout <= *patience => {
                Ok(Output { status: Status::Late, stdout: String::new(), stderr: String::new() })
            }
            Err(_) => {
                let (host, timeout) = (protocol.title, handler.timeout);
                Err(Timeout(format!("no answer within {patience:?}; {host} would wait for {timeout:?}, and so does --timeout")).into())
            }
        }
    }
}

pub fn describe(output: &Output) -> String {
    let ending = match output.status {
        Status::Exited(code) => format!("the hook exits with status {code}"),
        Status::Killed => "the hook is killed".into(),
        Status::Late => "the hook does not end in time".into(),
    };
    let streams = [("stdout", output.stdout.trim()), ("stderr", output.stderr.trim())];
    // The cause of a crash stands at the end of a traceback as often as at its start.
    let short = |text: &str| match text.lines().collect::<Vec<_>>()[..] {
        [first, .., last] if text.len() > 300 => format!("{} … {}", excerpt(first), excerpt(last)),
        _ => excerpt(text),
    };
    let printed = streams
        .iter()
        .filter(|(_, text)| !text.is_empty())
        .map(|(name, text)| format!("; {name}: {}", short(text)));
    ending + &printed.collect::<String>()
}
