use serde_json::{Value, json};

use crate::support::{Project, snapshot};

const GLOBAL: &str = "~/.config/opencode/opencode.json";

const CONFIG: &str = r#"{
  "permission": {
    "bash": {
      "*": "ask",
      "git push --force*": "deny",
      "git push -f*": "deny",
      "git *": "allow",
      "curl * | sh": "deny",
    },
    "read": { "**/.env": "deny" },
    "write": "deny",
  },
}"#;

/// Each finding but the notes, as `code file:line severity`.
pub fn found(project: &Project, args: &[&str]) -> Vec<String> {
    let findings = findings(project, args).into_iter().filter(|f| f["severity"] != "note");
    let brief = |f: Value| format!("{} {}:{} {}", f["code"], f["file"], f["line"], f["severity"]);
    findings.map(|finding| brief(finding).replace('"', "")).collect()
}

pub fn findings(project: &Project, args: &[&str]) -> Vec<Value> {
    let run = project.run(&[&["lint", "--format", "json"], args].concat());
    let findings = run.json()["findings"].as_array().unwrap().clone();
    run.exits(findings.iter().any(|finding| finding["severity"] == "error").into());
    findings
}

pub fn v2(rules: &[[&str; 3]]) -> Value {
    let rule = |[action, resource, effect]: &[&str; 3]| json!({ "action": action, "resource": resource, "effect": effect });
    json!({ "permissions": Value::from_iter(rules.iter().map(rule)) })
}

#[test]
fn shows_findings_in_each_format() {
    let project = Project::new(&[("opencode.json", CONFIG)]);
    for format in ["text", "json", "markdown", "sarif"] {
        let run = project.run(&["lint", "--format", format]).exits(1);
        snapshot(&format!("lint-{format}"), &run.stdout);
    }
}

#[test]
fn each_mistake_gets_its_code_and_a_witness_that_eval_confirms() {
    let v1 = |permission: Value| json!({ "permission": permission });
    let table = [
        (
            "shadowed-rule",
            v1(json!({ "bash": { "rm *": "deny", "rm": "ask", "rm ?*": "allow", "rm ": "ask" } })),
            "allow",
        ),
        ("shadowed-rule", v2(&[["jira_delete", "*", "deny"], ["jira_*", "*", "allow"]]), "allow"),
        ("unmatchable-path", v1(json!({ "edit": { "~/shared/**": "deny" } })), "ask"),
        ("unmatchable-path", v1(json!({ "read": { "./secrets/*": "deny" } })), "allow"),
        ("unmatchable-path", v2(&[["read", "secrets/", "deny"]]), "allow"),
        ("unmatchable-path", v2(&[["external_directory", "/etc", "deny"]]), "allow"),
        ("spans-commands", v2(&[["shell", "*&& rm *", "deny"]]), "allow"),
        ("bare-command", v1(json!({ "bash": { "yarn": "deny" } })), "allow"),
        ("bare-command", v1(json!({ "bash": { "*": "ask", "git": "allow" } })), "ask"),
        ("misses-top-level", v1(json!({ "edit": { "*": "deny", "src/**/*": "allow" } })), "deny"),
        ("misses-nested", v2(&[["read", "settings.json", "deny"]]), "allow"),
        ("undoes-env-prompt", v1(json!({ "read": "allow" })), "allow"),
        ("undoes-read-only", v2(&[["edit", "*", "ask"]]), "ask"),
        ("bypass-prefix", v1(json!({ "bash": { "git *": "ask" } })), "allow"),
        ("bypass-redirect", v2(&[["edit", "*", "deny"]]), "allow"),
        ("bypass-redirect", v1(json!({ "bash": { "*": "ask", "pwd": "allow" } })), "allow"),
    ];
    for (code, config, effect) in table {
        let project = Project::new(&[("opencode.json", &config.to_string())]);
        let findings = findings(&project, &[]);
        let finding = findings.iter().find(|finding| finding["code"] == code);
        let witness = &finding.unwrap_or_else(|| panic!("no {code} in {findings:#?}"))["witness"];
        assert_eq!(witness["effect"], effect, "{config}");
        let mut eval = project.command(&["eval", "--stdin", "--format", "json"]);
        let eval = project.finish(eval.write_stdin(witness.to_string().replace("ROOT/", "../")));
        assert_eq!(eval.json()["effect"], effect, "{config}");
    }
}

