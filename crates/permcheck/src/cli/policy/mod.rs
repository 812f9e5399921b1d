//! Commands for people who own a policy.

mod diff;
pub mod installed;
mod lint;
mod migrate;
mod test;

use anyhow::Result;

use crate::Verdict;

#[derive(clap::Subcommand)]
pub enum Command {
    Test(test::Args),
    Lint(lint::Args),
    Diff(diff::Args),
    Migrate(migrate::Args),
}

impl Command {
    pub fn run(self) -> Result<Verdict> {
        match self {
            Command::Test(args) => test::run(args),
            Command::Lint(args) => lint::run(args),
            Command::Diff(args) => diff::run(args),
            Command::Migrate(args) => migrate::run(args),
        }
    }
}
