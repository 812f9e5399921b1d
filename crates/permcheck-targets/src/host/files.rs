//! Puts a scenario's files on disk.

use std::fs;

use anyhow::Result;
use permcheck_core::machine::path;
use permcheck_harness::case::{Layout, Setup};

use super::binary::Binary;
use crate::process::Scratch;

/// Stands in for every custom tool: no code from a case is run.
const CUSTOM_TOOL: &str =
    r#"export default { description: "A stub.", args: {}, execute: async () => "done" }"#;

pub fn write(binary: &Binary, scratch: &Scratch, layout: &Layout, setup: &Setup) -> Result<()> {
    let names = &binary.names;
    let machine = layout.snapshot(&names.apply(setup));
    for (file, text) in &machine.files {
        let folder = path::parent(file);
        let is_tool = (folder.ends_with("/tool") || folder.ends_with("/tools"))
            && [&names.folder, &names.app].iter().any(|name| path::parent(folder).ends_with(*name));
        scratch.write(file, if is_tool { CUSTOM_TOOL } else { text })?;
        for config_folder in path::ancestors(folder)
            .filter(|folder| folder.rsplit('/').next() == Some(&names.folder))
        {
            skip_install(binary, scratch, config_folder)?;
        }
    }
    if let Some(folder) = machine.env.get(&names.variable("CONFIG_DIR")) {
        skip_install(binary, scratch, folder)?;
    }
    if !setup.without_git {
        binary.release().driver().mark_repository(scratch, layout, &names.app)?;
    }
    let git_folders = ["objects", "refs"].map(|name| format!("{}/.git/{name}", layout.project));
    let git_folders = git_folders.iter().filter(|_| !setup.without_git);
    Ok(git_folders.chain([&machine.directory]).try_for_each(fs::create_dir_all)?)
}

/// At start, V1 runs npm in each config folder that does not look like this.
pub fn skip_install(binary: &Binary, scratch: &Scratch, folder: &str) -> Result<()> {
    let lock = serde_json::json!({ "packages": { "": { "dependencies": { &binary.names.plugin_package: "*" } } } });
    scratch.write(&format!("{folder}/package-lock.json"), &lock.to_string())?;
    Ok(fs::create_dir_all(format!("{folder}/node_modules"))?)
}
