//! Plays a case against a plugin inside the real host.

use std::time::Instant;

use anyhow::Result;
use permcheck_harness::case::{Fact, Facts, HookOrder, Script, Setup};
use permcheck_harness::target::{Miss, Observation};

use super::environment::CaseEnvironment;
use super::under_test::{PluginUnderTest, unloaded};
use crate::host::HostWithPlugin;

/// Why the real host cannot play `script`, if it cannot.
pub fn obstacle(plugin: &PluginUnderTest, script: &Script) -> Option<String> {
    let chooses_id_or_output =
        script.steps.iter().any(|act| act.call_id.is_some() || act.backend.output.is_some());
    match script.plugin.order {
        HookOrder::AskFirst => {
            Some("no release fires `permission.ask` before `tool.execute.before`".into())
        }
        HookOrder::BeforeFirst if !plugin.binary.release().fires_permission_ask => {
            Some(format!("OpenCode {} never fires `permission.ask`", plugin.binary.version))
        }
        _ if script.plugin.inspect || script.plugin.warns => {
            Some("only the simulated host can look this closely at a plugin".into())
        }
        _ if chooses_id_or_output => {
            Some("in the real host a case cannot choose a call's id or output".into())
        }
        _ => None,
    }
}

pub async fn observe(plugin: &PluginUnderTest, setup: &Setup, script: &Script) -> Observation {
    if let Some(obstacle) = obstacle(plugin, script) {
        return Err(Miss::Unsupported(obstacle));
    }
    plugin.health.check()?;
    let _running = plugin.real_hosts.acquire().await.map_err(Miss::error)?;
    plugin.health.note(play(plugin, setup, script).await)?
}

async fn play(plugin: &PluginUnderTest, setup: &Setup, script: &Script) -> Result<Observation> {
    let is_plain_start = *setup == Setup::default() && script.plugin.options.is_empty();
    let mut environment = CaseEnvironment::new(plugin, setup, script)?;
    let CaseEnvironment { process_setup, scratch, setup, listed, .. } = &environment;
    let mut host = HostWithPlugin::start(
        &plugin.binary,
        process_setup.clone(),
        scratch.clone(),
        setup,
        listed.clone(),
    )
    .await?;
    let script = plugin.in_host_words(script);
    if let Err(miss) = host.screen(&script.steps) {
        return Ok(Err(miss));
    }
    let played = async {
        let steps = make_calls(plugin, &mut host, &mut environment, &script).await?;
        anyhow::Ok((steps, host.load_error().await?))
    };
    match played.await {
        Ok((steps, None)) => {
            plugin.loads_in_real_host.set(true);
            Ok(environment.finish(steps))
        }
        Ok((_, Some(cause))) => {
            let cause = format!("in the real host: {cause}");
            if is_plain_start {
                plugin.load_failure.borrow_mut().get_or_insert(cause.clone());
            }
            Ok(unloaded(&cause, &script))
        }
        Err(error) => Err(host.blame(error).await.context("in the real host")),
    }
}

async fn make_calls(
    plugin: &PluginUnderTest,
    host: &mut HostWithPlugin,
    environment: &mut CaseEnvironment,
    script: &Script,
) -> Result<Vec<Facts>> {
    let controls = host.controls(&script.steps).await?;
    let (layout, network) = (host.layout().clone(), host.network().clone());
    let (mut caller, mut steps) = (host.caller(plugin.prompt_patience()), Vec::new());
    for batch in script.steps.chunk_by(|_, next| next.together) {
        environment.expect(&layout.fill(&batch.to_vec()), &network).await?;
        for act in batch {
            environment.log.note(format_args!("the model calls {} in the real host", act.call));
        }
        let played = caller.play(batch, &controls[steps.len()..]).await?.into_iter();
        let mut played = Vec::from_iter(played.map(|facts| (facts, Instant::now())));
        environment.complete(steps.len(), &mut played, &layout).await;
        steps.extend(played.into_iter().map(|(facts, _)| facts.with(Fact::LoadError, "")));
    }
    Ok(steps)
}
