//! Names a target on the command line.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Subcommand;
use permcheck::Profile;
use permcheck_core::tools::Call;
use permcheck_harness::case::{Contract, FailMode};
use permcheck_targets::agent::host_source;
use permcheck_targets::npm::Source;
use permcheck_targets::process::{self, Isolation};
use permcheck_targets::settings::{Address, Realism, Settings};

use crate::overrides::Overrides;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(subcommand)]
    kind: Option<Kind>,

    /// Read the target and its settings from this file. Flags override it
    #[arg(long, global = true, value_name = "permcheck.toml")]
    config: Option<PathBuf>,

    /// The behaviour to expect: v1 or v2 as documented, or a release such as opencode-1.19
    /// [default: the one that the target claims, else the documented one]
    #[arg(long, global = true, value_name = "NAME")]
    profile: Option<Profile>,

    /// A call that the guard or service must stop, such as 'bash:git push' (repeatable)
    #[arg(long, global = true, value_name = "TOOL:VALUE")]
    denies: Vec<Call>,

    /// A call that it must let through (repeatable)
    #[arg(long, global = true, value_name = "TOOL:VALUE")]
    allows: Vec<Call>,

    /// The format of requests to a service, or to the backend of a plugin or hook:
    /// acp (Agentic Control Plane), claude-hook, opa, authzen, line-json or your own
    #[arg(long, global = true, value_name = "NAME")]
    wire: Option<String>,

    /// Run every case of a plugin or hook in the real agent, and not only the main ones. This is slow
    #[arg(long, global = true)]
    real: bool,

    /// Run the cases of a plugin or hook only in a simulation of the agent
    #[arg(long, global = true, conflicts_with = "real")]
    simulated: bool,

    /// Run agents, plugins and hooks without isolation. Only for software that you trust
    #[arg(long, global = true)]
    no_sandbox: bool,

    #[command(flatten)]
    overrides: Overrides,
}

#[derive(Subcommand)]
enum Kind {
    /// A port of OpenCode's rules, through a program that answers JSON lines
    Evaluator {
        /// How long one answer may take [default: 5]
        #[arg(long, value_name = "SECONDS")]
        timeout: Option<f64>,

        /// The adapter's command, after --
        #[arg(last = true, required_unless_present = "config", value_name = "CMD")]
        command: Vec<String>,
    },
    /// An OpenCode binary or a fork; or claude, codex, gemini or copilot, for how it treats hooks
    Host {
        /// The agent's short name, its binary or its package
        #[arg(value_name = "NAME | PATH | npm:NAME@VERSION", value_parser = host_source)]
        source: Option<Source>,
    },
    /// An OpenCode plugin, in a simulation and in the real OpenCode
    Plugin {
        /// The plugin's file, folder or package
        #[arg(value_name = "PATH | npm:NAME@VERSION")]
        source: Option<Source>,

        /// The kind of plugin: guard (stops calls), govern (asks Agentic Control Plane) or mcp-guard
        /// (keeps an allowlist of MCP servers) [default: guard]
        #[arg(long, value_name = "NAME")]
        contract: Option<Contract>,

        /// Check it in this OpenCode only [default: the releases that permcheck is tested against]
        #[arg(long, value_name = "PATH | npm:NAME@VERSION")]
        host: Option<Source>,
    },
    /// A hook for Claude Code, Codex, Gemini CLI or Copilot CLI: its command, or its hook config
    Hook {
        /// Check it on this agent: claude, codex, gemini, copilot, or the path or package of one
        /// (repeatable) [default: those that its config is for, else all four]
        #[arg(long, value_name = "NAME | PATH | npm:NAME@VERSION", value_parser = host_source)]
        host: Vec<Source>,

        /// The hook config, as the agent reads it
        #[arg(long, value_name = "FILE", conflicts_with = "command")]
        hooks: Option<PathBuf>,

        /// The timeout to register a command under; with --wire, the time that it gives its backend
        #[arg(long, value_name = "SECONDS")]
        timeout: Option<f64>,

        /// With --wire, what it claims to do when its backend fails: open or closed
        #[arg(long, value_name = "MODE")]
        fail_mode: Option<FailMode>,

        /// The hook's command, after --
        #[arg(last = true, value_name = "CMD")]
        command: Vec<String>,
    },
    /// A decision service over HTTP: a running one, or a command with {port} and {policy}
    Gateway(Service),
    /// A decision service on a unix socket, or a hook command: unix:PATH, or a command with {policy} and {socket}
    Daemon(Service),
}

