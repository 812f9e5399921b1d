//! What else may matter to an answer.

use permcheck::Effect;
use permcheck_core::actions::TOOL_NAMES;
use permcheck_core::machine::path;
use permcheck_core::tools::{self, Call};
use permcheck_core::{Dialect, actions};

use super::predictor::{Caller, Predictor};

/// For a tool that is taken for an MCP server's, and whose name is nearly that of a built-in one.
pub fn likely_tool(predictor: &Predictor, call: &Call, caller: Caller) -> Option<String> {
    let (policy, typed) = (predictor.policy, call.tool.as_str());
    let is_known = TOOL_NAMES.contains(&typed)
        || actions::V1_ONLY_TOOLS.contains(&typed)
        || policy.custom_tools.iter().any(|custom| custom == typed);
    let distance = |tool: &&str| strsim::osa_distance(&typed.to_lowercase(), tool);
    let nearest = TOOL_NAMES.into_iter().min_by_key(distance);
    let tool = nearest.filter(|tool| !is_known && distance(tool) <= tool.len() / 3)?;
    let meant = Call::new(tool, call.text("value").unwrap_or_default());
    let effect = predictor.predict(&meant, caller).ok()?.decision.effect;
    Some(format!("no built-in tool is named `{typed}`; `{meant}` would be {effect}"))
}

/// For a call that asks on V2, which keeps each `always` in a database that permcheck does not read.
pub fn saved_approvals(predictor: &Predictor, call: &Call, effect: Effect) -> Option<String> {
    let Predictor { workspace, policy, .. } = predictor;
    let database = path::resolve(&workspace.data_folder(), "opencode.db");
    if effect != Effect::Ask || policy.profile.dialect() != Dialect::V2 {
        return None;
    }
    workspace.machine.entry(&database)?;
    let checks = tools::checks(call, workspace, policy).ok()?;
    let saved = checks.iter().flat_map(|check| &check.always).next_back()?;
    Some(format!(
        "if you ever answered `always` for {saved:?} in this project, it runs with no prompt; \
         `--after` shows that"
    ))
}
