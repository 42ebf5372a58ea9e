//! The system calls that the standard library lacks, as Linux defines them.

#![expect(unsafe_code, reason = "the executor is built without dependencies")]

pub(crate) mod limits;

use std::ffi::{c_int, c_short, c_ulong, c_void};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;
use std::{fs, io, ptr};

use crate::protocol::MAX_DESCRIPTORS;

#[cfg(any(target_arch = "mips", target_arch = "mips64", target_arch = "sparc64"))]
compile_error!("this architecture numbers its signals and socket options differently");

pub(crate) const SIGKILL: c_int = 9;
pub(crate) const SIGCHLD: c_int = 17;
pub(crate) const SIGCONT: c_int = 18;
pub(crate) const SIGSTOP: c_int = 19;
/// `SIGHUP`, `SIGINT`, `SIGQUIT` and `SIGTERM`.
pub(crate) const ENDING_SIGNALS: [c_int; 4] = [1, 2, 3, 15];
pub(crate) const O_NOCTTY: c_int = 0o400;
pub(crate) const O_NONBLOCK: c_int = 0o4000;
pub(crate) const AF_INET: c_int = 2;
pub(crate) const AF_INET6: c_int = 10;
const SIGPIPE: c_int = 13;
const SIG_SETMASK: c_int = 2;
const CLOEXEC: c_int = 0o200_0000;
const SOCK_STREAM: c_int = 1;
const SOL_SOCKET: c_int = 1;
const SCM_RIGHTS: c_int = 1;
const MSG_DONTWAIT: c_int = 0x40;
const MSG_NOSIGNAL: c_int = 0x4000;
const MSG_CMSG_CLOEXEC: c_int = 0x4000_0000;
const POLLIN: c_short = 1;
const WNOHANG: c_int = 1;
const WALL: c_int = 0x4000_0000;
const PR_SET_DUMPABLE: c_int = 4;
const PR_SET_CHILD_SUBREAPER: c_int = 36;
const TIOCSCTTY: c_ulong = 0x540e;

type SignalSet = [u64; 16];

#[repr(C)]
struct PollFd {
    fd: c_int,
    events: c_short,
    returned: c_short,
}

#[repr(C)]
struct MessageHeader {
    name: *mut c_void,
    name_length: u32,
    parts: *mut IoVector,
    part_count: usize,
    rights: *mut Rights,
    rights_length: usize,
    flags: c_int,
}

#[repr(C)]
struct IoVector(*mut u8, usize);

#[repr(C)]
struct Rights {
    length: usize,
    level: c_int,
    kind: c_int,
    descriptors: [c_int; MAX_DESCRIPTORS],
}

const RIGHTS_HEADER: usize = std::mem::offset_of!(Rights, descriptors);

unsafe extern "C" {
    pub(crate) safe fn kill(pid: c_int, signal: c_int) -> c_int;
    safe fn setsid() -> c_int;
    safe fn socket(domain: c_int, kind: c_int, protocol: c_int) -> c_int;
    fn close(fd: c_int) -> c_int;
    fn ioctl(fd: c_int, request: c_ulong, ...) -> c_int;
    fn poll(fds: *mut PollFd, count: c_ulong, timeout: c_int) -> c_int;
    fn prctl(option: c_int, ...) -> c_int;
    fn recvmsg(fd: c_int, message: *mut MessageHeader, flags: c_int) -> isize;
    fn sendmsg(fd: c_int, message: *const MessageHeader, flags: c_int) -> isize;
    fn signal(signal: c_int, handler: Option<extern "C" fn(c_int)>) -> usize;
    fn sigprocmask(how: c_int, set: *const SignalSet, old: *mut SignalSet) -> c_int;
    fn waitpid(pid: c_int, status: *mut c_int, options: c_int) -> c_int;
    fn write(fd: c_int, bytes: *const u8, count: usize) -> isize;
}

fn checked(result: c_int) -> io::Result<c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// Sheds what was inherited, adopts orphans, and keeps children from inspecting this process.
/// It must run before anything is opened.
pub(crate) fn detach() -> io::Result<()> {
    // It fails only for a launcher's session leader, which has no terminal either.
    setsid();
    let inherited: Vec<c_int> = fs::read_dir("/proc/self/fd")?
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
        .collect();
    // SAFETY: nothing owns these descriptors yet, and the other calls take plain values.
    unsafe {
        for fd in inherited.into_iter().filter(|fd| *fd > 2) {
            close(fd);
        }
        for number in (1..32).filter(|number| *number != SIGPIPE) {
            signal(number, None);
        }
        checked(sigprocmask(SIG_SETMASK, &[0; 16], ptr::null_mut()))?;
        checked(prctl(PR_SET_CHILD_SUBREAPER, c_ulong::from(true)))?;
        checked(prctl(PR_SET_DUMPABLE, c_ulong::from(false)))?;
    }
    Ok(())
}

