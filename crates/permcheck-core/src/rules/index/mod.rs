//! Finds the last matching pattern in a long list without trying each one.
//!
//! A pattern is filed under the literal that it starts with, or else under a few bytes of a literal
//! inside it. Only patterns whose literal may occur in the value are tried.

mod infixes;
mod prefixes;

use std::collections::BTreeMap;

use super::Pattern;
use infixes::Infixes;
use prefixes::Prefixes;

#[derive(Clone, Debug)]
pub(super) struct Index {
    prefixes: Prefixes,
    /// With `*.md` in mind, not four bytes.
    infixes: Option<Infixes<3>>,
    /// For what is left, such as `*>*` and `*&&*`.
    short_infixes: Option<Infixes<1>>,
    /// The patterns with no literal to file them under.
    others: Vec<usize>,
}

impl Index {
    pub fn new(patterns: &[&Pattern]) -> Index {
        let (mut prefixed, mut others) = (BTreeMap::new(), Vec::new());
        for (position, pattern) in patterns.iter().enumerate() {
            match pattern.prefix() {
                [] => others.push(position),
                prefix => prefixed.entry(prefix).or_insert_with(Vec::new).push(position),
            }
        }
        Index {
            prefixes: Prefixes::new(&Vec::from_iter(prefixed)),
            infixes: Infixes::take(patterns, &mut others),
            short_infixes: Infixes::take(patterns, &mut others),
            others,
        }
    }

    /// The highest position for which `matches` holds.
    #[inline]
    pub fn last_match(&self, value: &[u8], matches: impl Fn(usize) -> bool) -> Option<usize> {
        let mut search = Search { matches, floor: 0 };
        self.prefixes.search(value, &mut search);
        if let Some(infixes) = &self.infixes {
            infixes.search(value, &mut search);
        }
        if let Some(infixes) = &self.short_infixes {
            infixes.search(value, &mut search);
        }
        search.try_each(&self.others);
        search.floor.checked_sub(1)
    }
}

struct Search<F> {
    matches: F,
    /// One past the best match so far. No position below this is worth a try.
    floor: usize,
}

impl<F: Fn(usize) -> bool> Search<F> {
    #[inline(always)]
    fn try_each(&mut self, ascending: &[usize]) {
        for &position in ascending.iter().rev() {
            if position < self.floor {
                return;
            }
            if (self.matches)(position) {
                self.floor = position + 1;
                return;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;
    use crate::Profile;

    /// The positions that are tried for `value`, in order.
    fn tried(patterns: &[&str], value: &str) -> Vec<usize> {
        let patterns = Vec::from_iter(patterns.iter().map(|text| Pattern::new(text, Profile::V1)));
        let tried = RefCell::new(Vec::new());
        Index::new(&Vec::from_iter(&patterns)).last_match(value.as_bytes(), |position| {
            tried.borrow_mut().push(position);
            patterns[position].matches(value)
        });
        tried.into_inner()
    }

    #[test]
    fn only_patterns_whose_literal_occurs_are_tried() {
        let patterns =
            ["*", "git *", "git push *", "npm *", "*.env", "*.envrc", "* --force-with-lease*"];
        assert_eq!(tried(&patterns, "git push"), [1, 2]);
        assert_eq!(tried(&patterns, "make"), [0]);
        assert_eq!(tried(&patterns, "cat a.env"), [4]);
        assert_eq!(tried(&patterns, "hg push --force-with-lease"), [6]);
        assert_eq!(tried(&patterns, "hg push --forge"), [0]);
    }

    #[test]
    fn so_too_if_the_literal_is_short() {
        let patterns = ["*", "*>*", "*&&*", "*.c"];
        assert_eq!(tried(&patterns, "cat a.h & ls"), [0]);
        assert_eq!(tried(&patterns, "ls >a && ls"), [1, 2]);
    }

    #[test]
    fn nothing_before_a_match_is_tried() {
        assert_eq!(tried(&["*.env", "cat a*", "cat *", "*.key"], "cat a.env"), [2]);
        assert_eq!(tried(&["*a.env*", "*.key*", "*.env*"], "a.key b.env c.key d.env"), [1, 2]);
    }

    #[test]
    fn a_repeated_infix_costs_no_try_for_each_repeat() {
        let patterns = ["*.env", "*.key", "*.pem"];
        assert_eq!(tried(&patterns, &".env ".repeat(999)), [0, 0, 0, 0, 2, 1, 0]);
    }
}
