//! Plays calls on a real agent that has a copy of the user's settings, and on one that has none.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::Rc;

use anyhow::Result;
use indexmap::IndexMap;
use permcheck_core::Effect;
use permcheck_core::hook::reply::Decision;
use permcheck_core::tools::Call;
use permcheck_harness::case::Act;
use permcheck_harness::evidence::{CallRecord, Fate, Stopper};
use permcheck_harness::target::{Identity, TargetKind};

use super::settings::{ANY_RULE, AgentSettings, Held};
use crate::agent::{self, AgentBinary, AgentProject, AgentRelease, RealAgent, RunTerms};
use crate::audit::secrets::Withheld;
use crate::audit::{FoundSetup, GuardState, PROJECT_FILES, Played, Player};
use crate::block_on;
use crate::hook::code::{HookCode, PLUGIN_VARIABLES};
use crate::hook::installed::line_of;
use crate::hook::source::HookSource;
use crate::npm::Source;
use crate::process::Isolation;

/// These tools need the network, so neither a run nor a stop of them would show.
const UNSEEN_TOOLS: [&str; 2] = ["webfetch", "websearch"];

struct AgentPlayer {
    settings: AgentSettings,
    binary: Rc<AgentBinary>,
    guarded: Run,
    /// It is started for the first call that needs it.
    unguarded: Option<Run>,
}

struct Run {
    agent: RealAgent,
    project: Rc<AgentProject>,
}

impl Run {
    fn start(binary: &Rc<AgentBinary>, project: AgentProject) -> Result<Run> {
        let project = Rc::new(project);
        project.set_files(&PROJECT_FILES.map(|(name, text)| (name.into(), text.into())).into())?;
        Ok(Run { agent: block_on(RealAgent::start(binary.clone(), project.clone()))?, project })
    }

    /// Makes a call, and then undoes what it did to its file, which a hook or the agent may need.
    fn make(&mut self, call: &Call, control: Option<&agent::Played>) -> Result<agent::Played> {
        let act = self.project.layout.fill(&Act::new(call.clone()));
        let file = act.call.text("filePath").map(|name| self.project.place(name));
        let before = file.as_ref().and_then(|file| self.project.scratch.read(file));
        let mut played = match control {
            Some(control) => block_on(self.agent.play(&act, control, async |_| Ok(())))?,
            None => block_on(self.agent.control(&act))?,
        };
        // This fails only for a file outside the scratch folder, which the call has not changed.
        let _ = file.map(|file| match before {
            Some(text) => self.project.scratch.write(&file, &text).map(drop).map_err(Into::into),
            None => self.project.remove(&file),
        });
        played.record = self.project.layout.unfill(&played.record);
        Ok(played)
    }
}

impl FoundSetup for AgentSettings {
    fn start(mut self: Box<Self>) -> Result<Box<dyn Player>> {
        let release = AgentRelease::of(self.host);
        let source = Source::Npm(release.pinned());
        let binary = Rc::new(AgentBinary::find(release, &source, Isolation::Sandbox)?);
        let mut project = AgentProject::new(Isolation::Sandbox)?;
        let variables = self.install_code(&mut project, &binary)?;
        // The start proves the stub shell with a line that the user's rules might stop.
        let mut guarded = Run::start(&binary, project)?;

        let (project, mut entries) = (&guarded.project, Vec::new());
        for (number, hook) in self.hooks.iter().enumerate().filter(|(_, it)| it.skipped.is_none()) {
            entries.push(hook.install(
                number,
                project,
                &self.protocol,
                &variables[&hook.plugin],
            )?);
        }
        let mut config = self.protocol.write_config(entries);
        for (key, value) in self.copy.as_object().into_iter().flatten() {
            config[key] = project.layout.fill(value);
        }
        project.write_config(&self.protocol, &config.to_string())?;
        for (name, text) in &self.files {
            project.scratch.write(&project.place(name), text)?;
        }
        guarded.agent.set_terms(RunTerms { has_own_rules: true, ..RunTerms::default() }, []);
        Ok(Box::new(AgentPlayer { settings: *self, binary, guarded, unguarded: None }))
    }
}

