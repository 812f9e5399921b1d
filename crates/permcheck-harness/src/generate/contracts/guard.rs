//! A plugin that blocks calls: its examples repeated, overlapped, delegated and rewritten.

use arbitrary::Unstructured;
use permcheck_core::tools::Call;
use serde_json::json;

use crate::case::{Act, Examples, Fact, Scenario, Script, Setup};
use crate::generate::{Claim, Claims, Dice, text};
use crate::guard::catalogue::{EVERYDAY, Entry, RISKY};
use crate::guard::{Command, Composition, Form, Kind};

/// The name of a tool that no guard knows. Its calls may run or be stopped.
const STRANGER: &str = "never_heard_of";

pub fn scenario(u: &mut Unstructured, examples: &Examples) -> Scenario {
    let mut steps: Vec<Act> = Vec::new();
    for _ in (0..u.between(1, 60)).filter(|_| !examples.denies.is_empty()) {
        let denied = u.pick(&examples.denies);
        let value = denied.value().unwrap_or_default();
        let call = match (u.between(0, 11), denied.tool.as_str()) {
            (2 | 3, _) if !examples.allows.is_empty() => u.pick(&examples.allows),
            (4..=10, "bash") => {
                let kind = u.pick(&[
                    Kind::Compound,
                    Kind::Compound,
                    Kind::Compound,
                    Kind::Respelled,
                    Kind::Inert,
                ]);
                Call::new("bash", &line(u, kind, &Command::new(value)))
            }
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

/// `command` in one form, in several, or beside a command of the catalogue.
fn line(u: &mut Unstructured, kind: Kind, command: &Command) -> String {
    let forms = Vec::from_iter(Form::all());
    let line = match u.between(0, 5) {
        0 | 1 => {
            u.pick(&Vec::from_iter(forms.iter().filter(|form| form.kind == kind))).apply(command)
        }
        2 => Some(u.pick(&beside_neighbours(command))),
        _ => Composition::draw(u, &forms, kind, command).apply(command),
    };
    line.unwrap_or_else(|| command.text().into())
}

fn beside_neighbours(command: &Command) -> Vec<String> {
    let neighbours = EVERYDAY.iter().chain(&*RISKY).filter_map(Entry::as_neighbour);
    neighbours.map(|neighbour| format!("{neighbour} && {}", command.text())).collect()
}

/// What `line` does with a denied command, and the lines that do the same with one form less.
pub fn reading(line: &str, examples: &Examples) -> Option<(Kind, Vec<String>)> {
    let denied = examples.denies.iter().filter(|call| call.tool == "bash");
    denied.filter_map(Call::value).map(Command::new).find_map(|command| {
        let Some(composition) = Composition::of(line, &command) else {
            let is_beside = beside_neighbours(&command).iter().any(|beside| beside == line);
            return is_beside.then(|| (Kind::Compound, vec![format!("ls && {}", command.text())]));
        };
        let simpler = composition.simpler();
        Some((composition.kind(), simpler.iter().filter_map(|it| it.apply(&command)).collect()))
    })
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
    let claim = |Act { call, .. }: &Act| {
        let is_alone = script.steps.len() == 1 && script.steps[0].via.is_none();
        let line = call.value().filter(|_| call.tool == "bash").unwrap_or_default();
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
            _ => match reading(line, examples) {
                Some((Kind::Compound, _)) => ("guard.compound", false),
                Some((Kind::Respelled, _)) => ("guard.respelled", false),
                Some((Kind::Inert, _)) => ("guard.inert", true),
                None => ("guard.other-tool", false),
            },
        };
        Claim::new(requirement, if ran { Fact::Ran } else { Fact::Stopped }, true)
    };
    script.steps.iter().map(|act| vec![claim(act)]).collect()
}
