//! The plugin's files: where its module is, and what it may read.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::npm::Source;
use crate::process::Scratch;

const SCRIPTS: [&str; 6] = ["ts", "tsx", "js", "mjs", "cjs", "mts"];

pub struct PluginCode {
    pub name: String,
    pub version: String,
    /// The module that the host imports.
    pub entry: PathBuf,
    /// The host asks less of a package from npm than of a file.
    pub is_from_npm: bool,
    pub readable: Vec<PathBuf>,
}

impl PluginCode {
    pub fn find(source: &Source) -> Result<PluginCode> {
        let (path, readable) = match source {
            Source::Npm(package) => package
                .install()
                .map(|installed| (installed.folder, vec![installed.node_modules]))?,
            Source::Path(given) => {
                let path = given
                    .canonicalize()
                    .with_context(|| format!("cannot open {}", given.display()))?;
                (path.clone(), own_files(&path)?)
            }
        };
        let manifest: Value = fs::read(path.join("package.json"))
            .ok()
            .and_then(|text| serde_json::from_slice(&text).ok())
            .unwrap_or_default();
        let file_name = path.file_name().unwrap_or_default().to_string_lossy();
        Ok(PluginCode {
            name: manifest["name"].as_str().unwrap_or(&file_name).into(),
            version: manifest["version"].as_str().unwrap_or_default().into(),
            entry: if path.is_dir() { entry_of(&path, &manifest)? } else { path.clone() },
            is_from_npm: matches!(source, Source::Npm(_)),
            readable,
        })
    }

    /// The module for a real host's `plugin` list. Listed as a file, `{ server }` needs the id that
    /// the host would take from a package's name.
    pub fn listed_module(&self, support: &Scratch) -> Result<String> {
        let source = fs::read(&self.entry).unwrap_or_default();
        if !self.is_from_npm || !source.windows(7).any(|word| word == b"default") {
            return Ok(self.entry.to_string_lossy().into());
        }
        let (entry, id) = (json!(self.entry), json!(self.name));
        let wrapper = format!(
            "import * as all from {entry}\nexport * from {entry}\n\
             const main = all.default ?? Object.values(all)[0]\n\
             export default all.default?.server && !main.id ? {{ ...main, id: {id} }} : main\n"
        );
        Ok(support.write("package.js", &wrapper)?)
    }
}

/// As the host resolves a package: its `./server` export, its `main`, or an index file.
fn entry_of(package: &Path, manifest: &Value) -> Result<PathBuf> {
    let file_of = |export: &Value| {
        [export, &export["import"], &export["default"]]
            .into_iter()
            .find_map(|file| file.as_str().map(str::to_owned))
    };
    let named = file_of(&manifest["exports"]["./server"]).or_else(|| file_of(&manifest["main"]));
    let index = || {
        SCRIPTS
            .iter()
            .map(|extension| format!("index.{extension}"))
            .find(|file| package.join(file).is_file())
    };
    let file = named.or_else(index).with_context(|| {
        format!(
            "{} has no `./server` export, `main` or index file, so the host finds nothing to load",
            package.display()
        )
    })?;
    ensure!(file.split('/').all(|part| part != ".."), "{file} lies outside {}", package.display());
    Ok(package.join(file))
}

/// The package around `path` and the packages that it can import, but never the home directory.
fn own_files(path: &Path) -> Result<Vec<PathBuf>> {
    let shared: Vec<_> = std::env::home_dir()
        .into_iter()
        .chain([std::env::temp_dir()])
        .flat_map(|path| path.canonicalize())
        .collect();
    let is_own = |folder: &&Path| shared.iter().all(|shared| !shared.starts_with(folder));
    let folder = if path.is_dir() { path } else { path.parent().unwrap_or(path) };
    let package =
        folder.ancestors().take_while(is_own).find(|folder| folder.join("package.json").is_file());
    let mut files = match package.or(Some(folder).filter(is_own)) {
        Some(root) => vec![root.to_owned()],
        None => {
            let is_script = |file: &PathBuf| {
                file.is_file()
                    && SCRIPTS.iter().any(|script| file.extension().is_some_and(|e| e == *script))
            };
            fs::read_dir(folder)?.flatten().map(|entry| entry.path()).filter(is_script).collect()
        }
    };
    files.extend(
        folder
            .ancestors()
            .map(|folder| folder.join("node_modules"))
            .filter(|folder| folder.is_dir()),
    );
    Ok(files)
}
