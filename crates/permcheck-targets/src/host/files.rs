//! Puts a scenario's files on disk.

use std::fs;

use anyhow::Result;
use permcheck_core::machine::path;
use permcheck_harness::case::{Layout, Setup};

use super::Installation;

/// Stands in for every custom tool: no code from a case is run.
const CUSTOM_TOOL: &str =
    r#"export default { description: "A stub.", args: {}, execute: async () => "done" }"#;

pub fn write(installation: &Installation, layout: &Layout, setup: &Setup) -> Result<()> {
    let (scratch, names) = (&installation.scratch, &installation.binary.names);
    let machine = layout.snapshot(&names.apply(setup));
    for (file, text) in &machine.files {
        let folder = path::parent(file);
        let is_tool = (folder.ends_with("/tool") || folder.ends_with("/tools"))
            && [&names.folder, &names.app].iter().any(|name| path::parent(folder).ends_with(*name));
        scratch.write(file, if is_tool { CUSTOM_TOOL } else { text })?;
        for config_folder in path::ancestors(folder)
            .filter(|folder| folder.rsplit('/').next() == Some(&names.folder))
        {
            skip_install(installation, config_folder)?;
        }
    }
    if let Some(folder) = machine.env.get(&names.variable("CONFIG_DIR")) {
        skip_install(installation, folder)?;
    }
    if installation.binary.is_v2() && !setup.without_git {
        // V2 takes all repositories without a commit or an id for one project, with shared approvals.
        scratch.write(
            &format!("{}/.git/{}", layout.project, names.app),
            &layout.project.replace('/', "-"),
        )?;
    }
    let git_folders = ["objects", "refs"].map(|name| format!("{}/.git/{name}", layout.project));
    let git_folders = git_folders.iter().filter(|_| !setup.without_git);
    Ok(git_folders.chain([&machine.directory]).try_for_each(fs::create_dir_all)?)
}

/// At start, V1 runs npm in each config folder that does not look like this.
pub fn skip_install(installation: &Installation, folder: &str) -> Result<()> {
    let lock = serde_json::json!({ "packages": { "": { "dependencies": { &installation.binary.names.plugin_package: "*" } } } });
    installation.scratch.write(&format!("{folder}/package-lock.json"), &lock.to_string())?;
    Ok(fs::create_dir_all(format!("{folder}/node_modules"))?)
}
