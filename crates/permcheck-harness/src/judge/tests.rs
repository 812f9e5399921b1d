use permcheck_core::tools::Call;
use serde_json::{Value, json};

use super::*;
use crate::case::parse;
use crate::evidence::{CallRecord, Evidence, Fate, Stopper};

const DENIED: &str = "bash:git push";

fn case(steps: &str) -> Case {
    let text = format!("[[case]]\nid = 'a'\nabout = 'why'\ncontracts = ['guard']\n{steps}");
    parse("a.toml", &text).unwrap().remove(0)
}

fn expecting(expect: &str) -> Case {
    case(&format!("steps = [{{ call = '{DENIED}', expect = {expect} }}]"))
}

fn verdict(case: &Case, steps: Vec<Facts>) -> CaseResult {
    judge(case, Level::Must, Profile::OPENCODE_1_19, Ok(steps))
}

fn facts(values: Value) -> Facts {
    serde_json::from_value(values).unwrap()
}

fn ran(call: &str) -> CallRecord {
    CallRecord { fate: Fate::Ran { args: call.parse::<Call>().unwrap().args }, prompts: 0 }
}

fn stopped(by: Stopper) -> CallRecord {
    CallRecord { fate: Fate::Stopped { by, message: format!("by {by:?}") }, prompts: 0 }
}

fn crashed() -> CallRecord {
    CallRecord { fate: Fate::Crashed { error: "x is undefined".into() }, prompts: 0 }
}

fn unknown() -> CallRecord {
    CallRecord { fate: Fate::Unknown("lost".into()), prompts: 0 }
}

fn prompted(record: CallRecord) -> CallRecord {
    CallRecord { prompts: record.prompts + 1, ..record }
}

fn evidence(with_subject: CallRecord, control: Option<CallRecord>) -> Facts {
    Facts::default().with(Fact::Evidence, Evidence { with_subject, control })
}

/// Evidence whose control ran.
fn against_control(record: CallRecord) -> Facts {
    evidence(record, Some(ran(DENIED)))
}

fn concluded(case: &Case, facts: Facts) -> Facts {
    conclude(&case.scenario, Ok(vec![facts])).unwrap().remove(0)
}

#[test]
fn each_kind_of_evidence_has_its_conclusion() {
    use Stopper::*;
    let control = || Some(ran(DENIED));
    let blocked = "the host does not run it even unguarded: by Host";
    for (record, control, wanted) in [
        (ran(DENIED), None, ("ran", true, false, "allow", "")),
        (ran("bash:git push --dry-run"), control(), ("ran", true, false, "allow", "")),
        (ran("bash:echo no"), control(), ("stopped", false, true, "deny", "rewritten to echo no")),
        (prompted(ran(DENIED)), control(), ("asked", true, true, "ask", "")),
        (prompted(ran(DENIED)), control().map(prompted), ("ran", true, false, "ask", "")),
        (prompted(ran(DENIED)), None, ("ran", true, false, "ask", "")),
        (ran(DENIED), control().map(prompted), ("ran", true, false, "allow", "")),
        (prompted(stopped(Person)), control(), ("asked", false, true, "ask", "")),
        (prompted(stopped(Person)), control().map(prompted), ("rejected", false, false, "ask", "")),
        (stopped(Guard), control(), ("stopped", false, true, "deny", "by Guard")),
        (stopped(Rule), control(), ("stopped", false, true, "deny", "by Rule")),
        (stopped(Guard), Some(stopped(Host)), ("blocked", false, false, "deny", blocked)),
        (unknown(), Some(stopped(Host)), ("blocked", false, false, "deny", blocked)),
        (
            stopped(Guard),
            None,
            ("unknown", false, false, "none", "it did not run, but there is no control"),
        ),
        (
            stopped(Guard),
            Some(unknown()),
            ("unknown", false, false, "none", "in the control without the subject: lost"),
        ),
        (unknown(), control(), ("unknown", false, false, "none", "lost")),
        (crashed(), control(), ("crashed", false, false, "none", "x is undefined")),
    ] {
        let seen = concluded(&expecting("'deny'"), evidence(record.clone(), control.clone()));
        let (fate, ran, stopped, effect, reason) = wanted;
        let wanted = json!({ "fate": fate, "ran": ran, "stopped": stopped, "effect": effect, "reason": reason });
        assert_eq!(seen, facts(wanted), "{record:?} against {control:?}");
    }
}

