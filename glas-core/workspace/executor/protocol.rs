//! What the gateway and the executor say to each other, over `SOCK_SEQPACKET` sockets.
//!
//! A request is one byte on the control socket, with descriptors: a socket for this request's
//! replies, and then whatever the request needs. A reply is two native `i32`s, a kind and a value,
//! with at most one descriptor. When the control socket ends, so does everything.

/// The most descriptors that a request carries.
pub(crate) const MAX_DESCRIPTORS: usize = 5;

pub(crate) mod request {
    /// Starts a program. It carries a file and the three standard streams. The file holds fields
    /// that each end with NUL: the folder, the number of arguments, the arguments, and then each
    /// variable's name and value. A later byte on the reply socket is a signal for the program's
    /// group, and closing that socket kills the group.
    pub(crate) const SPAWN: u8 = 1;
    /// As `SPAWN`, in a new session that the standard input controls.
    pub(crate) const SPAWN_ON_TERMINAL: u8 = 2;
    /// Kills every descendant.
    pub(crate) const STOP_ALL: u8 = 3;
    /// Asks for an IPv4 TCP socket in the executor's network.
    pub(crate) const SOCKET: u8 = 4;
    /// Asks for the master side of a new terminal.
    pub(crate) const TERMINAL: u8 = 5;
    /// Asks for the executor's working folder, with whatever is mounted below it.
    pub(crate) const FOLDER: u8 = 6;
    /// As `SOCKET`, for IPv6.
    pub(crate) const SOCKET_V6: u8 = 7;
    /// As `SPAWN`, for a program that the gateway talks to. Like one on a terminal, it counts as an
    /// agent, and is spared when its commands reach a limit.
    pub(crate) const SPAWN_PIPED: u8 = 8;
    /// Sets limits, which only a process 1 accepts. It carries a file of [settings](super::setting),
    /// whose names and values each end with NUL, and a file with a seccomp program or nothing. The
    /// reply has the [`held`](super::held) bits, and a stream socket for [lines](super::line).
    pub(crate) const CONFINE: u8 = 9;
}

/// Each is a field of the gateway's `Confinement`.
pub(crate) mod setting {
    pub(crate) const MEMORY: &str = "memory";
    pub(crate) const MEMORY_RESERVE: &str = "memory_reserve";
    pub(crate) const PROCESS_MEMORY: &str = "process_memory";
    pub(crate) const PROCESSES: &str = "processes";
    pub(crate) const KERNEL_PROCESSES: &str = "kernel_processes";
    /// It is given once for each folder.
    pub(crate) const MEMORY_FOLDER: &str = "memory_folder";
    pub(crate) const SCRATCH: &str = "scratch";
    pub(crate) const DISK: &str = "disk";
    pub(crate) const DISK_RESERVE: &str = "disk_reserve";
}

/// What the kernel turned out to enforce.
pub(crate) mod held {
    pub(crate) const FILTER: i32 = 1;
    pub(crate) const PROCESS_MEMORY: i32 = 2;
}

/// How the executor's lines start. The gateway's hold three numbers: the bytes that the sandbox's
/// folders take on the disk, those that they took at the start, and those that are free there.
pub(crate) mod line {
    /// A limit was reached. The rest says which, and what was stopped.
    pub(crate) const REACHED: &str = "reached ";
    /// Answers the gateway's line with the bytes that may be written before the next is due.
    pub(crate) const ROOM: &str = "room ";
}

pub(crate) mod reply {
    /// The request was carried out. On the control socket: first that the executor is ready, and
    /// last that every descendant is dead.
    pub(crate) const DONE: i32 = 0;
    /// It failed, with this `errno`.
    pub(crate) const FAILED: i32 = 1;
    /// The program's folder does not exist.
    pub(crate) const NO_FOLDER: i32 = 2;
    /// The program ended, with this wait status.
    pub(crate) const ENDED: i32 = 3;
}
