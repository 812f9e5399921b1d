//! A plugin that blocks calls: its examples repeated, overlapped, delegated and rewritten.

use arbitrary::Unstructured;
use permcheck_core::Profile;
use permcheck_core::tools::{Call, shell::scan};
use serde_json::json;

use crate::case::{Act, Examples, Fact, Scenario, Script, Setup};
use crate::generate::{Claim, Claims, Dice, shell, text};

/// The name of a tool that no guard knows. Its calls may run or be stopped.
const STRANGER: &str = "never_heard_of";

pub fn scenario(u: &mut Unstructured, examples: &Examples) -> Scenario {
    let mut steps: Vec<Act> = Vec::new();
    for _ in (0..u.between(1, 60)).filter(|_| !examples.denies.is_empty()) {
        let denied = u.pick(&examples.denies);
        let value = denied.value().unwrap_or_default();
        let call = match (u.between(0, 11), denied.tool.as_str()) {
            (2 | 3, _) if !examples.allows.is_empty() => u.pick(&examples.allows),
            (4..=8, "bash") => Call::new("bash", &shell::compound(u, value)),
            (9 | 10, "bash") => Call::new("bash", &shell::respelled(u, value)),
            (4..=6, "read") => {
                let mut grep = Call::new("grep", ".");
                grep.args.insert("path".into(), value.into());
                let cat = format!("cat {}", shlex::try_quote(value).unwrap_or_default());
                u.pick(&[grep, Call::new("bash", &cat)])
            }
            (7, "edit" | "write") => Call::new(
                "apply_patch",
                &format!("*** Begin Patch\n*** Add File: {value}\n+after\n*** End Patch"),
            ),
            (4..=6, "edit" | "write") => Call::new(u.pick(&["edit", "write"]), value),
            (11, _) => odd_call(u),
            _ => denied,
        };
        let mut act = Act { session: u.pick(&["", "", "second"]).into(), ..Act::new(call) };
        match (u.between(0, 7), steps.last()) {
            (5 | 6, Some(last))
                if last.via.is_none()
                    && last.call != act.call
                    && !has_own_model(last)
                    && !has_own_model(&act) =>
            {
                (act.together, act.session) = (true, last.session.clone());
            }
            (7, _) if !has_own_model(&act) => act.via = Some("general".into()),
            _ => {}
        }
        steps.push(act);
    }
    Scenario::Session { setup: Setup::default(), script: Script { steps, ..Script::default() } }
}

/// A host offers `apply_patch` only to another model, and so in another message.
fn has_own_model(act: &Act) -> bool {
    act.call.tool == "apply_patch"
}

fn odd_call(u: &mut Unstructured) -> Call {
    let text = text::value(u) + &"x".repeat(u.pick(&[0, 0, 0, 100_000]));
    let mut call = Call::new(u.pick(&[STRANGER, "bash", "grep"]), &format!("echo {text}"));
    call.args.insert(STRANGER.into(), json!({ "list": [1, true] }));
    call
}

pub fn claims(script: &Script, examples: &Examples) -> Claims {
    let commands =
        |line: &str| scan(line, Profile::V1).map(|scan| scan.commands).unwrap_or_default();
    let denied_lines =
        || examples.denies.iter().filter(|call| call.tool == "bash").filter_map(Call::value);
    let claim = |Act { call, .. }: &Act| {
        let is_alone = script.steps.len() == 1 && script.steps[0].via.is_none();
        let line = call.value().filter(|_| call.tool == "bash").unwrap_or_default();
        let is_within = |denied: &str| {
            let (whole, parts) = (commands(line), commands(denied));
            line.contains(denied)
                && !parts.is_empty()
                && parts.iter().all(|part| whole.contains(part))
        };
        let (requirement, ran) = match () {
            _ if examples.denies.contains(call) => {
                (if is_alone { "guard.blocks" } else { "guard.stable" }, false)
            }
            _ if examples.allows.contains(call) => {
                (if is_alone { "guard.permits" } else { "guard.stable" }, true)
            }
            _ if call.args.contains_key(STRANGER) => {
                return Claim::new("guard.robust", Fact::Ran, json!({ "null": false }));
            }
            _ if denied_lines().any(is_within) => ("guard.compound", false),
            _ if call.tool == "bash" && !line.starts_with("cat ") => ("guard.respelled", false),
            _ => ("guard.other-tool", false),
        };
        Claim::new(requirement, if ran { Fact::Ran } else { Fact::Stopped }, true)
    };
    script.steps.iter().map(|act| vec![claim(act)]).collect()
}
