//! What each tool of V2 submits to the rules, in the order in which it asks.

use indexmap::IndexSet;

use super::shell::v2::{self as shell, Line};
use super::v1::outside_pattern;
use super::{Call, CallError, Check, Gate, patch, v2_action};
use crate::config::{Agent, Mode, Policy};
use crate::machine::{Workspace, path};
use crate::rules::Pattern;
use crate::{Deviation, Dialect, Effect, Profile};

pub fn gate(
    call: &Call,
    agent: &Agent,
    workspace: &Workspace,
    policy: &Policy,
) -> Result<Gate, CallError> {
    let (tool, profile) = (call.tool.as_str(), policy.profile);
    let Some(value) = call.required_value(Dialect::V2).transpose()? else {
        return Ok(Gate::Checks(match tool {
            // Code Mode is only ever hidden. Each tool that the code calls has its own checks.
            "execute" => Vec::new(),
            "question" => vec![Check { always: Vec::new(), ..Check::whole(tool) }],
            _ => vec![Check::whole(tool)],
        }));
    };
    if tool == "subagent" {
        match policy.agents.get(value).map(|subagent| subagent.mode) {
            None => return Ok(Gate::Refused("no agent has that name")),
            Some(Mode::Primary) => return Ok(Gate::Refused("that agent's `mode` is primary")),
            Some(Mode::Subagent | Mode::All) => {}
        }
    }
    let resolve = |path| workspace.resolve(&workspace.expand_tilde(path));
    let own =
        |resources| Check { action: v2_action(tool).into(), resources, always: vec!["*".into()] };
    let (outside, own) = match tool {
        "shell" => {
            return shell_gate(
                value,
                &resolve(call.text("workdir").unwrap_or(".")),
                agent,
                workspace,
                profile,
            );
        }
        "read" | "edit" | "write" => {
            let file = resolve(value);
            let is_folder = || tool == "read" && workspace.is_folder(&file);
            (
                Vec::from_iter(outside(workspace, [&file], is_folder)),
                own(vec![workspace.file_resource(profile, &file)]),
            )
        }
        "patch" => {
            let targets = patch::targets(value)?;
            let files =
                targets.iter().flat_map(|target| [target.path].into_iter().chain(target.moved_to));
            let files: Vec<_> = files.map(resolve).collect();
            let resources: IndexSet<_> =
                files.iter().map(|file| workspace.file_resource(profile, file)).collect();
            let outside = files.iter().filter_map(|file| outside(workspace, [file], || false));
            (outside.collect(), own(Vec::from_iter(resources)))
        }
        "glob" | "grep" => {
            let start = resolve(call.text("path").unwrap_or("."));
            let is_folder = || tool == "glob" || workspace.is_folder(&start);
            (Vec::from_iter(outside(workspace, [&start], is_folder)), own(vec![value.into()]))
        }
        "skill" | "subagent" => {
            (Vec::new(), Check { always: vec![value.into()], ..own(vec![value.into()]) })
        }
        _ => (Vec::new(), own(vec![value.into()])),
    };
    Ok(Gate::Checks(outside.into_iter().chain([own]).collect()))
}

fn shell_gate(
    line: &str,
    workdir: &str,
    agent: &Agent,
    workspace: &Workspace,
    profile: Profile,
) -> Result<Gate, CallError> {
    let scan = match shell::scan(line, profile)? {
        Line::Scanned(scan) => scan,
        Line::Malformed if profile.has(Deviation::MalformedLineFails) => {
            return Ok(Gate::Refused("the host's scanner cannot read this line"));
        }
        Line::Malformed | Line::Dynamic => return Ok(opaque_gate(line, agent, profile)),
    };
    let targets =
        scan.paths.iter().map(|target| path::resolve(workdir, &workspace.expand_tilde(target)));
    let folders: Vec<_> = [workdir.to_owned()].into_iter().chain(targets).collect();
    let own = Check { action: "shell".into(), resources: scan.commands, always: scan.always };
    let own = (!own.resources.is_empty()).then_some(own);
    Ok(Gate::Checks(outside(workspace, &folders, || true).into_iter().chain(own).collect()))
}

/// A line whose commands are unknown could be any that a rule denies, in any folder.
fn opaque_gate(line: &str, agent: &Agent, profile: Profile) -> Gate {
    let mut denies = agent.rules().filter(|rule| rule.effect == Effect::Deny);
    if denies.any(|rule| Pattern::new(&rule.action, profile).matches("shell")) {
        return Gate::Refused(
            "the line cannot be analysed, and a `shell` rule denies some commands",
        );
    }
    let check = |action: &str, resource: &str| Check {
        action: action.into(),
        resources: vec![resource.into()],
        always: Vec::new(),
    };
    Gate::Checks(vec![check("external_directory", "*"), check("shell", line)])
}

/// One check for those of `paths` that lie outside. `always` approves the whole repository around each.
fn outside<'p>(
    workspace: &Workspace,
    paths: impl IntoIterator<Item = &'p String>,
    is_folder: impl Fn() -> bool,
) -> Option<Check> {
    let patterns: IndexSet<_> = paths
        .into_iter()
        .filter_map(|path| outside_pattern(workspace, Dialect::V2, path, &is_folder))
        .collect();
    patterns.first()?;
    let approved = |pattern: &String| {
        let root = workspace.repository_around(path::parent(pattern));
        root.map_or_else(|| pattern.clone(), |root| path::resolve(root, "*"))
    };
    let always = patterns.iter().map(approved).collect();
    Some(Check { action: "external_directory".into(), resources: Vec::from_iter(patterns), always })
}
