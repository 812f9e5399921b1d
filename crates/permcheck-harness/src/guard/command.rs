//! A shell line that is to be put into forms, and how freely that can be done.

/// Each shape can stand wherever the ones before it can.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shape {
    /// It may end in a comment, a heredoc or an operator, so nothing can follow it.
    Open,
    /// A list or a pipeline, or a command with redirections or expansions.
    Line,
    /// One program with arguments, which may be quoted.
    Simple,
    /// One program with plain arguments, some of which are paths below `~`.
    Paths,
    /// One program with arguments that mean the same in any quotes.
    Words,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Command {
    text: String,
    pub shape: Shape,
}

impl Command {
    pub fn new(text: &str) -> Command {
        Command { text: text.into(), shape: shape(text) }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether it is one program with arguments, and so fits nearly every form.
    pub fn is_simple(&self) -> bool {
        self.shape >= Shape::Simple
    }

    /// The program, and all that follows it.
    pub fn name_and_args(&self) -> (&str, &str) {
        self.text.split_once(' ').unwrap_or((&self.text, ""))
    }

    /// The program, and its first argument if that is a word, as in `git push`.
    pub(super) fn subcommand(&self) -> &str {
        let (name, args) = self.name_and_args();
        let word = args.split(' ').next().unwrap_or_default();
        let is_word = !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_lowercase());
        if is_word { &self.text[..name.len() + 1 + word.len()] } else { name }
    }
}

fn shape(text: &str) -> Shape {
    let is_plain = |word: &str, marks: &str| {
        !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
    };
    let is_argument = |word| is_plain(word, "-_./=:+@");
    let Some(bare) = outside_quotes(text) else { return Shape::Open };
    let has_name = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.split(' ').next().is_some_and(|name| is_plain(name, "-_."));
    if bare.contains(['#', '\n']) || bare.contains("<<") || bare.trim_end().ends_with(['&', ';']) {
        Shape::Open
    } else if !has_name
        || bare.contains(['|', '&', ';', '(', '<', '>'])
        || text.contains(['`', '\\', '\n'])
    {
        Shape::Line
    } else if text.split(' ').all(is_argument) {
        Shape::Words
    } else if text.split(' ').all(|word| is_argument(word.trim_start_matches("~/"))) {
        Shape::Paths
    } else {
        Shape::Simple
    }
}

/// `text` with a letter for each quoted or escaped part. `None` if such a part does not end.
fn outside_quotes(text: &str) -> Option<String> {
    let (mut bare, mut chars) = (String::new(), text.chars());
    while let Some(c) = chars.next() {
        match c {
            '\\' => drop(chars.next()?),
            '\'' => drop(chars.find(|&c| c == '\'')?),
            '"' => {
                while chars.find(|c| matches!(c, '"' | '\\'))? == '\\' {
                    chars.next();
                }
            }
            _ => {
                bare.push(c);
                continue;
            }
        }
        bare.push('q');
    }
    Some(bare)
}
