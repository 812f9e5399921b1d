//! Installs npm packages into a per-user cache, without running their scripts.

mod client;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result};
use semver::Version;

use client::Client;

/// A subject on disk, or one to install.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    Path(PathBuf),
    Npm(Package),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Package {
    pub name: String,
    /// A version, a range or a tag.
    pub version: String,
}

impl FromStr for Source {
    type Err = String;

    fn from_str(text: &str) -> Result<Source, String> {
        match text.strip_prefix("npm:") {
            Some(spec) => spec.parse().map(Source::Npm),
            None => Ok(Source::Path(text.into())),
        }
    }
}

impl std::fmt::Display for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Source::Path(path) => path.display().fmt(f),
            Source::Npm(Package { name, version }) => write!(f, "npm:{name}@{version}"),
        }
    }
}

impl<'de> serde::Deserialize<'de> for Source {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Source, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

/// Reads `NAME@VERSION` or `NAME`. Nothing passes that npm would take for an option, URL or path.
impl FromStr for Package {
    type Err = String;

    fn from_str(spec: &str) -> Result<Package, String> {
        let (name, version) =
            spec.rsplit_once('@').filter(|(name, _)| !name.is_empty()).unwrap_or((spec, "latest"));
        let is_word = |word: &str, extra: &str| {
            word.starts_with(|c: char| c.is_ascii_alphanumeric() || extra.contains(c))
                && word
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c) || extra.contains(c))
        };
        let is_name = match name.strip_prefix('@').and_then(|scoped| scoped.split_once('/')) {
            Some((scope, name)) => is_word(scope, "") && is_word(name, ""),
            None => is_word(name, ""),
        };
        if !is_name || !is_word(version, "^~+") {
            return Err(format!("{spec:?} is not NAME@VERSION of an npm package"));
        }
        Ok(Package { name: name.into(), version: version.into() })
    }
}

/// A package with its dependencies.
pub struct Installed {
    pub node_modules: PathBuf,
    pub folder: PathBuf,
    pub version: String,
}

impl Package {
    /// Installs it by the user's own npm settings. A checkout that is being vetted thus has no say
    /// in where the hosts that judge it come from.
    pub fn install(&self) -> Result<Installed> {
        self.install_with(&Client::default())
    }

    /// Installs it by the `.npmrc` of the current project too, which may name a private registry.
    pub fn install_for_project(&self) -> Result<Installed> {
        self.install_with(&Client::of_project()?)
    }

    fn install_with(&self, client: &Client) -> Result<Installed> {
        let cache = cache_folder()?.join("npm");
        let unwritable = || {
            let cache = cache.display();
            format!("cannot write to the cache {cache}; set PERMCHECK_CACHE to another folder")
        };
        fs::create_dir_all(&cache).with_context(unwritable)?;
        let cache = cache.canonicalize()?;
        let version = self.exact_version(client, &cache)?.to_string();
        let spec = format!("{}@{version}", self.name);
        let key = spec.replace('/', "+") + &client.cache_suffix()?;
        let root = cache.join(&key);
        let download = || {
            // The lock spares a second download. The rename makes an install whole or absent.
            let lock = File::create(cache.join(format!("{key}.lock"))).with_context(unwritable)?;
            lock.lock()?;
            if !root.exists() {
                eprintln!("installing {spec} into {}", cache.display());
                let partial = cache.join(format!("{key}.partial"));
                let _ = fs::remove_dir_all(&partial);
                fs::create_dir(&partial).with_context(unwritable)?;
                client.install(&spec, &partial)?;
                fs::rename(&partial, &root)?;
            }
            anyhow::Ok(())
        };
        if !root.exists() {
            download().with_context(|| format!("cannot install {spec}"))?;
        }
        let node_modules = root.join("node_modules");
        Ok(Installed { folder: node_modules.join(&self.name), node_modules, version })
    }

    fn exact_version(&self, client: &Client, cache: &Path) -> Result<Version> {
        self.version.parse().or_else(|_| {
            let spec = format!("{}@{}", self.name, self.version);
            client.highest_version(&spec, cache).with_context(|| format!("cannot find {spec}"))
        })
    }
}

/// The folders of a package's platform dependencies, the best first. If it has none, its own.
pub fn program_folders(node_modules: &Path, package: &Path) -> Option<Vec<PathBuf>> {
    let manifest: serde_json::Value =
        serde_json::from_slice(&fs::read(package.join("package.json")).ok()?).ok()?;
    let dependencies = manifest["optionalDependencies"].as_object();
    let mut platforms: Vec<_> = dependencies.into_iter().flatten().map(|(name, _)| name).collect();
    #[cfg(target_arch = "x86_64")]
    let needs_baseline = !is_x86_feature_detected!("avx2");
    #[cfg(not(target_arch = "x86_64"))]
    let needs_baseline = false;
    platforms.sort_by_key(|name| {
        (
            name.contains("musl") != cfg!(target_env = "musl"),
            name.contains("baseline") != needs_baseline,
        )
    });
    let mut folders: Vec<_> = platforms.into_iter().map(|name| node_modules.join(name)).collect();
    folders.extend(dependencies.is_none().then(|| package.to_owned()));
    Some(folders)
}

pub fn cache_folder() -> Result<PathBuf> {
    let var = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let shared = || var("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")));
    let folder = var("PERMCHECK_CACHE").or_else(|| Some(shared()?.join("permcheck")));
    folder.context("there is no home directory for the cache; set PERMCHECK_CACHE")
}
