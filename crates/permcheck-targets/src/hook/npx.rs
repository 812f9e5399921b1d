//! `npx` downloads its package at each call, which a hook in the sandbox cannot. So the package is
//! installed beforehand, and a script stands in for `npx`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::npm::Package;
use crate::process::{Scratch, find_program};

const RUNNERS: [&str; 2] = ["npx", "bunx"];

/// The first argument of each `npx` that is no flag.
pub fn specs(words: &[String]) -> impl Iterator<Item = &str> {
    let starts = (0..words.len()).filter(|&at| RUNNERS.contains(&words[at].as_str()));
    starts.filter_map(|at| {
        words[at + 1..].iter().map(String::as_str).find(|word| !word.starts_with('-'))
    })
}

/// The program that `npx SPEC` runs in `folder`, with a note if it had to be installed.
pub fn resolve(spec: &str, folder: &Path) -> Result<(PathBuf, Option<String>)> {
    let mut local = folder.ancestors().map(|folder| folder.join("node_modules/.bin").join(spec));
    if let Some(program) = local.find(|file| file.is_file()).or_else(|| find_program(spec)) {
        return Ok((program, None));
    }
    let package: Package = spec.parse().map_err(anyhow::Error::msg)?;
    let installed = package.install()?;
    let manifest: Value =
        serde_json::from_slice(&fs::read(installed.folder.join("package.json"))?)?;
    let own_name = package.name.rsplit('/').next().unwrap_or_default();
    let name = match &manifest["bin"] {
        Value::Object(programs) if !programs.contains_key(own_name) => {
            programs.keys().next().map(String::as_str)
        }
        Value::Null => None,
        _ => Some(own_name),
    };
    let name = name
        .filter(|name| !name.contains('/'))
        .with_context(|| format!("{spec} has no program"))?;
    let note = format!("`npx {spec}` runs version {}, from permcheck's cache", installed.version);
    Ok((installed.node_modules.join(".bin").join(name), Some(note)))
}

/// Writes the stand-ins into the folder `bin`.
pub fn write_stand_in(scratch: &Scratch, programs: &BTreeMap<String, PathBuf>) -> Result<()> {
    let mut script = String::from(
        "while [ \"${1#-}\" != \"$1\" ]; do shift; done\nspec=$1\nshift\ncase $spec in\n",
    );
    for (spec, program) in programs {
        let (spec, program) = (shlex::try_quote(spec)?, program.to_string_lossy());
        script += &format!("{spec}) exec {} \"$@\" ;;\n", shlex::try_quote(&program)?);
    }
    script +=
        "esac\necho \"$spec cannot be downloaded in the sandbox; install it first\" >&2\nexit 127";
    RUNNERS
        .iter()
        .try_for_each(|name| scratch.write_script(&format!("bin/{name}"), &script).map(drop))?;
    Ok(())
}
