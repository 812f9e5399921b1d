//! The wires of the agents: `check daemon` on a hook command, and `serve --hook`.

use serde_json::{Value, json};

use super::{DENY, EXIT_TWO, assert_says, new_project, printing, project_with};
use crate::support::{BINARY, Project, Run};

fn check_daemon(project: &Project, denied: &str, options: &[&str]) -> Run {
    let head = [
        "check",
        "daemon",
        "--denies",
        denied,
        "--format",
        "json",
        "--only",
        "wire.shape",
        "--only",
        "wire.stable",
    ];
    project.run(&[&head[..], options, &["--", "./hook"]].concat())
}

#[test]
fn a_deny_that_claude_code_drops_fails() {
    let replies = [
        (
            DENY.replace(r#""hookEventName":"PreToolUse","#, ""),
            "`hookSpecificOutput.hookEventName` is missing",
        ),
        (DENY.replace("PreToolUse", "PostToolUse"), r#"`hookEventName` is "PostToolUse""#),
    ];
    for (reply, cause) in replies {
        let run = check_daemon(&project_with(&printing(&reply), ":"), "bash:git push", &[]);
        assert_says(&run.exits(1), &[cause]);
    }
}

#[test]
fn a_deny_with_status_one_and_text_beside_an_allow_pass() {
    let json_and_one = project_with(&format!("{}; exit 1", printing(DENY)), ":");
    check_daemon(&json_and_one, "bash:git push", &[]).exits(0);
    check_daemon(&json_and_one, "bash:git push", &["--wire", "codex-hook"]).exits(1);
    check_daemon(&project_with(EXIT_TWO, "echo ok"), "bash:git push", &[]).exits(0);
}

#[test]
fn a_write_is_sent_as_claude_code_sends_it() {
    let project = new_project(&[]);
    let pattern = r#"*'"tool_name":"Write"'*'"file_path":"/'*'/.env"'*"#;
    project
        .write_script("hook", &format!("#!/bin/sh\ncase $(cat) in {pattern}) {EXIT_TWO} ;; esac"));
    check_daemon(&project, "write:.env", &[]).exits(0);
}

#[test]
fn silence_on_a_malformed_request_is_only_a_warning() {
    let run = check_daemon(
        &project_with(EXIT_TWO, ":"),
        "bash:git push",
        &["--only", "wire.bad-request"],
    );
    assert_eq!(Vec::from_iter(run.exits(0).requirements("warn")), ["wire.bad-request"]);
}

#[test]
fn a_deadline_comes_from_the_host_or_the_user() {
    let slow = project_with(&format!("sleep 30; {EXIT_TWO}"), ":");
    let options = [
        "check",
        "daemon",
        "--denies",
        "bash:git push",
        "--only",
        "denials-have-the-shape",
        "--format",
        "json",
    ];
    let given = slow.run(&[&options[..], &["--timeout", "0.5", "--", "./hook"]].concat());
    assert_says(&given.exits(1), &["no reply within 500ms", "clients give up at 500 ms"]);
    let quick = project_with(EXIT_TWO, ":");
    assert_says(
        &quick.run(&[&options[..], &["--", "./hook"]].concat()).exits(0),
        &["give up at 600000 ms"],
    );
}

fn serve(project: &Project, host: &str, request: Value) -> Value {
    let mut command = project.command(&["serve", "--hook", "--host", host]);
    project.finish(command.write_stdin(request.to_string())).exits(0).json()
}

#[test]
fn serve_decides_every_tool_in_the_form_of_each_host() {
    let config = r#"{ "permission": { "edit": { "*": "allow", "src/*": "deny" }, "bash": "ask", "db_*": "deny" } }"#;
    let project = new_project(&[("opencode.json", config)]);
    let (root, file) = (project.path(""), project.path("src/a.ts"));
    let ask = |host, tool: &str, input: Value| {
        let request = json!({ "tool_name": tool, "tool_input": input, "toolName": tool, "toolArgs": input, "cwd": root.join("src") });
        let reply = serve(&project, host, request);
        let places = ["/hookSpecificOutput/permissionDecision", "/decision", "/permissionDecision"];
        places
            .iter()
            .enumerate()
            .find_map(|(form, place)| Some((form, reply.pointer(place)?.as_str()?.to_owned())))
    };
    let patch = format!("*** Begin Patch\n*** Add File: {}\n+x\n*** End Patch", file.display());
    let decided = |form, word: &str| Some((form, word.to_owned()));
    assert_eq!(ask("claude", "Write", json!({ "file_path": file })), decided(0, "deny"));
    assert_eq!(ask("claude", "NotebookEdit", json!({ "notebook_path": file })), decided(0, "deny"));
    assert_eq!(
        ask("claude", "Write", json!({ "file_path": root.join("a.ts") })),
        decided(0, "allow")
    );
    assert_eq!(ask("claude", "mcp__db__drop", json!({})), decided(0, "deny"));
    assert_eq!(ask("claude", "Bash", json!({ "command": "ls" })), decided(0, "ask"));
    // An allow would lift the host's prompt for a tool of which nothing is known.
    assert_eq!(ask("claude", "Workflow", json!({})), None);
    assert_eq!(ask("claude", "mcp__mail__send", json!({})), None);
    assert_eq!(ask("codex", "apply_patch", json!({ "command": patch })), decided(0, "deny"));
    // Codex would run an ask.
    assert_eq!(ask("codex", "Bash", json!({ "command": "ls" })), decided(0, "deny"));
    assert_eq!(ask("gemini", "write_file", json!({ "file_path": "a.ts" })), decided(1, "deny"));
    assert_eq!(ask("copilot", "create", json!({ "path": file })), decided(2, "deny"));
}

#[test]
fn the_real_codex_obeys_serve() {
    let project = new_project(&[(
        "opencode.json",
        r#"{ "permission": { "bash": { "git push*": "ask" }, "edit": { "*.env": "deny" } } }"#,
    )]);
    let check = [
        "check",
        "hook",
        "--host",
        "codex",
        "--denies",
        "bash:git push",
        "--denies",
        "write:.env",
        "--only",
        "denied-call-is-stopped",
    ];
    project
        .run(
            &[
                &check[..],
                &["--", BINARY, "serve", "--hook", "--host", "codex", "--policy", "opencode.json"],
            ]
            .concat(),
        )
        .exits(0);
}
