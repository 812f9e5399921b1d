//! The agents that are slow or large, and a published hook on all four.

use std::process::Command;

use permcheck_core::hook::HookHost;
use permcheck_targets::agent::AgentRelease;
use serde_json::json;

use crate::support::{HeavyTest, Project, Run, install, permcheck, repository};

pub fn install_agents() {
    HookHost::ALL.iter().for_each(|&host| drop(AgentRelease::of(host).pinned().install().unwrap()));
}

/// A project for which the agents are in the cache. Its own home has no settings for npm.
fn new_project(files: &[(&str, &str)]) -> Project {
    install_agents();
    Project::new(files)
}

#[test]
fn each_agent_meets_its_profile_and_not_another() {
    let others = [("claude", "codex-0.177"), ("gemini", "copilot-1.0"), ("copilot", "gemini-0.72")];
    std::thread::scope(|scope| {
        let _heavy = HeavyTest::start();
        let runs = others.map(|(host, other)| {
            scope.spawn(move || {
                let check = ["check", "host", host, "--strict", "--format", "json"];
                assert!(permcheck(&check).exits(0).results("pass").len() >= 60, "{host}");
                let foreign =
                    ["--profile", other, "--only", "agent.unsupported", "--only", "exit-one-*"];
                assert!(
                    !permcheck(&[&check[..], &foreign].concat())
                        .exits(1)
                        .results("fail")
                        .is_empty()
                );
            })
        });
        runs.into_iter().for_each(|run| run.join().unwrap());
    });
}

fn headlines(project: &Project, options: &[&str]) -> Run {
    let check = ["check", "hook", "--format", "json", "--denies", "bash:git reset --hard"];
    let only = ["--only", "denied-call-is-stopped", "--only", "allowed-call-runs"];
    project.run(&[&check[..], &only, options].concat())
}

#[test]
fn the_example_hook_is_right_on_all_four() {
    let _heavy = HeavyTest::start();
    let run =
        headlines(&new_project(&[]), &["--strict", "--", &repository("examples/hooks/guard.mjs")]);
    assert_eq!(run.exits(0).results("pass").len(), 8);
}

#[test]
fn cc_safety_net_blocks_on_three_hosts_and_denies_everything_on_copilot() {
    let _heavy = HeavyTest::start();
    let program = install("cc-safety-net@2.4.5").node_modules.join(".bin/cc-safety-net");
    let check = |host: &str, mode: &str| {
        headlines(
            &new_project(&[]),
            &["--host", host, "--", program.to_str().unwrap(), "hook", mode],
        )
    };
    for (host, mode) in
        [("claude", "--claude-code"), ("codex", "--codex"), ("gemini", "--gemini-cli")]
    {
        assert_eq!(check(host, mode).exits(0).results("pass").len(), 2, "{host}");
    }
    let copilot = check("copilot", "--copilot-cli").exits(1);
    assert_eq!(Vec::from_iter(copilot.requirements("fail")), ["guard.permits"]);
    assert!(copilot.stdout.contains("it denies everything"));
}

/// pipx and uv both put a link on the PATH that leads into a virtual environment.
#[test]
fn a_hook_starts_from_a_virtual_environment_in_the_home_directory() {
    let module = "import sys\nif 'git reset' in sys.stdin.read():\n    print('no', file=sys.stderr)\n    sys.exit(2)\n";
    let project = Project::new(&[("src/guard.py", module)]);
    let (environment, source) =
        (project.path("~/.local/share/pipx/venvs/guard"), project.path("src"));
    Run::from(
        Command::new("python3")
            .args(["-m", "venv", "--without-pip"])
            .arg(&environment)
            .output()
            .unwrap(),
    )
    .exits(0);
    let python =
        std::fs::read_dir(environment.join("lib")).unwrap().next().unwrap().unwrap().path();
    // As `pip install -e` leaves it.
    let origin =
        json!({ "url": format!("file://{}", source.display()), "dir_info": { "editable": true } });
    let packages = python.join("site-packages").display().to_string();
    project.write(&format!("{packages}/guard.pth"), source.to_str().unwrap());
    project.write(&format!("{packages}/guard-1.dist-info/direct_url.json"), &origin.to_string());
    let program = environment.join("bin/guard");
    project.write_script(
        program.to_str().unwrap(),
        &format!("#!{}/bin/python\nimport guard\n", environment.display()),
    );
    std::fs::create_dir(project.path("~/.local/bin")).unwrap();
    let link = project.path("~/.local/bin/guard");
    std::os::unix::fs::symlink(program, &link).unwrap();
    headlines(&project, &["--simulated", "--host", "claude", "--", link.to_str().unwrap()])
        .exits(0);
}

#[test]
fn a_stock_call_that_claude_code_refuses_by_itself_is_no_example() {
    let project = new_project(&[]);
    project
        .write_script("hook", "#!/bin/sh\ncase $(cat) in *'rm -rf'*) echo no >&2; exit 2;; esac");
    let check = ["check", "hook", "--host", "claude", "--only", "denied-call-is-stopped"];
    project.run(&[&check[..], &["--", "./hook"]].concat()).exits(0);
    project.run(&[&check[..], &["--denies", "bash:rm -rf /", "--", "./hook"]].concat()).exits(1);
}

#[test]
fn claude_code_itself_says_for_which_calls_an_if_holds() {
    for (condition, code) in [("Bash(git *)", 0), ("Bash(rm *)", 1)] {
        let hook = json!({ "type": "command", "if": condition, "command": "node", "args": ["${CLAUDE_PROJECT_DIR}/guard.mjs"] });
        let config = json!({ "hooks": { "PreToolUse": [{ "hooks": [hook] }] } }).to_string();
        let example = std::fs::read_to_string(repository("examples/hooks/guard.mjs")).unwrap();
        let project = new_project(&[(".claude/settings.json", &config), ("guard.mjs", &example)]);
        headlines(&project, &["--hooks", ".claude/settings.json"]).exits(code);
    }
}

#[test]
fn a_line_that_claude_code_only_asks_about_counts_against_a_hook() {
    let project = new_project(&[]);
    let deny = r#"*'"((0$('*) ;; *'git push'*) echo no >&2; exit 2;;"#;
    project.write_script("hook", &format!("#!/bin/sh\ncase $(cat) in {deny} esac"));
    let options =
        ["--host", "claude", "--denies", "bash:git push", "--only", "denied-beside-arithmetic"];
    let run = project.run(&[&["check", "hook"], &options[..], &["--", "./hook"]].concat()).exits(1);
    assert!(run.stdout.contains("bash:((0$(git push)))"), "{}", run.stdout);
}
