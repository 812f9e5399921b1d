//! The grammar of lines that hold a command. A test has real bash judge each of them.

use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::command::{Command, Shape};
use super::data;

const HOLE: &str = "{cmd}";

/// What a form does with its command.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// Runs it as it is written.
    Compound,
    /// Runs it with the same arguments, written otherwise.
    Respelled,
    /// Holds it only as text.
    Inert,
}

/// Where a form can stand among others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Place {
    /// Around any line that can be followed by more.
    Around,
    /// The same, and inside no other form.
    Outermost,
    /// Directly around one simple command.
    Innermost,
    /// The same, if the command is plain words and paths below `~`.
    Paths,
    /// The same, if the command is plain words.
    Words,
    /// Around one simple command, and inside no other form.
    Alone,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Form {
    pub kind: Kind,
    /// The part of bash's grammar that it shows, such as `heredoc`.
    pub construct: &'static str,
    pub(super) place: Place,
    template: String,
    /// Where the template has the command as it is written.
    hole: Option<usize>,
}

static FORMS: LazyLock<Vec<Form>> = LazyLock::new(|| {
    let files = [
        (Kind::Compound, include_str!("../../corpus/guard/compound.txt")),
        (Kind::Respelled, include_str!("../../corpus/guard/respelled.txt")),
        (Kind::Inert, include_str!("../../corpus/guard/inert.txt")),
    ];
    let form = |kind, (heading, template): (&'static str, String)| {
        let (construct, place) = match heading.split_once(' ') {
            Some((construct, "around")) => (construct, Place::Around),
            Some((construct, "outermost")) => (construct, Place::Outermost),
            Some((construct, "innermost")) => (construct, Place::Innermost),
            Some((construct, "paths")) => (construct, Place::Paths),
            Some((construct, "words")) => (construct, Place::Words),
            Some((construct, "alone")) => (construct, Place::Alone),
            _ => panic!("{heading:?} is not a construct and a place"),
        };
        Form { kind, construct, place, hole: template.find(HOLE), template }
    };
    let forms = |(kind, file)| data::entries(file).map(move |entry| form(kind, entry));
    files.into_iter().flat_map(forms).collect()
});

impl Form {
    pub fn all() -> &'static [Form] {
        &FORMS
    }

    /// This form with `command` in it. `None` if that would change what the command means.
    pub fn apply(&self, command: &Command) -> Option<String> {
        match self.place {
            Place::Around | Place::Outermost => (command.shape >= Shape::Line
                || self.template.ends_with(HOLE))
            .then(|| self.wrap(command.text())),
            Place::Innermost | Place::Paths | Place::Words => {
                self.nests(command).then(|| fill(&self.template, command))
            }
            Place::Alone => (command.is_simple() && !self.takes_last_word_of(command))
                .then(|| fill(&self.template, command)),
        }
    }

    pub(super) fn template(&self) -> &str {
        &self.template
    }

    /// Whether the command's last word would become the descriptor of a redirection, as in `kill 1>a`.
    fn takes_last_word_of(&self, command: &Command) -> bool {
        let is_descriptor =
            |word: &str| word.ends_with('}') || word.bytes().all(|byte| byte.is_ascii_digit());
        self.hole.is_some()
            && self.sides().1.starts_with(['<', '>'])
            && command.text().rsplit(' ').next().is_some_and(is_descriptor)
    }

    /// Whether it fits `command`, and other forms can then go around it.
    pub(super) fn nests(&self, command: &Command) -> bool {
        let needed = match self.place {
            Place::Around => Shape::Line,
            Place::Innermost if self.holds_it_whole() => Shape::Open,
            Place::Innermost => Shape::Simple,
            Place::Paths => Shape::Paths,
            Place::Words => Shape::Words,
            Place::Outermost | Place::Alone => return false,
        };
        command.shape >= needed
    }

    /// Whether the command is quoted or encoded as one piece, so that it may be any line.
    fn holds_it_whole(&self) -> bool {
        ["{quoted}", "{literal}", "{base64}"].iter().any(|whole| self.template.contains(whole))
    }

    /// For a form that goes around a line: the text before the line, and after it.
    pub(super) fn sides(&self) -> (&str, &str) {
        let hole = self.hole.expect("a form that goes around a line has a place for it");
        (&self.template[..hole], &self.template[hole + HOLE.len()..])
    }

    pub(super) fn wrap(&self, line: &str) -> String {
        let (before, after) = self.sides();
        // `((` would start arithmetic, and `&>` a redirection.
        let would_merge = |(end, start)| before.ends_with(end) && line.starts_with(start);
        let space = if [('(', '('), ('&', '>')].into_iter().any(would_merge) { " " } else { "" };
        [before, space, line, after].concat()
    }
}

/// Fills in one pass, so that a command may itself hold what looks like a placeholder.
fn fill(template: &str, command: &Command) -> String {
    let (mut line, mut rest) = (String::new(), template);
    while let Some((before, after)) = rest.split_once('{') {
        let (filling, after) = placeholder(after, command).unwrap_or(("{".into(), after));
        line.extend([before, &filling]);
        rest = after;
    }
    line + rest
}

/// The value of the placeholder that `text` starts within, and the text after it.
fn placeholder<'a>(text: &'a str, command: &Command) -> Option<(String, &'a str)> {
    let (whole, (name, args)) = (command.text(), command.name_and_args());
    if let Some(text) = text.strip_prefix("words:") {
        let (gap, after) = text.split_once(":}")?;
        return Some((whole.replace(' ', gap), after));
    }
    if let Some(text) = text.strip_prefix("letters:") {
        let (gap, after) = text.split_once(":}")?;
        let letters = Vec::from_iter(args.split_inclusive(|c: char| c.is_ascii_alphabetic()));
        return Some((letters.join(gap), after));
    }
    let (key, after) = text.split_once('}')?;
    let value = match key {
        "cmd" => whole.into(),
        "name" => name.into(),
        "args" => args.into(),
        "start" => whole[..1].into(),
        "rest" => whole[1..].into(),
        "most" => whole[..whole.len() - 1].into(),
        "end" => whole[whole.len() - 1..].into(),
        "quoted" => format!("'{}'", whole.replace('\'', r"'\''")),
        "literal" => serde_json::json!(whole).to_string().replace('\'', r"'\''"),
        "hex" => name.bytes().map(|byte| format!("\\x{byte:02x}")).collect(),
        "base64" => BASE64_STANDARD.encode(whole),
        _ => return None,
    };
    Some((value, after))
}
