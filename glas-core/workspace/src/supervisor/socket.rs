//! A socket to the executor. Replies have a fixed size and name no path or process.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::time::Duration;

use glas_core::{Code, Error, Result};
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, Shutdown, SocketFlags, SocketType,
};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use super::protocol::{MAX_DESCRIPTORS, reply};

#[derive(Debug)]
pub(super) struct ExecutorSocket(AsyncFd<OwnedFd>);

pub(super) struct ExecutorReply {
    pub(super) kind: i32,
    pub(super) value: i32,
    pub(super) descriptor: Option<OwnedFd>,
}

impl ExecutorSocket {
    /// Our end and the executor's.
    pub(super) fn pair() -> io::Result<(Self, OwnedFd)> {
        let (ours, theirs) = net::socketpair(
            AddressFamily::UNIX,
            SocketType::SEQPACKET,
            SocketFlags::CLOEXEC,
            None,
        )?;
        Ok((Self(super::watch(ours)?), theirs))
    }

    pub(super) async fn send(&self, byte: u8, descriptors: &[BorrowedFd<'_>]) -> io::Result<()> {
        let send = |socket: &OwnedFd| {
            let mut space =
                [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
            let mut rights = SendAncillaryBuffer::new(&mut space);
            rights.push(SendAncillaryMessage::ScmRights(descriptors));
            let flags = SendFlags::DONTWAIT | SendFlags::NOSIGNAL;
            net::sendmsg(socket, &[IoSlice::new(&[byte])], &mut rights, flags)?;
            Ok(())
        };
        self.0.async_io(Interest::WRITABLE, send).await
    }

    pub(super) async fn receive(&self) -> Result<ExecutorReply> {
        let receive = |socket: &OwnedFd| match receive_now(socket) {
            // The other end closed with a signal unread. Its last reply is still there.
            Err(Errno::CONNRESET) => Ok(receive_now(socket)?),
            received => Ok(received?),
        };
        self.0.async_io(Interest::READABLE, receive).await.ok().flatten().ok_or_else(lost)
    }

    pub(super) fn close_for_writing(&self) {
        let _ = net::shutdown(&self.0, Shutdown::Write);
    }

    pub(super) fn block_until_readable(&self, limit: Duration) {
        let limit = Timespec::try_from(limit).unwrap_or_default();
        let wait = || rustix::event::poll(&mut [PollFd::new(&self.0, PollFlags::IN)], Some(&limit));
        let _ = rustix::io::retry_on_intr(wait);
    }
}

impl ExecutorReply {
    /// Whether the request was carried out.
    pub(super) fn done(&self) -> Result<()> {
        match self.kind {
            reply::DONE => Ok(()),
            reply::FAILED => Err(io::Error::from_raw_os_error(self.value).into()),
            _ => Err(lost()),
        }
    }
}

pub(super) fn lost() -> Error {
    Error::new(Code::SANDBOX_LOST, "the executor that starts programs has ended")
}

fn receive_now(socket: &OwnedFd) -> Result<Option<ExecutorReply>, Errno> {
    let (mut kind, mut value) = ([0; 4], [0; 4]);
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut rights = RecvAncillaryBuffer::new(&mut space);
    let parts = &mut [IoSliceMut::new(&mut kind), IoSliceMut::new(&mut value)];
    let flags = RecvFlags::DONTWAIT | RecvFlags::CMSG_CLOEXEC;
    let length = net::recvmsg(socket, parts, &mut rights, flags)?.bytes;
    let descriptor = rights.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    });
    let (kind, value) = (i32::from_ne_bytes(kind), i32::from_ne_bytes(value));
    Ok((length == 8).then_some(ExecutorReply { kind, value, descriptor }))
}