/// Has `handler` called for a signal. It may only use atomics and [`nudge`].
pub(crate) fn on_signal(number: c_int, handler: extern "C" fn(c_int)) {
    // SAFETY: the only handler that is passed here uses nothing else.
    unsafe { signal(number, Some(handler)) };
}

/// Writes one byte, as a signal handler may.
pub(crate) fn nudge(fd: c_int) {
    // SAFETY: the buffer holds one byte.
    unsafe { write(fd, &0, 1) };
}

/// Waits until some of `fds` can be read or have ended, and says which. A signal gives none,
/// as does the end of `patience`.
pub(crate) fn readable<'a>(
    fds: impl Iterator<Item = BorrowedFd<'a>>,
    patience: Option<Duration>,
) -> Vec<bool> {
    let timeout = patience.and_then(|time| time.as_micros().div_ceil(1000).try_into().ok());
    let mut fds: Vec<_> =
        fds.map(|fd| PollFd { fd: fd.as_raw_fd(), events: POLLIN, returned: 0 }).collect();
    // SAFETY: the count is the vector's length.
    unsafe { poll(fds.as_mut_ptr(), fds.len() as c_ulong, timeout.unwrap_or(-1)) };
    fds.iter().map(|fd| fd.returned != 0).collect()
}

/// The next byte and its descriptors, or `None` at the end of the socket.
pub(crate) fn receive(socket: BorrowedFd<'_>) -> Option<(u8, Vec<OwnedFd>)> {
    let mut byte = 0;
    let mut part = IoVector(&raw mut byte, 1);
    let mut rights = Rights { length: 0, level: 0, kind: 0, descriptors: [0; MAX_DESCRIPTORS] };
    let mut message = message(&mut part, &mut rights, MAX_DESCRIPTORS);
    // SAFETY: the message points at live buffers of the stated sizes.
    if unsafe { recvmsg(socket.as_raw_fd(), &raw mut message, MSG_CMSG_CLOEXEC) } <= 0 {
        return None;
    }
    let count = rights.length.saturating_sub(RIGHTS_HEADER) / size_of::<c_int>();
    // SAFETY: the kernel has just installed these descriptors for us.
    let own = |fd: &c_int| unsafe { OwnedFd::from_raw_fd(*fd) };
    Some((byte, rights.descriptors.iter().take(count).map(own).collect()))
}

/// Sends a reply. A gateway that no longer listens is noticed elsewhere.
pub(crate) fn send(socket: BorrowedFd<'_>, kind: i32, value: i32, fd: Option<&OwnedFd>) {
    let mut words = [kind, value];
    let mut part = IoVector(words.as_mut_ptr().cast(), size_of_val(&words));
    let mut rights = Rights {
        length: RIGHTS_HEADER + size_of::<c_int>(),
        level: SOL_SOCKET,
        kind: SCM_RIGHTS,
        descriptors: [fd.map_or(-1, AsRawFd::as_raw_fd); MAX_DESCRIPTORS],
    };
    let message = message(&mut part, &mut rights, usize::from(fd.is_some()));
    // SAFETY: the message points at live buffers of the stated sizes.
    unsafe { sendmsg(socket.as_raw_fd(), &raw const message, MSG_DONTWAIT | MSG_NOSIGNAL) };
}

fn message(part: &mut IoVector, rights: &mut Rights, count: usize) -> MessageHeader {
    MessageHeader {
        name: ptr::null_mut(),
        name_length: 0,
        parts: part,
        part_count: 1,
        rights,
        rights_length: if count == 0 { 0 } else { RIGHTS_HEADER + count * size_of::<c_int>() },
        flags: 0,
    }
}

pub(crate) fn tcp_socket(family: c_int) -> io::Result<OwnedFd> {
    let fd = checked(socket(family, SOCK_STREAM | CLOEXEC, 0))?;
    // SAFETY: the descriptor is new.
    Ok(unsafe { OwnedFd::from_raw_fd(fd) })
}

/// Makes the program lead a session whose terminal is its standard input.
pub(crate) fn take_terminal(command: &mut Command) {
    // SAFETY: both calls are allowed between fork and exec.
    unsafe {
        command
            .pre_exec(|| checked(setsid()).and_then(|_| checked(ioctl(0, TIOCSCTTY, 0))).map(drop));
    }
}

pub(crate) enum Reaped {
    Child { pid: c_int, status: c_int },
    StillRunning,
    NoChildren,
}

/// Collects one child that has ended.
pub(crate) fn reap() -> Reaped {
    let mut status = 0;
    // SAFETY: the pointer is to a live integer.
    match unsafe { waitpid(-1, &raw mut status, WNOHANG | WALL) } {
        0 => Reaped::StillRunning,
        ..0 => Reaped::NoChildren,
        pid => Reaped::Child { pid, status },
    }
}
