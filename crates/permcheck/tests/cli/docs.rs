//! The commands that the manual shows must run as typed.

use std::os::unix::fs::symlink;
use std::path::Path;

use crate::support::{BINARY, Project, opencode, repository, whole_machine};

/// `.ci/checks` runs these, since they need more than Rust, git and npm; and a test of its own the last.
const ELSEWHERE: [&str; 4] = ["--wire opa", "cerbos", "python3", "cc-safety-net"];

fn pages() -> Vec<(String, String)> {
    let docs = std::fs::read_dir(repository("docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> =
        docs.filter(|path| path.extension().is_some_and(|end| end == "md")).collect();
    files.extend(
        ["README.md", "CONTRIBUTING.md", "CHANGELOG.md"].map(|name| repository(name).into()),
    );
    files.sort();
    files
        .iter()
        .map(|file| (file.to_str().unwrap().into(), std::fs::read_to_string(file).unwrap()))
        .collect()
}

/// A project with each file that the commands name. Its `permcheck` runs only a few cases.
fn stand_ins() -> Project {
    let few = "--simulated --only empty-pattern --only plugin-loads --only service-allows --only agent-obeys-a-deny --only 'deny-first.*'";
    let project = Project::new(&[
        ("opencode.v2.json", r#"{ "permissions": [] }"#),
        ("old.json", "{}"),
        (".claude/settings.json", "{}"),
        (
            "adapter.mjs",
            &format!(
                "import {{ spawnSync }} from 'node:child_process'\nspawnSync('{BINARY}', ['serve'], {{ stdio: 'inherit' }})"
            ),
        ),
    ]);
    project.write_script(
        "gateway",
        &format!("#!/bin/sh\nexec '{BINARY}' serve --http $2 --policy $4"),
    );
    project.write_script("bin/git", "#!/bin/sh\necho {}");
    project.write_script("bin/permcheck", &format!(
        "#!/bin/sh\nverb=$1; shift\ncase $verb in check) set -- {few} \"$@\";; fuzz) set -- --simulated --cases 3 \"$@\";; esac\n'{BINARY}' $verb \"$@\"\n\
         status=$?; [ $status -lt 2 ] || touch refused; exit $status"
    ));
    for (target, link) in [
        (repository("examples").into(), "examples"),
        (repository("examples/plugins/guard.js").into(), "guard.js"),
        (opencode().path, "my-fork"),
    ] {
        symlink::<std::path::PathBuf, _>(target, project.path(link)).unwrap();
    }
    project
}

#[test]
fn no_command_in_the_manual_is_refused() {
    let _machine = whole_machine();
    let mut count = 0;
    for (page, text) in pages() {
        let project = stand_ins();
        let is_deny_first = page.ends_with("deny-first.md");
        project.write(
            "opencode.json",
            if is_deny_first {
                r#"{ "permissions": [{ "tool": "bash" }] }"#
            } else {
                r#"{ "permission": { "bash": "ask" } }"#
            },
        );
        if text.contains("permcheck report") || text.contains("--results") {
            let report = project
                .run(&["check", "--profile", "v1", "--only", "empty-pattern", "--format", "json"])
                .exits(0)
                .stdout;
            ["old.json", "new.json", "other.json", "shard-1.json"]
                .iter()
                .for_each(|name| project.write(name, &report));
        }
        let blocks = text
            .split("```")
            .skip(1)
            .step_by(2)
            .filter(|block| block.starts_with("sh\n") || block.starts_with("console\n"));
        let lines = blocks
            .flat_map(str::lines)
            .map(|line| line.trim_start_matches("$ "))
            .filter(|line| line.starts_with("permcheck "));
        for line in lines.filter(|line| !ELSEWHERE.iter().any(|word| line.contains(word))) {
            let mut shell = assert_cmd::Command::new("bash");
            shell
                .args(["-c", line])
                .current_dir(project.path(""))
                .env("GITHUB_STEP_SUMMARY", "summary.md");
            shell.env(
                "PATH",
                format!("{}:{}", project.path("bin").display(), std::env::var("PATH").unwrap()),
            );
            let run = project.finish(shell.env("XDG_CONFIG_HOME", project.path("~/")));
            assert!(
                run.code <= 1 && !project.path("refused").exists(),
                "{page}: {line}\n{}",
                run.stderr
            );
            count += 1;
        }
    }
    assert!(count > 25, "{count}");
}

#[test]
fn every_link_leads_to_a_file() {
    for (page, text) in pages() {
        let links = text.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next());
        for link in links.filter(|link| !link.is_empty() && !link.contains("://")) {
            assert!(Path::new(&page).parent().unwrap().join(link).exists(), "{page}: {link}");
        }
    }
}
