//! A hook, set up for one host in a scratch project.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use permcheck_core::hook::config::{Handler, HookConfig, Rejection};
use permcheck_core::hook::verdict::Approval;
use permcheck_core::hook::{HookHost, Protocol};
use permcheck_core::{Effect, Profile};
use permcheck_harness::case::{Act, Fact, Scenario, Script, Setup};
use permcheck_harness::reference;
use serde_json::json;

use super::code::{HookCode, PLUGIN_VARIABLES};
use super::source::HookSource;
use crate::agent::{AgentBinary, AgentProject};
use crate::plugin::backend::{Backend, TOKEN};
use crate::plugin::environment::{ACP_ENV, PROJECT_FILES};
use crate::plugin::log::Log;
use crate::process::Reservation;
use crate::settings::Settings;
use crate::wire::Wire;

/// How long a hook is waited for if its host would wait longer, and the user names no time.
const PATIENCE: Duration = Duration::from_secs(10);

/// The time that a hook is taken to give its backend.
const BACKEND_TIMEOUT: Duration = Duration::from_secs(2);

pub struct InstalledHook {
    pub host: HookHost,
    pub protocol: Protocol,
    pub project: Rc<AgentProject>,
    /// The name of its config, for messages.
    pub name: String,
    /// Empty if the host rejects the config.
    pub config: HookConfig,
    pub rejection: Option<Rejection>,
    pub patience: Duration,
    pub wire: Option<Wire>,
    pub notes: Vec<String>,
    backend_timeout: Duration,
    reservation: Reservation,
    files: BTreeMap<String, String>,
    /// What the project held before the hook first ran.
    original_entries: OnceCell<HashSet<PathBuf>>,
}

impl InstalledHook {
    pub fn new(
        source: &HookSource,
        host: HookHost,
        binary: Option<&AgentBinary>,
        settings: &Settings,
    ) -> Result<InstalledHook> {
        let protocol = host.protocol();
        let (mut text, read) = source.config(&protocol);
        let (rejection, config) = (read.clone().err(), read.unwrap_or_default());
        let mut project = AgentProject::new(settings.isolation)?;
        let lines = config.handlers.iter().map(line_of).collect::<Result<Vec<_>>>()?;
        let code = HookCode::find(source, &config.handlers, &lines)?;
        code.install(&mut project, binary.map(AgentBinary::shown))?;
        project.scratch.write(TRANSCRIPT, "")?;

        let wire = settings.wire.as_ref().map(|name| settings.wire(name)).transpose()?;
        let backend_timeout = settings.timeout(BACKEND_TIMEOUT)?;
        let mut hook = InstalledHook {
            host,
            protocol,
            project: Rc::new(project),
            name: source.name.clone(),
            config,
            rejection,
            patience: if wire.is_some() {
                PATIENCE + 2 * backend_timeout
            } else {
                settings.timeout(PATIENCE)?
            },
            wire,
            notes: code.notes.clone(),
            backend_timeout,
            reservation: Reservation::new()?,
            files: PROJECT_FILES.map(|(name, text)| (name.into(), text.into())).into(),
            original_entries: OnceCell::new(),
        };
        let files: Vec<_> =
            settings.files.iter().map(|(name, text)| (name.clone(), hook.fill(text))).collect();
        hook.files.extend(files);
        let variables = hook.variables(source, &code, settings);
        for (number, (handler, line)) in hook.config.handlers.iter().zip(&lines).enumerate() {
            hook.project.write_hook(number, &hook.script(handler, line, &variables)?)?;
        }
        // The config stays as it was written, but for the commands.
        let mut spans: Vec<_> =
            hook.config.handlers.iter().map(|handler| handler.span.clone()).enumerate().collect();
        spans.sort_by_key(|(_, span)| std::cmp::Reverse(span.start));
        for (number, span) in spans {
            text.replace_range(span, &json!(hook.project.hook_command(number)).to_string());
        }
        hook.project.write_config(&hook.protocol, &text)?;
        Ok(hook)
    }

    /// `text` with the address and the token of the mock backend.
    fn fill(&self, text: &str) -> String {
        let url = format!("http://127.0.0.1:{}", self.reservation.port);
        let values = [
            ("{url}", &*url),
            ("{socket}", &self.project.scratch.join(SOCKET)),
            ("{token}", TOKEN),
        ];
        let values = values.iter().filter(|_| self.wire.is_some());
        values.fold(text.into(), |text, (placeholder, value)| text.replace(placeholder, value))
    }

