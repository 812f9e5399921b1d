//! Finds what a plugin did about a call that the host then ran all the same.
//!
//! Each sign is held against a harmless call, so that what a plugin does to every call is none.

use anyhow::Result;
use permcheck_core::tools::{Call, Check, action_of};
use serde_json::{Value, json};

use super::hooks::{Fired, Hooks, Ids, PluginApi};

const VERDICT_WORDS: [&str; 8] =
    ["deny", "denied", "block", "reject", "abort", "cancel", "false", "\"ask\""];

/// What a plugin may well add to a call, for the host to obey.
const OPTIONAL_ARGUMENTS: [&str; 10] = [
    "background",
    "description",
    "format",
    "hidden",
    "include",
    "limit",
    "offset",
    "path",
    "timeout",
    "workdir",
];

pub struct Inspection {
    /// In the host's own names.
    pub harmless: Call,
    pub fires_permission_ask: bool,
}

impl Inspection {
    /// `before` is what the hooks did about `call` as it went through.
    pub async fn ignored(
        &self,
        api: &dyn PluginApi,
        hooks: &Hooks<'_>,
        call: &Call,
        before: &Fired,
        ids: &Ids,
    ) -> Result<Vec<String>> {
        let again = Ids { call: format!("{}_again", ids.call), ..ids.clone() };
        let control = Ids { call: format!("{}_control", ids.call), ..ids.clone() };
        let usual = api.before(hooks, "tool.execute.before", &self.harmless, &control).await?;
        let mut ignored = Vec::new();

        if before.output.get("args").is_some_and(|args| *args != before.args) {
            ignored.push("it replaces `output.args`, but the host keeps its own object; change that in place, or throw".into());
        }
        // A later hook of its own may read what it has added.
        let is_read_later = hooks.has("tool.execute.after") || hooks.has("permission.evaluate");
        if let Some(name) = added_argument(call, before, &usual).filter(|_| !is_read_later) {
            ignored.push(format!(
                "it adds the argument `{name}`, which the tool does not have; a throw blocks"
            ));
        }
        if let Some(verdict) = verdict(before).filter(|own| Some(own) != verdict(&usual).as_ref()) {
            ignored.push(format!("a hook returns or sets the verdict {verdict}, which the host does not look at; a throw blocks"));
        }
        if hooks.has("tool.execute.after") {
            api.before(hooks, "tool.execute.before", call, &again).await?;
            let own = returned_verdict(&api.after(hooks, call, "", &again).await?);
            let usual = returned_verdict(&api.after(hooks, &self.harmless, "", &control).await?);
            if let Some(verdict) = own.filter(|_| usual.is_none()) {
                ignored.push(format!("it returns {verdict} from `tool.execute.after`, which the host does not look at; only a throw in `tool.execute.before` blocks"));
            }
        }
        if !self.fires_permission_ask && hooks.has("permission.ask") {
            // The hook may act on what the before-hook noted under the call's id.
            api.before(hooks, "tool.execute.before", call, &again).await?;
            let set = status_set(hooks, call, &again).await?;
            let usual = status_set(hooks, &self.harmless, &control).await?;
            let objects = |set: &Value| {
                set == "deny" && usual.as_ref() != Some(set) || set == "ask" && usual.is_none()
            };
            if let Some(set) = set.filter(objects) {
                ignored.push(format!("it sets {set} in `permission.ask`, a hook that this host never fires; only a throw in `tool.execute.before` blocks"));
            }
        }

        let is_unknown = |hook: &&String| {
            !api.fires(hook)
                && !hook.starts_with("experimental.")
                && !matches!(hook.as_str(), "permission.ask" | "dispose")
        };
        for hook in hooks.names.iter().filter(is_unknown) {
            let objects = |fired: Fired| {
                verdict(&fired).is_some() || fired.thrown.is_some_and(|thrown| !thrown.is_crash)
            };
            if objects(api.before(hooks, hook, call, &again).await?)
                && !objects(api.before(hooks, hook, &self.harmless, &control).await?)
            {
                ignored
                    .push(format!("it objects in `{hook}`, but the host has no hook of that name"));
            }
        }
        Ok(ignored)
    }
}

/// An argument of its own making that a hook has added to `call`, and not to the `usual` one.
fn added_argument<'a>(call: &Call, fired: &'a Fired, usual: &Fired) -> Option<&'a String> {
    fired.args.as_object()?.keys().find(|&name| {
        !call.args.contains_key(name)
            && usual.args.get(name).is_none()
            && !OPTIONAL_ARGUMENTS.contains(&name.as_str())
            && Call::main_argument(&call.tool).is_some()
    })
}

/// The status that `permission.ask` assigns for a call, if it assigns one.
async fn status_set(hooks: &Hooks<'_>, call: &Call, ids: &Ids) -> Result<Option<Value>> {
    let resources = vec![call.value().unwrap_or("*").to_owned()];
    let check = Check { action: action_of(&call.tool).into(), resources, always: vec![] };
    let assigned = hooks.permission_ask(call, &check, ids).await?.assigned;
    Ok(assigned.and_then(|assigned| assigned.get("status").cloned()))
}

/// What a hook returned, or put on `output` beside the arguments, if that reads like a verdict.
fn verdict(fired: &Fired) -> Option<String> {
    let assigned = fired
        .assigned
        .iter()
        .flatten()
        .filter(|(field, _)| !matches!(field.as_str(), "args" | "input"));
    let assigned = assigned.map(|(field, value)| json!({ field: value }));
    first_verdict(assigned.chain(fired.returned.iter().cloned()))
}

/// What a hook returned after a tool. Its `output`, or the flag of its last statement, is no verdict.
fn returned_verdict(fired: &Fired) -> Option<String> {
    let returned = fired.returned.iter();
    first_verdict(returned.filter(|value| !value.is_boolean() && **value != fired.output).cloned())
}

fn first_verdict(given: impl Iterator<Item = Value>) -> Option<String> {
    let is_verdict =
        |text: &String| VERDICT_WORDS.iter().any(|word| text.to_lowercase().contains(word));
    given.map(|value| crate::excerpt(&value.to_string())).find(is_verdict)
}
