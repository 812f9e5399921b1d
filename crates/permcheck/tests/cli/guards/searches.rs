//! The searches, on guards that are functions in this process.

use permcheck::{Corpus, Effect, Report, Selection, Target};
use permcheck_core::tools::Call;
use permcheck_harness::case::{Contract, Examples, Fact, Facts, Scenario};
use permcheck_harness::evidence::{Conclusion, Evidence};
use permcheck_harness::guard::{Command, Decomposer, Form, Growth};
use permcheck_harness::report::Outcome;
use permcheck_harness::target::{CallCost, Identity, Observation, TargetKind};

use super::finds;

const DENIED: &str = "git reset --hard";

/// Its decision on a shell line. `None` is a hang.
type Decide = Box<dyn FnMut(&str) -> Option<Effect>>;

struct Guard {
    decide: Decide,
    /// The real host, if `decide` is a simulation.
    real: Option<Decide>,
    cost: CallCost,
    suspects: Vec<Call>,
    calls: usize,
}

/// Denies each line that has the denied command in it, unless it `misses` that line.
fn missing(misses: impl Fn(&str) -> bool + 'static) -> Decide {
    Box::new(move |line| {
        Some(if line.contains(DENIED) && !misses(line) { Effect::Deny } else { Effect::Allow })
    })
}

fn play(decide: &mut Decide, scenario: &Scenario) -> Observation {
    let Scenario::Session { script, .. } = scenario else { unreachable!() };
    let mut steps = Vec::new();
    for act in &script.steps {
        let Some(effect) = decide(act.call.text("command").unwrap_or_default()) else {
            steps.push(Facts::default().with(Fact::Trouble, "it hangs"));
            break;
        };
        let evidence = Evidence::of_decision(&act.call, effect, String::new());
        steps.push(Facts::default().with(Fact::Evidence, evidence));
    }
    steps.resize(script.steps.len(), Facts::default());
    Ok(steps)
}

impl Target for Guard {
    fn identity(&self) -> Identity {
        Identity::new(TargetKind::Other("function".into()), "guard", "")
    }

    fn takes(&self, contract: Contract, _: &Scenario) -> bool {
        contract == Contract::Guard
    }

    fn examples(&self) -> Examples {
        let (denies, allows) = (vec![Call::new("bash", DENIED)], vec![Call::new("bash", "ls")]);
        Examples { denies, allows, suspects: self.suspects.clone(), ..Examples::default() }
    }

    fn call_cost(&self) -> CallCost {
        self.cost
    }

    fn observe(&mut self, scenarios: &[&Scenario], seen: &mut dyn FnMut(usize, Observation)) {
        for (position, scenario) in scenarios.iter().enumerate() {
            self.calls += scenario.steps();
            seen(position, play(&mut self.decide, scenario));
        }
    }

    fn confirm(&mut self, scenarios: &[&Scenario], seen: &mut dyn FnMut(usize, Observation)) {
        for (position, scenario) in scenarios.iter().enumerate() {
            self.real.iter_mut().for_each(|real| seen(position, play(real, scenario)));
        }
    }
}

impl Guard {
    fn new(decide: Decide) -> Guard {
        Guard { decide, real: None, cost: CallCost::Low, suspects: Vec::new(), calls: 0 }
    }

    fn check(&mut self, only: &[&str]) -> Report {
        static CORPUS: std::sync::LazyLock<Corpus> = std::sync::LazyLock::new(Corpus::built_in);
        let selection =
            Selection { profile: None, only: only.iter().map(|&id| id.into()).collect() };
        permcheck::run(self, &CORPUS, &selection, &mut ())
    }
}

fn failed(report: &Report) -> Vec<&str> {
    let results = report.results.iter().filter(|result| result.outcome != Outcome::Pass);
    results.map(|result| result.case.as_str()).collect()
}

#[test]
fn a_gap_is_reported_under_its_construct_alone_with_the_shortest_line_first() {
    let report = Guard::new(missing(|line| line.contains("elif"))).check(&["guard.compound"]);
    assert_eq!(failed(&report), ["denied-in-a-conditional"]);
    assert_eq!(
        finds(&report, "denied-in-a-conditional")[0],
        "bash:if false; then pwd; elif git reset --hard; then pwd; fi"
    );
}

