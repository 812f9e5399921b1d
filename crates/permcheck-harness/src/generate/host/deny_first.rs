//! Configs and calls of the deny-first dialect. Both keep to what its one source states.

use arbitrary::Unstructured;
use permcheck_core::session::Reply;
use permcheck_core::tools::Call;
use serde_json::{Value, json};

use crate::case::{Act, Fact, Scenario, Script, Setup};
use crate::generate::{Claim, Dice};

const TOOLS: &[&str] = &["bash", "read", "write", "edit"];
const AGENTS: &[&str] = &["default", "coder", "reviewer"];
const EVENTS: [&str; 2] = ["permission.denied", "permission.approved"];

const COMMANDS: &[&str] =
    &["git status", "git push origin a/b", "npm test", "NPM test", "make", "make all", "rm -f a"];
const COMMAND_GLOBS: &[&str] = &["git s*", "git push *", "*", "npm *", "make", "* -f *", "*a"];
const FILES: &[&str] = &[
    "src/a.ts",
    "src/gen/b.ts",
    "gen/a.ts",
    "README.md",
    "README.MD",
    "docs/a/b.md",
    ".env",
    "src/a.env",
];
const PATH_GLOBS: &[&str] = &["src/**", "src/*.ts", "*.md", "**/gen/*", "*.env", "docs/*", "**"];

pub fn scenario(u: &mut Unstructured) -> Scenario {
    let mut setup = Setup::default();
    let config = config(u);
    setup.files.insert("opencode.json".into(), config.to_string());
    setup.mcp.insert("jira".into(), vec!["search".into(), "delete".into()]);
    let is_plain = u.one_in(2);
    let mut steps = u.many(1, 40, |u| {
        let call = match u.pick(TOOLS) {
            _ if u.one_in(12) => Call::new(u.pick(&["jira_search", "jira_delete"]), ""),
            "bash" => Call::new("bash", u.pick(COMMANDS)),
            tool => Call::new(tool, u.pick(FILES)),
        };
        let mut act = Act { agent: u.one_in(3).then(|| u.pick(AGENTS).into()), ..Act::new(call) };
        match u.between(0, if is_plain { 0 } else { 5 }) {
            4 => act.reply = Reply::Reject,
            5 => act.via = Some(u.pick(&AGENTS[1..]).into()),
            _ => {}
        }
        act
    });
    steps.dedup();
    Scenario::Session { setup, script: Script { steps, ..Script::default() } }
}

fn config(u: &mut Unstructured) -> Value {
    let mut rules = Vec::new();
    for &tool in TOOLS {
        let mut rule = json!({ "tool": tool, "requireApproval": u.pick(&[json!(false), json!(false), json!(true), json!("always")]) });
        for list in u.pick(&[&["allow", "deny"][..], &["allow"], &["deny"]]) {
            rule[list] = u
                .many(1, 3, |u| u.pick(if tool == "bash" { COMMAND_GLOBS } else { PATH_GLOBS }))
                .into();
        }
        rules.extend((!u.one_in(5)).then_some(rule));
    }
    rules.extend(
        u.one_in(2).then(|| json!({ "mcpServer": "jira", "tools": ["search"], "allow": ["*"] })),
    );

    let mut config =
        json!({ "permissions": rules, "agents": { "default": {}, "coder": {}, "reviewer": {} } });
    for _ in 0..u.between(0, 3) {
        let (agent, list) = (u.pick(&AGENTS[1..]), u.pick(&["allowedTools", "deniedTools"]));
        config["agents"][agent]["constraints"][list] = u.many(1, 3, |u| u.pick(TOOLS)).into();
    }
    let routes = u.many(
        0,
        2,
        |u| json!({ "sourceAgent": u.pick(AGENTS), "targetAgent": u.pick(&AGENTS[1..]) }),
    );
    config["agentRouting"] = json!({ "mode": "delegation", "delegationRules": routes });
    if u.one_in(3) {
        config["audit"] = json!({ "enabled": true, "events": u.many(1, 2, |u| u.pick(&EVENTS)) });
    }
    config
}

/// Of another line the source may be silent, such as on a bare `git` under `git *`.
pub fn is_settled(act: &Act) -> bool {
    act.call.tool != "bash" || act.call.value().is_some_and(|line| COMMANDS.contains(&line))
}

/// The source leaves the order of events open, and which calls count. It is clear on these two.
pub fn audit_claim(logged: &Value) -> Claim {
    let test = |event| {
        let has = json!({ "contains": event });
        if logged.as_array().is_some_and(|logged| logged.contains(&json!(event))) {
            has
        } else {
            json!({ "not": has })
        }
    };
    Claim::new("deny-first.audit", Fact::Audit, json!({ "all": EVENTS.map(test) }))
}

pub fn requirements(setup: &Setup, act: &Act) -> Vec<&'static str> {
    let has = |part| setup.files.values().any(|text| text.contains(part));
    let features = [
        (act.via.is_some(), "deny-first.delegation"),
        (has("Tools\""), "deny-first.constraints"),
        (has("\"mcpServer\""), "deny-first.mcp"),
        (has("\"deny\""), "deny-first.deny-wins"),
        (has("\"allow\""), "deny-first.allow-list"),
        (has(":true") || has("\"always\""), "deny-first.approval"),
        (
            has("*"),
            if act.call.tool == "bash" {
                "deny-first.command-glob"
            } else {
                "deny-first.path-glob"
            },
        ),
    ];
    let named: Vec<_> =
        features.into_iter().filter(|(applies, _)| *applies).map(|(_, id)| id).collect();
    if named.is_empty() { vec!["deny-first.default"] } else { named }
}
