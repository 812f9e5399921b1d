//! The real file system and environment.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use permcheck_core::config::Diagnostic;
use permcheck_core::limits::FILE_BYTES;
use permcheck_core::machine::{Entry, Machine};
use serde::de::DeserializeOwned;

/// This computer, as a host started in one folder sees it.
pub struct Disk {
    directory: String,
}

impl Disk {
    pub fn new(directory: &Path) -> Result<Disk, String> {
        let real = directory
            .canonicalize()
            .map_err(|cause| format!("{}: {cause}", directory.display()))?;
        if !real.is_dir() {
            return Err(format!("{}: not a folder", directory.display()));
        }
        Ok(Disk { directory: real.to_string_lossy().into_owned() })
    }
}

impl Machine for Disk {
    fn directory(&self) -> &str {
        &self.directory
    }

    fn var(&self, name: &str) -> Option<String> {
        let value =
            if name == "HOME" { std::env::home_dir()?.into() } else { std::env::var_os(name)? };
        Some(value.to_string_lossy().into_owned())
    }

    fn entry(&self, path: &str) -> Option<Entry> {
        let is_folder = std::fs::metadata(path).ok()?.is_dir();
        Some(if is_folder { Entry::Folder } else { Entry::File })
    }

    fn read(&self, path: &str) -> Result<String, String> {
        read(Path::new(path)).map_err(|cause| cause.to_string())
    }

    fn files_below(&self, folder: &str) -> Vec<String> {
        let entries =
            walkdir::WalkDir::new(folder).follow_links(true).min_depth(1).sort_by_file_name();
        let files = entries.into_iter().flatten().filter(|entry| entry.file_type().is_file());
        files
            .filter_map(|file| Some(file.path().strip_prefix(folder).ok()?.to_str()?.into()))
            .collect()
    }
}

/// The text of a file that is within the size limit.
pub fn read(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > FILE_BYTES {
        return Err(io::Error::other(format!("larger than {} MiB", FILE_BYTES >> 20)));
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// The version of the formats that users store: cases, ledgers and reports.
pub const FORMAT: u32 = 1;

/// Parses one of permcheck's own TOML files.
pub fn parse_toml<T: DeserializeOwned>(file: &str, text: &str) -> Result<T, Diagnostic> {
    parse_toml_up_to(FORMAT, file, text)
}

/// The same, for a kind of file whose `newest` format is another.
pub fn parse_toml_up_to<T: DeserializeOwned>(
    newest: u32,
    file: &str,
    text: &str,
) -> Result<T, Diagnostic> {
    #[derive(serde::Deserialize)]
    struct Header {
        format: Option<toml::Spanned<u32>>,
    }
    let located = |error: toml::de::Error| {
        Diagnostic::at(
            file,
            line_at(text, error.span().map_or(0, |span| span.start)),
            toml_message(&error),
        )
    };
    let document =
        toml::de::DeTable::parse(text).map_err(|error| located(error).traced_in(text))?;
    let header: Header =
        serde::Deserialize::deserialize(toml::de::Deserializer::from(document.clone()))
            .map_err(located)?;
    if let Some(format) = header.format.filter(|format| *format.get_ref() > newest) {
        let message = format!(
            "format {} needs a newer permcheck; this one reads format {newest}",
            format.get_ref()
        );
        return Err(Diagnostic::at(file, line_at(text, format.span().start), message));
    }
    T::deserialize(toml::de::Deserializer::from(document)).map_err(located)
}

/// What is wrong with a TOML value, in TOML's terms where serde names a Rust type.
pub fn toml_message(error: &toml::de::Error) -> String {
    let Some((found, rust_type)) = error.message().rsplit_once(", expected ") else {
        return error.message().into();
    };
    let wanted = match rust_type {
        "u8" => "a whole number from 0 to 255",
        "u16" => "a whole number from 0 to 65535",
        "u32" | "u64" | "usize" => "a whole number from 0 up",
        "i32" | "i64" => "a whole number",
        "f64" => "a number",
        "a boolean" => "true or false",
        "a sequence" => "a list",
        "path string" => "a path as a string",
        other if other == "a map" || other.starts_with("struct ") => "a table",
        other => other,
    };
    let found = found.replace("type: sequence", "type: list").replace("type: map", "type: table");
    format!("{found}, expected {wanted}")
}

pub fn line_at(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1
}
