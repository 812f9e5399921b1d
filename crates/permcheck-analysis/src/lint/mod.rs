//! Finds rules that do not do what they seem to.

mod bypasses;
mod code;
mod context;
mod excerpt;
mod finding;
mod misses;
mod render;
mod replaced;
mod shadowed;
mod unmatchable;

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexSet;
use permcheck_core::Profile;
use permcheck_core::config::Note;
use permcheck_core::rules::Origin;
use permcheck_harness::disk::FORMAT;
use serde::Serialize;

pub use code::CODES;
pub use finding::{Finding, Severity, Witness};

use crate::Config;
use crate::dialect::TOOLLESS_AGENTS;
use crate::engine::RuleList;
use context::Context;
use shadowed::Census;

/// In a comment, followed by codes, this silences them on its own line or the next.
const SILENCER: &str = "permcheck-ignore";

/// The loader's notes that are errors, as rules which look valid are lost.
const LOSES_RULES: [&str; 4] = ["skipped-file", "dropped-rule", "dropped-agent", "disabled-rules"];

#[derive(Clone, Debug, Serialize)]
pub struct Lint {
    pub format: u32,
    pub profile: Profile,
    /// The files and variables that were read.
    pub sources: Vec<Arc<str>>,
    /// Errors first, then in the order of the files.
    pub findings: Vec<Finding>,
    pub silenced: usize,
    /// The lines of each file, for excerpts.
    #[serde(skip)]
    lines: HashMap<Arc<str>, Vec<String>>,
}

/// Lints every layer and agent. Findings with one of the `ignored` codes are only counted.
pub fn lint(config: &Config, ignored: &[String]) -> Result<Lint, String> {
    config.ensure_wildcards()?;
    let show = |origin: &mut Origin| *origin = config.input.shown(origin);
    let mut findings = find(config);
    for finding in &mut findings {
        show(&mut finding.origin);
        finding.related.iter_mut().flat_map(|rule| &mut rule.origin).for_each(show);
    }
    let (mut sources, mut lines) = (Vec::new(), HashMap::new());
    let skipped = config.policy.notes.iter().map(|note| &note.diagnostic.origin.file);
    for source in IndexSet::<_>::from_iter(config.policy.sources.iter().chain(skipped)) {
        let name = config.input.shown(&Origin { file: source.clone(), line: 1 }).file;
        // A variable is one line that may also hold keys, so it is never quoted.
        if let Some(text) = config.text_of(source).filter(|_| source.starts_with('/')) {
            lines.insert(name.clone(), text.lines().map(str::to_owned).collect::<Vec<_>>());
        }
        sources.push(name);
    }
    let found = findings.len();
    findings.retain(|Finding { code, origin, .. }| {
        !ignored.iter().any(|ignored| ignored == code)
            && !lines.get(&origin.file).is_some_and(|lines| is_silenced(code, lines, origin.line))
    });
    findings.sort_by_cached_key(|Finding { severity, origin, .. }| {
        (*severity as u8, sources.iter().position(|file| *file == origin.file), origin.line)
    });
    let (profile, silenced) = (config.policy.profile, found - findings.len());
    Ok(Lint { format: FORMAT, profile, sources, findings, silenced, lines })
}

fn find(config: &Config) -> Vec<Finding> {
    let cx = Context::new(config);
    let working = config.working_agents();
    let toolless = TOOLLESS_AGENTS.iter().filter_map(|&name| config.policy.agents.get(name));
    let agents = working.iter().copied().chain(toolless);
    let agents =
        Vec::from_iter(agents.map(|agent| (agent, RuleList::new(agent.rules(), cx.profile))));

    // First, so that the exact answers have the whole budget.
    let mut census = Census::take(&cx, &agents);
    census.live.retain(|place| !TOOLLESS_AGENTS.contains(&&*place.agent.name));
    let live = &census.live;

    let mut findings = census.findings(&cx);
    findings.extend(replaced::findings(&cx, &agents));
    findings.extend(config.policy.notes.iter().map(from_note));
    findings.extend(live.iter().filter_map(|&place| {
        unmatchable::finding(&cx, place).or_else(|| misses::finding(&cx, place))
    }));
    findings.extend(unmatchable::without_git(&cx, live));
    findings.extend(misses::env_prompt(&cx));
    findings.extend(misses::read_only(&cx, live));
    findings.extend(bypasses::findings(&cx, &agents[..working.len()], live));
    findings
}

fn from_note(Note { code, diagnostic, .. }: &Note) -> Finding {
    Finding::at(code, &diagnostic.origin, diagnostic.message.clone())
        .error_if(LOSES_RULES.contains(code))
}

fn is_silenced(code: &str, lines: &[String], line: usize) -> bool {
    let text = |line: usize| lines.get(line.wrapping_sub(1));
    let above = text(line.wrapping_sub(1)).filter(|text| text.trim_start().starts_with(['/', '#']));
    let mut lists =
        above.into_iter().chain(text(line)).filter_map(|text| text.split_once(SILENCER));
    lists.any(|(_, list)| list.split([' ', ',', ':', '\t']).any(|word| word == code))
}

impl Lint {
    pub fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.severity == severity).count()
    }
}
