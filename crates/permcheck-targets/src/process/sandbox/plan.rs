//! Chooses how to isolate: by namespaces, or where those are refused, by Landlock and seccomp.

use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use anyhow::{Result, bail};
use rustix::process::{Resource, Rlimit, setrlimit};

use super::{Sandbox, WITHOUT_SANDBOX, landlock, namespaces};
use crate::process::{Scratch, keeper};

/// Everything that entering the sandbox needs, worked out before the fork.
pub struct Plan {
    way: Way,
    file_bytes: u64,
}

enum Way {
    Namespaces(namespaces::Plan),
    Landlock(landlock::Plan),
}

enum Method {
    Namespaces,
    Landlock,
    /// With why each was refused.
    None(io::Error, anyhow::Error),
}

static METHOD: LazyLock<Method> = LazyLock::new(|| {
    let Ok(scratch) = Scratch::new() else { return Method::Namespaces };
    let sandbox = Sandbox { writable: scratch.path().into(), ..Sandbox::default() };
    // Whatever keeps a plan from being made, such as a full disk, is reported when it is made again.
    let Ok(plan) = namespaces::Plan::new(&sandbox, &sandbox.writable) else {
        return Method::Namespaces;
    };
    let Err(of_namespaces) = try_out(Way::Namespaces(plan)) else { return Method::Namespaces };
    let plan = landlock::Plan::new(&sandbox, &[]);
    match plan.and_then(|plan| Ok(try_out(Way::Landlock(plan))?)) {
        Ok(()) => Method::Landlock,
        Err(of_landlock) => Method::None(of_namespaces, of_landlock),
    }
});

fn try_out(way: Way) -> io::Result<()> {
    let (_lifeline, theirs) = UnixStream::pair()?;
    let mut nothing = Command::new("/bin/sh");
    nothing
        .args(["-c", ""])
        .env_clear()
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    keeper::attach(&mut nothing, theirs.into(), Some(Plan { way, file_bytes: 0 }));
    nothing.status().map(drop)
}

/// Whether isolated subjects are on the machine's own loopback, where they may reach only our ports.
pub fn shares_loopback() -> bool {
    matches!(*METHOD, Method::Landlock)
}

impl Plan {
    pub fn new(sandbox: &Sandbox, command: &mut Command) -> Result<Plan> {
        let cwd = command.get_current_dir().unwrap_or(&sandbox.writable).to_owned();
        let way = match &*METHOD {
            Method::Namespaces => Way::Namespaces(namespaces::Plan::new(sandbox, &cwd)?),
            Method::Landlock => {
                command.current_dir(cwd).envs(landlock::VARIABLES);
                Way::Landlock(landlock::Plan::new(sandbox, crate::process::ports::own_block()?)?)
            }
            Method::None(of_namespaces, of_landlock) => bail!(
                "cannot isolate {}\n\
                 User namespaces are refused: {of_namespaces}. Containers often refuse them, and Ubuntu 24.04 does\n\
                 until you run `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`.\n\
                 Landlock, which needs Linux 6.7 or later, does not work either: {of_landlock}.\n\
                 {WITHOUT_SANDBOX}",
                command.get_program().display()
            ),
        };
        Ok(Plan { way, file_bytes: sandbox.limits.file_bytes })
    }

    /// Before the keeper starts the subject.
    pub fn enter_as_keeper(&self) -> io::Result<()> {
        match &self.way {
            Way::Namespaces(plan) => plan.enter_namespaces(),
            Way::Landlock(_) => Ok(()),
        }
    }

    /// Just before exec. `keeper` is a socket to the keeper.
    pub fn enter_as_subject(&self, keeper: BorrowedFd) -> io::Result<()> {
        for (resource, most) in [(Resource::Fsize, self.file_bytes), (Resource::Core, 0)] {
            // This fails only if the limit is lower already.
            let _ = setrlimit(resource, Rlimit { current: Some(most), maximum: Some(most) });
        }
        match &self.way {
            Way::Namespaces(plan) => plan.enter_root(),
            Way::Landlock(plan) => plan.enter(keeper),
        }
    }

    /// Whether the subject hands the keeper a listener for some of its system calls.
    pub fn needs_supervision(&self) -> bool {
        matches!(self.way, Way::Landlock(_))
    }
}
