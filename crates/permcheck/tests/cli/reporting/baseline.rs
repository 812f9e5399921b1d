use std::fs;

use permcheck::{Corpus, Report};
use permcheck_harness::report::baseline::Baseline;
use serde_json::json;

use super::{CASES, check, mend, project, sample};
use crate::support::{BINARY, Project, snapshot};

/// In format 1.
const KNOWN: &str = "format = 1\n\n[known]\nbreaks = \"fail\"\n";
/// The same failure, as it is written today.
const ENTRY: &str =
    r#"breaks = { outcome = "fail", steps = ['bash "git push"'], from = "cases/mine.toml" }"#;
const USE: [&str; 2] = ["--baseline", "known.toml"];
const WRITE: [&str; 2] = ["--write-baseline", "known.toml"];

fn with_baseline(text: &str) -> Project {
    let project = project();
    project.write("known.toml", text);
    project
}

fn written(project: &Project) -> String {
    fs::read_to_string(project.path("known.toml")).unwrap()
}

#[test]
fn a_written_baseline_makes_its_failures_known() {
    let project = project();
    check(&project, &WRITE).exits(0);
    assert_eq!(written(&project), format!("format = 2\n\n[known]\n{ENTRY}\n"));
    let run = check(&project, &["--baseline=known.toml", "--format", "json"]).exits(0);
    assert_eq!([&run.json()["summary"]["known"], &run.json()["summary"]["fail"]], [1, 0]);
    assert_eq!(run.results("known")[0]["case"], "breaks");
}

#[test]
fn format_1_accepts_whole_cases_until_it_is_written_again() {
    let project = with_baseline(&format!("# Ours\n{KNOWN}"));
    assert!(check(&project, &USE).exits(0).stdout.contains("accepts whole cases"));
    check(&project, &WRITE).exits(0);
    assert_eq!(written(&project), format!("# Ours\nformat = 2\n\n[known]\n{ENTRY}\n"));
    assert!(!check(&project, &USE).exits(0).stdout.contains("whole cases"));
}