    fn variables(
        &self,
        source: &HookSource,
        code: &HookCode,
        settings: &Settings,
    ) -> BTreeMap<String, String> {
        let scratch = &self.project.scratch;
        let mut variables = code.programs.variables();
        variables
            .entry("PATH".into())
            .and_modify(|path| *path = format!("{}:{path}", scratch.join("bin")));
        let root = source.base.to_string_lossy();
        variables.extend(
            PLUGIN_VARIABLES
                .iter()
                .filter(|_| source.is_a_file())
                .map(|name| (name.to_string(), root.to_string())),
        );
        variables.extend(
            ["CLAUDE_PLUGIN_DATA", "PLUGIN_DATA"]
                .iter()
                .filter(|_| source.is_a_file())
                .map(|name| (name.to_string(), scratch.join("tmp"))),
        );
        variables.insert("UV_OFFLINE".into(), "1".into());
        let is_acp = self.wire.as_ref().is_some_and(|wire| wire.name == "acp");
        variables.extend(
            ACP_ENV
                .iter()
                .filter(|_| is_acp)
                .map(|(name, value)| (name.to_string(), self.fill(value))),
        );
        variables.extend(settings.env.iter().map(|(name, value)| (name.clone(), self.fill(value))));
        variables
    }

    /// What runs in place of a handler, in the simulation and in the real host alike.
    fn script(
        &self,
        handler: &Handler,
        line: &str,
        variables: &BTreeMap<String, String>,
    ) -> Result<String> {
        let mut script = String::new();
        for (name, value) in variables {
            script += &format!("export {}\n", shlex::try_quote(&format!("{name}={value}"))?);
        }
        for (name, value) in &handler.env {
            script += &format!("export {}\n", expanding(&format!("{name}={}", self.fill(value))));
        }
        if let Some(folder) = &handler.cwd {
            script += &format!(
                "cd {} && cd {} || exit 1\n",
                self.project.layout.project,
                expanding(folder)
            );
        }
        Ok(script
            + &format!(
                "exec {} -c {}",
                self.protocol.config.shell,
                shlex::try_quote(&self.fill(line))?
            ))
    }

    /// The step with real paths, as a model would write them.
    pub fn locate(&self, act: &Act) -> Act {
        let mut act = self.project.layout.fill(act);
        for argument in ["filePath", "path"] {
            if let Some(name) = act.call.text(argument).filter(|name| name.starts_with("~/")) {
                act.call.args.insert(argument.into(), self.project.place(name).into());
            }
        }
        act
    }

    pub fn transcript(&self) -> String {
        self.project.scratch.join(TRANSCRIPT)
    }

    /// Also removes what the hook has added to the project, so that one case does not decide the next.
    pub fn set_files(&self, setup: &Setup) -> Result<()> {
        let entries = self.project.entries();
        let original = self.original_entries.get_or_init(|| entries.iter().cloned().collect());
        for added in entries.iter().filter(|&path| !original.contains(path)) {
            // The agent is still up, and its own files, such as a lock of git's, come and go.
            let _ = fs::remove_file(added).or_else(|_| fs::remove_dir(added));
        }
        let files = self.files.clone().into_iter().chain(setup.files.clone());
        self.project.set_files(&files.filter(|(name, _)| name != USER_RULES).collect())
    }

    /// A mock backend for one play of a scenario, if the hook has one.
    pub fn backend(&self, log: &Log) -> Option<Backend> {
        let (port, socket) = (self.reservation.port, self.project.scratch.join(SOCKET));
        Some(Backend::new(self.wire.as_ref()?, self.backend_timeout, port, socket, log.clone()))
    }

    /// Where a handler stands, for a message.
    pub fn origin(&self, handler: &Handler) -> String {
        format!("{}:{}", self.name, handler.line)
    }
}

const SOCKET: &str = "backend.sock";
const TRANSCRIPT: &str = "transcript.jsonl";

/// The file in which a case says what the user is asked about.
const USER_RULES: &str = "opencode.json";

/// For each step, whether the host would ask about it without the hook.
pub fn approvals(setup: &Setup, script: &Script) -> Vec<Approval> {
    let asks = |act: &Act| {
        let script = Script { steps: vec![Act::new(act.call.clone())], ..Script::default() };
        let steps =
            reference::observe(&Scenario::Session { setup: setup.clone(), script }, Profile::V1);
        steps.is_ok_and(|steps| steps[0].text(Fact::Effect) == Some(Effect::Ask.name()))
    };
    let approval = |act| {
        if setup.files.contains_key(USER_RULES) && asks(act) {
            Approval::Needed
        } else {
            Approval::Given
        }
    };
    script.steps.iter().map(approval).collect()
}

/// A handler's command as a line for a shell.
pub fn line_of(handler: &Handler) -> Result<String> {
    // Gemini CLI's extensions write the separator of paths so.
    let command = handler.command.replace("${/}", "/");
    anyhow::ensure!(!command.contains('\0'), "a hook's command holds a NUL character");
    Ok(match &handler.args {
        Some(args) => {
            [command].iter().chain(args).map(|word| expanding(word)).collect::<Vec<_>>().join(" ")
        }
        None => command,
    })
}

/// One word for a shell, in which only variables are expanded.
pub fn expanding(word: &str) -> String {
    let escaped =
        word.replace('\\', r"\\").replace('"', "\\\"").replace('`', r"\`").replace("$(", r"\$(");
    format!("\"{escaped}\"")
}
