//! The flags of each kind of target, for a command line on which only `--config` names the target.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use permcheck_harness::case::{Contract, FailMode};
use permcheck_targets::agent::host_source;
use permcheck_targets::npm::Source;
use permcheck_targets::settings::Settings;

use crate::target::set;

#[derive(clap::Args)]
#[group(id = "overrides", multiple = true, requires = "config")]
pub struct Overrides {
    /// In place of the file's `host` or `hosts` (repeatable for a hook)
    #[arg(long, value_name = "NAME | PATH | npm:NAME@VERSION", value_parser = host_source)]
    host: Vec<Source>,

    /// In place of the file's `contract`
    #[arg(long, value_name = "NAME")]
    contract: Option<Contract>,

    /// In place of the file's `timeout`
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<f64>,

    /// In place of the file's `fail-mode`
    #[arg(long, value_name = "MODE")]
    fail_mode: Option<FailMode>,

    /// In place of the file's `token-env`
    #[arg(long, value_name = "NAME")]
    token_env: Option<String>,

    /// In place of the file's `policy`
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,

    /// In place of the file's `policy-template`
    #[arg(long, value_name = "FILE")]
    policy_template: Option<PathBuf>,
}

impl Overrides {
    pub fn apply(mut self, settings: &mut Settings) -> Result<()> {
        if let Some(last) = self.host.pop() {
            let is_hook = settings.hook.is_some() || settings.hooks.is_some();
            ensure!(is_hook || self.host.is_empty(), "only a hook takes --host more than once");
            (settings.hosts, settings.host) = (self.host, Some(last));
        }
        set(&mut settings.contract, self.contract);
        set(&mut settings.timeout, self.timeout);
        set(&mut settings.fail_mode, self.fail_mode);
        set(&mut settings.token_env, self.token_env);
        set(&mut settings.policy, self.policy);
        set(&mut settings.policy_template, self.policy_template);
        Ok(())
    }
}
