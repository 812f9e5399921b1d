//! Isolation without namespaces. Landlock limits the files and ports, and seccomp closes the ways
//! around it. Landlock does not look at addresses, so the keeper makes each socket, tied to loopback.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

use anyhow::{Context, Result, bail};
use landlock::{
    ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, NetPort, Ruleset, RulesetAttr,
    RulesetCreatedAttr, RulesetError, Scope, path_beneath_rules,
};
use libc::c_long;
use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities, set_no_new_privs};
use seccompiler::SeccompCmpArgLen::Dword;
use seccompiler::SeccompCmpOp::{self, Eq, MaskedEq};
use seccompiler::{BpfProgram, SeccompAction, SeccompCondition, SeccompFilter, SeccompRule};

use super::{DEVICES, NeedsNamespaces, SYSTEM, Sandbox};
use crate::process::keeper::system;
use crate::process::network::send_descriptor;

/// These programs stop at a file that they can see and may not read.
pub const VARIABLES: [(&str, &str); 2] =
    [("GIT_CONFIG_NOSYSTEM", "1"), ("OPENSSL_CONF", "/dev/null")];

/// Kernel keyrings, and ways to reach other processes or the network that Landlock does not see.
const REFUSED: [c_long; 14] = {
    use libc::*;
    [
        SYS_io_uring_setup,
        SYS_keyctl,
        SYS_add_key,
        SYS_request_key,
        SYS_mq_open,
        SYS_mq_unlink,
        SYS_shmat,
        SYS_shmctl,
        SYS_msgsnd,
        SYS_msgrcv,
        SYS_msgctl,
        SYS_semop,
        SYS_semtimedop,
        SYS_semctl,
    ]
};

/// Landlock lets these change any file of the user's. They succeed here, and do nothing.
const IGNORED: &[c_long] = {
    use libc::*;
    const FCHMODAT2: c_long = 452;
    const SETXATTRAT: c_long = 463;
    const REMOVEXATTRAT: c_long = 466;
    const FILE_SETATTR: c_long = 469;
    &[
        SYS_fchmod,
        SYS_fchmodat,
        FCHMODAT2,
        SYS_fchown,
        SYS_fchownat,
        SYS_utimensat,
        SYS_setxattr,
        SYS_lsetxattr,
        SYS_fsetxattr,
        SETXATTRAT,
        SYS_removexattr,
        SYS_lremovexattr,
        SYS_fremovexattr,
        REMOVEXATTRAT,
        FILE_SETATTR,
    ]
};

#[cfg(target_arch = "x86_64")]
const ALSO_IGNORED: &[c_long] = {
    use libc::*;
    &[SYS_chmod, SYS_chown, SYS_lchown, SYS_utime, SYS_utimes, SYS_futimesat]
};
#[cfg(not(target_arch = "x86_64"))]
const ALSO_IGNORED: &[c_long] = &[];

/// With this bit, x86-64 may take a system call under a second number.
const X32: c_long = 0x4000_0000;

type Calls = BTreeMap<i64, Vec<SeccompRule>>;

pub struct Plan {
    ruleset: OwnedFd,
    filters: [BpfProgram; 2],
    /// The filter for the calls that the keeper answers.
    supervised: BpfProgram,
}

impl Plan {
    pub fn new(sandbox: &Sandbox, ports: &[u16]) -> Result<Plan> {
        if let Some(mount) = sandbox.mounts.first() {
            bail!(NeedsNamespaces(format!("a stand-in for {}", mount.target.display())));
        }
        let (refused, ignored, supervised) =
            (refused_calls()?, ignored_calls(), supervised_calls()?);
        let second_numbers = refused.keys().chain(ignored.keys()).chain(supervised.keys());
        let second_numbers: Calls =
            second_numbers.map(|number| (number | X32, Vec::new())).collect();
        let refused = refused.into_iter().chain(second_numbers).collect();

        // The library has no word for a notification, so another action stands in for it.
        let stand_in = SeccompAction::Trace(1);
        let mut supervised = filter(supervised, stand_in.clone())?;
        let returns = supervised
            .iter_mut()
            .filter(|step| u32::from(step.code) == libc::BPF_RET | libc::BPF_K);
        for step in returns.filter(|step| step.k == u32::from(stand_in.clone())) {
            step.k = libc::SECCOMP_RET_USER_NOTIF;
        }
        Ok(Plan {
            ruleset: ruleset(sandbox, ports)?,
            filters: [
                filter(refused, SeccompAction::Errno(libc::EACCES as u32))?,
                filter(ignored, SeccompAction::Errno(0))?,
            ],
            supervised,
        })
    }

