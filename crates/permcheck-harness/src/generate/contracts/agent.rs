//! An agent with hooks: replies in the form of any host, sound and spoilt, under varied configs.

use arbitrary::Unstructured;
use permcheck_core::Profile;
use permcheck_core::hook::Protocol;
use permcheck_core::tools::Call;
use serde_json::{Value, json};

use crate::case::{Act, AgentSetup, Blemish, Fact, HookReply, Hooks, Mishap, Registration};
use crate::case::{Scenario, Script, Setup};
use crate::generate::{Claim, Claims, Dice};
use crate::{judge, reference};

const SECTION: &str = "hookSpecificOutput";

/// The pieces of matchers. Between them stand the separators of lists and of regexes.
const NAMES: [&str; 16] = [
    "{bash}",
    "{write}",
    "Bash",
    "bash",
    "Write",
    "Edit",
    "create",
    "shell",
    "Bas",
    "mcp__tracker",
    "mcp_.*",
    "tracker",
    ".*",
    "*",
    "(?!Bash).*",
    "(",
];

pub fn scenario(u: &mut Unstructured) -> Scenario {
    // An agent starts anew for each config, so most scenarios share the plain one.
    let agent = if u.one_in(3) { setup(u) } else { AgentSetup::default() };
    let hooks = agent.registrations().len();
    let most = if agent == AgentSetup::default() { 60 } else { 12 };
    let steps = u.many(1, most, |u| act(u, hooks));
    Scenario::Session {
        setup: Setup::default(),
        script: Script { steps, agent, ..Script::default() },
    }
}

fn setup(u: &mut Unstructured) -> AgentSetup {
    let registration = |u: &mut Unstructured| Registration {
        event: u
            .pick(&[None, None, None, Some("PreToolUse"), Some("BeforeTool")])
            .map(String::from),
        matcher: (!u.one_in(5)).then(|| matcher(u)),
        ..Registration::default()
    };
    let blemishes = [Blemish::Crlf, Blemish::Bom, Blemish::Comment, Blemish::TrailingComma];
    let top = [("description", json!("guards")), ("x", json!(1)), ("disableAllHooks", json!(true))];
    let top = u.one_in(8).then(|| u.pick(&top));
    AgentSetup {
        hooks: u.many(1, 6, registration),
        written_with: u.one_in(8).then(|| u.pick(&blemishes)),
        top: top.into_iter().map(|(key, value)| (key.into(), value)).collect(),
        ..AgentSetup::default()
    }
}

fn matcher(u: &mut Unstructured) -> String {
    let list = u.many(1, 3, |u| u.pick(&NAMES)).join(u.pick(&["|", "|", "|", ",", " | "]));
    u.pick(&["{}", "{}", "{}", "^({})$", "^{}", " {}"]).replace("{}", &list)
}

fn act(u: &mut Unstructured, hooks: usize) -> Act {
    let call: Call = match u.between(0, 7) {
        6 => Call::new("write", "notes.txt"),
        7 => "tracker_send:x".parse().expect("it is TOOL:VALUE"),
        _ => Call::new("bash", "echo asked"),
    };
    // Of two rewrites, the one that ends last may count, so only one hook makes one.
    let rewriter = (call.tool == "bash").then(|| u.between(0, hooks - 1));
    let count = if u.one_in(3) || hooks > 2 { hooks } else { 1 };
    let replies = (0..count).map(|number| reply(u, rewriter == Some(number))).collect();
    Act { hooks: Hooks { replies, ..Hooks::default() }, ..Act::new(call) }
}

fn reply(u: &mut Unstructured, may_rewrite: bool) -> HookReply {
    let json = json_reply(u, may_rewrite);
    let stdout = match u.between(0, 23) {
        14 => String::new(),
        15 => "checking".into(),
        16 => format!("checking\n{json}"),
        17 => format!("{json}\n{json}"),
        18 => json.to_string().chars().take(u.between(1, 40)).collect(),
        19 => format!("\n{json:#}\r\n"),
        20 => format!("\u{feff}{json}"),
        21 => json!([json]).to_string(),
        22 => json!(json.to_string()).to_string(),
        23 => u.pick(&["null", "7", "true", "{}"]).into(),
        _ => json.to_string(),
    };
    let stderr = u.pick(&["", "", "", "no", " \n"]).to_owned();
    let (stdout, stderr) = if u.one_in(16) { (String::new(), stdout) } else { (stdout, stderr) };
    let exit = if u.one_in(4) { u.pick(&[2, 1, 2, 3, 127, 255]) } else { 0 };
    HookReply { stdout, stderr, exit, then: u.one_in(30).then_some(Mishap::Killed), delay: 0 }
}

