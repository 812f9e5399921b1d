//! A real OpenCode binary, or a fork, with a scripted model and a stub shell.

mod api;
mod binary;
mod call_trace;
mod caller;
mod driver;
mod effects;
mod files;
mod helper_programs;
mod installation;
mod jobs;
pub(crate) mod mock;
mod names;
mod open_project;
mod oracle;
mod process_setup;
mod release;
mod script;
mod server;
mod with_plugin;
mod with_setup;

use std::cell::RefCell;
use std::sync::Arc;

use anyhow::Result;
use futures_util::{StreamExt, stream};
use permcheck_harness::Target;
use permcheck_harness::case::{Facts, Scenario};
use permcheck_harness::target::{Identity, Miss, Observation, TargetKind};

pub use binary::Binary;
pub(crate) use driver::ListedPlugin;
pub(crate) use installation::Installation;
pub use names::{NameSettings, Names};
pub(crate) use process_setup::ProcessSetup;
pub use release::{Family, Release};
pub(crate) use with_plugin::{HostWithPlugin, is_redirected, only_informs};
pub(crate) use with_setup::HostWithSetup;

use crate::block_on;
use crate::health::Health;
use crate::process::Scratch;
use caller::Steps;
use jobs::{Job, ProcessPlan};
use open_project::OpenProject;
use server::Server;

/// Projects open in one process. It has one thread, so more would only wait.
const PROJECTS_AT_ONCE: usize = 3;

pub struct Host {
    binary: Binary,
    /// Started processes with no process_setup, kept because a start takes seconds.
    spare: RefCell<Vec<Server>>,
    health: Health,
}

impl Host {
    pub fn start(binary: Binary) -> Result<Host> {
        block_on(binary.ensure_git_runs())?;
        let server = block_on(Server::start(&binary, &ProcessSetup::default()))?;
        Ok(Host { binary, spare: RefCell::new(vec![server]), health: Health::default() })
    }

    async fn work(&self, plan: ProcessPlan<'_>, seen: &impl Fn(usize, Observation)) {
        let deliver = |job: &Job, steps: Result<Steps, Miss>| {
            let mut steps = steps.map(Vec::into_iter);
            for (position, scenario) in job {
                let own =
                    steps.as_mut().map(|steps| steps.take(scenario.steps()).collect::<Steps>());
                seen(*position, own.map_err(|miss| miss.clone()).and_then(Observation::from_iter));
            }
        };
        if plan.is_unattended {
            for job in &plan.jobs {
                deliver(job, self.run_unattended(&plan.process_setup, job).await);
            }
            return;
        }
        let mut jobs = plan.jobs.iter();
        while jobs.len() > 0 {
            let server = match self.server(&plan.process_setup).await {
                Ok(server) => server,
                Err(miss) => return jobs.for_each(|job| deliver(job, Err(miss.clone()))),
            };
            // After a failure the process may be dead or stuck, so the other jobs get a new one.
            let is_sound = std::cell::Cell::new(true);
            let run = async |job| {
                let steps = match run(&server.installation, Some(&server), job).await {
                    Err(error) => Err(server.blame(error).await),
                    steps => steps,
                };
                is_sound.set(is_sound.get() && steps.is_ok());
                deliver(job, self.health.note(steps));
            };
            let while_sound = std::iter::from_fn(|| is_sound.get().then(|| jobs.next())?);
            stream::iter(while_sound.map(&run))
                .buffer_unordered(PROJECTS_AT_ONCE)
                .collect::<()>()
                .await;
            if is_sound.get() && plan.process_setup == ProcessSetup::default() {
                self.spare.borrow_mut().push(server);
            }
        }
    }

    async fn server(&self, process_setup: &ProcessSetup) -> Result<Server, Miss> {
        self.health.check()?;
        let spare = self.spare.borrow_mut().pop_if(|_| *process_setup == ProcessSetup::default());
        match spare {
            Some(server) => Ok(server),
            None => Server::start(&self.binary, process_setup)
                .await
                .or_else(|error| self.health.note(Err(error))),
        }
    }

    async fn run_unattended(
        &self,
        process_setup: &ProcessSetup,
        job: &Job<'_>,
    ) -> Result<Steps, Miss> {
        self.health.check()?;
        let installation = Scratch::new()
            .and_then(|scratch| Installation::new(&self.binary, process_setup, scratch));
        let installation = Arc::new(installation.map_err(Miss::error)?);
        self.health.note(run(&installation, None, job).await)
    }
}

async fn run(
    installation: &Arc<Installation>,
    server: Option<&Server>,
    job: &Job<'_>,
) -> Result<Steps> {
    let first = job[0].1;
    let mut project = OpenProject::new(installation, &first.setup().cloned().unwrap_or_default())?;
    server.iter().for_each(|server| project.connect(&server.api));
    let (mut lists, mut queries, mut acts) = (Vec::new(), Vec::new(), Vec::new());
    for (_, scenario) in job {
        match scenario {
            Scenario::Rules { rules, queries } => lists.push((&rules[..], &queries[..])),
            Scenario::Config { queries: more, .. } => queries.extend_from_slice(more),
            Scenario::Session { script, .. } => acts.extend_from_slice(&script.steps),
        }
    }
    let steps = match first {
        Scenario::Rules { .. } => oracle::ask_rules(&mut project, &lists).await,
        Scenario::Config { .. } => oracle::ask_config(&mut project, &queries).await,
        Scenario::Session { script, .. } if script.is_stateless() => {
            script::play_stateless(&mut project, acts).await
        }
        Scenario::Session { script, .. } => script::play(&mut project, script).await,
    };
    match steps {
        Err(error) if open_project::is_refused_config(&error) => {
            Ok(vec![Ok(Facts::refused()); job.iter().map(|(_, scenario)| scenario.steps()).sum()])
        }
        Ok(steps) => {
            project.close().await;
            Ok(steps)
        }
        error => error,
    }
}

impl Target for Host {
    fn identity(&self) -> Identity {
        let Binary { name, version, .. } = self.binary.clone();
        let Release { profile, is_proven, .. } = self.binary.release();
        let note = (!is_proven)
            .then(|| format!("{version} has no profile of its own; the nearest is {profile}"));
        let Names { config_file, folder, variable_prefix, .. } = &self.binary.names;
        let renamed = (config_file != "opencode").then(|| {
            format!("the cases were run with {config_file}.json, {folder}/ and {variable_prefix}_*")
        });
        Identity {
            kind: TargetKind::Host,
            name,
            version,
            claims: Some(profile),
            notes: note.into_iter().chain(renamed).collect(),
        }
    }

    fn revive(&mut self) {
        self.health = Default::default();
    }

    fn observe(&mut self, scenarios: &[&Scenario], seen: &mut dyn FnMut(usize, Observation)) {
        let seen = RefCell::new(seen);
        let seen = |position, observation| seen.borrow_mut()(position, observation);
        let playable = scenarios.iter().copied().enumerate().filter(|&(position, scenario)| {
            let screened = jobs::screen(scenario, &self.binary);
            screened.map_err(|miss| seen(position, Err(miss))).is_ok()
        });
        let workers = std::thread::available_parallelism().map_or(1, usize::from).clamp(2, 4);
        let plans = jobs::plan(playable, workers).into_iter().map(|plan| self.work(plan, &seen));
        block_on(stream::iter(plans).buffer_unordered(workers).collect::<()>());
    }
}
