//! `permcheck.toml`: a target with everything that it needs. The command line fills the same fields.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use permcheck_core::Profile;
use permcheck_core::tools::Call;
use permcheck_harness::case::{Contract, FailMode, plainly_named};
use permcheck_harness::disk;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use crate::agent::host_source;
use crate::host::{Binary, NameSettings};
use crate::npm::Source;
use crate::process::Isolation;
use crate::wire::Wire;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Settings {
    pub format: u32,
    pub evaluator: Option<Vec<String>>,
    /// The target, or with `plugin`, the host to run it in.
    #[serde(deserialize_with = "host")]
    #[schemars(with = "Option<String>")]
    pub host: Option<Source>,
    #[schemars(with = "Option<String>")]
    pub plugin: Option<Source>,
    /// A hook command.
    pub hook: Option<Vec<String>>,
    /// A hook config.
    pub hooks: Option<PathBuf>,
    /// The agents to check the hook on.
    #[serde(deserialize_with = "hosts")]
    #[schemars(with = "Vec<String>", skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<Source>,
    pub gateway: Option<Address>,
    pub daemon: Option<Address>,

    /// What a fork calls its config file, folder and variables, where that cannot be found out.
    pub names: NameSettings,
    pub profile: Option<Profile>,
    pub contract: Option<Contract>,
    #[serde(deserialize_with = "calls")]
    #[schemars(with = "Vec<String>", skip_serializing_if = "Vec::is_empty")]
    pub denies: Vec<Call>,
    #[serde(deserialize_with = "calls")]
    #[schemars(with = "Vec<String>", skip_serializing_if = "Vec::is_empty")]
    pub allows: Vec<Call>,
    pub env: BTreeMap<String, String>,
    /// Seconds: the time for one answer, or the time that a plugin or hook gives its backend.
    pub timeout: Option<f64>,

    pub options: serde_json::Map<String, serde_json::Value>,
    pub files: BTreeMap<String, String>,
    /// Texts in the plugin's code, with what stands in their place in the copy that is checked.
    pub replace: BTreeMap<String, String>,
    pub fail_mode: Option<FailMode>,
    /// The plugin's own forms of the policy entries that `mcp-guard` cases write.
    pub templates: BTreeMap<String, String>,

    pub wire: Option<String>,
    #[schemars(with = "BTreeMap<String, serde_json::Map<String, serde_json::Value>>")]
    pub wires: toml::Table,
    pub token_env: Option<String>,
    /// The policy that a running service holds.
    pub policy: Option<PathBuf>,
    pub policy_template: Option<PathBuf>,

    /// A file cannot switch isolation off.
    #[serde(skip)]
    pub isolation: Isolation,
    #[serde(skip)]
    pub realism: Realism,
}

/// Which of a plugin's cases are played in the real host.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Realism {
    None,
    /// That it loads, blocks and permits, also in a subagent, and each cause of a failure.
    #[default]
    Headlines,
    /// All that can be. The others are unsupported.
    All,
}

/// Where a service runs, or the command that starts it.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "an address, or a command as a list of words")]
pub enum Address {
    Running(String),
    Command(Vec<String>),
}

fn calls<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Call>, D::Error> {
    Vec::<String>::deserialize(deserializer)?
        .iter()
        .map(|text| text.parse().map_err(serde::de::Error::custom))
        .collect()
}

fn host<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Source>, D::Error> {
    host_source(&String::deserialize(deserializer)?).map(Some).map_err(serde::de::Error::custom)
}

fn hosts<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Source>, D::Error> {
    let names = Vec::<String>::deserialize(deserializer)?;
    names.iter().map(|name| host_source(name).map_err(serde::de::Error::custom)).collect()
}

impl Settings {
    /// Reads a file. Its paths, and `{here}` in its commands, start at its folder.
    pub fn load(file: &Path) -> Result<Settings> {
        let text = disk::read(file).with_context(|| file.display().to_string())?;
        let mut settings: Settings = disk::parse_toml(&file.display().to_string(), &text)?;
        settings.files = plainly_named(settings.files);
        for name in settings.wires.keys() {
            let line = disk::line_at(&text, text.find(&format!("wires.{name}")).unwrap_or(0));
            Wire::named(name, &settings.wires)
                .with_context(|| format!("{}:{line}", file.display()))?;
        }
        let folder =
            file.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        let Settings {
            evaluator,
            host,
            plugin,
            hook,
            hooks,
            hosts,
            gateway,
            daemon,
            policy,
            policy_template,
            ..
        } = &mut settings;
        let sources = [host, plugin]
            .into_iter()
            .flatten()
            .chain(hosts)
            .filter_map(|s| if let Source::Path(path) = s { Some(path) } else { None });
        sources
            .chain(hooks)
            .chain(policy)
            .chain(policy_template)
            .for_each(|path| *path = folder.join(&path));
        let commands = [gateway, daemon]
            .into_iter()
            .flatten()
            .filter_map(|a| if let Address::Command(words) = a { Some(words) } else { None });
        commands
            .chain(evaluator)
            .chain(hook)
            .flatten()
            .for_each(|word| *word = word.replace("{here}", &folder.to_string_lossy()));
        Ok(settings)
    }

    pub fn timeout(&self, default: Duration) -> Result<Duration> {
        match self.timeout {
            None => Ok(default),
            Some(seconds @ 0.001..=3600.0) => Ok(Duration::from_secs_f64(seconds)),
            Some(seconds) => bail!("a timeout is between 0.001 and 3600 seconds, not {seconds}"),
        }
    }

    pub fn wire(&self, default: &str) -> Result<Wire> {
        Wire::named(self.wire.as_deref().unwrap_or(default), &self.wires)
    }

    pub fn binary(&self, source: &Source) -> Result<Binary> {
        let mut binary = Binary::find(source, self.isolation)?;
        binary.names = binary.names.with(self.names.clone())?;
        Ok(binary)
    }
}
