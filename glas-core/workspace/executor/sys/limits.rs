//! The system calls behind the limits and the filter.

use std::ffi::{c_int, c_long, c_ulong, c_void};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::{io, ptr};

use super::{MSG_DONTWAIT, MSG_NOSIGNAL, checked, prctl};

pub(crate) const RLIMIT_DATA: c_int = 2;
pub(crate) const RLIMIT_NPROC: c_int = 6;
const PR_SET_NO_NEW_PRIVS: c_int = 38;
const SECCOMP_SET_MODE_FILTER: c_long = 1;
/// Without it, kernels before 5.16 slow every filtered program with a Spectre mitigation.
const SECCOMP_FILTER_FLAG_SPEC_ALLOW: c_long = 4;
const SCHED_FLAG_RESET_ON_FORK: u64 = 1;
const IPC_RMID: c_int = 0;
const PIDFD_OPEN: c_long = 434;
const PIDFD_GETFD: c_long = 438;
const NONE: c_long = 0;

/// The numbers of `seccomp`, `sched_setattr` and `sched_getattr`. No call has the number -1.
const CALLS: (c_long, c_long, c_long) = if cfg!(target_arch = "x86_64") {
    (317, 314, 315)
} else if cfg!(target_arch = "aarch64") {
    (277, 274, 275)
} else {
    (-1, -1, -1)
};

#[repr(C)]
struct FilterProgram {
    length: u16,
    instructions: *const u8,
}

#[repr(C)]
#[derive(Default)]
struct Scheduling {
    size: u32,
    policy: u32,
    flags: u64,
    nice: i32,
    priority: u32,
    slice_nanoseconds: u64,
    unused: [u64; 2],
}

#[repr(C)]
#[derive(Default)]
struct FileSystem {
    preferred_size: c_ulong,
    block_size: c_ulong,
    blocks: c_ulong,
    free_blocks: c_ulong,
    available_blocks: c_ulong,
    files: c_ulong,
    free_files: c_ulong,
    unused: [c_ulong; 24],
}

unsafe extern "C" {
    fn fstatvfs(fd: c_int, found: *mut FileSystem) -> c_int;
    fn getrlimit(resource: c_int, limits: *mut [c_ulong; 2]) -> c_int;
    fn send(fd: c_int, bytes: *const u8, count: usize, flags: c_int) -> isize;
    fn setrlimit(resource: c_int, limits: *const [c_ulong; 2]) -> c_int;
    fn shmctl(id: c_int, command: c_int, status: *mut c_void) -> c_int;
    fn syscall(number: c_long, ...) -> c_long;
}

fn checked_long(result: c_long) -> io::Result<c_int> {
    checked(c_int::try_from(result).unwrap_or(-1))
}

/// Lowers a resource limit for good. One that is lower already stays.
pub(crate) fn lower_limit(resource: c_int, most: u64) -> io::Result<()> {
    let (mut limits, most) = ([0; 2], c_ulong::try_from(most).unwrap_or(c_ulong::MAX));
    // SAFETY: both calls take a pair of limits.
    unsafe {
        checked(getrlimit(resource, &raw mut limits))?;
        checked(setrlimit(resource, &limits.map(|limit| limit.min(most)))).map(drop)
    }
}

/// Puts this process and all that it starts under a seccomp program.
pub(crate) fn install_filter(code: &[u8]) -> io::Result<()> {
    let length = u16::try_from(code.len() / 8).map_err(io::Error::other)?;
    let program = FilterProgram { length, instructions: code.as_ptr() };
    let (mode, flags) = (SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW);
    // SAFETY: the program points at that many instructions, which the kernel copies and checks.
    unsafe {
        checked(prctl(PR_SET_NO_NEW_PRIVS, c_ulong::from(true), NONE, NONE, NONE))?;
        checked_long(syscall(CALLS.0, mode, flags, &raw const program)).map(drop)
    }
}

/// Asks for short time slices, with which Linux 6.12 and later wake this process ahead of
/// thousands of busy ones. Children do not inherit that.
pub(crate) fn wake_promptly() {
    let mut scheduling = Scheduling::default();
    // SAFETY: the size is that of the structure, which the first call fills in.
    unsafe {
        if syscall(CALLS.2, NONE, &raw mut scheduling, size_of::<Scheduling>(), NONE) == 0 {
            scheduling.flags = SCHED_FLAG_RESET_ON_FORK;
            scheduling.slice_nanoseconds = 300_000;
            syscall(CALLS.1, NONE, &raw const scheduling, NONE);
        }
    }
}

fn file_system(folder: BorrowedFd<'_>) -> FileSystem {
    let mut found = FileSystem::default();
    // SAFETY: the structure is larger than the C library's.
    unsafe { fstatvfs(folder.as_raw_fd(), &raw mut found) };
    found
}

pub(crate) fn free_bytes(folder: BorrowedFd<'_>) -> u64 {
    let found = file_system(folder);
    let bytes = found.available_blocks.saturating_mul(found.block_size);
    usize::try_from(bytes).unwrap_or(usize::MAX) as u64
}

/// The bytes that a folder in memory holds, and whether it has room for no more.
pub(crate) fn memory_folder_usage(folder: BorrowedFd<'_>) -> (u64, bool) {
    /// About what the kernel needs for a file, however empty.
    const FILE_BYTES: c_ulong = 1024;
    let found = file_system(folder);
    let content = found.blocks.saturating_sub(found.free_blocks).saturating_mul(found.block_size);
    let files = found.files.saturating_sub(found.free_files).saturating_mul(FILE_BYTES);
    let bytes = usize::try_from(content.saturating_add(files)).unwrap_or(usize::MAX);
    (bytes as u64, found.blocks > 0 && found.available_blocks == 0)
}

/// Removes a System V shared memory segment, once nothing is attached to it.
pub(crate) fn remove_segment(id: c_int) {
    // SAFETY: this command takes no structure.
    unsafe { shmctl(id, IPC_RMID, ptr::null_mut()) };
}

/// Sends on a socket that another process has open, which `/proc` cannot reopen. It never waits.
pub(crate) fn send_as(pid: c_int, fd: c_int, bytes: &[u8]) -> io::Result<()> {
    // SAFETY: each descriptor is new, and the count is the slice's length.
    let sent = unsafe {
        let own = |result| checked_long(result).map(|fd| OwnedFd::from_raw_fd(fd));
        let process = own(syscall(PIDFD_OPEN, c_long::from(pid), NONE))?;
        let process_fd = c_long::from(process.as_raw_fd());
        let socket = own(syscall(PIDFD_GETFD, process_fd, c_long::from(fd), NONE))?;
        let sent =
            send(socket.as_raw_fd(), bytes.as_ptr(), bytes.len(), MSG_DONTWAIT | MSG_NOSIGNAL);
        usize::try_from(sent).map_err(|_| io::Error::last_os_error())
    };
    sent.map(drop)
}
