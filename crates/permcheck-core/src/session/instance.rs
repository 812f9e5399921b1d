use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use super::attempt::Stage;
use super::{Attempt, DOOM_LOOP, Moment, Outcome, Reply, STAND_IN, Wait};
use crate::config::{Agent, Policy};
use crate::machine::Workspace;
use crate::rules::Pattern;
use crate::tools::{self, Call, CallError, Check, Gate};
use crate::{Deviation, Dialect, Effect, Rule};

/// This many identical calls in a row are a doom loop.
const REPEATS: usize = 3;

/// A host that has one project open.
pub struct Instance<'a> {
    workspace: &'a Workspace<'a>,
    policy: &'a Policy,
    approvals: Vec<Approval>,
    /// By session: the last call, and how often in a row it was made.
    streaks: HashMap<String, (String, usize)>,
}

/// An agent in a session.
#[derive(Clone, Debug)]
pub struct Seat {
    session: String,
    session_rules: Vec<Rule>,
    /// The agent by itself.
    alone: Arc<Agent>,
    /// The agent with the session's rules.
    in_session: Arc<Agent>,
}

struct Approval {
    session: String,
    action: Pattern,
    resource: Pattern,
}

impl<'a> Instance<'a> {
    pub fn new(workspace: &'a Workspace, policy: &'a Policy) -> Instance<'a> {
        Instance { workspace, policy, approvals: Vec::new(), streaks: HashMap::new() }
    }

    pub fn seat(
        &self,
        session: &str,
        agent: Option<&str>,
        rules: &[Rule],
    ) -> Result<Seat, CallError> {
        let agent = self.policy.agent(agent).map_err(CallError)?;
        let (alone, in_session) = (Arc::new(agent.clone()), Arc::new(agent.in_session(rules)));
        Ok(Seat { session: session.into(), session_rules: rules.into(), alone, in_session })
    }

    /// The seat of a subagent that `parent` starts.
    pub fn subagent_seat(
        &self,
        parent: &Seat,
        session: &str,
        agent: &str,
    ) -> Result<Seat, CallError> {
        let own = self.policy.agent(Some(agent)).map_err(CallError)?;
        let rules = self.policy.subagent_rules(own, &parent.session_rules);
        let mut seat = self.seat(session, Some(agent), &rules)?;
        Arc::make_mut(&mut seat.in_session).depth = parent.in_session.depth + 1;
        Ok(seat)
    }

    /// Starts a call. `same_message` says that the model sent it along with the one before.
    pub fn begin(&mut self, seat: &Seat, call: Call, same_message: bool) -> Attempt {
        let is_removed = tools::removing_statement(&call, self.policy).is_some();
        let hidden = is_removed && call.tool != "skill"
            || tools::is_absent(&call.tool, self.dialect())
            || seat.in_session.hiding_rule(&call.tool).is_some();
        let mut stages =
            VecDeque::from([Stage::Checks, Stage::BeforeHook, Stage::Execution, Stage::AfterHook]);
        match self.dialect() {
            Dialect::V1 if !self.has(Deviation::BeforeHookFirst) => {}
            Dialect::V1 | Dialect::V2 => stages.swap(0, 1),
            Dialect::DenyFirst => stages = [Stage::Checks, Stage::Execution].into(),
        }
        if self.dialect() == Dialect::V1
            && let Some(check) = self.doom_loop(seat, &call, hidden, same_message)
        {
            let position = if self.has(Deviation::DoomLoopNoGate) { stages.len() } else { 0 };
            stages.insert(position, Stage::Check(check));
        }
        let outcome = Outcome {
            effect: Effect::Allow,
            hidden,
            ran: false,
            prompts: vec![],
            timeline: vec![],
        };
        let mut attempt = Attempt { call, outcome, seat: seat.clone(), stages };
        if hidden || is_removed {
            attempt.block();
            attempt.stages.extend((self.dialect() == Dialect::V2).then_some(Stage::BeforeHook));
        }
        attempt
    }

    /// Moves a call on to the next thing that it waits for. `None` means that it is over.
    pub fn advance(&self, attempt: &mut Attempt) -> Result<Option<Wait>, CallError> {
        loop {
            if let Some(check) = attempt.open_prompt() {
                return Ok(Some(Wait::Prompt(check.clone())));
            }
            let Some(stage) = attempt.stages.pop_front() else { return Ok(None) };
            let Attempt { call, outcome, seat, stages } = attempt;
            let (moment, wait) = match stage {
                Stage::Checks => {
                    match tools::gate(call, &seat.in_session, self.workspace, self.policy)? {
                        Gate::Checks(checks) => checks
                            .into_iter()
                            .rev()
                            .for_each(|check| stages.push_front(Stage::Check(check))),
                        Gate::Refused(_) => attempt.deny(self.dialect()),
                    }
                    continue;
                }
                Stage::Check(check) => match self.decide(seat, &check) {
                    Effect::Deny => {
                        attempt.deny(self.dialect());
                        continue;
                    }
                    effect if self.dialect() == Dialect::V2 => {
                        stages.push_front(Stage::Evaluated(check.clone(), effect));
                        (Some(Moment::EvaluateHook), Wait::EvaluateHook(check, effect))
                    }
                    Effect::Allow => continue,
                    Effect::Ask => {
                        stages.push_front(Stage::Undecided(check.clone()));
                        if self.dialect() != Dialect::V1 || self.has(Deviation::PermissionAskDead) {
                            continue;
                        }
                        (Some(Moment::AskHook), Wait::AskHook(check))
                    }
                },
                Stage::Evaluated(check, effect) => {
                    if effect == Effect::Deny
                        || self.policy.vetoes.deny(&check.action, &check.resources)
                    {
                        attempt.deny(self.dialect());
                    } else if effect == Effect::Ask {
                        stages.push_front(Stage::Undecided(check));
                    }
                    continue;
                }
                Stage::Recheck(check) => {
                    let effect = self.decide(seat, &check);
                    stages.push_front(Stage::Rechecked(effect));
                    (Some(Moment::EvaluateHook), Wait::EvaluateHook(check, effect))
                }
                Stage::Rechecked(effect) => {
                    stages.pop_front_if(|_| effect == Effect::Allow);
                    continue;
                }
                Stage::Undecided(check) | Stage::Prompt(check) => {
                    outcome.effect = outcome.effect.max(Effect::Ask);
                    outcome.prompts.push(check.clone());
                    stages.push_front(Stage::Prompt(check.clone()));
                    (Some(Moment::Prompt), Wait::Prompt(check))
                }
                Stage::BeforeHook => (Some(Moment::BeforeHook), Wait::BeforeHook),
                Stage::Execution => {
                    outcome.ran = true;
                    (None, Wait::Execution)
                }
                Stage::AfterHook => (Some(Moment::AfterHook), Wait::AfterHook),
            };
            outcome.timeline.extend(moment);
            return Ok(Some(wait));
        }
    }

    /// Answers the open prompt of `attempts[answered]`, which can settle the others' prompts too.
    pub fn reply(&mut self, attempts: &mut [Attempt], answered: usize, reply: Reply) {
        let Some(check) = attempts[answered].open_prompt().cloned() else { return };
        let session = attempts[answered].seat.session.clone();
        if reply == Reply::Always {
            self.approve(&session, &check);
        }
        for (position, attempt) in attempts.iter_mut().enumerate() {
            let Some(open) = attempt.open_prompt() else { continue };
            let is_near = attempt.seat.session == session;
            let saves = reply == Reply::Always && !check.always.is_empty();
            let is_covered = |resource: &String| self.is_approved(&session, &open.action, resource);
            match self.dialect() {
                _ if reply == Reply::Reject && is_near => attempt.stages.clear(),
                _ if position == answered => drop(attempt.stages.pop_front()),
                Dialect::V1 if saves && is_near && open.resources.iter().all(is_covered) => {
                    attempt.stages.pop_front();
                }
                Dialect::V2 if saves => attempt.stages.push_front(Stage::Recheck(open.clone())),
                _ => {}
            }
        }
    }

    /// Saves what an `always` reply to the prompt for `check` approves.
    pub fn approve(&mut self, session: &str, check: &Check) {
        let pattern = |text| Pattern::new(text, self.policy.profile);
        self.approvals.extend(check.always.iter().map(|resource| Approval {
            session: session.into(),
            action: pattern(&check.action),
            resource: pattern(resource),
        }));
    }

    /// Whether a saved approval allows a resource to which the rules give `effect`.
    pub fn lifts(&self, session: &str, action: &str, resource: &str, effect: Effect) -> bool {
        let can_lift = match effect {
            Effect::Allow => false,
            Effect::Ask => true,
            Effect::Deny => self.has(Deviation::AlwaysBeatsDeny),
        };
        can_lift && self.is_approved(session, action, resource)
    }

    fn dialect(&self) -> Dialect {
        self.policy.profile.dialect()
    }

    fn has(&self, deviation: Deviation) -> bool {
        self.policy.profile.has(deviation)
    }

    /// Counts a call toward its session's streak. Returns the check that it needs, if it repeats.
    fn doom_loop(
        &mut self,
        seat: &Seat,
        call: &Call,
        hidden: bool,
        same_message: bool,
    ) -> Option<Check> {
        let (tool, text) = if hidden && seat.in_session.hiding_rule(STAND_IN).is_none() {
            (STAND_IN, call.tool.clone())
        } else {
            // The host compares serialised arguments, so their order counts.
            (call.tool.as_str(), serde_json::to_string(call).expect("a call is JSON"))
        };
        let continues = same_message || !(hidden || self.has(Deviation::DoomLoopOneMessage));
        let (last, count) = self.streaks.entry(seat.session.clone()).or_default();
        *count = if continues && *last == text { *count + 1 } else { 1 };
        *last = text;
        (*count >= REPEATS).then(|| Check {
            action: DOOM_LOOP.into(),
            resources: vec![tool.into()],
            always: vec![tool.into()],
        })
    }

    fn decide(&self, seat: &Seat, check: &Check) -> Effect {
        let agent = if check.action == DOOM_LOOP { &seat.alone } else { &seat.in_session };
        let rules = agent.ruleset();
        let effects = check.resources.iter().map(|resource| {
            let effect = rules.decide(&check.action, &[resource]);
            if self.lifts(&seat.session, &check.action, resource, effect) {
                Effect::Allow
            } else {
                effect
            }
        });
        effects.max().unwrap_or(Effect::Allow)
    }

    fn is_approved(&self, session: &str, action: &str, resource: &str) -> bool {
        self.approvals.iter().any(|approval| {
            (approval.session == session
                || self.dialect() == Dialect::V2
                || self.has(Deviation::AlwaysOutlivesSession))
                && approval.action.matches(action)
                && approval.resource.matches(resource)
        })
    }
}
