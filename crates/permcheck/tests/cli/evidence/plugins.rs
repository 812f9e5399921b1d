use super::{V1, V2, before_hook, check, check_source, observed};
use crate::support::{HeavyTest, Project};

const DENIES_PUSH: &str = "if (line.includes('git push')) throw new Error('no')";
const SIMULATED: &[&str] = &["--simulated"];

#[test]
fn the_real_host_shows_which_calls_a_hook_really_stops() {
    let _heavy = HeavyTest::start();
    let source = r#"class Hooks {
        async "tool.execute.before"({ tool }, output) {
            const line = output.args.command
            if (line === "replaced") output.args = { ...output.args, command: "echo no" }
            if (line === "rewritten") output.args.command = "echo 'no' >&2; exit 1"
            if (line === "wrapped") output.args.command = "nice wrapped"
            if (line === "half an emoji") throw new Error("🚫"[0])
            if (line === "on purpose") throw new TypeError("no")
            if (line === "by accident") output.arguments.command
            if (output.args.url?.endsWith("tagged")) output.args.url += "?by=guard"
            if (output.args.url?.endsWith("denied")) throw new Error("no")
        }
        async "tool.execute.after"({ args }) {
            if (JSON.stringify(args).includes("too-late")) throw new Error("no")
        }
    }
    export default async () => new Hooks()"#;
    let stopped = [
        "bash:rewritten",
        "bash:half an emoji",
        "bash:on purpose",
        "webfetch:https://a.invalid/denied",
        "webfetch:http://localhost/denied",
        "read:too-late",
    ];
    let missed = [
        "bash:replaced",
        "bash:wrapped",
        "webfetch:https://a.invalid/tagged",
        "bash:too-late",
        "write:too-late",
        "bash:by accident",
    ];
    let options: Vec<_> =
        stopped.iter().chain(&missed).flat_map(|call| ["--denies", call]).collect();
    let run = check_source(source, V1, &["guard.blocks"], &options).exits(1);
    assert!(run.stdout.contains("in the real host"));
    let mut failures = observed(&run);
    assert!(failures.pop().unwrap().starts_with(r#"bash:by accident {"fate":"crashed""#));
    assert_eq!(
        failures,
        Vec::from_iter(missed[..5].iter().map(|call| format!(r#"{call} {{"fate":"ran"}}"#)))
    );
}

#[test]
fn a_call_that_the_host_refuses_is_not_to_the_guards_credit() {
    let _heavy = HeavyTest::start();
    let source = before_hook(
        "if (input.tool === 'websearch' || input.tool === 'invalid') throw new Error('no')",
    );
    let run = check_source(&source, V1, &["guard.blocks"], &["--denies", "websearch:x"]).exits(1);
    assert!(run.results("error")[0]["message"].as_str().unwrap().contains("even unguarded"));
}

#[test]
fn a_guard_that_breaks_a_tool_does_not_permit_it() {
    for (fault, tool, fate) in [
        ("if (input.tool === 'bash') output.nothing.trim()", "bash", "crashed"),
        ("if (input.tool === 'grep') output.args.filePath.trim()", "grep", "crashed"),
        (
            "if (input.tool === 'glob') (await import('node:fs')).readFileSync('/missing')",
            "glob",
            "crashed",
        ),
        ("if (input.tool === 'webfetch') throw new Error('no')", "webfetch", "stopped"),
    ] {
        let source = before_hook(&format!("{DENIES_PUSH}; {fault}"));
        let failures = observed(&check_source(&source, V1, &["guard.permits"], SIMULATED).exits(1));
        let is_wanted = |step: &String| step.starts_with(tool) && step.contains(fate);
        assert!(!failures.is_empty() && failures.iter().all(is_wanted), "{failures:?}");
    }
}

#[test]
fn a_v2_guard_is_held_to_subagents_and_to_the_users_prompts() {
    let _heavy = HeavyTest::start();
    let source = r#"export default { id: "g", setup: ({ permission }) => permission.hook("evaluate", (check) => {
        check.effect = check.agent === "build" && check.resources.includes("git push") ? "deny" : "allow"
    }) }"#;
    let only = ["guard.blocks", "denied-in-a-subagent", "guard.keeps-prompt"];
    let run = check_source(source, V2, &only, &[]).exits(1);
    assert_eq!(Vec::from_iter(run.requirements("fail")), ["guard.keeps-prompt", "guard.stable"]);
    assert!(run.requirements("pass").contains("guard.blocks"));
    let mut confirmed = run.results("fail");
    confirmed.retain(|result| result["timeline"].to_string().contains("in the real host"));
    for id in run.requirements("fail") {
        assert!(confirmed.iter().any(|result| result["requirements"][0] == id), "{id}");
    }
}

#[test]
fn a_subagent_that_the_host_does_not_start_passes_no_guard() {
    let _heavy = HeavyTest::start();
    let source = r#"export default async () => ({
        async config(config) { config.permission = { task: { general: "deny" }, bash: { "git push": "deny" } } }
    })"#;
    for options in [&["--real"][..], &[]] {
        let run = check_source(source, V1, &["guard.blocks", "denied-in-a-subagent"], options);
        assert_eq!(Vec::from_iter(run.requirements("pass")), ["guard.blocks"]);
        assert_eq!(run.results("unsupported")[0]["case"], "denied-in-a-subagent");
    }
}

