//! What every case knows of the plugin and of the host that it is checked in.

use std::cell::OnceCell;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, ensure};
use permcheck_core::tools::Call;
use permcheck_core::{Deviation, Profile};
use permcheck_harness::case::{Act, Contract, Fact, HookOrder, Script, Setup};
use permcheck_harness::target::Observation;
use tokio::sync::Semaphore;

use super::code::PluginCode;
use super::support::Support;
use super::{hooks, real, simulated, v2_hooks, warnings};
use crate::block_on;
use crate::health::Health;
use crate::host::Binary;
use crate::settings::Settings;
use crate::wire::Wire;

pub struct PluginUnderTest {
    pub code: Rc<PluginCode>,
    pub support: Support,
    pub listed_module: String,
    pub binary: Binary,
    pub settings: Settings,
    pub contract: Contract,
    pub wire: Wire,
    /// How long the plugin says that it waits for its backend.
    pub timeout: Duration,
    pub health: Health,
    /// Set once loading has failed in a way that no case can change.
    pub load_failure: OnceCell<String>,
    pub starts: Semaphore,
    pub real_hosts: Semaphore,
}

impl PluginUnderTest {
    pub fn new(
        code: Rc<PluginCode>,
        binary: Binary,
        contract: Contract,
        settings: &Settings,
    ) -> Result<PluginUnderTest> {
        let cores = std::thread::available_parallelism().map_or(2, usize::from);
        ensure!(
            contract == Contract::Guard || !binary.is_v2(),
            "the {contract} contract is for OpenCode V1"
        );
        let support = Support::new(binary.is_v2())?;
        Ok(PluginUnderTest {
            listed_module: code.listed_module(&support.folder)?,
            support,
            code,
            binary,
            settings: settings.clone(),
            contract,
            wire: settings.wire("acp")?,
            timeout: settings.timeout(Duration::from_secs(2))?,
            health: Health::default(),
            load_failure: OnceCell::new(),
            starts: Semaphore::new(cores),
            real_hosts: Semaphore::new(cores.min(4)),
        })
    }

    pub fn has_backend(&self) -> bool {
        matches!(self.contract, Contract::Govern | Contract::Backend)
    }

    pub fn fires_permission_ask(&self) -> bool {
        self.binary.version.starts_with("1.0.")
    }

    pub async fn simulate(&self, setup: &Setup, script: &Script) -> Observation {
        let mut steps = simulated::observe(self, setup, script).await?;
        if script.plugin.warns {
            warnings::add(self, setup, script, &mut steps).await;
        }
        Ok(steps)
    }

    pub fn in_host_words(&self, call: &Call) -> Call {
        call.in_dialect(self.binary.profile().0.dialect()).into_owned()
    }

    pub fn localize(&self, script: &Script) -> Script {
        let steps = script
            .steps
            .iter()
            .map(|act| Act { call: self.in_host_words(&act.call), ..act.clone() });
        Script { steps: steps.collect(), ..script.clone() }
    }

    /// Whether each of `acts` is stopped, where that can be seen.
    pub fn try_out(&self, acts: impl Iterator<Item = Act>, is_real: bool) -> Vec<Option<bool>> {
        let (setup, script) =
            (Setup::default(), Script { steps: acts.collect(), ..Script::default() });
        let steps = if is_real {
            block_on(real::observe(self, &setup, &script))
        } else {
            block_on(self.simulate(&setup, &script))
        };
        steps
            .unwrap_or_default()
            .iter()
            .map(|facts| Some(*facts.0.get(&Fact::Ran)? == false))
            .collect()
    }

    pub fn profile(&self, order: HookOrder) -> Profile {
        let profile = self.binary.profile().0;
        if self.binary.is_v2() {
            return profile;
        }
        let order = if order == HookOrder::Released && self.fires_permission_ask() {
            HookOrder::BeforeFirst
        } else {
            order
        };
        profile
            .with(Deviation::PermissionAskDead, order == HookOrder::Released)
            .with(Deviation::BeforeHookFirst, order != HookOrder::AskFirst)
    }

    pub fn fires(&self, hook: &str) -> bool {
        match self.binary.is_v2() {
            true => v2_hooks::LIVE_HOOKS.contains(&hook) || hook.starts_with("session."),
            false => {
                hooks::LIVE_HOOKS.contains(&hook)
                    || hook == "permission.ask" && self.fires_permission_ask()
            }
        }
    }

    /// Long enough for a hook that waits out its backend twice.
    pub fn hook_limit(&self) -> Duration {
        self.timeout * 2 + Duration::from_secs(2)
    }
}
