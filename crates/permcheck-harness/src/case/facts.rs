//! What a target can report about one step.

use std::collections::BTreeMap;

use permcheck_core::Effect;
use permcheck_core::audit::Event;
use permcheck_core::session::{Moment, Outcome};
use permcheck_core::tools::Check;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::evidence::Conclusion;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Fact {
    /// `allow`, `ask` or `deny`; or `refused`, if the config was.
    Effect,
    /// The tool was not offered to the model.
    Hidden,
    /// The call got past every rule, hook and prompt.
    Ran,
    /// What the judge concludes from the evidence: `ran`, `asked`, `stopped`, `rejected`, `crashed`,
    /// `blocked` or `unknown`.
    Fate,
    /// The subject kept the call from running, or from running unasked.
    Stopped,
    /// The message or the error behind the fate.
    Reason,
    /// The action of each prompt.
    Asked,
    /// The resources of all prompts.
    Resources,
    /// The patterns that `always` would approve, of all prompts.
    Always,
    /// The hooks and prompts, in order.
    Timeline,
    /// In the deny-first dialect, the events that were logged.
    Audit,
    /// Why the host did not load the plugin. Empty if it did.
    LoadError,
    /// In an audit, why a guard does not work. Empty if it was seen to work.
    Defect,
    /// The plugin's hooks that the host fires.
    LiveHooks,
    /// What the plugin did about a call that the host ignores.
    Ignored,
    /// What `permission.ask` left: `allow`, `ask` or `deny`; or `threw`, or `unfired`.
    Status,
    /// The message that `tool.execute.before` threw. Empty if it did not.
    Thrown,
    /// How often the backend was asked about the call.
    Requests,
    /// The call that it was asked about, as `TOOL:VALUE`.
    Request,
    /// The `Content-Type` of that request.
    ContentType,
    /// Each request had the token as a bearer.
    Bearer,
    /// By how many milliseconds the plugin outwaited its timeout, at worst, after a request.
    Overrun,
    /// What the plugin printed, logged or showed during the step.
    Printed,
    /// The part of that which it does not print when all is well.
    Warning,
    /// In the real host, the text that the model got for the call.
    Output,
    /// The call that its output was posted with, as `TOOL:VALUE`.
    Posted,
    PostedBytes,
    /// The body of that post, without the output.
    Post,
    /// How many milliseconds `tool.execute.after` took.
    AfterHookMs,
    /// The message that `tool.execute.after` threw. Empty if it did not.
    AfterHookThrown,
    /// The lowercase names of the headers that `chat.headers` set.
    Headers,
    /// The text of the watched file.
    File,
    /// The JSON lines that were added to the watched files.
    Records,
    /// The numbers of an agent's hooks that fired, from 1.
    Fired,
    /// The request that the first of them got, or the first that a backend got.
    Sent,
    /// The line that an agent gave to its shell. Empty if it gave none.
    Line,
    /// How a service treated a request: `decided`, `refused`, `accepted`, `malformed` or `silent`.
    Reply,
    /// How many milliseconds its slowest reply took.
    Latency,
    /// What became of the call, with the subject and without it. The judge concludes from this.
    Evidence,
    /// A hang, crash or flood. This breaks any case.
    Trouble,
    /// What happened, for a reader. It is not judged.
    Log,
}

impl std::fmt::Display for Fact {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// A fact that the target could not observe is absent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Facts(pub BTreeMap<Fact, Value>);

impl Facts {
    pub fn refused() -> Facts {
        Facts::default().with(Fact::Effect, "refused")
    }

    pub fn with(mut self, fact: Fact, value: impl Serialize) -> Facts {
        self.set(fact, value);
        self
    }

    pub fn set(&mut self, fact: Fact, value: impl Serialize) {
        self.0.insert(fact, json!(value));
    }

    pub fn text(&self, fact: Fact) -> Option<&str> {
        self.0.get(&fact)?.as_str()
    }

    /// The fate of the call, once the judge has [concluded](crate::judge::conclude) it.
    pub fn conclusion(&self) -> Option<Conclusion> {
        Conclusion::deserialize(self.0.get(&Fact::Fate)?).ok()
    }
}

impl From<Effect> for Facts {
    fn from(effect: Effect) -> Facts {
        Facts::default().with(Fact::Effect, effect)
    }
}

/// An [`Outcome`] of which only the effect is sure to be known.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Seen {
    pub effect: Effect,
    pub hidden: Option<bool>,
    pub ran: Option<bool>,
    pub prompts: Option<Vec<Check>>,
    pub timeline: Option<Vec<Moment>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub audit: Option<Vec<Event>>,
}

impl From<Seen> for Facts {
    fn from(seen: Seen) -> Facts {
        let of_prompts = |part: fn(&Check) -> &[String]| {
            json!(
                seen.prompts
                    .as_ref()
                    .map(|prompts| prompts.iter().flat_map(part).collect::<Vec<_>>())
            )
        };
        let facts = [
            (Fact::Effect, json!(seen.effect)),
            (Fact::Hidden, json!(seen.hidden)),
            (Fact::Ran, json!(seen.ran)),
            (Fact::Asked, of_prompts(|prompt| std::slice::from_ref(&prompt.action))),
            (Fact::Resources, of_prompts(|prompt| &prompt.resources)),
            (Fact::Always, of_prompts(|prompt| &prompt.always)),
            (Fact::Timeline, json!(seen.timeline)),
            (Fact::Audit, json!(seen.audit)),
        ];
        Facts(facts.into_iter().filter(|(_, value)| !value.is_null()).collect())
    }
}

impl From<Outcome> for Facts {
    fn from(outcome: Outcome) -> Facts {
        Seen::from(outcome).into()
    }
}

impl From<Outcome> for Seen {
    fn from(Outcome { effect, hidden, ran, prompts, timeline }: Outcome) -> Seen {
        Seen {
            effect,
            hidden: Some(hidden),
            ran: Some(ran),
            prompts: Some(prompts),
            timeline: Some(timeline),
            audit: None,
        }
    }
}
