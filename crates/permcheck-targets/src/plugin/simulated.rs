//! Plays a case against a plugin in the bridge, with core's session model as the host.

use std::cell::RefCell;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use permcheck_core::config::Policy;
use permcheck_core::machine::{Snapshot, Workspace};
use permcheck_core::session::Instance;
use permcheck_core::{Effect, Profile};
use permcheck_harness::case::{Act, Contract, Fact, Facts, Layout, Script, Setup};
use permcheck_harness::reference;
use permcheck_harness::target::{Miss, Observation};
use serde::Deserialize;
use serde_json::{Value, json};

use super::PluginUnderTest;
use super::bridge::Bridge;
use super::environment::CaseEnvironment;
use super::hooks::{NoDelegation, SimulatedHost};
use super::sdk_server::{self, State};
use crate::health::Timeout;
use crate::process::free_port;
use crate::{Task, http};

const LOAD_LIMIT: Duration = Duration::from_secs(15);

#[derive(Default, Deserialize)]
struct Loaded {
    error: Option<String>,
    hooks: Vec<String>,
    /// The config as the plugin's `config` hook left it.
    config: Value,
}

pub async fn observe(plugin: &PluginUnderTest, setup: &Setup, script: &Script) -> Observation {
    plugin.health.check()?;
    play(plugin, setup, script).await.map_err(Miss::error)?
}

async fn play(plugin: &PluginUnderTest, setup: &Setup, script: &Script) -> Result<Observation> {
    if let Some(cause) = plugin.load_failure.get() {
        return Ok(unloaded(cause, script));
    }
    // Starting is what costs CPU. Bounding it keeps the plugins that are being timed unstarved.
    let starting = plugin.starts.acquire().await?;
    let (mut environment, installation) = CaseEnvironment::new(plugin, setup, script)?;
    let layout = installation.add_project(&environment.setup)?;
    let (script, machine) =
        (plugin.localize(&layout.fill(script)), layout.snapshot(&environment.setup));
    let bridge = Bridge::start(plugin, &installation, &machine.directory, &environment.log).await?;
    environment.backend.listen(&bridge.network)?;
    let state = Arc::new(Mutex::new(State::default()));
    let (loaded, _server) = load(plugin, &bridge, &environment, &layout, &machine, &state).await?;
    drop(starting);
    if let Some(cause) = loaded.error.as_ref().filter(|_| loaded.hooks.is_empty()) {
        if plugin.contract == Contract::Guard {
            let _ = plugin.load_failure.set(cause.clone());
        }
        return Ok(unloaded(cause, &script));
    }

    let profile = plugin.profile(script.plugin.order);
    if script.plugin.confirm {
        control(&machine, &script, profile)?;
    }
    let machine =
        if plugin.binary.is_v2() { machine } else { with_config(machine, &layout, &loaded.config) };
    let workspace = Workspace::new(&machine);
    let policy = Policy::load(&workspace, profile)?;
    let host = SimulatedHost {
        plugin,
        bridge: &bridge,
        hooks: &loaded.hooks,
        state: &state,
        log: environment.log.clone(),
        root: environment.root.clone(),
        directory: &machine.directory,
        inspects: script.plugin.inspect,
        instance: RefCell::new(Instance::new(&workspace, &policy)),
    };
    let of_plugin =
        Facts::default().with(Fact::LoadError, loaded.error.as_deref().unwrap_or_default()).with(
            Fact::LiveHooks,
            loaded.hooks.iter().filter(|hook| plugin.fires(hook)).collect::<Vec<_>>(),
        );

    let mut steps = Vec::new();
    for batch in script.steps.chunk_by(|_, next| next.together) {
        environment.expect(batch, &bridge.network).await?;
        let played = async {
            let play = async |(position, act): (usize, &Act)| {
                // Calls of other sessions overlap with it, but are not in its message.
                let together = batch[..position].iter().any(|sent| sent.session == act.session);
                host.play(steps.len() + position, &Act { together, ..act.clone() }).await
            };
            let mut played = try_join_all(batch.iter().enumerate().map(play)).await?;
            let printed = json!(bridge.settle(plugin.hook_limit()).await?.join("\n"));
            for (facts, _) in &mut played {
                facts.0.extend(
                    of_plugin.0.clone().into_iter().chain([(Fact::Printed, printed.clone())]),
                );
            }
            anyhow::Ok(played)
        };
        let (mut played, trouble) = match played.await {
            Ok(played) => (played, None),
            Err(cause) if cause.is::<NoDelegation>() => {
                return Ok(Err(Miss::Unsupported(cause.to_string())));
            }
            Err(trouble) => (
                vec![
                    (Facts::default().with(Fact::Trouble, format!("{trouble:#}")), Instant::now());
                    batch.len()
                ],
                Some(trouble),
            ),
        };
        environment.complete(steps.len(), &mut played, &layout).await;
        steps.extend(played.into_iter().map(|(facts, _)| layout.unfill(&facts)));
        if let Some(trouble) = trouble {
            let _ = plugin.health.note(if trouble.is::<Timeout>() { Err(trouble) } else { Ok(()) });
            steps.resize(script.steps.len(), Facts::default());
            return Ok(Ok(steps));
        }
    }
    let _ = plugin.health.note(Ok(()));
    Ok(environment.finish(steps))
}

