//! The commands that the manual shows without their output must run as typed. Some need other agents.

use std::os::unix::fs::symlink;
use std::path::PathBuf;

use crate::hooks::install_agents;
use crate::pages::{Page, in_parallel, pages, shell};
use crate::support::{BINARY, HeavyTest, Project, opencode, repository};

/// `.ci/checks` runs these, since they need more than Rust, git and npm; and a test of its own the last.
const ELSEWHERE: [&str; 4] = ["--wire opa", "cerbos", "python3", "cc-safety-net"];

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
        "#!/bin/sh\nverb=$1; shift\ncase $verb in check) set -- {few} \"$@\";; fuzz) set -- --simulated --cases 3 \"$@\";;\n\
         audit) set -- --only guard.blocks \"$@\";; esac\n'{BINARY}' $verb \"$@\"\n\
         status=$?; [ $status -lt 2 ] || touch refused; exit $status"
    ));
    for (target, link) in [
        (repository("examples").into(), "examples"),
        (repository("examples/plugins/guard.js").into(), "guard.js"),
        (opencode().path, "my-fork"),
    ] {
        symlink::<PathBuf, _>(target, project.path(link)).unwrap();
    }
    project
}

#[test]
fn no_command_in_the_manual_is_refused() {
    let _heavy = HeavyTest::start();
    install_agents();
    let count: usize = in_parallel(&pages(), run_commands).into_iter().sum();
    assert!(count > 10, "{count}");
}

/// Returns how many the page has.
fn run_commands(page: &Page) -> usize {
    let mut count = 0;
    if !page.blocks().any(|block| block.info == "sh") {
        return count;
    }
    let project = stand_ins();
    project.write("opencode.json", r#"{ "permission": { "bash": "ask" } }"#);
    if page.text.contains("permcheck report") || page.text.contains("--results") {
        let report = project
            .run(&["check", "--profile", "v1", "--only", "empty-pattern", "--format", "json"])
            .exits(0)
            .stdout;
        ["old.json", "new.json", "other.json", "shard-1.json"]
            .iter()
            .for_each(|name| project.write(name, &report));
    }
    for block in page.blocks() {
        block.title().inspect(|path| project.write_script(path, block.body));
        let lines = block.body.lines().filter(|line| {
            block.info == "sh"
                && line.starts_with("permcheck ")
                && !ELSEWHERE.iter().any(|word| line.contains(word))
        });
        for line in lines {
            let run = shell(&project, line, Some(project.path("bin")));
            let is_refused = run.code > 1 || project.path("refused").exists();
            assert!(!is_refused, "{}: {line}\n{}", page.path, run.stderr);
            count += 1;
        }
    }
    count
}
