//! The TOML form of cases. Unknown fields are refused: a misspelt one must not weaken a case.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use permcheck_core::config::Diagnostic;
use permcheck_core::limits::RULES;
use permcheck_core::rules::Origin;
use permcheck_core::session::Reply;
use permcheck_core::tools::Call;
use permcheck_core::{Deviation, Effect, Profile, Rule};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use toml::Spanned;

use super::{Act, Case, Expectation, Expected, Hooks, Query, Scenario, Script, Setup};
use super::{AgentSetup, Backend, Contract, Each, Hosting, Sending, domain, plainly_named};
use crate::disk;

const PADDING_LIMIT: usize = 1 << 20;

/// Bytes that the repeats, padding and outputs of one file may stand for.
const EXPANSION_LIMIT: usize = 256 << 20;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default, rename = "format")]
    _format: u32,
    /// These are defaults for the cases in the file.
    #[serde(default)]
    profiles: Vec<Profile>,
    #[serde(default)]
    requirements: Vec<String>,
    contracts: Option<Vec<Contract>>,
    config: Option<String>,
    #[serde(default)]
    #[schemars(with = "Vec<WrittenCase>")]
    case: Vec<Spanned<WrittenCase>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct WrittenCase {
    id: String,
    about: Option<String>,
    requirements: Option<Vec<String>>,
    profiles: Option<Vec<Profile>>,
    contracts: Option<Vec<Contract>>,
    each: Option<Each>,
    #[serde(default)]
    plugin: Hosting,
    #[serde(default)]
    agent: AgentSetup,
    rules: Option<Vec<WrittenRules>>,
    config: Option<String>,
    #[serde(default)]
    files: BTreeMap<String, String>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    git: Option<bool>,
    #[serde(default)]
    cwd: String,
    #[serde(default)]
    mcp: BTreeMap<String, Vec<String>>,
    #[serde(default)]
    session_rules: Vec<WrittenRules>,
    #[serde(default)]
    auto: bool,
    #[schemars(with = "Vec<WrittenStep>")]
    steps: Vec<Spanned<WrittenStep>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct WrittenStep {
    query: Option<Vec<String>>,
    call: Option<String>,
    #[serde(default)]
    args: serde_json::Map<String, Value>,
    /// How many bytes `{padding}` in the query or call stands for.
    padding: Option<usize>,
    agent: Option<String>,
    #[serde(default)]
    session: String,
    #[serde(default)]
    reply: Reply,
    #[serde(default)]
    together: bool,
    via: Option<String>,
    #[serde(default)]
    hooks: Hooks,
    call_id: Option<String>,
    #[serde(default)]
    backend: Backend,
    #[serde(default)]
    send: Sending,
    expect: Expected,
    #[serde(default)]
    deviations: IndexMap<Deviation, Expected>,
}

/// `[action, resource, effect]`, or `{ repeat, rule }` with `{n}` in the rule counting from 1.
#[derive(Deserialize)]
#[serde(try_from = "Value")]
struct WrittenRules {
    repeat: Option<usize>,
    rule: (String, String, Effect),
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Repeated {
    repeat: usize,
    rule: (String, String, Effect),
}

impl TryFrom<Value> for WrittenRules {
    type Error = String;

    fn try_from(written: Value) -> Result<WrittenRules, String> {
        let rules = if written.is_object() {
            Repeated::deserialize(written)
                .map(|r| WrittenRules { repeat: Some(r.repeat), rule: r.rule })
        } else {
            Deserialize::deserialize(written).map(|rule| WrittenRules { repeat: None, rule })
        };
        rules.map_err(|error| format!("a rule is [action, resource, effect]: {error}"))
    }
}

impl JsonSchema for WrittenRules {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Rules".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "anyOf": [generator.subschema_for::<(String, String, Effect)>(), generator.subschema_for::<Repeated>()] })
    }
}

/// The JSON Schema of a file of cases.
pub fn schema() -> schemars::Schema {
    schemars::schema_for!(File)
}

pub fn parse(name: &str, text: &str) -> Result<Vec<Case>, Diagnostic> {
    let mut file: File = disk::parse_toml(name, text)?;
    let newlines: Vec<_> = text.match_indices('\n').map(|(at, _)| at).collect();
    let origin = |offset| Origin {
        file: name.into(),
        line: newlines.partition_point(|&at| at < offset) + 1,
    };
    let mut expansion = 0_usize;
    for written in &file.case {
        expansion = written.get_ref().expansions().fold(expansion, usize::saturating_add);
        if expansion > EXPANSION_LIMIT {
            let message = format!("larger than {} MiB once filled in", EXPANSION_LIMIT >> 20);
            return Err(Diagnostic::new(&origin(written.span().start), message));
        }
    }
    let cases = std::mem::take(&mut file.case).into_iter();
    cases
        .map(|written| case(origin(written.span().start), written.into_inner(), &file, origin))
        .collect()
}

fn case(
    origin: Origin,
    mut written: WrittenCase,
    file: &File,
    origin_at: impl Fn(usize) -> Origin,
) -> Result<Case, Diagnostic> {
    let contracts = written.contracts.take().or(file.contracts.clone());
    let contracts = contracts.unwrap_or(vec![Contract::Host]);
    let effects = match written.rules {
        Some(_) => domain::RULE_EFFECTS,
        None if contracts == [Contract::Host] => domain::HOST_EFFECTS,
        None => domain::GUARD_EFFECTS,
    };
    let (mut queries, mut acts, mut expectations) = (Vec::new(), Vec::new(), Vec::new());
    for step in std::mem::take(&mut written.steps) {
        let origin = origin_at(step.span().start);
        let mut step = step.into_inner();
        match step
            .pad()
            .and_then(|()| step.input())
            .map_err(|cause| Diagnostic::new(&origin, cause))?
        {
            Input::Query(query) => queries.push(query),
            Input::Act(act) => acts.push(*act),
        }
        let expectation = Expectation { documented: step.expect, deviations: step.deviations };
        expectation.check(effects).map_err(|cause| Diagnostic::new(&origin, cause))?;
        expectations.push(expectation);
    }
    let mut scenario =
        written.scenario(file, queries, acts).map_err(|cause| Diagnostic::new(&origin, cause))?;
    let profiles = written.profiles.unwrap_or_else(|| file.profiles.clone());
    if let (Scenario::Session { script, .. }, [only]) = (&mut scenario, &profiles[..]) {
        script.respell(only.dialect());
    }
    Ok(Case {
        id: written.id,
        about: written.about,
        requirements: written.requirements.unwrap_or_else(|| file.requirements.clone()),
        profiles,
        contracts,
        each: written.each,
        scenario,
        expectations,
        origin,
    })
}

enum Input {
    Query(Query),
    Act(Box<Act>),
}

impl WrittenStep {
    fn pad(&mut self) -> Result<(), String> {
        let Some(bytes) = self.padding else { return Ok(()) };
        for text in self.query.iter_mut().flatten().chain(&mut self.call) {
            if text.matches("{padding}").count().saturating_mul(bytes) > PADDING_LIMIT {
                return Err(format!("more than {PADDING_LIMIT} bytes of padding"));
            }
            *text = text.replace("{padding}", &"x".repeat(bytes.min(PADDING_LIMIT)));
        }
        Ok(())
    }

    fn input(&self) -> Result<Input, String> {
        let act = |call| Act {
            call,
            agent: self.agent.clone(),
            session: self.session.clone(),
            reply: self.reply,
            together: self.together,
            via: self.via.clone(),
            hooks: self.hooks.clone(),
            call_id: self.call_id.clone(),
            backend: self.backend.clone(),
            send: self.send.clone(),
        };
        match (self.query.as_deref(), &self.call) {
            (Some([action, resources @ ..]), None) => {
                let nothing = Call::new("", "");
                if !self.args.is_empty()
                    || (Act { agent: None, ..act(nothing.clone()) }) != Act::new(nothing)
                {
                    return Err("a query takes only `agent`, `expect` and `deviations`".into());
                }
                let (action, agent) = (action.clone(), self.agent.clone());
                Ok(Input::Query(Query { action, resources: resources.into(), agent }))
            }
            (None, Some(_)) if self.together && self.via.is_some() => {
                Err("a step cannot have both `together` and `via`".into())
            }
            (None, Some(tool)) if !tool.contains(':') && !self.args.is_empty() => {
                Ok(Input::Act(act(Call { tool: tool.clone(), args: self.args.clone() }).into()))
            }
            (None, Some(shorthand)) => {
                let mut call: Call = shorthand.parse()?;
                call.args.extend(self.args.clone());
                Ok(Input::Act(act(call).into()))
            }
            _ => Err("a step needs either `query = [action, resources…]` or `call`".into()),
        }
    }
}

impl WrittenCase {
    /// The bytes that each shorthand stands for.
    fn expansions(&self) -> impl Iterator<Item = usize> {
        let rules = self.rules.iter().flatten().chain(&self.session_rules);
        let rules = rules.map(|WrittenRules { repeat, rule: (action, resource, _) }| {
            repeat.unwrap_or(0).saturating_mul(size_of::<Rule>() + action.len() + resource.len())
        });
        let steps = self.steps.iter().map(Spanned::get_ref).flat_map(|step| {
            let texts = step.query.iter().flatten().chain(&step.call);
            let uses: usize = texts.map(|text| text.matches("{padding}").count()).sum();
            let padding = step.padding.map(|bytes| bytes.saturating_mul(uses));
            [padding, step.send.padding, step.send.output, step.backend.output]
        });
        rules.chain(steps.flatten())
    }

    fn scenario(
        &self,
        file: &File,
        queries: Vec<Query>,
        steps: Vec<Act>,
    ) -> Result<Scenario, String> {
        if self.id.is_empty() || self.id.contains(|c: char| c.is_whitespace() || "*?\\".contains(c))
        {
            return Err(format!("the id {:?} must be one word with no wildcard in it", self.id));
        }
        let script = Script {
            steps,
            session_rules: rules(&self.session_rules)?,
            auto: self.auto,
            plugin: self.plugin.clone(),
            agent: self.agent.clone(),
        };
        script.agent.check(&script.steps)?;
        match (&self.rules, queries.is_empty()) {
            (None, true) if !script.steps.is_empty() => {
                Ok(Scenario::Session { setup: self.setup(file.config.as_ref())?, script })
            }
            (_, true) if script.steps.is_empty() => Err("a case needs at least one step".into()),
            _ if script != Script::default() => {
                Err("calls, `session-rules` and `auto` cannot be mixed with queries or `rules`"
                    .into())
            }
            (None, _) => Ok(Scenario::Config { setup: self.setup(file.config.as_ref())?, queries }),
            (Some(_), _)
                if self.setup(None)? != Setup::default()
                    || queries.iter().any(|q| q.agent.is_some()) =>
            {
                Err("a case with `rules` has no config, files or agents".into())
            }
            (Some(written), _) => Ok(Scenario::Rules { rules: rules(written)?, queries }),
        }
    }

    fn setup(&self, default_config: Option<&String>) -> Result<Setup, String> {
        let mut files = self.files.clone();
        if let Some(config) = self.config.as_ref().or(default_config) {
            let replaced = files.insert("opencode.json".into(), config.clone());
            if replaced.is_some() {
                return Err("`config` already is the file opencode.json".into());
            }
        }
        let below_a_root = files.keys().map(|path| path.strip_prefix("{outside}/").unwrap_or(path));
        for path in below_a_root.chain([self.cwd.as_str()]) {
            if path.starts_with(['/', '{'])
                || path.split('/').any(|part| part == ".." || part == ".git")
            {
                return Err(format!(
                    "{path:?} must lie in the project, `~/` or `{{outside}}/`, and not in .git"
                ));
            }
        }
        let (env, cwd, mcp) = (self.env.clone(), self.cwd.clone(), self.mcp.clone());
        let files = plainly_named(files);
        Ok(Setup { files, env, without_git: self.git == Some(false), cwd, mcp })
    }
}

fn rules(written: &[WrittenRules]) -> Result<Vec<Rule>, String> {
    let mut rules = Vec::new();
    for WrittenRules { repeat, rule: (action, resource, effect) } in written {
        if repeat.unwrap_or(1) > RULES - rules.len() {
            return Err(format!("more than {RULES} rules"));
        }
        let number = |text: &str, n: usize| text.replace("{n}", &n.to_string());
        match repeat {
            None => rules.push(Rule::new(action, resource, *effect)),
            Some(count) => rules.extend(
                (1..=*count).map(|n| Rule::new(number(action, n), number(resource, n), *effect)),
            ),
        }
    }
    Ok(rules)
}
