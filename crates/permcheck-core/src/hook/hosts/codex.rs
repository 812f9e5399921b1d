//! Codex.

use std::time::Duration;

use serde_json::json;

use super::{EVENT_NAMES, UPDATED_INPUT, at_top, in_section, section_template};
use crate::hook::config::{ConfigForm, Feature};
use crate::hook::form::{Exits, Field, OnExit, ReplyForm, Rewrite, Shape, Takes, Trait};
use crate::hook::matcher::{Matching, Regex};
use crate::hook::reply::Decision;
use crate::hook::request::{Tool, ToolNames};
use crate::hook::{Event, Protocol};

pub fn protocol() -> Protocol {
    let request = json!({
        "session_id": "{session}",
        "turn_id": "{session}",
        "agent_id": "{subagent-id}",
        "agent_type": "{subagent}",
        "transcript_path": "{transcript}",
        "cwd": "{cwd}",
        "hook_event_name": "PreToolUse",
        "model": "gpt-5.5",
        "permission_mode": "default",
        "tool_name": "{tool}",
        "tool_input": "{args}",
        "tool_use_id": "{call}",
    });
    let matching = Matching {
        trims: false,
        wildcards: &["", "*"],
        list_characters: "_|",
        regex: Regex::Rust,
        aliases: &[("apply_patch", "Edit"), ("apply_patch", "Write"), ("spawn_agent", "Agent")],
        regex_sees_aliases: true,
    };
    let spawn = &[
        ("prompt", Some("message")),
        ("subagent_type", Some("agent_type")),
        ("description", None),
    ];
    Protocol {
        title: "Codex",
        config: ConfigForm {
            path: ".codex/hooks.json",
            project_folder: ".codex",
            preamble: json!({}),
            command_keys: &["command"],
            timeout_keys: &["timeout"],
            timeout_unit: Duration::from_secs(1),
            default_timeout: Duration::from_secs(600),
            shell: "bash",
            features: &[
                Feature::OnlyTopKeys(&["description", "hooks"]),
                Feature::StrictHandlers,
                Feature::Async,
                Feature::OnFailure,
                Feature::NeedsTrust,
            ],
        },
        tools: ToolNames {
            // It reads and searches through the shell.
            built_in: vec![
                Tool::new(
                    "bash",
                    "Bash",
                    &[("description", None), ("timeout", None), ("workdir", None)],
                ),
                Tool::new("apply_patch", "apply_patch", &[("patchText", Some("command"))]),
                Tool::new("task", "spawn_agent", spawn),
            ],
            mcp: ("mcp__", "__"),
            has_absolute_paths: false,
            writes_by_patch: true,
        },
        subagent: "default",
        events: vec![Event {
            name: "PreToolUse",
            request: request.into(),
            renamed: &[],
            matching,
            reply: reply(),
        }],
        allow_lifts_prompt: false,
        project_variables: &[],
    }
}

fn reply() -> ReplyForm {
    ReplyForm {
        template: section_template(),
        exits: Exits {
            one: OnExit::Ignore,
            two: OnExit::StopWithStderr(Decision::Deny),
            other: OnExit::Ignore,
            killed: OnExit::Ignore,
        },
        fields: vec![
            Field("/continue", Shape::Is(true)),
            Field("/suppressOutput", Shape::Is(false)),
            Field("/stopReason", Shape::Absent),
            Field("/systemMessage", Shape::Text),
            Field("/decision", Shape::Word(&["approve", "block"])),
            Field("/reason", Shape::Text),
            Field("/hookSpecificOutput", Shape::Object),
            Field("/hookSpecificOutput/hookEventName", Shape::RequiredWord(EVENT_NAMES)),
            Field("/hookSpecificOutput/permissionDecision", Shape::Word(&["allow", "ask", "deny"])),
            Field("/hookSpecificOutput/permissionDecisionReason", Shape::Text),
            Field("/hookSpecificOutput/additionalContext", Shape::Text),
            Field(UPDATED_INPUT, Shape::Any),
        ],
        places: vec![
            in_section(&[("allow", Decision::Allow), ("deny", Decision::Deny)]),
            at_top(&[("block", Decision::Deny)]),
        ],
        rewrites: vec![Rewrite(UPDATED_INPUT, Takes::AllButNull)],
        traits: vec![
            Trait::RefusesUnknownFields,
            Trait::NullIsAbsent,
            Trait::NeedsReason,
            Trait::FirstPlaceCounts,
            Trait::RewriteNeedsAllow,
        ],
    }
}
