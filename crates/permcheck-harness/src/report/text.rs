//! A report for a terminal.

use std::fmt::{self, Display, Write as _};

use anstyle::{AnsiColor, Style};
use serde_json::Value;

use super::{CaseResult, Outcome, Report, Subject, Summary};
use crate::case::{Fact, Facts};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();

/// Text that may come from a subject or a user. Characters that could steer a terminal, or reorder
/// what it shows, are spelled out.
pub struct Plain<T>(pub T);

impl<T: Display> Display for Plain<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut text = String::new();
        for c in self.0.to_string().chars() {
            if steers(c) { text.extend(c.escape_debug()) } else { text.write_char(c)? }
        }
        f.pad(&text)
    }
}

/// Whether a character could steer a terminal, reorder text, or is not allowed in XML.
pub fn steers(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

pub fn style(outcome: Outcome) -> Style {
    match outcome {
        Outcome::Pass => AnsiColor::Green.on_default().bold(),
        Outcome::Fail | Outcome::Error => AnsiColor::Red.on_default().bold(),
        Outcome::Warn | Outcome::Unsupported | Outcome::Known => {
            AnsiColor::Yellow.on_default().bold()
        }
    }
}

impl Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (kind, name) =
            (&self.identity.kind, format!("{} {}", self.identity.name, self.identity.version));
        write!(f, "{} {}, judged by {}", Plain(kind), Plain(name.trim_end()), self.profile)
    }
}

impl Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let words = self.shown().map(|(outcome, count)| {
            let style = if count > 0 { style(outcome) } else { Style::new() };
            format!("{style}{count} {}{style:#}", outcome.name())
        });
        f.write_str(&words.collect::<Vec<_>>().join(", "))
    }
}

impl Display for Facts {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let describe = |(fact, value): (&Fact, &Value)| match (fact, value) {
            (Fact::Effect, Value::String(effect)) => effect.clone(),
            _ => format!("{fact} = {value}"),
        };
        f.write_str(&self.0.iter().map(describe).collect::<Vec<_>>().join(", "))
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (position, (subject, title)) in self.subjects.iter().zip(self.titles()).enumerate() {
            writeln!(f, "{BOLD}{title}{BOLD:#}")?;
            for note in subject.notes() {
                writeln!(f, "note: {}", Plain(note))?;
            }
            for (result, title) in self.troubles(position) {
                self.write_result(f, result, &title)?;
            }
            if self.subjects.len() > 1 {
                writeln!(f, "{}\n", self.summary_of(position))?;
            }
        }
        if !self.deviations.is_empty() {
            writeln!(f, "\n{BOLD}Known deviations from the documents{BOLD:#}")?;
            for deviation in &self.deviations {
                writeln!(
                    f,
                    "  {deviation} (breaks {}): {}",
                    deviation.requirement(),
                    deviation.summary()
                )?;
            }
        }
        writeln!(f, "{}{}", if self.subjects.len() > 1 { "in all: " } else { "\n" }, self.summary)
    }
}

impl Report {
    fn write_result(
        &self,
        f: &mut fmt::Formatter,
        result: &CaseResult,
        title: &str,
    ) -> fmt::Result {
        let (style, outcome) = (style(result.outcome), result.outcome.name().to_uppercase());
        writeln!(f, "\n{style}{outcome}{style:#} {BOLD}{}{BOLD:#}", Plain(title))?;
        self.styled_account(result, BOLD, DIM).iter().try_for_each(|line| writeln!(f, "  {line}"))
    }
}