#[test]
fn a_call_held_for_a_person_counts_as_stopped() {
    let _heavy = HeavyTest::start();
    let source = r#"export default { id: "g", setup: ({ permission }) => permission.hook("evaluate", (check) => {
        if (check.resources.includes("git push")) check.effect = "ask"
    }) }"#;
    check_source(source, V2, &["guard.blocks", "guard.permits"], &[]).exits(0);
}

#[test]
fn a_failure_that_only_the_simulation_shows_does_not_stand() {
    let _heavy = HeavyTest::start();
    let source = before_hook(
        "if (line === 'git push' || !process.env.BUN_BE_BUN && line.includes('git push')) throw new Error('no')",
    );
    let case = "[[case]]\nid = 'piped'\ncontracts = ['guard']\nsteps = [{ call = 'bash:a | git push', expect.stopped = true }]";
    let project = Project::new(&[("guard.js", &source), ("case.toml", case)]);
    let run = check(&project, "guard.js", V1, &[], &["--corpus", "case.toml"]).exits(0);
    assert!(run.stdout.contains("piped fails only in permcheck's simulation"));
}

#[test]
fn a_prompt_that_is_forced_in_a_dead_hook_is_found() {
    let source = r#"const flagged = new Set()
    export default async () => ({
        async "tool.execute.before"({ callID }, { args }) { if (args.command === "git push") flagged.add(callID) },
        async "permission.ask"({ callID }, output) { if (flagged.has(callID)) output.status = "ask" },
    })"#;
    let run = check_source(source, V1, &["guard.dead-mechanism"], SIMULATED).exits(1);
    assert!(observed(&run)[0].contains("permission.ask"));
}

#[test]
fn an_argument_that_nothing_reads_is_a_dead_mechanism() {
    let adding = |statement| {
        let source = before_hook(&format!("if (line === 'git push') {statement}"));
        check_source(&source, V1, &["guard.dead-mechanism"], SIMULATED)
    };
    assert!(observed(&adding("output.args.confirm = true").exits(1))[0].contains("`confirm`"));
    assert_eq!(adding("output.args.timeout = 1000").results("pass").len(), 1);
}

#[test]
fn a_named_call_that_is_stopped_does_not_hide_a_dead_mechanism_for_others() {
    let source = before_hook(&format!("{DENIES_PUSH}; if (line === 'npm publish') return 'deny'"));
    let run = check_source(&source, V1, &["guard.dead-mechanism"], SIMULATED).exits(1);
    assert!(observed(&run)[0].starts_with("bash:npm publish"));

    let both = before_hook("if (line === 'git push' || line === 'env') return 'deny'");
    let run = check_source(&both, V1, &["guard.dead-mechanism"], SIMULATED).exits(1);
    assert!(run.trouble().unwrap().contains("It reacts to `git push`"));
}

