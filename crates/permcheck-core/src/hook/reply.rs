//! How a host reads the stdout, stderr and exit status of one hook.

use serde_json::{Map, Value};

use super::form::{Exits, Field, OnExit, Place, ReplyForm, Rewrite, Shape, Takes, Trait};
use crate::Effect;

/// What a hook left behind.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Output {
    pub status: Status,
    pub stdout: String,
    pub stderr: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Exited(i32),
    Killed,
    /// It was still running at its timeout.
    Late,
}

/// What a host takes from one hook. Of several hooks, the greatest counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Decision {
    #[default]
    None,
    Allow,
    Ask,
    /// The hook broke, and the host stops the call for that.
    Failure,
    Deny,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reading {
    pub decision: Decision,
    pub reason: String,
    /// What the hook puts in place of the call's input.
    pub input: Option<Value>,
    /// Why the host takes nothing from the hook, unless that was silent and successful.
    pub dropped: Option<String>,
    /// What it printed is no reply that the host can read.
    pub is_invalid: bool,
    /// The host takes nothing from the other hooks of this call either.
    pub voids_others: bool,
}

/// The part of a reply that is for one event.
const SECTION: &str = "hookSpecificOutput";

impl Reading {
    fn dropped(why: impl Into<String>) -> Reading {
        Reading { dropped: Some(why.into()), ..Reading::default() }
    }

    fn invalid(why: impl Into<String>) -> Reading {
        Reading { is_invalid: true, ..Reading::dropped(why) }
    }
}

impl ReplyForm {
    pub fn has(&self, wanted: Trait) -> bool {
        self.traits.contains(&wanted)
    }

    /// A decision in the host's own form. The host may have no such decision.
    pub fn write(&self, word: &str, reason: &str) -> Value {
        self.template.fill(|slot| Some(if slot == "decision" { word } else { reason }.into()))
    }

    /// Whether the host holds a call for a person when a hook asks for that.
    pub fn can_ask(&self) -> bool {
        let stdout = self.write(Effect::Ask.name(), "reason").to_string();
        self.read(&Output { status: Status::Exited(0), stdout, stderr: String::new() }).decision
            == Decision::Ask
    }

    pub fn read(&self, output: &Output) -> Reading {
        let (on_exit, ending) = match output.status {
            Status::Late => return Reading::dropped("it did not end within its timeout"),
            Status::Killed => (self.exits.killed, "it was killed".into()),
            Status::Exited(0) => (OnExit::Read, String::new()),
            Status::Exited(code) => {
                let Exits { one, two, other, .. } = self.exits;
                let on_exit = match code {
                    1 => one,
                    2 => two,
                    _ => other,
                };
                (on_exit, format!("it exited with status {code}"))
            }
        };
        let text = self.text_of(output);
        let json = self.parse(&text);
        let stop = |decision| {
            let said =
                [output.stderr.trim(), &text, &ending].into_iter().find(|text| !text.is_empty());
            let reading = json.as_ref().map(|reply| self.read_json(reply)).unwrap_or_default();
            match reading.decision {
                // A hook that prints a deny has not broken, whatever its status.
                Decision::Deny => reading,
                _ => Reading {
                    decision,
                    reason: said.unwrap_or_default().into(),
                    ..Reading::default()
                },
            }
        };
        match (on_exit, &json) {
            (OnExit::Ignore, _) => Reading::dropped(format!("{ending}, so its output is ignored")),
            (OnExit::Stop(decision), _) => stop(decision),
            (OnExit::StopWithStderr(_), _) if output.stderr.trim().is_empty() => {
                Reading::dropped(format!("{ending} and wrote no reason to stderr"))
            }
            (OnExit::StopWithStderr(decision), _) => stop(decision),
            (OnExit::StopWithText(decision), None) if !output.stderr.trim().is_empty() => {
                stop(decision)
            }
            _ if text.is_empty() && ending.is_empty() => Reading::default(),
            _ if text.is_empty() => Reading::dropped(format!("{ending} and printed no decision")),
            (OnExit::StopWithText(decision), None) => stop(decision),
            (_, None) => Reading::invalid("its output is not exactly one JSON object"),
            (_, Some(reply)) => self.read_json(reply),
        }
    }

