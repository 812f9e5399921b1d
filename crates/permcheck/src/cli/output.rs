//! Writing results.

use std::fmt::Display;
use std::io::{self, Write};

use anyhow::Result;
use clap::ValueEnum;
use permcheck_harness::report::text::steers;
use serde::Serialize;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

pub fn print(result: &(impl Display + Serialize), format: Format) -> Result<()> {
    match format {
        Format::Text => print_text(result),
        Format::Json => print_json(result),
    }
}

pub fn print_text(result: &impl Display) -> Result<()> {
    write(anstream::stdout(), &result.to_string())
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    // serde_json leaves some characters raw that a terminal acts on. They occur only in strings.
    let mut json = String::new();
    for c in serde_json::to_string_pretty(value)?.chars().chain(['\n']) {
        match c != '\n' && steers(c) {
            true => json += &format!("\\u{:04x}", u32::from(c)),
            false => json.push(c),
        }
    }
    print_document(&json)
}

/// Prints text that has no styles.
pub fn print_document(text: &str) -> Result<()> {
    write(io::stdout(), text)
}

/// A reader that has left changes nothing, least of all the exit status.
fn write(mut out: impl Write, text: &str) -> Result<()> {
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written?),
    }
}

/// Whether `error` is nothing but our own stdout having been closed.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.chain().count() == 1
        && error
            .downcast_ref::<io::Error>()
            .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