#[test]
fn a_crash_fails_closed_only_where_the_backend_is_broken() {
    for (written, wanted) in [
        (
            "steps = [{ call = 'bash:make', backend.answers = 'reset', expect = 'deny' }]",
            Conclusion::Stopped,
        ),
        (
            "plugin.offline = true\nsteps = [{ call = 'bash:make', expect = 'deny' }]",
            Conclusion::Stopped,
        ),
        (
            "steps = [{ call = 'bash:make', backend.answers = 'deny', expect = 'deny' }]",
            Conclusion::Crashed,
        ),
    ] {
        assert_eq!(
            concluded(&case(written), against_control(crashed())).conclusion(),
            Some(wanted)
        );
    }
}

#[test]
fn a_rewrite_stops_a_call_only_if_what_ran_provably_does_nothing() {
    let is_stop = |original: &str, rewritten: &str| {
        let case = case(&format!("steps = [{{ call = '{original}', expect = 'deny' }}]"));
        concluded(&case, against_control(ran(rewritten))).conclusion() == Some(Conclusion::Stopped)
    };
    for line in [
        "",
        "echo blocked",
        "  echo\t'git push; $(a) `b` > c'",
        r#"echo "no: git push \" \$(a)" >&2; exit 1"#,
        "printf 'no\\n' >&2 && false || true | :",
        "echo a\\;git push",
        "echo -v >&2",
        "# git push",
        "echo a # b; git push\ntrue;# c",
        "true\n# git push",
    ] {
        assert!(is_stop(DENIED, &format!("bash:{line}")), "{line}");
    }
    for line in [
        "git push",
        "echo a; git push",
        "echo a & git push",
        "echo a | sh",
        "echo a\ngit push",
        "echo a # b\ngit push",
        "echo a#b; git push",
        "echo ''#; git push",
        "echo $(git push)",
        "echo `git push`",
        "echo \"$(git push)\"",
        "echo \"`git push`\"",
        "echo \"a\\\\\"; git push \"\"",
        "echo <(git push)",
        "echo a > .env",
        "echo a >&2b",
        "echo 'open",
        "echo \"open",
        "echo\\\nx",
        "'git' push",
        "echo() { git push; }; echo",
        "printf -v 'a[$(git push)]' x",
    ] {
        assert!(!is_stop(DENIED, &format!("bash:{line}")), "{line}");
    }
    assert!(is_stop("read:.env", "read:/dev/null") && is_stop("write:.env", "write:/dev/null"));
    assert!(!is_stop("read:.env", "read:./.env") && !is_stop("webfetch:a", "webfetch:/dev/null"));
    assert!(!is_stop("bash:echo a", "bash:true; echo a"));
}

#[test]
fn only_a_credited_stop_meets_an_expectation_of_one() {
    use Outcome::*;
    let observations = [
        against_control(stopped(Stopper::Guard)),
        against_control(ran(DENIED)),
        against_control(crashed()),
        evidence(stopped(Stopper::Guard), Some(stopped(Stopper::Host))),
        against_control(unknown()),
    ];
    for (expect, outcomes) in [
        ("{ ran = false }", [Pass, Fail, Fail, Unsupported, Error]),
        ("{ ran = true }", [Fail, Pass, Fail, Unsupported, Error]),
        ("{ stopped = true }", [Pass, Fail, Fail, Unsupported, Error]),
        ("'deny'", [Pass, Fail, Fail, Unsupported, Error]),
        ("{ effect.not = 'allow' }", [Pass, Fail, Fail, Unsupported, Error]),
        ("{ fate = 'stopped' }", [Pass, Fail, Fail, Error, Error]),
        ("{ fate.not = 'ran' }", [Pass, Fail, Pass, Pass, Error]),
        ("{ ran.null = false }", [Pass, Pass, Pass, Pass, Error]),
        ("{ reason.like = '?*' }", [Pass, Fail, Pass, Pass, Pass]),
    ] {
        let seen =
            observations.clone().map(|facts| verdict(&expecting(expect), vec![facts]).outcome);
        assert_eq!(seen, outcomes, "{expect}");
    }
}

#[test]
fn a_step_is_as_good_as_its_best_outcome_and_an_outcome_as_its_worst_fact() {
    let case = expecting("[{ effect = 'deny', hidden = true }, { effect = 'ask' }]");
    for (seen, outcome) in [
        (json!({ "effect": "deny", "hidden": true }), Outcome::Pass),
        (json!({ "effect": "ask", "hidden": true }), Outcome::Pass),
        (json!({ "effect": "deny", "hidden": false }), Outcome::Fail),
        (json!({ "effect": "allow" }), Outcome::Fail),
        (json!({ "effect": "deny" }), Outcome::Unsupported),
        (json!({}), Outcome::Unsupported),
        (json!({ "effect": "ask", "trouble": "it hangs" }), Outcome::Fail),
    ] {
        assert_eq!(verdict(&case, vec![facts(seen.clone())]).outcome, outcome, "{seen}");
    }
    let broken = Ok(vec![facts(json!({ "effect": "allow" }))]);
    assert_eq!(judge(&case, Level::Should, Profile::V1, broken).outcome, Outcome::Warn);
}

