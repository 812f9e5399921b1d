//! What the tools for the resources of MCP servers submit. V1 puts them to the rules for `read`.

use super::{Call, CallError, Check};
use crate::Dialect;
use crate::actions::action_in;
use crate::config::Policy;

pub fn checks(call: &Call, policy: &Policy) -> Result<Vec<Check>, CallError> {
    let dialect = policy.profile.dialect();
    let name = |server: &str, uri: &str| match dialect {
        Dialect::V2 => format!("{server}:{uri}"),
        _ => format!("mcp:{server}:{uri}"),
    };
    let action = action_in(dialect, &call.tool).into_owned();
    if call.tool == "read_mcp_resource" {
        let (server, uri) = call.text("server").zip(call.text("uri")).ok_or_else(|| {
            CallError("`read_mcp_resource` needs the text arguments `server` and `uri`".into())
        })?;
        let (resources, always) = (vec![name(server, uri)], vec![name(server, "*")]);
        return Ok(vec![Check { action, resources, always }]);
    }
    let servers = call.text("server").map_or(policy.servers.clone(), |server| vec![server.into()]);
    let resources: Vec<_> = match dialect {
        Dialect::V2 => servers,
        _ => servers.iter().map(|server| name(server, "*")).collect(),
    };
    Ok(vec![Check { action, always: resources.clone(), resources }])
}
