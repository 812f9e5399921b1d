//! What a run must not leave behind: processes and scratch folders.

use std::io::{self, Read};
use std::net::Shutdown;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use anyhow::{Context, Result};

/// The path of a unix socket has at most 103 bytes on macOS, and subjects make some in their folder.
const LONGEST_PARENT: usize = 60;

static LIFELINES: Mutex<Vec<Weak<Lifeline>>> = Mutex::new(Vec::new());
static FOLDERS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Ends every process and removes every scratch folder, for a program that is about to exit.
/// Whatever tries to start another one afterwards waits forever.
pub fn clean_up() {
    let (lifelines, folders) = (LIFELINES.lock().unwrap(), FOLDERS.lock().unwrap());
    lifelines.iter().filter_map(Weak::upgrade).for_each(|lifeline| lifeline.cut());
    folders.iter().for_each(|folder| _ = std::fs::remove_dir_all(folder));
    std::mem::forget((lifelines, folders));
}

/// permcheck's end of the socket pair that a keeper watches.
pub struct Lifeline {
    pub socket: Mutex<UnixStream>,
}

impl Lifeline {
    pub fn new(socket: UnixStream) -> Arc<Lifeline> {
        let lifeline = Arc::new(Lifeline { socket: Mutex::new(socket) });
        let mut all = LIFELINES.lock().unwrap();
        all.retain(|lifeline| lifeline.strong_count() > 0);
        all.push(Arc::downgrade(&lifeline));
        lifeline
    }

    /// Returns when the keeper has exited, and so everything below it.
    pub fn cut(&self) {
        let mut socket = self.socket.lock().unwrap();
        let _ = socket.shutdown(Shutdown::Write);
        let _ = socket.read_to_end(&mut Vec::new());
    }
}

/// A private folder that is removed with its last handle. Its path needs no quoting in JSON, a URL or a shell.
#[derive(Clone)]
pub struct Scratch(Arc<Folder>);

struct Folder(String);

impl Scratch {
    pub fn new() -> Result<Scratch> {
        let is_usable = |path: &str| {
            path.len() <= LONGEST_PARENT
                && path.chars().all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c))
        };
        let preferred = std::env::temp_dir()
            .canonicalize()
            .ok()
            .filter(|path| path.to_str().is_some_and(is_usable));
        let parent = preferred.map_or_else(|| Path::new("/tmp").canonicalize(), Ok)?;
        let mut folders = FOLDERS.lock().unwrap();
        let private = std::fs::Permissions::from_mode(0o700);
        let folder =
            tempfile::Builder::new().prefix("permcheck-").permissions(private).tempdir_in(&parent);
        let folder = folder
            .with_context(|| format!("cannot create a folder in {}", parent.display()))?
            .keep();
        let path = folder.to_string_lossy().into_owned();
        folders.push(folder);
        Ok(Scratch(Arc::new(Folder(path))))
    }

    pub fn path(&self) -> &str {
        &self.0.0
    }

    pub fn join(&self, name: &str) -> String {
        format!("{}/{name}", self.path())
    }

    /// Writes a file, given by absolute path or relative to this folder, with the folders above it.
    pub fn write(&self, path: &str, text: &str) -> io::Result<String> {
        let path = permcheck_core::machine::path::resolve(self.path(), path);
        let parent = Path::new(permcheck_core::machine::path::parent(&path));
        // A subject may have left a symlink here, to make permcheck write for it.
        let nearest =
            Path::new(&path).ancestors().find(|ancestor| ancestor.symlink_metadata().is_ok());
        if !nearest.is_some_and(|nearest| {
            nearest.canonicalize().is_ok_and(|real| real.starts_with(self.path()))
        }) {
            return Err(io::Error::other(format!("{path} is outside the scratch folder")));
        }
        let written = std::fs::create_dir_all(parent).and_then(|()| std::fs::write(&path, text));
        written.map_err(|cause| {
            io::Error::new(cause.kind(), format!("cannot write {path}: {cause}"))
        })?;
        Ok(path)
    }

    /// The text of a plain file in this folder. A subject's symlink or pipe is none.
    pub fn read(&self, path: &str) -> Option<String> {
        let real = Path::new(self.path()).join(path).canonicalize().ok()?;
        (real.starts_with(self.path()) && real.is_file())
            .then(|| permcheck_harness::disk::read(&real).ok())?
    }

    pub fn write_script(&self, path: &str, body: &str) -> io::Result<String> {
        self.write_executable(path, &format!("#!/bin/sh\n{body}\n"))
    }

    pub fn write_executable(&self, path: &str, text: &str) -> io::Result<String> {
        let path = self.write(path, text)?;
        std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o755))?;
        Ok(path)
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(&self.0);
        FOLDERS.lock().unwrap().retain(|folder| folder != Path::new(&self.0));
    }
}