async fn load(
    plugin: &PluginUnderTest,
    bridge: &Bridge,
    environment: &CaseEnvironment,
    layout: &Layout,
    machine: &Snapshot,
    state: &Arc<Mutex<State>>,
) -> Result<(Loaded, Task)> {
    let text = ["jsonc", "json"].iter().find_map(|extension| {
        machine.files.get(&format!("{}/opencode.{extension}", layout.project))
    });
    let config: Value =
        jsonc_parser::parse_to_serde_value(text.map_or("{}", String::as_str), &Default::default())?;
    state.lock().unwrap().config = config.clone();
    let (port, state, shared) = (free_port()?, state.clone(), bridge.shared.clone());
    let server = http::serve(bridge.network.listen(port)?, move |request| {
        std::future::ready(Ok(sdk_server::answer(&request, &state, &shared)))
    });
    let request = json!({
        "entry": plugin.code.entry,
        "needsId": !plugin.code.is_from_npm,
        "sdk": plugin.support.folder.join("modules/@opencode-ai/sdk/client/index.js"),
        "serverUrl": format!("http://127.0.0.1:{port}"),
        "directory": machine.directory,
        "worktree": layout.project,
        "modules": plugin.support.sdk,
        "options": layout.fill(&environment.options),
        "config": config,
    });
    let loaded = bridge
        .ask(
            if plugin.binary.is_v2() { "loadV2" } else { "load" },
            request,
            "while loading",
            LOAD_LIMIT,
        )
        .await
        .unwrap_or_else(|trouble| {
            let error = format!("{trouble:#}");
            if trouble.is::<Timeout>() {
                let _ = plugin.load_failure.set(error.clone());
            }
            Loaded { error: Some(error), ..Loaded::default() }
        });
    Ok((loaded, server))
}

/// Only a case about loading has a verdict on a plugin that did not load.
fn unloaded(cause: &str, script: &Script) -> Observation {
    let cause = format!("{}; tools then run unguarded", crate::excerpt(cause));
    if !script.plugin.loading {
        return Err(Miss::Error(format!("the plugin did not load: {cause}")));
    }
    Ok(vec![
        Facts::default().with(Fact::LoadError, cause).with(Fact::LiveHooks, json!([]));
        script.steps.len()
    ])
}

/// A call that the host would deny by itself says nothing about the plugin.
fn control(machine: &Snapshot, script: &Script, profile: Profile) -> Result<()> {
    let workspace = Workspace::new(machine);
    let policy = Policy::load(&workspace, profile)?;
    for act in &script.steps {
        let alone = Script { steps: vec![act.clone()], ..Script::default() };
        let outcomes = reference::play(&workspace, &policy, &alone)
            .with_context(|| format!("without the plugin, {} does not run either", act.call))?;
        ensure!(
            outcomes[0].effect != Effect::Deny,
            "without the plugin, the host itself denies {}",
            act.call
        );
    }
    Ok(())
}

/// The machine, with the rules and agents of `config` in place of those of the project's file.
fn with_config(mut machine: Snapshot, layout: &Layout, config: &Value) -> Snapshot {
    let rules_of = |owner: &Value| -> Value {
        let keys = ["permission", "tools", "default_agent", "mode", "hidden", "disable"];
        let entries = keys.into_iter().filter_map(|key| Some((key, owner.get(key)?.clone())));
        entries.filter(|(_, value)| !value.is_null()).collect()
    };
    let mut rules = rules_of(config);
    let agents = config["agent"].as_object().into_iter().flatten();
    rules["agent"] = agents.map(|(name, agent)| (name.clone(), rules_of(agent))).collect();
    machine.files.remove(&format!("{}/opencode.jsonc", layout.project));
    machine.files.insert(format!("{}/opencode.json", layout.project), rules.to_string());
    machine
}
