//! Which OpenCode the user has.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use permcheck::Profile;
use permcheck_analysis::{Installed, Release};
use permcheck_harness::report::text::Plain;
use permcheck_targets::host::Binary;
use permcheck_targets::npm::{self, Source};
use permcheck_targets::process::Isolation;

/// Holds the version to predict, or `none`. It saves asking the `opencode` on the PATH.
const VARIABLE: &str = "PERMCHECK_OPENCODE";

pub fn on_path() -> Option<PathBuf> {
    let folders = std::env::var_os("PATH")?;
    // A relative entry would run a program from the project that is being looked at.
    let folders = std::env::split_paths(&folders).filter(|folder| folder.is_absolute());
    folders.map(|folder| folder.join("opencode")).find(|file| file.is_file())
}

/// The release that `chosen` names, or else the user's own.
pub fn release(chosen: Option<Profile>) -> Result<Release> {
    if chosen.is_some() {
        return Ok(chosen.into());
    }
    let installed = match std::env::var(VARIABLE).ok().filter(|value| !value.is_empty()) {
        Some(value) if value == "none" => None,
        Some(version) => Some(nearest(&version).with_context(|| {
            format!("{VARIABLE} must be `none` or a version such as 2.2.5, and is {version:?}")
        })?),
        None => on_path().and_then(|file| {
            let installed = version_of(&file).ok().and_then(|version| nearest(&version));
            if installed.is_none() {
                let file = Plain(file.display());
                anstream::eprintln!("note: {file} did not tell its version; set {VARIABLE} to it");
            }
            installed
        }),
    };
    if let Some(Installed { version, profile, is_newer: true }) = &installed {
        anstream::eprintln!(
            "note: your OpenCode {} is newer than permcheck's profiles; this predicts {profile}",
            Plain(version)
        );
    }
    Ok(installed.map_or(Release::Unknown, Release::Installed))
}

fn nearest(version: &str) -> Option<Installed> {
    let numbers = |version: &str| -> Vec<u32> {
        version.split(['.', '-']).map_while(|number| number.parse().ok()).collect()
    };
    let own = numbers(version);
    let (profile, pinned) = match own.first()? {
        // Previews of either version are numbered 0.0.0.
        0 => return None,
        1 => (Profile::OPENCODE_1_19, Binary::PINNED_V1),
        _ => (Profile::OPENCODE_2_2, Binary::PINNED_V2),
    };
    let is_newer = own > numbers(pinned.rsplit('@').next()?);
    Some(Installed { version: version.into(), profile, is_newer })
}

/// Asks the program in the sandbox. That takes a second, so the answer is kept until it changes.
fn version_of(file: &Path) -> Result<String> {
    let (real, facts) = (file.canonicalize()?, fs::metadata(file)?);
    let stamp =
        format!("{} {} {}.{}\n", real.display(), facts.len(), facts.ctime(), facts.ctime_nsec());
    let cache = npm::cache_folder()?;
    let kept = cache.join("installed-opencode");
    if let Some(version) = fs::read_to_string(&kept).unwrap_or_default().strip_prefix(&stamp) {
        return Ok(version.into());
    }
    let version = Binary::find(&Source::Path(real), Isolation::Sandbox)?.version;
    // A cache that cannot be written only costs that second again.
    let _ = fs::create_dir_all(cache).and_then(|()| fs::write(kept, stamp + &version));
    Ok(version)
}
