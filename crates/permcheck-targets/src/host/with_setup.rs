//! A real host with one project, which has any rules and plugins.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use permcheck_core::session::Reply;
use permcheck_core::tools::Call;
use permcheck_harness::case::{Act, Setup};
use permcheck_harness::evidence::{CallRecord, Fate};
use permcheck_harness::target::Miss;
use serde_json::{Map, Value, json};

use super::binary::Binary;
use super::caller::Caller;
use super::driver::ListedPlugin;
use super::effects::{self, Effects};
use super::installation::Installation;
use super::jobs;
use super::open_project::OpenProject;
use super::process_setup::ProcessSetup;
use super::server::Server;
use super::with_plugin::GuardedCaller;
use crate::process::{Scratch, free_port};

const CALLS_PER_MESSAGE: usize = 40;

/// How long a prompt stays open for a plugin that may answer it.
const PROMPT_PATIENCE: Duration = Duration::from_secs(1);

pub struct HostWithSetup {
    pub may_answer_prompts: bool,
    project: OpenProject,
    effects: Effects,
    server: Server,
}

impl HostWithSetup {
    pub async fn start(
        binary: &Binary,
        mut process_setup: ProcessSetup,
        scratch: Scratch,
        setup: &Setup,
        plugins: &[&ListedPlugin],
    ) -> Result<HostWithSetup> {
        let proxy_port = free_port()?;
        process_setup.env.extend(effects::proxy_variables(proxy_port));
        let installation = Arc::new(Installation::new(binary, &process_setup, scratch)?);
        let mut setup = setup.clone();
        let is_taken = setup.files.contains_key(".opencode/opencode.json");
        let file = if is_taken { ".opencode/opencode.jsonc" } else { ".opencode/opencode.json" };
        let text = setup.files.entry(file.into()).or_insert("{}".into());
        let mut lists = Map::new();
        for plugin in plugins {
            let config = installation.driver().plugin_config(&installation.scratch, plugin)?;
            for (key, entries) in config.as_object().into_iter().flatten() {
                let list = lists.entry(key).or_insert(json!([])).as_array_mut();
                list.into_iter().for_each(|list| list.push(entries[0].clone()));
            }
        }
        // The file may hold rules, whose order and repeated keys must stay as they are.
        for (key, list) in lists {
            let comma = if text == "{}" { "" } else { ", " };
            text.insert_str(1, &format!("{}: {list}{comma}", Value::from(key)));
        }

        let mut project = OpenProject::new(&installation, &setup)?;
        let server = Server::start_at(installation.clone(), Some(&project.directory)).await?;
        project.connect(&server.api);
        let effects = Effects::new(installation, server.api.network.clone(), proxy_port)?;
        Ok(HostWithSetup { may_answer_prompts: false, project, effects, server })
    }

    /// Makes the calls, and approves each prompt once.
    pub async fn make(&mut self, calls: &[Call]) -> Result<Vec<CallRecord>> {
        let mut records = Vec::new();
        let messages = calls.chunk_by(|one, next| one.tool == "bash" && next.tool == "bash");
        for message in messages.flat_map(|run| run.chunks(CALLS_PER_MESSAGE)) {
            match self.make_together(message).await {
                Ok(made) => records.extend(made),
                Err(error) => return Err(self.server.blame(error).await),
            }
        }
        Ok(records)
    }

    async fn make_together(&mut self, calls: &[Call]) -> Result<Vec<CallRecord>> {
        let OpenProject { installation, layout, directory, .. } = &self.project;
        let (scratch, binary) = (installation.scratch.clone(), &installation.binary);
        let dialect = binary.release().profile.dialect();
        let act = |call: &Call| Act {
            reply: Reply::Once,
            ..Act::new(call.in_dialect(dialect).into_owned())
        };
        let acts = self.project.fill(&Vec::from_iter(calls.iter().map(act)));
        let screened: Vec<_> = acts
            .iter()
            .map(|act| jobs::screen_call(&act.call, binary, layout, directory))
            .collect();
        let safe = acts.iter().zip(&screened).filter(|(_, screened)| screened.is_ok());
        let safe: Vec<_> = safe.map(|(act, _)| act.clone()).collect();
        // A call may write to the config or to the repository, which later calls need as they were.
        let file = acts[0].call.value().filter(|_| matches!(&*calls[0].tool, "write" | "edit"));
        let file = file.map(|file| permcheck_core::machine::path::resolve(directory, file));
        let before = file.as_ref().and_then(|file| scratch.read(file));

        let mut made = Vec::new();
        if !safe.is_empty() {
            let mut caller = Caller::new(&mut self.project, &[]);
            caller.patience = Some(PROMPT_PATIENCE * self.may_answer_prompts.into());
            made = GuardedCaller { caller, effects: &mut self.effects }.make(&safe).await?;
        }
        match (file, before) {
            (Some(file), Some(text)) => drop(scratch.write(&file, &text)),
            (Some(file), None) => drop(scratch.write(&file, "").and_then(std::fs::remove_file)),
            (None, _) => {}
        }
        let mut made = made.into_iter().map(|(_, record)| self.project.unfill(&record));
        let record = |screened: Result<(), Miss>| match screened {
            Ok(()) => made.next(),
            Err(_) => Some(CallRecord {
                fate: Fate::Unknown("it is not safe to make".into()),
                prompts: 0,
            }),
        };
        Ok(screened.into_iter().filter_map(record).collect())
    }

    /// Why the host did not load the plugin, once a call was made.
    pub async fn load_error(&self, plugin: &ListedPlugin) -> Result<Option<String>> {
        let installation = &self.server.installation;
        let log = installation.log();
        let about_it: String =
            log.split_inclusive('\n').filter(|line| line.contains(&plugin.spec)).collect();
        let (api, scratch) = (self.project.api()?, &installation.scratch);
        installation.driver().load_error(api, scratch, &about_it, plugin).await
    }
}
