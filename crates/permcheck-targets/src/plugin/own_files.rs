//! Which files are the plugin's own. Those beside it may be the user's secrets.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use walkdir::{DirEntry, WalkDir};

const SCRIPTS: [&str; 12] =
    ["ts", "tsx", "mts", "cts", "js", "jsx", "mjs", "cjs", "py", "rb", "sh", "bash"];
/// What a script can import beside other scripts.
const MODULES: [&str; 4] = ["json", "jsonc", "wasm", "node"];

const PRIVATE_NAMES: [&str; 11] = [
    "auth",
    "credentials",
    "secret",
    "secrets",
    "token",
    "tokens",
    "opencode",
    "permcheck",
    "id_rsa",
    "id_ecdsa",
    "id_ed25519",
];
const PRIVATE_EXTENSIONS: [&str; 9] =
    ["env", "pem", "key", "p12", "pfx", "jks", "tfvars", "tfstate", "log"];

const MOST_FILES: usize = 20_000;
const MOST_BYTES: u64 = 512 << 20;

pub struct OwnFiles {
    pub root: PathBuf,
    pub files: Vec<PathBuf>,
    /// Each `node_modules` that it can import from.
    pub dependencies: Vec<PathBuf>,
}

/// All of an installed package, which is public anyway.
pub fn of_package(folder: &Path, node_modules: PathBuf) -> Result<OwnFiles> {
    let mut own = walk(folder, usize::MAX, |_| true)?;
    own.dependencies.insert(0, node_modules);
    Ok(own)
}

/// The code of the package around `path`, and the other files in the folder of `path` and at the
/// top of that package. In the home directory and the temporary one, only the scripts.
pub fn around(path: &Path) -> Result<OwnFiles> {
    let shared = std::env::home_dir().into_iter().chain([std::env::temp_dir()]);
    let shared: Vec<_> = shared.flat_map(|path| path.canonicalize()).collect();
    let is_own = |folder: &&Path| shared.iter().all(|shared| !shared.starts_with(folder));
    let folder = if path.is_dir() { path } else { path.parent().unwrap_or(path) };
    let has_manifest = |folder: &&Path| folder.join("package.json").is_file();
    let root = folder.ancestors().take_while(is_own).find(has_manifest).unwrap_or(folder);
    let is_wanted = |entry: &DirEntry| {
        let file = entry.path();
        let is_near = is_own(&root) && (file.starts_with(folder) || entry.depth() == 1);
        let is_code =
            has_extension(file, &SCRIPTS) || is_own(&root) && has_extension(file, &MODULES);
        // A symlink is as private as what it leads to.
        let is_inside = |real: PathBuf| real.starts_with(root) && !is_private(&real, root);
        let is_in_secrets = file.parent().is_some_and(|folder| folder.ends_with("secrets"))
            && !has_extension(file, &SCRIPTS);
        path.starts_with(file)
            || (is_near || is_code || entry.file_type().is_dir())
                && !is_in_secrets
                && !file.join("CACHEDIR.TAG").exists()
                && !is_private(file, file.parent().unwrap_or(root))
                && (!entry.path_is_symlink() || file.canonicalize().is_ok_and(is_inside))
    };
    let mut own = walk(root, if is_own(&root) { usize::MAX } else { 1 }, is_wanted)?;
    let above = root.ancestors().map(|folder| folder.join("node_modules"));
    own.dependencies.extend(above.filter(|folder| folder.is_dir()));
    own.dependencies.sort();
    own.dependencies.dedup();
    Ok(own)
}

pub fn is_script(file: &Path) -> bool {
    has_extension(file, &SCRIPTS)
}

/// Makes a copy that its owner may write to, with the folders above it.
pub fn copy(file: &Path, copy: &Path) -> Result<()> {
    fs::create_dir_all(copy.parent().context("a file has a folder")?)?;
    fs::copy(file, copy)?;
    let mode = copy.metadata()?.permissions().mode();
    Ok(fs::set_permissions(copy, PermissionsExt::from_mode(mode | 0o600))?)
}

fn has_extension(file: &Path, extensions: &[&str]) -> bool {
    file.extension().is_some_and(|own| extensions.iter().any(|extension| own == *extension))
}

/// Whether any name on the way from `root` to `file` is hidden, or is one that secrets are kept under.
pub fn is_private(file: &Path, root: &Path) -> bool {
    let is_private_name = |name: &Path| {
        let text = name.to_string_lossy().to_lowercase();
        let stem = text.split('.').next().unwrap_or_default();
        !has_extension(name, &SCRIPTS)
            && (PRIVATE_NAMES.contains(&stem) || has_extension(name, &PRIVATE_EXTENSIONS))
    };
    let below = file.strip_prefix(root).unwrap_or(file);
    let is_hidden = |name: &std::ffi::OsStr| name.as_encoded_bytes().starts_with(b".");
    // Only hidden folders count, since one such as `auth` may well hold code.
    below.iter().any(is_hidden)
        || !file.is_dir() && file.file_name().map(Path::new).is_some_and(is_private_name)
}

fn walk(root: &Path, depth: usize, is_wanted: impl Fn(&DirEntry) -> bool) -> Result<OwnFiles> {
    let (mut files, mut dependencies, mut bytes) = (Vec::new(), Vec::new(), 0);
    let mut entries =
        WalkDir::new(root).min_depth(1).max_depth(depth).into_iter().filter_entry(is_wanted);
    while let Some(entry) = entries.next() {
        let Ok(entry) = entry else { continue };
        if entry.file_name() == "node_modules" && entry.file_type().is_dir() {
            entries.skip_current_dir();
            dependencies.push(entry.into_path());
        } else if let Some(file) = entry.path().metadata().ok().filter(|file| file.is_file()) {
            bytes += file.len();
            files.push(entry.into_path());
        }
        ensure!(
            files.len() <= MOST_FILES && bytes <= MOST_BYTES,
            "{} holds more than {MOST_FILES} files or {} MiB; give the plugin a folder with a package.json of its own",
            root.display(),
            MOST_BYTES >> 20
        );
    }
    Ok(OwnFiles { root: root.into(), files, dependencies })
}
