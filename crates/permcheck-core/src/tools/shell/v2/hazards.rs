//! Ways in which bash runs text that is not written as a command. The host gives up on such a line.
//!
//! Bash expands the subscript in a variable's name, and a variable in arithmetic, once more. So
//! `x='a[$(rm b)]'; echo $((x))` runs `rm`. The host does not follow which variable holds what: it
//! gives up if the line both stores such text and evaluates something.

use super::commands::Argument;
use super::scanner::{Step, require};
use super::words::{Text, Word};

/// Builtins that take assignments as their arguments.
pub const DECLARATIONS: [&str; 5] = ["declare", "typeset", "local", "export", "readonly"];

/// Further commands whose arguments name variables. Those from `private` on are zsh's.
const SETTERS: [&str; 15] = [
    "unset",
    "read",
    "getopts",
    "mapfile",
    "readarray",
    "compgen",
    "private",
    "getln",
    "vared",
    "zparseopts",
    "zregexparse",
    "zformat",
    "zstyle",
    "zstat",
    "stat",
];

/// What bash does with a piece of text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    /// It stores it in a variable.
    Value,
    /// It takes it for the name of a variable.
    Name,
    Arithmetic,
}

#[derive(Default)]
pub struct Hazards {
    stores_dollar: bool,
    stores_opener: bool,
    stores_subscript: bool,
    /// By `eval`, the trace prompt `PS4`, or a declaration of computed text.
    pub evaluates_text: bool,
    pub reads_subscript: bool,
    pub reads_variable: bool,
}

impl Hazards {
    pub fn could_run_stored_text(&self) -> bool {
        let has_subscript = self.stores_subscript || self.reads_subscript;
        let evaluates = self.evaluates_text || has_subscript && self.reads_variable;
        self.stores_dollar && self.stores_opener && evaluates
    }

    /// Notes how `text` is used. Fails if that alone runs a command.
    pub fn note(&mut self, text: &Text, used_as: Use) -> Step {
        let known = format!("{} {}", text.literal, text.printed);
        let (runs, has_bracket) = (holds_substitution(&known), known.contains('['));
        let could_be_anything = runs || holds_character_code(&known);
        self.stores_dollar |= could_be_anything || text.literal.contains('$');
        self.stores_opener |= could_be_anything || text.literal.contains(['(', '{']);
        self.stores_subscript |=
            could_be_anything || has_bracket || !text.printed.trim().is_empty();
        let (reads_variable, runs_now) = match used_as {
            Use::Value => return Ok(()),
            Use::Name => (has_bracket || text.value.contains('$'), has_bracket && runs),
            Use::Arithmetic => (names_variable(&text.value), runs),
        };
        self.reads_subscript |= has_bracket || text.value.contains('[');
        self.reads_variable |= reads_variable;
        require(!runs_now)
    }

    /// Notes a word or a redirect's target that follows the words `before`.
    pub fn note_word(&mut self, text: &Text, before: &[Argument], used_as: Option<Use>) -> Step {
        let declares = matches!(real_command(before), Some(("declare" | "typeset" | "local", _)));
        self.evaluates_text |= text.value.contains("PS4") || declares && text.value != text.literal;
        used_as.map_or(Ok(()), |used_as| self.note(text, used_as))
    }

    /// Notes a whole command. Fails if it changes how later commands are read.
    pub fn note_command(&mut self, words: &[Argument]) -> Step {
        let Some((name, arguments)) = real_command(words) else { return Ok(()) };
        self.evaluates_text |= name == "eval";
        require(!values(arguments).any(|argument| match name {
            "alias" => argument.contains('='),
            "set" => argument == "keyword" || has_flag(argument.strip_prefix('-'), 'k'),
            "compgen" => argument.starts_with('-') && argument.contains(['C', 'F']),
            _ => false,
        }))
    }
}

pub fn sets_variables(words: &[Argument]) -> bool {
    real_command(words).is_some_and(|(name, _)| is_setter(name))
}

fn is_setter(name: &str) -> bool {
    DECLARATIONS.contains(&name) || SETTERS.contains(&name)
}