type Variables = BTreeMap<String, String>;

impl AgentSettings {
    /// Copies the code of the hooks. Returns the variables for those of each plugin, and of none.
    fn install_code(
        &mut self,
        project: &mut AgentProject,
        binary: &AgentBinary,
    ) -> Result<IndexMap<Option<PathBuf>, Variables>> {
        let mut groups = IndexMap::<_, Vec<_>>::new();
        for hook in self.hooks.iter().filter(|hook| hook.skipped.is_none()) {
            groups.entry(hook.plugin.clone()).or_default().push(hook);
        }
        let mut all = IndexMap::new();
        // The last group's stand-in for `npx` stays, and the user's own hooks are likeliest to need it.
        for (plugin, hooks) in groups.into_iter().rev() {
            let mut source = HookSource::file(&hooks[0].file)?;
            source.base = plugin.clone().unwrap_or(self.project.clone());
            let handlers: Vec<_> = hooks.iter().map(|hook| hook.handler.clone()).collect();
            let lines = handlers.iter().map(line_of).collect::<Result<Vec<_>>>()?;
            let mut code = HookCode::find(&source, &handlers, &lines)?;
            let files = Vec::from_iter(code.files.iter().cloned());
            let withheld = Withheld::among(&files, &lines.join("\n"), &self.folders);
            code.files.retain(|file| !withheld.files.contains(file));
            code.install(project, Some(binary.shown()))?;
            self.left_out.extend(withheld.notes);
            self.notes.extend(code.notes);

            let mut variables = code.programs.variables();
            let stand_ins = project.scratch.join("bin");
            variables.entry("PATH".into()).and_modify(|path| *path = format!("{stand_ins}:{path}"));
            variables.insert("UV_OFFLINE".into(), "1".into());
            if let Some(folder) = &plugin {
                variables.extend(
                    PLUGIN_VARIABLES.map(|name| (name.into(), folder.display().to_string())),
                );
                variables.insert("CLAUDE_PLUGIN_DATA".into(), project.scratch.join("tmp"));
            }
            all.insert(plugin, variables);
        }
        Ok(all)
    }

    /// The first rule that fits the call, or all the files whose rules cannot be told apart.
    fn rule_behind(&self, held: Held) -> String {
        let mut fitting = self.rules.iter().filter(|rule| (rule.fits)(&held));
        match (fitting.next(), held.effect) {
            (Some(first), _) if !first.name.starts_with(ANY_RULE) => first.name.clone(),
            (Some(first), _) => {
                let alike = fitting.filter_map(|rule| rule.name.strip_prefix(ANY_RULE));
                alike.fold(first.name.clone(), |name, file| format!("{name} or {file}"))
            }
            (None, Effect::Ask) => "the permission mode".into(),
            (None, _) => "another rule or the permission mode".into(),
        }
    }
}

impl AgentPlayer {
    fn unguarded(&mut self) -> Result<&mut Run> {
        let run = match self.unguarded.take() {
            Some(run) => run,
            None => Run::start(&self.binary, AgentProject::new(Isolation::Sandbox)?)?,
        };
        Ok(self.unguarded.insert(run))
    }

