//! GitHub Copilot CLI. It has an event of its own, and one for hooks written for Claude Code.

use std::time::Duration;

use serde_json::json;

use super::{THREE_WORDS, TIMESTAMP, UPDATED_INPUT, in_section};
use crate::hook::config::{ConfigForm, Feature};
use crate::hook::form::{Exits, OnExit, Place, ReplyForm, Rewrite, Takes, Trait};
use crate::hook::matcher::{Matching, Regex};
use crate::hook::reply::Decision;
use crate::hook::request::{Tool, ToolNames};
use crate::hook::{Event, Protocol};

pub fn protocol() -> Protocol {
    Protocol {
        title: "Copilot CLI",
        config: ConfigForm {
            path: ".copilot/hooks/hooks.json",
            project_folder: ".github",
            preamble: json!({ "version": 1 }),
            command_keys: &["bash", "command"],
            timeout_keys: &["timeoutSec", "timeout"],
            timeout_unit: Duration::from_secs(1),
            default_timeout: Duration::from_secs(30),
            shell: "bash",
            features: &[Feature::BareHandlers, Feature::DisableAll, Feature::Environment],
        },
        tools: tools(),
        subagent: "general-purpose",
        events: vec![own_event(), claude_event()],
        allow_lifts_prompt: true,
        project_variables: &["COPILOT_PROJECT_DIR", "CLAUDE_PROJECT_DIR"],
    }
}

fn tools() -> ToolNames {
    const FILE: (&str, Option<&str>) = ("filePath", Some("path"));
    const FOLDER: (&str, Option<&str>) = ("path", Some("paths"));
    let edit = &[
        FILE,
        ("oldString", Some("old_str")),
        ("newString", Some("new_str")),
        ("replaceAll", None),
    ];
    ToolNames {
        built_in: vec![
            Tool::new("bash", "bash", &[("workdir", None), ("timeout", None)])
                .with_defaults(json!({ "description": "Run it" })),
            Tool::new("read", "view", &[FILE, ("offset", None), ("limit", None)]),
            Tool::new("write", "create", &[FILE, ("content", Some("file_text"))]),
            Tool::new("edit", "edit", edit),
            Tool::new("grep", "grep", &[FOLDER, ("include", Some("glob"))])
                .with_defaults(json!({ "output_mode": "content" })),
            Tool::new("glob", "glob", &[FOLDER]),
            Tool::new("webfetch", "web_fetch", &[("format", None)]),
            Tool::new("task", "task", &[("subagent_type", Some("agent_type"))])
                .with_defaults(json!({ "name": "helper" })),
            Tool::new("skill", "skill", &[("name", Some("skill"))]),
        ],
        mcp: ("", "-"),
        has_absolute_paths: true,
        writes_by_patch: false,
    }
}

fn own_event() -> Event {
    let request = json!({
        "sessionId": "{session}",
        "timestamp": 1_798_761_600_000_u64,
        "cwd": "{cwd}",
        "toolName": "{tool}",
        "toolArgs": "{args}",
        "agentId": "{subagent-id}",
        "agentType": "{subagent}",
    });
    let failure = OnExit::Stop(Decision::Failure);
    Event {
        name: "preToolUse",
        request: request.into(),
        renamed: &[],
        matching: Matching { trims: false,
 wildcards: &[], list_characters: "", regex: Regex::JavaScriptAnchored, aliases: &[], regex_sees_aliases: false },
        reply: ReplyForm {
            template: json!({ "permissionDecision": "{decision}", "permissionDecisionReason": "{reason}" }).into(),
            exits: Exits { one: failure, two: OnExit::Stop(Decision::Deny), other: failure, killed: failure },
            fields: Vec::new(),
            places: vec![Place { decision: "/permissionDecision", reason: "/permissionDecisionReason", words: THREE_WORDS }],
            rewrites: vec![Rewrite("/modifiedArgs", Takes::Anything)],
            traits: vec![Trait::SkipsBom, Trait::SkipsProgressLines, Trait::FirstPlaceCounts],
        },
    }
}

fn claude_event() -> Event {
    let request = json!({
        "hook_event_name": "PreToolUse",
        "session_id": "{session}",
        "timestamp": TIMESTAMP,
        "cwd": "{cwd}",
        "agent_id": "{subagent-id}",
        "agent_type": "{subagent}",
        "tool_name": "{tool}",
        "tool_input": "{args}",
    });
    let mut reply = own_event().reply;
    reply.places.insert(0, in_section(THREE_WORDS));
    reply.rewrites.insert(0, Rewrite(UPDATED_INPUT, Takes::AllButNull));
    Event {
        name: "PreToolUse",
        request: request.into(),
        renamed: &[
            ("bash", "Bash"),
            ("view", "Read"),
            ("create", "Write"),
            ("edit", "Edit"),
            ("grep", "Grep"),
            ("glob", "Glob"),
            ("web_fetch", "WebFetch"),
            ("task", "Agent"),
        ],
        matching: Matching {
            trims: true,
            wildcards: &["*", "**"],
            list_characters: "_-|",
            regex: Regex::JavaScriptAnchored,
            aliases: &[("task", "Task")],
            regex_sees_aliases: false,
        },
        reply,
    }
}
