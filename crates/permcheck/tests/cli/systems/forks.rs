//! Hosts that have no profile of their own.

use permcheck_targets::host::{NameSettings, Names};
use serde_json::json;

use crate::support::{Project, permcheck};

#[test]
fn names_follow_from_the_app_unless_they_are_given() {
    let with =
        |settings| Names::default().with(serde_json::from_value::<NameSettings>(settings).unwrap());
    let names = with(json!({ "app": "my-fork", "config-file": "agent.json" })).unwrap();
    assert_eq!(
        [&names.config_file, &names.folder, &names.variable("DB")],
        ["agent", ".my-fork", "MY_FORK_DB"]
    );
    for folder in ["..", "a/b", "a\"b", ""] {
        assert!(with(json!({ "folder": folder })).is_err(), "{folder}");
    }
}

#[test]
fn reports_become_a_table_of_requirement_by_subject() {
    let project = Project::new(&[]);
    for (file, served) in [("documented.json", "v2"), ("released.json", "opencode-2.2")] {
        let serve = ["--", crate::support::BINARY, "serve", "--profile", served];
        let check =
            ["check", "evaluator", "--profile", "v2", "--format", "json", "--only", "v2-v1-*"];
        project.write(file, &permcheck(&[&check[..], &serve].concat()).stdout);
    }
    let table = project
        .run(&["list", "--format", "markdown", "--results", "documented.json", "released.json"])
        .exits(0)
        .stdout;
    assert!(table.contains("| order.written | pass | fail 1/1 |"), "{table}");
    // The failed case names this one too, but its deviation does not break it.
    assert!(table.contains("| config.v1-keys | pass | pass |") && !table.contains("tool.shell"));
    project.run(&["list", "--results", "missing.json"]).refuses(&["missing.json"]);
}
