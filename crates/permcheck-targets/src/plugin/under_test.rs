//! What every case knows of the plugin and of the host that it is checked in.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, ensure};
use permcheck_core::Dialect;
use permcheck_harness::case::{Contract, Fact, Facts, Script};
use permcheck_harness::target::{Miss, Observation};
use serde_json::json;
use tokio::sync::Semaphore;

use super::code::PluginCode;
use super::support::Support;
use crate::excerpt;
use crate::health::Health;
use crate::host::Binary;
use crate::process::{Isolation, shares_loopback};
use crate::settings::Settings;
use crate::wire::Wire;

pub struct PluginUnderTest {
    pub code: Rc<PluginCode>,
    pub support: Support,
    pub binary: Binary,
    pub settings: Settings,
    pub contract: Contract,
    pub wire: Wire,
    /// How long the plugin says that it waits for its backend.
    pub timeout: Duration,
    pub health: Health,
    /// The hooks that it registers, once it has loaded.
    pub hooks: OnceCell<Vec<String>>,
    /// Set once loading has failed in a way that no case can change.
    pub load_failure: RefCell<Option<String>>,
    /// The real host has loaded it, whatever the simulated one does.
    pub loads_in_real_host: Cell<bool>,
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
            contract == Contract::Guard || binary.release().profile.dialect() == Dialect::V1,
            "the {contract} contract is for OpenCode V1"
        );
        Ok(PluginUnderTest {
            support: Support::new(binary.release())?,
            code,
            binary,
            settings: settings.clone(),
            contract,
            wire: settings.wire("acp")?,
            timeout: settings.timeout(Duration::from_secs(2))?,
            health: Health::default(),
            hooks: OnceCell::new(),
            load_failure: RefCell::default(),
            loads_in_real_host: Cell::new(false),
            starts: Semaphore::new(cores),
            real_hosts: Semaphore::new(cores.min(4)),
        })
    }

    pub fn has_backend(&self) -> bool {
        matches!(self.contract, Contract::Govern | Contract::Backend)
    }

    /// Whether it is to reach its backend on a unix socket, which its sandbox does not allow.
    pub fn lacks_its_socket(&self) -> bool {
        let Settings { env, options, files, replace, isolation, .. } = &self.settings;
        json!((env, options, files, replace)).to_string().contains("{socket}")
            && *isolation == Isolation::Sandbox
            && shares_loopback()
    }

    /// Until it has loaded, it may have any.
    pub fn may_have_hook(&self, name: &str) -> bool {
        self.hooks.get().is_none_or(|hooks| hooks.iter().any(|hook| hook == name))
    }

    pub fn in_host_words(&self, script: &Script) -> Script {
        let mut script = script.clone();
        script.respell(self.binary.release().profile.dialect());
        script
    }

    /// Long enough for a hook that waits out its backend twice.
    pub fn hook_limit(&self) -> Duration {
        self.timeout * 2 + Duration::from_secs(2)
    }

    /// How long the person leaves a prompt open, for a plugin that hears of prompts to answer it.
    pub fn prompt_patience(&self) -> Duration {
        let listens = self.may_have_hook("event") || self.may_have_hook("event.subscribe");
        if listens { self.timeout + Duration::from_millis(500) } else { Duration::ZERO }
    }
}

/// Only a case about loading has a verdict on a plugin that did not load.
pub fn unloaded(cause: &str, script: &Script) -> Observation {
    let cause = format!("{}; tools then run unguarded", excerpt(cause));
    if !script.plugin.loading {
        return Err(Miss::Error(format!("the plugin did not load: {cause}")));
    }
    let facts = Facts::default().with(Fact::LoadError, cause).with(Fact::LiveHooks, json!([]));
    Ok(vec![facts; script.steps.len()])
}
