//! Packs scenarios into few processes, projects and messages: each of those is slow to start.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use permcheck_core::config::Policy;
use permcheck_core::machine::{Workspace, path};
use permcheck_core::tools::Call;
use permcheck_harness::case::{Layout, Scenario, Setup};
use permcheck_harness::target::Miss;

use super::binary::Binary;
use super::process_setup::ProcessSetup;
use crate::process::Isolation;

/// The host tries every rule of a session for each query, so longer lists are slower for all.
const RULES_PER_SESSION: usize = 150;

/// Scenarios that are played together in one project, with their positions in the run.
pub type Job<'a> = Vec<(usize, &'a Scenario)>;

/// The jobs for one host process.
pub struct ProcessPlan<'a> {
    pub process_setup: ProcessSetup,
    pub jobs: Vec<Job<'a>>,
    pub is_unattended: bool,
}

/// Plans the plans, longest first. A long one is split among `workers` processes.
pub fn plan<'a>(
    scenarios: impl Iterator<Item = (usize, &'a Scenario)>,
    workers: usize,
) -> Vec<ProcessPlan<'a>> {
    #[derive(PartialEq, Eq, PartialOrd, Ord)]
    enum Key<'a> {
        Rules(usize),
        Config(&'a Setup),
        Calls(&'a Setup),
        Alone(usize),
    }
    let (mut jobs, mut rules_so_far, mut session) = (BTreeMap::<_, Job>::new(), 0, 0);
    for (position, scenario) in scenarios {
        let key = match scenario {
            Scenario::Rules { rules, .. } => {
                rules_so_far += rules.len() + 1;
                if rules_so_far > RULES_PER_SESSION {
                    (rules_so_far, session) = (rules.len(), session + 1);
                }
                Key::Rules(session)
            }
            Scenario::Config { setup, .. } => Key::Config(setup),
            Scenario::Session { setup, script } if script.is_stateless() => Key::Calls(setup),
            Scenario::Session { .. } => Key::Alone(position),
        };
        jobs.entry(key).or_default().push((position, scenario));
    }

    let mut groups = IndexMap::<_, Vec<Job>>::new();
    for job in jobs.into_values() {
        let (position, first) = job[0];
        let setup = first.setup().cloned().unwrap_or_default();
        let is_unattended = matches!(first, Scenario::Session { script, .. } if script.auto);
        // The environment is set before any project exists, so it can only name the first one.
        let names_project = setup
            .env
            .values()
            .any(|value| value.contains("{project}") || value.contains("{outside}"));
        let alone = (is_unattended || names_project).then_some(position);
        groups.entry((ProcessSetup::of(&setup), is_unattended, alone)).or_default().push(job);
    }

    let mut plans = Vec::new();
    for ((process_setup, is_unattended, _), jobs) in groups {
        let processes = (jobs.len() / 30).clamp(1, workers);
        plans.extend((0..processes).map(|first| ProcessPlan {
            process_setup: process_setup.clone(),
            jobs: jobs.iter().skip(first).step_by(processes).cloned().collect(),
            is_unattended,
        }));
    }
    plans.sort_by_key(|plan| std::cmp::Reverse(plan.jobs.len()));
    plans
}

/// Refuses a scenario that would make the host run code from the case, or reach outside.
pub fn screen(scenario: &Scenario, binary: &Binary) -> Result<(), Miss> {
    let Some(setup) = scenario.setup() else { return Ok(()) };
    let layout = Layout::imaginary();
    // A case may use a fork's own names, which the model does not know.
    let machine = layout.snapshot(&binary.names.revert(setup));
    let policy = Policy::load(&Workspace::new(&machine), binary.release().profile);
    if let Some(origin) = policy.iter().flat_map(|policy| &policy.extensions).next() {
        let place = layout.unfill(&origin.to_string());
        return Err(Miss::Unsupported(format!(
            "{place} would make the host start a plugin or an MCP server"
        )));
    }
    let Scenario::Session { script, .. } = scenario else { return Ok(()) };
    if script.auto && !script.session_rules.is_empty() {
        return Err(Miss::Unsupported("`run --auto` takes no session rules".into()));
    }
    layout
        .fill(&script.steps)
        .iter()
        .try_for_each(|act| screen_call(&act.call, binary, &layout, &machine.directory))
}

/// Refuses a call, made in `directory`, that would run code or could reach outside the scratch folder.
pub fn screen_call(
    call: &Call,
    binary: &Binary,
    layout: &Layout,
    directory: &str,
) -> Result<(), Miss> {
    let escapes = match call.tool.as_str() {
        tool if Some(tool) == binary.release().code_tool => {
            return Err(Miss::Unsupported(format!(
                "`{tool}` would make the host run code from the case"
            )));
        }
        "edit" | "write" => {
            let file = call.value().unwrap_or("");
            // V2 expands a leading `~`, and V1 does not.
            let from_home = file
                .strip_prefix("~/")
                .map(|below| path::resolve(&layout.home, &format!("./{below}")));
            let mut places = from_home.into_iter().chain([path::resolve(directory, file)]);
            places.any(|place| !path::contains(path::parent(&layout.home), &place))
        }
        "apply_patch" | "patch" | "webfetch" | "websearch" => true,
        _ => false,
    };
    if escapes && binary.isolation == Isolation::None {
        return Err(Miss::Unsupported(
            "without the sandbox, this call could reach a real file or server".into(),
        ));
    }
    Ok(())
}
