//! The plugin's files, of which each case gets a private, writable copy.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::own_files::{self, OwnFiles};
use crate::host::{Binary, ListedPlugin};
use crate::npm::Source;
use crate::process::Scratch;

pub struct PluginCode {
    pub name: String,
    pub version: String,
    /// `NAME@VERSION`, if the host would install it from npm.
    spec: Option<String>,
    /// The file or folder that the user named.
    pub path: PathBuf,
    pub own: OwnFiles,
}

impl PluginCode {
    pub fn find(source: &Source) -> Result<PluginCode> {
        let (path, spec, own) = match source {
            Source::Npm(package) => {
                let installed = package.install_for_project()?;
                let own = own_files::of_package(&installed.folder, installed.node_modules)?;
                (installed.folder, Some(format!("{}@{}", package.name, installed.version)), own)
            }
            Source::Path(given) => {
                let path = given.canonicalize();
                let path = path.with_context(|| format!("cannot open {}", given.display()))?;
                let own = own_files::around(&path)?;
                (path, None, own)
            }
        };
        let manifest = fs::read(path.join("package.json")).unwrap_or_default();
        let manifest: Value = serde_json::from_slice(&manifest).unwrap_or_default();
        let file_name = path.file_name().unwrap_or_default().to_string_lossy();
        Ok(PluginCode {
            name: manifest["name"].as_str().unwrap_or(&file_name).into(),
            version: manifest["version"].as_str().unwrap_or_default().into(),
            spec,
            path,
            own,
        })
    }

    /// The packages that it can import, which it may only read.
    pub fn dependencies(&self) -> &[PathBuf] {
        &self.own.dependencies
    }

    /// A placeholder that stands nowhere is a typo, which would leave the real one unfilled.
    pub fn check_placeholders<'a>(
        &self,
        mut texts: impl Iterator<Item = &'a String>,
    ) -> Result<()> {
        texts.try_for_each(|text| {
            let has_it = |file| fs::read_to_string(file).is_ok_and(|code| code.contains(text));
            ensure!(
                self.own.files.iter().any(has_it),
                "`replace`: {text:?} is in no file of the plugin"
            );
            Ok(())
        })
    }

    /// Copies it to where the host would have it, with the texts of `replace` filled in.
    pub fn install(
        &self,
        scratch: &Scratch,
        binary: &Binary,
        replace: &BTreeMap<String, String>,
        options: Option<Value>,
    ) -> Result<ListedPlugin> {
        self.install_below("plugin", scratch, binary, replace, options)
    }

    /// The same for one of several plugins, each of which needs a `place` of its own.
    pub fn install_below(
        &self,
        place: &str,
        scratch: &Scratch,
        binary: &Binary,
        replace: &BTreeMap<String, String>,
        options: Option<Value>,
    ) -> Result<ListedPlugin> {
        let in_cache = self.spec.as_ref().zip(binary.release().package_folder);
        // A mirror of the real paths keeps each `node_modules` where an import looks for it.
        let mut original = Path::new("/");
        let mut mirror = PathBuf::from(scratch.join(place));
        if let Some((spec, folder)) = in_cache {
            let folder = folder.replace("{spec}", spec);
            mirror = scratch.join(&format!("home/.cache/{}/{folder}", binary.names.app)).into();
            original = self.own.dependencies[0].parent().context("a package has a root")?;
        }
        let copy_of = |path: &Path| anyhow::Ok(mirror.join(path.strip_prefix(original)?));
        for file in &self.own.files {
            let copied = copy(file, &copy_of(file)?, replace);
            copied.with_context(|| format!("cannot copy {}", file.display()))?;
        }
        for folder in &self.own.dependencies {
            let mut link = copy_of(folder)?;
            // The copy of a package stands in the place of that folder, so an import looks higher.
            while link.exists() && link.pop() && link.pop() {
                link.push("node_modules");
            }
            fs::create_dir_all(link.parent().context("a link has a folder")?)?;
            symlink(folder, link)?;
        }
        let path = copy_of(&self.path)?.to_string_lossy().into_owned();
        let folder = copy_of(&self.own.root)?.to_string_lossy().into_owned();
        Ok(ListedPlugin { spec: in_cache.map_or(path, |(spec, _)| spec.clone()), folder, options })
    }
}

fn copy(file: &Path, copy: &Path, replace: &BTreeMap<String, String>) -> Result<()> {
    own_files::copy(file, copy)?;
    if !replace.is_empty()
        && let Ok(text) = fs::read_to_string(copy)
    {
        fs::write(copy, replace.iter().fold(text, |text, (old, new)| text.replace(old, new)))?;
    }
    Ok(())
}