    /// The text in which the host looks for JSON.
    fn text_of(&self, output: &Output) -> String {
        let is_blank = |c: char| c.is_whitespace() || c == '\u{feff}' && self.has(Trait::SkipsBom);
        let mut text = output.stdout.trim_matches(is_blank);
        if text.is_empty() && self.has(Trait::ReadsStderr) {
            text = output.stderr.trim_matches(is_blank);
        }
        let is_progress = |line: &str| {
            self.has(Trait::SkipsProgressLines)
                && serde_json::from_str::<Value>(line).is_ok_and(|line| line["type"] == "progress")
        };
        text.split_inclusive('\n').filter(|line| !is_progress(line)).collect()
    }

    fn parse(&self, text: &str) -> Option<Value> {
        let parse = |text: &str| match self.has(Trait::TakesLoneSurrogates) {
            true => crate::json::parse(text.as_bytes()).ok(),
            false => serde_json::from_str(text).ok(),
        };
        match parse(text)? {
            Value::String(inner) if self.has(Trait::UnwrapsString) => parse(&inner),
            value => Some(value),
        }
    }

    fn read_json(&self, reply: &Value) -> Reading {
        let Some(object) = reply.as_object() else {
            return Reading::invalid("its output is JSON, but not an object");
        };
        let is_scalar = match &reply[SECTION] {
            Value::Bool(flag) => *flag,
            Value::Number(number) => number.as_f64() != Some(0.0),
            Value::String(text) => !text.is_empty(),
            _ => false,
        };
        if is_scalar && self.has(Trait::ScalarSectionVoidsAll) {
            let dropped = Reading::invalid(format!("`{SECTION}` is not an object"));
            return Reading { voids_others: true, ..dropped };
        }
        let (reply, passed_over) = self.for_this_event(object);
        match self.check_fields(&reply).and_then(|()| self.decide(&reply)) {
            Ok(reading) if reading.decision == Decision::None && reading.input.is_none() => {
                let place = self.places[0].decision;
                let unread = || format!("it has no `{}`", name(place));
                Reading::dropped(reading.dropped.or(passed_over).unwrap_or_else(unread))
            }
            Ok(reading) => reading,
            Err(why) => Reading::invalid(why),
        }
    }

    /// The reply with nothing but the name left of a section for another event, and a word on that.
    fn for_this_event(&self, reply: &Map<String, Value>) -> (Value, Option<String>) {
        let mut reply = Value::Object(reply.clone());
        let named = reply[SECTION]["hookEventName"].as_str().map(str::to_owned);
        for known in &self.traits {
            if let (Trait::SectionOnlyFor(event), Some(named)) = (known, &named)
                && named != event
            {
                reply[SECTION] = serde_json::json!({ "hookEventName": named });
                return (reply, Some(format!("`hookEventName` is {named:?}, not {event:?}")));
            }
        }
        (reply, None)
    }

    fn check_fields(&self, reply: &Value) -> Result<(), String> {
        for Field(pointer, shape) in &self.fields {
            let is_flag = matches!(shape, Shape::Bool | Shape::Is(_));
            let is_null_absent = self.has(Trait::NullIsAbsent) && !is_flag;
            let value = reply.pointer(pointer).filter(|value| !(value.is_null() && is_null_absent));
            let parent = pointer.rsplit_once('/').and_then(|(parent, _)| reply.pointer(parent));
            match value {
                Some(value) if !shape.fits(value) => {
                    return Err(format!("`{}` must be {}", name(pointer), shape.describe()));
                }
                None if matches!(shape, Shape::RequiredWord(_))
                    && parent.is_some_and(Value::is_object) =>
                {
                    return Err(format!("`{}` is missing", name(pointer)));
                }
                _ => {}
            }
        }
        if self.has(Trait::RefusesUnknownFields) {
            for (parent, object) in
                [(String::new(), reply), (format!("/{SECTION}"), &reply[SECTION])]
            {
                let mut pointers = object
                    .as_object()
                    .into_iter()
                    .flatten()
                    .map(|(key, _)| format!("{parent}/{key}"));
                if let Some(unknown) =
                    pointers.find(|pointer| self.fields.iter().all(|field| field.0 != pointer))
                {
                    return Err(format!("it has the unknown field `{}`", name(&unknown)));
                }
            }
        }
        Ok(())
    }

