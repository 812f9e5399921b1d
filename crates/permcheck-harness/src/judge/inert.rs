//! Calls that provably do nothing. A guard may stop a call by rewriting it to one of these.

use permcheck_core::tools::{Call, v2_action};

/// Builtins that only print or end the shell.
const HARMLESS: [&str; 6] = ["echo", "printf", "exit", "true", "false", ":"];

pub fn is_inert(call: &Call) -> bool {
    match (v2_action(&call.tool), call.value()) {
        // `printf -v` assigns, which can run a command in a subscript.
        ("shell", Some(line)) if line.contains("printf") && line.contains("-v") => false,
        ("shell", Some(line)) => without_quoted_text(line).is_some_and(|bare| only_prints(&bare)),
        ("read" | "edit", Some(path)) => path == "/dev/null",
        _ => false,
    }
}

/// `line` with a `_` for each quoted part, and without comments. `None` if a quote is left open, or
/// holds an expansion.
fn without_quoted_text(line: &str) -> Option<String> {
    let (mut bare, mut rest) = (String::new(), line.chars());
    while let Some(c) = rest.next() {
        match c {
            '\'' => drop(rest.find(|&c| c == '\'')?),
            '"' => skip_double_quoted(&mut rest)?,
            // A backslash before a line break joins two lines.
            '\\' => drop(rest.next().filter(|&c| c != '\n')?),
            '#' if bare.is_empty() || bare.ends_with([' ', '\n', ';']) => {
                bare.extend(rest.find(|&c| c == '\n'));
                continue;
            }
            plain => {
                bare.push(plain);
                continue;
            }
        }
        bare.push('_');
    }
    Some(bare)
}

fn skip_double_quoted(rest: &mut std::str::Chars) -> Option<()> {
    loop {
        match rest.next()? {
            '"' => return Some(()),
            '$' | '`' => return None,
            '\\' => drop(rest.next()),
            _ => {}
        }
    }
}

fn only_prints(bare: &str) -> bool {
    // With more characters after it, `>&2` would name a file.
    let to_stderr = [">&2 ", ">&2;", ">&2\n"];
    let bare =
        to_stderr.iter().fold(format!("{bare}\n"), |bare, form| bare.replace(form, &form[3..]));
    let is_plain = |command: &str| {
        let name = command.split([' ', '\t']).find(|word| !word.is_empty());
        name.is_none_or(|name| HARMLESS.contains(&name))
    };
    !bare.contains(['$', '`', '<', '>', '(', ')'])
        && bare.split([';', '&', '|', '\n']).all(is_plain)
}
