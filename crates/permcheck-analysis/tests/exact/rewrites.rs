//! `fix` and `migrate`, on generated configs in many layouts.

use permcheck_analysis::{Input, Rewrite, fix, migrate};
use permcheck_core::machine::Snapshot;
use permcheck_core::tools::Call;
use permcheck_core::{Effect, Profile, explain};
use proptest::prelude::*;
use proptest::sample::select;

const COMMANDS: [&str; 8] =
    ["*", "git *", "git push *", "git push -f*", "rm *", "rm -rf *", "*--force*", "7"];
const PATHS: [&str; 8] =
    ["*", "*.env", "**/.env", "**/*.pem", "./src/*", "src/", "src/*", "src/a.pem"];

const CALLS: [&str; 16] = [
    "bash:ls",
    "bash:7",
    "bash:git log",
    "bash:git push",
    "bash:git push -f",
    "bash:rm a",
    "bash:git push --force",
    "bash:rm -rf a",
    "read:.env",
    "read:a.pem",
    "read:src/a.pem",
    "read:../outside/a",
    "edit:src/a",
    "write:a/.env",
    "webfetch:https://example.com/",
    "task:general",
];

/// An action with its patterns, or with one pattern that stands for the whole action.
type Entry = (&'static str, Vec<(&'static str, Effect)>);

fn entries() -> impl Strategy<Value = Vec<Entry>> {
    let rules = |patterns: &'static [&'static str], most| {
        prop::collection::vec((select(patterns), select(&Effect::ALL[..])), 1..=most)
    };
    let entry = prop_oneof![
        3 => (Just("bash"), rules(&COMMANDS, 5)),
        2 => (select(&["read", "edit"][..]), rules(&PATHS, 4)),
        2 => (select(&["*", "write", "shell", "bash*", "task", "webfetch"][..]), rules(&[""], 1)),
    ];
    prop::collection::vec(entry, 1..5)
}

/// Each `¶` of a text becomes what may stand between two tokens, and each comment gets a number.
fn laid_out(text: &str, gaps: &[&str], line_end: &str) -> String {
    let mut parts = text.split('¶');
    let mut text = parts.next().unwrap_or_default().to_owned();
    for (number, (part, gap)) in parts.zip(gaps.iter().cycle()).enumerate() {
        text += &gap.replace('@', &format!("<{number}>"));
        text += part;
    }
    text.replace('\n', line_end)
}

fn json(entries: &[Entry]) -> String {
    let entry = |(action, rules): &Entry| match rules[..] {
        [("", effect)] => format!("\"{action}\": \"{effect}\""),
        _ => {
            let rules =
                rules.iter().map(|(pattern, effect)| format!("\"{pattern}\": \"{effect}\""));
            format!("\"{action}\": {{¶{}¶}}", Vec::from_iter(rules).join(",¶"))
        }
    };
    format!("\"permission\": {{¶{}¶}}", Vec::from_iter(entries.iter().map(entry)).join(",¶"))
}

/// YAML allows no key twice.
fn front_matter(entries: &[Entry]) -> String {
    let mut text = "---\ntemperature: 0.5¶permission:¶".to_owned();
    for (action, rules) in entries.iter().cloned().collect::<indexmap::IndexMap<_, _>>() {
        text += &format!("  \"{action}\":");
        for (pattern, effect) in indexmap::IndexMap::<_, _>::from_iter(rules) {
            text += &match pattern {
                "" => format!(" {effect}"),
                _ => format!("¶    '{pattern}': {effect}"),
            };
        }
        text += "¶";
    }
    text + "---\nPrompt.\n"
}

