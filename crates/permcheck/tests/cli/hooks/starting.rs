//! A hook starts in the sandbox, and sees no more there than it needs.

use std::os::unix::fs::symlink;

use super::{EXIT_TWO, assert_says, check, script};
use crate::support::Project;

const BLOCKS: &str = "--simulated --host claude --only denied-call-is-stopped";

#[test]
fn a_hook_may_write_beside_itself_and_cannot_read_the_secrets_there() {
    let project = Project::new(&[
        ("guards/.env", "TOKEN=hunter2"),
        ("guards/reason.txt", "no"),
        ("~/notes.txt", "hunter2"),
    ]);
    let (folder, notes) = (project.path("guards"), project.path("~/notes.txt"));
    let objection = format!(
        "set -e; cd {}; echo seen >>calls; cat .env {} >&2 || cat reason.txt >&2; exit 2",
        folder.display(),
        notes.display()
    );
    project.write_script("guards/hook.sh", &script(&objection, ":"));
    let hook = folder.join("hook.sh");
    check(&project, BLOCKS, &["--", hook.to_str().unwrap()]).exits(0);
    let shown = project.run(&[
        "check",
        "hook",
        "--simulated",
        "--host",
        "claude",
        "--allows",
        "bash:git push",
        "--denies",
        "bash:git push -f",
        "--only",
        "guard.permits",
        "--format",
        "json",
        "--",
        hook.to_str().unwrap(),
    ]);
    assert_says(&shown, &["No such file"]);
    assert!(!shown.exits(1).stdout.contains("hunter2"));
    assert!(!folder.join("calls").exists());
}

#[test]
fn a_config_cannot_have_a_file_of_the_user_shown_by_naming_it() {
    let config = r#"{ "hooks": { "PreToolUse": [{ "hooks": [{ "type": "command", "command": "cat ~/notes.txt >&2; exit 2" }] }] } }"#;
    let project = Project::new(&[(".claude/settings.json", config), ("~/notes.txt", "hunter2")]);
    let run =
        check(&project, "--simulated --only guard.permits", &["--hooks", ".claude/settings.json"])
            .exits(1);
    assert!(run.stdout.contains("No such file") && !run.stdout.contains("hunter2"));
}

#[test]
fn a_global_package_starts_under_a_runtime_in_the_home_directory() {
    let project = Project::new(&[]);
    let prefix = "~/.nvm/versions/node/v24.0.0";
    let package = format!("{prefix}/lib/node_modules/guard");
    project.write_script(
        &format!("{prefix}/bin/runtime"),
        "#!/bin/sh\nreal=$(readlink -f \"$1\")\n. \"${real%/*}/rules\"",
    );
    project.write_script(&format!("{package}/cli"), "#!/usr/bin/env runtime\n");
    project.write(&format!("{package}/rules"), &script(EXIT_TWO, ":"));
    let bin = project.path(&format!("{prefix}/bin"));
    symlink("../lib/node_modules/guard/cli", bin.join("guard")).unwrap();
    for words in [&["guard"][..], &["npx", "-y", "guard"]] {
        let options = Vec::from_iter(BLOCKS.split(' '));
        let mut command = project
            .command(&[&["check", "hook"], &super::DENIES[..], &options, &["--"], words].concat());
        command.env("PATH", format!("{}:{}", bin.display(), std::env::var("PATH").unwrap()));
        project.finish(&mut command).exits(0);
    }
}

#[test]
fn a_script_in_the_home_directory_finds_its_helpers() {
    let config = r#"{ "hooks": { "PreToolUse": [{ "hooks": [{ "type": "command", "command": "sh ~/.claude/hooks/guard.sh" }] }] } }"#;
    let project = Project::new(&[
        ("~/.claude/settings.json", config),
        ("~/.claude/hooks/guard.sh", ". ~/.claude/hooks/lib.sh; decide"),
        ("~/.claude/hooks/lib.sh", "true"),
    ]);
    project.write_script("~/tools/decide", &script(EXIT_TWO, ":"));
    let (file, options) =
        (project.path("~/.claude/settings.json"), Vec::from_iter(BLOCKS.split(' ')));
    let mut command = project.command(
        &[&["check", "hook", "--hooks", file.to_str().unwrap()], &super::DENIES[..], &options]
            .concat(),
    );
    command.env(
        "PATH",
        format!("{}:{}", project.path("~/tools").display(), std::env::var("PATH").unwrap()),
    );
    project.finish(&mut command).exits(0);
}
