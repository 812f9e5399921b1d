use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::{DOOM_LOOP, Moment, Seat};
use crate::tools::{Call, Check};
use crate::{Dialect, Effect};

/// One call on its way through the host.
#[derive(Clone, Debug)]
pub struct Attempt {
    pub call: Call,
    pub outcome: Outcome,
    pub(super) seat: Seat,
    pub(super) stages: VecDeque<Stage>,
}

/// What became of a call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outcome {
    /// Deny if a rule or a hook stopped the call, else ask if a person was asked, else allow.
    pub effect: Effect,
    /// The tool was not offered to the model.
    pub hidden: bool,
    pub ran: bool,
    pub prompts: Vec<Check>,
    pub timeline: Vec<Moment>,
}

#[derive(Clone, Debug)]
pub(super) enum Stage {
    BeforeHook,
    /// The checks are worked out only here, since a hook may have changed the arguments.
    Checks,
    Check(Check),
    /// The rules said allow or ask, and V2's hooks and policies are still to speak.
    Evaluated(Check, Effect),
    /// The rules said ask, and no prompt is shown yet.
    Undecided(Check),
    Prompt(Check),
    /// After an `always`, V2 evaluates each open prompt anew. The prompt is the next stage.
    Recheck(Check),
    Rechecked(Effect),
    Execution,
    AfterHook,
}

impl Attempt {
    /// A hook threw.
    pub fn block(&mut self) {
        self.outcome.effect = Effect::Deny;
        // The host watches for a doom loop whatever becomes of the call.
        self.stages
            .retain(|stage| matches!(stage, Stage::Check(check) if check.action == DOOM_LOOP));
    }

    /// A check ended in deny. V2's after-hook hears of that, and V1's does not.
    pub(super) fn deny(&mut self, dialect: Dialect) {
        self.block();
        self.stages.extend((dialect == Dialect::V2).then_some(Stage::AfterHook));
    }

    /// `permission.ask` or `permission.evaluate` left this status.
    pub fn set_status(&mut self, status: Effect) {
        match (status, self.stages.front_mut()) {
            (_, Some(Stage::Evaluated(_, effect) | Stage::Rechecked(effect))) => *effect = status,
            (Effect::Allow, Some(Stage::Undecided(_))) => drop(self.stages.pop_front()),
            (Effect::Deny, Some(Stage::Undecided(_))) => self.block(),
            _ => {}
        }
    }

    /// The prompt that this call waits on.
    pub fn open_prompt(&self) -> Option<&Check> {
        if let Some(Stage::Prompt(check)) = self.stages.front() { Some(check) } else { None }
    }
}
