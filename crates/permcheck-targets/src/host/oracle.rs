//! Puts many queries at once to the host's own evaluator: V2 has a request for that, and in V1
//! a tool of the probe asks.

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;
use permcheck_core::tools::Call;
use permcheck_core::{Effect, Rule};
use permcheck_harness::case::{Facts, Query};
use permcheck_harness::target::Miss;
use serde_json::json;

use super::caller::Steps;
use super::driver::{Failure, MODEL, Speaker};
use super::open_project::{OpenProject, ProbeMessage};
use crate::excerpt;

const TOOL: &str = "permcheck_oracle";

#[derive(Debug, thiserror::Error)]
#[error("the host did not load the tool of permcheck's plugin")]
struct NotOffered;

/// Queries to bare rule lists. Each list gets a prefix on its actions, so all fit in one session.
///
/// The host's built-in catch-all cannot be removed. So a list that has none of its own is asked
/// twice, above an allow and above a deny, to tell its own answers from those that fall through.
pub async fn ask_rules(project: &mut OpenProject, lists: &[(&[Rule], &[Query])]) -> Result<Steps> {
    let bases = |rules: &[Rule]| match rules
        .iter()
        .any(|rule| rule.action == "*" && rule.resource == "*")
    {
        true => &[Effect::Deny][..],
        false => &[Effect::Deny, Effect::Allow],
    };
    let (mut all_rules, mut all_queries) = (Vec::new(), Vec::new());
    for (number, (rules, queries)) in lists.iter().enumerate() {
        let prefixed = |base: Effect, action: &str| format!("{number}-{base}:{action}");
        for &base in bases(rules) {
            all_rules.push(Rule::new(prefixed(base, "*"), "*", base));
            all_rules.extend(
                rules.iter().map(|rule| {
                    Rule::new(prefixed(base, &rule.action), &rule.resource, rule.effect)
                }),
            );
        }
        for query in *queries {
            all_queries.extend(
                bases(rules)
                    .iter()
                    .map(|&base| Query { action: prefixed(base, &query.action), ..query.clone() }),
            );
        }
    }
    let mut effects = ask(project, None, all_rules, &all_queries).await?.into_iter();
    let per_query =
        lists.iter().flat_map(|(rules, queries)| queries.iter().map(|_| bases(rules).len()));
    let answer = |count| match effects.by_ref().take(count).collect::<Vec<_>>()[..] {
        [effect] => Ok(effect.into()),
        [first, second] if first == second => Ok(first.into()),
        _ => Err(Miss::Unsupported(
            "in the host a built-in rule matches every query, so none can go unmatched".into(),
        )),
    };
    Ok(per_query.map(answer).collect())
}

/// Queries to the rules that the project's config gives each agent.
pub async fn ask_config(project: &mut OpenProject, queries: &[Query]) -> Result<Steps> {
    let mut by_agent = IndexMap::<_, Vec<_>>::new();
    for (position, query) in project.fill(&queries.to_vec()).into_iter().enumerate() {
        by_agent.entry(query.agent.clone()).or_default().push((position, query));
    }
    let mut steps = vec![Ok(Facts::default()); queries.len()];
    for (agent, numbered) in by_agent {
        let (positions, queries): (Vec<_>, Vec<_>) = numbered.into_iter().unzip();
        let answers = match ask(project, agent.clone(), Vec::new(), &queries).await {
            Err(error) if agent.is_some() && error.is::<NotOffered>() => {
                let why = "the host lets no session give this agent the tool that asks its rules";
                vec![Err(Miss::Unsupported(why.into())); queries.len()]
            }
            effects => effects?.into_iter().map(|effect| Ok(effect.into())).collect(),
        };
        positions.into_iter().zip(answers).for_each(|(position, answer)| steps[position] = answer);
    }
    Ok(steps)
}

async fn ask(
    project: &mut OpenProject,
    agent: Option<String>,
    rules: Vec<Rule>,
    queries: &[Query],
) -> Result<Vec<Effect>> {
    let driver = project.installation.driver();
    match driver.evaluate(project.loaded_api().await?, &rules, queries).await? {
        Some(effects) => Ok(effects),
        None => ask_through_tool(project, agent, rules, queries).await,
    }
}

async fn ask_through_tool(
    project: &mut OpenProject,
    agent: Option<String>,
    mut rules: Vec<Rule>,
    queries: &[Query],
) -> Result<Vec<Effect>> {
    rules.push(Rule::new(TOOL, "*", Effect::Allow));
    let conversation = project.open_conversation(&rules).await?;
    project.cue(conversation, &Speaker { agent, model: MODEL }).await?;
    ensure!(project.offers(conversation, TOOL), NotOffered);
    project.say(conversation, vec![("oracle".into(), Call::new(TOOL, ""))]);
    let answers: Vec<String> = loop {
        ensure!(
            project.is_busy(conversation),
            "the host did not run the tool of permcheck's plugin"
        );
        let Some(ProbeMessage { kind, body, reply }) = project.next().await? else { continue };
        match kind.as_str() {
            "oracle.queries" => drop(reply.send(json!({ "queries": queries }))),
            "oracle.answers" => {
                break serde_json::from_value(body).context("the probe's answers are texts")?;
            }
            _ => {}
        }
    };
    ensure!(
        answers.len() == queries.len(),
        "{} answers for {} queries",
        answers.len(),
        queries.len()
    );
    let effect = |answer: String| match answer.as_str() {
        "resolved" => Ok(Effect::Allow),
        "prompted" => Ok(Effect::Ask),
        error if project.installation.driver().failure(None, error) == Failure::Denied => {
            Ok(Effect::Deny)
        }
        error => bail!("a query to the host {}", excerpt(error)),
    };
    answers.into_iter().map(effect).collect()
}
