use serde_json::{Value, json};

use crate::support::{Project, snapshot};

const OLD: &str = r#"{
  "permission": {
    "bash": {
      "*": "ask",
      "git *": "allow",
      "git push *": "deny",
      "ls *": "allow"
    }
  }
}"#;

const NEW: &str = r#"{
  "permission": {
    "bash": {
      "*": "ask",
      "git push *": "deny",
      "git *": "allow"
    }
  }
}"#;

fn changes(project: &Project, args: &[&str]) -> Vec<String> {
    let run = project.run(&[&["diff", "--format", "json", "--agent", "build"], args].concat());
    let brief = |d: &Value| {
        format!("{} {} {}>{}", d["action"], d["resource"], d["old"], d["new"]).replace('"', "")
    };
    let changes = Vec::from_iter(run.json()["differences"].as_array().unwrap().iter().map(brief));
    run.exits((!changes.is_empty()).into());
    changes
}

#[test]
fn shows_loosened_calls_first_in_each_format() {
    let project = Project::new(&[("old", OLD), ("new", NEW)]);
    for format in ["text", "json", "markdown"] {
        let run = project.run(&["diff", "old", "new", "--format", format]).exits(1);
        snapshot(&format!("diff-{format}"), &run.stdout);
    }
}

#[test]
fn a_rewrite_with_the_same_meaning_is_no_difference() {
    let split = OLD.replace("\"ls *\": \"allow\"", "\"ls\": \"allow\", \"ls **\": \"allow\"");
    let project = Project::new(&[
        ("opencode.json", OLD),
        ("~/a/b/opencode.json", &split),
        ("~/a/b/.git/HEAD", ""),
    ]);
    project.write("~/a/b/.opencode/skills/s/SKILL.md", "");
    project.write(".opencode/skills/s/SKILL.md", "");
    project.run(&["diff", ".", "../home/a/b"]).exits(0);
    project.run(&["diff", "opencode.json", "../home/a/b/opencode.json"]).exits(0);
}

#[test]
fn a_move_to_v2_follows_renamed_actions_and_respelt_paths() {
    let v1 = json!({ "permission": {
        "external_directory": "ask",
        "bash": { "rm *": "deny" },
        "task": "deny",
        "edit": { "../sibling/*": "deny" },
    } });
    let rule =
        |action, resource| json!({ "action": action, "resource": resource, "effect": "deny" });
    let v2 = json!({ "permission": { "external_directory": "ask" }, "permissions": [rule("bash", "rm *"), rule("subagent", "*")] });
    let project = Project::new(&[("v1", &v1.to_string()), ("v2", &v2.to_string())]);
    let loosened = |args: &[&str]| {
        Vec::from_iter(changes(&project, args).into_iter().filter(|c| c.ends_with(">allow")))
    };
    let same_file = ["v1", "v1", "--new-profile", "opencode-2.2"];
    assert_eq!(loosened(&same_file), ["shell cat /etc/hosts ask>allow"]);
    assert!(
        changes(&project, &same_file)
            .contains(&"external_directory ROOT/sibling/* deny>ask".into())
    );
    let moved = loosened(&["v1", "v2"]);
    assert!(moved.contains(&"shell rm deny>allow".into()), "{moved:?}");
    assert!(!moved.iter().any(|change| change.starts_with("subagent")), "{moved:?}");
}

#[test]
fn v2_policies_count() {
    let config = |action, resource| {
        json!({ "permissions": [], "policies": [{ "action": action, "resource": resource, "effect": "deny" }] }).to_string()
    };
    let (push, mcp) = (config("tool.use", "shell:git push *"), config("mcp.use", "jira"));
    let project =
        Project::new(&[("push", &push), ("mcp", &mcp), ("none", r#"{ "permissions": [] }"#)]);
    assert_eq!(changes(&project, &["push", "none"]), ["shell git push deny>allow"]);
    assert!(project.run(&["diff", "mcp", "none"]).exits(1).stdout.contains("mcp.use \"jira\""));
}

#[test]
fn compares_agents() {
    let agent = |effect| format!("---\npermission:\n  webfetch: {effect}\n---\n");
    let project =
        Project::new(&[("a.md", &agent("deny")), ("b.md", &agent("ask")), ("none", "{}")]);
    let report = project.run(&["diff", "a.md", "b.md", "--format", "json"]).exits(1).json();
    assert_eq!(report["differences"].as_array().unwrap().len(), 1);
    assert_eq!(report["differences"][0]["agent"], "b");
    assert!(project.run(&["diff", "a.md", "none"]).exits(1).stdout.contains("is gone"));
    project.run(&["diff", "none", "none", "--agent", "nobody"]).refuses(&["nobody"]);
}

#[test]
fn an_open_question_is_not_a_pass() {
    let (many, gap) = ("*a".repeat(12), "?".repeat(24));
    let config = |first| json!({ "permission": { "bash": { format!("{many}*{gap}"): first, format!("*a{gap}"): "ask", format!("{many}*?{gap}"): "ask" } } });
    let project =
        Project::new(&[("old", &config("deny").to_string()), ("new", &config("ask").to_string())]);
    project.run(&["diff", "old", "new", "--agent", "build"]).refuses(&["undecided"]);
}

#[test]
fn a_move_to_v2_puts_own_rules_first_and_shows_only_real_tools() {
    let project = Project::new(&[("v1", r#"{ "permission": { "write": "deny" } }"#)]);
    let args = ["diff", "v1", "v1", "--new-profile", "opencode-2.2"];
    let text = project.run(&args).exits(1).stdout;
    assert!(text.starts_with("Tightened\n  allow -> deny  edit"), "{text}");
    assert!(text.contains("Changed in the defaults") && text.contains("\n0 loosened"), "{text}");
    assert!(text.contains("ask -> allow  external_directory"), "{text}");
    assert!(!text.contains("  write \"") && !text.contains("todowrite"), "{text}");
}
