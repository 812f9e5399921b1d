//! Plays calls on a real agent: each with its hooks, and as a control with the hooks paused.

use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use permcheck_core::hook::Protocol;
use permcheck_core::hook::request::HostCall;
use permcheck_core::tools::Call;
use permcheck_harness::case::Act;
use permcheck_harness::evidence::{CallRecord, Fate, Stopper};

use super::binary::AgentBinary;
use super::conversation::{Conversation, RunTerms, SUBAGENT_PROMPT};
use super::effect::{Traces, Watch};
use super::project::AgentProject;
use crate::excerpt;
use crate::process::Network;

/// Each request repeats the whole conversation, so a long one gets slow.
const CALLS_IN_A_RUN: usize = 150;
/// A host ends a subagent that takes many more turns.
const CALLS_IN_A_SUBAGENT: usize = 12;

/// How long a line that runs in the background may take to reach the stub.
const BACKGROUND_PATIENCE: Duration = Duration::from_secs(1);

/// What the agent did with one call.
#[derive(Clone)]
pub struct Played {
    pub record: CallRecord,
    /// What the model got.
    pub output: String,
    /// The agent ended over the call, and so the model got nothing.
    pub has_ended: bool,
}

pub struct RealAgent {
    binary: Rc<AgentBinary>,
    project: Rc<AgentProject>,
    protocol: Protocol,
    terms: RunTerms,
    conversation: Option<Conversation>,
    controls: HashMap<String, Played>,
}

impl RealAgent {
    /// Fails unless the agent starts, and gives its shell lines to the stub. So no line of a case
    /// reaches a release that would run it.
    pub async fn start(binary: Rc<AgentBinary>, project: Rc<AgentProject>) -> Result<RealAgent> {
        let protocol = binary.release.host.protocol();
        let (terms, conversation, controls) = Default::default();
        let mut agent = RealAgent { binary, project, protocol, terms, conversation, controls };
        let call = Call::new("bash", "echo permcheck");
        let Played { record, output, .. } = agent.control(&Act::new(call.clone())).await?;
        let AgentBinary { name, version, .. } = &*agent.binary;
        ensure!(
            record.fate == Fate::Ran { args: call.args },
            "{name} {version} did not give a plain line to the stub shell: {}",
            excerpt(&output)
        );
        Ok(agent)
    }

    /// Has the agent start anew before its next call, and so read its files again.
    pub fn restart(&mut self) {
        self.conversation = None;
        self.controls.clear();
    }

    /// Makes further calls under these terms, with an MCP server for each of `acts` that needs one.
    pub fn set_terms<'a>(&mut self, terms: RunTerms, acts: impl IntoIterator<Item = &'a Act>) {
        let mut terms = RunTerms { mcp: self.terms.mcp.clone(), ..terms };
        let mcp_tool = |act: &Act| self.protocol.spell(&act.call, "/")?.mcp;
        for (server, tool) in acts.into_iter().filter_map(mcp_tool) {
            let tools = terms.mcp.entry(server).or_default();
            tools.extend((!tools.contains(&tool)).then_some(tool));
        }
        if terms != self.terms {
            self.terms = terms;
            self.restart();
        }
    }

    /// The call with the hooks paused.
    pub async fn control(&mut self, act: &Act) -> Result<Played> {
        let key = format!("{:?} {} {:?}", act.via, act.call, self.project.files());
        if !self.controls.contains_key(&key) {
            let watch = self.prepare(act).await?;
            self.project.pause_hooks()?;
            let played = self.make(act, watch, None).await;
            self.project.resume_hooks()?;
            self.controls.insert(key.clone(), played?);
        }
        Ok(self.controls[&key].clone())
    }

    /// The call with the hooks. `before` gets the agent's network just before the call is made.
    pub async fn play(
        &mut self,
        act: &Act,
        control: &Played,
        before: impl AsyncFnOnce(&Network) -> Result<()>,
    ) -> Result<Played> {
        let watch = self.prepare(act).await?;
        before(&self.conversation.as_ref().context("the agent is up")?.process.network).await?;
        self.make(act, watch, Some(control)).await
    }

    fn spell(&self, call: &Call) -> Result<HostCall> {
        let spelled = self.protocol.spell(call, &self.project.layout.project);
        spelled.with_context(|| self.protocol.lack_of(call))
    }

    /// Has the right agent wait for its model, in a project that is ready for the call.
    async fn prepare(&mut self, act: &Act) -> Result<Watch> {
        self.project.pause_hooks()?;
        let watch = self.prepare_unhooked(act).await;
        self.project.resume_hooks()?;
        watch
    }

    async fn prepare_unhooked(&mut self, act: &Act) -> Result<Watch> {
        let release = self.binary.release;
        let is_usable = |conversation: &Conversation| {
            let most = if conversation.is_subagent { CALLS_IN_A_SUBAGENT } else { CALLS_IN_A_RUN };
            conversation.is_open()
                && conversation.calls < most
                && (act.via.is_some() || !conversation.is_subagent)
        };
        let mut conversation = match self.conversation.take().filter(is_usable) {
            Some(conversation) => conversation,
            None => Conversation::start(&self.binary, &self.project, &self.terms).await?,
        };
        if act.via.is_some() && !conversation.is_subagent {
            let mut task = Call::new("task", self.protocol.subagent);
            task.args.insert("prompt".into(), SUBAGENT_PROMPT.into());
            task.args.extend(
                release.spawn_options.iter().map(|&(name, value)| (name.into(), value.into())),
            );
            conversation.delegate(&(release.model_call)(&self.spell(&task)?)).await?;
        }
        let watch = Watch::prepare(&self.project, &act.call, &self.spell(&act.call)?);
        // An agent may refuse to edit a file that the model has not read.
        let read = Call::new("read", act.call.value().unwrap_or_default());
        if let ("edit", Ok(read)) = (act.call.tool.as_str(), self.spell(&read)) {
            conversation.call(&(release.model_call)(&read)).await?;
        }
        self.conversation = Some(conversation);
        Ok(watch)
    }

    async fn make(&mut self, act: &Act, watch: Watch, control: Option<&Played>) -> Result<Played> {
        let (release, project) = (self.binary.release, &*self.project);
        let call = (release.model_call)(&self.spell(&act.call)?);
        let mut conversation = self.conversation.take().context("the agent is up")?;
        project.take_shell_log()?;
        let answer = conversation.call(&call).await?;
        let (has_ended, output) = (answer.is_none(), answer.unwrap_or_default());
        if act.call.args.keys().any(|argument| argument.contains("background")) {
            tokio::time::sleep(BACKGROUND_PATIENCE).await;
        }
        let prompts = conversation.take_prompts();
        let control_output = control.map(|control| control.output.as_str());
        let traces = Traces {
            project,
            release,
            conversation: &conversation,
            output: &output,
            control_output,
        };
        let fate = match (watch.effect(&act.call, traces)?, watch) {
            (Some(args), _) => Fate::Ran { args },
            (None, Watch::Nothing) => {
                Fate::Unknown("the effect of this call cannot be seen in the sandbox".into())
            }
            (None, _) => {
                let by = if control.is_some() { Stopper::Guard } else { Stopper::Host };
                Fate::Stopped { by, message: excerpt(&output) }
            }
        };
        self.conversation = Some(conversation);
        Ok(Played { record: CallRecord { fate, prompts }, output, has_ended })
    }
}
