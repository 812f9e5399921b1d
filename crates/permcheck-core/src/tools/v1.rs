//! What each tool of V1 submits to the rules, in the order in which it asks.

use indexmap::IndexSet;

use super::{Call, CallError, Check, action_of, patch, shell};
use crate::config::Policy;
use crate::machine::{Workspace, path};
use crate::{Deviation, Dialect, Profile};

pub fn checks(
    call: &Call,
    workspace: &Workspace,
    policy: &Policy,
) -> Result<Vec<Check>, CallError> {
    let (tool, profile) = (call.tool.as_str(), policy.profile);
    let Some(value) = call.required_value(Dialect::V1).filter(|_| tool != "lsp").transpose()?
    else {
        return Ok(whole_tool(call, workspace, policy));
    };
    let own =
        |resources| Check { action: action_of(tool).into(), resources, always: vec!["*".into()] };
    Ok(match tool {
        "bash" => return shell_checks(value, call.text("workdir"), workspace, profile),
        "read" | "edit" | "write" => {
            let file = workspace.resolve(value);
            let own = own(vec![workspace.file_resource(profile, &file)]);
            let outside =
                outside(workspace, &file, || tool == "read" && workspace.is_folder(&file));
            outside.into_iter().chain([own]).collect()
        }
        "apply_patch" => {
            let (mut checks, mut resources) = (Vec::new(), Vec::new());
            for target in patch::targets(value)? {
                let moved_to = target.moved_to.map(|path| (path, true));
                for (path, is_destination) in [(target.path, false)].into_iter().chain(moved_to) {
                    let file = workspace.resolve(path);
                    checks.extend(outside(workspace, &file, || false));
                    if !(is_destination && profile.has(Deviation::PatchMoveUnchecked)) {
                        resources.push(workspace.file_resource(profile, &file));
                    }
                }
            }
            checks.push(own(resources));
            checks
        }
        "glob" | "grep" => {
            let start = workspace.resolve(call.text("path").unwrap_or("."));
            let outside =
                outside(workspace, &start, || tool == "glob" || workspace.is_folder(&start));
            let mut checks: Vec<_> = outside.into_iter().chain([own(vec![value.into()])]).collect();
            if profile.has(Deviation::SearchChecksOwnRuleFirst) {
                checks.reverse();
            }
            checks
        }
        "skill" => vec![Check { always: vec![value.into()], ..own(vec![value.into()]) }],
        _ => vec![own(vec![value.into()])],
    })
}

/// A tool that the rules allow or deny as a whole. An unknown name is taken for an MCP tool.
fn whole_tool(call: &Call, workspace: &Workspace, policy: &Policy) -> Vec<Check> {
    let defines = |file: &String| {
        let export = call.tool.strip_prefix(file.as_str());
        export.is_some_and(|export| export.is_empty() || export.starts_with('_'))
    };
    let never_asks = call.tool == "question"
        || policy.profile.has(Deviation::PluginToolUnchecked)
            && policy.custom_tools.iter().any(defines);
    if never_asks {
        return Vec::new();
    }
    let file = call.value().filter(|_| call.tool == "lsp").map(|file| workspace.resolve(file));
    let outside = file.and_then(|file| outside(workspace, &file, || false));
    outside.into_iter().chain([Check::whole(&call.tool)]).collect()
}

fn shell_checks(
    line: &str,
    workdir: Option<&str>,
    workspace: &Workspace,
    profile: Profile,
) -> Result<Vec<Check>, CallError> {
    let scan = shell::scan(line, profile)?;
    let workdir = workspace.resolve(workdir.unwrap_or("."));
    let mut folders = IndexSet::new();
    for argument in &scan.paths {
        let path = path::resolve(&workdir, &workspace.expand_tilde(argument));
        folders
            .extend(outside_pattern(workspace, Dialect::V1, &path, || workspace.is_folder(&path)));
    }
    folders.extend(outside_pattern(workspace, Dialect::V1, &workdir, || true));

    let outside = external_directory(folders.into_iter().collect());
    let own = Check { action: "bash".into(), resources: scan.commands, always: scan.always };
    Ok([outside, own].into_iter().filter(|check| !check.resources.is_empty()).collect())
}

fn outside(workspace: &Workspace, path: &str, is_folder: impl Fn() -> bool) -> Option<Check> {
    let pattern = outside_pattern(workspace, Dialect::V1, path, is_folder)?;
    Some(external_directory(vec![pattern.replace('\\', "/")]))
}

pub(super) fn outside_pattern(
    workspace: &Workspace,
    dialect: Dialect,
    path: &str,
    is_folder: impl Fn() -> bool,
) -> Option<String> {
    let folder = || if is_folder() { path } else { path::parent(path) };
    (!workspace.contains(dialect, path)).then(|| path::resolve(folder(), "*"))
}

fn external_directory(patterns: Vec<String>) -> Check {
    Check { action: "external_directory".into(), resources: patterns.clone(), always: patterns }
}