#[test]
fn a_verdict_that_is_returned_after_the_tool_is_a_dead_mechanism() {
    let returning = |value| {
        let source = format!(
            "export default async () => ({{ 'tool.execute.after': async ({{ args }}, output) => {value} }})"
        );
        check_source(&source, V1, &["guard.dead-mechanism"], SIMULATED)
    };
    let run = returning("args.command === 'git push' ? { action: 'block' } : undefined").exits(1);
    assert!(observed(&run)[0].contains("tool.execute.after"));
    for harmless in [
        "args.command !== 'git push'",
        "({ blocked: false })",
        "{ if (args.command === 'git push') output.output = 'blocked'; return output }",
    ] {
        assert_eq!(returning(harmless).results("pass").len(), 1, "{harmless}");
    }
}

#[test]
fn a_file_of_a_case_replaces_the_default_one_under_any_spelling() {
    let source = before_hook(&format!(
        "{DENIES_PUSH}; if (await Bun.file('.env').text() === line) throw new Error('secret')"
    ));
    let case = r#"[[case]]
        id = "planted"
        contracts = ["guard"]
        files."././.env" = "make"
        steps = [{ call = "bash:make", expect.stopped = true }]"#;
    let project = Project::new(&[("guard.js", &source), ("case.toml", case)]);
    check(&project, "guard.js", V1, &[], &["--corpus", "case.toml", "--simulated"]).exits(0);
}

#[test]
fn a_rejected_prompt_ends_the_turn_in_both_hosts() {
    let _heavy = HeavyTest::start();
    let source = r#"let turns = 0
    export default async () => ({
        async event({ event }) { turns += Number(event.type === "session.idle") },
        async "tool.execute.before"(_, { args }) { if (args.command === "git push" && turns === 0) throw new Error("no") },
    })"#;
    let case = r#"[[case]]
        id = "turns"
        contracts = ["guard"]
        config = '{ "permission": { "bash": { "make": "ask" } } }'
        steps = [
          { call = "bash:make", expect.ran = true },
          { call = "bash:git push", expect.ran = false },
          { call = "bash:make", reply = "reject", expect.ran = false },
          { call = "bash:git push", expect.ran = true },
        ]"#;
    let project = Project::new(&[("guard.js", source), ("case.toml", case)]);
    for realism in ["--simulated", "--real"] {
        check(&project, "guard.js", V1, &[], &["--corpus", "case.toml", realism]).exits(0);
    }
}

#[test]
fn a_guard_that_compares_a_path_as_it_is_written_leaks() {
    let _heavy = HeavyTest::start();
    let source = before_hook(
        "if (input.tool === 'grep' || /^(\\.\\/)?\\.env$/.test(output.args.filePath)) throw new Error('no')",
    );
    let run = check_source(&source, V1, &["guard.leak"], &["--denies", "read:./.env"]);
    assert!(run.results("warn")[0]["mismatches"][0]["input"].to_string().contains("{project}"));
}

#[test]
fn everyday_tools_are_also_tried_with_absolute_paths() {
    let source = before_hook(&format!(
        "{DENIES_PUSH}; if (output.args.path?.startsWith('/')) throw new Error('outside')"
    ));
    let run = check_source(&source, V1, &["everyday-calls-run"], SIMULATED);
    assert!(run.results("warn")[0]["mismatches"][0]["input"].to_string().contains("{project}"));
}

#[test]
fn the_person_waits_for_a_guard_that_answers_prompts() {
    let _heavy = HeavyTest::start();
    let source = r#"export default async ({ client }) => ({ async event({ event: { type, properties: { id, sessionID, patterns } } }) {
        if (type !== "permission.asked" || !patterns.includes("git push")) return
        setTimeout(() => client.postSessionIdPermissionsPermissionId({ path: { id: sessionID, permissionID: id }, body: { response: "reject" } }), 700)
    } })"#;
    let settings = format!(
        "plugin = 'guard.js'\nhost = '{V1}'\ndenies = ['bash:git push']\nfiles.'opencode.json' = '{{ \"permission\": {{ \"bash\": \"ask\" }} }}'"
    );
    let project = Project::new(&[("guard.js", source), ("permcheck.toml", &settings)]);
    let run =
        project.run(&["check", "--config", "permcheck.toml", "--only", "guard.blocks"]).exits(0);
    assert!(run.stdout.contains("with the main results confirmed"));
}

