//! The values that a fact can have, against which an expectation is checked as its case loads.

use permcheck_core::audit::Event;
use permcheck_core::session::Moment;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Fact;
use super::matcher::{Matcher, Test};
use crate::evidence::Conclusion;

#[derive(Clone, Copy)]
pub enum Domain {
    Bool,
    Words(&'static [&'static str]),
    /// The names that this function accepts.
    Names(fn(&Value) -> Result<(), serde_json::Error>),
    Text,
    Count,
    List(&'static Domain),
    Object(&'static [(&'static str, Domain)]),
    Json,
}

/// The effects of a query to bare rules.
pub const RULE_EFFECTS: Domain = Domain::Words(&["allow", "ask", "deny"]);
/// Those of a host, which may also refuse its config.
pub const HOST_EFFECTS: Domain = Domain::Words(&["allow", "ask", "deny", "refused"]);
/// Those of a plugin or service, which may also break.
pub const GUARD_EFFECTS: Domain =
    Domain::Words(&["allow", "ask", "deny", "refused", "none", "unstable"]);

/// For which values of its domain a matcher holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Holds {
    Never,
    Sometimes,
    Always,
}

impl Fact {
    /// `None` for a fact that no case can expect. The domain of `effect` depends on the case.
    pub(super) fn domain(self, effects: Domain) -> Option<Domain> {
        use Fact::*;
        Some(match self {
            Effect => effects,
            Fate => Domain::Words(&Conclusion::WORDS),
            Hidden | Ran | Stopped | Bearer => Domain::Bool,
            Asked | Resources | Always | LiveHooks | Ignored | Headers => {
                Domain::List(&Domain::Text)
            }
            Timeline => Domain::List(&Domain::Names(|name| Moment::deserialize(name).map(drop))),
            Audit => Domain::List(&Domain::Names(|name| Event::deserialize(name).map(drop))),
            Status => Domain::Words(&["allow", "ask", "deny", "threw", "unfired"]),
            Reply => Domain::Words(&["decided", "refused", "accepted", "malformed", "silent"]),
            Reason | Output | LoadError | Defect | Thrown | Request | Printed | Warning
            | ContentType | Posted | AfterHookThrown => Domain::Text,
            Requests | Overrun | PostedBytes | AfterHookMs | Latency => Domain::Count,
            File => Domain::Object(&[("text", Domain::Text), ("json", Domain::Json)]),
            Fired => Domain::List(&Domain::Count),
            Sent | Post => Domain::Json,
            Line => Domain::Text,
            Records => Domain::List(&Domain::Json),
            Evidence | Trouble | Log => return None,
        })
    }
}

impl Domain {
    /// All its values, if they are few.
    pub fn values(self) -> Option<Vec<Value>> {
        match self {
            Domain::Bool => Some(vec![json!(false), json!(true)]),
            Domain::Words(words) => Some(words.iter().map(|word| json!(word)).collect()),
            _ => None,
        }
    }

    /// Fails if `matcher` names a value, or makes a test, that has no place here.
    pub fn check(self, matcher: &Matcher) -> Result<Holds, String> {
        let holds = match (matcher, self) {
            (Matcher::Equal(value), _) => self.check_value(value).map(|()| Holds::Sometimes)?,
            (Matcher::Items(items), Domain::List(item)) => {
                least(items.iter().map(|wanted| item.check(wanted)))?.min(Holds::Sometimes)
            }
            (Matcher::Items(_), Domain::Json) => Holds::Sometimes,
            (Matcher::Items(_), _) => return Err("it is not a list".into()),
            (Matcher::Tests(tests), _) => least(tests.iter().map(|test| self.check_test(test)))?,
        };
        let Some(values) = self.values() else { return Ok(holds) };
        Ok(match values.iter().filter(|value| matcher.matches(value)).count() {
            0 => Holds::Never,
            count if count == values.len() => Holds::Always,
            _ => Holds::Sometimes,
        })
    }

    fn check_value(self, value: &Value) -> Result<(), String> {
        let (is_possible, what) = match self {
            Domain::Names(accepts) => return accepts(value).map_err(|error| error.to_string()),
            Domain::Bool => (value.is_boolean(), "true or false".into()),
            Domain::Words(words) => {
                (words.iter().any(|word| value == word), format!("one of {}", words.join(", ")))
            }
            Domain::Text => (value.is_string(), "a text".into()),
            Domain::Count => (value.is_u64(), "a count".into()),
            Domain::List(_) => (false, "a list".into()),
            Domain::Object(_) => (false, "a table".into()),
            Domain::Json => return Ok(()),
        };
        if is_possible { Ok(()) } else { Err(format!("it is {what}, and never {value}")) }
    }

    fn check_test(self, test: &Test) -> Result<Holds, String> {
        use Domain::{Count, Json, List, Names, Object, Text, Words};
        let always_if = |condition| if condition { Holds::Always } else { Holds::Sometimes };
        // A list may be empty, and free JSON may lack any part.
        let at_most_sometimes = |holds: Holds| holds.min(Holds::Sometimes);
        Ok(match (test, self) {
            (Test::Not(unwanted), _) => self.check(unwanted)?.negated(),
            (Test::All(all), _) => least(all.iter().map(|wanted| self.check(wanted)))?,
            (Test::Contains(wanted), List(item)) => at_most_sometimes(item.check(wanted)?),
            (Test::Contains(wanted) | Test::Field(_, wanted), Json) => {
                at_most_sometimes(Json.check(wanted)?)
            }
            (_, Json) => Holds::Sometimes,
            (Test::Null(true), _) => Holds::Never,
            (Test::Null(false), _) => Holds::Always,
            (Test::Min(min), Count | List(_)) => always_if(min.as_f64() <= Some(0.0)),
            (Test::Max(max), Count | List(_)) => always_if(max.as_f64() < Some(0.0)).negated(),
            (Test::Like(glob), Text | Words(_) | Names(_)) => {
                always_if(!glob.is_empty() && glob.chars().all(|c| c == '*'))
            }
            (Test::Field(name, wanted), Object(fields)) => {
                let field = fields.iter().find(|(known, _)| known == name);
                field.ok_or(format!("it has no field `{name}`"))?.1.check(wanted)?
            }
            _ => {
                let (key, operand) = test.written();
                return Err(format!("`{key} = {operand}` does not apply to it"));
            }
        })
    }
}

impl Holds {
    fn negated(self) -> Holds {
        match self {
            Holds::Never => Holds::Always,
            Holds::Sometimes => Holds::Sometimes,
            Holds::Always => Holds::Never,
        }
    }
}

/// When several conditions all hold.
fn least(mut all: impl Iterator<Item = Result<Holds, String>>) -> Result<Holds, String> {
    all.try_fold(Holds::Always, |so_far, holds| Ok(so_far.min(holds?)))
}
