//! The names under which the rules know a tool.

use std::borrow::Cow;

use crate::rules::Pattern;
use crate::{Dialect, Effect, Profile, Rule, Ruleset};

/// The built-in tools that list and read the resources of MCP servers.
pub const MCP_RESOURCE_TOOLS: [&str; 3] =
    ["read_mcp_resource", "list_mcp_resources", "list_mcp_resource_templates"];

/// Built-in tools of V1 that V2 has under no name.
pub const V1_ONLY_TOOLS: [&str; 5] =
    ["todowrite", "lsp", "plan_enter", "plan_exit", "list_mcp_resource_templates"];

/// Actions of V1 that nothing in V2 checks.
pub const RETIRED_ACTIONS: [&str; 3] = ["doom_loop", "lsp", "list"];

/// The built-in tools that rules are commonly written for, as V1 names them and as V2 does.
pub const TOOL_NAMES: [&str; 15] = [
    "bash",
    "shell",
    "read",
    "edit",
    "write",
    "apply_patch",
    "patch",
    "glob",
    "grep",
    "webfetch",
    "websearch",
    "task",
    "subagent",
    "skill",
    "question",
];

/// The action that governs the built-in tool which `action` looks like, if `action` does not.
pub fn meant_action(action: &str, profile: Profile) -> Option<&'static str> {
    let real = |tool: &'static str| match (profile.dialect(), v2_action(tool)) {
        (Dialect::V2, action) => action,
        (_, "shell") => "bash",
        (_, "subagent") => "task",
        (_, action) => action,
    };
    let governs = |name| Pattern::new(action, profile).matches(name);
    let named = TOOL_NAMES.into_iter().find(|tool| tool.eq_ignore_ascii_case(action));
    let meant =
        named.or_else(|| ["bash", "task"].into_iter().find(|old| governs(old))).map(real)?;
    (!governs(meant)).then_some(meant)
}

/// V2's action for a tool of either version, or for an action of V1.
pub fn v2_action(name: &str) -> &str {
    match name {
        "bash" => "shell",
        "task" => "subagent",
        "write" | "patch" | "apply_patch" => "edit",
        other => other,
    }
}

/// The action whose rules govern `tool` in V1.
pub fn action_of(tool: &str) -> &str {
    match tool {
        "write" | "apply_patch" => "edit",
        _ if MCP_RESOURCE_TOOLS.contains(&tool) => "read",
        other => other,
    }
}

/// The action whose rules govern `tool` in `dialect`.
pub fn action_in(dialect: Dialect, tool: &str) -> Cow<'_, str> {
    match dialect {
        Dialect::V2 if MCP_RESOURCE_TOOLS.contains(&tool) => format!("opencode_{tool}").into(),
        Dialect::V2 => sanitize(v2_action(tool)),
        Dialect::V1 | Dialect::DenyFirst => sanitize(action_of(tool)),
    }
}

/// The rule that keeps the tools of `action` from being offered to the model at all, if there is one.
pub fn hiding_rule<'r>(rules: &'r Ruleset, action: &str) -> Option<&'r Rule> {
    rules.last_for_action(action).filter(|rule| rule.resource == "*" && rule.effect == Effect::Deny)
}

/// The name that the host gives an MCP server or tool: one `_` for each odd UTF-16 unit.
pub fn sanitize(name: &str) -> Cow<'_, str> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    if name.chars().all(is_plain) {
        return name.into();
    }
    let units = name.encode_utf16().map(|unit| char::from_u32(unit.into()));
    units.map(|c| c.filter(|&c| is_plain(c)).unwrap_or('_')).collect()
}
