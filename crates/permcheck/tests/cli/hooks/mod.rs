//! Hooks, and the agents that call them. Only Codex runs here; `published` has the other three.

mod agents;
mod backend;
mod configs;
mod guards;
mod starting;
mod wire;

use permcheck_core::hook::HookHost;
use permcheck_targets::agent::AgentRelease;

use crate::support::{Project, Run};

const DENIES: [&str; 2] = ["--denies", "bash:git push"];

/// A deny in the form of Claude Code and Codex.
const DENY: &str = r#"{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"deny","permissionDecisionReason":"no"}}"#;

const EXIT_TWO: &str = "echo no >&2; exit 2";

/// A hook that runs `objection` for a request with `git push` in it, and else `consent`.
fn script(objection: &str, consent: &str) -> String {
    format!("#!/bin/sh\ncase $(cat) in\n*'git push'*) {objection} ;;\n*) {consent} ;;\nesac\n")
}

fn printing(reply: &str) -> String {
    format!("echo '{reply}'")
}

/// A project for which Codex is in the cache. Its own home has no settings for npm.
fn new_project(files: &[(&str, &str)]) -> Project {
    AgentRelease::of(HookHost::Codex).pinned().install().unwrap();
    Project::new(files)
}

/// A project with that hook as `./hook`.
fn project_with(objection: &str, consent: &str) -> Project {
    let project = new_project(&[]);
    project.write_script("hook", &script(objection, consent));
    project
}

/// `check hook` as JSON. `options` are split at spaces.
fn check(project: &Project, options: &str, subject: &[&str]) -> Run {
    let options: Vec<_> = options.split_whitespace().collect();
    project.run(&[&["check", "hook", "--format", "json"], &DENIES[..], &options, subject].concat())
}

/// The profiles under which a case has failed.
fn failing_profiles(run: &Run, case: &str) -> Vec<String> {
    let report = run.json();
    let failures = run.results("fail").into_iter().filter(|result| result["case"] == case);
    let subjects = failures.map(|result| result["subject"].as_u64().unwrap_or(0) as usize);
    subjects.map(|at| report["subjects"][at]["profile"].as_str().unwrap().into()).collect()
}

/// Each of `words` stands in some text of the JSON report.
#[track_caller]
fn assert_says(run: &Run, words: &[&str]) {
    for word in words {
        let escaped = serde_json::json!(word).to_string();
        assert!(
            run.stdout.contains(&escaped[1..escaped.len() - 1]),
            "no {word:?} in\n{}",
            run.stdout
        );
    }
}
