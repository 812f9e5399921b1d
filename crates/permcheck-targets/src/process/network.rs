//! The loopback of a process. For an isolated one, its keeper makes the sockets.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::net::{Ipv4Addr, SocketAddr};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;

use rustix::net::{self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, SocketType};
use tokio::net::{TcpListener, TcpSocket, TcpStream};

use super::leftovers::Lifeline;

#[derive(Clone, Default)]
pub struct Network {
    keeper: Option<Arc<Lifeline>>,
}

impl Network {
    pub(super) fn new(keeper: Option<Arc<Lifeline>>) -> Network {
        Network { keeper }
    }

    /// Whether this is a loopback of the process's own, on which every port is free.
    pub fn is_private(&self) -> bool {
        self.keeper.is_some()
    }

    pub fn listen(&self, port: u16) -> io::Result<TcpListener> {
        let socket = self.socket()?;
        socket.set_reuseaddr(true)?;
        socket.bind(SocketAddr::from((Ipv4Addr::LOCALHOST, port)))?;
        socket.listen(1024)
    }

    pub async fn connect(&self, port: u16) -> io::Result<TcpStream> {
        let socket = self.socket()?;
        socket.set_nodelay(true)?;
        socket.connect(SocketAddr::from((Ipv4Addr::LOCALHOST, port))).await
    }

    fn socket(&self) -> io::Result<TcpSocket> {
        let Some(keeper) = &self.keeper else { return TcpSocket::new_v4() };
        let stream =
            std::net::TcpStream::from(receive_socket(keeper.socket.lock().unwrap().as_fd())?);
        stream.set_nonblocking(true)?;
        Ok(TcpSocket::from_std_stream(stream))
    }
}

fn receive_socket(lifeline: BorrowedFd) -> io::Result<OwnedFd> {
    let gone = || io::Error::other("the process has ended");
    rustix::io::write(lifeline, b"?").map_err(|_| gone())?;
    let socket = receive_descriptor(lifeline).ok_or_else(gone)?;
    rustix::io::fcntl_setfd(&socket, rustix::io::FdFlags::CLOEXEC)?;
    Ok(socket)
}

/// The keeper's side of [`receive_socket`]. Like the two below, it does not allocate.
pub(super) fn send_socket(lifeline: BorrowedFd) {
    let socket = net::socket(AddressFamily::INET, SocketType::STREAM, None);
    send_descriptor(lifeline, socket.as_ref().ok().map(AsFd::as_fd));
}

pub(super) fn send_descriptor(over: BorrowedFd, descriptor: Option<BorrowedFd>) {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(descriptor.as_slice()));
    let _ = net::sendmsg(over, &[IoSlice::new(b"!")], &mut control, SendFlags::empty());
}

pub(super) fn receive_descriptor(over: BorrowedFd) -> Option<OwnedFd> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let receive =
        || net::recvmsg(over, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::empty());
    rustix::io::retry_on_intr(receive).ok()?;
    match control.drain().next()? {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    }
}
