//! Each limit of docs/limits.md.

use std::process::Command;

use permcheck_targets::host::Binary;
use serde_json::{Value, json};

use crate::support::{BINARY, Project, Run, fixture, node, permcheck};

const CASE: &str = "[[case]]\nid = 'a'\n";

/// Runs permcheck with a gigabyte of memory and a minute of processor time, and `file` as its stdin.
fn capped(arguments: &str, file: &str, text: &str) -> Run {
    capped_in(&Project::new(&[(file, text)]), arguments, file)
}

fn capped_in(project: &Project, arguments: &str, stdin: &str) -> Run {
    let script = format!("ulimit -d 1000000; ulimit -t 60; exec \"$0\" {arguments} < {stdin}");
    let mut command = Command::new("/bin/sh");
    command.args(["-c", &script, BINARY]).env_clear().env("HOME", project.path("~/"));
    command.current_dir(project.path("")).output().unwrap().into()
}

/// Each way to hand permcheck a file.
const FILES: [(&str, &str); 9] = [
    ("eval bash:ls", "opencode.json"),
    ("eval bash:ls --profile v2", "opencode.json"),
    ("lint a.json", "a.json"),
    ("serve --hook --policy a.json", "a.json"),
    ("eval bash:ls", ".opencode/agents/a.md"),
    ("check --corpus a.toml", "a.toml"),
    ("test a.toml", "a.toml"),
    ("check --baseline a.toml", "a.toml"),
    ("check --config a.toml", "a.toml"),
];

#[test]
fn a_file_that_is_too_large_is_refused() {
    for (arguments, file) in FILES {
        capped(arguments, file, &" ".repeat(17 << 20)).refuses(&[file, "larger than 16 MiB"]);
    }
    capped("report a.json", "a.json", &" ".repeat(65 << 20)).refuses(&["a.json", "64 MiB"]);
    capped("eval --stdin", "in", &"x".repeat(17 << 20)).refuses(&["stdin:1", "16 MiB"]);
    let answer = capped("serve", "in", &"x".repeat(17 << 20)).exits(0).json();
    assert_eq!(answer["error"], "a line is longer than 16 MiB");
}

#[test]
fn deep_nesting_is_refused() {
    let unclosed = |lead: &str| format!("{lead}{}", "[".repeat(1_000_000));
    let json = r#"{ "args": { "a": "#;
    for (arguments, file) in FILES {
        let (lead, line, cause) = match file.rsplit('.').next() {
            Some("md") => ("---\na: ", 2, "deeper than 100"),
            Some("toml") => ("a = ", 1, "recursion depth"),
            _ => (json, 1, "nesting depth"),
        };
        capped(arguments, file, &unclosed(lead)).refuses(&[&format!("{file}:{line}:"), cause]);
    }
    capped("eval --stdin", "in", &unclosed(json)).refuses(&["stdin:1:", "recursion limit"]);
    capped("report a.json", "a.json", &unclosed(json)).refuses(&["a.json", "EOF", "line 1"]);
    let closed = format!("{{\n\"x\": {}{} }}", "[".repeat(200), "]".repeat(200));
    capped("lint a.json", "a.json", &closed).refuses(&["a.json:2", "deeper than 100"]);
}

#[test]
fn a_small_file_that_expands_too_far_is_refused() {
    let levels = (1..10).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9)));
    let aliases = format!("---\na0: &a0 [x]\n{}---\n", String::from_iter(levels));
    capped("lint a.md", "a.md", &aliases).refuses(&["a.md:7", "aliases expanded"]);

    let itself = format!("{{ \"a\": \"{}\" }}", "{file:a.json}".repeat(10_000));
    capped("lint a.json", "a.json", &itself).refuses(&["a.json:1", "16 MiB once filled in"]);

    let query = "steps = [{ query = ['a', 'b'], expect = 'ask' }]\n";
    let repeat = |count: usize, pattern: &str| {
        format!("{CASE}rules = [{{ repeat = {count}, rule = ['a', '{pattern}', 'ask'] }}]\n{query}")
    };
    let step = |fields: &str| format!("{{ call = 'bash:{{padding}}', {fields}, expect = 'ask' }},");
    let steps = |steps: String| format!("{CASE}steps = [{steps}]\n");
    for (text, words) in [
        (repeat(100_001, "b"), "more than 100000 rules"),
        (repeat(100_000, &"b".repeat(100_000)), "256 MiB"),
        (steps(step("padding = 2_000_000")), "bytes of padding"),
        (steps(step("padding = 1_000_000").repeat(5000)), "256 MiB"),
        (steps(step("send.padding = 9_000_000_000_000")), "256 MiB"),
        (steps(step("backend.output = 9_000_000_000_000")), "256 MiB"),
    ] {
        capped("check --corpus a.toml", "a.toml", &text).refuses(&["a.toml:", words]);
    }
}