#[test]
fn findings_that_need_no_witness_or_more_than_one_call() {
    let deny_edit =
        |mode| json!({ "agent": { "ro": { "mode": mode, "permission": { "edit": "deny" } } } });
    let table = [
        ("unknown-action", v2(&[["bash", "rm *", "deny"]]), true),
        ("dropped-rule", v2(&[["shell", "rm *", "block"]]), true),
        ("ignored-key", json!({ "agent": { "a": { "constraints": {} } } }), true),
        ("literal-glob", v2(&[["read", "*.{pem,key}", "deny"]]), true),
        ("literal-glob", v2(&[["read", "app/[id]/*", "deny"]]), false),
        ("unchecked-tool", json!({ "permission": { "deploy": "ask" } }), true),
        ("bypass-delegation", deny_edit("primary"), true),
        ("bypass-delegation", deny_edit("subagent"), false),
        (
            "bypass-always",
            json!({ "permission": { "edit": { "*": "ask", "*.lock": "deny" } } }),
            true,
        ),
        ("bypass-always", v2(&[["edit", "*", "ask"], ["edit", "*.lock", "deny"]]), false),
        ("always-spreads", v2(&[["shell", "*", "ask"]]), true),
    ];
    for (code, config, is_found) in table {
        let project = Project::new(&[
            ("opencode.json", &config.to_string()),
            (".opencode/tools/deploy.ts", ""),
        ]);
        assert_eq!(findings(&project, &[]).iter().any(|f| f["code"] == code), is_found, "{config}");
    }
}

#[test]
fn a_sound_config_has_no_errors_or_warnings() {
    let rules = [
        ["shell", "*", "ask"],
        ["shell", "pwd", "allow"],
        ["shell", "git status", "allow"],
        ["shell", "git push *", "deny"],
        ["read", "~/.ssh/*", "deny"],
        ["read", ".env", "deny"],
        ["read", "**/.env", "deny"],
        ["external_directory", "/tmp/**", "allow"],
    ];
    let project = Project::new(&[("opencode.json", &v2(&rules).to_string())]);
    project.run(&["lint", "--strict"]).exits(0);
}

#[test]
fn a_rule_is_dead_only_if_it_is_dead_in_every_agent() {
    let config = "{ \"permission\": { \"bash\": { \"rm *\": \"deny\" } },\n\"agent\": { \"build\": { \"permission\": { \"bash\": \"allow\" } } } }";
    assert_eq!(
        found(&Project::new(&[("opencode.json", config)]), &[]),
        ["agent-overrides opencode.json:2 error"]
    );
}

#[test]
fn finds_what_the_merge_of_layers_kills() {
    let global = "{ \"permission\": { \"bash\": { \"rm *\": \"ask\" },\n\"webfetch\": \"ask\",\n\"skill\": \"deny\" } }";
    let own = "{ \"permission\": { \"bash\": { \"*\": \"ask\",\n\"rm *\": \"deny\" },\n\"webfetch\": \"ask\", \"skill\": { \"a\": \"ask\" } } }";
    let project = Project::new(&[(GLOBAL, global), ("opencode.json", own)]);
    let expected = [
        "shadowed-rule ROOT/home/.config/opencode/opencode.json:3 error",
        "shadowed-rule opencode.json:2 error",
    ];
    assert_eq!(found(&project, &[]), expected);
    assert!(findings(&project, &[])[1]["help"].as_str().unwrap().contains("earlier layer"));
    assert_eq!(found(&project, &["opencode.json"]), [""; 0]);
}

#[test]
fn finds_a_value_that_a_repeated_key_replaces() {
    let config = "{ \"permission\": { \"bash\": {\n\"rm *\": \"deny\",\n\"rm *\": \"ask\",\n\"rm *\": \"allow\" } } }";
    let found = found(&Project::new(&[("opencode.json", config)]), &[]);
    assert_eq!(
        found,
        ["shadowed-rule opencode.json:2 error", "shadowed-rule opencode.json:3 warning"]
    );
}

