//! What a host process is started with: the case's part, and what wires it to the mock, the probe and
//! the stub shell.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use permcheck_harness::case::Setup;
use serde_json::{Map, Value, json};

use super::binary::Binary;
use super::driver::{MODEL, SMALL_MODEL};
use super::mock;
use crate::process::Scratch;

/// Each version ignores those that it does not know.
const SWITCHED_OFF: [&str; 12] = [
    "AUTOUPDATE",
    "MODELS_FETCH",
    "FREE_MODELS",
    "LSP_DOWNLOAD",
    "DEFAULT_PLUGINS",
    "CLAUDE_CODE",
    "EXTERNAL_SKILLS",
    "AUTOCOMPACT",
    "PRUNE",
    "FFF",
    "FILEWATCHER",
    "EMBEDDED_WEB_UI",
];

/// The part of a setup that a host reads once, so that projects with another need another process.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ProcessSetup {
    pub env: BTreeMap<String, String>,
    pub home_files: BTreeMap<String, String>,
    pub mcp: BTreeMap<String, Vec<String>>,
    /// A command that relays stdio to the URL after it. With it, the MCP servers are local ones.
    pub mcp_relay: Vec<String>,
    /// The paths that a plugin under test needs.
    pub readable: Vec<PathBuf>,
    pub has_plugin: bool,
}

impl ProcessSetup {
    pub fn of(setup: &Setup) -> ProcessSetup {
        let mut home_files = setup.files.clone();
        home_files.retain(|name, _| name.starts_with("~/"));
        ProcessSetup {
            env: setup.env.clone(),
            home_files,
            mcp: setup.mcp.clone(),
            ..ProcessSetup::default()
        }
    }

    /// permcheck's own variables. `inline` is the config that the case wants in `OPENCODE_CONFIG_CONTENT`.
    pub(super) fn variables(
        &self,
        binary: &Binary,
        scratch: &Scratch,
        mock_url: &str,
        inline: Option<&String>,
    ) -> Result<Vec<(String, String)>> {
        let switches = SWITCHED_OFF.map(|feature| format!("DISABLE_{feature}"));
        let switches = switches.iter().map(|name| (name.as_str(), "1".into()));
        let of_host = switches.chain([
            ("EXPERIMENTAL_DISABLE_FILEWATCHER", "1".into()),
            ("DB", ":memory:".into()),
            ("MODELS_PATH", scratch.join("models.json")),
            ("CONFIG_CONTENT", self.config(binary, scratch, mock_url, inline)?.to_string()),
        ]);
        let of_host = of_host.map(|(suffix, value)| (binary.names.variable(suffix), value));
        let others = [
            ("SHELL".into(), scratch.join("stub/bash")),
            ("PERMCHECK_MOCK".into(), mock_url.into()),
            ("PERMCHECK_ORACLE".into(), if self.has_plugin { "" } else { "1" }.into()),
        ];
        Ok(of_host.chain(others).collect())
    }

    /// permcheck's settings go in the last layer. So no case can name a real shell or model, and the
    /// probe is the last plugin.
    fn config(
        &self,
        binary: &Binary,
        scratch: &Scratch,
        mock_url: &str,
        inline: Option<&String>,
    ) -> Result<Value> {
        let inline = inline.map(|text| {
            serde_json::from_str(text).context("OPENCODE_CONFIG_CONTENT must be plain JSON")
        });
        let mut config: Map<_, _> = inline.transpose()?.unwrap_or_default();
        let common = json!({
            "model": format!("mock/{MODEL}"),
            "small_model": format!("mock/{SMALL_MODEL}"),
            "enabled_providers": ["mock"],
            "shell": scratch.join("stub/bash"),
            "share": "disabled",
            "autoupdate": false,
            "snapshot": false,
            "lsp": false,
            "formatter": false,
        });
        scratch.write("probe/report.js", include_str!("probe/report.js"))?;
        let driver = binary.release().driver();
        let of_family =
            driver.config(scratch, &format!("{mock_url}/v1"), self.mcp_servers(mock_url))?;
        for part in [common, of_family] {
            config.extend(serde_json::from_value::<Map<_, _>>(part)?);
        }
        Ok(config.into())
    }

    fn mcp_servers(&self, mock_url: &str) -> Map<String, Value> {
        let server = |tools: &[String]| {
            let url = format!("{mock_url}{}", mock::mcp_path(tools));
            match &self.mcp_relay[..] {
                [] => json!({ "type": "remote", "url": url, "oauth": false }),
                relay => json!({ "type": "local", "command": ([relay, &[url]].concat()) }),
            }
        };
        self.mcp.iter().map(|(name, tools)| (name.clone(), server(tools))).collect()
    }
}
