//! A case is a [`Scenario`] to play, and one [`Expectation`] for each of its steps.
//!
//! ```toml
//! [[case]]
//! id = "always-keeps-a-deny"
//! requirements = ["approve.deny-holds"]
//! config = '{ "permission": { "bash": { "*": "ask", "echo no": "deny" } } }'
//! steps = [
//!   { call = "bash:echo yes", reply = "always", expect = "ask" },
//!   { call = "bash:echo no", expect = "deny", deviations.always-beats-deny = "allow" },
//! ]
//! ```
//!
//! A case with `rules` puts queries to that bare list. Any other sets up a project, and puts
//! queries to its config or makes calls in it. `docs/cases.md` describes every field.

mod agent;
mod contract;
mod domain;
mod examples;
mod expectation;
mod facts;
mod file;
mod layout;
mod matcher;
mod scenario;
mod wording;

use permcheck_core::Profile;
use permcheck_core::rules::Origin;

pub use agent::{AgentSetup, Blemish, HookReply, Mishap, Registration};
pub use contract::{Answer, Backend, Contract, FailMode, HookOrder, Hosting, Sending, Token};
pub use examples::{Each, Examples};
pub use expectation::{Expectation, Expected, Wanted};
pub use facts::{Fact, Facts, Seen};
pub use file::{parse, schema};
pub use layout::{Layout, plainly_named, rewrite_texts};
pub use matcher::{Matcher, Test};
pub(crate) use scenario::is_default;
pub use scenario::{Act, Before, Hooks, Query, Scenario, Script, Setup};

#[derive(Clone, Debug)]
pub struct Case {
    pub id: String,
    pub about: Option<String>,
    pub requirements: Vec<String>,
    /// The documented profiles that it is written for. Empty means all that its requirements hold in.
    pub profiles: Vec<Profile>,
    pub contracts: Vec<Contract>,
    pub each: Option<Each>,
    pub scenario: Scenario,
    pub expectations: Vec<Expectation>,
    pub origin: Origin,
}
