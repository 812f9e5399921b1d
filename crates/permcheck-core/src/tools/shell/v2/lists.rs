//! Lists of commands, and the words that can stand before a command without being part of it.

use std::mem;

use super::commands::{Draft, Place};
use super::compounds::Compound;
use super::scanner::{
    SPACES, Scanner, Step, after_any, after_continuations, require, split_name, starts_spaced,
};

const BLANKS: [char; 2] = [' ', '\t'];
const SEPARATORS: [&str; 6] = ["&&", "||", "|&", "|", "&", ";"];
const CASE_ITEM_ENDS: [&str; 4] = [";;&", ";;", ";&", ";|"];
const CLOSING_KEYWORDS: [&str; 7] = ["then", "elif", "else", "fi", "do", "done", "esac"];

/// The host looks ahead for zsh's `repeat` under bash too.
const OPENING_KEYWORDS: [&str; 7] = ["if", "while", "until", "for", "select", "case", "repeat"];

/// What ends a list.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum End<'a> {
    Line,
    /// A closing bracket or keyword.
    Token(&'a str),
    CaseItem(&'a str),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Within {
    CaseItem,
    Other,
}

pub struct List<'a> {
    pub end: End<'a>,
    pub is_empty: bool,
}

impl<'a> Scanner<'a> {
    pub fn whole_line(&mut self) -> Step {
        require(self.list(Within::Other)?.end == End::Line && self.awaited.is_empty())
    }

    /// Takes the commands of a substitution up to `closer`, and returns their literal text.
    pub fn substitution(&mut self, closer: &str) -> Step<String> {
        let outer = mem::take(&mut self.awaited);
        let literals = self.in_new_scope(|scanner| {
            let end = scanner.list(Within::Other)?.end;
            require(end == End::Token(closer) && scanner.awaited.is_empty())
        });
        self.awaited = outer;
        literals
    }

    /// Takes commands, and whatever ends them.
    pub fn list(&mut self, within: Within) -> Step<List<'a>> {
        let (mut is_empty, mut needs_command) = (true, false);
        loop {
            self.skip_lines()?;
            if let Some(end) = self.list_end(within)? {
                require(!needs_command)?;
                if let End::Token(token) | End::CaseItem(token) = end {
                    self.take(token);
                }
                return Ok(List { end, is_empty });
            }
            if let Some(rest) = after_prefix(self.rest()) {
                self.skip_to(rest);
                continue;
            }
            needs_command = false;
            let compound = self.compound()?;
            if compound == Some(Compound::LoopHeader) {
                continue;
            }
            let draft = self.rest_of_command(compound.is_some())?;
            let separator = match self.list_end(within)? {
                Some(_) => None,
                None => self.operator(&SEPARATORS)?,
            };
            self.finish_command(draft, separator.is_none())?;
            is_empty = false;
            if let Some(separator) = separator {
                self.take(separator);
                needs_command = !matches!(separator, ";" | "&");
            }
        }
    }

    fn list_end(&mut self, within: Within) -> Step<Option<End<'a>>> {
        Ok(match self.peek()? {
            None => Some(End::Line),
            Some(')' | '}') => Some(End::Token(&self.rest()[..1])),
            Some(';') if within == Within::CaseItem => {
                self.operator(&CASE_ITEM_ENDS)?.map(End::CaseItem)
            }
            Some(_) => self.closing_keyword().map(End::Token),
        })
    }

    fn closing_keyword(&self) -> Option<&'a str> {
        self.keyword().filter(|keyword| CLOSING_KEYWORDS.contains(keyword))
    }

    /// Takes words and redirects; after a compound command, only redirects.
    fn rest_of_command(&mut self, follows_compound: bool) -> Step<Draft> {
        let mut draft = self.start_command(follows_compound);
        loop {
            self.skip_blanks();
            if draft.word_count() == 0 {
                if self.closing_keyword().is_some() {
                    require(!draft.has_redirect())?;
                    break;
                }
                if self.rest().starts_with('}') {
                    break;
                }
            }
            if !self.word_or_redirect(&mut draft, Place::Command)? {
                break;
            }
        }
        require(match follows_compound {
            true => draft.word_count() == 0,
            false => draft.word_count() > 0 || draft.has_redirect(),
        })?;
        Ok(draft)
    }
}