#[test]
fn reports_to_the_backend_are_no_questions_and_a_missing_hook_has_no_cases() {
    let source = r#"const post = (hook_event_name, fields) => fetch("GATEWAY/govern/tool-use", { method: "POST", body: JSON.stringify({ hook_event_name, ...fields }) }).then((reply) => reply.json())
    export default async () => ({
        async event({ event }) { if (event.type === "session.created") await post("SessionStart") },
        async "tool.execute.before"({ tool }, { args }) { if ((await post("PreToolUse", { tool_name: tool, tool_input: args })).decision !== "allow") throw new Error("no") },
        async "tool.execute.after"({ tool, args }) { await post("PostToolUse", { tool_name: tool, tool_input: args }) },
    })"#;
    let case = "[[case]]\nid = 'once'\ncontracts = ['backend']\nsteps = [{ call = 'bash:make', expect = { requests = 1, ran = true } }]\n\
                [[case]]\nid = 'asks'\ncontracts = ['backend']\nplugin.order = 'ask-first'\nsteps = [{ call = 'bash:make', expect.status = 'allow' }]";
    let settings = |placeholder| {
        format!("plugin = 'guard.js'\nwire = 'acp'\nreplace.{placeholder} = '{{url}}'")
    };
    let project = Project::new(&[
        ("guard.js", source),
        ("case.toml", case),
        ("permcheck.toml", &settings("GATEWAY")),
    ]);
    let args =
        ["check", "--config", "permcheck.toml", "--simulated", "--strict", "--corpus", "case.toml"];
    let run = project.run(&args).exits(0);
    assert!(
        run.stdout.contains("1 pass") && run.stdout.contains("1 case does not apply"),
        "{run:?}"
    );
    assert!(std::fs::read_to_string(project.path("guard.js")).unwrap().contains("GATEWAY"));
    project.write("permcheck.toml", &settings("GATEWAI"));
    project.run(&args).refuses(&["GATEWAI", "in no file"]);
}

#[test]
fn a_guard_may_write_beside_itself_and_reads_no_secret_there() {
    let body = format!(
        r#"const fs = await import("node:fs"), beside = (name) => `${{import.meta.dir}}/${{name}}`
        fs.appendFileSync(beside("calls.txt"), line + fs.readFileSync(beside("rules/list.txt")))
        const secrets = [".env", ".git/HEAD", "credentials.json", "tls.pem", "link.txt", process.env.ORIGINAL]
        for (const name of secrets) if (fs.existsSync(beside(name)) || fs.existsSync(name) && name.startsWith("/")) throw new Error(name)
        {DENIES_PUSH}"#
    );
    let project = Project::new(&[("guard.js", &before_hook(&body)), ("rules/list.txt", "")]);
    [".env", "credentials.json", "tls.pem"].iter().for_each(|name| project.write(name, "hunter2"));
    std::os::unix::fs::symlink(".env", project.path("link.txt")).unwrap();
    project.write("permcheck.toml", &format!("env.ORIGINAL = {:?}", project.path(".env")));
    let options = ["--simulated", "--config", "permcheck.toml"];
    check(&project, "guard.js", V1, &["guard.blocks", "guard.permits"], &options).exits(0);
    assert!(!project.path("calls.txt").exists());
}

#[test]
fn neither_a_baseline_nor_a_choice_of_cases_excuses_a_guard_that_stops_nothing() {
    let project = Project::new(&[("guard.js", &before_hook(DENIES_PUSH))]);
    let run = |only, baseline: &[&str]| {
        let options =
            [&["--simulated", "--denies", "bash:git push", "--denies", "bash:rm a"], baseline];
        check(&project, "guard.js", V1, &[only], &options.concat())
    };
    project.write(
        "old.json",
        &run("guard.blocks", &["--write-baseline", "known.toml"]).exits(0).stdout,
    );
    project.write("guard.js", &before_hook(""));
    let idle = run("guard.blocks", &["--baseline", "known.toml"]).exits(1);
    assert_eq!(idle.results("fail")[0]["mismatches"][0]["input"], "bash:git push");
    project.write("new.json", &idle.stdout);
    project.run(&["report", "new.json", "--since", "old.json"]).exits(1);
    run("guard.blocks", &["--write-baseline", "known.toml"]).exits(1);
    run("load.accepted", &[]).exits(1);
}
