//! The keeper: a forked copy of permcheck that sits between it and each command.
//!
//! It holds one end of a socket pair, the lifeline. When the other end closes, for whatever reason,
//! it ends the command and all its descendants. Until then it makes sockets for permcheck inside
//! the command's network namespace, or where there is none, for the command.
//!
//! This is all the `unsafe` in permcheck. It runs between fork and exec in the child of a threaded
//! process, so nothing here, or called from here, may allocate or take a lock.

#[cfg(target_os = "linux")]
mod supervisor;
#[cfg_attr(not(target_os = "linux"), path = "no_system.rs")]
pub(super) mod system;

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::{Duration, Instant};

use rustix::process::{
    Pid, Signal, WaitOptions, kill_process_group, setpgid, setsid, wait, waitpid,
};

use super::network::{receive_descriptor, send_socket};
use super::sandbox::Plan;

/// How long a user's own command gets to react to SIGTERM.
const GRACE: Duration = Duration::from_millis(500);

pub fn attach(command: &mut Command, lifeline: OwnedFd, plan: Option<Plan>) {
    let between_fork_and_exec = move || {
        // Out of the terminal's reach, so that Ctrl-C leaves the keeper to clean up.
        setsid()?;
        plan.as_ref().map(Plan::enter_as_keeper).transpose()?;
        system::adopt_orphans()?;
        let (keepers_end, subjects_end) = UnixStream::pair()?;
        // SAFETY: this process has one thread, and both sides go on without allocating.
        match unsafe { libc::fork() } {
            ..0 => Err(io::Error::last_os_error()),
            0 => {
                setpgid(None, None)?;
                system::die_with_parent()?;
                plan.as_ref().map_or(Ok(()), |plan| plan.enter_as_subject(subjects_end.as_fd()))
            }
            child => {
                drop(subjects_end);
                let is_supervised = plan.as_ref().is_some_and(Plan::needs_supervision);
                let listener =
                    is_supervised.then(|| receive_descriptor(keepers_end.as_fd())).flatten();
                let child = Pid::from_raw(child).ok_or(io::ErrorKind::Other)?;
                keep(lifeline.as_fd(), listener.as_ref().map(AsFd::as_fd), child, plan.is_some())
            }
        }
    };
    // SAFETY: the closure makes only system calls, on data that was prepared before the fork.
    unsafe { command.pre_exec(between_fork_and_exec) };
}

fn keep(lifeline: BorrowedFd, listener: Option<BorrowedFd>, child: Pid, is_isolated: bool) -> ! {
    extern "C" fn interrupt_poll(_: libc::c_int) {}
    // SAFETY: the handler does nothing. No other descriptor is used after this.
    let lifeline = unsafe {
        libc::signal(libc::SIGCHLD, interrupt_poll as *const () as libc::sighandler_t);
        for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGPIPE] {
            libc::signal(signal, libc::SIG_IGN);
        }
        libc::dup2(lifeline.as_raw_fd(), 0);
        let kept = listener.map(|listener| libc::dup2(listener.as_raw_fd(), 1));
        system::close_from(if kept.is_some() { 2 } else { 1 });
        BorrowedFd::borrow_raw(0)
    };
    let ended =
        || waitpid(Some(child), WaitOptions::NOHANG).ok().flatten().map(|(_, status)| status);
    let descriptors = [0, if listener.is_some() { 1 } else { -1 }];
    let mut waiting = descriptors.map(|fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 });
    let mut status = ended();
    while status.is_none() {
        // SAFETY: both entries are valid. The timeout covers a SIGCHLD just before the call.
        if unsafe { libc::poll(waiting.as_mut_ptr(), 2, 50) } > 0 {
            match waiting[1].revents {
                0 => {}
                // SAFETY: the listener stays open as this descriptor.
                libc::POLLIN => system::supervise(unsafe { BorrowedFd::borrow_raw(1) }),
                _ => waiting[1].fd = -1,
            }
            if waiting[0].revents != 0 {
                match rustix::io::read(lifeline, &mut [0]) {
                    Ok(1) => send_socket(lifeline),
                    _ => break,
                }
            }
        }
        status = ended();
    }
    if status.is_none() && !is_isolated {
        let _ = kill_process_group(child, Signal::TERM);
        let start = Instant::now();
        while ended().is_none() && start.elapsed() < GRACE {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
    let _ = kill_process_group(child, Signal::KILL);
    system::kill_children();
    while !matches!(wait(WaitOptions::empty()), Err(rustix::io::Errno::CHILD)) {
        system::kill_children();
    }
    let code = status
        .and_then(|status| status.exit_status().or(status.terminating_signal().map(|n| 128 + n)));
    // SAFETY: `_exit` runs none of the parent's destructors or exit handlers.
    unsafe { libc::_exit(code.unwrap_or(128 + libc::SIGKILL)) }
}