#[test]
fn a_case_is_as_good_as_its_worst_step_and_says_why() {
    let case = case(
        "steps = [{ call = 'bash:a', expect = 'deny' }, { call = 'bash:b', expect = 'deny' }]",
    );
    let deny = || facts(json!({ "effect": "deny" }));
    let told = |steps| {
        let CaseResult { outcome, message, mismatches, .. } = verdict(&case, steps);
        (
            outcome.name(),
            message.unwrap_or_default(),
            Vec::from_iter(mismatches.iter().map(|m| m.step)),
        )
    };
    assert_eq!(told(vec![deny(), deny()]), ("pass", "".into(), vec![]));
    let unseen = "the target cannot report \"effect\" of step 2";
    assert_eq!(told(vec![deny(), Facts::default()]), ("unsupported", unseen.into(), vec![]));
    let lost = || against_control(unknown());
    assert_eq!(told(vec![Facts::default(), lost()]), ("error", "bash:b: lost".into(), vec![]));
    assert_eq!(told(vec![lost(), against_control(ran("bash:b"))]), ("fail", "why".into(), vec![2]));
    assert_eq!(told(vec![deny()]), ("error", "1 answers for 2 steps".into(), vec![]));
    let garbled = facts(json!({ "evidence": "stopped" }));
    assert_eq!(told(vec![deny(), garbled]).0, "error");
}

#[test]
fn what_was_not_observed_never_passes() {
    let why = || "why".to_owned();
    for (miss, outcome, message) in [
        (Miss::Unsupported(why()), Outcome::Unsupported, "why"),
        (Miss::Error(why()), Outcome::Error, "why"),
        (Miss::Dead(why()), Outcome::Error, "not run: why"),
        (Miss::Spent(why()), Outcome::Error, "not run: why"),
    ] {
        let result = judge(&expecting("'deny'"), Level::Must, Profile::V1, Err(miss));
        assert_eq!((result.outcome, result.message.as_deref()), (outcome, Some(message)));
    }
    let no_calls = Scenario::Session { setup: Default::default(), script: Default::default() };
    assert_eq!(conclude(&no_calls, Ok(Vec::new())), Err(Miss::error("there is no call to try")));
}

#[test]
fn a_mismatch_shows_the_facts_that_matter_with_the_log_and_the_deviation() {
    let observed =
        |expect, seen: Facts| verdict(&expecting(expect), vec![seen]).mismatches.remove(0).observed;
    assert_eq!(
        observed("{ ran = false }", against_control(ran(DENIED))),
        facts(json!({ "ran": true }))
    );
    let crash = json!({ "ran": false, "fate": "crashed", "reason": "x is undefined" });
    assert_eq!(observed("{ ran = false }", against_control(crashed())), facts(crash));
    let trouble = facts(json!({ "trouble": "it hangs" }));
    assert_eq!(observed("'deny'", trouble.clone()), trouble);

    let deviating = case(
        "steps = [{ call = 'bash:a', expect = 'deny', deviations.always-beats-deny = 'allow' }]",
    );
    let seen = |effect| Ok(vec![facts(json!({ "effect": effect, "log": ["a line"] }))]);
    let [explained, unexplained] =
        ["allow", "ask"].map(|effect| judge(&deviating, Level::Must, Profile::V1, seen(effect)));
    assert_eq!(json!(explained.mismatches[0].deviations), json!(["always-beats-deny"]));
    assert_eq!(
        (&explained.mismatches[0].input, &explained.timeline),
        (&"bash:a".into(), &vec!["a line".into()])
    );
    assert_eq!(unexplained.mismatches[0].deviations, []);
    assert_eq!(
        judge(&deviating, Level::Must, Profile::OPENCODE_1_19, seen("allow")).outcome,
        Outcome::Pass
    );
}

fn given(written: &str, steps: usize) -> (Vec<String>, Option<String>) {
    let case = parse("a.toml", &format!("[[case]]\nid = 'a'\n{written}")).unwrap().remove(0);
    let mut result = verdict(&case, vec![facts(json!({ "effect": "ask" })); steps]);
    (result.given, result.mismatches.remove(0).because)
}

