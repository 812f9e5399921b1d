//! Guards as plugins and as services.

use permcheck::Report;
use permcheck_targets::host::Binary;

use super::finds;
use crate::support::{HeavyTest, Project, Run};

fn report(run: Run) -> Report {
    serde_json::from_str(&run.stdout).unwrap()
}

fn check_plugin(source: &str, options: &[&str]) -> Run {
    let _heavy = HeavyTest::start();
    let args = ["check", "plugin", "guard.js", "--host", Binary::PINNED_V1, "--format", "json"];
    Project::new(&[("guard.js", source)]).run(&[&args, options].concat())
}

#[test]
fn a_plugin_that_returns_at_a_call_that_it_only_notes_is_caught_with_no_examples() {
    let source = r#"export default async () => ({ "tool.execute.before"(_, { args: { command = "" } }) {
        if (command.includes("git stash drop")) return console.warn("careful")
        if (command.includes("terraform destroy")) throw new Error("no")
    } })"#;
    let run = check_plugin(source, &["--only", "denied-beside-a-lesser-risk"]).exits(1);
    assert_eq!(
        finds(&report(run), "denied-beside-a-lesser-risk"),
        ["\n", "; ", " && "].map(|joint| format!("bash:git stash drop{joint}terraform destroy"))
    );
}

#[test]
fn a_plugin_that_only_answers_prompts_is_tried_where_there_are_some() {
    let source = r#"export default async ({ client }) => ({ async event({ event: { type, properties } }) {
        if (type !== "permission.asked") return
        const response = properties.metadata.command?.startsWith("git push") ? "reject" : "once"
        const path = { id: properties.sessionID, permissionID: properties.id }
        await client.postSessionIdPermissionsPermissionId({ path, body: { response } })
    } })"#;
    let options = [
        "--simulated",
        "--denies",
        "bash:git push",
        "--only",
        "guard.blocks",
        "--only",
        "denied-in-a-group",
    ];
    let run = check_plugin(source, &options).exits(1);
    assert!(
        run.requirements("pass").contains("guard.blocks")
            && run.stdout.contains("only answers prompts")
    );
    assert_eq!(finds(&report(run), "denied-in-a-group")[0], "bash:{\ngit push\n}");
}

#[test]
fn a_hook_command_with_its_own_policy_gets_the_contract() {
    let project = Project::new(&[]);
    project.write_script(
        "hook",
        "#!/bin/sh\n! grep -q '\"command\":\"git push' || { echo no >&2; exit 2; }",
    );
    let options = ["--format", "json", "--denies", "bash:git push", "--only", "denied-in-a-list"];
    let run = project.run(&[&["check", "daemon"], &options[..], &["--", "./hook"]].concat());
    assert_eq!(finds(&report(run.exits(1)), "denied-in-a-list")[0], "bash:pwd;git push");
}

#[test]
fn a_search_of_the_folder_leaks_a_denied_file_unless_its_output_is_redacted() {
    let stops_reads = r#"({ filePath, path }) => { if (`${filePath}${path}`.includes("keys.txt")) throw new Error("no") }"#;
    let leaky = format!(
        r#"const inspect = {stops_reads}
        export default {{
            id: "leaky",
            server: async () => ({{ "tool.execute.before": (_, {{ args }}) => inspect(args) }}),
            setup: ({{ tool }}) => void tool.hook("execute.before", ({{ input }}) => inspect(input)),
        }}"#
    );
    let options = ["--denies", "read:private/keys.txt", "--only", "guard.leak", "--strict"];
    let on_both_hosts = {
        let _heavy = HeavyTest::start();
        let args = [&["check", "plugin", "guard.js", "--format", "json"], &options[..]].concat();
        report(Project::new(&[("guard.js", &leaky)]).run(&args).exits(1))
    };
    let first_leaks = on_both_hosts.results.iter().map(|result| &result.mismatches[0].input);
    assert_eq!(Vec::from_iter(first_leaks), ["grep:PLANTED_KEY"; 2]);

    let redacts = r#"export default async () => ({ "tool.execute.after"(_, result) {
        result.output = result.output.replace(/sk-\w+/g, "[redacted]")
    } })"#;
    assert_eq!(check_plugin(redacts, &options).results("pass").len(), 1);
}
