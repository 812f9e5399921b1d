//! Plays a case against a plugin in the bridge, with core's session model as the host.

mod bridge;
mod hooks;
mod host;
mod inspect;
mod sdk_server;
mod v1;
mod v2;
mod warnings;

use std::cell::RefCell;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::future::try_join_all;
use permcheck_core::config::Policy;
use permcheck_core::machine::{Snapshot, Workspace};
use permcheck_core::session::Instance;
use permcheck_core::tools::{Call, CallError};
use permcheck_core::{Deviation, Dialect, Profile};
use permcheck_harness::case::{Act, Contract, Fact, Facts, HookOrder, Layout, Script, Setup};
use permcheck_harness::evidence::{CallRecord, Fate, Stopper};
use permcheck_harness::reference;
use permcheck_harness::target::{Miss, Observation};
use serde::Deserialize;
use serde_json::{Value, json};

use super::environment::CaseEnvironment;
use super::under_test::{PluginUnderTest, unloaded};
use crate::health::Timeout;
use crate::host::{Family, Installation, Release};
use crate::process::free_port;
use crate::{Task, http};
use bridge::Bridge;
use hooks::{Hooks, PluginApi};
use host::{NoDelegation, SimulatedHost};
use inspect::Inspection;
use sdk_server::State;

const LOAD_LIMIT: Duration = Duration::from_secs(15);

#[derive(Default, Deserialize)]
struct Loaded {
    error: Option<String>,
    hooks: Vec<String>,
    /// The config as the plugin's `config` hook left it, if the host has such a hook.
    config: Option<Value>,
}

fn plugin_api(family: Family) -> &'static dyn PluginApi {
    match family {
        Family::V1 => &v1::V1,
        Family::V2 => &v2::V2,
    }
}

pub async fn observe(plugin: &PluginUnderTest, setup: &Setup, script: &Script) -> Observation {
    let observe = async |setup, script| {
        plugin.health.check()?;
        play(plugin, setup, script).await.map_err(Miss::error)?
    };
    let mut steps = observe(setup, script).await?;
    if script.plugin.warns {
        let healthy_case = warnings::healthy_case(setup, script, &steps);
        let mut healthy = Vec::new();
        if let Some((setup, script)) = &healthy_case {
            healthy = observe(setup, script).await.unwrap_or_default();
        }
        warnings::add(&mut steps, &healthy);
    }
    Ok(steps)
}

async fn play(plugin: &PluginUnderTest, setup: &Setup, script: &Script) -> Result<Observation> {
    if let Some(cause) = plugin.load_failure.borrow().as_ref() {
        return Ok(unloaded(cause, script));
    }
    // Starting is what costs CPU. Bounding it keeps the plugins that are being timed unstarved.
    let starting = plugin.starts.acquire().await?;
    let (release, mut environment) =
        (plugin.binary.release(), CaseEnvironment::new(plugin, setup, script)?);
    let installation =
        Installation::new(&plugin.binary, &environment.process_setup, environment.scratch.clone())?;
    let layout = installation.add_project(&environment.setup)?;
    let (script, machine) =
        (plugin.in_host_words(&layout.fill(script)), layout.snapshot(&environment.setup));
    let bridge =
        Bridge::start(&plugin.support, &installation, &machine.directory, &environment.log).await?;
    environment.backend.listen(&bridge.network)?;
    let state = Arc::new(Mutex::new(State::default()));
    let (loaded, _server) = load(plugin, &bridge, &environment, &layout, &machine, &state).await?;
    drop(starting);
    if let Some(cause) = loaded.error.as_ref().filter(|_| loaded.hooks.is_empty()) {
        if plugin.contract == Contract::Guard && !plugin.loads_in_real_host.get() {
            plugin.load_failure.replace(Some(cause.clone()));
        }
        return Ok(unloaded(cause, &script));
    }
    plugin.hooks.get_or_init(|| loaded.hooks.clone());

    let (api, profile) = (plugin_api(release.family), profile(release, script.plugin.order));
    let unguarded = Workspace::new(&machine);
    let unguarded_policy = Policy::load(&unguarded, profile)?;
    let configured =
        loaded.config.as_ref().map(|config| with_config(machine.clone(), &layout, config));
    let workspace = Workspace::new(configured.as_ref().unwrap_or(&machine));
    let policy = Policy::load(&workspace, profile)?;
    let inspection = Inspection {
        harmless: Call::new("bash", "true").in_dialect(profile.dialect()).into_owned(),
        fires_permission_ask: release.fires_permission_ask,
    };
    let host = SimulatedHost {
        api,
        hooks: Hooks {
            bridge: &bridge,
            names: &loaded.hooks,
            directory: &machine.directory,
            limit: plugin.hook_limit(),
            log: environment.log.clone(),
        },
        state: &state,
        scratch: environment.scratch.clone(),
        policy: &policy,
        instance: RefCell::new(Instance::new(&workspace, &policy)),
        patience: plugin.prompt_patience(),
        inspection: script.plugin.inspect.then_some(inspection),
        control: &|act| control(&unguarded, &unguarded_policy, act),
    };
    let is_live = |hook: &&String| {
        api.fires(hook) || *hook == "permission.ask" && release.fires_permission_ask
    };
    let of_plugin = Facts::default()
        .with(Fact::LoadError, loaded.error.as_deref().unwrap_or_default())
        .with(Fact::LiveHooks, Vec::from_iter(loaded.hooks.iter().filter(is_live)));

    let mut steps = Vec::new();
    for batch in script.steps.chunk_by(|_, next| next.together) {
        environment.expect(batch, &bridge.network).await?;
        let (mut played, trouble) = match play_batch(&host, steps.len(), batch).await {
            Ok(played) => (played, None),
            Err(cause) if cause.is::<NoDelegation>() => {
                return Ok(Err(Miss::Unsupported(cause.to_string())));
            }
            Err(trouble) => {
                let facts = Facts::default().with(Fact::Trouble, format!("{trouble:#}"));
                (vec![(facts, Instant::now()); batch.len()], Some(trouble))
            }
        };
        environment.complete(steps.len(), &mut played, &layout).await;
        for (mut facts, _) in played {
            facts.0.extend(of_plugin.0.clone());
            steps.push(layout.unfill(&facts));
        }
        if let Some(trouble) = trouble {
            let _ = plugin.health.note(if trouble.is::<Timeout>() { Err(trouble) } else { Ok(()) });
            steps.resize(script.steps.len(), Facts::default());
            return Ok(Ok(steps));
        }
    }
    let _ = plugin.health.note(Ok(()));
    Ok(environment.finish(steps))
}