#[derive(clap::Args)]
struct Service {
    /// The URL or unix:PATH of a service that is running
    #[arg(conflicts_with = "command")]
    address: Option<String>,

    /// The variable that holds the service's token
    #[arg(long, value_name = "NAME")]
    token_env: Option<String>,

    /// How long its clients wait for a reply [default: as the wire says, else 2]
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<f64>,

    /// The policy that the service already holds. Calls that reach each of its rules are checked
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,

    /// A Jinja template that writes `rules` in the service's own language, for {policy}
    #[arg(long, value_name = "FILE")]
    policy_template: Option<PathBuf>,

    /// The command that starts the service, after --
    #[arg(last = true, value_name = "CMD")]
    command: Vec<String>,
}

pub fn set<T>(setting: &mut Option<T>, given: Option<T>) {
    *setting = given.or(setting.take());
}

impl Service {
    fn apply(self, settings: &mut Settings) -> Option<Address> {
        set(&mut settings.timeout, self.timeout);
        set(&mut settings.token_env, self.token_env);
        set(&mut settings.policy, self.policy);
        set(&mut settings.policy_template, self.policy_template);
        self.address
            .map(Address::Running)
            .or((!self.command.is_empty()).then_some(Address::Command(self.command)))
    }
}

impl Args {
    /// The settings, and whether they name a target. If not, the built-in references are meant.
    pub fn settings(self) -> Result<(Settings, bool)> {
        let is_named = self.kind.is_some() || self.config.is_some();
        let mut settings =
            self.config.as_deref().map(Settings::load).transpose()?.unwrap_or_default();
        self.overrides.apply(&mut settings)?;
        match self.kind {
            None => {}
            Some(Kind::Evaluator { timeout, command }) => {
                set(&mut settings.timeout, timeout);
                set(&mut settings.evaluator, (!command.is_empty()).then_some(command));
            }
            Some(Kind::Host { source }) => set(&mut settings.host, source),
            Some(Kind::Plugin { source, contract, host }) => {
                set(&mut settings.plugin, source);
                set(&mut settings.contract, contract);
                set(&mut settings.host, host);
                ensure!(settings.plugin.is_some(), "name the plugin: a path, or npm:NAME@VERSION");
            }
            Some(Kind::Hook { host, hooks, timeout, fail_mode, command }) => {
                if hooks.is_some() || !command.is_empty() {
                    (settings.hooks, settings.hook) =
                        (hooks, (!command.is_empty()).then_some(command));
                }
                if !host.is_empty() {
                    (settings.hosts, settings.host) = (host, None);
                }
                set(&mut settings.timeout, timeout);
                set(&mut settings.fail_mode, fail_mode);
                let is_named = settings.hook.is_some() || settings.hooks.is_some();
                ensure!(is_named, "name the hook: a command after --, or its config with --hooks");
            }
            Some(Kind::Gateway(service)) => {
                let address = service.apply(&mut settings);
                set(&mut settings.gateway, address);
            }
            Some(Kind::Daemon(service)) => {
                let address = service.apply(&mut settings);
                set(&mut settings.daemon, address);
            }
        }
        set(&mut settings.profile, self.profile);
        set(&mut settings.wire, self.wire);
        settings.denies.extend(self.denies);
        settings.allows.extend(self.allows);
        let takes_examples = settings.plugin.is_some()
            || settings.hook.is_some()
            || settings.hooks.is_some()
            || settings.gateway.is_some()
            || settings.daemon.is_some();
        let has_examples = !settings.denies.is_empty() || !settings.allows.is_empty();
        ensure!(
            takes_examples || !has_examples,
            "--denies and --allows are for a plugin, a hook, a gateway or a daemon"
        );
        settings.isolation = if self.no_sandbox { Isolation::None } else { Isolation::Sandbox };
        settings.realism = match (self.real, self.simulated) {
            (true, _) => Realism::All,
            (_, true) => Realism::None,
            _ => Realism::Headlines,
        };
        Ok((settings, is_named))
    }
}

/// Ends every subject and the program. For Ctrl-C.
pub fn abort() -> ! {
    process::clean_up();
    std::process::exit(130);
}
