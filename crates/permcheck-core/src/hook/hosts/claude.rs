//! Claude Code.

use std::time::Duration;

use serde_json::json;

use super::{EVENT_NAMES, FILE_PATH, NEW_STRING, OLD_STRING, UPDATED_INPUT};
use super::{at_top, in_section, section_template};
use crate::hook::config::{ConfigForm, Feature};
use crate::hook::form::{Exits, Field, OnExit, ReplyForm, Rewrite, Shape, Takes, Trait};
use crate::hook::matcher::{Matching, Regex};
use crate::hook::reply::Decision;
use crate::hook::request::{Tool, ToolNames};
use crate::hook::{Event, Protocol};
use crate::{Deviation, Profile};

pub fn protocol(profile: Profile) -> Protocol {
    let request = json!({
        "session_id": "{session}",
        "transcript_path": "{transcript}",
        "cwd": "{cwd}",
        "permission_mode": "default",
        "agent_id": "{subagent-id}",
        "agent_type": "{subagent}",
        "hook_event_name": "PreToolUse",
        "tool_name": "{tool}",
        "tool_input": "{args}",
        "tool_use_id": "{call}",
    });
    let matching = Matching {
        trims: false,
        wildcards: &["", "*"],
        list_characters: "_- ,|",
        regex: Regex::JavaScript,
        aliases: &[("Agent", "Task")],
        regex_sees_aliases: true,
    };
    Protocol {
        title: "Claude Code",
        config: ConfigForm {
            path: ".claude/settings.json",
            project_folder: ".claude",
            preamble: json!({}),
            command_keys: &["command"],
            timeout_keys: &["timeout"],
            timeout_unit: Duration::from_secs(1),
            default_timeout: Duration::from_secs(600),
            shell: "sh",
            features: &[
                Feature::Bom,
                Feature::StrictHandlers,
                Feature::DisableAll,
                Feature::Async,
                Feature::OnFailure,
                Feature::Args,
                Feature::Condition,
            ],
        },
        tools: tools(),
        subagent: "general-purpose",
        events: vec![Event {
            name: "PreToolUse",
            request: request.into(),
            renamed: &[],
            matching,
            reply: reply(profile),
        }],
        allow_lifts_prompt: true,
        project_variables: &["CLAUDE_PROJECT_DIR"],
    }
}

fn tools() -> ToolNames {
    let edit = &[FILE_PATH, OLD_STRING, NEW_STRING, ("replaceAll", Some("replace_all"))];
    ToolNames {
        built_in: vec![
            Tool::new("bash", "Bash", &[("workdir", None)]),
            Tool::new("read", "Read", &[FILE_PATH]),
            Tool::new("write", "Write", &[FILE_PATH]),
            Tool::new("edit", "Edit", edit).with_defaults(json!({ "replace_all": false })),
            Tool::new("edit", "MultiEdit", &[FILE_PATH]),
            Tool::new("edit", "NotebookEdit", &[("filePath", Some("notebook_path"))]),
            Tool::new("grep", "Grep", &[("include", Some("glob"))])
                .with_defaults(json!({ "output_mode": "content" })),
            Tool::new("glob", "Glob", &[]),
            Tool::new("webfetch", "WebFetch", &[("format", None)])
                .with_defaults(json!({ "prompt": "Summarise it." })),
            Tool::new("websearch", "WebSearch", &[]),
            Tool::new("task", "Agent", &[]),
            Tool::new("task", "Task", &[]),
            Tool::new("skill", "Skill", &[("name", Some("skill"))]),
        ],
        mcp: ("mcp__", "__"),
        has_absolute_paths: true,
        writes_by_patch: false,
    }
}

fn reply(profile: Profile) -> ReplyForm {
    let mut traits =
        vec![Trait::SkipsBom, Trait::TakesLoneSurrogates, Trait::SectionOnlyFor("PreToolUse")];
    traits.extend((!profile.has(Deviation::HaltRunsTheCall)).then_some(Trait::HaltStops));
    ReplyForm {
        template: section_template(),
        exits: Exits {
            one: OnExit::Read,
            two: OnExit::Stop(Decision::Deny),
            other: OnExit::Read,
            killed: OnExit::Read,
        },
        fields: vec![
            Field("/async", Shape::Is(false)),
            Field("/continue", Shape::Bool),
            Field("/suppressOutput", Shape::Bool),
            Field("/stopReason", Shape::Text),
            Field("/systemMessage", Shape::Text),
            Field("/decision", Shape::Word(&["approve", "block"])),
            Field("/reason", Shape::Text),
            Field("/hookSpecificOutput", Shape::Object),
            Field("/hookSpecificOutput/hookEventName", Shape::RequiredWord(EVENT_NAMES)),
            Field(
                "/hookSpecificOutput/permissionDecision",
                Shape::Word(&["allow", "ask", "deny", "defer"]),
            ),
            Field("/hookSpecificOutput/permissionDecisionReason", Shape::Text),
            Field("/hookSpecificOutput/additionalContext", Shape::Text),
            Field(UPDATED_INPUT, Shape::Object),
        ],
        places: vec![
            // A deferred call waits for whoever resumes the session.
            in_section(&[
                ("allow", Decision::Allow),
                ("ask", Decision::Ask),
                ("defer", Decision::Ask),
                ("deny", Decision::Deny),
            ]),
            at_top(&[("approve", Decision::Allow), ("block", Decision::Deny)]),
        ],
        rewrites: vec![Rewrite(UPDATED_INPUT, Takes::Objects)],
        traits,
    }
}
