//! Here-documents: the delimiter after `<<`, and the body after the next line break.

use std::mem;

use super::expansions::{HERE_DOCUMENT, escaped_string};
use super::hazards::Use;
use super::scanner::{CONTINUATION, DELIMITERS, Malformed, Scanner, Step, after_any, require};
use super::words::Text;

#[derive(Default)]
pub struct HereDocument {
    delimiter: String,
    /// Nothing in the body is expanded.
    is_quoted: bool,
    strips_tabs: bool,
    /// A command such as `read` puts the body in a variable.
    pub is_stored: bool,
    /// The command whose text takes in the body: its place among the commands, and its start.
    pub owner: Option<(usize, usize)>,
}

impl<'a> Scanner<'a> {
    /// Takes the delimiter that follows `operator`, and returns where it ends.
    pub fn await_here_document(&mut self, operator: &str) -> Step<usize> {
        self.skip_to(after_any(self.rest(), &[' ', '\t']));
        require(!self.rest().starts_with('#'))?;
        let mut document = HereDocument { strips_tabs: operator == "<<-", ..Default::default() };
        let (mut end, mut quote) = (None, None);
        while let Some(next) = self.peek()? {
            if quote != Some('\'') && self.take(CONTINUATION) {
                continue;
            }
            let rest = &self.rest()[next.len_utf8()..];
            let escaped = rest.chars().next();
            self.skip_to(rest);
            match (quote, next) {
                (None, _) if DELIMITERS.contains(&next) => {
                    self.at -= 1;
                    break;
                }
                (None, '$') if rest.starts_with('\'') => {
                    let (value, after) = escaped_string(&rest[1..])?;
                    require(!value.contains('\''))?;
                    document.delimiter += &value;
                    document.is_quoted = true;
                    self.skip_to(after);
                }
                (None, '$') if rest.starts_with('"') || rest.starts_with(CONTINUATION) => {
                    return Err(Malformed);
                }
                (None, '\'' | '"') => (quote, document.is_quoted) = (Some(next), true),
                _ if quote == Some(next) => quote = None,
                (_, '\\') if is_escape(quote, escaped) => {
                    let escaped = escaped.ok_or(Malformed)?;
                    document.delimiter.push(escaped);
                    document.is_quoted = true;
                    self.at += escaped.len_utf8();
                }
                _ => document.delimiter.push(next),
            }
            end = Some(self.at);
        }
        self.awaited.push(document);
        end.filter(|_| quote.is_none()).ok_or(Malformed)
    }

    /// At a line break, takes the bodies that start there.
    pub fn here_documents(&mut self) -> Step {
        for document in mem::take(&mut self.awaited) {
            require(self.take("\n"))?;
            let body = self.body(&document)?;
            if let Some((slot, start)) = document.owner
                && let Some(command) = &mut self.found.commands[slot]
            {
                command.text = self.line[start..self.at].trim().into();
            }
            let mut text = Text::default();
            if document.is_quoted {
                text.push_str(body);
            } else {
                self.apart(body, |body| body.region("", &HERE_DOCUMENT, &mut text))?;
            }
            if document.is_stored {
                self.found.hazards.note(&text, Use::Value)?;
            }
        }
        Ok(())
    }

    /// Takes the body that starts here and its delimiter, and returns the body.
    fn body(&mut self, document: &HereDocument) -> Step<&'a str> {
        let start = self.at;
        loop {
            let line_start = self.at;
            if self.logical_line(document) == document.delimiter {
                // Shells disagree on whether a continued line can be the delimiter.
                let is_continued = self.line[line_start..self.at].contains('\n');
                require(!(is_continued && self.rest().contains(&document.delimiter)))?;
                return Ok(&self.line[start..line_start]);
            }
            require(self.take("\n"))?;
        }
    }

    /// Takes one line of a body, with those that continue it.
    fn logical_line(&mut self, document: &HereDocument) -> String {
        if document.strips_tabs {
            self.skip_to(self.rest().trim_start_matches('\t'));
        }
        let mut line = String::new();
        loop {
            let physical = self.rest().split('\n').next().unwrap_or_default();
            self.at += physical.len();
            line += physical;
            let backslashes = physical.len() - physical.trim_end_matches('\\').len();
            if document.is_quoted || backslashes.is_multiple_of(2) || !self.take("\n") {
                return line;
            }
            line.pop();
        }
    }
}

fn is_escape(quote: Option<char>, escaped: Option<char>) -> bool {
    match quote {
        None => true,
        Some('"') => matches!(escaped, Some('$' | '`' | '"' | '\\')),
        Some(_) => false,
    }
}
