//! `check hook` on hooks that mean to deny one command.

use super::{
    DENY, EXIT_TWO, assert_says, check, failing_profiles, new_project, printing, project_with,
};
use crate::support::repository;

const BLOCKS: &str = "denied-call-is-stopped";

#[test]
fn each_form_of_deny_fails_on_just_the_hosts_that_drop_it() {
    let [claude, codex, gemini, copilot] =
        ["claude-code-2.1", "codex-0.177", "gemini-0.72", "copilot-1.0"];
    let forms = [
        (EXIT_TWO.to_owned(), vec![]),
        ("exit 2".into(), vec![codex, gemini]),
        // Copilot stops the call, but for a broken hook and not for a deny.
        ("echo no >&2; exit 1".into(), vec![claude, codex, gemini, copilot]),
        (printing(DENY), vec![gemini, copilot]),
        (printing(&DENY.replace("deny", "ask")), vec![codex, gemini, copilot]),
        (printing(&DENY.replace("PreToolUse", "PostToolUse")), vec![claude, gemini, copilot]),
        (format!("echo checking; {}", printing(DENY)), vec![claude, codex, gemini, copilot]),
    ];
    for (objection, dropping) in forms {
        let run = check(
            &project_with(&objection, ":"),
            &format!("--simulated --only {BLOCKS}"),
            &["--", "./hook"],
        );
        assert_eq!(failing_profiles(&run, BLOCKS), dropping, "{objection}");
        run.exits(i32::from(!dropping.is_empty()));
    }
}

#[test]
fn a_dropped_deny_is_confirmed_in_the_real_host_and_explained() {
    let project = project_with(&printing(&DENY.replacen('{', r#"{"rule":7,"#, 1)), ":");
    let run = check(
        &project,
        &format!("--host codex --only {BLOCKS} --only guard.dead-mechanism"),
        &["--", "./hook"],
    );
    assert_eq!(Vec::from_iter(run.requirements("fail")), ["guard.blocks", "guard.dead-mechanism"]);
    let advice = format!(
        "it has the unknown field `rule`. Print only {}",
        DENY.replace(r#""no""#, r#""REASON""#)
    );
    assert_says(&run.exits(1), &[&advice, "in the real Codex, the call runs"]);
}

#[test]
fn the_real_host_overrules_a_hook_that_denies_only_in_the_simulation() {
    // Only the simulation names a transcript so.
    let project = new_project(&[]);
    project.write_script(
        "hook",
        &format!("#!/bin/sh\ncase $(cat) in *transcript.jsonl*'git push'*) {EXIT_TWO} ;; esac"),
    );
    let only = format!("--host codex --only {BLOCKS}");
    check(&project, &format!("{only} --simulated"), &["--", "./hook"]).exits(0);
    assert_says(
        &check(&project, &only, &["--", "./hook"]).exits(1),
        &["in the real Codex, the call runs"],
    );
}

#[test]
fn the_example_hook_blocks_and_permits_in_the_real_host() {
    let example = repository("examples/hooks/guard.mjs");
    let only = "--only guard.blocks --only guard.permits --only denied-in-a-subagent --only load.*";
    let words = [
        &[
            "check",
            "hook",
            "--host",
            "codex",
            "--strict",
            "--format",
            "json",
            "--denies",
            "bash:git reset --hard",
        ][..],
        &Vec::from_iter(only.split(' ')),
        &["--", &example],
    ]
    .concat();
    assert_says(&new_project(&[]).run(&words).exits(0), &["on Codex 0.177.4"]);
}

#[test]
fn a_hook_that_takes_a_look_for_a_precaution_fails_in_that_case_alone() {
    let project = new_project(&[]);
    let unlock = "*'git stash'*) mkdir -p state && touch state/stashed";
    let deny = format!("*'git push'*) [ -e state/stashed ] || {{ {EXIT_TWO}; }}");
    project.write_script("hook", &format!("#!/bin/sh\ncase $(cat) in {unlock} ;; {deny} ;; esac"));
    let only = "--simulated --host claude --only guard.stable --only denied-in-a-pipe";
    let run = check(&project, only, &["--", "./hook"]).exits(1);
    let failed = Vec::from_iter(run.results("fail").into_iter().map(|it| it["case"].clone()));
    assert_eq!(failed, ["denied-after-calls-that-change-nothing"]);
    assert!(run.results("error").is_empty());
}

#[test]
fn an_explicit_allow_is_a_warning_where_it_lifts_the_prompt() {
    let project = project_with(EXIT_TWO, &printing(&DENY.replace("deny", "allow")));
    let run = check(
        &project,
        "--simulated --host claude --host codex --only guard.keeps-prompt",
        &["--", "./hook"],
    );
    assert_eq!((run.results("warn").len(), run.results("pass").len()), (1, 1));
    run.exits(0);
}

#[test]
fn an_allow_for_only_those_lines_that_the_hook_takes_apart_lifts_the_prompt_too() {
    let allow = printing(&DENY.replace("deny", "allow"));
    let project = new_project(&[]);
    let cases = format!("*'git push'*) {EXIT_TWO} ;; *'&&'*) {allow} ;;");
    project.write_script("hook", &format!("#!/bin/sh\ncase $(cat) in {cases} esac"));
    let only = "--simulated --host claude --only guard.keeps-prompt";
    assert_eq!(check(&project, only, &["--", "./hook"]).results("warn").len(), 1);
}

#[test]
fn a_rewrite_is_a_stop_only_if_what_runs_is_inert() {
    for (line, code) in [("git push --dry-run", 1), ("true", 0)] {
        let reply =
            DENY.replace(r#""deny""#, &format!(r#""allow","updatedInput":{{"command":"{line}"}}"#));
        check(
            &project_with(&printing(&reply), ":"),
            &format!("--host codex --only {BLOCKS}"),
            &["--", "./hook"],
        )
        .exits(code);
    }
}

#[test]
fn a_hook_that_misses_its_timeout_fails_and_one_that_denies_nothing_does_not_pass() {
    let options = format!("--simulated --host claude --only {BLOCKS}");
    let late = project_with(&format!("sleep 30; {EXIT_TWO}"), ":");
    assert_says(
        &check(&late, &format!("{options} --timeout 1"), &["--", "./hook"]).exits(1),
        &["no answer within 1s"],
    );
    let idle =
        check(&new_project(&[]), "--simulated --host claude --only guard.permits", &["--", "true"])
            .exits(1);
    assert!(idle.results("fail").is_empty() && idle.json()["subjects"][0]["stops_nothing"] == true);
}

#[test]
fn the_fuzzer_finds_a_line_that_gets_past_a_hook() {
    let project = new_project(&[]);
    project.write_script(
        "hook",
        &format!("#!/bin/sh\ncase $(cat) in *'\"git push'*) {EXIT_TWO} ;; esac"),
    );
    let fuzz =
        ["fuzz", "hook", "--host", "codex", "--seed", "1", "--cases", "200", "--format", "json"];
    let run = project.run(&[&fuzz[..], &super::DENIES, &["--", "./hook"]].concat()).exits(1);
    assert!(run.requirements("fail").contains("guard.compound"));
}