#[test]
fn an_accepted_step_excuses_no_other() {
    let with_steps = |resources: &[&str]| {
        let step = |resource| format!(r#"{{ query = ["bash", "{resource}"], expect = "deny" }}"#);
        let steps = Vec::from_iter(resources.iter().map(step)).join(", ");
        CASES.replace(&step(&"git push"), &steps)
    };
    let project = Project::new(&[("cases/mine.toml", &with_steps(&["git a", "git b", "rm"]))]);
    project.write("old.json", &check(&project, &["--format", "json"]).stdout);
    check(&project, &WRITE).exits(0);
    check(&project, &USE).exits(0);

    for (resources, news) in
        [(["git a", "git b", "git c"], "git c"), (["git a", "git b", "git a"], "git a")]
    {
        project.write("cases/mine.toml", &with_steps(&resources));
        let run = check(&project, &[USE, ["--format", "json"]].concat()).exits(1);
        assert_eq!(run.results("fail")[0]["mismatches"][0]["input"], format!("bash {news:?}"));
        project.write("new.json", &check(&project, &["--format", "json"]).stdout);
        let changes = project.run(&["report", "new.json", "--since", "old.json"]).exits(1).stdout;
        assert!(changes.contains(&format!("now also fails on bash {news:?}")), "{changes}");
    }

    project.write("cases/mine.toml", &with_steps(&["git a", "rm"]));
    assert!(
        check(&project, &USE).exits(1).stdout.contains(r#"no longer fails on "bash \"git b\"""#)
    );
    project.write("new.json", &check(&project, &["--format", "json"]).stdout);
    project.run(&["report", "new.json", "--since", "old.json"]).exits(0);
}

#[test]
fn the_entries_of_another_corpus_stay_and_fail_nothing() {
    let project = with_baseline("[known]\nempty-pattern = 'fail'\n");
    check(&project, &WRITE).exits(0);
    project
        .write("others/theirs.toml", &CASES.replace("breaks", "theirs").replace("holds", "fine"));
    for options in [WRITE, USE] {
        let command =
            [&["check", "evaluator", "--corpus", "others"], &options[..], &["--", BINARY, "serve"]];
        project.run(&command.concat()).exits(0);
    }
    for entry in ["empty-pattern = 'fail'", ENTRY, "theirs = "] {
        assert!(written(&project).contains(entry), "{}", written(&project));
    }
}

#[test]
fn a_new_failure_fails_the_run() {
    let project = with_baseline(KNOWN);
    project.write("cases/mine.toml", &CASES.replace(r#"expect = "ask""#, r#"expect = "deny""#));
    assert!(check(&project, &USE).exits(1).stdout.ends_with("0 pass, 1 fail, 1 known\n"));
    check(&with_baseline(&KNOWN.replace("fail", "warn")), &USE).exits(1);
}

#[test]
fn a_stale_entry_fails_the_run_unless_its_case_was_left_out() {
    let project = with_baseline(KNOWN);
    mend(&project);
    snapshot("baseline-stale", &check(&project, &USE).exits(1).stdout);
    check(&project, &[USE, ["--only", "holds"]].concat()).exits(0);
}

#[test]
fn an_unknown_id_fails_even_a_narrowed_run() {
    let project = with_baseline(&format!("{KNOWN}gone = 'fail'\n"));
    let run = check(&project, &[USE, ["--only", "holds"]].concat()).exits(1);
    assert!(run.stdout.contains("known.toml:5: no case has the id \"gone\""), "{run:?}");
}

#[test]
fn writing_keeps_comments_symlinks_and_entries_that_were_not_run() {
    let kept = format!("# Ours\nformat = 2\n\n[known]\n# On purpose.\n{ENTRY} # for now\n");
    let gone = "gone = { outcome = 'fail', from = 'cases/mine.toml' }";
    let project = project();
    project.write("real.toml", &format!("{kept}{gone}\nholds = 'fail'\n"));
    std::os::unix::fs::symlink("real.toml", project.path("known.toml")).unwrap();
    check(&project, &[WRITE, ["--only", "holds"]].concat()).exits(0);
    assert_eq!(written(&project), kept);
    assert!(project.path("known.toml").is_symlink());

    project.write("real.toml", &kept.replace("fail", "error"));
    check(&project, &WRITE).exits(0);
    assert_eq!(written(&project), kept);
}

#[test]
fn a_rerun_line_leaves_the_baseline_alone() {
    let run = check(&project(), &[WRITE, ["--format", "json"]].concat());
    let rerun = run.results("known")[0]["rerun"].to_string();
    assert!(rerun.contains("--corpus cases --only breaks --") && !rerun.contains("known.toml"));
}

#[test]
fn a_baseline_reads_the_same_with_a_bom_and_crlf() {
    let project = with_baseline(&format!("\u{feff}{}", KNOWN.replace('\n', "\r\n")));
    check(&project, &USE).exits(0);
    check(&project, &WRITE).exits(0);
}

#[test]
fn a_file_that_is_no_baseline_is_refused_and_kept() {
    for (text, words) in [
        ("format = 3\nnews = 1\n", ["known.toml:1", "newer permcheck"]),
        ("[package]\nname = 'mine'\n", ["known.toml:1", "unknown field `package`"]),
        ("[known]\nholds = { outcome = 'fail', step = [] }\n", ["known.toml:2", "steps"]),
        ("[known]\nholds = 'pass'\n", ["known.toml:2", "expected `fail`"]),
    ] {
        let project = with_baseline(text);
        check(&project, &USE).refuses(&words);
        check(&project, &WRITE).refuses(&words);
        assert_eq!(written(&project), text);
    }
    check(&project(), &USE).refuses(&["known.toml"]);
}

#[test]
fn a_target_that_only_breaks_gets_no_baseline() {
    let project = project();
    let adapter = r#"read hello; echo '{"protocol":1,"ops":["rules"]}'"#;
    let args =
        [&["check", "evaluator", "--corpus", "cases"], &WRITE[..], &["--", "sh", "-c", adapter]];
    project.run(&args.concat()).refuses(&["not written"]);
    assert!(!project.path("known.toml").exists());
}

#[test]
fn a_failure_of_one_subject_does_not_excuse_another() {
    let failing: Report = serde_json::from_value(sample()).unwrap();
    let mut passing = sample();
    passing["results"][1]["outcome"] = json!("pass");
    (passing["summary"]["pass"], passing["summary"]["fail"]) = (json!(2), json!(0));
    let mut first = failing.clone().joined(serde_json::from_value(passing).unwrap());
    let mut later = failing.clone().joined(failing);

    let (project, corpus) = (project(), Corpus::default());
    let empty = Baseline::load_or_new(&project.path("known.toml")).unwrap();
    let baseline = empty.update(&first, &corpus).unwrap();
    snapshot("baseline-subjects", &written(&project));
    baseline.apply(&mut first, &corpus);
    baseline.apply(&mut later, &corpus);
    assert!(first.held() && !later.held());
    assert_eq!([later.summary_of(0).known, later.summary_of(1).fail], [1, 1]);
}
