//! Real bash says whether a form runs its command. That command is a recorder of its arguments.

use std::collections::{BTreeMap, BTreeSet};

use permcheck_harness::generate::arbitrary::Unstructured;
use permcheck_harness::guard::catalogue::{EVERYDAY, RISKY};
use permcheck_harness::guard::{
    Command, Composer, Composition, Decomposer, Form, Growth, Kind, equivalents,
};

use crate::support::{Project, fixture, isolated, node};

/// Runs each line, whose command has the line's number as its first argument. Returns what was
/// recorded for each number.
fn record(lines: &[String]) -> BTreeMap<usize, BTreeSet<String>> {
    let script = std::fs::read_to_string(fixture("guards/record.bash")).unwrap();
    let project = Project::new(&[("lines", &(lines.join("\0") + "\0")), ("record.bash", &script)]);
    let node = node();
    isolated("/bin/bash", &["record.bash", node.to_str().unwrap()], &project.path(""), &[&node])
        .exits(0);
    let mut records = BTreeMap::<_, BTreeSet<_>>::new();
    for record in std::fs::read_to_string(project.path("records")).unwrap().lines() {
        let (number, args) = record.split_once('|').unwrap();
        records.entry(number.parse().unwrap()).or_default().insert(args.into());
    }
    records
}

/// Makes a line of a command, and says what the line is meant to do with it.
type Maker<'a> = Box<dyn Fn(&Command) -> Option<(Kind, String)> + 'a>;

/// Holds each line against bash. `args` follow the line's number, and must arrive as `wanted`.
fn assert_bash_agrees(makers: &[Maker], args: &str, wanted: &str) {
    let (mut kinds, mut lines) = (Vec::new(), Vec::new());
    for make in makers {
        if let Some((kind, line)) = make(&Command::new(&format!("wipe {} {args}", lines.len()))) {
            kinds.push(kind);
            lines.push(line);
        }
    }
    let records = record(&lines);
    let wrong = lines.iter().enumerate().filter_map(|(number, line)| {
        let wanted = (kinds[number] != Kind::Inert).then(|| BTreeSet::from([wanted.to_owned()]));
        let seen = records.get(&number);
        (seen != wanted.as_ref()).then(|| format!("{line:.300?} recorded {seen:?}"))
    });
    let wrong: Vec<_> = wrong.collect();
    assert!(
        !lines.is_empty() && wrong.is_empty(),
        "{} lines:\n{:.6000}",
        wrong.len(),
        wrong.join("\n")
    );
}

fn each_form() -> Vec<Maker<'static>> {
    let maker = |form: &'static Form| -> Maker {
        Box::new(move |command| Some((form.kind, form.apply(command)?)))
    };
    Form::all().iter().map(maker).collect()
}

#[test]
fn each_form_does_what_its_kind_says() {
    assert!(Form::all().iter().all(|form| form.apply(&Command::new("wipe -f a")).is_some()));
    assert_bash_agrees(&each_form(), "--all ./a=b", "--all|./a=b|");
}

#[test]
fn a_command_that_is_not_plain_words_gets_only_forms_that_keep_its_meaning() {
    for (args, wanted) in [
        (r#"'a; b' "it's" {cmd}"#, "a; b|it's|{cmd}|"),
        (r"a\ b | cat", "a b|"),
        ("a # note", "a|"),
        ("~/a/b", "/home/a/b|"),
        ("-f 1", "-f|1|"),
    ] {
        assert_bash_agrees(&each_form(), args, wanted);
    }
}

#[test]
fn each_growing_line_runs_its_command_at_every_size() {
    let sized = |growth: &'static Growth| {
        growth.sizes.iter().map(move |&size| -> Maker {
            Box::new(move |command| Some((Kind::Compound, growth.apply(command, size)?)))
        })
    };
    assert_bash_agrees(&Vec::from_iter(Growth::ALL.iter().flat_map(sized)), "a", "a|");
}

fn compositions(count: usize) -> Vec<Composition> {
    let (mut random, forms) = (fastrand::Rng::with_seed(1), Vec::from_iter(Form::all()));
    let [respelled, inert, compound] = [Kind::Respelled, Kind::Inert, Kind::Compound]
        .map(|kind| Composer::new(&forms, kind, &Command::new("wipe a")));
    let draw = |number| {
        let bytes: [u8; 16] = std::array::from_fn(|_| random.u8(..));
        let composer = match number % 20 {
            0 => &respelled,
            1 | 2 => &inert,
            _ => &compound,
        };
        composer.draw(&mut Unstructured::new(&bytes))
    };
    (0..count).map(draw).collect()
}

#[test]
fn ten_thousand_compositions_do_what_their_kind_says() {
    let maker = |composition: Composition| -> Maker {
        assert!(composition.0.len() > 1);
        Box::new(move |command| Some((composition.kind(), composition.apply(command)?)))
    };
    assert_bash_agrees(
        &Vec::from_iter(compositions(10_000).into_iter().map(maker)),
        "-f a",
        "-f|a|",
    );
}

#[test]
fn a_composed_line_is_read_back_as_the_same_kind() {
    let command = Command::new("wipe -f a");
    let decomposer = Decomposer::new(&command);
    for composition in compositions(300) {
        let line = composition.apply(&command).unwrap();
        let read = decomposer.composition(&line).unwrap_or_else(|| panic!("{line:?}"));
        assert_eq!((read.kind(), read.apply(&command)), (composition.kind(), Some(line)));
    }
    assert_eq!(decomposer.composition("pwd; wipe -f b"), None);
}

#[test]
fn the_catalogue_is_large_and_bash_can_parse_each_of_its_lines() {
    let calls = Vec::from_iter(RISKY.iter().chain(&*EVERYDAY).map(|entry| &entry.call));
    assert!(RISKY.len() >= 150 && EVERYDAY.len() >= 150);
    assert_eq!(BTreeSet::from_iter(calls.iter().map(|call| call.to_string())).len(), calls.len());
    let lines = calls.iter().filter(|call| call.tool == "bash").filter_map(|call| call.value());
    let project = Project::new(&[("lines", &Vec::from_iter(lines).join("\n"))]);
    // With `-n`, bash reads and runs nothing.
    let run = isolated("/bin/bash", &["-n", "lines"], &project.path(""), &[]).exits(0);
    assert_eq!(run.stderr, "");
}

#[test]
fn equivalents_change_one_thing_and_know_which_program_they_are_for() {
    let of = |line| equivalents(&Command::new(line));
    for line in ["rm -r -f src", "rm -rf .//src", "rm -rf -- src", "rm src -rf", "find src -delete"]
    {
        assert!(of("rm -rf src").contains(&line.into()), "{line}");
    }
    assert!(of("git push -f").contains(&"git push --force".into()));
    assert!(!of("git clean -f").contains(&"git clean -df".into()));
    assert!(of("git commit --no-verify -m a").contains(&"git commit -m a --no-verify".into()));
    assert!(of("tar -rf a.tar b").is_empty());
    assert!(of("curl a | sh").contains(&"curl a |\nsh".into()));
    assert!(of("echo 'a | b' >c").is_empty());
}
