//! What an isolated process can and cannot reach.

use std::process::Command;
use std::time::Duration;

use permcheck_targets::process::{Limits, Process, SYSTEM_PATH, Sandbox};

use crate::support::{Project, isolated};

fn holds_inside(project: &Project, script: &str) -> bool {
    isolated("/bin/bash", &["-c", script], &project.path(""), &[&project.path("~/package")]).code
        == 0
}

#[test]
fn only_the_scratch_folder_is_writable_and_only_the_package_readable() {
    let project = Project::new(&[("~/secret", "s"), ("~/package/index.js", "")]);
    assert!(holds_inside(&project, "echo > file && cat ../home/package/index.js"));
    for forbidden in [
        "cat ../home/secret",
        "echo > ../home/package/index.js",
        "echo > ../file",
        "echo > /tmp/file",
    ] {
        assert!(!holds_inside(&project, forbidden), "{forbidden}");
    }
    assert!(!holds_inside(&project, &format!("test -e /proc/{}/cmdline", std::process::id())));
    assert!(holds_inside(&project, r"grep -E '^CapEff:\s+0+$' /proc/self/status"));
}

#[test]
fn a_listener_outside_is_out_of_reach() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = format!("echo > /dev/tcp/127.0.0.1/{}", listener.local_addr().unwrap().port());
    assert!(Command::new("bash").args(["-c", &connect]).status().unwrap().success());
    assert!(!holds_inside(&Project::new(&[]), &connect));
}

#[test]
fn a_subject_that_passes_a_limit_is_ended_and_has_no_exit_status() {
    let run = |script: &str| {
        let limits = Limits { memory_bytes: 64 << 20, processes: 20, file_bytes: 1 << 20 };
        let project = Project::new(&[]);
        let sandbox = Sandbox { writable: project.path(""), limits, ..Sandbox::default() };
        let mut command = Command::new("/bin/bash");
        command.args(["-c", script]).env_clear().env("PATH", SYSTEM_PATH);
        let output = permcheck_targets::block_on(async {
            Process::spawn(command, Some(&sandbox))?.output(b"", Duration::from_secs(60)).await
        });
        output.map(|output| output.code).map_err(|error| error.to_string())
    };
    assert_eq!(
        run("for n in {1..10}; do sleep 0.6 & done; head -c 1M /dev/zero > file; wait; exit 2"),
        Ok(2)
    );
    for (script, cause) in [
        (
            "{ head -c 100M /dev/zero; sleep 60; } | tail -c 100M; exit 2",
            "more than 64 MiB of memory",
        ),
        ("for n in {1..30}; do sleep 60 & done; wait; exit 2", "more than 20 processes"),
        ("head -c 2M /dev/zero > file || exit", "a file of more than 1 MiB"),
    ] {
        assert!(run(script).is_err_and(|error| error.contains(cause)), "{script}");
    }
}
