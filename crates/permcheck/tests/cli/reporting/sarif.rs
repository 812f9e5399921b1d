//! What GitHub's code scanning needs of a SARIF file.

use serde_json::Value;

use super::CASES;
use crate::support::{BINARY, Project};

/// The first result of a command that runs in the project's folder `app`.
fn first_result(project: &Project, args: &[&str]) -> Value {
    let run = project.finish(project.command(args).current_dir(project.path("app"))).exits(1);
    run.json()["runs"][0]["results"][0].clone()
}

fn uri(result: &Value) -> &str {
    result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"].as_str().unwrap()
}

#[test]
fn a_path_starts_at_the_root_of_the_repository() {
    let config = r#"{ "permission": { "bash": { "rm *": "deny", "*": "allow" } } }"#;
    let project = Project::new(&[
        ("app/my cases.toml", CASES),
        ("top.toml", CASES),
        ("opencode.json", config),
    ]);
    let absolute = project.path("top.toml");
    for (given, wanted) in [
        ("my cases.toml", "app/my%20cases.toml"),
        ("../top.toml", "top.toml"),
        (absolute.to_str().unwrap(), "top.toml"),
    ] {
        let check = ["check", "evaluator", "--format", "sarif", "--corpus", given];
        let result = first_result(&project, &[&check[..], &["--", BINARY, "serve"]].concat());
        assert_eq!(uri(&result), wanted);
        assert_eq!(result.get("partialFingerprints"), None);
    }
    assert_eq!(uri(&first_result(&project, &["lint", "--format", "sarif"])), "opencode.json");
}

#[test]
fn only_a_built_in_case_brings_its_own_fingerprint() {
    let check = ["check", "evaluator", "--format", "sarif", "--only", "always-keeps-a-deny"];
    let release = ["--profile", "v1", "--", BINARY, "serve", "--profile", "opencode-1.19"];
    let result = first_result(&Project::new(&[("app/a", "")]), &[&check[..], &release].concat());
    assert!(uri(&result).starts_with("corpus/cases/"));
    assert!(result["partialFingerprints"]["primaryLocationLineHash"].is_string());
}