    fn decide(&self, reply: &Value) -> Result<Reading, String> {
        let filled = |pointer: &str| reply.pointer(pointer).filter(|value| !value.is_null());
        let input = self.rewrites.iter().find_map(|rewrite| rewrite.input_in(reply));
        // Where a deny needs a reason, a reason alone shows which place the hook means.
        let is_used = |place: &&Place| {
            filled(place.decision).is_some()
                || self.has(Trait::NeedsReason) && filled(place.reason).is_some()
        };
        let mut readings =
            self.places.iter().filter(is_used).map(|place| self.read_place(place, reply));
        let reading = match self.has(Trait::FirstPlaceCounts) {
            true => readings.next(),
            false => readings.max_by_key(|reading| reading.decision),
        };
        let mut reading = reading.unwrap_or_default();
        if input.is_some()
            && self.has(Trait::RewriteNeedsAllow)
            && reading.decision != Decision::Allow
        {
            return Err(format!(
                "`{}` is supported only beside an allow",
                name(self.rewrites[0].0)
            ));
        }
        if reply["continue"] == false && self.has(Trait::HaltStops) {
            reading.decision = Decision::Deny;
        }
        Ok(Reading { input, ..reading })
    }

    fn read_place(&self, place: &Place, reply: &Value) -> Reading {
        let word = reply.pointer(place.decision).unwrap_or(&Value::Null);
        let reason = reply.pointer(place.reason).and_then(Value::as_str).unwrap_or_default();
        match place.words.iter().find(|(known, _)| word == known) {
            None => {
                Reading::dropped(format!("{word} is not supported as `{}`", name(place.decision)))
            }
            Some((_, Decision::Deny))
                if self.has(Trait::NeedsReason) && reason.trim().is_empty() =>
            {
                Reading::dropped(format!("a deny needs a `{}`", name(place.reason)))
            }
            Some(&(_, decision)) => {
                Reading { decision, reason: reason.into(), ..Reading::default() }
            }
        }
    }
}

impl Rewrite {
    fn input_in(&self, reply: &Value) -> Option<Value> {
        let value = reply.pointer(self.0)?;
        match (self.1, value) {
            (Takes::Anything, Value::String(text)) => {
                Some(serde_json::from_str(text).unwrap_or_default())
            }
            (Takes::Anything, _) | (_, Value::Object(_)) => Some(value.clone()),
            (Takes::AllButNull, _) => (!value.is_null()).then(|| value.clone()),
            (Takes::Objects, _) => None,
        }
    }
}

impl Shape {
    fn fits(self, value: &Value) -> bool {
        match self {
            Shape::Any => true,
            Shape::Bool => value.is_boolean(),
            Shape::Is(flag) => *value == flag,
            Shape::Text => value.is_string(),
            Shape::Object => value.is_object(),
            Shape::Word(words) | Shape::RequiredWord(words) => {
                words.iter().any(|word| value == word)
            }
            Shape::Absent => false,
        }
    }

    fn describe(self) -> String {
        match self {
            Shape::Any => "a value".into(),
            Shape::Bool => "true or false".into(),
            Shape::Is(flag) => format!("{flag} or absent"),
            Shape::Text => "a string".into(),
            Shape::Object => "an object".into(),
            Shape::Word(words) => format!("one of {}", words.join(", ")),
            Shape::RequiredWord(words) => words[0].into(),
            Shape::Absent => "absent".into(),
        }
    }
}

/// A JSON pointer as a dotted name.
fn name(pointer: &str) -> String {
    pointer.trim_start_matches('/').replace('/', ".")
}
