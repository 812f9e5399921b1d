//! Starts the target that the settings name.

use anyhow::{Result, bail, ensure};
use permcheck_harness::Target;

use crate::agent::{AgentBinary, AgentHost, AgentRelease};
use crate::evaluator::Evaluator;
use crate::hook;
use crate::host::Host;
use crate::plugin;
use crate::service::{Kind, Service};
use crate::settings::Settings;

const ONE_TARGET: &str = "name exactly one target: `evaluator`, `host`, `plugin`, `hook`, `hooks`, `gateway` or `daemon`";

impl Settings {
    /// Starts the target. A guard is one target for each host that it is checked in.
    pub fn start(&self) -> Result<Vec<Box<dyn Target>>> {
        let is_hook = self.hook.is_some() || self.hooks.is_some();
        let others = [
            self.evaluator.is_some(),
            self.plugin.is_some(),
            self.gateway.is_some(),
            self.daemon.is_some(),
        ];
        if is_hook {
            ensure!(!others.contains(&true), ONE_TARGET);
            return hook::start(self);
        }
        Ok(vec![match (&self.evaluator, &self.host, &self.plugin, &self.gateway, &self.daemon) {
            (Some(command), None, None, None, None) => {
                let env = self.env.iter().map(|(name, value)| format!("{name}={value}"));
                let prefix = (!self.env.is_empty()).then(|| "env".into()).into_iter().chain(env);
                let command: Vec<_> = prefix.chain(command.iter().cloned()).collect();
                Box::new(Evaluator::start(
                    &command,
                    self.profile,
                    self.timeout(Evaluator::TIMEOUT)?,
                )?)
            }
            (None, Some(source), None, None, None) => {
                match AgentRelease::of_source(source, self.isolation) {
                    Some(release) => Box::new(AgentHost::start(AgentBinary::find(
                        release,
                        source,
                        self.isolation,
                    )?)?),
                    None => Box::new(Host::start(self.binary(source)?)?),
                }
            }
            (None, _, Some(source), None, None) => return plugin::start(source, self),
            (None, None, None, Some(address), None) => {
                Box::new(Service::start(Kind::Gateway, address, self)?)
            }
            (None, None, None, None, Some(address)) => {
                Box::new(Service::start(Kind::Daemon, address, self)?)
            }
            _ => bail!(ONE_TARGET),
        }])
    }
}