    /// For the subject, just before exec. It does not allocate.
    pub fn enter(&self, keeper: BorrowedFd) -> io::Result<()> {
        let none = CapabilitySet::empty();
        set_capabilities(
            None,
            CapabilitySets { effective: none, permitted: none, inheritable: none },
        )?;
        set_no_new_privs(true)?;
        system::restrict_to(self.ruleset.as_fd())?;
        let listener = system::add_supervised_filter(&self.supervised)?;
        send_descriptor(keeper, Some(listener.as_fd()));
        self.filters.iter().try_for_each(|filter| system::add_filter(filter))
    }
}

fn ruleset(sandbox: &Sandbox, ports: &[u16]) -> Result<OwnedFd> {
    let (needed, newest) = (ABI::V4, ABI::V6);
    let readable = SYSTEM.iter().map(Path::new).chain(sandbox.readable.iter().map(AsRef::as_ref));
    let writable = DEVICES.iter().map(Path::new).chain([sandbox.writable.as_path()]);
    let port_rule =
        |&port: &u16| Ok::<_, RulesetError>(NetPort::new(port, AccessNet::from_all(needed)));
    let ruleset = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(needed))
        .and_then(|ruleset| ruleset.handle_access(AccessNet::from_all(needed)))
        .map_err(|_| anyhow::anyhow!("this system has no Landlock with rules for ports"))?
        .set_compatibility(CompatLevel::BestEffort)
        .scope(Scope::from_all(newest))?
        .create()?
        .add_rules(path_beneath_rules(readable, AccessFs::from_read(needed)))?
        .add_rules(path_beneath_rules(writable, AccessFs::from_all(needed)))?
        .add_rules(ports.iter().map(port_rule))?;
    Option::from(ruleset).context("Landlock made no ruleset")
}

fn when(conditions: &[(u8, SeccompCmpOp, i32)]) -> Result<SeccompRule> {
    let condition = |(argument, test, value): &(u8, SeccompCmpOp, i32)| {
        SeccompCondition::new(*argument, Dword, test.clone(), u64::from(*value as u32))
    };
    Ok(SeccompRule::new(conditions.iter().map(condition).collect::<Result<_, _>>()?)?)
}

fn refused_calls() -> Result<Calls> {
    // With this flag, sending connects, and Landlock does not see that.
    let fast_open =
        |argument| when(&[(argument, MaskedEq(libc::MSG_FASTOPEN as u64), libc::MSG_FASTOPEN)]);
    // Such a pair could send to any socket on the machine.
    let of_type = |kind| when(&[(1, MaskedEq(0xf), kind)]);
    let mut calls = Calls::from([
        (libc::SYS_sendto, vec![fast_open(3)?]),
        (libc::SYS_sendmsg, vec![fast_open(2)?]),
        (libc::SYS_sendmmsg, vec![fast_open(3)?]),
        (libc::SYS_socketpair, vec![of_type(libc::SOCK_DGRAM)?, of_type(libc::SOCK_RAW)?]),
    ]);
    calls.extend(REFUSED.map(|call| (call, Vec::new())));
    Ok(calls)
}

fn ignored_calls() -> Calls {
    IGNORED.iter().chain(ALSO_IGNORED).map(|&call| (call, Vec::new())).collect()
}

fn supervised_calls() -> Result<Calls> {
    let as_the_c_library_reads =
        when(&[(0, Eq, libc::AT_FDCWD), (2, Eq, libc::O_RDONLY | libc::O_CLOEXEC)])?;
    Ok(Calls::from([
        (libc::SYS_socket, Vec::new()),
        (libc::SYS_openat, vec![as_the_c_library_reads]),
    ]))
}

fn filter(calls: Calls, action: SeccompAction) -> Result<BpfProgram> {
    let architecture = std::env::consts::ARCH.try_into()?;
    Ok(SeccompFilter::new(calls, SeccompAction::Allow, action, architecture)?.try_into()?)
}
