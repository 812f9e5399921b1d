use serde_json::json;

use super::{CASES, check, mend, project, report, sample};
use crate::support::{Project, snapshot};

const FORMATS: [&str; 7] = ["text", "json", "junit", "sarif", "markdown", "html", "badge"];

#[test]
fn each_format_tells_the_failure() {
    let sample = sample();
    for format in ["text", "junit", "sarif", "markdown", "badge"] {
        let run = report(&[&sample], &["0.json", "--format", format]).exits(1);
        snapshot(&format!("report-{format}"), &run.stdout);
    }
}

#[test]
fn a_stored_report_gives_what_the_run_gave_with_the_same_exit_status() {
    let project = project();
    for code in [1, 0] {
        project.write("run.json", &check(&project, &["--format", "json"]).stdout);
        for format in FORMATS {
            let direct = check(&project, &["--format", format]).exits(code);
            let stored = project.run(&["report", "run.json", "--format", format]).exits(code);
            assert_eq!(direct.stdout, stored.stdout);
        }
        mend(&project);
    }
}

#[test]
fn a_warning_fails_only_a_strict_run() {
    let mut warned = sample();
    warned["results"][1]["outcome"] = json!("warn");
    (warned["summary"]["fail"], warned["summary"]["warn"]) = (json!(0), json!(1));
    let junit = report(&[&warned], &["0.json", "--format", "junit"]).exits(0);
    assert!(junit.stdout.contains(r#"failures="0" errors="0" skipped="1""#));

    let strict = report(&[&warned], &["0.json", "--strict", "--format", "json"]).exits(1).json();
    let junit = report(&[&strict], &["0.json", "--format", "junit"]).exits(1);
    assert!(junit.stdout.contains(r#"failures="1" errors="0" skipped="0""#));
}

#[test]
fn the_digest_follows_the_text_of_the_corpus_and_not_its_line_ends() {
    let digest = |text: &str| {
        let project = Project::new(&[("cases/mine.toml", text)]);
        check(&project, &["--format", "json"]).json()["corpus"].as_str().unwrap().to_owned()
    };
    assert_eq!(digest(CASES), digest(&format!("\u{feff}{}", CASES.replace('\n', "\r\n"))));
    assert_ne!(digest(CASES), digest(&CASES.replace("git push", "git pull")));
}

#[test]
fn control_characters_of_a_subject_reach_no_format() {
    let mut sample = sample();
    let text = json!("a\u{1b}[2J\u{0}\u{9b}\u{202e}\u{ffff}\rz");
    sample["subjects"][0]["name"] = text.clone();
    sample["results"][1]["case"] = text.clone();
    sample["results"][1]["message"] = text.clone();
    sample["results"][1]["timeline"][0] = text.clone();
    for format in FORMATS {
        let run = report(&[&sample], &["0.json", "--format", format]).exits(1);
        let is_raw = run.stdout.contains(['\u{1b}', '\0', '\u{9b}', '\u{202e}', '\u{ffff}', '\r']);
        assert!(!is_raw, "{format}");
    }
    let again = report(&[&sample], &["0.json", "--format", "json"]).json();
    assert_eq!(again["subjects"][0]["name"], text);
}

#[test]
fn markup_of_a_subject_stays_text_in_markdown() {
    let mut sample = sample();
    let text = json!("```|</details><img src=x> [a](https://a.example) @b *c* &lt;\n```");
    sample["subjects"][0]["name"] = text.clone();
    sample["subjects"][0]["notes"] = json!([text]);
    sample["requirements"]["order.last-match"] = json!("`a|<b>` <b>");
    sample["results"][1]["case"] = text.clone();
    sample["results"][1]["message"] = text;
    snapshot("report-markup", &report(&[&sample], &["0.json", "--format", "markdown"]).stdout);
}

#[test]
fn markdown_of_many_failures_fits_a_comment_and_says_what_it_leaves_out() {
    let mut sample = sample();
    let failure = |number| {
        let mut result = sample["results"][1].clone();
        result["requirements"] = json!([format!("mine.{number}")]);
        result
    };
    sample["results"] = (0..1000).map(failure).collect();
    sample["summary"]["fail"] = json!(1000);
    let markdown = report(&[&sample], &["0.json", "--format", "markdown"]).stdout;
    let left_out = 1000 - markdown.matches("<details>").count();
    assert!(
        markdown.len() < 65_536 && markdown.contains(&format!("\n{left_out} more did not fit"))
    );
}

#[test]
fn a_broken_report_is_refused() {
    let (sample, too_deep) = (sample(), (0..128).fold(json!(0), |inner, _| json!([inner])));
    for (pointer, value, cause) in [
        ("/format", json!(2), "newer permcheck"),
        ("/summary/fail", json!(0), "does not agree"),
        ("/summary/pass", json!(u64::MAX), "does not agree"),
        ("/results/0/subject", json!(3), "no subject"),
        ("/results/0/outcome", json!("fine"), "line 1"),
        ("/results/1/mismatches/0/observed/effect", too_deep, "recursion limit"),
    ] {
        let mut broken = sample.clone();
        *broken.pointer_mut(pointer).unwrap() = value;
        report(&[&broken], &["0.json"]).refuses(&["0.json", cause]);
    }
    report(&[], &["absent.json"]).refuses(&["absent.json"]);
    Project::new(&[("empty.json", "")]).run(&["report", "empty.json"]).refuses(&["not a report"]);
}
