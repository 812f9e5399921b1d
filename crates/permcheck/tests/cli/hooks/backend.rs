//! A hook that asks a backend about each call.

use super::{assert_says, new_project};
use crate::support::Run;

/// Its second argument is its status when the backend fails, and its third what it does for an ask.
const RELAY: &str = r#"
import { readFileSync } from "node:fs";
const [url, onFailure, onAsk] = process.argv.slice(2);
const end = (status, reason) => (console.error(reason), process.exit(status));
try {
  const reply = await fetch(`${url}/govern/tool-use`, { method: "POST", body: readFileSync(0), signal: AbortSignal.timeout(2000) });
  const { decision } = await reply.json();
  if (!reply.ok || !["allow", "ask", "deny"].includes(decision)) throw new Error("no decision");
  if (decision === "ask" && onAsk === "ask") {
    console.log(JSON.stringify({ hookSpecificOutput: { hookEventName: "PreToolUse", permissionDecision: "ask" } }));
  } else if (decision !== "allow") end(2, "no");
} catch (error) {
  end(Number(onFailure), error.message);
}
"#;

fn check(options: &str, arguments: [&str; 3]) -> Run {
    let project = new_project(&[("relay.mjs", RELAY)]);
    let head = ["check", "hook", "--wire", "acp", "--fail-mode", "closed", "--format", "json"];
    project.run(
        &[&head[..], &Vec::from_iter(options.split(' ')), &["--", "node", "relay.mjs"], &arguments]
            .concat(),
    )
}

const CASES: &str = "--host codex --only fails-closed-on-network-error --only ask-without-a-prompt-blocks --only answers-out-of-order";

#[test]
fn a_hook_that_fails_closed_and_denies_an_ask_passes() {
    assert_eq!(check(CASES, ["{url}", "2", "deny"]).exits(0).results("pass").len(), 3);
}

#[test]
fn a_crash_and_an_ask_both_let_the_call_run_on_codex() {
    let run = check(CASES, ["{url}", "1", "ask"]).exits(1);
    assert_eq!(Vec::from_iter(run.requirements("fail")), ["ask.becomes-deny", "fail.closed"]);
    assert_says(&run, &["in the real Codex, the call runs", r#""ask" is not supported"#]);
    check("--simulated --host claude --only ask-without-a-prompt-blocks", ["{url}", "1", "ask"])
        .exits(0);
}

#[test]
fn a_hook_that_never_reaches_the_mock_does_not_pass_for_failing_closed() {
    let run =
        check("--simulated --host claude --only backend-deny-blocks", ["no-address", "2", "deny"]);
    assert_says(&run.exits(1), &["never asked the mock backend"]);
}
