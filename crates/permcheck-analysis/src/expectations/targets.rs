//! Targets that put the user's config in place of a case's own.

use permcheck_core::tools::Call;
use permcheck_harness::case::{Scenario, Setup};
use permcheck_harness::reference::{self, Reference};
use permcheck_harness::target::{Identity, Observation, Target};

use super::places::Places;
use crate::Config;

/// Built-in tools whose names look like those of an MCP server's.
const NOT_MCP: [&str; 2] = ["plan_enter", "plan_exit"];

/// The reference, on the real files.
pub struct Prediction<'a> {
    pub config: &'a Config<'a>,
    pub places: &'a Places,
}

impl Prediction<'_> {
    fn predict(&self, scenario: &Scenario) -> Observation {
        let Config { workspace, policy, .. } = self.config;
        let steps = reference::observe_in(workspace, policy, &self.places.fill(scenario))?;
        Ok(self.places.unfill(&steps))
    }
}

impl Target for Prediction<'_> {
    fn identity(&self) -> Identity {
        Reference(self.config.policy.profile).identity()
    }

    fn observe(&mut self, scenarios: &[&Scenario], seen: &mut dyn FnMut(usize, Observation)) {
        for (position, scenario) in scenarios.iter().enumerate() {
            seen(position, self.predict(scenario));
        }
    }
}

/// A host, on a copy.
pub struct OnCopy<'a> {
    pub host: &'a mut dyn Target,
    pub copy: Setup,
    pub places: &'a Places,
    pub custom_tools: &'a [String],
}

impl OnCopy<'_> {
    /// Gives each `<server>_<tool>` that is called a mock, as the real server is left out.
    fn mock_servers(&mut self, scenarios: &[&Scenario]) {
        let scripts = scenarios.iter().filter_map(|scenario| match scenario {
            Scenario::Session { script, .. } => Some(script),
            _ => None,
        });
        for tool in scripts.flat_map(|script| &script.steps).map(|act| act.call.tool.as_str()) {
            let is_other = Call::main_argument(tool).is_some()
                || NOT_MCP.contains(&tool)
                || self.custom_tools.iter().any(|custom| custom == tool);
            if let Some((server, name)) = tool.split_once('_').filter(|_| !is_other) {
                let tools = self.copy.mcp.entry(server.into()).or_default();
                tools.extend((!tools.iter().any(|known| known == name)).then(|| name.into()));
            }
        }
    }
}

impl Target for OnCopy<'_> {
    fn identity(&self) -> Identity {
        self.host.identity()
    }

    fn observe(&mut self, scenarios: &[&Scenario], seen: &mut dyn FnMut(usize, Observation)) {
        self.mock_servers(scenarios);
        let mut placed =
            Vec::from_iter(scenarios.iter().map(|&scenario| self.places.unfill(scenario)));
        for scenario in &mut placed {
            if let Scenario::Config { setup, .. } | Scenario::Session { setup, .. } = scenario {
                setup.clone_from(&self.copy);
            }
        }
        self.host.observe(&Vec::from_iter(&placed), seen);
    }
}
