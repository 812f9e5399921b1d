//! A hash table of a gram, which is `N` bytes, from inside each pattern.
//!
//! Unlike the steps of an automaton, its lookups do not wait for one another.

use std::cmp::Reverse;

use super::Search;
use crate::rules::Pattern;
use crate::rules::wildcard::{Start, first_word};

const SLOT_BITS: u32 = 12;
const SLOTS: usize = 1 << SLOT_BITS;

fn slot<const N: usize>(gram: &[u8; N]) -> usize {
    ((first_word(gram) as u32).wrapping_mul(0x9E37_79B1) >> (32 - SLOT_BITS)) as usize
}

#[derive(Clone, Debug)]
pub struct Infixes<const N: usize> {
    /// For each slot, one past the highest position in it.
    ceilings: Box<[u32; SLOTS]>,
    /// For each slot, where its infixes begin.
    firsts: Box<[u32; SLOTS]>,
    /// By slot, and then from the highest position down.
    infixes: Vec<Infix>,
    positions: Vec<usize>,
}

#[derive(Clone, Debug)]
struct Infix {
    slot: usize,
    /// Eight bytes of its literal, or as many as there are, and where among them the gram is.
    context: Start,
    offset: usize,
    position: usize,
}

impl<const N: usize> Infixes<N> {
    /// Each gram of a pattern: its slot, its literal, and where in that it stands.
    fn grams(pattern: &Pattern) -> impl Iterator<Item = (usize, &[u8], usize)> {
        pattern.literals().flat_map(|literal| {
            let slots = literal.array_windows().map(slot::<N>);
            slots.enumerate().map(move |(at, slot)| (slot, literal, at))
        })
    }

    /// Takes out of `unfiled` the patterns that have a gram, and files them, if there are any.
    pub fn take(patterns: &[&Pattern], unfiled: &mut Vec<usize>) -> Option<Self> {
        let has_gram = |&mut position: &mut usize| Self::grams(patterns[position]).next().is_some();
        let positions = Vec::from_iter(unfiled.extract_if(.., has_gram));
        (!positions.is_empty()).then(|| Self::new(patterns, positions))
    }

    fn new(patterns: &[&Pattern], positions: Vec<usize>) -> Self {
        // A gram that is rare among the rules is likely rare among the values too.
        let mut counts = vec![0_usize; SLOTS];
        patterns
            .iter()
            .flat_map(|pattern| Self::grams(pattern))
            .for_each(|(slot, ..)| counts[slot] += 1);
        let rarest = |&position: &usize| {
            let (slot, literal, at) =
                Self::grams(patterns[position]).min_by_key(|gram| counts[gram.0])?;
            let from = at.saturating_sub(2).min(literal.len().saturating_sub(8));
            Some(Infix { slot, context: Start::of(&literal[from..]), offset: at - from, position })
        };
        let mut infixes = Vec::from_iter(positions.iter().filter_map(rarest));
        infixes.sort_by_key(|infix| (infix.slot, Reverse(infix.position)));
        let (mut ceilings, mut firsts) = (Box::new([0; SLOTS]), Box::new([0; SLOTS]));
        for (at, infix) in infixes.iter().enumerate().rev() {
            (ceilings[infix.slot], firsts[infix.slot]) = (infix.position as u32 + 1, at as u32);
        }
        Infixes { ceilings, firsts, infixes, positions }
    }

    #[inline]
    pub fn search(&self, value: &[u8], search: &mut Search<impl Fn(usize) -> bool>) {
        if self.positions.last() < Some(&search.floor) {
            return;
        }
        let (mut grams, mut tries) = (value.array_windows().map(slot::<N>).enumerate(), 0);
        while let Some((at, slot)) =
            grams.find(|&(_, slot)| self.ceilings[slot] as usize > search.floor)
        {
            let is_here = |Infix { context, offset, .. }: &&Infix| {
                at.checked_sub(*offset)
                    .is_some_and(|from| context.begins(first_word(&value[from..])))
            };
            let filed = self.infixes[self.firsts[slot] as usize..]
                .iter()
                .take_while(|infix| infix.slot == slot);
            for infix in filed.filter(is_here) {
                search.try_each(&[infix.position]);
                tries += 1;
            }
            // A value that repeats an infix must not cost a try for each repeat.
            if tries > self.positions.len() {
                return search.try_each(&self.positions);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn grams_spread_over_the_slots() {
        let grams =
            (0..1000).map(|n| [n / 100, n / 10 % 10, n % 10].map(|digit| b'a' + digit as u8));
        assert!(HashSet::<_>::from_iter(grams.map(|gram| slot(&gram))).len() > 800);
    }
}
