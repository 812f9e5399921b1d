//! Finds a request that is inside all of some shapes and outside all of some others.
//!
//! The search walks the product of the automata: one state of each inside shape, and the set of
//! all states of the outside ones. It never branches on the alphabet. Where no inside shape asks
//! for a certain character, one that no pattern names is as good as any: only wildcards match it,
//! and they would match every other character too.
//!
//! Few of the outside shapes matter to any one question. So the search starts with none of them,
//! and runs again with each that turns out to hold its answer.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use indexmap::IndexSet;

use super::shape::{Pairs, SPACE, Shape, Symbol, Token, spell};
use super::{Request, Undecided};

/// What it costs to store a state, in steps of one automaton.
const STATE_STEPS: usize = 20;

/// The cheapest witness wins, and a character costs 1.
const DOUBLED_SEPARATOR: u64 = 1 << 16;
const BLANK_EDGE: u64 = 1 << 32;

/// States of the outside shapes, as sorted pairs of shape and position.
type Threads = Vec<(u32, u32)>;

#[derive(Clone, PartialEq, Eq, Hash)]
struct State {
    inside: Vec<u32>,
    outside: Threads,
    last: Last,
}

/// As much of the text so far as decides whether it looks natural.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Last {
    Nothing,
    Space,
    Slash,
    Other,
}

impl Last {
    /// What `symbol` costs after this, and what is last then.
    fn then(self, symbol: Symbol) -> (u64, Last) {
        let next = match symbol {
            Symbol::Break => Last::Nothing,
            SPACE => Last::Space,
            Symbol::Unit(0x2F) => Last::Slash,
            _ => Last::Other,
        };
        let cost = match (self, next) {
            (Last::Nothing, Last::Nothing | Last::Space) | (Last::Space, Last::Nothing) => {
                BLANK_EDGE
            }
            (Last::Other, _) | (_, Last::Other) => 1,
            _ => DOUBLED_SEPARATOR,
        };
        (cost, next)
    }
}

pub struct Search<'a> {
    pub inside: &'a [&'a Shape],
    pub outside: &'a [&'a Shape],
    pub steps_left: usize,
}

