//! Findings for a terminal: the worst in full, and the others as briefly as it takes to fit.

use std::fmt::{self, Display};

use annotate_snippets::{AnnotationKind, Group, Level, Renderer};
use indexmap::IndexMap;
use permcheck_core::Rule;
use permcheck_harness::report::text::{BOLD, DIM, Plain};

use super::excerpt::{Mark, excerpt};
use super::render::{self, count};
use super::{Finding, Lint, Severity, overview};

/// The most lines that are printed by default, which leaves two of 80 for notes on the release.
const LINES: usize = 78;

/// The most rows of the table among them.
const ROWS: usize = 6;

/// How many findings with one cause are quoted. The others are given by their places.
const QUOTED: usize = 3;

/// How many further places, and how many agents, are named by default.
const NAMED: usize = 10;

/// The widest that the names in a row of the table get by default.
const NAMES_WIDTH: usize = 24;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Length {
    Screen,
    All,
}

pub struct Text<'l> {
    lint: &'l Lint,
    length: Length,
}

impl Lint {
    pub fn text(&self, length: Length) -> Text<'_> {
        Text { lint: self, length }
    }
}

impl Text<'_> {
    fn at_most(&self, by_default: usize) -> usize {
        if self.length == Length::All { usize::MAX } else { by_default }
    }

    fn full(&self, group: &[&Finding]) -> String {
        format!("{}\n\n", Renderer::styled().render(&[self.quote(group)]))
    }

    fn quote(&self, group: &[&Finding]) -> Group<'static> {
        let first = group[0];
        let is_near = |finding: &&&Finding| finding.origin.file == first.origin.file;
        let quoted = group.iter().take(QUOTED).take_while(is_near).count();
        let own = group[..quoted].iter().enumerate().map(|(number, finding)| Mark {
            origin: &finding.origin,
            pattern: finding.pattern.as_deref(),
            kind: if number == 0 { AnnotationKind::Primary } else { AnnotationKind::Context },
            label: (number > 0).then_some("likewise"),
        });
        let winners = first.related.iter().filter_map(|rule| mark(rule, "this wins"));
        let losers = first.overridden.iter().filter_map(|rule| mark(rule, "this is overridden"));
        let mut by_file = IndexMap::<_, Vec<_>>::new();
        for mark in own.chain(winners).chain(losers) {
            by_file.entry(&mark.origin.file).or_default().push(mark);
        }
        let excerpts =
            by_file.iter().map(|(&file, marks)| excerpt(marks, self.lint.lines.get(file)));

        let named = self.at_most(NAMED);
        let remarks = [
            (Level::NOTE, first.witness.as_ref().map(ToString::to_string)),
            (Level::NOTE, render::likewise(first, &group[quoted..], named)),
            (Level::NOTE, render::agents(group, named)),
            (Level::HELP, first.help.clone()),
        ];
        let remarks = remarks
            .into_iter()
            .filter_map(|(level, text)| Some(level.message(Plain(text?).to_string())));
        let level = match first.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
            Severity::Note => Level::NOTE,
        };
        let title = level.primary_title(Plain(&first.message).to_string()).id(first.code);
        title.elements(excerpts).elements(remarks)
    }

    /// One line, and for a note a second with its call.
    fn brief(&self, group: &[&Finding]) -> String {
        let Finding { code, severity, origin, message, witness, .. } = group[0];
        let others = match group.len() - 1 {
            0 => String::new(),
            others => format!(", and {others} more"),
        };
        let head = format!("{BOLD}{}[{code}]{BOLD:#}", render::name(*severity));
        let line = format!("{head}: {}  {DIM}{}{others}{DIM:#}\n", Plain(message), Plain(origin));
        match witness.as_ref().filter(|_| code.starts_with("bypass-")) {
            Some(witness) => format!("{line}  {}\n", Plain(witness)),
            None => line,
        }
    }

    /// Every group, or as much of them as fits in `room` lines.
    fn findings(&self, room: usize) -> String {
        let groups = self.lint.groups();
        if self.length == Length::All {
            return groups.iter().map(|group| self.full(group)).collect();
        }
        let height = |text: &String| text.lines().count();
        let mut parts: Vec<_> = groups.iter().map(|group| self.brief(group)).collect();
        // Two lines are kept for the count of what is left out, and a gap.
        let mut spare = room.saturating_sub(2 + parts.iter().map(height).sum::<usize>());
        let mut shortened = groups.len();
        for (position, group) in groups.iter().enumerate() {
            let full = self.full(group);
            let growth = height(&full) - height(&parts[position]);
            if group[0].severity == Severity::Note || growth > spare && position > 0 {
                break;
            }
            (parts[position], spare, shortened) =
                (full, spare.saturating_sub(growth), shortened - 1);
        }
        let mut lines = 0;
        let fits = |part: &&String| {
            lines += height(part);
            lines + 2 <= room
        };
        let shown = parts.iter().take_while(fits).count();
        let mut text = parts[..shown].concat();
        match groups.len() - shown {
            0 if shortened == 0 => {}
            0 => text += &format!("{DIM}`--all` shows each in full.{DIM:#}\n\n"),
            hidden => {
                text += &format!("{DIM}`--all` shows {hidden} more, and each in full.{DIM:#}\n\n")
            }
        }
        text
    }

    fn table(&self) -> String {
        let rows = &self.lint.agents;
        let (shown, hidden) = rows.split_at(rows.len().min(self.at_most(ROWS)));
        let cells = overview::cells(shown, |agents| Plain(self.names(agents)).to_string());
        let Some(heads) = cells.first() else { return String::new() };
        let width =
            |column: usize| cells.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        let widths: Vec<_> = (0..heads.len()).map(width).collect();
        let mut text = format!("{BOLD}Risky and everyday calls that run with no prompt{BOLD:#}\n");
        for row in &cells {
            text += &format!("{:1$}", row[0], widths[0]);
            for (cell, width) in row.iter().zip(&widths).skip(1) {
                text += &format!("  {cell:>width$}");
            }
            text.push('\n');
        }
        let others = hidden.iter().map(|row| row.agents.len()).sum();
        if others > 0 {
            text += &format!("{DIM}`--all` shows {}.{DIM:#}\n", count(others, "further agent"));
        }
        text + "\n"
    }

    fn names(&self, agents: &[String]) -> String {
        let fits = |&named: &usize| agents[..named].join(", ").len() <= self.at_most(NAMES_WIDTH);
        let named = (1..=agents.len()).take_while(fits).last().unwrap_or(1);
        match agents.len() - named {
            0 => agents.join(", "),
            others => format!("{} +{others}", agents[..named].join(", ")),
        }
    }
}

fn mark<'r>(rule: &'r Rule, label: &'static str) -> Option<Mark<'r>> {
    let (pattern, kind) = (Some(rule.resource.as_str()), AnnotationKind::Context);
    Some(Mark { origin: rule.origin.as_ref()?, pattern, kind, label: Some(label) })
}

impl Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (summary, profile) = (self.lint.summary(), self.lint.profile);
        let end =
            format!("{}{BOLD}{summary}{BOLD:#}  {DIM}(profile {profile}){DIM:#}\n", self.table());
        write!(f, "{}{end}", self.findings(LINES.saturating_sub(end.lines().count())))
    }
}
