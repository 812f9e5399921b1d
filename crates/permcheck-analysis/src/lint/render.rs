//! Findings as text, Markdown and SARIF.

use std::fmt::{self, Display};

use annotate_snippets::{AnnotationKind, Group, Level, Renderer};
use indexmap::{IndexMap, IndexSet};
use permcheck_harness::report::text::{BOLD, DIM, Plain};
use permcheck_harness::report::{markdown, sarif};

use super::excerpt::{Mark, excerpt};
use super::{Finding, Lint, Severity, code};

/// How many findings with one cause are quoted. The others are given by their lines.
const QUOTED: usize = 4;

impl Lint {
    /// Findings that have one cause: the same code and file, and the same rule that wins.
    /// Redundant rules do no harm, so they all count as one cause.
    fn groups(&self) -> impl Iterator<Item = Vec<&Finding>> {
        let mut groups = IndexMap::<_, Vec<_>>::new();
        for finding in &self.findings {
            let Finding { code, severity, origin, related, pattern, message, .. } = finding;
            let subject = pattern.is_none().then_some(message);
            let winners = (!finding.is_redundant).then_some(related);
            groups
                .entry((code, *severity as u8, &origin.file, winners, subject))
                .or_default()
                .push(finding);
        }
        groups.into_values()
    }

    fn quote(&self, group: &[&Finding]) -> Group<'static> {
        let first = group[0];
        let own = group.iter().take(QUOTED).enumerate().map(|(number, finding)| Mark {
            origin: &finding.origin,
            pattern: finding.pattern.as_deref(),
            kind: if number == 0 { AnnotationKind::Primary } else { AnnotationKind::Context },
            label: (number > 0).then_some("likewise"),
        });
        let winners = first.related.iter().filter_map(|rule| {
            let (pattern, kind) = (Some(rule.resource.as_str()), AnnotationKind::Context);
            Some(Mark { origin: rule.origin.as_ref()?, pattern, kind, label: Some("this wins") })
        });
        let mut by_file = IndexMap::<_, Vec<_>>::new();
        own.chain(winners)
            .for_each(|mark| by_file.entry(&mark.origin.file).or_default().push(mark));
        let excerpts = by_file.iter().map(|(&file, marks)| excerpt(marks, self.lines.get(file)));

        let remarks = [
            first.witness.as_ref().map(|witness| (Level::NOTE, witness.to_string())),
            likewise(&group[QUOTED.min(group.len())..]).map(|lines| (Level::NOTE, lines)),
            first.help.clone().map(|help| (Level::HELP, help)),
        ];
        let remarks = remarks
            .into_iter()
            .flatten()
            .map(|(level, text)| level.message(Plain(text).to_string()));
        let level = [Level::ERROR, Level::WARNING, Level::NOTE][first.severity as usize].clone();
        let title = level.primary_title(Plain(&first.message).to_string()).id(first.code);
        title.elements(excerpts).elements(remarks)
    }

    fn summary(&self) -> String {
        let count = |count: usize, noun: &str| {
            format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
        };
        let levels = [Severity::Error, Severity::Warning, Severity::Note];
        let mut parts = Vec::from(levels.map(|level| count(self.count(level), name(level))));
        parts.extend((self.silenced > 0).then(|| format!("{} silenced", self.silenced)));
        format!("{} in {}", parts.join(", "), count(self.sources.len(), "source"))
    }

    pub fn markdown(&self) -> String {
        let mut text =
            format!("### permcheck lint\n\n{}, under `{}`.\n", self.summary(), self.profile);
        if !self.findings.is_empty() {
            text.push_str("\n| | Where | Finding |\n|---|---|---|\n");
        }
        for group in self.groups() {
            let Finding { code, severity, origin, .. } = group[0];
            let lines = group[0].account().into_iter().chain(likewise(&group[1..]));
            let account =
                Vec::from_iter(lines.map(|line| markdown::prose_cell(&line))).join("<br>");
            text += &format!(
                "| {} `{code}` | {} | {account} |\n",
                name(*severity),
                markdown::code_cell(origin)
            );
        }
        text
    }

    pub fn sarif(&self) -> serde_json::Value {
        let codes: IndexSet<_> = self.findings.iter().map(|finding| finding.code).collect();
        let results = self.findings.iter().map(|finding| sarif::Finding {
            rule: finding.code.into(),
            level: finding.severity,
            message: finding.account().join("\n"),
            file: finding.origin.file.to_string(),
            line: finding.origin.line,
        });
        let rules = codes.into_iter().map(|code| (code, code::meaning(code).unwrap_or(code)));
        sarif::log(rules, results.map(|result| result.to_json()))
    }
}

impl Finding {
    fn account(&self) -> Vec<String> {
        let witness = self.witness.as_ref().map(|witness| format!("Witness: {witness}"));
        let help = self.help.as_ref().map(|help| format!("Help: {help}"));
        [self.message.clone()].into_iter().chain(witness).chain(help).collect()
    }
}

fn name(severity: Severity) -> &'static str {
    ["error", "warning", "note"][severity as usize]
}

fn likewise(findings: &[&Finding]) -> Option<String> {
    let lines: IndexSet<_> =
        findings.iter().map(|finding| finding.origin.line.to_string()).collect();
    let noun = if lines.len() == 1 { "line" } else { "lines" };
    (!lines.is_empty()).then(|| format!("likewise on {noun} {}", Vec::from_iter(lines).join(", ")))
}

impl Display for Lint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for group in self.groups() {
            writeln!(f, "{}\n", Renderer::styled().render(&[self.quote(&group)]))?;
        }
        writeln!(f, "{BOLD}{}{BOLD:#}  {DIM}(profile {}){DIM:#}", self.summary(), self.profile)
    }
}
