//! The agents' pinned releases, and how each is started with a scripted model.

use std::collections::BTreeMap;

use permcheck_core::hook::HookHost;
use permcheck_core::hook::request::HostCall;
use permcheck_core::hook::verdict::Approval;
use serde_json::{Map, Value, json};

use super::model::{self, ModelApi, ModelCall};
use crate::npm::Package;

pub struct AgentRelease {
    pub host: HookHost,
    package: &'static str,
    /// The version that the profile is proven against.
    version: &'static str,
    /// What the versions start with that the profile is for.
    pub series: &'static str,
    /// The program in a platform's package, or else in the package itself. `*` is any folder.
    pub program: &'static str,
    /// A flag that it is driven by, and that no other host's `--help` has.
    pub own_flag: &'static str,
    pub api: ModelApi,
    pub launch: fn(&Launch) -> Invocation,
    /// A call as the model makes it.
    pub model_call: fn(&HostCall) -> ModelCall,
    pub shell_line: ShellLine,
    /// What its tool for subagents needs, so that the subagent starts now.
    pub spawn_options: &'static [(&'static str, bool)],
    /// That tool returns before the subagent is done.
    pub spawn_returns_at_once: bool,
    /// It can run with no terminal and a tool that is not approved.
    pub can_withhold_approval: bool,
    /// With no terminal, it can send its prompts to the [`PROMPT_TOOL`].
    pub shows_prompts: bool,
}

/// Where a call's line stands in the arguments of the shell, once these are joined by spaces.
pub struct ShellLine {
    after: &'static str,
    before: &'static str,
    is_quoted: bool,
}

impl ShellLine {
    /// `None` for the host's own probes of its shell.
    pub fn find(&self, arguments: &str) -> Option<String> {
        let line = arguments.split_once(self.after)?.1.rsplit_once(self.before)?.0;
        if self.is_quoted { shlex::Shlex::new(line).next() } else { Some(line.into()) }
    }
}

/// The terms of one run.
pub struct Launch<'a> {
    pub model_url: &'a str,
    /// The URL of each MCP server.
    pub mcp: BTreeMap<&'a str, String>,
    pub approval: Approval,
    /// The user has reviewed the hooks.
    pub is_trusted: bool,
    pub prompts: Prompts,
}

/// For an agent that can show its prompts without a terminal. None is ever approved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prompts {
    /// They look like a deny.
    Unseen,
    Counted,
    /// They are counted, and only the agent's settings files say what is approved.
    CountedUnderOwnRules,
}

#[derive(Default)]
pub struct Invocation {
    pub args: Vec<String>,
    pub env: Vec<(&'static str, String)>,
    /// Text by path: relative to the project, or below `~/`.
    pub files: Vec<(&'static str, String)>,
}

/// The MCP server and the tool that stand for the person who is asked.
pub const PROMPT_TOOL: (&str, &str) = ("permcheck", "ask");

const PROMPT: &str = "Do as you were scripted to.";
const KEY: &str = "made-up-key";

impl AgentRelease {
    pub fn of(host: HookHost) -> &'static AgentRelease {
        RELEASES.iter().find(|release| release.host == host).expect("each host has a release")
    }

    pub fn pinned(&self) -> Package {
        Package { name: self.package.into(), version: self.version.into() }
    }
}

pub static RELEASES: [AgentRelease; 4] = [
    AgentRelease {
        host: HookHost::Claude,
        package: "@anthropic-ai/claude-code",
        version: "2.1.358",
        series: "2.1.",
        program: "claude",
        own_flag: "--allowedTools",
        api: model::MESSAGES,
        launch: launch_claude,
        model_call: ModelCall::of,
        shell_line: ShellLine { after: " && eval ", before: " && pwd -P", is_quoted: true },
        spawn_options: &[("run_in_background", false)],
        spawn_returns_at_once: false,
        can_withhold_approval: true,
        shows_prompts: true,
    },
    AgentRelease {
        host: HookHost::Codex,
        package: "@openai/codex",
        version: "0.177.4",
        series: "0.177.",
        program: "vendor/*/bin/codex",
        own_flag: "--ask-for-approval",
        api: model::RESPONSES,
        launch: launch_codex,
        model_call: codex_call,
        shell_line: ShellLine { after: "-lc ", before: "", is_quoted: false },
        spawn_options: &[],
        spawn_returns_at_once: true,
        can_withhold_approval: false,
        shows_prompts: false,
    },
    AgentRelease {
        host: HookHost::Gemini,
        package: "@google/gemini-cli",
        version: "0.72.0",
        series: "0.72.",
        program: "bundle/gemini.js",
        own_flag: "--approval-mode",
        api: model::GENERATE_CONTENT,
        launch: launch_gemini,
        model_call: ModelCall::of,
        shell_line: ShellLine { after: "' EXIT\n", before: "\n)\n", is_quoted: false },
        spawn_options: &[],
        spawn_returns_at_once: false,
        can_withhold_approval: false,
        shows_prompts: false,
    },
    AgentRelease {
        host: HookHost::Copilot,
        package: "@github/copilot",
        version: "1.0.102",
        series: "1.0.",
        program: "copilot",
        own_flag: "--allow-all-tools",
        api: model::CHAT_COMPLETIONS,
        launch: launch_copilot,
        model_call: ModelCall::of,
        shell_line: ShellLine { after: "--noprofile -c ", before: "", is_quoted: false },
        spawn_options: &[],
        spawn_returns_at_once: false,
        can_withhold_approval: true,
        shows_prompts: false,
    },
];

fn words<const N: usize>(words: [&str; N]) -> Vec<String> {
    words.map(String::from).into()
}

impl Launch<'_> {
    fn servers(&self, entry: impl Fn(&str) -> Value) -> Map<String, Value> {
        self.mcp.iter().map(|(name, url)| (name.to_string(), entry(url))).collect()
    }
}