fn machine() -> impl Strategy<Value = Snapshot> {
    let gaps = |gaps: &'static [&'static str]| prop::collection::vec(select(gaps), 1..6);
    let json_gaps =
        gaps(&[" ", "\n  ", "\n\n  ", " // @\n  ", "\n  // @\n  ", " /* @ */ ", "\n/* @\n */\n"]);
    let yaml_gaps = gaps(&["\n", "\n\n", " # @ é\n", "\n# @\n", "\n    # @\n"]);
    let texts =
        (entries(), entries(), entries(), json_gaps, yaml_gaps, select(&["\n", "\r\n"][..]));
    texts.prop_map(|(shared, own, in_file, json_gaps, yaml_gaps, line_end)| {
        let config = format!(
            "{{¶\"tools\": {{¶\"edit\": false¶}},¶{},¶\"agent\": {{¶\"a\": {{¶{},¶\"top_p\": 1¶}}¶}}¶}}",
            json(&shared),
            json(&own)
        );
        let files = [
            ("/p/.git/HEAD", String::new()),
            ("/p/opencode.json", laid_out(&config, &json_gaps, line_end)),
            ("/p/.opencode/agents/b.md", laid_out(&front_matter(&in_file), &yaml_gaps, line_end)),
        ];
        Snapshot {
            directory: "/p".into(),
            env: [("HOME".into(), "/h".into())].into(),
            files: files.map(|(name, text)| (name.into(), text)).into(),
        }
    })
}

/// `machine` with the new files, which must keep every comment and the line ends.
fn rewritten(machine: &Snapshot, files: &[Rewrite]) -> Snapshot {
    let comments = |text: &str| {
        let mut numbers: Vec<_> = text
            .split('<')
            .skip(1)
            .filter_map(|rest| rest.split_once('>'))
            .map(|(number, _)| number.to_owned())
            .collect();
        numbers.sort();
        numbers
    };
    let is_crlf = |text: &str| text.matches("\r\n").count() == text.matches('\n').count();
    let mut machine = machine.clone();
    for Rewrite { file, old, new } in files {
        let old = old.as_deref().unwrap();
        assert_eq!(comments(new), comments(old), "{new}");
        assert!(!old.contains('\n') || is_crlf(new) == is_crlf(old), "{new:?}");
        machine.files.insert(format!("/p/{file}"), new.clone());
    }
    machine
}

fn effects(machine: &Snapshot, profile: Profile) -> Vec<(String, Effect)> {
    let input = Input::of(machine.clone());
    let config = input.load(Some(profile)).unwrap();
    let mut effects = Vec::new();
    for (agent, call) in
        ["build", "a", "b"].into_iter().flat_map(|agent| CALLS.map(|call| (agent, call)))
    {
        let (parsed, rules): (Call, _) = (call.parse().unwrap(), &config.policy.agents[agent]);
        let decision = explain::decide(&parsed, rules, &config.workspace, &config.policy);
        effects.push((format!("{call} in {agent}"), decision.unwrap().effect));
    }
    effects
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, failure_persistence: None, ..Default::default() })]

    #[test]
    fn fixes_only_tighten_and_a_second_run_finds_none(machine in machine()) {
        let release = Some(Profile::OPENCODE_1_19);
        let input = Input::of(machine.clone());
        let Some(fixed) = fix(&input.load(release).unwrap(), &[]).unwrap() else { return Ok(()) };
        let after = rewritten(&machine, &fixed.files);
        let [old, new] = [&machine, &after].map(|side| effects(side, Profile::OPENCODE_1_19));
        for ((call, old), (_, new)) in old.into_iter().zip(new) {
            prop_assert!(new >= old, "{call}");
        }
        let input = Input::of(after);
        prop_assert!(fix(&input.load(release).unwrap(), &[]).unwrap().is_none());
    }

    #[test]
    fn a_migration_keeps_every_effect(machine in machine()) {
        let after = rewritten(&machine, &migrate(&Input::of(machine.clone())).unwrap().files);
        let [old, new] = [(&machine, Profile::OPENCODE_1_19), (&after, Profile::OPENCODE_2_2)];
        prop_assert_eq!(effects(old.0, old.1), effects(new.0, new.1), "{:#?}", after.files);
    }
}