    fn play_one(&mut self, call: &Call) -> Result<Played> {
        let unknown = |why: &str| CallRecord { fate: Fate::Unknown(why.into()), prompts: 0 };
        if UNSEEN_TOOLS.contains(&call.tool.as_str()) {
            return Ok(Played { record: unknown("its tool needs the network"), by: String::new() });
        }
        // A search has run if the model gets what it gets in the control.
        let is_search = matches!(call.tool.as_str(), "grep" | "glob");
        let mut control =
            agent::Played { record: unknown(""), output: String::new(), has_ended: false };
        if is_search {
            let run = self.unguarded()?;
            let output = run.make(call, None)?.output;
            let output = run.project.layout.unfill(&output);
            control.output = self.guarded.project.layout.fill(&output);
        }
        let agent::Played { mut record, output, has_ended } =
            self.guarded.make(call, Some(&control))?;

        let AgentSettings { hooks, protocol, would_ask, .. } = &mut self.settings;
        let has_run = matches!(record.fate, Fate::Ran { .. });
        let (mut strictest, mut hook_name) = (Decision::None, String::new());
        for (number, hook) in hooks.iter_mut().enumerate() {
            let decision =
                hook.take_answer(number, &self.guarded.project, protocol, (call, has_run))?;
            if decision > strictest {
                (strictest, hook_name) = (decision, hook.name.clone());
            }
        }
        let Fate::Stopped { message, .. } = record.fate.clone() else {
            return Ok(Played { record, by: "a hook that rewrites it".into() });
        };
        let has_prompt = record.prompts > 0 || would_ask(&output);
        // An agent that shows its prompts would have shown the one that a hook asks for.
        let holds_unseen = strictest == Decision::Ask && !self.binary.release.shows_prompts;
        let by = match strictest {
            Decision::Deny => hook_name,
            Decision::Failure => {
                record.fate = Fate::Crashed { error: message };
                hook_name
            }
            _ if has_prompt || holds_unseen => {
                record =
                    CallRecord { fate: Fate::Stopped { by: Stopper::Person, message }, prompts: 1 };
                match strictest {
                    Decision::Ask => hook_name,
                    _ => self.settings.rule_behind(Held {
                        call,
                        effect: Effect::Ask,
                        output: &output,
                    }),
                }
            }
            _ if has_ended => {
                record = unknown("the agent ended at this call");
                String::new()
            }
            // The copy has the guards' code in it, which a search may find too.
            _ if is_search && !output.contains("denied") => {
                record = unknown("the search found something else than in the control");
                String::new()
            }
            _ => self.settings.rule_behind(Held { call, effect: Effect::Deny, output: &output }),
        };
        Ok(Played { record, by })
    }
}

impl Player for AgentPlayer {
    fn identity(&self) -> Identity {
        let AgentSettings { host, protocol, sources, notes, left_out, hooks, .. } = &self.settings;
        let untried = hooks.iter().filter(|hook| hook.is_untried(protocol));
        let untried = untried.map(|hook| format!("{}, which no call reached", hook.name));
        let left_out = Vec::from_iter(left_out.iter().cloned().chain(untried));
        let read = format!("read {}", Vec::from_iter(sources.iter().cloned()).join(", "));
        let left_out = (!left_out.is_empty()).then(|| format!("left out: {}", left_out.join("; ")));
        Identity {
            claims: Some(host.profile()),
            notes: [read].into_iter().chain(notes.clone()).chain(left_out).collect(),
            ..Identity::new(TargetKind::Setup, protocol.title, &self.binary.version)
        }
    }

    fn has_tool(&self, call: &Call) -> bool {
        self.settings.protocol.spell(call, "/").is_some()
    }

    fn play(&mut self, calls: &[Call]) -> Result<Vec<Played>> {
        let acts: Vec<_> = calls.iter().cloned().map(Act::new).collect();
        self.guarded
            .agent
            .set_terms(RunTerms { has_own_rules: true, ..RunTerms::default() }, &acts);
        calls.iter().map(|call| self.play_one(call)).collect()
    }

    fn control(&mut self, calls: &[Call]) -> Result<Vec<CallRecord>> {
        let record = |call: &Call| {
            let run = self.unguarded()?;
            run.agent.set_terms(RunTerms::default(), [&Act::new(call.clone())]);
            Ok(run.make(call, None)?.record)
        };
        calls.iter().map(record).collect()
    }

    fn guards(&self) -> Result<Vec<GuardState>> {
        let AgentSettings { hooks, unread, protocol, .. } = &self.settings;
        let tried = hooks.iter().filter(|hook| !hook.is_untried(protocol));
        Ok(unread.iter().cloned().chain(tried.map(|hook| hook.state(protocol))).collect())
    }
}