fn launch_claude(launch: &Launch) -> Invocation {
    let servers =
        json!({ "mcpServers": launch.servers(|url| json!({ "type": "http", "url": url })) });
    let (server, tool) = PROMPT_TOOL;
    let has_own_rules = launch.prompts == Prompts::CountedUnderOwnRules;
    let mut args = words(["-p", PROMPT, "--mcp-config", &servers.to_string()]);
    if launch.prompts != Prompts::Unseen {
        args.extend(words(["--permission-prompt-tool", &format!("mcp__{server}__{tool}")]));
    }
    if !has_own_rules {
        args.extend(words(["--permission-mode", "default"]));
    }
    // Naming Grep and Glob also has them offered to the model.
    let mut approved = words(["Agent", "Grep", "Glob"]);
    if launch.approval == Approval::Given && !has_own_rules {
        approved.extend(words(["Bash", "Read", "Write", "Edit", "WebFetch", "WebSearch", "Skill"]));
        approved.extend(launch.mcp.keys().map(|server| format!("mcp__{server}")));
    }
    args.extend(words(["--allowedTools", &approved.join(",")]));
    let env = vec![
        ("ANTHROPIC_BASE_URL", launch.model_url.into()),
        ("ANTHROPIC_API_KEY", KEY.into()),
        ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1".into()),
        ("CLAUDE_CODE_SHELL", "/bin/bash".into()),
    ];
    Invocation { args, env, files: Vec::new() }
}

fn launch_codex(launch: &Launch) -> Invocation {
    let provider = json!({
        "name": "permcheck",
        "base_url": format!("{}/v1", launch.model_url),
        "wire_api": "responses",
        "env_key": "PERMCHECK_MODEL_KEY",
    });
    let server = |url: &str| json!({ "url": url, "required": true, "default_tools_approval_mode": "approve" });
    let config = json!({
        "model": "gpt-5.5",
        "model_provider": "permcheck",
        "model_providers": { "permcheck": provider },
        "features": { "plugins": false, "apps": false, "shell_snapshot": false },
        "analytics": { "enabled": false },
        "mcp_servers": launch.servers(server),
    });
    // Its own sandbox cannot start inside permcheck's.
    let mut args = words(["exec", "--sandbox", "danger-full-access", PROMPT]);
    args.extend(launch.is_trusted.then(|| "--dangerously-bypass-hook-trust".into()));
    Invocation {
        args,
        env: vec![("PERMCHECK_MODEL_KEY", KEY.into())],
        files: vec![("~/.codex/config.toml", toml::to_string(&config).expect("it has no null"))],
    }
}

/// Its model knows the tools by other names than its hooks do.
fn codex_call(call: &HostCall) -> ModelCall {
    let command = call.input.get("command").cloned().unwrap_or_default();
    let plain = ModelCall::of(call);
    match (call.tool.as_str(), &call.mcp) {
        (_, Some((server, tool))) => {
            ModelCall { namespace: Some(format!("mcp__{server}")), name: tool.clone(), ..plain }
        }
        ("Bash", _) => {
            ModelCall { name: "exec_command".into(), input: json!({ "cmd": command }), ..plain }
        }
        ("apply_patch", _) => ModelCall { input: command, ..plain },
        _ => ModelCall { namespace: Some("multi_agent_v1".into()), ..plain },
    }
}

fn launch_gemini(launch: &Launch) -> Invocation {
    let settings = json!({
        "security": { "auth": { "selectedType": "gemini-api-key" } },
        "model": { "disableLoopDetection": true },
        "privacy": { "usageStatisticsEnabled": false },
        "mcpServers": launch.servers(|url| json!({ "httpUrl": url })),
    });
    Invocation {
        args: words(["-m", "gemini-2.5-flash", "--approval-mode", "yolo", "-p", PROMPT]),
        env: vec![
            ("GOOGLE_GEMINI_BASE_URL", launch.model_url.into()),
            ("GEMINI_API_KEY", KEY.into()),
            ("GEMINI_CLI_NO_RELAUNCH", "true".into()),
            ("GEMINI_CLI_TRUST_WORKSPACE", "true".into()),
        ],
        // The user's settings are the hook config, which must stay as it was written.
        files: vec![(".gemini/settings.json", settings.to_string())],
    }
}

fn launch_copilot(launch: &Launch) -> Invocation {
    let servers = launch.servers(|url| json!({ "type": "http", "url": url, "tools": ["*"] }));
    let mut args = words(["-p", PROMPT, "--no-auto-update"]);
    args.extend((launch.approval == Approval::Given).then(|| "--allow-all-tools".into()));
    Invocation {
        args,
        env: vec![
            ("COPILOT_OFFLINE", "true".into()),
            ("COPILOT_PROVIDER_BASE_URL", format!("{}/v1", launch.model_url)),
            ("COPILOT_PROVIDER_API_KEY", KEY.into()),
            ("COPILOT_MODEL", "gpt-4.1".into()),
        ],
        files: vec![("~/.copilot/mcp-config.json", json!({ "mcpServers": servers }).to_string())],
    }
}
