//! One file of data for each host.

mod claude;
mod codex;
mod copilot;
mod gemini;

use serde_json::json;

use super::form::Place;
use super::reply::Decision;
use super::{HookHost, Protocol};
use crate::Profile;
use crate::template::Template;

pub fn protocol(host: HookHost, profile: Profile) -> Protocol {
    match host {
        HookHost::Claude => claude::protocol(profile),
        HookHost::Codex => codex::protocol(),
        HookHost::Gemini => gemini::protocol(profile),
        HookHost::Copilot => copilot::protocol(),
    }
}

/// A made-up time. No decision can depend on it.
const TIMESTAMP: &str = "2027-01-01T00:00:00.000Z";

const THREE_WORDS: &[(&str, Decision)] =
    &[("allow", Decision::Allow), ("ask", Decision::Ask), ("deny", Decision::Deny)];

/// Claude Code's place for a decision, which Codex and Copilot have taken over.
fn in_section(words: &'static [(&'static str, Decision)]) -> Place {
    Place {
        decision: "/hookSpecificOutput/permissionDecision",
        reason: "/hookSpecificOutput/permissionDecisionReason",
        words,
    }
}

fn at_top(words: &'static [(&'static str, Decision)]) -> Place {
    Place { decision: "/decision", reason: "/reason", words }
}

fn section_template() -> Template {
    let section = json!({
        "hookEventName": "PreToolUse",
        "permissionDecision": "{decision}",
        "permissionDecisionReason": "{reason}",
    });
    json!({ "hookSpecificOutput": section }).into()
}

const UPDATED_INPUT: &str = "/hookSpecificOutput/updatedInput";

/// The events that a section may name. The first is the one for tool calls.
const EVENT_NAMES: &[&str] =
    &["PreToolUse", "PostToolUse", "PermissionRequest", "UserPromptSubmit", "SessionStart", "Stop"];

const FILE_PATH: (&str, Option<&str>) = ("filePath", Some("file_path"));
const OLD_STRING: (&str, Option<&str>) = ("oldString", Some("old_string"));
const NEW_STRING: (&str, Option<&str>) = ("newString", Some("new_string"));
