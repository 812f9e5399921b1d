//! Loopback ports for listeners that start later.

use std::io;
use std::net::{Ipv4Addr, UdpSocket};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::net::TcpSocket;

use super::sandbox::shares_loopback;

/// The even ports from here on stay below those that the kernel gives to outgoing connections.
const FIRST: u16 = 20_000;
const COUNT: usize = 6000;

/// Blocks lie below those, and above the ports of most services.
const FIRST_BLOCK: u16 = 12_000;
const BLOCK_SIZE: u16 = 400;

/// A free port that no permcheck gives out again while this lives.
pub struct Reservation {
    pub port: u16,
    /// Every process sees it, and on the odd port above it is not in the listener's way.
    _mark: UdpSocket,
}

impl Reservation {
    /// Ports are taken in turn, since a sandbox's listeners cannot be seen from here.
    pub fn new() -> io::Result<Reservation> {
        static TURN: LazyLock<AtomicUsize> = LazyLock::new(|| fastrand::usize(..COUNT).into());
        let next = |_| FIRST + 2 * (TURN.fetch_add(1, Ordering::Relaxed) % COUNT) as u16;
        let reserved = (0..COUNT).map(next).find_map(|port| Reservation::of(port).ok());
        reserved.ok_or_else(none_free)
    }

    pub fn of(port: u16) -> io::Result<Reservation> {
        let _mark = UdpSocket::bind((Ipv4Addr::LOCALHOST, port + 1))?;
        try_binding(port)?;
        Ok(Reservation { port, _mark })
    }
}

/// It must not listen: a fork on another thread may keep it open for a moment.
fn try_binding(port: u16) -> io::Result<()> {
    let probe = TcpSocket::new_v4()?;
    probe.set_reuseaddr(true)?;
    probe.bind((Ipv4Addr::LOCALHOST, port).into())
}

/// A port for a listener that nobody could take for another: permcheck's own, or one with a password.
pub fn free_port() -> io::Result<u16> {
    static TURN: AtomicUsize = AtomicUsize::new(0);
    if !shares_loopback() {
        return Ok(Reservation::new()?.port);
    }
    let block = own_block()?;
    let mut in_turn =
        block.iter().map(|_| block[TURN.fetch_add(1, Ordering::Relaxed) % block.len()]);
    in_turn.find(|&port| try_binding(port).is_ok()).ok_or_else(none_free)
}

/// The ports that this process keeps for its mocks and hosts, if subjects share its loopback. No
/// other permcheck uses them, and no other program did when they were chosen.
pub fn own_block() -> io::Result<&'static [u16]> {
    static BLOCK: LazyLock<Option<(Vec<u16>, UdpSocket)>> = LazyLock::new(|| {
        (FIRST_BLOCK..FIRST - BLOCK_SIZE).step_by(BLOCK_SIZE.into()).find_map(|first| {
            let mark = UdpSocket::bind((Ipv4Addr::LOCALHOST, first)).ok()?;
            let free = (first..first + BLOCK_SIZE).filter(|&port| try_binding(port).is_ok());
            Some((free.collect(), mark))
        })
    });
    BLOCK.as_ref().map(|(ports, _)| &ports[..]).ok_or_else(none_free)
}

fn none_free() -> io::Error {
    io::Error::other("no loopback port is free")
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn ports_come_in_turn_except_those_reserved_or_in_use() {
        let reservation = Reservation::new().unwrap();
        let in_use = free_port().unwrap();
        let _listener = TcpListener::bind((Ipv4Addr::LOCALHOST, in_use)).unwrap();
        let round: Vec<_> = (0..COUNT).map(|_| Reservation::new().unwrap().port).collect();
        assert_eq!(HashSet::<_>::from_iter(&round[..1000]).len(), 1000);
        assert!(!round.contains(&reservation.port));
        assert!(!round.contains(&in_use));
    }
}