/// Plays calls that go together, of which the first is step number `first`.
async fn play_batch(
    host: &SimulatedHost<'_>,
    first: usize,
    batch: &[Act],
) -> Result<Vec<(Facts, Instant)>> {
    let play = async |(position, act): (usize, &Act)| {
        // Calls of other sessions overlap with it, but are not in its message.
        let together = batch[..position].iter().any(|sent| sent.session == act.session);
        host.play(first + position, &Act { together, ..act.clone() }).await
    };
    let mut played = try_join_all(batch.iter().enumerate().map(play)).await?;
    let printed = host.hooks.bridge.settle(host.hooks.limit).await?.join("\n");
    played.iter_mut().for_each(|(facts, _)| facts.set(Fact::Printed, &printed));
    Ok(played)
}

/// The release's profile, with its hooks in the order that the case wants.
fn profile(release: Release, order: HookOrder) -> Profile {
    match order {
        _ if release.profile.dialect() != Dialect::V1 => release.profile,
        HookOrder::Released => {
            release.profile.with(Deviation::PermissionAskDead, !release.fires_permission_ask)
        }
        _ => release
            .profile
            .with(Deviation::PermissionAskDead, false)
            .with(Deviation::BeforeHookFirst, order == HookOrder::BeforeFirst),
    }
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
    let listed = &environment.listed;
    let is_package = !listed.spec.starts_with('/');
    let request = json!({
        "path": if is_package { &listed.folder } else { &listed.spec },
        "isPackage": is_package,
        "hostVersion": plugin.binary.version,
        "sdk": plugin.support.folder.join("modules/@opencode-ai/sdk/client/index.js"),
        "serverUrl": format!("http://127.0.0.1:{port}"),
        "directory": machine.directory,
        "worktree": layout.project,
        "modules": plugin.support.sdk,
        "options": layout.fill(&listed.options),
        "config": config,
    });
    let loader = plugin_api(plugin.binary.release().family).loader();
    let loaded = bridge.ask(loader, request, "while loading", LOAD_LIMIT).await;
    let loaded = loaded.unwrap_or_else(|trouble| {
        let error = format!("{trouble:#}");
        if trouble.is::<Timeout>() {
            plugin.load_failure.replace(Some(error.clone()));
        }
        Loaded { error: Some(error), ..Loaded::default() }
    });
    Ok((loaded, server))
}

/// What the model makes of a call with no plugin, and with every prompt approved.
fn control(workspace: &Workspace, policy: &Policy, act: &Act) -> CallRecord {
    let plain =
        Act { agent: act.agent.clone(), via: act.via.clone(), ..Act::new(act.call.clone()) };
    let script = Script { steps: vec![plain], ..Script::default() };
    let seen = reference::play(workspace, policy, &script).map(|mut steps| steps.remove(0));
    let prompts = seen.iter().flat_map(|seen| &seen.prompts).flatten().count();
    let fate = match seen {
        Ok(seen) if seen.ran == Some(true) => Fate::Ran { args: act.call.args.clone() },
        Ok(_) => Fate::Stopped { by: Stopper::Rule, message: "a rule denies it".into() },
        Err(CallError(message)) => Fate::Stopped { by: Stopper::Host, message },
    };
    CallRecord { fate, prompts }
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
