//! Commands for getting started.

mod completions;
mod init;
mod schema;

use anyhow::Result;

use crate::Verdict;

#[derive(clap::Subcommand)]
pub enum Command {
    Init(init::Args),
    Schema(schema::Args),
    Completions(completions::Args),
}

impl Command {
    pub fn run(self) -> Result<Verdict> {
        match self {
            Command::Init(args) => init::run(args),
            Command::Schema(args) => schema::run(args),
            Command::Completions(args) => completions::run(args),
        }
    }
}
