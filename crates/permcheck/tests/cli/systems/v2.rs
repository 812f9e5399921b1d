//! `eval` on configs for V2.

use serde_json::{Value, json};

use crate::support::{Project, snapshot};

const CONFIG: &str = r#"{
  "permissions": [
    { "action": "shell", "resource": "*", "effect": "ask" },
    { "action": "shell", "resource": "git *", "effect": "allow" },
    { "action": "edit", "resource": "*.lock", "effect": "deny" }
  ],
  "policies": [
    { "action": "tool.use", "resource": "shell:git push *", "effect": "deny" },
    { "action": "skill.use", "resource": "deploy", "effect": "deny" },
    { "action": "mcp.use", "resource": "my.jira", "effect": "deny" }
  ],
  "mcp": { "servers": { "my.jira": { "type": "remote", "url": "http://127.0.0.1:1" } } }
}"#;

const MISTAKES: &str = r#"{
  "permisions": [],
  "permissions": [
    { "action": "bash", "resource": "rm *", "effect": "deny" },
    { "action": "edit", "resource": "*", "effect": "never" },
    { "action": "read", "resource": "{file:./missing}", "effect": "deny" }
  ],
  "permission": { "doom_loop": "deny", "bash*": "deny" },
  "policies": [{ "action": "tool.use", "resource": "*", "effect": "ask" }],
  "default_agent": "explore",
  "agent": {
    "old": { "permissions": [] },
    "twice": { "permission": "deny" }
  },
  "agents": {
    "new": { "permission": "deny", "constraints": {} },
    "twice": {},
    "broken": { "model": "gpt-5", "permissions": [] }
  }
}"#;

fn eval(project: &Project, call: &str) -> Value {
    project.run(&["eval", call, "--format", "json"]).exits(0).json()
}

#[test]
fn a_permissions_list_anywhere_chooses_v2() {
    for (file, text, profile) in [
        ("opencode.json", r#"{ "permissions": [] }"#, "opencode-2.2"),
        ("opencode.jsonc", r#"{ "agents": { "a": { "permissions": [] } } }"#, "opencode-2.2"),
        ("~/.config/opencode/opencode.json", r#"{ "permissions": [] }"#, "opencode-2.2"),
        (".opencode/agents/a.md", "---\npermissions: []\n---\n", "opencode-2.2"),
        (".opencode/agents/a.md", "---\npermissions:\n  bash: deny\n---\n", "opencode-1.19"),
        ("opencode.json", r#"{ "permission": { "permissions": "deny" } }"#, "opencode-1.19"),
    ] {
        assert_eq!(eval(&Project::new(&[(file, text)]), "read:a")["profile"], profile, "{text}");
    }
}

#[test]
fn a_policy_is_shown_over_the_rules_that_it_beats() {
    let project = Project::new(&[("opencode.json", CONFIG)]);
    snapshot("eval-v2-policy", &project.run(&["eval", "bash:git push"]).exits(0).stdout);
    for (call, effect) in [
        ("skill:deploy", "deny"),
        ("skill:review", "allow"),
        ("my_jira_search", "deny"),
        ("my_docs_search", "allow"),
    ] {
        assert_eq!(eval(&project, call)["effect"], effect, "{call}");
    }
}

#[test]
fn a_stream_takes_the_names_of_either_version() {
    let calls = [
        (json!({ "tool": "shell", "args": { "command": "make" } }), "ask"),
        (json!({ "tool": "bash", "args": { "command": "git log" } }), "allow"),
        (json!({ "tool": "write", "args": { "path": "a.lock" } }), "deny"),
        (json!({ "tool": "write", "args": { "filePath": "a.lock" } }), "deny"),
        (json!({ "tool": "subagent", "args": { "agent": "explore" }, "agent": "general" }), "deny"),
        (json!({ "tool": "shell", "args": { "command": "git log 'a" } }), "deny"),
    ];
    let project = Project::new(&[("opencode.json", CONFIG)]);
    let input: String = calls.iter().map(|(call, _)| format!("{call}\n")).collect();
    let run = project.finish(project.command(&["eval", "--stdin"]).write_stdin(input)).exits(0);
    let effects: Vec<_> = run.stdout.lines().map(|line| line.split(' ').next().unwrap()).collect();
    assert_eq!(effects, calls.map(|(_, effect)| effect));
}

#[test]
fn all_that_the_host_drops_is_a_note() {
    let project = Project::new(&[
        ("opencode.json", MISTAKES),
        ("opencode.jsonc", "{\n  \"permissions\": [\n"),
        (".opencode/opencode.json", r#"{ "plugins": ["-opencode.config.agent", "opencode.*"] }"#),
        ("~/.config/opencode/config.json", "{}"),
    ]);
    snapshot("eval-v2-notes", &project.run(&["eval", "shell:rm a"]).exits(0).stderr);
    project.write(".opencode/opencode.json", r#"{ "plugins": ["-opencode.config.*"] }"#);
    assert!(eval(&project, "read:a")["notes"].to_string().contains("disabled-rules"));
}
