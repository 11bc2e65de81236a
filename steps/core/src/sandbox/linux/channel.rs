//! Hands descriptors from a child to its parent, without allocating.

use std::io::{IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};

use rustix::io::{Errno, Result, retry_on_intr};
use rustix::net::{
    AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketFlags, SocketType, recvmsg, sendmsg, socketpair,
};

const SPACE: usize = rustix::cmsg_space!(ScmRights(1));

/// The result of a call through libc.
pub(super) fn checked(result: impl Into<i64>) -> Result<i64> {
    match result.into() {
        -1 => Err(Errno::from_raw_os_error(nix::errno::Errno::last_raw())),
        value => Ok(value),
    }
}

pub(super) fn pair() -> Result<(OwnedFd, OwnedFd)> {
    socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)
}

/// Nobody reads until the child has started, so a full channel is an error and not a wait.
pub(super) fn send(channel: BorrowedFd, descriptor: BorrowedFd) -> Result<()> {
    let mut space = [MaybeUninit::uninit(); SPACE];
    let descriptors = [descriptor];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&descriptors));
    sendmsg(channel, &[IoSlice::new(&[0])], &mut control, SendFlags::DONTWAIT).map(drop)
}

/// There is none once the channel is shut down, or is empty and not waited on.
pub(super) fn receive(channel: BorrowedFd, waits: bool) -> Result<Option<OwnedFd>> {
    let mut space = [MaybeUninit::uninit(); SPACE];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let flags =
        RecvFlags::CMSG_CLOEXEC | if waits { RecvFlags::empty() } else { RecvFlags::DONTWAIT };
    match retry_on_intr(|| recvmsg(channel, &mut [IoSliceMut::new(&mut [0])], &mut control, flags))
    {
        Err(Errno::AGAIN) => return Ok(None),
        received => received?,
    };
    Ok(control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    }))
}