impl Search<'_> {
    pub fn run(&mut self) -> Result<Option<Request>, Undecided> {
        let mut avoided = Vec::new();
        while let Some(path) = self.cheapest_path(&avoided)? {
            match &self.holders(&path)?[..] {
                [] => return self.fill(&path).map(Some),
                holders => avoided.extend(holders),
            }
        }
        Ok(None)
    }

    /// The outside shapes that `path` is in.
    fn holders(&mut self, path: &[Symbol]) -> Result<Vec<u32>, Undecided> {
        self.spend(self.outside.len())?;
        let pairs = Pairs::of(path.iter().copied().map(Token::Literal));
        let likely = (0..).zip(self.outside).filter(|(_, shape)| pairs.include(shape.pairs));
        let start = self.close(likely.map(|(number, _)| (number, 0)));
        let end = path.iter().try_fold(start, |threads, &symbol| self.read(&threads, symbol))?;
        let accepting = end.into_iter().filter(|&thread| self.rest(thread) == [Token::End]);
        Ok(accepting.map(|(number, _)| number).collect())
    }

    fn cheapest_path(&mut self, avoided: &[u32]) -> Result<Option<Vec<Symbol>>, Undecided> {
        let inside = vec![0; self.inside.len()];
        let outside = self.close(avoided.iter().map(|&number| (number, 0)));
        let start = State { inside, outside, last: Last::Nothing };
        let mut states = IndexSet::from([start]);
        // For each state: its cost, the state before it, and what was read in between.
        let mut ways = vec![(0, 0, None)];
        let mut queue = BinaryHeap::from([Reverse((0, 0))]);
        let mut best: Option<(u64, usize)> = None;
        while let Some(Reverse((cost, at))) = queue.pop()
            && best.is_none_or(|(least, _)| cost < least)
        {
            if cost > ways[at].0 {
                continue;
            }
            if self.is_witness(&states[at]) {
                let total = cost + states[at].last.then(Symbol::Break).0;
                best = best.into_iter().chain([(total, at)]).min();
            }
            let moves = match self.moves(&states[at]) {
                Err(Undecided) if best.is_some() => break,
                moves => moves?,
            };
            for (price, symbol, state) in moves {
                let (next, is_new) = states.insert_full(state);
                if is_new {
                    ways.push((u64::MAX, at, symbol));
                }
                if cost + price < ways[next].0 {
                    ways[next] = (cost + price, at, symbol);
                    queue.push(Reverse((cost + price, next)));
                }
            }
        }
        Ok(best.map(|(_, end)| {
            let trail = std::iter::successors(Some(end), |&at| (at > 0).then(|| ways[at].1));
            let mut path: Vec<_> = trail.filter_map(|at| ways[at].2).collect();
            path.reverse();
            path
        }))
    }

    fn moves(&mut self, state: &State) -> Result<Vec<(u64, Option<Symbol>, State)>, Undecided> {
        let places = || self.inside.iter().zip(state.inside.iter().copied());
        let mut moves = Vec::new();
        for (number, (shape, at)) in places().enumerate() {
            if let Some(next) = shape.skip(at) {
                let mut state = state.clone();
                state.inside[number] = next;
                moves.push((0, None, state));
            }
        }
        let wanted = places().find_map(|(shape, at)| match shape.tokens[at as usize] {
            Token::Literal(symbol) => Some(symbol),
            Token::OptionalSpace => Some(SPACE),
            _ => None,
        });
        let symbol = wanted.unwrap_or(Symbol::Filler);
        if let Some(inside) = places().map(|(shape, at)| shape.read(at, symbol)).collect() {
            let outside = self.read(&state.outside, symbol)?;
            if !outside.iter().any(|&thread| self.rest(thread) == [Token::Star, Token::End]) {
                let (price, last) = state.last.then(symbol);
                moves.push((price, Some(symbol), State { inside, outside, last }));
            }
        }
        self.spend(moves.len() * (STATE_STEPS + state.outside.len()))?;
        Ok(moves)
    }

    fn is_witness(&self, state: &State) -> bool {
        let mut places = self.inside.iter().zip(&state.inside);
        places.all(|(shape, &at)| shape.tokens[at as usize] == Token::End)
            && state.outside.iter().all(|&thread| self.rest(thread) != [Token::End])
    }

    /// Puts the plainest character that will do in place of the filler.
    fn fill(&mut self, path: &[Symbol]) -> Result<Request, Undecided> {
        for filler in ('x'..='z').chain('a'..='w').chain('0'..='9').chain('\u{4e00}'..='\u{9fff}') {
            let real = |&symbol| match symbol {
                Symbol::Filler => Symbol::Unit(filler.into()),
                other => other,
            };
            let path: Vec<_> = path.iter().map(real).collect();
            if self.holders(&path)?.is_empty() {
                let mut texts = path.split(|&symbol| symbol == Symbol::Break).map(spell);
                let mut text = || texts.next().unwrap_or_default();
                return Ok(Request { action: text(), resource: text() });
            }
        }
        Err(Undecided)
    }

    fn read(&mut self, threads: &Threads, symbol: Symbol) -> Result<Threads, Undecided> {
        self.spend(threads.len())?;
        let read = |&(shape, at): &(u32, u32)| {
            Some((shape, self.outside[shape as usize].read(at, symbol)?))
        };
        Ok(self.close(threads.iter().filter_map(read)))
    }

    /// Adds the states that need no reading. A star makes the earlier states of its shape
    /// redundant, since whatever they would accept, it accepts too.
    fn close(&self, threads: impl Iterator<Item = (u32, u32)>) -> Threads {
        let mut closed = Threads::new();
        for (number, first) in threads {
            let shape = self.outside[number as usize];
            closed.extend(
                std::iter::successors(Some(first), |&at| shape.skip(at)).map(|at| (number, at)),
            );
        }
        closed.sort_unstable_by(|a, b| b.cmp(a));
        closed.dedup_by(|earlier, later| {
            earlier == later || earlier.0 == later.0 && self.rest(*later)[0] == Token::Star
        });
        closed
    }

    fn rest(&self, (shape, at): (u32, u32)) -> &[Token] {
        &self.outside[shape as usize].tokens[at as usize..]
    }

    fn spend(&mut self, steps: usize) -> Result<(), Undecided> {
        self.steps_left = self.steps_left.saturating_sub(steps);
        if self.steps_left == 0 { Err(Undecided) } else { Ok(()) }
    }
}
