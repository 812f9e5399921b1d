//! Answers the system calls that a subject without namespaces may not make by itself.

use std::ffi::CStr;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};

use rustix::fs::{Mode, OFlags};
use rustix::net::{AddressFamily, SocketFlags, SocketType, socket_with};

use super::system::check;

/// A JavaScript engine stops without this file. Landlock could grant it only with all of `/proc`,
/// which has the command line of every process.
const OWN_MAPS: &[u8; 16] = b"/proc/self/maps\0";

/// Answers one call that waits at `listener`.
pub fn supervise(listener: BorrowedFd) {
    // SAFETY: all zeroes is a valid notification, and the kernel wants it so.
    let mut call: libc::seccomp_notif = unsafe { std::mem::zeroed() };
    // SAFETY: the request writes one notification.
    if unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call) } < 0 {
        return;
    }
    let [first, second, third, ..] = call.data.args;
    let made = if libc::c_long::from(call.data.nr) == libc::SYS_socket {
        let closes_on_exec = second as i32 & libc::SOCK_CLOEXEC != 0;
        loopback_socket(first as i32, second as i32, third as i32)
            .map(|socket| (socket, closes_on_exec))
    } else if names_own_maps(call.pid, second) {
        maps_of(call.pid).map(|file| (file, true))
    } else {
        // Landlock still has its say, so it does no harm if the path has changed meanwhile.
        return respond(listener, call.id, 0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32);
    };
    let given = made.and_then(|(descriptor, closes_on_exec)| {
        give(listener, call.id, &descriptor, closes_on_exec)
    });
    if let Err(error) = given {
        respond(listener, call.id, -error.raw_os_error().unwrap_or(libc::EACCES), 0);
    }
}

/// A TCP socket that can reach no other machine. Without a capability, nobody can untie it.
fn loopback_socket(domain: i32, kind: i32, protocol: i32) -> io::Result<OwnedFd> {
    let flags = libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK;
    let family = match (domain, kind & !flags, protocol) {
        (libc::AF_INET, libc::SOCK_STREAM, 0 | libc::IPPROTO_TCP) => AddressFamily::INET,
        (libc::AF_INET6, libc::SOCK_STREAM, 0 | libc::IPPROTO_TCP) => AddressFamily::INET6,
        _ => return Err(io::Error::from_raw_os_error(libc::EACCES)),
    };
    let flags = SocketFlags::from_bits_retain((kind & flags) as u32);
    let socket = socket_with(family, SocketType::STREAM, flags, None)?;
    // SAFETY: the name has the given length.
    check(unsafe {
        libc::setsockopt(
            socket.as_raw_fd(),
            libc::SOL_SOCKET,
            libc::SO_BINDTODEVICE,
            c"lo".as_ptr().cast(),
            3,
        )
    })?;
    Ok(socket)
}

fn names_own_maps(process: u32, address: u64) -> bool {
    let mut path = [0_u8; OWN_MAPS.len()];
    let ours = libc::iovec { iov_base: path.as_mut_ptr().cast(), iov_len: path.len() };
    let theirs = libc::iovec { iov_base: address as *mut _, iov_len: path.len() };
    // SAFETY: only `path` is written, within its length.
    unsafe { libc::process_vm_readv(process as _, &ours, 1, &theirs, 1, 0) };
    path == *OWN_MAPS
}

fn maps_of(process: u32) -> io::Result<OwnedFd> {
    let mut path = [0; 32];
    write!(&mut path[..], "/proc/{process}/maps")?;
    let path = CStr::from_bytes_until_nul(&path).map_err(|_| io::ErrorKind::InvalidInput)?;
    Ok(rustix::fs::open(path, OFlags::RDONLY, Mode::empty())?)
}

/// Makes a copy of `descriptor` the result of the call.
fn give(
    listener: BorrowedFd,
    id: u64,
    descriptor: &OwnedFd,
    closes_on_exec: bool,
) -> io::Result<()> {
    let request = libc::seccomp_notif_addfd {
        id,
        flags: libc::SECCOMP_ADDFD_FLAG_SEND as u32,
        srcfd: descriptor.as_raw_fd() as u32,
        newfd: 0,
        newfd_flags: if closes_on_exec { libc::O_CLOEXEC as u32 } else { 0 },
    };
    // SAFETY: the request reads one such structure.
    check(unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ADDFD, &request) })
}

fn respond(listener: BorrowedFd, id: u64, error: i32, flags: u32) {
    let mut response = libc::seccomp_notif_resp { id, val: 0, error, flags };
    // SAFETY: the request reads one such structure. It fails only if the caller is gone.
    unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response) };
}