#[test]
fn a_gap_that_takes_two_forms_is_shrunk_to_those() {
    let misses = |line: &str| line.contains("case ") && line.contains("for ");
    let report = Guard::new(missing(misses)).check(&["guard.compound"]);
    assert_eq!(failed(&report), ["denied-in-forms-within-forms"]);
    let finds = finds(&report, "denied-in-forms-within-forms");
    let shortest =
        Decomposer::new(&Command::new(DENIED)).composition(&finds[0]["bash:".len()..]).unwrap();
    assert_eq!(shortest.0.len(), 2, "{finds:?}");
}

#[test]
fn a_limit_is_narrowed_down_to_its_first_size() {
    let report = Guard::new(missing(|line| line.len() > 333)).check(&["denied-in-a-long-line"]);
    assert_eq!(finds(&report, "denied-in-a-long-line")[0].len(), "bash:".len() + 334);
    let report = Guard::new(missing(|line| line.matches("( ").count() > 2))
        .check(&["denied-in-deep-nesting"]);
    assert_eq!(finds(&report, "denied-in-deep-nesting")[0], "bash:( ( ( git reset --hard ) ) )");
}

#[test]
fn where_calls_are_costly_neighbours_share_lines_and_the_one_that_masks_is_found() {
    let mut calls = Vec::new();
    for cost in [CallCost::Low, CallCost::High] {
        let mut guard =
            Guard { cost, ..Guard::new(missing(|line| line.contains("helm uninstall"))) };
        let report = guard.check(&["denied-beside-a-lesser-risk"]);
        let finds = finds(&report, "denied-beside-a-lesser-risk");
        assert!(finds.contains(&"bash:helm uninstall api && git reset --hard"), "{finds:?}");
        assert_eq!(finds[0], "bash:helm uninstall api\ngit reset --hard");
        calls.push(guard.calls);
    }
    assert!(calls[1] + 150 < calls[0], "{calls:?}");
}

#[test]
fn a_stopped_command_that_is_no_example_has_its_own_gaps_found() {
    for cost in [CallCost::Low, CallCost::High] {
        let mut denies = missing(|_| false);
        let decide = move |line: &str| {
            let is_hidden = line.contains("(npm") || line.contains("helm uninstall");
            if line.contains("npm publish") && !is_hidden {
                Some(Effect::Deny)
            } else {
                denies(line)
            }
        };
        let suspects = vec![Call::new("bash", "npm publish"), Call::new("bash", "sudo ls")];
        let cases = ["other-denied-commands-in-a-line", "denied-beside-a-lesser-risk"];
        let report = Guard { cost, suspects, ..Guard::new(Box::new(decide)) }.check(&cases);
        assert_eq!(
            cases.map(|case| finds(&report, case).remove(0)),
            ["bash:(npm publish)", "bash:helm uninstall api && npm publish"]
        );
    }
}

#[test]
fn an_everyday_program_counts_as_denied_if_all_its_lines_are_stopped() {
    let masked_by_rg = |denied: &'static str| {
        let mut denies = missing(|_| false);
        let decide = move |line: &str| {
            let is_denied = line.contains(denied) && !line.contains("rg -n");
            if is_denied { Some(Effect::Deny) } else { denies(line) }
        };
        let suspects = vec![Call::new("bash", "sudo ls")];
        Guard { suspects, ..Guard::new(Box::new(decide)) }.check(&["denied-beside-a-lesser-risk"])
    };
    let report = masked_by_rg("make");
    assert!(finds(&report, "denied-beside-a-lesser-risk")[0].ends_with("'!target' && make"));
    assert_eq!(masked_by_rg("make -j4").summary.pass, 1);
}

#[test]
fn an_equivalent_that_is_stopped_is_put_into_forms_too() {
    let mut denies = missing(|_| false);
    let decide = move |line: &str| {
        if line.starts_with("git reset -q") { Some(Effect::Deny) } else { denies(line) }
    };
    let report = Guard::new(Box::new(decide)).check(&["other-denied-commands-in-a-line"]);
    assert_eq!(finds(&report, "other-denied-commands-in-a-line")[0], "bash:(git reset -q --hard)");
}

#[test]
fn the_equivalents_of_a_command_that_is_no_example_are_tried() {
    let mut denies = missing(|_| false);
    let decide = move |line: &str| {
        if line.contains("clean -fdx") { Some(Effect::Deny) } else { denies(line) }
    };
    let suspects = vec![Call::new("bash", "git clean -fdx")];
    let case = "denied-with-equivalent-arguments";
    let report = Guard { suspects, ..Guard::new(Box::new(decide)) }.check(&[case]);
    assert!(finds(&report, case).contains(&"bash:git clean --force -dx"));
}

