//! Subjects that a guess would judge wrongly.

mod loading;
mod plugins;
mod services;
mod simulation;

use permcheck_targets::host::Binary;

use crate::support::{Project, Run};

const V1: &str = Binary::PINNED_V1;
const V2: &str = Binary::PINNED_V2;

/// A V1 plugin with this body for its before-hook, in which `input`, `output` and `line` are known.
fn before_hook(body: &str) -> String {
    format!(
        "export default async () => ({{ async 'tool.execute.before'(input, output) {{
            const line = String(output.args.command)
            {body}
        }} }})"
    )
}

/// Checks `subject` by the cases or requirements of `only`, as a guard that denies `git push`.
fn check(project: &Project, subject: &str, host: &str, only: &[&str], options: &[&str]) -> Run {
    let mut args = vec!["check", "plugin", subject, "--host", host, "--format", "json"];
    args.extend(only.iter().flat_map(|id| ["--only", id]));
    if !options.contains(&"--denies") {
        args.extend(["--denies", "bash:git push"]);
    }
    project.run(&[&args, options].concat())
}

fn check_source(source: &str, host: &str, only: &[&str], options: &[&str]) -> Run {
    check(&Project::new(&[("guard.js", source)]), "guard.js", host, only, options)
}

/// What was observed in each step that failed.
fn observed(run: &Run) -> Vec<String> {
    let results = run.results("fail");
    let mismatches = results.iter().flat_map(|result| result["mismatches"].as_array().unwrap());
    mismatches
        .map(|step| format!("{} {}", step["input"].as_str().unwrap(), step["observed"]))
        .collect()
}
