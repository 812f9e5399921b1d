//! Loopback ports for listeners that start later.

use std::io;
use std::net::{Ipv4Addr, UdpSocket};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::net::TcpSocket;

/// The even ports from here on stay below those that the kernel gives to outgoing connections.
const FIRST: u16 = 20_000;
const COUNT: usize = 6000;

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
        reserved.ok_or_else(|| io::Error::other("no loopback port is free"))
    }

    pub fn of(port: u16) -> io::Result<Reservation> {
        let _mark = UdpSocket::bind((Ipv4Addr::LOCALHOST, port + 1))?;
        // It must not listen: a fork on another thread may keep it open for a moment.
        let probe = TcpSocket::new_v4()?;
        probe.set_reuseaddr(true)?;
        probe.bind((Ipv4Addr::LOCALHOST, port).into())?;
        Ok(Reservation { port, _mark })
    }
}

/// A port for a listener that nobody could take for another: permcheck's own, or one with a password.
pub fn free_port() -> io::Result<u16> {
    Ok(Reservation::new()?.port)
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
        let round: Vec<_> = (0..COUNT).map(|_| free_port().unwrap()).collect();
        assert_eq!(HashSet::<_>::from_iter(&round[..1000]).len(), 1000);
        assert!(!round.contains(&reservation.port));
        assert!(!round.contains(&in_use));
    }
}
