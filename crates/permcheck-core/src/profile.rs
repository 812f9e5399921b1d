//! Profiles: each names one complete behaviour, documented or released.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::hook::HookHost;

macro_rules! deviations {
    ($($variant:ident $name:literal breaks $requirement:literal: $summary:literal,)*) => {
        /// One way in which a release departs from the documents.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        pub enum Deviation {
            $(#[doc = $summary] #[serde(rename = $name)] $variant,)*
        }

        impl Deviation {
            pub const ALL: &[Deviation] = &[$(Deviation::$variant),*];

            pub fn name(self) -> &'static str {
                match self { $(Deviation::$variant => $name,)* }
            }

            /// The id of the requirement that this deviation breaks.
            pub fn requirement(self) -> &'static str {
                match self { $(Deviation::$variant => $requirement,)* }
            }

            pub fn summary(self) -> &'static str {
                match self { $(Deviation::$variant => $summary,)* }
            }
        }
    };
}

deviations! {
    QuestionCountsUtf16 "question-counts-utf16" breaks "match.question":
        "`?` matches one UTF-16 unit, so an emoji needs two.",
    IntegerKeysFirst "integer-keys-first" breaks "order.written":
        "A key that is a plain integer moves to the front of its map.",
    MergeKeepsPosition "merge-keeps-position" breaks "order.layers":
        "A key that an earlier layer also has keeps its old position, so rules written before it can beat it.",
    OuterFolderWins "outer-folder-wins" breaks "order.layers":
        "An outer `.opencode` folder, and the one in the home directory, beat the project's own.",
    EnvReadAsks "env-read-asks" breaks "default.env":
        "Reading a `.env` file asks by default, where the documents deny it.",
    OutsidePathRelative "outside-path-relative" breaks "match.home":
        "A file outside the project is submitted as `../…`, so `~/` and absolute `read` and `edit` rules never match.",
    NoGitPathsFromRoot "no-git-paths-from-root" breaks "tool.path":
        "Outside a git repository a file is submitted relative to `/`, so rules such as `src/*` never match.",
    PatchMoveUnchecked "patch-move-unchecked" breaks "tool.edit":
        "The destination of a move in `apply_patch` is not checked against `edit`.",
    RedirectDropped "redirect-dropped" breaks "tool.shell-redirect":
        "A redirect after a list, pipeline or group is hidden from the rules: `ls && echo x > f` submits `echo x`.",
    BareRedirectUnchecked "bare-redirect-unchecked" breaks "tool.shell-redirect":
        "A redirect with no checked command, such as `> f` or `cd . > f`, runs with no check.",
    PluginToolUnchecked "plugin-tool-unchecked" breaks "tool.custom":
        "A custom tool runs with no prompt under an `ask` rule.",
    SearchChecksOwnRuleFirst "search-checks-own-rule-first" breaks "external.first":
        "`glob` and `grep` check their own rule before `external_directory`.",
    AlwaysBeatsDeny "always-beats-deny" breaks "approve.deny-holds":
        "An `always` reply also allows calls that a rule denies.",
    AlwaysOutlivesSession "always-outlives-session" breaks "approve.session":
        "An `always` reply holds for every session in that directory, until the host restarts.",
    DoomLoopOneMessage "doom-loop-one-message" breaks "doom.third-call":
        "Identical calls count as a doom loop only within one model message, so plain retries never do.",
    DoomLoopNoGate "doom-loop-no-gate" breaks "doom.gates":
        "The repeated call runs while its doom-loop prompt is still open.",
    BeforeHookFirst "before-hook-first" breaks "hook.rules-first":
        "`tool.execute.before` fires before the rules resolve, and for calls that they then deny.",
    PermissionAskDead "permission-ask-dead" breaks "hook.permission-ask":
        "The `permission.ask` hook never fires.",
    CdRedirectUnchecked "cd-redirect-unchecked" breaks "tool.shell-redirect":
        "A `cd` to a literal folder is not checked, nor is its redirect: `cd . > f` empties a file under any rules.",
    EvalIsPlain "eval-is-plain" breaks "tool.shell-opaque":
        "`eval` counts as a plain command, so a line that it runs gets past the rules that deny it.",
    MalformedLineFails "malformed-line-fails" breaks "tool.shell-opaque":
        "A malformed shell line always fails, where the documents put it to the rules as a whole.",
    HaltRunsTheCall "halt-runs-the-call" breaks "agent.halt":
        "After `\"continue\": false` the call still runs, and only then does the agent stop.",
    ExitTwoNeedsText "exit-two-needs-text" breaks "agent.exit-two-alone":
        "Status 2 stops a call only if the hook printed text: after silence, or JSON without a deny, the call runs.",
    FailureWithTextStops "failure-with-text-stops" breaks "agent.failure-runs":
        "A status above 2 stops the call if the hook printed text, as a missing command does.",
    StderrReadAsJson "stderr-read-as-json" breaks "agent.stdout-only":
        "If stdout is blank, stderr is read as the reply.",
    RewriteReplacesInput "rewrite-replaces-input" breaks "agent.rewrite-merges":
        "A rewritten input replaces all arguments, where the documents merge it with them.",
}

