//! What V2 makes of a line. It has a scanner of its own, and that differs from V1's grammar.

mod commands;
mod compounds;
mod expansions;
mod folders;
mod hazards;
mod here_documents;
mod lists;
mod scanner;
mod words;

use super::{CHANGES_FOLDER, Scan, prefix, syntax};
use crate::tools::CallError;
use crate::{Deviation, Dialect, Profile};
use commands::{Argument, Command};
use hazards::DECLARATIONS;

pub enum Line {
    Scanned(Scan),
    /// The scanner gives up on it.
    Malformed,
    /// It builds commands as it runs.
    Dynamic,
}

pub fn scan(line: &str, profile: Profile) -> Result<Line, CallError> {
    syntax::check_length(line)?;
    let Ok(commands) = scanner::commands(line) else { return Ok(Line::Malformed) };
    let mut scan = Scan::default();
    for command in commands {
        let real = unwrapped(&command.words);
        let name = real.first().map_or("", |name| &name.written);
        if name == "eval" && !profile.has(Deviation::EvalIsPlain) {
            return Ok(Line::Dynamic);
        }
        let is_redirected = command.redirect.is_some();
        let declares = DECLARATIONS.contains(&name) || matches!(name, "unset" | "unsetenv");
        let mut is_unchecked = declares && !command.has_assignment && !is_redirected;
        if CHANGES_FOLDER.contains(&name) && name != "popd" {
            let targets = folders::targets(&real[1..]);
            is_unchecked = !targets.is_empty()
                && targets.iter().all(Option::is_some)
                && (!is_redirected || profile.has(Deviation::CdRedirectUnchecked));
            scan.paths.extend(targets.into_iter().flatten());
        }
        let is_wrapped = real.len() < command.words.len();
        if !is_unchecked || is_wrapped {
            scan.always.push(always_pattern(&command));
            scan.commands.push(command.text);
        }
    }
    Ok(Line::Scanned(scan))
}

fn always_pattern(command: &Command) -> String {
    if let Some(end) = command.redirect.filter(|_| command.words.is_empty()) {
        let (head, rest) = command.text.split_at_checked(end).unwrap_or((&command.text, ""));
        let space = rest.chars().next().filter(|next| matches!(next, '\t' | '\n')).unwrap_or(' ');
        return format!("{head}{space}*");
    }
    let leading = &command.words[..command.leading_words];
    let words: Vec<_> = leading.iter().map(|word| word.written.as_str()).collect();
    prefix::always_pattern(&words, Dialect::V2)
}

/// The words from the real command on, past `builtin` and `command` with their options.
fn unwrapped(mut words: &[Argument]) -> &[Argument] {
    while let [wrapper, rest @ ..] = words
        && matches!(&*wrapper.written, "builtin" | "command")
    {
        let mut rest = rest;
        while let [option, after @ ..] = rest
            && let Some(flags) = option.written.strip_prefix('-')
        {
            // `command -v` only describes what follows.
            if wrapper.written == "command" && flags.trim_start_matches('p').starts_with(['v', 'V'])
            {
                return words;
            }
            rest = after;
            if flags == "-" {
                break;
            }
        }
        words = rest;
    }
    words
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn commands(line: &str) -> Option<Vec<String>> {
        match scan(line, Profile::OPENCODE_2_2) {
            Ok(Line::Scanned(scan)) => Some(scan.commands),
            _ => None,
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_text_is_scanned_or_given_up(
            line in r#"([ \n;&|(){}<>$`'"\\#=2aé!]|if |then |fi|case |in |esac|for |do |done|cd |<<a|\[\[ | \]\]){0,14}"#
        ) {
            prop_assert!(commands(&line).iter().flatten().all(|command| !command.is_empty()));
        }
    }

    #[test]
    fn deep_nesting_is_given_up_and_a_long_list_is_not() {
        for opener in ["$(", "{ ", "${", "if ", "f() { ", "\"$("] {
            assert_eq!(commands(&opener.repeat(9000)), None, "{opener}");
        }
        assert_eq!(commands(&("a && ".repeat(9000) + "a")).unwrap().len(), 9001);
    }
}
