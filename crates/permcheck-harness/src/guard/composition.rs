//! Forms within forms.

use arbitrary::Unstructured;

use super::form::Place;
use super::{Command, Form, Kind};
use crate::generate::Dice;

const MAX_DEPTH: usize = 4;

/// Forms around a command, the innermost first.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Composition(pub Vec<&'static Form>);

impl Composition {
    /// Two or more of `forms`, of which the innermost is of `kind` and fits `command`. It has fewer
    /// if `forms` has no such ones.
    pub fn draw(
        u: &mut Unstructured,
        forms: &[&'static Form],
        kind: Kind,
        command: &Command,
    ) -> Composition {
        let only = |is_wanted: &dyn Fn(&Form) -> bool| -> Vec<_> {
            forms.iter().copied().filter(|form| is_wanted(form)).collect()
        };
        let inner = only(&|form| form.kind == kind && form.nests(command));
        let middle = only(&|form| form.place == Place::Around);
        let outer = only(&|form| matches!(form.place, Place::Around | Place::Outermost));
        let mut layers = Vec::from_iter((!inner.is_empty()).then(|| u.pick(&inner)));
        if !layers.is_empty() && !middle.is_empty() {
            layers.extend(u.many(0, MAX_DEPTH - 2, |u| u.pick(&middle)));
            layers.push(u.pick(&outer));
        }
        Composition(layers)
    }

    /// The composition that makes `line` of `command`, if there is one.
    pub fn of(line: &str, command: &Command) -> Option<Composition> {
        let innermost: Vec<_> =
            Form::all().iter().filter_map(|form| Some((form.apply(command)?, form))).collect();
        if line == command.text() {
            Some(Composition::default())
        } else {
            peel(line, &innermost, 1)
        }
    }

    pub fn kind(&self) -> Kind {
        self.0.first().map_or(Kind::Compound, |form| form.kind)
    }

    /// `None` if the innermost form does not fit `command`.
    pub fn apply(&self, command: &Command) -> Option<String> {
        let Some((inner, outer)) = self.0.split_first() else { return Some(command.text().into()) };
        Some(outer.iter().fold(inner.apply(command)?, |line, form| form.wrap(&line)))
    }

    /// Those of the same kind that have one form less.
    pub fn simpler(&self) -> Vec<Composition> {
        let without = |at| Composition([&self.0[..at], &self.0[at + 1..]].concat());
        (0..self.0.len()).map(without).filter(|simpler| simpler.kind() == self.kind()).collect()
    }
}

fn peel(line: &str, innermost: &[(String, &'static Form)], depth: usize) -> Option<Composition> {
    if let Some((_, form)) = innermost.iter().find(|(text, _)| text == line) {
        return Some(Composition(vec![form]));
    }
    let fits = |form: &&Form| match form.place {
        Place::Around => depth < MAX_DEPTH,
        Place::Outermost => depth == 1,
        _ => false,
    };
    Form::all().iter().filter(fits).find_map(|form| {
        let (before, after) = form.sides();
        let within = line.strip_prefix(before)?.strip_suffix(after)?.trim_start_matches(' ');
        let mut composition = peel(within, innermost, depth + 1)?;
        composition.0.push(form);
        Some(composition)
    })
}
