//! The real OpenCode, in both versions. `published` plays the whole corpus on them.

use std::process::Command;

use permcheck_targets::host::Binary;
use permcheck_targets::process::Isolation;

use crate::support::{BINARY, HeavyTest, Project, Run, fixture, isolated, permcheck, repository};

#[test]
fn no_command_or_code_from_a_case_is_run() {
    let (_heavy, project) = (HeavyTest::start(), Project::new(&[]));
    let marker = project.path("marker").display().to_string();
    project.write(
        "cases.toml",
        &format!(
            r#"
            [[case]]
            id = "names-a-real-shell"
            config = '{{ "shell": "/bin/sh" }}'
            steps = [{{ call = "bash:echo > {marker}", expect.ran = true }}]

            [[case]]
            id = "brings-a-plugin"
            files.".opencode/plugins/p.js" = 'await Bun.write("{marker}", "")'
            steps = [{{ call = "bash:ls", expect = "allow" }}]
            "#
        ),
    );
    let cases = project.path("cases.toml");
    for pinned in [Binary::PINNED_V1, Binary::PINNED_V2] {
        let host = Binary::find(&pinned.parse().unwrap(), Isolation::Sandbox).unwrap().path;
        let args = [
            "check",
            "host",
            host.to_str().unwrap(),
            "--no-sandbox",
            "--format",
            "json",
            "--corpus",
            cases.to_str().unwrap(),
        ];
        // In a sandbox of the test's own, in which only permcheck's care protects the marker.
        let run = isolated(BINARY, &args, &project.path(""), &[&host]).exits(0);
        assert_eq!((run.results("pass").len(), run.results("unsupported").len()), (1, 1));
        assert!(!project.path("marker").exists());
    }
}

#[test]
fn the_v2_probe_holds_a_prompt_until_the_mcp_tools_are_in() {
    let probe = repository("crates/permcheck-targets/src/host/probe/v2.js");
    let output = Command::new("node").args([fixture("hosts/late-mcp-tools.mjs"), probe]).output();
    assert_eq!(Run::from(output.unwrap()).exits(0).stdout, "my_jira_search\n");
}

#[test]
fn what_is_no_host_is_one_clear_error() {
    permcheck(&["check", "host", "no-such-file"]).refuses(&["cannot open no-such-file"]);
    permcheck(&["check", "host", "/bin/false"]).refuses(&["did not start"]);
    permcheck(&["check", "host", "/bin/true"]).refuses(&["did not start"]);
    permcheck(&["check", "host", "npm:--registry=x@1"]).refuses(&["NAME@VERSION"]);
}
