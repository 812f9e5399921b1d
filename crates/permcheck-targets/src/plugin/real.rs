//! Plays a case against a plugin inside the real host.

use std::time::Instant;

use anyhow::Result;
use permcheck_core::Effect;
use permcheck_core::tools::Call;
use permcheck_harness::case::{Act, Fact, Facts, HookOrder, Script, Setup};
use permcheck_harness::target::{Miss, Observation};

use super::PluginUnderTest;
use super::environment::{CaseEnvironment, is_same_call};
use crate::host::{CallReport, HostWithPlugin};

/// Why the real host cannot play `script`, if it cannot.
fn obstacle(plugin: &PluginUnderTest, script: &Script) -> Option<String> {
    let version = &plugin.binary.version;
    match script.plugin.order {
        HookOrder::AskFirst => {
            Some("no release fires `permission.ask` before `tool.execute.before`".into())
        }
        HookOrder::BeforeFirst if !plugin.fires_permission_ask() => {
            Some(format!("OpenCode {version} never fires `permission.ask`"))
        }
        _ if script.plugin.inspect || script.plugin.warns => {
            Some("only the simulated host can look this closely at a plugin".into())
        }
        _ if script
            .steps
            .iter()
            .any(|act| act.call_id.is_some() || act.backend.output.is_some()) =>
        {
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
    let (mut environment, installation) = CaseEnvironment::new(plugin, setup, script)?;
    let mut visit = HostWithPlugin::start(installation, &environment.setup).await?;
    let (layout, network) = (visit.layout().clone(), visit.network().clone());
    let script = plugin.localize(&layout.fill(script));
    let mut visitor = visit.visitor();
    let played = async {
        let mut steps = Vec::new();
        for batch in script.steps.chunk_by(|_, next| next.together) {
            environment.expect(batch, &network).await?;
            batch.iter().for_each(|act| {
                environment.log.note(format_args!("the model calls {} in the real host", act.call))
            });
            let landings = visitor.play(batch).await?.into_iter().zip(batch);
            let mut played = match landings
                .map(|(landing, act)| Ok((facts(landing, act)?, Instant::now())))
                .collect::<Result<Vec<_>, Miss>>()
            {
                Ok(played) => played,
                Err(miss) => return Ok(Err(miss)),
            };
            environment.complete(steps.len(), &mut played, &layout).await;
            steps.extend(played.into_iter().map(|(facts, _)| facts));
        }
        anyhow::Ok(Ok(steps))
    };
    let steps = match played.await {
        Ok(steps) => steps,
        Err(error) => return Err(visit.blame(error).await.context("in the real host")),
    };
    let error = visit
        .load_error()
        .map(|cause| format!("the real host says: {cause}; tools then run unguarded"));
    Ok(match (error, steps) {
        (Some(error), _) if !script.plugin.loading => {
            Err(Miss::Error(format!("the plugin did not load: {error}")))
        }
        (error, steps) => steps.and_then(|steps| {
            let steps = steps
                .into_iter()
                .map(|facts| facts.with(Fact::LoadError, error.as_deref().unwrap_or_default()))
                .collect();
            if error.is_some() { Ok(steps) } else { environment.finish(steps) }
        }),
    })
}

fn facts(landing: CallReport, act: &Act) -> Result<Facts, Miss> {
    let is_complete = Call::main_argument(&act.call.tool).is_none() || act.call.value().is_some();
    // V2 has hooks after the before-hook, and their errors are in the plugin's own words.
    let was_stopped_late =
        act.call.tool == "shell" || landing.status.as_ref().is_some_and(|status| status == "deny");
    let mut facts = match (landing.facts, &landing.args) {
        // Every hook let it pass, and then the tool had a complaint of its own.
        (Err(Miss::Error(_)), Some(_)) => {
            Facts::default().with(Fact::Ran, is_complete && !was_stopped_late)
        }
        (facts, _) => facts?,
    };
    if landing.args.is_some_and(|args| !is_same_call(&act.call, &args)) {
        facts = facts.with(Fact::Effect, Effect::Deny).with(Fact::Ran, false);
    }
    let facts = facts.with(Fact::Thrown, landing.thrown.unwrap_or_default());
    Ok(facts.with(Fact::Status, landing.status.unwrap_or("unfired".into())))
}