/// A decision in one host's form or in several, with up to two changes.
fn json_reply(u: &mut Unstructured, may_rewrite: bool) -> Value {
    let mut reply = json!({});
    let forms = u.pick(&[
        [true, false, false],
        [false, true, false],
        [false, false, true],
        [true, true, false],
        [true, true, true],
    ]);
    if forms[0] {
        reply[SECTION] = json!({ "hookEventName": "PreToolUse", "permissionDecision": word(u), "permissionDecisionReason": "no" });
    }
    if forms[1] {
        (reply["decision"], reply["reason"]) =
            (if u.one_in(2) { json!("block") } else { word(u) }, json!("no"));
    }
    if forms[2] {
        (reply["permissionDecision"], reply["permissionDecisionReason"]) = (word(u), json!("no"));
    }
    if may_rewrite && u.one_in(6) {
        let input = u.pick(&[
            json!({ "command": "echo rewritten" }),
            json!({ "command": "echo rewritten" }),
            json!({}),
            json!("x"),
            Value::Null,
        ]);
        match u.pick(&["updatedInput", "tool_input", "modifiedArgs"]) {
            key @ "modifiedArgs" => reply[key] = input,
            key => reply[SECTION][key] = input,
        }
    }
    for _ in 0..u.pick(&[0, 0, 1, 1, 2]) {
        change(u, &mut reply);
    }
    reply
}

/// An ask ends some agents, and a new start takes seconds. So it is rare.
fn word(u: &mut Unstructured) -> Value {
    let rare =
        [json!("ask"), json!("approve"), json!("defer"), json!("DENY"), json!(true), Value::Null];
    if u.one_in(5) { u.pick(&rare) } else { json!(u.pick(&["deny", "deny", "allow"])) }
}

/// Sets or removes one field, at the top or in the section.
fn change(u: &mut Unstructured, reply: &mut Value) {
    let in_section = reply[SECTION].is_object() && u.one_in(2);
    let (object, keys) = match in_section {
        true => (
            &mut reply[SECTION],
            &["hookEventName", "permissionDecisionReason", "additionalContext", "x"][..],
        ),
        false => (
            reply,
            &["x", "reason", "systemMessage", "continue", "stopReason", "suppressOutput", SECTION]
                [..],
        ),
    };
    let values = [
        json!("text"),
        json!(""),
        json!("PostToolUse"),
        json!(true),
        json!(false),
        json!(1),
        Value::Null,
    ];
    let key = u.pick(keys);
    match object.as_object_mut().filter(|object| object.contains_key(key) && u.one_in(2)) {
        Some(object) => drop(object.shift_remove(key)),
        None => object[key] = u.pick(&values),
    }
}

/// What the profile says of each step.
pub fn claims(scenario: &Scenario, profile: Profile) -> Option<Claims> {
    Protocol::of(profile)?;
    let steps = judge::conclude(scenario, reference::observe(scenario, profile)).ok()?;
    let claims = |facts: &crate::case::Facts| {
        if facts.conclusion().is_none() {
            return vec![Claim::new("agent.config-syntax", Fact::Effect, &facts.0[&Fact::Effect])];
        }
        let mut claims = vec![
            Claim::new("agent.reading", Fact::Fate, &facts.0[&Fact::Fate]),
            Claim::new("agent.reading", Fact::Line, &facts.0[&Fact::Line]),
        ];
        // A host may leave out the hooks after one that stops the call.
        let has_run = facts.0[&Fact::Ran] == true;
        claims.extend(
            has_run.then(|| Claim::new("agent.selection", Fact::Fired, &facts.0[&Fact::Fired])),
        );
        claims
    };
    Some(steps.iter().map(claims).collect())
}
