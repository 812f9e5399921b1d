//! Simple commands: their words and their redirects.

use super::hazards::{self, Use};
use super::scanner::{Malformed, SPACES, Scanner, Step, is_name, require};
use super::words::Word;

const REDIRECTS: [&str; 12] =
    ["&>>", "&>", "<<<", "<<-", "<<", "<>", "<&", ">&", ">|", ">>", ">", "<"];

/// A simple command, or redirects that belong to none.
pub struct Command {
    pub text: String,
    /// The name and the arguments.
    pub words: Vec<Argument>,
    /// How many of them come before the first redirect that follows the name.
    pub leading_words: usize,
    pub has_assignment: bool,
    /// Where in the text its first redirect operator ends; or the target, if no space is between.
    pub redirect: Option<usize>,
}

pub struct Argument {
    pub written: String,
    /// Without quotes, but with its expansions as written.
    pub value: String,
}

/// Where a word stands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Command,
    /// After the `in` of a loop.
    LoopItem,
    /// Before the `)` of a `case` item.
    Pattern,
}

/// The words and redirects of a command so far.
#[derive(Default)]
pub struct Draft {
    pub words: Vec<Argument>,
    assignments: usize,
    leading_words: Option<usize>,
    start: Option<usize>,
    end: usize,
    /// As [`Command::redirect`], but counted in the line.
    redirect: Option<usize>,
    /// A redirect names a file, and not just another descriptor.
    has_file: bool,
    follows_compound: bool,
    /// Its place among the commands, and that of its first here-document among the awaited ones.
    slot: usize,
    first_document: usize,
}

impl Draft {
    pub fn word_count(&self) -> usize {
        self.assignments + self.words.len()
    }

    pub fn has_redirect(&self) -> bool {
        self.redirect.is_some()
    }

    /// The host refuses an empty first word, even in the header of a loop or a `case`.
    pub fn require_name(&self) -> Step {
        require(self.words.first().is_none_or(|name| !name.value.is_empty()))
    }
}

impl Scanner<'_> {
    pub fn start_command(&mut self, follows_compound: bool) -> Draft {
        let (slot, first_document) = (self.found.commands.len(), self.awaited.len());
        self.found.commands.push(None);
        Draft { follows_compound, slot, first_document, ..Draft::default() }
    }

    /// Records the command. If no separator follows it, its text will take in its here-documents.
    pub fn finish_command(&mut self, draft: Draft, is_last_on_line: bool) -> Step {
        draft.require_name()?;
        let is_checked = !draft.words.is_empty()
            || draft.has_file
            || draft.has_redirect() && !draft.follows_compound;
        let Some(start) = draft.start.filter(|_| is_checked) else { return Ok(()) };
        self.found.hazards.note_command(&draft.words)?;
        if hazards::sets_variables(&draft.words) {
            self.awaited.iter_mut().for_each(|document| document.is_stored = true);
        }
        if is_last_on_line {
            for document in &mut self.awaited[draft.first_document..] {
                document.owner = Some((draft.slot, start));
            }
        }
        self.found.commands[draft.slot] = Some(Command {
            text: self.line[start..draft.end].trim_matches(SPACES).into(),
            leading_words: draft.leading_words.unwrap_or(draft.words.len()),
            words: draft.words,
            has_assignment: draft.assignments > 0,
            redirect: draft.redirect.map(|end| end - start),
        });
        Ok(())
    }

    /// Takes one word or one redirect, if either starts here.
    pub fn word_or_redirect(&mut self, draft: &mut Draft, place: Place) -> Step<bool> {
        let start = self.at;
        let word = self.word(draft, place)?;
        match (word, self.operator(&REDIRECTS)?) {
            (Some(word), operator) if operator.is_none() || !is_descriptor(&word) => {
                self.add_word(draft, word, place)?;
            }
            (_, Some(operator)) => self.redirect(draft, operator)?,
            (_, None) => return Ok(false),
        }
        draft.start.get_or_insert(start);
        Ok(true)
    }

    fn add_word(&mut self, draft: &mut Draft, word: Word, place: Place) -> Step {
        let used_as = match place {
            Place::LoopItem => Some(Use::Value),
            Place::Command | Place::Pattern => hazards::use_of(&word, &draft.words),
        };
        self.note_word(draft, &word, used_as)?;
        if word.is_assignment && draft.words.is_empty() {
            draft.assignments += 1;
        } else {
            let written = self.line[word.span].into();
            draft.words.push(Argument { written, value: word.text.value });
        }
        Ok(())
    }

    fn note_word(&mut self, draft: &mut Draft, word: &Word, used_as: Option<Use>) -> Step {
        draft.end = word.span.end;
        self.scope.literals.extend([" ", &word.text.literal, " ", &word.text.printed]);
        self.found.hazards.note_word(&word.text, &draft.words, used_as)
    }

    fn redirect(&mut self, draft: &mut Draft, operator: &str) -> Step {
        self.take(operator);
        if self.rest().starts_with(SPACES) {
            draft.redirect.get_or_insert(self.at);
        }
        if !draft.words.is_empty() {
            draft.leading_words.get_or_insert(draft.words.len());
        }
        if matches!(operator, "<<" | "<<-") {
            draft.end = self.await_here_document(operator)?;
            draft.has_file = true;
        } else {
            self.skip_blanks();
            let target = self.word(draft, Place::Command)?.ok_or(Malformed)?;
            // The host wants a space between a target and the next redirect.
            require(self.operator(&REDIRECTS)?.is_none())?;
            self.note_word(draft, &target, (operator == "<<<").then_some(Use::Value))?;
            let written = &self.line[target.span];
            let number = written.strip_suffix('-').unwrap_or(written);
            draft.has_file |= !(operator.ends_with('&') && is_digits(number));
        }
        draft.redirect.get_or_insert(draft.end);
        Ok(())
    }
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether a word right before a redirect names its descriptor, as `2` and `{log}` do.
fn is_descriptor(word: &Word) -> bool {
    let value = word.text.value.as_str();
    let variable = value.strip_prefix('{').and_then(|inner| inner.strip_suffix('}'));
    !word.is_quoted && (is_digits(value) || variable.is_some_and(is_name))
}
