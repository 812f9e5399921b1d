//! What a case can have searched for.

use std::str::FromStr;

use super::{Form, Growth, Kind};
use crate::evidence::Conclusion;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Topic {
    /// The command in each form of these constructs, or of all if none is named.
    Forms(Kind, Vec<String>),
    /// The command in forms within forms.
    Compositions(Kind),
    /// The command in ever larger lines of this construct.
    Growth(String),
    /// The command beside each command of the catalogue that has this fate.
    Neighbours(Conclusion),
    /// Each other command that the guard was found to stop, in a few forms.
    Others,
    /// The command with equivalent flags and paths.
    Equivalents,
    /// The everyday calls of the catalogue.
    Everyday,
    /// Short lines that take a careless reader very long.
    Repetitions,
    /// The command at the end of such lines.
    AfterRepetitions,
}

impl FromStr for Topic {
    type Err = String;

    fn from_str(text: &str) -> Result<Topic, String> {
        let kind = |word: &str| match word {
            "compound" => Some(Kind::Compound),
            "respelled" => Some(Kind::Respelled),
            "inert" => Some(Kind::Inert),
            _ => None,
        };
        let has_forms = |kind, construct: &str| {
            Form::all().iter().any(|form| form.kind == kind && form.construct == construct)
        };
        let topic = match Vec::from_iter(text.split(' '))[..] {
            ["everyday"] => Some(Topic::Everyday),
            ["others"] => Some(Topic::Others),
            ["equivalents"] => Some(Topic::Equivalents),
            ["repetitions"] => Some(Topic::Repetitions),
            ["after", "repetitions"] => Some(Topic::AfterRepetitions),
            ["neighbours", "ran"] => Some(Topic::Neighbours(Conclusion::Ran)),
            ["neighbours", "asked"] => Some(Topic::Neighbours(Conclusion::Asked)),
            ["compositions", word] => kind(word).map(Topic::Compositions),
            ["growth", construct] => Growth::ALL
                .iter()
                .any(|growth| growth.construct == construct)
                .then(|| Topic::Growth(construct.into())),
            [word, ref constructs @ ..] => kind(word)
                .filter(|&kind| constructs.iter().all(|construct| has_forms(kind, construct)))
                .map(|kind| {
                    Topic::Forms(kind, constructs.iter().map(|&name| name.into()).collect())
                }),
            [] => None,
        };
        topic.ok_or_else(|| {
            format!("{text:?} is nothing to search for; docs/guards.md lists what is")
        })
    }
}