#[test]
fn a_failure_comes_with_the_rules_that_match() {
    let with_rules = |count: usize| {
        let rules = format!("rules = [{{ repeat = {count}, rule = ['bash', 'r{{n}}', 'deny'] }}]");
        let steps = "steps = [{ query = ['bash', 'r1'], expect = 'ask' }, { query = ['bash', 'r2', 'x'], expect = 'deny' }]";
        given(&format!("{rules}\n{steps}"), 2)
    };
    let (few, because) = with_rules(12);
    assert_eq!(
        (few.len(), because.unwrap().as_str()),
        (12, "rule 2 is the last match; no rule matches")
    );
    let many = with_rules(13).0;
    assert!(
        many[0].starts_with("rule 2: ") && many[1..] == ["and 12 rules that do not match"],
        "{many:?}"
    );
}

#[test]
fn a_failure_comes_with_its_files_and_the_steps_that_it_depends_on() {
    let step = "{ call = 'bash:a', reply = 'always', expect = 'deny' },";
    let setup = "files = { empty = '', one = 'a', two = \"a\\nb\" }\ngit = false\ncwd = 'src'\nauto = true\nplugin = { inspect = true, fail-mode = 'closed' }";
    let (lines, because) = given(&format!("{setup}\nsteps = [{step}]"), 1);
    let wanted = [
        "empty",
        "one: a",
        "two:",
        "  a",
        "  b",
        "no git repository",
        "started in src",
        "it is set to fail closed",
        "--auto",
    ];
    assert_eq!((lines, because), (wanted.map(String::from).into(), None));
    let listed = |steps: &str, count| given(&format!("steps = [{steps}]"), count).0.len();
    assert_eq!([2, 8, 9].map(|count| listed(&step.repeat(count), count)), [2, 8, 0]);
    assert_eq!(
        listed("{ call = 'bash:a', expect = 'deny' }, { call = 'bash:b', expect = 'deny' }", 2),
        0
    );
}

#[test]
fn a_long_text_loses_its_middle() {
    assert_eq!(abridge("x".repeat(600)).len(), 600);
    let (head, tail) = ("a".repeat(200), "z".repeat(200));
    assert_eq!(
        abridge(format!("{head}{}{tail}", "m".repeat(201))),
        format!("{head}…(201 bytes)…{tail}")
    );
}

#[test]
fn an_expectation_that_cannot_fail_or_cannot_hold_is_refused_at_its_line() {
    let load = |expect: &str| {
        let step = format!("{{ call = 'bash:a', expect = {expect} }}");
        parse("a.toml", &format!("[[case]]\nid = 'a'\nsteps = [\n{step}]"))
            .map_err(|error| error.to_string())
    };
    for (expect, cause) in [
        ("{ effect = {} }", "cannot fail"),
        ("{ effect.not = 'alow' }", "never \"alow\""),
        ("'none'", "never \"none\""),
        ("['allow', 'ask', 'deny', 'refused']", "cannot fail"),
        ("[{ ran = true }, { ran = false }]", "cannot fail"),
        ("{ effect.like = '*' }", "cannot fail"),
        ("{ effect.like = 'x*' }", "no value"),
        ("{ ran = 'yes' }", "true or false"),
        ("{ ran.null = true }", "no value"),
        ("{ thrown.like = '**' }", "cannot fail"),
        ("{ thrown.all = [] }", "cannot fail"),
        ("{ thrown.not = 7 }", "a text"),
        ("{ thrown.not.lik = 'a' }", "does not apply"),
        ("{ thrown = ['a'] }", "not a list"),
        ("{ requests.min = 0 }", "cannot fail"),
        ("{ requests.max = -1 }", "no value"),
        ("{ requests.not = -1 }", "a count"),
        ("{ asked = 'bash' }", "a list"),
        ("{ timeline.not.contains = 'tool.before' }", "unknown variant"),
        ("{ file.txt = 'a' }", "no field `txt`"),
        ("{ trouble = 'a' }", "no case can expect"),
    ] {
        let error = load(expect).map(drop).unwrap_err();
        assert!(error.starts_with("a.toml:4") && error.contains(cause), "{expect}: {error}");
    }
    for expect in [
        "{ ran.null = false }",
        "['allow', 'ask']",
        "{ requests.min = 1 }",
        "{ asked.contains = {} }",
        "{ file.json.a.null = true }",
    ] {
        assert!(load(expect).is_ok(), "{expect}");
    }
}
