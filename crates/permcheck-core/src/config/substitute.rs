//! `{env:NAME}` and `{file:PATH}`, which the host replaces in the text before it parses it.

use super::Diagnostic;
use crate::limits::FILE_BYTES;
use crate::machine::{Workspace, path};

/// Fills in each `{env:NAME}` of `text`, which came from `file`, with what `spell` makes of its value.
pub fn variables(
    workspace: &Workspace,
    file: &str,
    text: &str,
    spell: fn(&str) -> String,
) -> Result<String, Diagnostic> {
    replace(file, text, "{env:", |name, _| spell(&workspace.var(name).unwrap_or_default()))
}

/// Fills in each `{file:PATH}`. Relative paths start at `folder`. For a file that cannot be read,
/// `unreadable` gets PATH and the cause, and gives the text to put in its place.
pub fn files(
    workspace: &Workspace,
    file: &str,
    folder: &str,
    text: &str,
    mut unreadable: impl FnMut(&str, String) -> String,
) -> Result<String, Diagnostic> {
    replace(file, text, "{file:", |name, line_so_far| {
        if line_so_far.trim_start().starts_with("//") {
            return format!("{{file:{name}}}");
        }
        let path = path::resolve(folder, &workspace.expand_tilde(name));
        let content = workspace.machine.read(&path);
        let content = content.unwrap_or_else(|cause| {
            unreadable(name, format!("`{{file:{name}}}` names {path}: {cause}"))
        });
        escape(content.trim_start_matches('\u{feff}').trim())
    })
}

/// `text` as it must stand inside a JSON string.
pub fn escape(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].into()
}

/// Replaces each `<opener>NAME}` by what `fill` makes of NAME and the text before it on its line.
fn replace(
    file: &str,
    text: &str,
    opener: &str,
    mut fill: impl FnMut(&str, &str) -> String,
) -> Result<String, Diagnostic> {
    let mut result = String::with_capacity(text.len());
    let (mut done, mut line_start) = (0, 0);
    while let Some(start) = text[done..].find(opener).map(|at| done + at)
        && let Some(end) = text[start..].find('}').map(|at| start + at)
    {
        line_start = text[done..start].rfind('\n').map_or(line_start, |at| done + at + 1);
        result.push_str(&text[done..start]);
        match &text[start + opener.len()..end] {
            "" => result.push_str(&text[start..=end]),
            name => result.push_str(&fill(name, &text[line_start..start])),
        }
        if result.len() > FILE_BYTES {
            let message = format!("larger than {} MiB once filled in", FILE_BYTES >> 20);
            return Err(Diagnostic::at(file, text[..start].matches('\n').count() + 1, message));
        }
        done = end + 1;
    }
    result.push_str(&text[done..]);
    Ok(result)
}
