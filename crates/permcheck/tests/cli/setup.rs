//! `init` and `schema`.

use permcheck_targets::host::Binary;

use crate::support::{Project, example_plugin, repository};

fn initialised(files: &[(&str, &str)]) -> (Project, String) {
    let project = Project::new(files);
    assert!(
        project.run(&["init"]).exits(0).stdout.contains("permcheck check --config permcheck.toml")
    );
    permcheck_targets::settings::Settings::load(&project.path("permcheck.toml")).unwrap();
    let written = std::fs::read_to_string(project.path("permcheck.toml")).unwrap();
    (project, written)
}

#[test]
fn the_file_for_a_plugin_package_works_as_written() {
    let source = std::fs::read_to_string(repository("examples/plugins/govern.js")).unwrap();
    let (project, written) = initialised(&[
        ("package.json", r#"{ "name": "mine", "main": "src/index.js" }"#),
        ("src/index.js", &source),
    ]);
    assert!(written.contains("plugin = \".\"") && written.contains("govern"), "{written}");
    project
        .run(&["check", "--config", "permcheck.toml", "--simulated", "--only", "dedup.once"])
        .exits(0);
}

#[test]
fn the_file_for_a_gateway_works_as_written() {
    let server = r#"require("http").createServer((q, r) => r.end(q.url === "/govern/tool-use" ? '{"decision":"deny"}' : "")).listen(process.env.PORT, "127.0.0.1")"#;
    let (project, _) = initialised(&[
        ("package.json", r#"{ "scripts": { "start": "node server.js" } }"#),
        ("server.js", server),
    ]);
    project
        .run(&["check", "--config", "permcheck.toml", "--only", "replies-have-the-shape"])
        .exits(0);
}

#[test]
fn a_flag_overrides_the_file_that_names_the_target() {
    let project = Project::new(&[
        ("plugin.toml", &format!("plugin = '{}'\nhost = 'gone'", example_plugin("guard"))),
        ("gateway.toml", "gateway = 'http://127.0.0.1:9'\ntoken-env = 'OF_FILE'"),
    ]);
    let check = ["check", "--config", "plugin.toml", "--simulated", "--only", "plugin-loads"];
    let host = ["--host", Binary::PINNED_V1];
    project.run(&check).refuses(&["gone"]);
    project.run(&[&check[..], &host].concat()).exits(0);
    project.run(&[&check[..], &host, &host].concat()).refuses(&["more than once"]);
    project.run(&[&["check"], &host[..]].concat()).refuses(&["--config"]);
    project
        .run(&["fuzz", "--config", "gateway.toml", "--token-env", "OF_FLAG"])
        .refuses(&["OF_FLAG"]);
}

#[test]
fn other_folders_are_recognised() {
    for (file, text, words) in [
        (
            ".opencode/plugins/a b.js",
            "'tool.execute.before'",
            "plugin = \".opencode/plugins/a b.js\"",
        ),
        ("policy.rego", "package acme.agents\n", "/v1/data/acme/agents/decision"),
        ("opencode.jsonc", "{}", "npm:opencode-ai@"),
    ] {
        assert!(initialised(&[(file, text)]).1.contains(words), "{file}");
    }
}

#[test]
fn init_overwrites_nothing_and_guesses_nothing() {
    let project = Project::new(&[("opencode.json", "{}"), ("permcheck.toml", "# mine")]);
    project.run(&["init"]).refuses(&["permcheck.toml", "exists"]);
    assert_eq!(std::fs::read_to_string(project.path("permcheck.toml")).unwrap(), "# mine");
    Project::new(&[]).run(&["init"]).refuses(&["found no plugin"]);
}
