use crate::support::{BINARY, Project, permcheck, snapshot};

const CASE: &str = r#"
[[case]]
id = "mine"
config = '{ "permission": { "bash": "ask" } }'
steps = [{ call = "bash:ls", expect = "ask" }]
"#;

fn check_cases(text: &str) -> crate::support::Run {
    Project::new(&[("cases/mine.toml", text)]).run(&[
        "check",
        "evaluator",
        "--corpus",
        "cases",
        "--",
        BINARY,
        "serve",
    ])
}

#[test]
fn the_reference_passes_every_case_over_the_protocol() {
    for profile in permcheck::Profile::ALL {
        let args = [
            "check",
            "evaluator",
            "--strict",
            "--format",
            "json",
            "--profile",
            profile.name(),
            "--",
            BINARY,
            "serve",
        ];
        let run = permcheck(&args).exits(0);
        assert_eq!(run.json()["format"], 1);
        assert_eq!(run.json()["summary"]["pass"], run.results("pass").len());
    }
}

#[test]
fn a_failure_shows_the_requirement_both_outcomes_and_a_rerun_line() {
    let run = permcheck(&[
        "check",
        "evaluator",
        "--profile",
        "v1",
        "--only",
        "always-keeps-a-deny",
        "--only=question-matches-an-emoji",
        "--",
        BINARY,
        "serve",
        "--profile",
        "opencode-1.19",
    ]);
    snapshot("check-failures", &run.exits(1).stdout.replace(BINARY, "permcheck"));
}

#[test]
fn a_rerun_line_runs_that_case_alone() {
    let serve = [BINARY, "serve", "--profile", "opencode-1.19"];
    let run = permcheck(
        &[&["check", "evaluator", "--profile", "v1", "--format", "json", "--"], &serve[..]]
            .concat(),
    );
    let rerun = run.results("fail")[0]["rerun"].as_str().unwrap().replacen("permcheck", BINARY, 1);
    let again = std::process::Command::new("sh").args(["-c", &rerun]).output().unwrap();
    assert!(String::from_utf8_lossy(&again.stdout).ends_with("0 pass, 1 fail\n"), "{again:?}");
}

#[test]
fn own_cases_replace_the_built_in_ones() {
    assert!(check_cases(CASE).exits(0).stdout.ends_with("1 pass, 0 fail\n"));
    check_cases(&CASE.replace(r#"expect = "ask""#, r#"expect = "deny""#)).exits(1);
    check_cases(&format!("\u{feff}{}", CASE.replace('\n', "\r\n"))).exits(0);
}

#[test]
fn a_broken_case_file_gets_file_line_and_cause() {
    for (broken, words) in [
        (CASE.replace("config", "confg"), ["mine.toml:4", "unknown field `confg`"]),
        (CASE.replace(r#""ask" }]"#, r#""aks" }]"#), ["mine.toml:5", "aks"]),
        (CASE.replace(r#"expect = "ask""#, "expect = {}"), ["mine.toml:5", "expects nothing"]),
        (CASE.replace("bash:ls", "bash"), ["mine.toml:5", "needs its command"]),
        (CASE.replace("steps = [{", "steps = [{{"), ["mine.toml:5", "error"]),
        (
            CASE.replace("id = ", "requirements = ['no.such']\nid = "),
            ["mine.toml:2", "unknown requirement"],
        ),
        (
            CASE.replace("id = ", "files.'../x' = ''\nid = "),
            ["mine.toml:2", "must lie in the project"],
        ),
        (CASE.repeat(2), ["mine.toml:7", "already used at"]),
        (format!("format = 2\nnews = 1\n{CASE}"), ["mine.toml:1", "newer permcheck"]),
    ] {
        check_cases(&broken).refuses(&words);
    }
}

#[test]
fn a_run_without_cases_is_no_pass() {
    permcheck(&["check", "--only", "no.such"]).refuses(&["no case ran", "no.such"]);
    permcheck(&["check", "--corpus", "no-such-folder"]).refuses(&["no-such-folder"]);
    check_cases("").refuses(&["no case ran"]);
}
