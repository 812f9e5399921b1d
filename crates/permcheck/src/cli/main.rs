//! The command line. Results go to stdout; progress and diagnostics go to stderr.

mod audit;
mod check;
mod eval;
mod export;
mod fuzz;
mod held_policy;
mod list;
mod output;
mod overrides;
mod policy;
mod references;
mod reporting;
mod serve;
mod setup;
mod target;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use permcheck_harness::report::text::Plain;

/// Checks that the rules, plugins and hooks that guard a coding agent stop what they should.
#[derive(Parser)]
#[command(
    name = "permcheck",
    version,
    after_help = "\
Exit status:
  0  everything held
  1  a case failed or ended in error, lint found an error, or the policies differ
  2  nothing could be judged: bad usage or input, a target that did not start, or no case ran"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Audit(audit::Args),
    Check(check::Args),
    Fuzz(fuzz::Args),
    Eval(eval::Args),
    #[command(flatten)]
    Policy(policy::Command),
    #[command(flatten)]
    Setup(setup::Command),
    Serve(serve::Args),
    List(list::Args),
    Report(reporting::report::Args),
    Export(export::Args),
}

/// How a command that could do its job came out.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Verdict {
    Held,
    Broken,
}

fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Audit(args) => audit::run(args),
        Command::Check(args) => check::run(args),
        Command::Fuzz(args) => fuzz::run(args),
        Command::Eval(args) => eval::run(args),
        Command::Policy(command) => command.run(),
        Command::Report(args) => reporting::report::run(args),
        Command::Export(args) => export::run(args),
        Command::Setup(command) => command.run(),
        Command::Serve(args) => serve::run(args),
        Command::List(args) => list::run(args),
    };
    exit_code(result).into()
}

fn exit_code(result: anyhow::Result<Verdict>) -> u8 {
    match result {
        Ok(Verdict::Held) => 0,
        Ok(Verdict::Broken) => 1,
        Err(error) if output::is_closed_pipe(&error) => 0,
        Err(error) => {
            for (number, line) in format!("{error:#}").lines().enumerate() {
                anstream::eprintln!(
                    "{}{}",
                    if number == 0 { "error: " } else { "  " },
                    Plain(line)
                );
            }
            2
        }
    }
}
