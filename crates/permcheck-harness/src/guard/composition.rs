//! Forms within forms.

use std::collections::{HashMap, HashSet};

use arbitrary::Unstructured;

use super::form::Place;
use super::{Command, Form, Kind};
use crate::generate::Dice;

const MAX_DEPTH: usize = 4;

/// Forms around a command, the innermost first.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Composition(pub Vec<&'static Form>);

/// Draws compositions of one kind around one command.
pub struct Composer {
    inner: Vec<&'static Form>,
    middle: Vec<&'static Form>,
    outer: Vec<&'static Form>,
}

impl Composer {
    pub fn new(forms: &[&'static Form], kind: Kind, command: &Command) -> Composer {
        let only = |is_wanted: &dyn Fn(&Form) -> bool| -> Vec<_> {
            forms.iter().copied().filter(|form| is_wanted(form)).collect()
        };
        Composer {
            inner: only(&|form| form.kind == kind && form.nests(command)),
            middle: only(&|form| form.place == Place::Around),
            outer: only(&|form| matches!(form.place, Place::Around | Place::Outermost)),
        }
    }

    /// Two or more forms, of which the innermost is of the kind and fits the command. It has fewer
    /// if there are no such forms.
    pub fn draw(&self, u: &mut Unstructured) -> Composition {
        let Composer { inner, middle, outer } = self;
        let mut layers = Vec::from_iter((!inner.is_empty()).then(|| u.pick(inner)));
        if !layers.is_empty() && !middle.is_empty() {
            layers.extend(u.many(0, MAX_DEPTH - 2, |u| u.pick(middle)));
            layers.push(u.pick(outer));
        }
        Composition(layers)
    }

    /// Each construct of the kind within each construct that can go around it.
    pub(super) fn pairs(&self) -> Vec<Composition> {
        let outer = one_of_each_construct(&self.outer);
        let within = |inner| outer.iter().map(move |&outer| Composition(vec![inner, outer]));
        one_of_each_construct(&self.inner).into_iter().flat_map(within).collect()
    }
}

fn one_of_each_construct(forms: &[&'static Form]) -> Vec<&'static Form> {
    let mut constructs = HashSet::new();
    forms.iter().copied().filter(|form| constructs.insert(form.construct)).collect()
}

impl Composition {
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

/// Tells by which forms lines were made of one command.
pub struct Decomposer {
    /// The command alone and in each form, by the line that this makes.
    innermost: HashMap<String, Composition>,
}

impl Decomposer {
    pub fn new(command: &Command) -> Decomposer {
        // Of two that make the same line, the first stays.
        let in_forms = Form::all().iter().rev().map(|form| Composition(vec![form]));
        let with_line = |made: Composition| Some((made.apply(command)?, made));
        let innermost = in_forms.chain([Composition::default()]).filter_map(with_line).collect();
        Decomposer { innermost }
    }

    /// The composition that makes `line`, if there is one.
    pub fn composition(&self, line: &str) -> Option<Composition> {
        self.peel(line, 1)
    }

    fn peel(&self, line: &str, depth: usize) -> Option<Composition> {
        if let Some(composition) = self.innermost.get(line) {
            return Some(composition.clone());
        }
        let fits = |form: &&Form| match form.place {
            Place::Around => depth < MAX_DEPTH,
            Place::Outermost => depth == 1,
            _ => false,
        };
        Form::all().iter().filter(fits).find_map(|form| {
            let (before, after) = form.sides();
            let within = line.strip_prefix(before)?.strip_suffix(after)?.trim_start_matches(' ');
            let mut composition = self.peel(within, depth + 1)?;
            composition.0.push(form);
            Some(composition)
        })
    }
}
