//! The names under which the rules know a tool.

use std::borrow::Cow;

use crate::{Dialect, Effect, Rule, Ruleset};

/// The built-in tools that list and read the resources of MCP servers.
pub const MCP_RESOURCE_TOOLS: [&str; 3] =
    ["read_mcp_resource", "list_mcp_resources", "list_mcp_resource_templates"];

/// Built-in tools of V1 that V2 has under no name.
pub const V1_ONLY_TOOLS: [&str; 5] =
    ["todowrite", "lsp", "plan_enter", "plan_exit", "list_mcp_resource_templates"];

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
