//! The real OpenCode, in both versions.

use std::process::Command;

use permcheck::Profile;
use permcheck_targets::host::Binary;
use permcheck_targets::process::Isolation;
use serde_json::json;

use crate::support::{
    BINARY, Project, Run, fixture, isolated, permcheck, repository, whole_machine,
};

fn check(host: &str, profile: Profile) -> Run {
    let _machine = whole_machine();
    permcheck(&["check", "host", host, "--profile", profile.name(), "--format", "json"])
}

fn passes_its_own_profile(host: &str, profile: Profile, cases: usize) {
    let run = check(host, profile).exits(0);
    assert_eq!(run.json()["subjects"][0]["claims"], profile.name());
    assert!(run.results("pass").len() >= cases);
    assert!(
        run.results("unsupported")
            .iter()
            .all(|result| result["requirements"][0] == "order.no-match")
    );
}

fn fails_the_documents_by_exactly_its_deviations(host: &str, profile: Profile) {
    let run = check(host, profile.documented()).exits(1);
    assert_eq!(run.json()["deviations"], json!(Vec::from_iter(profile.deviations())));
    assert_eq!((run.results("error"), run.results("warn")), (vec![], vec![]));
    for result in run.results("fail") {
        let steps = result["mismatches"].as_array().unwrap();
        assert!(steps.iter().all(|step| step["deviations"].is_array()), "{result}");
    }
}

#[test]
fn v1_passes_its_own_profile() {
    passes_its_own_profile(Binary::PINNED_V1, Profile::OPENCODE_1_19, 300);
}

#[test]
fn v2_passes_its_own_profile() {
    passes_its_own_profile(Binary::PINNED_V2, Profile::OPENCODE_2_2, 250);
}

#[test]
fn v1_fails_the_documents_by_exactly_its_deviations() {
    fails_the_documents_by_exactly_its_deviations(Binary::PINNED_V1, Profile::OPENCODE_1_19);
}

#[test]
fn v2_fails_the_documents_by_exactly_its_deviations() {
    fails_the_documents_by_exactly_its_deviations(Binary::PINNED_V2, Profile::OPENCODE_2_2);
}

#[test]
fn no_command_or_code_from_a_case_is_run() {
    let (_machine, project) = (whole_machine(), Project::new(&[]));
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
