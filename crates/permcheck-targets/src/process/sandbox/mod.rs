//! What a subject may reach: the system's programs, its own package, one scratch folder and our mocks.

#[cfg(target_os = "linux")]
mod landlock;
#[cfg(target_os = "linux")]
mod namespaces;
#[cfg_attr(target_os = "linux", path = "plan.rs")]
#[cfg_attr(not(target_os = "linux"), path = "no_plan.rs")]
mod plan;

use std::path::PathBuf;

pub use plan::{Plan, shares_loopback};

use super::limits::Limits;

/// Where isolated subjects find programs.
pub const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Isolation {
    #[default]
    Sandbox,
    /// Only a scratch home and a scrubbed environment.
    None,
}

#[derive(Clone, Debug, Default)]
pub struct Sandbox {
    pub writable: PathBuf,
    pub readable: Vec<PathBuf>,
    /// Symlinks that are shown as such. What they lead to is shown only if it is readable too.
    pub links: Vec<PathBuf>,
    pub mounts: Vec<Mount>,
    pub limits: Limits,
}

/// A file or folder that is shown in the place of another. It is writable if it is in the scratch folder.
#[derive(Clone, Debug)]
pub struct Mount {
    pub source: PathBuf,
    pub target: PathBuf,
}

#[cfg(target_os = "linux")]
const SYSTEM: [&str; 14] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/nix/store",
    "/etc/alternatives",
    "/etc/ld.so.cache",
    "/etc/hosts",
    "/etc/nsswitch.conf",
    "/etc/passwd",
    "/etc/group",
    "/etc/localtime",
];
#[cfg(target_os = "linux")]
const DEVICES: [&str; 4] = ["/dev/null", "/dev/zero", "/dev/random", "/dev/urandom"];

/// What this system's way of isolating cannot do.
#[derive(Debug, thiserror::Error)]
#[error("{0} needs user namespaces, which this system refuses")]
pub struct NeedsNamespaces(pub String);

const WITHOUT_SANDBOX: &str = "If you trust the subject, --no-sandbox runs it without isolation.";
