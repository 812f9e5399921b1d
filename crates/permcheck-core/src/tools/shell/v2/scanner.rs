//! The place in a line that is being scanned, and what has been found so far.

use std::mem;

use super::commands::Command;
use super::hazards::Hazards;
use super::here_documents::HereDocument;

/// The host gives up on a line that is longer, in UTF-16 units, or nested deeper.
const LENGTH: usize = 65_536;
pub const NESTING: usize = 32;

/// `$((` is read twice if it turns out to be no arithmetic, so the work needs a bound of its own.
const STEPS: usize = LENGTH * NESTING;

pub const CONTINUATION: &str = "\\\n";

/// The characters that end an unquoted word.
pub const DELIMITERS: [char; 10] = [' ', '\t', '\n', ';', '&', '|', '(', ')', '<', '>'];

pub const SPACES: [char; 3] = [' ', '\t', '\n'];

/// The host gives up on the line.
pub struct Malformed;

pub type Step<T = ()> = Result<T, Malformed>;

pub fn require(condition: bool) -> Step {
    if condition { Ok(()) } else { Err(Malformed) }
}

pub struct Scanner<'a> {
    pub line: &'a str,
    pub at: usize,
    pub depth: usize,
    pub scope: Scope,
    pub found: Found,
    /// The here-documents whose bodies start after the next line break.
    pub awaited: Vec<HereDocument>,
}

/// What belongs to the innermost group or substitution.
#[derive(Default)]
pub struct Scope {
    /// How many `if`, `case` and loops are open.
    pub open_compounds: usize,
    /// The literal text of its words, any of which a substitution may print.
    pub literals: String,
}

#[derive(Default)]
pub struct Found {
    /// A command takes its place when it starts, ahead of those nested in it.
    pub commands: Vec<Option<Command>>,
    pub hazards: Hazards,
    steps: usize,
}

/// The simple commands of a bash line.
pub fn commands(line: &str) -> Step<Vec<Command>> {
    require(line.len() <= LENGTH || line.encode_utf16().count() <= LENGTH)?;
    let mut scanner = Scanner::new(line, 0, Found::default());
    scanner.whole_line()?;
    require(!scanner.found.hazards.could_run_stored_text())?;
    Ok(scanner.found.commands.into_iter().flatten().collect())
}

pub fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// Splits off the variable name that `text` starts with, which is empty if there is none.
pub fn split_name(text: &str) -> (&str, &str) {
    if text.starts_with(|first: char| first.is_ascii_digit()) {
        return ("", text);
    }
    text.split_at(text.find(|character| !is_name_character(character)).unwrap_or(text.len()))
}

pub fn is_name(text: &str) -> bool {
    !text.is_empty() && split_name(text).1.is_empty()
}

pub fn after_continuations(text: &str) -> &str {
    text.trim_start_matches(CONTINUATION)
}

/// `text` without the `characters` and line continuations at its start.
pub fn after_any<'t>(mut text: &'t str, characters: &[char]) -> &'t str {
    while let Some(rest) = text.strip_prefix(characters).or(text.strip_prefix(CONTINUATION)) {
        text = rest;
    }
    text
}

/// Whether a word that is followed by `rest` ends there.
pub fn is_word_end(rest: &str) -> bool {
    after_continuations(rest).chars().next().is_none_or(|next| DELIMITERS.contains(&next))
}

/// Whether `text` starts with `token` and a space.
pub fn starts_spaced(text: &str, token: &str) -> bool {
    text.strip_prefix(token).is_some_and(|rest| after_continuations(rest).starts_with(SPACES))
}

impl<'a> Scanner<'a> {
    fn new(line: &'a str, depth: usize, found: Found) -> Scanner<'a> {
        Scanner { line, at: 0, depth, scope: Scope::default(), found, awaited: Vec::new() }
    }

    pub fn rest(&self) -> &'a str {
        &self.line[self.at..]
    }

    /// Moves on to `rest`, which is an end of the line.
    pub fn skip_to(&mut self, rest: &str) {
        self.at = self.line.len() - rest.len();
    }

    /// The next character, if the line has one and the work is within its bound.
    pub fn peek(&mut self) -> Step<Option<char>> {
        self.found.steps += 1;
        require(self.found.steps <= STEPS)?;
        Ok(self.rest().chars().next())
    }

    pub fn take(&mut self, text: &str) -> bool {
        let is_next = self.rest().starts_with(text);
        if is_next {
            self.at += text.len();
        }
        is_next
    }

    /// The first of `operators` that comes next. One that a line continuation splits is malformed.
    pub fn operator(&self, operators: &[&'static str]) -> Step<Option<&'static str>> {
        let comes_next = |operator: &&&str| {
            let mut characters = operator.chars();
            characters
                .try_fold(self.rest(), |rest, next| after_continuations(rest).strip_prefix(next))
                .is_some()
        };
        let operator = operators.iter().find(comes_next).copied();
        require(operator.is_none_or(|operator| self.rest().starts_with(operator)))?;
        Ok(operator)
    }

    /// The next word, if it is a bare name and so could be a keyword.
    pub fn keyword(&self) -> Option<&'a str> {
        let (name, rest) = split_name(self.rest());
        (!name.is_empty() && is_word_end(rest)).then_some(name)
    }

    pub fn take_keyword(&mut self, keyword: &str) -> bool {
        self.keyword() == Some(keyword) && self.take(keyword)
    }

    /// Steps over blanks and a comment, up to the next word, operator or line break.
    pub fn skip_blanks(&mut self) {
        self.skip_to(after_any(self.rest(), &[' ', '\t']));
        if self.rest().starts_with('#') {
            self.at += self.rest().find('\n').unwrap_or(self.rest().len());
        }
    }

    /// Also steps over line breaks, with the here-documents that follow them.
    pub fn skip_lines(&mut self) -> Step {
        self.skip_blanks();
        while self.rest().starts_with('\n') {
            self.here_documents()?;
            self.take("\n");
            self.skip_blanks();
        }
        Ok(())
    }

    pub fn deeper<T>(&mut self, scan: impl FnOnce(&mut Self) -> Step<T>) -> Step<T> {
        require(self.depth < NESTING)?;
        self.depth += 1;
        let result = scan(self)?;
        self.depth -= 1;
        Ok(result)
    }

    /// Scans a group or a substitution, and returns the literal text of its words.
    pub fn in_new_scope(&mut self, scan: impl FnOnce(&mut Self) -> Step) -> Step<String> {
        let outer = mem::take(&mut self.scope);
        self.deeper(scan)?;
        Ok(mem::replace(&mut self.scope, outer).literals)
    }

    /// Scans another text, whose commands count as this line's.
    pub fn apart<T>(&mut self, line: &str, scan: impl FnOnce(&mut Scanner) -> Step<T>) -> Step<T> {
        let mut inner = Scanner::new(line, self.depth, mem::take(&mut self.found));
        let result = scan(&mut inner);
        self.found = inner.found;
        result
    }

    /// Scans something in which a line break would not start an awaited here-document.
    pub fn on_one_line<T>(&mut self, scan: impl FnOnce(&mut Self) -> Step<T>) -> Step<T> {
        let start = self.at;
        let result = scan(self)?;
        require(self.awaited.is_empty() || !self.line[start..self.at].contains('\n'))?;
        Ok(result)
    }
}
