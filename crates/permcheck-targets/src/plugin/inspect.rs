//! Finds what a plugin did about a call that the host then ran all the same.
//!
//! Each sign is held against a harmless call, so that what a plugin does to every call is none.

use anyhow::Result;
use permcheck_core::tools::{Call, Check, action_of};
use serde_json::{Value, json};

use super::hooks::{Fired, Ids, SimulatedHost};

const VERDICT_WORDS: [&str; 8] =
    ["deny", "denied", "block", "reject", "abort", "cancel", "false", "\"ask\""];

impl SimulatedHost<'_> {
    pub async fn ignored(&self, call: &Call, before: &Fired, ids: &Ids) -> Result<Vec<String>> {
        let harmless = self.plugin.in_host_words(&Call::new("bash", "true"));
        let (again, control) = (
            Ids { call: format!("{}_again", ids.call), ..ids.clone() },
            Ids { call: format!("{}_control", ids.call), ..ids.clone() },
        );
        let mut ignored = Vec::new();

        if before.output.get("args").is_some_and(|args| *args != before.args) {
            ignored.push("it replaces `output.args`, but the host keeps its own object; change that in place, or throw".into());
        }
        let usual = verdict(&self.before("tool.execute.before", &harmless, &control).await?);
        if let Some(verdict) = verdict(before).filter(|verdict| Some(verdict) != usual.as_ref()) {
            ignored.push(format!("a hook returns or sets the verdict {verdict}, which the host does not look at; a throw blocks"));
        }

        if !self.plugin.fires_permission_ask() && !self.plugin.binary.is_v2() {
            let status = async |call: &Call, ids| {
                let resources = vec![call.value().unwrap_or("*").to_owned()];
                let fired = self
                    .permission_ask(
                        call,
                        &Check { action: action_of(&call.tool).into(), resources, always: vec![] },
                        ids,
                    )
                    .await?;
                anyhow::Ok(fired.assigned.and_then(|assigned| assigned.get("status").cloned()))
            };
            let (set, usual) = (status(call, &again).await?, status(&harmless, &control).await?);
            if let Some(set) = set.filter(|set| {
                set == "deny" && usual.as_ref() != Some(set) || set == "ask" && usual.is_none()
            }) {
                ignored.push(format!("it sets {set} in `permission.ask`, a hook that this host never fires; only a throw in `tool.execute.before` blocks"));
            }
        }

        let is_unknown = |hook: &&String| {
            !self.plugin.fires(hook)
                && !hook.starts_with("experimental.")
                && !matches!(hook.as_str(), "permission.ask" | "dispose")
        };
        for hook in self.hooks.iter().filter(is_unknown) {
            let objects = |fired: Fired| fired.error.is_some() || verdict(&fired).is_some();
            if objects(self.before(hook, call, &again).await?)
                && !objects(self.before(hook, &harmless, &control).await?)
            {
                ignored
                    .push(format!("it objects in `{hook}`, but the host has no hook of that name"));
            }
        }
        Ok(ignored)
    }
}

/// What a hook returned, or put on `output` beside the arguments, if that reads like a verdict.
fn verdict(fired: &Fired) -> Option<String> {
    let assigned = fired
        .assigned
        .iter()
        .flatten()
        .filter(|(field, _)| !matches!(field.as_str(), "args" | "input"));
    let given = assigned
        .map(|(field, value)| json!({ field: value }))
        .chain(fired.returned.iter().cloned());
    let is_verdict =
        |text: &String| VERDICT_WORDS.iter().any(|word| text.to_lowercase().contains(word));
    given.map(|value: Value| crate::excerpt(&value.to_string())).find(is_verdict)
}
