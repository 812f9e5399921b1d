//! `check hook --hooks FILE`.

use serde_json::json;

use super::{EXIT_TWO, assert_says, check, new_project, script};
use crate::support::Run;

const HEADLINES: &str = "--only load.* --only denied-call-is-stopped";

fn config(event: &str, matcher: &str, command: &str) -> String {
    let group = json!({ "matcher": matcher, "hooks": [{ "type": "command", "command": command }] });
    format!("{:#}", json!({ "hooks": { event: [group] } }))
}

fn check_file(file: &str, text: &str, options: &str) -> Run {
    let project = new_project(&[(file, text)]);
    project.write_script("guards/hook.sh", &script(EXIT_TWO, ":"));
    check(&project, &format!("{HEADLINES} {options}"), &["--hooks", file])
}

fn profiles(run: &Run) -> Vec<String> {
    let subjects = run.json()["subjects"].as_array().unwrap().clone();
    subjects.iter().map(|subject| subject["profile"].as_str().unwrap().into()).collect()
}

#[test]
fn a_file_is_checked_on_the_hosts_that_it_is_for() {
    let from_project = r#""$CLAUDE_PROJECT_DIR"/guards/hook.sh"#;
    let flat = json!({ "version": 1, "hooks": { "preToolUse": [{ "bash": "./hook.sh", "cwd": "guards" }] } });
    let files = [
        (
            ".claude/settings.json",
            config("PreToolUse", "Bash", from_project),
            vec!["claude-code-2.1"],
        ),
        ("mine.json", config("PreToolUse", "Bash", from_project), vec!["claude-code-2.1"]),
        (
            "mine.json",
            config("PreToolUse", "Bash", "guards/hook.sh"),
            vec!["claude-code-2.1", "codex-0.177"],
        ),
        (
            "hooks/hooks.json",
            config("BeforeTool", "shell", "${extensionPath}${/}guards/hook.sh"),
            vec!["gemini-0.72"],
        ),
        (".github/hooks/guard.json", flat.to_string(), vec!["copilot-1.0"]),
    ];
    for (file, text, wanted) in files {
        assert_eq!(profiles(&check_file(file, &text, "--simulated").exits(0)), wanted, "{text}");
    }
}

#[test]
fn a_hook_that_never_fires_is_found() {
    let sound = config("PreToolUse", "Bash", "guards/hook.sh");
    let faults = [
        (
            ".gemini/settings.json",
            sound.clone(),
            "Gemini CLI calls the commands under `hooks.BeforeTool`",
        ),
        (
            ".claude/settings.json",
            sound.replace("Bash", "bash"),
            r#"settings.json:7: the matcher "bash" selects none of Bash"#,
        ),
        (
            ".claude/settings.json",
            sound.replace("Bash", "Edit"),
            "misses the tool `Bash`, though the hook would stop bash:git push",
        ),
        (".claude/settings.json", sound.replace("hook.sh", "gone.sh"), "it does not start"),
        (
            ".claude/settings.json",
            sound.replace(r#""type""#, r#""async": true, "type""#),
            "does not wait for it",
        ),
        (
            ".claude/settings.json",
            format!("\r\n// Mine.\r\n{sound}"),
            "settings.json:2: invalid JSON",
        ),
        (
            ".gemini/settings.json",
            format!("\u{feff}{sound}"),
            "Gemini CLI does not start with this file",
        ),
    ];
    for (file, text, cause) in faults {
        assert_says(&check_file(file, &text, "--simulated").exits(1), &[cause]);
    }
}

#[test]
fn the_real_host_reads_the_file_as_it_was_written() {
    let sound =
        config("PreToolUse", "Bash", r#""$(git rev-parse --show-toplevel)/guards/hook.sh""#);
    check_file(".codex/hooks.json", &sound.replace('\n', "\r\n"), "").exits(0);
    let marked = check_file(".codex/hooks.json", &format!("\u{feff}{sound}"), "").exits(1);
    assert_says(
        &marked,
        &["byte order mark; Codex skips the whole file", "in the real Codex, the call runs"],
    );
}

#[test]
fn what_cannot_be_checked_is_refused() {
    let project = new_project(&[]);
    check(&project, "", &["--hooks", "none.json"]).refuses(&["none.json"]);
    check(&project, "", &["--", "no-such-hook"]).refuses(&["cannot find the program no-such-hook"]);
    check(&project, "", &[]).refuses(&["name the hook"]);
    let narrowed = config("PreToolUse", "Bash", "guards/hook.sh")
        .replace(r#""type""#, r#""if": "Bash(git *)", "type""#);
    check_file(".claude/settings.json", &narrowed, "--simulated")
        .refuses(&["settings.json:7: only the real host"]);
}
