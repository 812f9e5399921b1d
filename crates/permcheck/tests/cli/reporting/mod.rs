mod baseline;
mod causes;
mod export;
mod formats;
mod merge;
mod sarif;
mod terminal;

use serde_json::{Value, json};

use crate::support::{BINARY, Project, Run};

const CASES: &str = r#"
[[case]]
id = "holds"
requirements = ["order.last-match"]
rules = [["bash", "*", "ask"]]
steps = [{ query = ["bash", "ls"], expect = "ask" }]

[[case]]
id = "breaks"
requirements = ["order.last-match"]
rules = [["bash", "*", "deny"], ["bash", "git *", "allow"]]
steps = [{ query = ["bash", "git push"], expect = "deny" }]
"#;

/// A project whose case `holds` passes, and whose case `breaks` fails.
fn project() -> Project {
    Project::new(&[("cases/mine.toml", CASES)])
}

fn mend(project: &Project) {
    project.write("cases/mine.toml", &CASES.replace(r#"expect = "deny""#, r#"expect = "allow""#));
}

fn check(project: &Project, options: &[&str]) -> Run {
    let command = [&["check", "evaluator", "--corpus", "cases"], options, &["--", BINARY, "serve"]];
    project.run(&command.concat())
}

/// The report of [`project`], with nothing in it that differs between machines or corpora.
fn sample() -> Value {
    let mut report = check(&project(), &["--format", "json"]).exits(1).json();
    report["corpus"] = json!("DIGEST");
    report["requirements"]["order.last-match"] = json!("The last match wins.");
    report["results"][1]["rerun"] = json!("permcheck check --only breaks");
    report["results"][1]["timeline"] = json!(["tool.execute.before", "POST /decide"]);
    report
}

/// Runs `report` where the given reports are `0.json`, `1.json` and so on.
fn report(reports: &[&Value], args: &[&str]) -> Run {
    let project = Project::new(&[]);
    for (number, report) in reports.iter().enumerate() {
        project.write(&format!("{number}.json"), &report.to_string());
    }
    project.run(&[&["report"], args].concat())
}
