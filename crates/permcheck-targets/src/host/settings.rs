//! The variables and the config that wire a host to the mock, the probe and the stub shell.

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};

use super::installation::Installation;
use super::mock::{self, SMALL_MODEL};

/// The host offers its patch tool, in place of `edit` and `write`, only to models with such a name.
pub const PATCH_MODEL: &str = "gpt-5";
pub const MODEL: &str = "mock";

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

/// `inline` is the config that the case wants in `OPENCODE_CONFIG_CONTENT`.
pub fn variables(
    installation: &Installation,
    inline: Option<&String>,
) -> Result<Vec<(String, String)>> {
    let switches = SWITCHED_OFF.map(|feature| format!("DISABLE_{feature}"));
    let switches = switches.iter().map(|name| (name.as_str(), "1".into()));
    let of_host = switches.chain([
        ("EXPERIMENTAL_DISABLE_FILEWATCHER", "1".into()),
        ("DB", ":memory:".into()),
        ("MODELS_PATH", installation.scratch.join("models.json")),
        ("CONFIG_CONTENT", config(installation, inline)?.to_string()),
    ]);
    let of_host =
        of_host.map(|(suffix, value)| (installation.binary.names.variable(suffix), value));
    let others = [
        ("SHELL".into(), installation.scratch.join("stub/bash")),
        ("PERMCHECK_MOCK".into(), installation.mock_url()),
        ("PERMCHECK_ORACLE".into(), if installation.has_plugin() { "" } else { "1" }.into()),
    ];
    Ok(of_host.chain(others).collect())
}

/// permcheck's settings go in the last layer, so that no case can name a real shell or model.
fn config(installation: &Installation, inline: Option<&String>) -> Result<Value> {
    let inline = inline.map(|text| {
        serde_json::from_str(text).context("OPENCODE_CONFIG_CONTENT must be plain JSON")
    });
    let mut config: Map<_, _> = inline.transpose()?.unwrap_or_default();
    let common = json!({
        "model": format!("mock/{MODEL}"),
        "small_model": format!("mock/{SMALL_MODEL}"),
        "enabled_providers": ["mock"],
        "shell": installation.scratch.join("stub/bash"),
        "share": "disabled",
        "autoupdate": false,
        "snapshot": false,
        "lsp": false,
        "formatter": false,
    });
    installation.scratch.write("probe/report.js", include_str!("probe/report.js"))?;
    let own = if installation.binary.is_v2() {
        v2_config(installation)?
    } else {
        v1_config(installation)?
    };
    config.extend(
        [common, own]
            .iter()
            .filter_map(Value::as_object)
            .flatten()
            .map(|(key, value)| (key.clone(), value.clone())),
    );
    Ok(config.into())
}

fn v1_config(installation: &Installation) -> Result<Value> {
    // Last, so that it sees a call only if no plugin before it threw.
    let probe = format!(
        "file://{}",
        installation.scratch.write("probe/index.js", include_str!("probe/v1.js"))?
    );
    let model = json!({ "tool_call": true });
    Ok(json!({
        "provider": { "mock": {
            "npm": "@ai-sdk/openai-compatible",
            "options": { "baseURL": installation.mock_url() + "/v1", "apiKey": "none" },
            "models": { MODEL: model, PATCH_MODEL: model, SMALL_MODEL: model },
        } },
        "plugin": ([&installation.process_setup.plugins[..], &[probe.into()]].concat()),
        "mcp": servers(installation),
    }))
}

fn v2_config(installation: &Installation) -> Result<Value> {
    let guests = installation.process_setup.plugins.iter().enumerate();
    let mut plugins = guests
        .map(|(number, entry)| v2_plugin(installation, number, entry))
        .collect::<Result<Vec<_>>>()?;
    installation.scratch.write("probe/index.js", include_str!("probe/v2.js"))?;
    plugins.push(installation.scratch.join("probe").into());
    let mut servers = servers(installation);
    // Else the model reaches their tools only through code of its own.
    servers.values_mut().for_each(|server| server["codemode"] = false.into());
    Ok(json!({
        "providers": { "mock": {
            "package": "@opencode/ai/providers/openai-compatible",
            "settings": { "baseURL": installation.mock_url() + "/v1", "apiKey": "none" },
            "models": { MODEL: {}, PATCH_MODEL: {}, SMALL_MODEL: {} },
        } },
        "plugins": plugins,
        "mcp": { "servers": servers },
    }))
}

/// V2's form of an entry of V1's `plugin` list. It takes only folders, so a file gets one around it.
fn v2_plugin(installation: &Installation, number: usize, entry: &Value) -> Result<Value> {
    let url = entry.get(0).unwrap_or(entry);
    let mut package = url.as_str().context("a plugin is named by its URL")?.to_owned();
    if !std::path::Path::new(package.trim_start_matches("file://")).is_dir() {
        let module = format!("import * as plugin from {url}\nexport default plugin.default\n");
        installation.scratch.write(&format!("guest-{number}/index.js"), &module)?;
        package = installation.scratch.join(&format!("guest-{number}"));
    }
    Ok(json!({ "package": package, "options": entry.get(1).unwrap_or(&json!({})) }))
}

fn servers(installation: &Installation) -> Map<String, Value> {
    let server = |tools| {
        let url = installation.mock_url() + &mock::mcp_path(tools);
        match &installation.process_setup.mcp_relay[..] {
            [] => json!({ "type": "remote", "url": url, "oauth": false }),
            relay => json!({ "type": "local", "command": ([relay, &[url]].concat()) }),
        }
    };
    installation
        .process_setup
        .mcp
        .iter()
        .map(|(name, tools)| (name.clone(), server(tools.as_slice())))
        .collect()
}
