//! The rules that the host has before any config is read.

use crate::Effect::{Allow, Ask, Deny};
use crate::config::Mode;
use crate::machine::{Workspace, path};
use crate::{Deviation, Profile, Rule};

/// Built-in agents that a person cannot choose.
pub const HIDDEN: [&str; 3] = ["compaction", "title", "summary"];

/// The mode of an agent whose config names none.
pub fn mode(agent: &str) -> Mode {
    match agent {
        "general" | "explore" => Mode::Subagent,
        _ if matches!(agent, "build" | "plan") || HIDDEN.contains(&agent) => Mode::Primary,
        _ => Mode::All,
    }
}

/// Patterns for the outside folders that need no prompt. Tool output comes first.
pub fn open_folders(workspace: &Workspace, others: Vec<String>) -> Vec<String> {
    let own = [path::resolve(&workspace.data_folder(), "tool-output"), workspace.temp_folder()];
    own.into_iter().chain(others).map(|folder| format!("{folder}/*")).collect()
}

pub fn base(open_folders: &[String], profile: Profile) -> Vec<Rule> {
    let env = if profile.has(Deviation::EnvReadAsks) { Ask } else { Deny };
    let read = [("*", Allow), ("*.env", env), ("*.env.*", env), ("*.env.example", Allow)];
    [
        Rule::whole(&["*"], Allow),
        Rule::whole(&["doom_loop"], Ask),
        external(open_folders),
        Rule::whole(&["question", "plan_enter", "plan_exit"], Deny),
        read.map(|(resource, effect)| Rule::new("read", resource, effect)).into(),
    ]
    .concat()
}

/// Each built-in agent, with the rules that it adds to the base.
pub fn agents(
    workspace: &Workspace,
    open_folders: &[String],
    profile: Profile,
) -> [(&'static str, Vec<Rule>); 7] {
    let plans = path::resolve(&workspace.data_folder(), "plans");
    let plan = vec![
        Rule::new("question", "*", Allow),
        Rule::new("plan_exit", "*", Allow),
        Rule::new("task", "general", Deny),
        Rule::new("external_directory", format!("{plans}/*"), Allow),
        Rule::new("edit", "*", Deny),
        Rule::new("edit", ".opencode/plans/*.md", Allow),
        Rule::new("edit", workspace.file_resource(profile, &format!("{plans}/*.md")), Allow),
    ];
    let explores = ["grep", "glob", "list", "bash", "webfetch", "websearch", "read"];
    let explore =
        [Rule::whole(&["*"], Deny), Rule::whole(&explores, Allow), external(open_folders)];
    [
        ("build", Rule::whole(&["question", "plan_enter"], Allow)),
        ("plan", plan),
        ("general", Rule::whole(&["todowrite"], Deny)),
        ("explore", explore.concat()),
        ("compaction", Rule::whole(&["*"], Deny)),
        ("title", Rule::whole(&["*"], Deny)),
        ("summary", Rule::whole(&["*"], Deny)),
    ]
}

fn external(open_folders: &[String]) -> Vec<Rule> {
    let open = open_folders.iter().map(|folder| Rule::new("external_directory", folder, Allow));
    Rule::whole(&["external_directory"], Ask).into_iter().chain(open).collect()
}
