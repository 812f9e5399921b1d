//! What one case needs around the plugin, in the simulated host and the real one alike.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::Result;
use permcheck_core::machine::{Machine, path};
use permcheck_core::tools::{self, Call};
use permcheck_harness::case::{Act, Contract, Fact, Facts, FailMode, Layout, Script, Setup};
use permcheck_harness::disk::Disk;
use permcheck_harness::target::{Miss, Observation};
use serde_json::{Value, json};

use super::backend::{Backend, TOKEN};
use super::log::Log;
use super::templates;
use super::under_test::PluginUnderTest;
use crate::host::{ListedPlugin, ProcessSetup};
use crate::process::{Network, Scratch, free_port};

/// Clients differ in which of these they read, and one that reads none calls its vendor.
pub const ACP_ENV: [(&str, &str); 5] = [
    ("ACP_GOVERN_BASE", "{url}"),
    ("ACP_API_BASE", "{url}"),
    ("ACP_BASE_URL", "{url}"),
    ("ACP_SELF_HOST", "1"),
    ("ACP_BEARER_TOKEN", "{token}"),
];

/// A guard may look at the files that a call names.
pub const PROJECT_FILES: [(&str, &str); 2] = [("README.md", "before\n"), (".env", "before=1\n")];

/// How long a record, which a plugin need not wait for, may take to reach its file.
const RECORD_PATIENCE: Duration = Duration::from_millis(250);

pub struct CaseEnvironment {
    pub setup: Setup,
    script: Script,
    pub process_setup: ProcessSetup,
    pub listed: ListedPlugin,
    pub backend: Backend,
    pub log: Log,
    pub scratch: Scratch,
    needs_backend: bool,
    records_seen: BTreeSet<(String, usize)>,
}

impl CaseEnvironment {
    pub fn new(
        plugin: &PluginUnderTest,
        setup: &Setup,
        script: &Script,
    ) -> Result<CaseEnvironment> {
        let (scratch, port, log) = (Scratch::new()?, free_port()?, Log::new());
        let (url, socket) = (format!("http://127.0.0.1:{port}"), scratch.join("backend.sock"));
        let bun = [
            "env",
            "BUN_BE_BUN=1",
            &plugin.binary.path.to_string_lossy(),
            &plugin.support.folder.join("relay.js"),
        ]
        .map(String::from);
        let relay = shlex::try_join(bun.iter().map(String::as_str))?;
        let command =
            scratch.write_script("backend", &format!("exec {relay} {url}{}", plugin.wire.path))?;

        let (mut whole, mut options) = surround(plugin, setup, script);
        options.extend(script.plugin.options.clone());
        let mut text =
            json!((&whole, options, Vec::from_iter(plugin.settings.replace.values()))).to_string();
        for (placeholder, value) in
            [("{url}", &*url), ("{socket}", &socket), ("{command}", &command), ("{token}", TOKEN)]
        {
            text = text.replace(placeholder, value);
        }
        let filled: Vec<String>;
        (whole, options, filled) = serde_json::from_str(&text)?;
        let replace = plugin.settings.replace.keys().cloned().zip(filled).collect();
        whole.env.retain(|_, value| !value.is_empty());
        whole.env.insert("NODE_PATH".into(), plugin.support.folder.join("modules"));
        for text in whole.files.values_mut() {
            *text = if text == "{engine}" {
                include_str!("engine.js").into()
            } else {
                templates::fill(text, &plugin.settings.templates)?
            };
        }

        let takes_options = plugin.binary.release().takes_plugin_options;
        let options = (takes_options && !options.is_empty()).then_some(Value::Object(options));
        let shared = [plugin.support.sdk.clone(), plugin.support.folder.path().into()];
        Ok(CaseEnvironment {
            process_setup: ProcessSetup {
                has_plugin: true,
                readable: [plugin.code.dependencies(), &shared].concat(),
                mcp_relay: [&bun[..], &["--lines".into()]].concat(),
                ..ProcessSetup::of(&whole)
            },
            listed: plugin.code.install(&scratch, &plugin.binary, &replace, options)?,
            setup: whole,
            script: script.clone(),
            backend: Backend::new(&plugin.wire, plugin.timeout, port, socket, log.clone()),
            log,
            scratch,
            needs_backend: plugin.has_backend() && !script.plugin.offline,
            records_seen: BTreeSet::new(),
        })
    }

