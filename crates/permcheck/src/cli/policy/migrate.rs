use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::{Error, Result, ensure};
use permcheck_analysis::diff::Difference;
use permcheck_analysis::migrate::Migration;
use permcheck_analysis::{Input, Rewrite, migrate, write_all};
use permcheck_harness::report::text::{BOLD, Plain};

use crate::Verdict;
use crate::output::{self, Format};

/// Rewrite a config for OpenCode V1 and its agents for V2, and prove what stays the same
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  permcheck migrate
  permcheck migrate ~/.config/opencode --write

Exits 1 if a call that one of your rules decides is looser on V2, or an agent is lost.")]
pub struct Args {
    /// A project, or a folder of global config. No file outside it is changed
    #[arg(default_value = ".")]
    dir: PathBuf,

    /// Replace the files, instead of only printing the patch
    #[arg(long)]
    write: bool,

    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: Args) -> Result<Verdict> {
    let folder = args.dir.display();
    ensure!(args.dir.is_dir(), "{folder}: not a folder");
    let input = Input::open(&args.dir).map_err(Error::msg)?;
    let migration = migrate(&input).map_err(|cause| Error::msg(format!("{folder}: {cause}")))?;
    let patch: String = migration.files.iter().map(Rewrite::patch).collect();
    if args.write {
        write_all(&migration.files).map_err(Error::msg)?;
    }
    match args.format {
        Format::Text => print_text(&migration, &patch)?,
        Format::Json => {
            let mut json = serde_json::to_value(&migration)?;
            json["patch"] = patch.into();
            output::print_json(&json)?;
        }
    }
    match (migration.files.len(), args.write) {
        (0, _) => eprintln!("No file needs a change."),
        (_, true) => eprintln!("Wrote the files. OpenCode 1.19 no longer reads them."),
        (_, false) => eprintln!("Nothing was written. Give --write to apply this patch."),
    }
    let proof = &migration.proof;
    let undoes_own_rule = |change: &Difference| {
        change.is_loosened() && !change.is_default && change.deciders.old_rule.origin.is_some()
    };
    let is_safe = proof.is_complete() && !proof.differences.iter().any(undoes_own_rule);
    Ok(if is_safe { Verdict::Held } else { Verdict::Broken })
}

fn print_text(migration: &Migration, patch: &str) -> Result<()> {
    // A patch in a file must be exact, and one on a terminal must not steer it.
    if std::io::stdout().is_terminal() {
        let lines = patch.lines().map(|line| format!("{}\n", Plain(line.replace('\t', "    "))));
        output::print_document(&lines.collect::<String>())?;
    } else {
        output::print_document(patch)?;
    }
    let mut text = String::from("\n");
    if !migration.remarks.is_empty() {
        text += &format!("{BOLD}Remarks{BOLD:#}\n");
        text.extend(migration.remarks.iter().map(|remark| format!("  {}\n", Plain(remark))));
        text.push('\n');
    }
    output::print_text(&format!("{text}{}", migration.proof))
}
