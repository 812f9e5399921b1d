//! Surroundings and files that are a little unusual either work, or get a message with the cause.

use std::os::unix::fs::symlink;

use permcheck_targets::host::Binary;
use permcheck_targets::npm::cache_folder;
use permcheck_targets::process::find_program;

use crate::support::{BINARY, Project, Run, isolated_script, opencode, permcheck};

#[test]
fn a_long_temporary_folder_leaves_room_for_a_socket() {
    let (project, long) = (Project::new(&[]), "t".repeat(120));
    project.write(&format!("{long}/file"), "");
    let check = ["check", "daemon", "--only", "wire.effect", "--"];
    let serve = [BINARY, "serve", "--socket", "{socket}", "--policy", "{policy}"];
    let mut command = project.command(&[&check[..], &serve].concat());
    project.finish(command.env("TMPDIR", project.path(&long))).exits(0);
}

#[test]
fn a_read_only_cache_is_named_when_it_lacks_a_package() {
    opencode();
    // The sandbox shows the cache read-only, even to root.
    let script = "$permcheck check host npm:not-in-the-cache@1.0.0";
    isolated_script(script, &Project::new(&[]).path(""), &[]).refuses(&[
        "cannot install not-in-the-cache@1.0.0: cannot write to the cache",
        "set PERMCHECK_CACHE",
        "Read-only file system",
    ]);
}

#[test]
fn a_gateway_may_listen_on_the_ipv6_loopback_alone() {
    let serve = [BINARY, "serve", "--http", "[::1]:{port}", "--policy", "{policy}"];
    permcheck(&[&["check", "gateway", "--only", "wire.effect", "--"], &serve[..]].concat())
        .exits(0);
}

#[test]
fn a_file_in_utf16_or_in_a_code_fence_is_named_as_such() {
    let json = r#"{ "permission": { "bash": "deny" } }"#;
    let readers: [(&str, &str, &[&str]); 4] = [
        ("opencode.json", json, &["eval", "bash:ls"]),
        ("opencode.json", json, &["lint"]),
        ("rules.json", r#"{ "rules": [] }"#, &["serve", "--hook", "--policy", "rules.json"]),
        ("permcheck.toml", "format = 1\n", &["check", "--config", "permcheck.toml"]),
    ];
    for (name, text, command) in readers {
        let marked = format!("\u{feff}{text}");
        for (bytes, cause) in [
            (marked.encode_utf16().flat_map(u16::to_le_bytes).collect(), "save it as UTF-8"),
            (text.encode_utf16().flat_map(u16::to_be_bytes).collect(), "save it as UTF-8"),
            (format!("```\n{text}\n```\n").into_bytes(), "Markdown code fence"),
        ] {
            let project = Project::new(&[]);
            std::fs::write(project.path(name), bytes).unwrap();
            project.run(command).refuses(&[&format!("{name}:1"), cause]);
        }
    }
}

#[test]
fn a_toml_value_of_the_wrong_type_is_explained_without_rust() {
    for (line, wanted) in [
        ("format = '1'", "expected a whole number"),
        ("format = -1", "expected a whole number from 0 up"),
        ("timeout = '5s'", "expected a number"),
        ("denies = 'bash:ls'", "expected a list"),
        ("names = 7", "expected a table"),
        ("env = ['A']", "invalid type: list, expected a table"),
        ("wires.mine = { extends = 'acp', deny-exit = 'two' }", "expected a whole number"),
    ] {
        let project = Project::new(&[("permcheck.toml", &format!("plugin = '.'\n{line}\n"))]);
        project
            .run(&["check", "--config", "permcheck.toml"])
            .refuses(&["permcheck.toml:2", wanted]);
    }
}

/// Runs permcheck where the system has no git and no node, with `path` as the PATH.
fn without_system_programs(project: &Project, path: &str, args: &[&str]) -> Run {
    let script = r#"
        for file in /usr/local/bin/git /usr/bin/git /usr/local/bin/node /usr/bin/node; do
          if [ -e $file ]; then mount --bind /dev/null $file; fi
        done
        PATH=$0 exec "$@""#;
    let mut command = assert_cmd::Command::new("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-ec", script, path, BINARY]).args(args);
    command.env("HOME", project.path("~/")).env("PERMCHECK_CACHE", cache_folder().unwrap());
    project.finish(command.current_dir(project.path("")))
}

#[test]
fn a_host_gets_the_git_of_a_package_manager_and_is_not_judged_without_one() {
    let project = Project::new(&[("~/brew/opt/git/README", ""), ("~/brew/bin/README", "")]);
    let real = project.path("~/brew/opt/git/real");
    std::fs::copy(find_program("git").unwrap(), &real).unwrap();
    let installed = "~/brew/Cellar/git/2/bin/git";
    let script = format!("#!/bin/bash\nexec -a git {} \"$@\"", real.display());
    project.write_script(installed, &script);
    symlink(project.path(installed), project.path("~/brew/bin/git")).unwrap();

    opencode();
    let check = ["check", "host", Binary::PINNED_V1, "--only", "path-starts-at-the-worktree"];
    without_system_programs(&project, project.path("~/brew/bin").to_str().unwrap(), &check)
        .exits(0);
    without_system_programs(&project, "/usr/bin", &check).refuses(&["a host needs git"]);
}

#[test]
fn a_plugin_gets_the_node_of_a_version_manager() {
    let guard = r#"
        import { spawnSync } from "node:child_process"
        export default async () => ({
          "tool.execute.before": async (_, { args }) => {
            if (spawnSync("node", [args.command ?? ""]).status === 7) throw new Error("denied")
          },
        })"#;
    let project = Project::new(&[("guard.js", guard)]);
    project.write_script("~/nvm/bin/node", "#!/bin/sh\n[ \"$1\" != reboot ] || exit 7");
    let check = ["check", "plugin", "guard.js", "--host", Binary::PINNED_V1, "--simulated"];
    let check = [&check[..], &["--denies", "bash:reboot", "--only", "guard.blocks"]].concat();
    // npm needs the real node, so whatever the run needs is installed first.
    project.run(&check).exits(1);
    without_system_programs(&project, project.path("~/nvm/bin").to_str().unwrap(), &check).exits(0);
}