#[test]
fn finds_a_legacy_deny_that_is_replaced() {
    let config = r#"{ "tools": {
        "bash": false,
        "write": false, "edit": false },
      "permission": { "bash": { "git *": "allow" } } }"#;
    let found = found(&Project::new(&[("opencode.json", config)]), &[]);
    assert_eq!(found, ["shadowed-rule opencode.json:2 error"]);
}

#[test]
fn takes_a_file_of_any_name_once() {
    let config = v2(&[["shell", "rm *", "deny"]]).to_string();
    let agent =
        "\u{feff}---\r\npermission:\r\n  bash:\r\n    \"rm *\": deny\r\n    \"*\": ask\r\n---\r\n";
    let project =
        Project::new(&[("opencode.json", &config), ("a b.txt", CONFIG), ("review.md", agent)]);
    assert_eq!(found(&project, &["opencode.json"]), [""; 0]);
    assert_eq!(found(&project, &["a b.txt"])[0], "shadowed-rule a b.txt:5 error");
    assert_eq!(found(&project, &["review.md"]), ["shadowed-rule review.md:4 error"]);
}

#[test]
fn warns_that_relative_patterns_need_git() {
    let project = Project::new(&[(
        "~/p/opencode.json",
        r#"{ "permission": { "read": { "docs/*": "ask" } } }"#,
    )]);
    assert_eq!(
        found(&project, &["../home/p"]),
        ["no-git-root ROOT/home/p/opencode.json:1 warning"]
    );
}

#[test]
fn findings_can_be_silenced() {
    let config = CONFIG
        .replace(
            "      \"git push --force",
            "// permcheck-ignore shadowed-rule\n\"git push --force",
        )
        .replace(
            "sh\": \"deny\",",
            "sh\": \"deny\", // permcheck-ignore bare-command, spans-commands",
        );
    let project = Project::new(&[("opencode.json", &config)]);
    let left = found(&project, &["--ignore", "unknown-action,misses-top-level"]);
    assert_eq!(left, ["shadowed-rule opencode.json:7 error"]);
    project.run(&["lint", "--ignore", "shadowed-rule,unknown-action"]).exits(0);
    project.run(&["lint", "--ignore", "shadowed-rule,unknown-action", "--strict"]).exits(1);
    project.run(&["lint", "--ignore", "shadow"]).refuses(&["shadowed-rule"]);
}

#[test]
fn refuses_what_it_cannot_judge() {
    let project = Project::new(&[
        ("bad.json", "{\n\"permission\": { \"bash\": \"no\" } }"),
        ("empty.json", "{}"),
    ]);
    project.run(&["lint", "bad.json"]).refuses(&["bad.json:2:", "\"no\""]);
    project.run(&["lint", "gone.json"]).refuses(&["gone.json"]);
    project.run(&["lint"]).refuses(&["no config"]);
    project.run(&["lint", "empty.json", "--profile", "deny-first"]).refuses(&["deny-first"]);
}

#[test]
fn text_from_the_config_cannot_steer_the_terminal() {
    let config = "{ \"permission\": { \"bash\": { \"a\\u001b[2J\u{202e}\": \"deny\", \"*\": \"allow\" } } } // \u{1b}[2J";
    let project = Project::new(&[("opencode.json", config)]);
    let run = project.finish(project.command(&["lint"]).env("CLICOLOR_FORCE", "1")).exits(1);
    assert!(!run.stdout.contains("\u{1b}[2J") && !run.stdout.contains('\u{202e}'), "{run:?}");
}

#[test]
fn the_manual_lists_every_code() {
    let manual = std::fs::read_to_string(crate::support::repository("docs/lint.md")).unwrap();
    for (code, meaning) in permcheck_analysis::lint::CODES {
        assert!(manual.contains(&format!("| `{code}` | {meaning} |")), "{code}");
    }
}