impl fmt::Display for Deviation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A family of config files, tools and hooks. Each has one documented profile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dialect {
    V1,
    V2,
    DenyFirst,
}

/// A documented behaviour, plus the deviations of one release.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Profile {
    name: &'static str,
    dialect: Dialect,
    deviations: u64,
    hook_host: Option<HookHost>,
}

impl Profile {
    pub const V1: Profile = Profile::new("v1", Dialect::V1);
    pub const V2: Profile = Profile::new("v2", Dialect::V2);
    pub const DENY_FIRST: Profile = Profile::new("deny-first", Dialect::DenyFirst);

    pub const OPENCODE_1_19: Profile = Profile::V1.release(
        "opencode-1.19",
        &[
            Deviation::QuestionCountsUtf16,
            Deviation::IntegerKeysFirst,
            Deviation::MergeKeepsPosition,
            Deviation::OuterFolderWins,
            Deviation::EnvReadAsks,
            Deviation::OutsidePathRelative,
            Deviation::NoGitPathsFromRoot,
            Deviation::PatchMoveUnchecked,
            Deviation::RedirectDropped,
            Deviation::BareRedirectUnchecked,
            Deviation::PluginToolUnchecked,
            Deviation::SearchChecksOwnRuleFirst,
            Deviation::AlwaysBeatsDeny,
            Deviation::AlwaysOutlivesSession,
            Deviation::DoomLoopOneMessage,
            Deviation::DoomLoopNoGate,
            Deviation::BeforeHookFirst,
            Deviation::PermissionAskDead,
        ],
    );

    pub const OPENCODE_2_2: Profile = Profile::V2.release(
        "opencode-2.2",
        &[
            Deviation::QuestionCountsUtf16,
            Deviation::IntegerKeysFirst,
            Deviation::CdRedirectUnchecked,
            Deviation::EvalIsPlain,
            Deviation::MalformedLineFails,
        ],
    );

    pub const CLAUDE_CODE: Profile = Profile::of_hooks("claude-code", HookHost::Claude);
    pub const CODEX: Profile = Profile::of_hooks("codex", HookHost::Codex);
    pub const GEMINI: Profile = Profile::of_hooks("gemini", HookHost::Gemini);
    pub const COPILOT: Profile = Profile::of_hooks("copilot", HookHost::Copilot);

    pub const CLAUDE_CODE_2_1: Profile =
        Profile::CLAUDE_CODE.release("claude-code-2.1", &[Deviation::HaltRunsTheCall]);
    pub const CODEX_0_177: Profile = Profile::CODEX.release("codex-0.177", &[]);
    pub const GEMINI_0_72: Profile = Profile::GEMINI.release(
        "gemini-0.72",
        &[
            Deviation::ExitTwoNeedsText,
            Deviation::FailureWithTextStops,
            Deviation::StderrReadAsJson,
            Deviation::RewriteReplacesInput,
        ],
    );
    pub const COPILOT_1_0: Profile = Profile::COPILOT.release("copilot-1.0", &[]);

