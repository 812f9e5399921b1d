//! Files that every case shares and none can change: the bridge, and the way to the host's SDK.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Value, json};

use crate::host::Release;
use crate::npm::Package;
use crate::process::Scratch;

pub struct Support {
    pub folder: Scratch,
    /// The `node_modules` that the SDK is installed in.
    pub sdk: PathBuf,
}

impl Support {
    pub fn new(release: Release) -> Result<Support> {
        let (spec, packages) = release.sdk;
        let (folder, sdk) = (
            Scratch::new()?,
            spec.parse::<Package>().map_err(anyhow::Error::msg)?.install()?.node_modules,
        );
        // Bun reads no `exports` along NODE_PATH, so each module gets a plain file there.
        for package in packages {
            let manifest: Value =
                serde_json::from_slice(&fs::read(sdk.join(package).join("package.json"))?)?;
            for (name, export) in manifest["exports"].as_object().into_iter().flatten() {
                let Some(file) = export["import"].as_str().or(export.as_str()) else { continue };
                let module = json!(sdk.join(package).join(file));
                folder.write(
                    &format!("modules/{package}/{name}/index.js"),
                    &format!("export * from {module}\n"),
                )?;
            }
        }
        folder.write("bridge.js", include_str!("simulation/bridge.js"))?;
        folder.write("errors.js", include_str!("simulation/errors.js"))?;
        folder.write("pending.js", include_str!("simulation/pending.js"))?;
        folder.write("v1-loader.js", include_str!("simulation/v1-loader.js"))?;
        folder.write("v2-loader.js", include_str!("simulation/v2-loader.js"))?;
        folder.write("relay.js", include_str!("relay.js"))?;
        Ok(Support { folder, sdk })
    }
}