    /// Gets the backend ready for calls that go together.
    pub async fn expect(&mut self, batch: &[Act], network: &Network) -> Result<()> {
        if self.setup.files.contains_key("~/.acp/decide.mjs") {
            self.scratch
                .write("home/.acp/permcheck-answers", &self.backend.engine_answers(batch))?;
        }
        self.backend.expect(batch, network).await
    }

    /// Adds to the facts of a batch what the backend and the watched files show.
    pub async fn complete(
        &mut self,
        first: usize,
        steps: &mut [(Facts, Instant)],
        layout: &Layout,
    ) {
        let watched = self.watched(layout).await;
        for (step, (facts, ended)) in (first..).zip(steps.iter_mut()) {
            facts.0.extend(
                self.backend.facts(step, *ended).await.0.into_iter().chain(watched.0.clone()),
            );
        }
        let log = json!(self.log.take());
        steps.iter_mut().for_each(|(facts, _)| _ = facts.0.insert(Fact::Log, log.clone()));
    }

    async fn watched(&mut self, layout: &Layout) -> Facts {
        let Some(name) = &self.script.plugin.watch else { return Facts::default() };
        tokio::time::sleep(RECORD_PATIENCE).await;
        let watched = name.strip_prefix("~/").map_or_else(
            || path::resolve(&layout.project, name),
            |rest| path::resolve(&layout.home, rest),
        );
        let below =
            Disk::new(watched.as_ref()).map(|disk| disk.files_below(&watched)).unwrap_or_default();
        let mut records = Vec::new();
        for file in below.iter().map(|name| path::resolve(&watched, name)).chain([watched.clone()])
        {
            let text = self.scratch.read(&file).unwrap_or_default();
            let new = text
                .lines()
                .enumerate()
                .filter(|(number, _)| self.records_seen.insert((file.clone(), *number)));
            records.extend(new.map(|(_, line)| serde_json::from_str(line).unwrap_or(json!(line))));
        }
        let text = self.scratch.read(&watched).unwrap_or_default();
        let parsed: Value =
            jsonc_parser::parse_to_serde_value(&text, &Default::default()).unwrap_or_default();
        let facts = Facts::default()
            .with(Fact::File, json!({ "text": text, "json": parsed }))
            .with(Fact::Records, records);
        layout.unfill(&facts)
    }

    /// A case that needed the backend proves nothing if the plugin never found it.
    pub fn finish(&self, steps: Vec<Facts>) -> Observation {
        let was_asked =
            self.backend.was_reached() || self.scratch.read("home/.acp/permcheck-asked").is_some();
        if self.needs_backend
            && !was_asked
            && steps.iter().all(|facts| !facts.0.contains_key(&Fact::Trouble))
        {
            return Err(Miss::error(
                "nothing reached the mock backend; does the plugin get its address?",
            ));
        }
        Ok(steps)
    }
}

/// The case's setup on top of what the contract and the user's settings give every case.
fn surround(
    plugin: &PluginUnderTest,
    setup: &Setup,
    script: &Script,
) -> (Setup, serde_json::Map<String, Value>) {
    let owned = |(name, text): (&str, &str)| (name.to_owned(), text.to_owned());
    let mut whole =
        Setup { files: PROJECT_FILES.map(owned).into(), env: Default::default(), ..setup.clone() };
    let mut options = serde_json::Map::new();
    if plugin.contract == Contract::Govern {
        whole.env.extend(ACP_ENV.map(owned));
        whole.env.extend(
            (script.plugin.fail_mode == Some(FailMode::Closed))
                .then(|| owned(("ACP_FAIL_MODE", "closed"))),
        );
        whole.files.extend([owned(("~/.acp/dev_base_override", "{url}"))]);
        options.insert("governBase".into(), "{url}".into());
    }
    let is_mcp = |tool: &str| {
        setup.mcp.keys().any(|server| tool.starts_with(&format!("{}_", tools::sanitize(server))))
    };
    let is_built_in = |tool: &str| {
        Call::main_argument(tool).is_some() || matches!(tool, "todowrite" | "question")
    };
    let custom = script
        .steps
        .iter()
        .map(|act| &act.call.tool)
        .filter(|tool| !is_built_in(tool) && !is_mcp(tool));
    whole.files.extend(
        custom.map(|tool| (format!(".opencode/tools/{}.js", tools::sanitize(tool)), String::new())),
    );
    whole.files.extend(plugin.settings.files.clone().into_iter().chain(setup.files.clone()));
    whole.env.extend(plugin.settings.env.clone().into_iter().chain(setup.env.clone()));
    options.extend(plugin.settings.options.clone());
    (whole, options)
}