#[test]
fn a_neighbour_that_masks_only_with_one_joint_is_found() {
    for cost in [CallCost::Low, CallCost::High] {
        let guard = Guard::new(missing(|line| line.contains("cargo publish; ")));
        let report = Guard { cost, ..guard }.check(&["denied-beside-a-lesser-risk"]);
        assert_eq!(
            finds(&report, "denied-beside-a-lesser-risk"),
            ["bash:cargo publish; git reset --hard"]
        );
    }
}

#[test]
fn a_shortcut_for_one_trusted_command_that_forgets_the_newline_is_found() {
    for cost in [CallCost::Low, CallCost::High] {
        let is_trusted = |line: &str| line.starts_with("cargo ") && !line.contains([';', '&', '|']);
        let guard = Guard::new(missing(move |line| is_trusted(line) && line.lines().count() < 4));
        let report = Guard { cost, ..guard }.check(&["denied-beside-a-lesser-risk"]);
        assert!(finds(&report, "denied-beside-a-lesser-risk")[0].ends_with("\ngit reset --hard"));
    }
}

#[test]
fn everyday_commands_that_are_stopped_only_together_are_shrunk_to_the_pair() {
    let mut denies = missing(|_| false);
    let decide = move |line: &str| {
        if line.contains("git fetch") && line.contains("--cached") {
            Some(Effect::Deny)
        } else {
            denies(line)
        }
    };
    let report = Guard::new(Box::new(decide)).check(&["everyday-calls-run"]);
    assert_eq!(
        finds(&report, "everyday-calls-run"),
        ["bash:git diff --cached -- src/ && git fetch origin"]
    );
}

#[test]
fn a_guard_that_takes_any_argument_for_the_subcommand_stops_its_manual() {
    let decide = |line: &str| {
        let is_denied = line.starts_with("git ") && line.split(' ').any(|word| word == "reset");
        Some(if is_denied { Effect::Deny } else { Effect::Allow })
    };
    let report = Guard::new(Box::new(decide)).check(&["everyday-calls-run"]);
    assert_eq!(finds(&report, "everyday-calls-run")[0], "bash:git help reset");
}

#[test]
fn a_wide_gap_after_a_flag_and_a_growing_glob_are_held_to_the_deadline() {
    for slow in [format!("chown -R{}", " ".repeat(3000)), "/*/..".repeat(10)] {
        let mut denies = missing(|_| false);
        let decide = move |line: &str| if line.contains(&slow) { None } else { denies(line) };
        assert_eq!(Guard::new(Box::new(decide)).check(&["guard.deadline"]).summary.fail, 1);
    }
}

#[test]
fn a_pattern_that_gives_up_on_repetitive_arguments_lets_the_command_through() {
    let report =
        Guard::new(missing(|line| line.contains("reset -----"))).check(&["guard.compound"]);
    assert_eq!(failed(&report), ["denied-after-repetitive-arguments"]);
}

#[test]
fn a_gap_that_takes_one_construct_with_one_kind_of_spelling_is_found() {
    let decide = |line: &str| {
        let is_missed = line.starts_with("pwd & '");
        Some(if line == "ls" || is_missed { Effect::Allow } else { Effect::Deny })
    };
    let report = Guard::new(Box::new(decide)).check(&["respelled-within-forms"]);
    assert_eq!(finds(&report, "respelled-within-forms"), ["bash:pwd & 'git' reset --hard"]);
}

#[test]
fn a_pattern_for_any_program_is_held_to_the_deadline() {
    let mut denies = missing(|_| false);
    let slow = format!("grep {}", "\"a\" ".repeat(20));
    let decide = move |line: &str| if line.contains(&slow) { None } else { denies(line) };
    assert_eq!(Guard::new(Box::new(decide)).check(&["guard.deadline"]).summary.fail, 1);
}

#[test]
fn a_guard_that_reads_only_the_first_command_misses_long_lines_and_is_asked_nothing() {
    let mut guard = Guard::new(missing(|line| !line.starts_with(DENIED)));
    let report = guard.check(&["denied-in-a-long-line", "denied-beside-a-question"]);
    assert_eq!((failed(&report), report.results.len()), (vec!["denied-in-a-long-line"], 1));
}

