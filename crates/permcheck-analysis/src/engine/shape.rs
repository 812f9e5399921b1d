//! A set of requests as an automaton, which reads the action, a break, and the resource.

use permcheck_core::{Deviation, Profile};

/// What the automaton reads in one step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symbol {
    /// A character or, where `?` counts those, a UTF-16 unit.
    Unit(u32),
    /// A character that no pattern names.
    Filler,
    Break,
}

pub const SPACE: Symbol = Symbol::Unit(b' ' as u32);

/// A state of the automaton is the position of a token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token {
    Literal(Symbol),
    Question,
    Star,
    /// The space of a final ` *`, which may be left out along with its star.
    OptionalSpace,
    End,
}

/// A Bloom filter of the pairs of characters that stand side by side in a text.
#[derive(Clone, Copy, Debug)]
pub struct Pairs(u128);

impl Pairs {
    pub fn of(tokens: impl Iterator<Item = Token> + Clone) -> Pairs {
        let bit = |pair| match pair {
            (Token::Literal(Symbol::Unit(a)), Token::Literal(Symbol::Unit(b))) => {
                1 << ((a * 31 + b) % u128::BITS)
            }
            _ => 0,
        };
        Pairs(tokens.clone().zip(tokens.skip(1)).fold(0, |bits, pair| bits | bit(pair)))
    }

    pub fn include(self, other: Pairs) -> bool {
        self.0 & other.0 == other.0
    }
}

#[derive(Clone, Debug)]
pub struct Shape {
    pub tokens: Vec<Token>,
    /// Those that every request in it has.
    pub pairs: Pairs,
    /// The literal starts of the action and the resource.
    action_prefix: String,
    pub prefix: String,
}

impl Shape {
    pub fn new(action: &str, resource: &str, profile: Profile) -> Shape {
        Shape::ending_in(action, resource, "", profile)
    }

    /// The resource is followed by `ending`, in which `*` and `?` stand for themselves.
    pub fn ending_in(action: &str, resource: &str, ending: &str, profile: Profile) -> Shape {
        let [action, resource] = [action, resource].map(|text| text.replace('\\', "/"));
        let mut tokens = Vec::with_capacity(action.len() + resource.len() + 2);
        compile(&action, profile, &mut tokens);
        tokens.push(Token::Literal(Symbol::Break));
        compile(&resource, profile, &mut tokens);
        tokens.extend(symbols(ending, profile).into_iter().map(Token::Literal));
        tokens.push(Token::End);
        Shape {
            pairs: Pairs::of(tokens.iter().copied()),
            tokens,
            action_prefix: prefix(&action).into(),
            prefix: prefix(&resource).into(),
        }
    }

    /// False only if no request is in both.
    pub fn may_meet(&self, other: &Shape) -> bool {
        let agree = |a: &str, b: &str| a.bytes().zip(b.bytes()).all(|(a, b)| a == b);
        agree(&self.prefix, &other.prefix) && agree(&self.action_prefix, &other.action_prefix)
    }

    /// The state after `at` reads `symbol`.
    pub fn read(&self, at: u32, symbol: Symbol) -> Option<u32> {
        match self.tokens[at as usize] {
            Token::Literal(wanted) => (symbol == wanted).then_some(at + 1),
            Token::OptionalSpace => (symbol == SPACE).then_some(at + 1),
            Token::Question => (symbol != Symbol::Break).then_some(at + 1),
            Token::Star => (symbol != Symbol::Break).then_some(at),
            Token::End => None,
        }
    }

    /// The state that `at` can pass to without reading.
    pub fn skip(&self, at: u32) -> Option<u32> {
        match self.tokens[at as usize] {
            Token::Star => Some(at + 1),
            Token::OptionalSpace => Some(at + 2),
            _ => None,
        }
    }
}

fn compile(pattern: &str, profile: Profile, tokens: &mut Vec<Token>) {
    let required = pattern.strip_suffix(" *");
    for symbol in symbols(required.unwrap_or(pattern), profile) {
        match symbol {
            Symbol::Unit(0x2A) if tokens.last() == Some(&Token::Star) => {}
            Symbol::Unit(0x2A) => tokens.push(Token::Star),
            Symbol::Unit(0x3F) => tokens.push(Token::Question),
            literal => tokens.push(Token::Literal(literal)),
        }
    }
    tokens.extend(required.map(|_| [Token::OptionalSpace, Token::Star]).into_iter().flatten());
}

fn prefix(pattern: &str) -> &str {
    pattern.strip_suffix(" *").unwrap_or(pattern).split(['*', '?']).next().unwrap_or_default()
}

fn symbols(text: &str, profile: Profile) -> Vec<Symbol> {
    if profile.has(Deviation::QuestionCountsUtf16) {
        text.encode_utf16().map(|unit| Symbol::Unit(unit.into())).collect()
    } else {
        text.chars().map(|c| Symbol::Unit(c.into())).collect()
    }
}

/// The text that `symbols` spell.
pub fn spell(symbols: &[Symbol]) -> String {
    let mut units = Vec::new();
    for symbol in symbols {
        let Symbol::Unit(unit) = *symbol else { continue };
        match char::from_u32(unit) {
            Some(c) => units.extend_from_slice(c.encode_utf16(&mut [0; 2])),
            None => units.push(unit as u16),
        }
    }
    String::from_utf16_lossy(&units)
}
