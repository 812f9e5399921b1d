//! Tool calls, and the permission checks that each of them needs.

mod call;
mod deny_first;
mod mcp_resources;
pub mod patch;
pub mod shell;
mod v1;
mod v2;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use call::{Call, CallError};

use crate::actions::{MCP_RESOURCE_TOOLS, V1_ONLY_TOOLS};
pub use crate::actions::{action_of, sanitize, v2_action};
use crate::config::{Agent, Policy};
use crate::machine::Workspace;
use crate::{Dialect, Rule};

/// One question to the rules. If the answer is ask, this is also what the prompt shows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    pub action: String,
    pub resources: Vec<String>,
    /// The patterns that an `always` reply approves.
    #[serde(default)]
    pub always: Vec<String>,
}

impl Check {
    /// The check of a tool that the rules allow or deny as a whole.
    fn whole(tool: &str) -> Check {
        Check {
            action: sanitize(tool).into(),
            resources: vec!["*".into()],
            always: vec!["*".into()],
        }
    }
}

/// What a tool does before it acts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Gate {
    /// It puts these to the rules, in this order.
    Checks(Vec<Check>),
    /// It fails for this reason, whatever the rules would say.
    Refused(&'static str),
}

/// What stands between `call` and its execution. The files that it names are taken to exist.
pub fn gate(
    call: &Call,
    agent: &Agent,
    workspace: &Workspace,
    policy: &Policy,
) -> Result<Gate, CallError> {
    let dialect = policy.profile.dialect();
    let delegates = v2_action(&call.tool) == "subagent";
    match dialect {
        _ if is_absent(&call.tool, dialect) => Ok(Gate::Refused("this release has no such tool")),
        Dialect::V1 | Dialect::V2 if delegates && agent.depth >= policy.delegation.depth_limit => {
            Ok(Gate::Refused("`subagent_depth` lets this agent start no subagent"))
        }
        Dialect::V1 | Dialect::V2 if MCP_RESOURCE_TOOLS.contains(&call.tool.as_str()) => {
            mcp_resources::checks(call, policy).map(Gate::Checks)
        }
        Dialect::V1 => v1::checks(call, workspace, policy).map(Gate::Checks),
        Dialect::V2 => v2::gate(&call.in_dialect(Dialect::V2), agent, workspace, policy),
        Dialect::DenyFirst => {
            deny_first::checks(&call.in_dialect(Dialect::DenyFirst), workspace).map(Gate::Checks)
        }
    }
}

/// The checks that `call` must pass when the default agent makes it. A refusal is an error.
pub fn checks(
    call: &Call,
    workspace: &Workspace,
    policy: &Policy,
) -> Result<Vec<Check>, CallError> {
    match gate(call, policy.agent(None).map_err(CallError)?, workspace, policy)? {
        Gate::Checks(checks) => Ok(checks),
        Gate::Refused(why) => Err(CallError(why.into())),
    }
}

/// The statement of V2's `policies` that removes the skill or the MCP server that `call` needs.
pub fn removing_statement<'p>(call: &Call, policy: &'p Policy) -> Option<&'p Rule> {
    policy.vetoes.statements().first()?;
    if call.tool == "skill" {
        return policy.vetoes.of_skill(call.value()?);
    }
    if MCP_RESOURCE_TOOLS.contains(&call.tool.as_str()) {
        return policy.vetoes.of_server(call.text("server")?);
    }
    let offers = |server: &&String| {
        call.tool.strip_prefix(&*sanitize(server)).is_some_and(|tool| tool.starts_with('_'))
    };
    let configured = policy.servers.iter().filter(offers).max_by_key(|server| server.len());
    let guessed = call.tool.split_once('_').filter(|_| Call::main_argument(&call.tool).is_none());
    policy.vetoes.of_server(configured.map(String::as_str).or(guessed.map(|(server, _)| server))?)
}

/// Whether the host has no tool of this name, whatever its config.
pub fn is_absent(tool: &str, dialect: Dialect) -> bool {
    dialect == Dialect::V2 && V1_ONLY_TOOLS.contains(&tool)
}
