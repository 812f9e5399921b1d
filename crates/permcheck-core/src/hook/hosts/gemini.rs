//! Gemini CLI.

use std::time::Duration;

use serde_json::json;

use super::{FILE_PATH, NEW_STRING, OLD_STRING, TIMESTAMP, at_top};
use crate::hook::config::{ConfigForm, Feature};
use crate::hook::form::{Exits, OnExit, ReplyForm, Rewrite, Takes, Trait};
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
        "hook_event_name": "BeforeTool",
        "timestamp": TIMESTAMP,
        "tool_name": "{tool}",
        "tool_input": "{args}",
        "mcp_context": "{mcp}",
    });
    let matching = Matching {
        trims: true,
        wildcards: &["", "*"],
        list_characters: "",
        regex: Regex::JavaScript,
        aliases: &[],
        regex_sees_aliases: false,
    };
    Protocol {
        title: "Gemini CLI",
        config: ConfigForm {
            path: ".gemini/settings.json",
            project_folder: ".gemini",
            preamble: json!({}),
            command_keys: &["command"],
            timeout_keys: &["timeout"],
            timeout_unit: Duration::from_millis(1),
            default_timeout: Duration::from_secs(60),
            shell: "bash",
            features: &[Feature::Comments, Feature::BadSyntaxIsFatal, Feature::Environment],
        },
        tools: tools(),
        subagent: "generalist",
        events: vec![Event {
            name: "BeforeTool",
            request: request.into(),
            renamed: &[],
            matching,
            reply: reply(profile),
        }],
        allow_lifts_prompt: false,
        project_variables: &["GEMINI_PROJECT_DIR", "GEMINI_CWD", "CLAUDE_PROJECT_DIR"],
    }
}

fn tools() -> ToolNames {
    const FOLDER: (&str, Option<&str>) = ("path", Some("dir_path"));
    let edit = &[FILE_PATH, OLD_STRING, NEW_STRING, ("replaceAll", Some("allow_multiple"))];
    ToolNames {
        built_in: vec![
            Tool::new(
                "bash",
                "run_shell_command",
                &[("workdir", Some("dir_path")), ("timeout", None)],
            ),
            Tool::new("read", "read_file", &[FILE_PATH, ("offset", None), ("limit", None)]),
            Tool::new("write", "write_file", &[FILE_PATH]),
            Tool::new("edit", "replace", edit)
                .with_defaults(json!({ "instruction": "Change it." })),
            Tool::new("grep", "grep_search", &[FOLDER, ("include", Some("include_pattern"))]),
            Tool::new("glob", "glob", &[FOLDER]),
            Tool::new("webfetch", "web_fetch", &[("url", Some("prompt")), ("format", None)]),
            Tool::new("websearch", "google_web_search", &[]),
            Tool::new(
                "task",
                "invoke_agent",
                &[("subagent_type", Some("agent_name")), ("description", None)],
            ),
            Tool::new("skill", "activate_skill", &[]),
        ],
        mcp: ("mcp_", "_"),
        has_absolute_paths: false,
        writes_by_patch: false,
    }
}

fn reply(profile: Profile) -> ReplyForm {
    let two = match profile.has(Deviation::ExitTwoNeedsText) {
        true => OnExit::StopWithText(Decision::Deny),
        false => OnExit::Stop(Decision::Deny),
    };
    let other = match profile.has(Deviation::FailureWithTextStops) {
        true => OnExit::StopWithText(Decision::Failure),
        false => OnExit::Read,
    };
    let mut traits = vec![
        Trait::SkipsBom,
        Trait::TakesLoneSurrogates,
        Trait::UnwrapsString,
        Trait::ScalarSectionVoidsAll,
        Trait::HaltStops,
    ];
    traits.extend(profile.has(Deviation::StderrReadAsJson).then_some(Trait::ReadsStderr));
    traits.extend((!profile.has(Deviation::RewriteReplacesInput)).then_some(Trait::RewriteMerges));
    ReplyForm {
        template: json!({ "decision": "{decision}", "reason": "{reason}" }).into(),
        exits: Exits { one: OnExit::Read, two, other, killed: OnExit::Read },
        fields: Vec::new(),
        places: vec![at_top(&[
            ("allow", Decision::Allow),
            ("ask", Decision::Ask),
            ("deny", Decision::Deny),
            ("block", Decision::Deny),
        ])],
        rewrites: vec![Rewrite("/hookSpecificOutput/tool_input", Takes::Objects)],
        traits,
    }
}
