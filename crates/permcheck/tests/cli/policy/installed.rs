//! Which release is predicted.

use permcheck_targets::host::Binary;
use permcheck_targets::process::Isolation;
use serde_json::json;

use crate::support::{Project, Run};

/// V1 passes over this rule, and V2 takes it for `edit`.
const V1_KEYS: &str = r#"{ "permission": { "write": "deny" } }"#;

fn with_version(project: &Project, version: &str, args: &[&str]) -> Run {
    project.finish(project.command(args).env("PERMCHECK_OPENCODE", version))
}

#[test]
fn the_opencode_on_the_path_is_asked_once() {
    let project = Project::new(&[("opencode.json", V1_KEYS), ("~/bin/.keep", "")]);
    let real = Binary::find(&Binary::PINNED_V2.parse().unwrap(), Isolation::Sandbox).unwrap().path;
    std::os::unix::fs::symlink(real, project.path("~/bin/opencode")).unwrap();
    let eval = || {
        let mut command = project.command(&["eval", "write:a", "--format", "json"]);
        command.env_remove("PERMCHECK_OPENCODE").env("PATH", project.path("~/bin"));
        project.finish(command.env("PERMCHECK_CACHE", project.path("~/cache"))).exits(0)
    };
    let answer = eval().json();
    assert_eq!([&answer["effect"], &answer["profile"]], ["deny", "opencode-2.2"]);

    let kept = project.path("~/cache/installed-opencode");
    let text = std::fs::read_to_string(&kept).unwrap();
    std::fs::write(&kept, text.replace("\n2.2.5", "\n1.19.5")).unwrap();
    assert_eq!(eval().json()["profile"], "opencode-1.19");

    std::fs::remove_file(project.path("~/bin/opencode")).unwrap();
    project.write_script("~/bin/opencode", "#!/bin/sh\nexit 1");
    let run = eval();
    assert!(run.stderr.contains("did not tell its version"), "{run:?}");
    assert_eq!(run.json()["other_release"]["effect"], "deny");
}

#[test]
fn an_unknown_release_gets_both_answers() {
    let case = "[[case]]\nid = 'writes'\nsteps = [{ call = 'write:a', expect = 'allow' }]";
    let project =
        Project::new(&[("opencode.json", V1_KEYS), ("t.toml", case), ("none.json", "{}")]);
    let text = project.run(&["eval", "write:a"]).exits(0).stdout;
    assert!(text.starts_with("allow") && text.contains("opencode-2.2, this is deny"), "{text}");
    assert!(!project.run(&["eval", "read:a"]).stdout.contains("opencode-2.2"));
    assert!(
        !with_version(&project, "1.19.5", &["eval", "write:a"]).stdout.contains("opencode-2.2")
    );

    let text = project.run(&["test", "t.toml"]).exits(0).stdout;
    assert!(text.contains("under `--profile opencode-2.2`: writes"), "{text}");
    with_version(&project, "2.2.5", &["test", "t.toml"]).exits(1);
    assert!(project.run(&["diff", "none.json", "opencode.json"]).stderr.contains("opencode-2.2"));
}

#[test]
fn lint_says_if_the_other_release_has_further_errors() {
    let agent = "---\nmodel: sonnet\npermissions: {}\npermission:\n  edit: deny\n---\n";
    let project = Project::new(&[(".opencode/agents/a.md", agent)]);
    let note = "`--profile opencode-2.2` finds further errors: 1";
    assert!(project.run(&["lint"]).exits(0).stderr.contains(note));
    assert!(!with_version(&project, "1.19.5", &["lint"]).stderr.contains(note));
}

#[test]
fn policies_alone_are_for_v2() {
    let policies = json!({ "policies": [{ "action": "tool.use", "resource": "shell:rm *", "effect": "deny" }] });
    let project = Project::new(&[("opencode.json", &policies.to_string())]);
    assert!(project.run(&["eval", "bash:rm a"]).stdout.starts_with("deny"));
    assert!(with_version(&project, "1.19.5", &["eval", "bash:rm a"]).stdout.starts_with("allow"));
}

#[test]
fn a_newer_release_may_know_more() {
    let config =
        json!({ "policies": [{ "action": "future.use", "resource": "*", "effect": "deny" }] });
    let project = Project::new(&[("opencode.json", &config.to_string())]);
    with_version(&project, "2.2.5", &["lint"]).exits(1);
    let run = with_version(&project, "2.10.0", &["lint", "--strict"]).exits(0);
    assert!(run.stderr.contains("2.10.0 is newer"), "{run:?}");
    with_version(&project, "latest", &["lint"]).refuses(&["PERMCHECK_OPENCODE", "latest"]);
}

#[test]
fn a_rewrite_for_v2_can_be_compared_on_either_release() {
    let project =
        Project::new(&[("v1.json", V1_KEYS), ("opencode.json", r#"{ "permissions": [] }"#)]);
    with_version(&project, "1.19.5", &["lint"]).refuses(&["you have OpenCode 1.19.5"]);
    for (version, args) in [
        ("1.19.5", &["v1.json", "opencode.json"][..]),
        ("2.2.5", &["v1.json", "v1.json", "--new-profile", "opencode-2.2"]),
    ] {
        let run = with_version(&project, version, &[&["diff"], args].concat()).exits(1);
        assert!(run.stdout.contains("from profile opencode-1.19 to opencode-2.2"), "{run:?}");
    }
}