/// What follows a `!`, the header of a function, or a `time` or `coproc` before a compound command.
fn after_prefix(text: &str) -> Option<&str> {
    if let Some(rest) = text.strip_prefix('!') {
        return after_continuations(rest).starts_with([' ', '\t', '\n', '(']).then_some(rest);
    }
    after_function_header(text).or_else(|| after_time(text)).or_else(|| after_coproc(text))
}

fn after_function_header(text: &str) -> Option<&str> {
    let keyword = text.strip_prefix("function").filter(|rest| rest.starts_with(BLANKS));
    let named = keyword.map_or(text, |rest| after_any(rest, &BLANKS));
    let is_in_name = |next: char| next.is_ascii_alphanumeric() || "_.:+@%-".contains(next);
    let unnamed = match split_name(named).0 {
        "" => named,
        _ => named.trim_start_matches(is_in_name),
    };
    let name = &named[..named.len() - unnamed.len()];
    let rest = after_any(unnamed, &BLANKS);
    let parentheses =
        rest.strip_prefix('(').and_then(|inner| inner.trim_start_matches(BLANKS).strip_prefix(')'));
    let is_reserved =
        CLOSING_KEYWORDS.contains(&name) || matches!(name, "if" | "for" | "select" | "case" | "in");
    let is_header = match keyword {
        Some(_) => !name.is_empty(),
        None => parentheses.is_some() && !is_reserved,
    };
    let rest = parentheses.unwrap_or(rest);
    let ends_keyword = |after: &str| {
        let after = after_continuations(after);
        after.is_empty() || after.starts_with([' ', '\t', '\n', '('])
    };
    (is_header && opens_compound(after_comments(rest, &SPACES), ends_keyword)).then_some(rest)
}

fn after_time(text: &str) -> Option<&str> {
    let rest = after_word(text, "time")?;
    let rest = after_word(rest, "-p").unwrap_or(rest);
    Some(after_word(rest, "--").unwrap_or(rest)).filter(|rest| opens_negated_compound(rest))
}

fn after_coproc(text: &str) -> Option<&str> {
    let rest = after_word(text, "coproc")?;
    let rest = after_word(rest, "--").unwrap_or(rest);
    let after_name = after_word(rest, split_name(rest).0);
    after_name.into_iter().chain([rest]).find(|rest| opens_negated_compound(rest))
}

/// What follows `word` and at least one blank.
fn after_word<'t>(text: &'t str, word: &str) -> Option<&'t str> {
    let spaced = text.strip_prefix(word)?;
    Some(after_any(spaced, &BLANKS)).filter(|rest| rest.len() < spaced.len())
}

/// `text` without the `characters` and whole comment lines at its start.
pub fn after_comments<'t>(text: &'t str, characters: &[char]) -> &'t str {
    let mut rest = after_any(text, characters);
    while let Some((_, next_line)) = rest.strip_prefix('#').and_then(|rest| rest.split_once('\n')) {
        rest = after_any(next_line, characters);
    }
    rest
}

fn opens_negated_compound(text: &str) -> bool {
    opens_compound(after_any(text, &['!', ' ', '\t']), |_| true)
}

fn opens_compound(text: &str, ends_keyword: impl Fn(&str) -> bool) -> bool {
    let (keyword, after) = split_name(text);
    text.starts_with(['{', '('])
        || starts_spaced(text, "[[")
        || OPENING_KEYWORDS.contains(&keyword) && ends_keyword(after)
}
