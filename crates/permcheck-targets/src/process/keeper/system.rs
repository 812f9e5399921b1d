//! The system calls that no library wraps for us.

use std::ffi::CStr;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use rustix::fs::{Mode, OFlags};
use rustix::net::{AddressFamily, SocketType};
use rustix::process::{self, Pid, Signal};
use seccompiler::sock_filter;

pub use super::supervisor::supervise;

pub(super) fn check(result: impl Into<i64>) -> io::Result<()> {
    if result.into() < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// Descendants that leave the process group still come to the keeper when their parent dies.
pub fn adopt_orphans() -> io::Result<()> {
    Ok(process::set_child_subreaper(Some(process::getpid()))?)
}

pub fn die_with_parent() -> io::Result<()> {
    Ok(process::set_parent_process_death_signal(Some(Signal::KILL))?)
}

pub fn kill_children() {
    let mut list = [0; 4096];
    let file = rustix::fs::open(c"/proc/thread-self/children", OFlags::RDONLY, Mode::empty());
    let length = file.and_then(|file| rustix::io::read(file, &mut list)).unwrap_or(0);
    let whole_numbers =
        list[..length].split_inclusive(|&byte| byte == b' ').filter_map(|n| n.strip_suffix(b" "));
    for pid in
        whole_numbers.filter_map(|number| Pid::from_raw(str::from_utf8(number).ok()?.parse().ok()?))
    {
        let _ = process::kill_process(pid, Signal::KILL);
    }
}

pub unsafe fn close_from(first: libc::c_int) {
    // SAFETY: the caller uses none of these descriptors again.
    unsafe {
        if libc::syscall(libc::SYS_close_range, first, libc::c_uint::MAX, 0) < 0 {
            (first..4096).for_each(|fd| _ = libc::close(fd));
        }
    }
}

pub fn unshare(namespaces: libc::c_int) -> io::Result<()> {
    // SAFETY: no descriptor table is unshared.
    check(unsafe { libc::unshare(namespaces) })
}

pub fn make_read_only(path: &CStr, flags: libc::c_int) -> io::Result<()> {
    const READ_ONLY_NO_SUID: [u64; 4] = [0x1 | 0x2, 0, 0, 0];
    let (attributes, size) = (READ_ONLY_NO_SUID.as_ptr(), size_of_val(&READ_ONLY_NO_SUID));
    // SAFETY: the array has the layout of `struct mount_attr`.
    check(unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            libc::AT_FDCWD,
            path.as_ptr(),
            flags,
            attributes,
            size,
        )
    })
}

pub fn start_loopback() -> io::Result<()> {
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    // SAFETY: all zeroes is a valid `ifreq`, and the call reads only its name and flags.
    unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
        request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
        check(libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request))
    }
}

pub fn restrict_to(ruleset: BorrowedFd) -> io::Result<()> {
    // SAFETY: the call takes a descriptor and flags.
    check(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0) })
}

fn install(filter: &[sock_filter], flags: libc::c_ulong) -> io::Result<libc::c_long> {
    let program =
        libc::sock_fprog { len: filter.len() as u16, filter: filter.as_ptr().cast_mut().cast() };
    // SAFETY: the library's instruction has the kernel's layout, and the kernel only reads it.
    let result =
        unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program) };
    check(result).map(|()| result)
}

pub fn add_filter(filter: &[sock_filter]) -> io::Result<()> {
    install(filter, 0).map(drop)
}

/// Returns the listener for the filter's notifications.
pub fn add_supervised_filter(filter: &[sock_filter]) -> io::Result<OwnedFd> {
    let flags =
        libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    // SAFETY: with these flags, the call returns a new descriptor.
    Ok(unsafe { OwnedFd::from_raw_fd(install(filter, flags)? as _) })
}
