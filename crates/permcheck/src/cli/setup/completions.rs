use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use crate::{Cli, Verdict, output};

/// Write the completion script for a shell
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  source <(permcheck completions bash)
  permcheck completions fish > ~/.config/fish/completions/permcheck.fish")]
pub struct Args {
    shell: Shell,
}

pub fn run(args: Args) -> Result<Verdict> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "permcheck", &mut script);
    output::print_document(&String::from_utf8(script)?)?;
    Ok(Verdict::Held)
}