/// How the command that starts with the words `before` uses `word`.
pub fn use_of(word: &Word, before: &[Argument]) -> Option<Use> {
    if before.is_empty() {
        return word.is_assignment.then_some(Use::Value);
    }
    let (name, arguments) = real_command(before)?;
    let (value, last) = (word.text.value.as_str(), values(arguments).last().unwrap_or_default());
    let names_variable = match name {
        "let" => return Some(Use::Arithmetic),
        _ if is_setter(name) => return Some(use_by_setter(name, arguments, word)),
        "set" if values(arguments).any(|word| has_flag(word.strip_prefix(['-', '+']), 'A')) => true,
        "set" => return Some(Use::Value),
        "printf" => values(arguments).chain([value]).any(|word| word.starts_with("-v")),
        "print" => {
            values(arguments).chain([value]).any(|word| has_flag(word.strip_prefix('-'), 'v'))
        }
        "wait" => after_wait_flags(value).starts_with('p') || after_wait_flags(last) == "p",
        "test" | "[" => last == "-v",
        _ => false,
    };
    names_variable.then_some(Use::Name)
}

fn use_by_setter(name: &str, arguments: &[Argument], word: &Word) -> Use {
    let mut options = values(arguments).filter(|argument| argument.starts_with('-')).peekable();
    let has_options = options.peek().is_some();
    if options.any(|option| option.contains(['E', 'F', 'i', 'n'])) {
        return Use::Arithmetic;
    }
    let is_computed = ["=(", "=$", "=`"].iter().any(|start| word.text.value.contains(start));
    let only_stores = matches!(name, "export" | "readonly") || !is_computed;
    let is_plain = word.is_assignment && DECLARATIONS.contains(&name) && !has_options;
    if is_plain && only_stores { Use::Value } else { Use::Name }
}

/// The name and arguments of the command that runs, past words such as `command` and their options.
fn real_command(mut words: &[Argument]) -> Option<(&str, &[Argument])> {
    loop {
        let (name, arguments) = words.split_first()?;
        if !matches!(&*name.value, "builtin" | "command" | "time" | "coproc" | "!") {
            return Some((&name.value, arguments));
        }
        let options = values(arguments).take_while(|argument| argument.starts_with('-')).count();
        words = &arguments[options..];
    }
}

fn values(words: &[Argument]) -> impl Iterator<Item = &str> {
    words.iter().map(|word| word.value.as_str())
}

/// Whether `flag` is among the letters and digits that `flags` starts with.
fn has_flag(flags: Option<&str>, flag: char) -> bool {
    flags.unwrap_or_default().chars().take_while(char::is_ascii_alphanumeric).any(|own| own == flag)
}

fn after_wait_flags(word: &str) -> &str {
    word.strip_prefix('-').unwrap_or_default().trim_start_matches(['n', 'f'])
}

fn holds_substitution(text: &str) -> bool {
    let opens = |(at, _): (usize, &str)| {
        let mut rest = text[at + 1..].chars();
        loop {
            match rest.next() {
                Some('\\') => drop(rest.next()),
                next => return matches!(next, Some('(' | '{')),
            }
        }
    };
    text.contains('`') || text.match_indices('$').any(opens)
}

/// Whether `text` has an escape such as `\x24`, from which `printf` can make any character.
fn holds_character_code(text: &str) -> bool {
    text.split('\\').skip(1).any(|escape| match escape.as_bytes() {
        [b'0'..=b'7', ..] => true,
        [b'x' | b'u' | b'U', digit, ..] => digit.is_ascii_hexdigit(),
        _ => false,
    })
}

/// Whether arithmetic reads a variable that could hold more than a number.
fn names_variable(expression: &str) -> bool {
    let is_numeric = |after: &str| {
        after.starts_with(['?', '#', '!', '-'])
            || after.starts_with('$') && !after.starts_with("$[")
    };
    expression.contains(|next: char| next.is_ascii_alphabetic() || next == '_')
        || expression.match_indices('$').any(|(at, _)| !is_numeric(&expression[at + 1..]))
}