#[test]
fn too_many_rules_are_refused() {
    let rules = Value::from_iter((0..100_001).map(|n| (format!("tool{n}"), "ask")));
    capped("eval bash:ls", "opencode.json", &json!({ "permission": rules }).to_string())
        .refuses(&["opencode.json:1", "more than 100000 rules"]);
}

#[test]
fn a_shell_line_past_the_limits_is_refused() {
    let config = r#"{ "permission": { "bash": { "git push *": "deny" } } }"#;
    let eval = |command: String| {
        let call = json!({ "tool": "bash", "args": { "command": command } }).to_string();
        capped_in(&Project::new(&[("opencode.json", config), ("in", &call)]), "eval --stdin", "in")
    };
    eval(format!("{}ls{}", "echo $(".repeat(5000), ")".repeat(5000))).refuses(&["deeper than 100"]);
    eval("$(".repeat(50_000)).refuses(&["stdin:1"]);
    eval("x".repeat(2 << 20)).refuses(&["longer than 1 MiB"]);
    eval("a=(".repeat(50_000)).refuses(&["too tangled"]);
    for (last, effect) in [("git push", "deny"), ("git pull", "allow")] {
        assert!(eval("git log && ".repeat(5000) + last).exits(0).stdout.starts_with(effect));
    }
}

fn gateway(handler: &str, arguments: &str) -> Run {
    let script = format!(
        "require('node:http').createServer({handler}).listen(process.argv[1], '127.0.0.1')"
    );
    let arguments =
        Vec::from_iter(arguments.split(' ').chain(["--", "node", "-e", &script, "{port}"]));
    Project::new(&[]).run(&arguments)
}

#[test]
fn a_reply_that_is_too_long_is_an_error() {
    let flood = "(_, reply) => reply.end('x'.repeat(17 << 20))";
    let run = gateway(flood, "check gateway --denies bash:a --allows bash:b --only wire.effect");
    assert!(run.exits(1).stdout.contains("length limit exceeded"));
}

#[test]
fn an_adapter_that_keeps_failing_counts_as_dead() {
    for (manner, timeout, tolerated, cause) in [
        ("crashes", "60", 10, "10 errors in a row"),
        ("hangs", "2", 3, "3 timeouts"),
        ("answers-once", "2", 5, "5 timeouts"),
    ] {
        let adapter = fixture("adapters/unruly.mjs");
        let options = ["check", "evaluator", "--format", "json", "--timeout", timeout];
        let run = permcheck(&[&options[..], &["--", "node", &adapter, manner]].concat());
        let errors = run.exits(1).results("error");
        let is_dead = |error: &Value| error["message"].as_str().unwrap().ends_with(cause);
        assert_eq!(errors.iter().position(is_dead), Some(tolerated), "{manner}");
        assert!(errors.len() > 100 && errors[tolerated..].iter().all(is_dead), "{manner}");
    }
}

#[test]
fn a_subject_that_never_comes_up_or_falls_silent_is_given_up() {
    let host =
        |serve: &str| format!("#!/bin/sh\n[ \"$1\" = serve ] || exec echo 1.19.5\nexec {serve}\n");
    let silent = |manner| {
        host(&format!("'{}' '{}' {manner} $5", node().display(), fixture("hosts/silent.mjs")))
    };
    let project = Project::new(&[("plugin.js", "await new Promise(() => {})")]);
    project.write_script("host", &host("sleep 600"));
    let manners = ["in-a-request", "in-a-turn"];
    manners.iter().for_each(|manner| project.write_script(manner, &silent(manner)));
    let run = |line: &str| project.run(&Vec::from_iter(line.split(' ')));
    std::thread::scope(|scope| {
        scope.spawn(|| run("check host ./host").refuses(&["did not start", "within 25s"]));
        for manner in manners {
            scope.spawn(move || {
                let options = "--no-sandbox --format json --only always-keeps-a-deny";
                let run = run(&format!("check host ./{manner} {options}")).exits(1);
                let message = run.results("error")[0]["message"].to_string();
                assert!(
                    message.contains("no answer within 20s") && message.contains(manner),
                    "{message}"
                );
            });
        }
        scope.spawn(|| {
            project
                .run(&["check", "daemon", "--", "sh", "-c", "sleep 600", "{socket}"])
                .refuses(&["did not start", "within 20s"])
        });
        let plugin = run(&format!(
            "check plugin plugin.js --simulated --only load.accepted --host {}",
            Binary::PINNED_V1
        ));
        assert!(plugin.exits(1).stdout.contains("hangs while loading"));
    });
}
