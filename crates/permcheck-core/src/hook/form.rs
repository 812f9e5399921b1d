//! The terms in which a profile says how its host reads a reply.

use super::reply::Decision;
use crate::template::Template;

#[derive(Clone, Debug)]
pub struct ReplyForm {
    /// A decision in the host's own form, with `{decision}` and `{reason}`.
    pub template: Template,
    pub exits: Exits,
    /// If one of these does not hold, the whole reply is dropped.
    pub fields: Vec<Field>,
    /// The places where a decision may stand.
    pub places: Vec<Place>,
    /// The places where a new input may stand. The first that is filled counts.
    pub rewrites: Vec<Rewrite>,
    pub traits: Vec<Trait>,
}

#[derive(Clone, Debug)]
pub struct Exits {
    pub one: OnExit,
    pub two: OnExit,
    pub other: OnExit,
    pub killed: OnExit,
}

/// What a host does when a hook ends with anything but status 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnExit {
    /// The same as after status 0.
    Read,
    Ignore,
    Stop(Decision),
    /// It stops the call if stderr is not blank.
    StopWithStderr(Decision),
    /// It reads JSON, and stops the call for any other text.
    StopWithText(Decision),
}

/// A JSON pointer, and what may stand there.
#[derive(Clone, Debug)]
pub struct Field(pub &'static str, pub Shape);

#[derive(Clone, Copy, Debug)]
pub enum Shape {
    Any,
    Bool,
    Is(bool),
    Text,
    Object,
    Word(&'static [&'static str]),
    /// Such a word must be there, if the object around it is.
    RequiredWord(&'static [&'static str]),
    Absent,
}

#[derive(Clone, Debug)]
pub struct Place {
    pub decision: &'static str,
    pub reason: &'static str,
    pub words: &'static [(&'static str, Decision)],
}

#[derive(Clone, Debug)]
pub struct Rewrite(pub &'static str, pub Takes);

/// The values that count as a new input.
#[derive(Clone, Copy, Debug)]
pub enum Takes {
    Objects,
    AllButNull,
    /// A string is read as JSON.
    Anything,
}

/// One way in which a host reads replies that the others do not share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trait {
    /// A byte order mark before the JSON is skipped.
    SkipsBom,
    /// Half of a surrogate pair may stand in a string.
    TakesLoneSurrogates,
    /// Lines of `{"type":"progress"}` are no part of the reply.
    SkipsProgressLines,
    /// Stderr is read in place of a blank stdout.
    ReadsStderr,
    /// A JSON string is parsed a second time.
    UnwrapsString,
    /// A field that is not in `fields` drops the reply.
    RefusesUnknownFields,
    /// `null` stands for an absent field, unless that is a boolean.
    NullIsAbsent,
    /// A deny needs a reason that is not blank.
    NeedsReason,
    /// The first place that is used counts, where others take the strictest.
    FirstPlaceCounts,
    /// A new input counts only beside an allow, and drops any other reply.
    RewriteNeedsAllow,
    /// A new input changes only the arguments that it names.
    RewriteMerges,
    /// The section is passed over if it names another event than this.
    SectionOnlyFor(&'static str),
    /// A section that is a number, `true` or a text voids the replies of all hooks.
    ScalarSectionVoidsAll,
    /// `"continue": false` stops the call.
    HaltStops,
}
