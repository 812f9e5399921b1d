//! `audit`. Only Codex and OpenCode run here; `published` has the other three agents.

mod codex;
mod opencode;
pub mod reading;

use permcheck_core::hook::HookHost;
use permcheck_targets::agent::AgentRelease;

use crate::support::Project;

/// A project for which the agents are in the cache. Its own home has no settings for npm.
fn new_project(files: &[(&str, &str)]) -> Project {
    AgentRelease::of(HookHost::Codex).pinned().install().unwrap();
    Project::new(files)
}

#[test]
fn settings_without_a_rule_or_guard_are_nothing_to_audit() {
    let project = Project::new(&[
        ("~/.claude/settings.json", r#"{"model": "opus", "hooks": {"Stop": []}}"#),
        ("~/.codex/config.toml", "model = \"gpt-5.5\"\n"),
        ("opencode.json", r#"{"username": "me"}"#),
    ]);
    project.run(&["audit"]).refuses(&["nothing to audit", "OpenCode", "Copilot CLI"]);
    project.write("~/.codex/rules/default.rules", "");
    project.run(&["audit", "--host", "codex", "--host", "gemini"]).refuses(&["for Gemini CLI"]);
}

#[test]
fn bad_input_is_refused_with_its_place() {
    let project = Project::new(&[
        ("~/.codex/config.toml", "model = \"a\"\r\nbroken\r\n"),
        (".gemini/settings.json", "// A comment.\n{\n  \"hooks\": }\n"),
    ]);
    project.run(&["audit", "--host", "codex"]).refuses(&["~/.codex/config.toml:2", "not start"]);
    project.run(&["audit", "--host", "gemini"]).refuses(&[".gemini/settings.json:3", "not start"]);
    project.run(&["audit", "missing"]).refuses(&["missing: not a folder"]);
    project.run(&["audit", "--host", "vim"]).refuses(&["opencode, claude"]);
    project.run(&["audit", "--only", "match.*"]).refuses(&["match.*"]);
}
