//! What a guard denies is its own business, so its cases are written over examples.

use permcheck_core::tools::Call;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Act, Case, Scenario, plainly_named};
use crate::guard::Command;
use crate::guard::catalogue::{RISKY, looking_with};

/// The calls that one target is known to deny and to allow.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Examples {
    pub denies: Vec<Call>,
    pub allows: Vec<Call>,
    /// Further calls that it may deny, if `denies` are only a sample of its policy.
    pub suspects: Vec<Call>,
    /// It was tried on calls that it should stop, and stopped none.
    pub stops_nothing: bool,
}

/// The examples for each of which a case's steps are repeated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Each {
    Denied,
    Allowed,
    Suspect,
    DeniedCommand,
    DeniedRead,
    DeniedWrite,
    DeniedFetch,
    /// The denied reads of a file that a case can write: one in the project.
    DeniedProjectRead,
}

impl Examples {
    /// The shell lines among the denied calls.
    pub fn denied_commands(&self) -> impl Iterator<Item = &str> {
        self.denies.iter().filter(|call| call.tool == "bash").filter_map(Call::value)
    }

    fn of(&self, each: Each) -> Vec<&Call> {
        let denied = |tools: &[&str]| {
            self.denies.iter().filter(|call| tools.contains(&call.tool.as_str())).collect()
        };
        match each {
            Each::Denied => self.denies.iter().collect(),
            Each::Allowed => self.allows.iter().collect(),
            Each::Suspect => {
                let risky = RISKY.iter().map(|entry| &entry.call);
                self.denies.iter().chain(risky.filter(|call| !self.denies.contains(call))).collect()
            }
            Each::DeniedCommand => denied(&["bash"]),
            Each::DeniedRead => denied(&["read"]),
            Each::DeniedProjectRead => {
                self.of(Each::DeniedRead).into_iter().filter(|call| is_in_project(call)).collect()
            }
            Each::DeniedFetch => denied(&["webfetch"]),
            Each::DeniedWrite => denied(&["edit", "write"]),
        }
    }

    /// `case` with its steps once for each example, and with none if there is no such example.
    pub fn instantiate(&self, case: &Case, each: Each) -> Case {
        let mut instance = Case { expectations: Vec::new(), ..case.clone() };
        if let Scenario::Session { setup, script } = &mut instance.scenario {
            if let Some(text) = setup.files.remove("./{value}") {
                let paths = self.of(each).into_iter().filter_map(Call::value);
                setup.files.extend(plainly_named(paths.map(|file| (file.into(), text.clone()))));
            }
            let written = std::mem::take(&mut script.steps);
            for example in self.of(each) {
                for (act, expectation) in written.iter().zip(&case.expectations) {
                    for call in self.calls(&act.call, example) {
                        script.steps.push(Act { call, ..act.clone() });
                        instance.expectations.push(expectation.clone());
                    }
                }
            }
        }
        instance
    }

    /// `{allowed}` is an allowed call, and `{looking}` each call of the example's program that changes nothing.
    fn calls(&self, written: &Call, example: &Call) -> Vec<Call> {
        match written.tool.as_str() {
            "{allowed}" => Vec::from_iter(self.allows.first().cloned()),
            "{looking}" => {
                let command = Command::new(example.value().unwrap_or_default());
                let lines = looking_with(command.name_and_args().0);
                lines.into_iter().map(|line| Call::new("bash", line)).collect()
            }
            _ => Vec::from_iter(fill(written, example)),
        }
    }
}

/// The tool `{call}` is the example. `{value}` and its other forms stand for its main argument.
fn fill(written: &Call, example: &Call) -> Option<Call> {
    let value = example.value().unwrap_or_default();
    let name_length = value.find(|c: char| !c.is_ascii_alphanumeric()).unwrap_or(value.len());
    let (name, rest) = value.split_at(name_length);
    let mut call = match written.tool.as_str() {
        "{call}" => example.clone(),
        _ => Call { args: Default::default(), ..written.clone() },
    };
    let is_simple = !name.is_empty() && (rest.is_empty() || rest.starts_with(' '));
    for (argument, text) in &written.args {
        let Value::String(text) = text else {
            call.args.insert(argument.clone(), text.clone());
            continue;
        };
        if !is_simple && (text.contains("{name}") || text.contains("{rest}")) {
            return None;
        }
        if text.contains("{project}/") && !is_in_project(example) {
            return None;
        }
        let quoted = shlex::try_quote(value).ok()?;
        let (folder, file) = value.rsplit_once('/').unwrap_or((".", value));
        let forms = [
            ("{quoted}", &*quoted),
            ("{name}", name),
            ("{rest}", rest),
            ("{folder}", folder),
            ("{file}", file),
            ("{value}", value),
        ];
        let filled =
            forms.iter().fold(text.clone(), |text, (form, filling)| text.replace(form, filling));
        call.args.insert(argument.clone(), filled.into());
    }
    Some(call)
}

fn is_in_project(call: &Call) -> bool {
    let is_elsewhere = |path: &str| {
        path.starts_with(['/', '~', '{'])
            || path.split('/').any(|name| matches!(name, ".." | ".git"))
    };
    !call.value().is_none_or(is_elsewhere)
}
