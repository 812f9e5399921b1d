//! The folders that a `cd` leads to, as far as they are known without running it.

use super::commands::Argument;
use super::expansions::starts_parameter;

/// Each folder that `cd` is given, or `None` for one that the shell would compute.
pub fn targets(arguments: &[Argument]) -> Vec<Option<String>> {
    let mut targets = Vec::new();
    let mut takes_options = true;
    for argument in arguments {
        match is_literal(&argument.written).then_some(argument.value.as_str()) {
            Some("--") if takes_options => takes_options = false,
            Some("-") | None => targets.push(None),
            Some(option) if takes_options && option.starts_with('-') => {}
            Some(value) => targets.push(folder(value, &argument.written)),
        }
    }
    targets
}

fn folder(value: &str, written: &str) -> Option<String> {
    let (first, below) = value.split_at(value.find('/').unwrap_or(value.len()));
    let names_home = |name: &str| {
        let is_plain = |next: char| next.is_ascii_alphanumeric() || "._-+".contains(next);
        !name.is_empty() && name.chars().all(is_plain)
    };
    match first.strip_prefix('~').filter(|_| written.starts_with('~')) {
        _ if value.contains('`') => None,
        Some("+") => Some(format!(".{below}")),
        Some(name) if names_home(name) => None,
        _ => Some(value.into()),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Quote {
    None,
    Single,
    Double,
    /// `$'…'`
    Escaping,
}

/// Whether a word has no expansion, and no glob that could match `..`.
fn is_literal(word: &str) -> bool {
    let (mut quote, mut rest) = (Quote::None, word);
    let (mut name, mut has_glob, mut has_escape) = (String::new(), false, false);
    // For each open brace, whether it is known to hold a choice or a range.
    let mut braces = Vec::new();
    while let Some(next) = rest.chars().next() {
        rest = &rest[next.len_utf8()..];
        let expands = rest.starts_with(starts_parameter)
            || rest.starts_with(['(', '{', '['])
            || rest.starts_with("\\\n");
        match (quote, next) {
            (Quote::Single | Quote::Escaping, '\'') | (Quote::Double, '"') => quote = Quote::None,
            (Quote::None, '\'') => quote = Quote::Single,
            (Quote::None, '"') => quote = Quote::Double,
            (Quote::None, '$') if rest.starts_with('\'') => {
                (quote, rest) = (Quote::Escaping, &rest[1..]);
            }
            (Quote::None, '$') if rest.starts_with('"') => {}
            (Quote::None | Quote::Double, '`') => return false,
            (Quote::None | Quote::Double, '$') if expands => return false,
            (Quote::None, '<' | '>' | '=') if rest.starts_with('(') => return false,
            (Quote::None | Quote::Double | Quote::Escaping, '\\') => {
                let escaped = rest.chars().next().unwrap_or_default();
                rest = rest.get(escaped.len_utf8()..).unwrap_or_default();
                has_escape |= quote == Quote::Escaping;
                name.extend(Some(escaped).filter(|&escaped| escaped != '\n'));
            }
            (Quote::None, '*' | '?' | '[') if name.starts_with('.') => return false,
            (Quote::None, '}') if braces.pop() == Some(true) => return false,
            (Quote::None, _) => {
                has_glob |= matches!(next, '*' | '?' | '[');
                braces.extend((next == '{').then_some(false));
                if let Some(is_choice) = braces.last_mut() {
                    *is_choice |= next == ',' || next == '.' && rest.starts_with('.');
                }
                name.push(next);
            }
            _ => name.push(next),
        }
        if name.ends_with('/') {
            name.clear();
        }
    }
    quote == Quote::None && !(has_glob && has_escape)
}
