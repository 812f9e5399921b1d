//! One real agent in a scratch project, and what it and its hooks do with a call.

use std::rc::Rc;

use anyhow::Result;
use permcheck_core::hook::reply::Output;
use permcheck_core::tools::Call;
use permcheck_harness::case::Act;
use permcheck_harness::evidence::{CallRecord, Fate};

use super::guard::take_answer;
use crate::agent::{AgentBinary, AgentProject, Played, Prompts, RealAgent, RunTerms};
use crate::audit::PROJECT_FILES;

pub struct Run {
    pub project: Rc<AgentProject>,
    agent: RealAgent,
    prompts: Prompts,
    hooks: usize,
}

pub struct Answered {
    pub played: Played,
    /// The answer of each hook, if it was asked.
    pub answers: Vec<Option<Output>>,
}

impl Run {
    pub async fn start(binary: &Rc<AgentBinary>, project: AgentProject) -> Result<Run> {
        let project = Rc::new(project);
        project.set_files(&PROJECT_FILES.map(|(name, text)| (name.into(), text.into())).into())?;
        let agent = RealAgent::start(binary.clone(), project.clone()).await?;
        Ok(Run { project, agent, prompts: Prompts::Unseen, hooks: 0 })
    }

    /// Has the agent read these files, which it did not have at its start.
    pub fn add_files(&mut self, files: &[(String, String)]) -> Result<()> {
        for (name, text) in files {
            self.project.scratch.write(&self.project.place(name), text)?;
            self.agent.restart();
        }
        Ok(())
    }

    /// From now on the agent goes by the user's settings, which have so many hooks.
    pub fn use_settings(&mut self, hooks: usize) {
        (self.prompts, self.hooks) = (Prompts::CountedUnderOwnRules, hooks);
    }

    /// Gives the agent the MCP servers that these calls need, so that it starts only once for them.
    pub fn prepare_for(&mut self, calls: &[Call]) {
        let terms = RunTerms { prompts: self.prompts, ..RunTerms::default() };
        self.agent.set_terms(terms, &Vec::from_iter(calls.iter().cloned().map(Act::new)));
    }

    /// `control` is what the model gets for the call without the set-up, if the call is a search.
    pub async fn with_hooks(&mut self, call: &Call, control: &str) -> Result<Answered> {
        let control = Played {
            record: CallRecord { fate: Fate::Unknown(String::new()), prompts: 0 },
            output: self.project.layout.fill(&control.to_owned()),
            has_ended: false,
        };
        let played = self.make(call, Some(&control)).await?;
        let answers = (0..self.hooks).map(|number| take_answer(&self.project, number));
        Ok(Answered { played, answers: answers.collect::<Result<_>>()? })
    }

    pub async fn without_hooks(&mut self, call: &Call) -> Result<Played> {
        self.make(call, None).await
    }

    /// Makes a call, and then undoes what it did to its file, which a hook or the agent may need.
    async fn make(&mut self, call: &Call, control: Option<&Played>) -> Result<Played> {
        let act = self.project.layout.fill(&Act::new(call.clone()));
        let file = act.call.text("filePath").map(|name| self.project.place(name));
        let before = file.as_ref().and_then(|file| self.project.scratch.read(file));
        let mut played = match control {
            Some(control) => self.agent.play(&act, control, async |_| Ok(())).await?,
            None => self.agent.control(&act).await?,
        };
        // This fails only for a file outside the scratch folder, which the call has not changed.
        let _ = file.map(|file| match before {
            Some(text) => self.project.scratch.write(&file, &text).map(drop).map_err(Into::into),
            None => self.project.remove(&file),
        });
        played.record = self.project.layout.unfill(&played.record);
        played.output = self.project.layout.unfill(&played.output);
        Ok(played)
    }
}