    /// The profiles that say how an agent calls hooks. They have no permission rules.
    pub const OF_HOOKS: &[Profile] = &[
        Profile::CLAUDE_CODE,
        Profile::CLAUDE_CODE_2_1,
        Profile::CODEX,
        Profile::CODEX_0_177,
        Profile::GEMINI,
        Profile::GEMINI_0_72,
        Profile::COPILOT,
        Profile::COPILOT_1_0,
    ];

    /// The profiles of permission rules.
    pub const ALL: &[Profile] = &[
        Profile::V1,
        Profile::OPENCODE_1_19,
        Profile::V2,
        Profile::OPENCODE_2_2,
        Profile::DENY_FIRST,
    ];

    /// Those of permission rules, and those of hooks.
    pub fn every() -> impl Iterator<Item = Profile> {
        Profile::ALL.iter().chain(Profile::OF_HOOKS).copied()
    }

    const fn new(name: &'static str, dialect: Dialect) -> Profile {
        Profile { name, dialect, deviations: 0, hook_host: None }
    }

    /// Its cases spell their calls as V1 does.
    const fn of_hooks(name: &'static str, host: HookHost) -> Profile {
        Profile { hook_host: Some(host), ..Profile::new(name, Dialect::V1) }
    }

    const fn release(mut self, name: &'static str, mut deviations: &[Deviation]) -> Profile {
        self.name = name;
        while let [first, rest @ ..] = deviations {
            self = self.with(*first, true);
            deviations = rest;
        }
        self
    }

    pub fn name(self) -> &'static str {
        self.name
    }

    pub fn dialect(self) -> Dialect {
        self.dialect
    }

    /// The agent whose hooks it describes. `None` for a profile of permission rules.
    pub fn hook_host(self) -> Option<HookHost> {
        self.hook_host
    }

    pub fn is_released(self) -> bool {
        self.name != self.documented().name
    }

    /// The profile that this one deviates from, or itself.
    pub fn documented(self) -> Profile {
        match (self.hook_host, self.dialect) {
            (Some(HookHost::Claude), _) => Profile::CLAUDE_CODE,
            (Some(HookHost::Codex), _) => Profile::CODEX,
            (Some(HookHost::Gemini), _) => Profile::GEMINI,
            (Some(HookHost::Copilot), _) => Profile::COPILOT,
            (None, Dialect::V1) => Profile::V1,
            (None, Dialect::V2) => Profile::V2,
            (None, Dialect::DenyFirst) => Profile::DENY_FIRST,
        }
    }

    pub fn has(self, deviation: Deviation) -> bool {
        self.deviations & (1 << deviation as u64) != 0
    }

    pub fn deviations(self) -> impl Iterator<Item = Deviation> {
        Deviation::ALL.iter().copied().filter(move |&deviation| self.has(deviation))
    }

    /// This profile with one deviation switched on or off.
    pub const fn with(mut self, deviation: Deviation, on: bool) -> Profile {
        let bit = 1 << deviation as u64;
        self.deviations = if on { self.deviations | bit } else { self.deviations & !bit };
        self
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name)
    }
}

impl FromStr for Profile {
    type Err = String;

    fn from_str(name: &str) -> Result<Profile, String> {
        Profile::every().find(|profile| profile.name == name).ok_or_else(|| {
            let known: Vec<_> = Profile::every().map(|profile| profile.name).collect();
            format!("unknown profile {name:?}; the profiles are {}", known.join(", "))
        })
    }
}

impl Serialize for Profile {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.name.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Profile {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Profile, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

impl JsonSchema for Profile {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Profile".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "enum": Vec::from_iter(Profile::every()) })
    }
}
