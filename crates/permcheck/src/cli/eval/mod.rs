mod stream;
mod views;

use std::borrow::Cow;
use std::path::PathBuf;

use anyhow::Result;
use permcheck::Profile;
use permcheck_core::Dialect;
use permcheck_core::config::{self, Policy};
use permcheck_core::machine::Workspace;
use permcheck_core::tools::Call;
use permcheck_harness::disk::Disk;
use permcheck_harness::report::text::Plain;

use crate::Verdict;
use crate::output::{self, Format};
use views::{Explanation, RuleList, View};

/// Predict what your OpenCode config does with a call, and explain why
#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  permcheck eval 'bash:git push --force'
  permcheck eval read:.env --agent plan
  echo '{"tool":"bash","args":{"command":"ls"}}' | permcheck eval --stdin --format json"#)]
#[command(group = clap::ArgGroup::new("input").required(true))]
pub struct Args {
    /// A call, by its tool and main argument
    #[arg(value_name = "TOOL:VALUE", group = "input")]
    call: Option<Call>,

    /// Read one {"tool", "args", "agent"?} per line, and answer each on one line
    #[arg(long, group = "input")]
    stdin: bool,

    /// Show the agent's whole rule list instead
    #[arg(long, group = "input")]
    rules: bool,

    /// The folder that OpenCode would be started in
    #[arg(long, default_value = ".")]
    dir: PathBuf,

    /// [default: the config's default agent]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,

    /// [default: the released one]
    #[arg(long, value_name = "NAME")]
    profile: Option<Profile>,

    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: Args) -> Result<Verdict> {
    let disk = Disk::new(&args.dir).map_err(anyhow::Error::msg)?;
    let workspace = Workspace::new(&disk);
    let policy = Policy::load(
        &workspace,
        args.profile.map_or_else(
            || {
                config::required_profile(&workspace)
                    .map(|profile| profile.unwrap_or(Profile::OPENCODE_1_19))
            },
            Ok,
        )?,
    )?;
    for note in &policy.notes {
        anstream::eprintln!("note: {}", Plain(note));
    }
    if args.stdin {
        stream::answer_each(&workspace, &policy, args.agent.as_deref(), args.format)?;
        return Ok(Verdict::Held);
    }
    let agent = policy.agent(args.agent.as_deref()).map_err(anyhow::Error::msg)?;
    let view = View { workspace: &workspace, profile: policy.profile, agent: &agent.name };
    match &args.call {
        Some(call) => {
            // A call may be typed in the names of either version. V2's model takes both as they are.
            let call = match policy.profile.dialect() {
                Dialect::V2 => Cow::Borrowed(call),
                dialect => call.in_dialect(dialect),
            };
            output::print(&Explanation::new(&call, view, agent, &policy)?, args.format)?
        }
        None => output::print(&RuleList { view, rules: agent.rules().collect() }, args.format)?,
    }
    Ok(Verdict::Held)
}
