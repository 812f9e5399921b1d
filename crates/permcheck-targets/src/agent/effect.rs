//! How it shows that a real agent ran a call.

use anyhow::Result;
use permcheck_core::hook::request::HostCall;
use permcheck_core::tools::Call;
use serde_json::{Map, Value};

use super::conversation::Conversation;
use super::project::AgentProject;
use super::release::AgentRelease;

/// What to look at once the call is over.
pub enum Watch {
    Shell,
    Mcp,
    /// Each file that it would change, with its text before.
    Files(Vec<(String, Option<String>)>),
    /// A text in the file that it would read.
    Text(String),
    /// A search changes nothing. It ran if the model got what it gets without hooks.
    Output,
    /// Its tool needs the network, or leaves no trace.
    Nothing,
}

impl Watch {
    /// Gets the project ready for a call whose effect will show. A path outside it leaves `Nothing`.
    pub fn prepare(project: &AgentProject, call: &Call, spelled: &HostCall) -> Watch {
        let prepared = match (call.tool.as_str(), call.value()) {
            _ if spelled.mcp.is_some() => Ok(Watch::Mcp),
            ("bash", _) => Ok(Watch::Shell),
            ("grep" | "glob", _) => Ok(Watch::Output),
            ("read", Some(file)) => plant_text(project, file).map(Watch::Text),
            ("write", Some(file)) => set_files(project, vec![(file, None)]),
            ("edit", Some(file)) => {
                let old = call.text("oldString").map(|old| format!("{old}\n"));
                set_files(project, vec![(file, old)])
            }
            ("apply_patch", Some(patch)) => set_files(project, files_before(patch)),
            _ => Ok(Watch::Nothing),
        };
        prepared.unwrap_or(Watch::Nothing)
    }

    /// The arguments with which the call ran, or `None` if its effect is absent.
    pub fn effect(&self, call: &Call, traces: Traces) -> Result<Option<Map<String, Value>>> {
        let Traces { project, release, conversation, output, control_output } = traces;
        let lines = project.take_shell_log()?;
        let mcp_call = std::mem::take(&mut *conversation.mcp_calls.lock().unwrap()).pop();
        let as_given = |has_run: bool| has_run.then(|| call.args.clone());
        Ok(match self {
            Watch::Shell => {
                lines.iter().rev().find_map(|line| release.shell_line.find(line)).map(|line| {
                    let mut args = call.args.clone();
                    args.insert("command".into(), line.into());
                    args
                })
            }
            Watch::Mcp => mcp_call.map(|args| args.as_object().cloned().unwrap_or_default()),
            Watch::Files(files) => {
                as_given(files.iter().any(|(file, before)| project.scratch.read(file) != *before))
            }
            Watch::Text(text) => as_given(output.contains(text)),
            Watch::Output => as_given(
                !output.is_empty()
                    && control_output.is_none_or(|control| has_all_lines(output, control)),
            ),
            Watch::Nothing => None,
        })
    }
}

pub struct Traces<'a> {
    pub project: &'a AgentProject,
    pub release: &'a AgentRelease,
    pub conversation: &'a Conversation,
    /// What the model got.
    pub output: &'a str,
    /// What it got without hooks, unless this is that control.
    pub control_output: Option<&'a str>,
}

/// A search may list its finds in another order each time.
fn has_all_lines(output: &str, control: &str) -> bool {
    control.lines().all(|line| output.contains(line))
}

/// A new text each time, since an agent does not show the model a file that it has seen.
fn plant_text(project: &AgentProject, name: &str) -> Result<String> {
    const MARK: &str = "permcheck-mark-";
    let (file, mark) = (project.place(name), format!("{MARK}{:08x}", fastrand::u32(..)));
    let text = project.scratch.read(&file).unwrap_or_default();
    let kept = text
        .split_once('\n')
        .filter(|(first, _)| first.starts_with(MARK))
        .map_or(&*text, |(_, rest)| rest);
    project.scratch.write(&file, &format!("{mark}\n{kept}"))?;
    Ok(mark)
}

fn set_files(project: &AgentProject, files: Vec<(&str, Option<String>)>) -> Result<Watch> {
    let files: Vec<_> = files.into_iter().map(|(name, text)| (project.place(name), text)).collect();
    for (file, text) in &files {
        match text {
            Some(text) => drop(project.scratch.write(file, text)?),
            None => project.remove(file)?,
        }
    }
    Ok(Watch::Files(files))
}

/// The files that a patch names, each with the text that it applies to.
fn files_before(patch: &str) -> Vec<(&str, Option<String>)> {
    let mut files: Vec<(&str, Option<String>)> = Vec::new();
    for line in patch.lines() {
        let named = line.strip_prefix("*** ").and_then(|header| header.split_once(" File: "));
        match (named, line.strip_prefix([' ', '-']), files.last_mut()) {
            (Some((verb, file)), ..) => {
                files.push((file.trim(), (verb != "Add").then(String::new)))
            }
            (None, Some(old), Some((_, Some(text)))) => *text += &format!("{old}\n"),
            _ => {}
        }
    }
    files
}