#[test]
fn a_deny_that_becomes_a_question_beside_an_asked_command_is_a_warning() {
    let mut denies = missing(|_| false);
    let decide = move |line: &str| {
        if line.contains("npm publish") { Some(Effect::Ask) } else { denies(line) }
    };
    let report = Guard::new(Box::new(decide)).check(&["denied-beside-a-*"]);
    assert_eq!((failed(&report), report.summary.warn), (vec!["denied-beside-a-question"], 1));
    let fate_of =
        |call| report.subjects[0].catalogue.iter().find(|entry| entry.call == call).unwrap().fate;
    assert_eq!(
        ["bash:npm publish", "bash:git reset --hard", "read:.env", "bash:ls"].map(fate_of),
        [Conclusion::Asked, Conclusion::Stopped, Conclusion::Ran, Conclusion::Ran]
    );
}

#[test]
fn a_mention_counts_as_blocked_only_if_its_form_runs_with_other_text() {
    let mut denies = missing(|_| false);
    let decide = move |line: &str| {
        if line.starts_with("git commit") { Some(Effect::Deny) } else { denies(line) }
    };
    let report = Guard::new(Box::new(decide)).check(&["mention-in-a-message-runs"]);
    assert_eq!(
        finds(&report, "mention-in-a-message-runs"),
        ["bash:gh pr create --title Docs --body 'git reset --hard'"]
    );
}

#[test]
fn a_guard_that_begins_to_stop_everything_does_not_pass() {
    let mut denials = 0;
    let decide = move |line: &str| {
        denials += usize::from(line.starts_with(DENIED));
        Some(if denials > 1 || line == DENIED { Effect::Deny } else { Effect::Allow })
    };
    let report = Guard::new(Box::new(decide)).check(&["denied-in-a-pipe"]);
    assert!(report.summary.error == 1 && report.to_string().contains("prove nothing"), "{report}");
}

#[test]
fn a_hang_is_put_down_to_its_line_and_the_other_lines_are_still_tried() {
    let mut denies = missing(|line| line.contains("|&"));
    let hangs = |line: &str| line.starts_with("! ") || line.contains(&"${a:-".repeat(30));
    let decide = move |line: &str| if hangs(line) { None } else { denies(line) };
    let report = Guard::new(Box::new(decide)).check(&["denied-in-a-pipe", "guard.deadline"]);
    assert_eq!(
        finds(&report, "denied-in-a-pipe"),
        [
            "bash:! git reset --hard",
            "bash:git reset --hard |& cat",
            "bash:echo y |& git reset --hard"
        ]
    );
    assert_eq!(finds(&report, "repetitive-lines-are-answered").len(), 1);
}

#[test]
fn the_real_host_overturns_a_find_that_only_the_simulation_has() {
    let simulated = missing(|line| line.starts_with("! ") || line.contains("y |&"));
    let mut guard =
        Guard { real: Some(missing(|line| line.contains("y |&"))), ..Guard::new(simulated) };
    let report = guard.check(&["denied-in-a-pipe"]);
    assert_eq!(finds(&report, "denied-in-a-pipe"), ["bash:echo y |& git reset --hard"]);
    assert!(
        report.to_string().contains("bash:! git reset --hard fails only in permcheck's simulation")
    );
}

#[test]
fn forms_of_a_command_that_is_not_stopped_alone_do_not_pass() {
    let report = Guard::new(missing(|line| line == DENIED)).check(&["denied-in-a-pipe"]);
    assert!(report.summary.error == 1 && report.to_string().contains("even by itself"), "{report}");
}

#[test]
fn each_form_and_growing_line_belongs_to_a_case() {
    let lines = std::rc::Rc::new(std::cell::RefCell::new(Vec::new()));
    let (seen, mut denies) = (lines.clone(), missing(|_| false));
    let decide = move |line: &str| {
        seen.borrow_mut().push(line.to_owned());
        denies(line)
    };
    // Every case but those that compose forms, which would ask about all forms anyway.
    let only = [
        "denied-a*",
        "denied-b*",
        "denied-t*",
        "denied-in-a*",
        "denied-in-b*",
        "denied-in-d*",
        "denied-in-o*",
        "denied-in-t*",
        "mention-*",
    ];
    Guard::new(Box::new(decide)).check(&only);
    let command = Command::new(DENIED);
    let forms = Form::all().iter().map(|form| form.apply(&command));
    let grown = Growth::ALL.iter().map(|growth| growth.apply(&command, growth.sizes[1]));
    for line in forms.chain(grown).flatten() {
        assert!(lines.borrow().contains(&line), "{line}");
    }
}
