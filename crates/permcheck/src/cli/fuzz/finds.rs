//! The folder of finds. It is kept up to date during a run, so that a killed one loses none.

use std::path::PathBuf;
use std::{fs, io};

use permcheck_harness::fuzz::{Tally, to_toml};

pub struct Folder {
    pub path: PathBuf,
    /// The files that this run has made. Those of earlier runs are never removed.
    own: Vec<PathBuf>,
}

/// A find that is not on disk.
pub struct Unsaved {
    pub file: PathBuf,
    pub text: String,
    pub cause: io::Error,
}

impl Folder {
    pub fn new(path: PathBuf) -> Folder {
        Folder { path, own: Vec::new() }
    }

    pub fn file(&self, id: &str) -> PathBuf {
        self.path.join(format!("{id}.toml"))
    }

    /// Writes each find, and removes the larger forms that it has shrunk from.
    pub fn save(&mut self, tallies: &[Tally]) -> Vec<Unsaved> {
        let (mut current, mut unsaved) = (Vec::new(), Vec::new());
        for case in tallies.iter().flat_map(Tally::cases) {
            let (file, text) = (self.file(&case.id), to_toml(&case));
            if !file.exists() {
                self.own.push(file.clone());
            }
            let partial = file.with_extension("partial");
            let written = fs::create_dir_all(&self.path)
                .and_then(|()| fs::write(&partial, &text))
                .and_then(|()| fs::rename(&partial, &file));
            if let Err(cause) = written {
                let _ = fs::remove_file(partial);
                unsaved.push(Unsaved { file: file.clone(), text, cause });
            }
            current.push(file);
        }
        for outdated in
            self.own.extract_if(.., |file| unsaved.is_empty() && !current.contains(file))
        {
            let _ = fs::remove_file(outdated);
        }
        unsaved
    }
}
