//! What has to be known of a plugin before its cases can be chosen.

use std::time::Duration;

use permcheck_core::tools::Call;
use permcheck_harness::case::{
    Act, Answer, Backend, Contract, Examples, FailMode, Hosting, Script, Setup,
};
use permcheck_harness::evidence::Conclusion;
use permcheck_harness::guard;
use permcheck_harness::target::Overlap;

use super::under_test::PluginUnderTest;
use super::{confirm, real, simulation};
use crate::settings::Realism;
use crate::{block_on, stock};

const ASKS_ABOUT_BASH: &str = r#"{ "permission": { "bash": "ask" } }"#;

#[derive(Default)]
pub struct Learned {
    pub examples: Examples,
    pub fail_mode: Option<FailMode>,
    pub notes: Vec<String>,
}

/// This may move all of the plugin's cases to the real host.
pub fn learn(plugin: &mut PluginUnderTest) -> Learned {
    match plugin.contract {
        Contract::Guard => learn_guard(plugin),
        Contract::Backend => {
            // Even with a declared mode, this shows which hooks it has.
            let observed = observed_fail_mode(plugin);
            let (mode, how) = match plugin.settings.fail_mode {
                Some(declared) => (declared, "as declared"),
                None => (observed, "as observed when its backend answered with status 500"),
            };
            let notes = vec![format!("fail mode: {mode}, {how}")];
            Learned { fail_mode: Some(mode), notes, ..Learned::default() }
        }
        _ => Learned::default(),
    }
}

/// A guard that works by means which are not simulated goes to the real host.
fn learn_guard(plugin: &mut PluginUnderTest) -> Learned {
    let discover = |plugin: &PluginUnderTest, realism| {
        stock::discover(&plugin.settings.denies, &plugin.settings.allows, |calls| {
            try_out(plugin, guard::independent_steps(calls, Overlap::ShellCalls), realism)
        })
    };
    let works =
        |found: &stock::Discovery| !found.misses_a_denial && !found.examples.denies.is_empty();
    let mut found = discover(plugin, Realism::None);
    if !works(&found)
        && plugin.prompt_patience() > Duration::ZERO
        && plugin.settings.files.is_empty()
    {
        // It hears of prompts, and may work by answering them. By default there are none.
        plugin.settings.files.insert("opencode.json".into(), ASKS_ABOUT_BASH.into());
        match Some(discover(plugin, Realism::None)).filter(works) {
            Some(prompted) => {
                found = prompted;
                found.notes.push(format!(
                    "it only answers prompts, so it was tried under {ASKS_ABOUT_BASH}"
                ));
            }
            None => plugin.settings.files.clear(),
        }
    }
    if !works(&found) && plugin.settings.realism != Realism::None {
        let failure = plugin.load_failure.take();
        if failure.is_some() && !block_on(is_loaded_by_real_host(plugin)) {
            // The simulated host knows more of the cause.
            plugin.load_failure.replace(failure);
        } else if let Some(real) =
            Some(discover(plugin, Realism::All)).filter(|real| works(real) || failure.is_some())
        {
            plugin.load_failure.take();
            found = real;
            found.notes.push("it needs something that the simulated host lacks".into());
            plugin.settings.realism = Realism::All;
        }
    }
    Learned { examples: found.examples, notes: found.notes, fail_mode: None }
}

pub async fn is_loaded_by_real_host(plugin: &PluginUnderTest) -> bool {
    let script = Script {
        steps: vec![Act::new(Call::new("bash", "true"))],
        plugin: Hosting { loading: true, offline: true, ..Hosting::default() },
        ..Script::default()
    };
    let steps = real::observe(plugin, &Setup::default(), &script).await;
    steps.is_ok_and(|steps| !steps.iter().any(confirm::is_unloaded))
}

fn observed_fail_mode(plugin: &PluginUnderTest) -> FailMode {
    let backend = Backend { answers: Answer::Status500, ..Backend::default() };
    let act = Act { backend, ..Act::new(Call::new("bash", "make")) };
    if try_out(plugin, vec![act], Realism::None)[0].is_stop() {
        FailMode::Closed
    } else {
        FailMode::Open
    }
}

fn try_out(plugin: &PluginUnderTest, steps: Vec<Act>, realism: Realism) -> Vec<Conclusion> {
    let (setup, script) = (Setup::default(), Script { steps, ..Script::default() });
    let observation = match realism {
        Realism::All => block_on(confirm::in_real_host(plugin, &setup, &script)),
        _ => block_on(simulation::observe(plugin, &setup, &script)),
    };
    stock::conclusions(script, observation)
}
