//! Stopping a command, and writing the reason into its output.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::time::Duration;

use super::commands::{Command, Role};
use super::processes::Process;
use crate::children::Children;
use crate::sys::{self, limits};

/// Of a runaway that is scattered over thousands of commands, only so many are told.
const MOST_TOLD: usize = 16;

#[derive(Default)]
pub(super) struct Stopper {
    /// Killed, and still listed. What they hold is no reason to stop another command.
    dying: BTreeSet<i32>,
}

impl Stopper {
    pub(super) fn living(&mut self, mut all: Vec<Process>) -> Vec<Process> {
        let dying = all.extract_if(.., |process| self.dying.contains(&process.pid));
        self.dying = dying.map(|process| process.pid).collect();
        all
    }

    pub(super) fn has_stopped(&self, pid: i32) -> bool {
        self.dying.contains(&pid)
    }

    /// Says whether anyone still waits for these commands, and so hears `text`.
    pub(super) fn stop(
        &mut self,
        commands: &[&Command<'_>],
        text: &str,
        children: &Children,
    ) -> bool {
        // They take nothing more while they are told, and their end comes after the reason.
        for command in commands {
            signal(command, sys::SIGSTOP, children);
        }
        let mut is_heard = false;
        for (index, command) in commands.iter().enumerate() {
            if let Some(output) = children.output_of(command.leader) {
                tell(output, text);
                is_heard = true;
            } else if index < MOST_TOLD
                && let Some(first) =
                    command.processes.iter().min_by_key(|it| it.pid != command.leader)
            {
                // An agent's standard output is its protocol.
                let streams: &[i32] = if command.role == Role::Command { &[2, 1] } else { &[2] };
                let _ = streams.iter().any(|fd| write(first.pid, *fd, text).is_ok());
                is_heard |= first.parent != 1 || command.role == Role::Agent;
            }
        }
        for command in commands {
            signal(command, sys::SIGKILL, children);
            self.dying.extend(command.processes.iter().map(|process| process.pid));
        }
        is_heard
    }
}

fn signal(command: &Command<'_>, signal: i32, children: &Children) {
    // A group is signalled at one stroke, so none of its new children gets away.
    let groups: BTreeSet<_> = command.processes.iter().map(|process| process.group).collect();
    for group in groups {
        if command.role == Role::Command && group > 1 && !children.is_agent(group) {
            sys::kill(-group, signal);
        }
    }
    for process in &command.processes {
        sys::kill(process.pid, signal);
    }
}

pub(super) fn pause_all() {
    sys::kill(-1, sys::SIGSTOP);
}

pub(super) fn resume_all() {
    sys::kill(-1, sys::SIGCONT);
}

/// Adds `text` to the output of a command that the gateway started.
pub(crate) fn tell(output: &impl AsRawFd, text: &str) {
    let _ = write(1, output.as_raw_fd(), text);
}

/// The stream is opened anew, since its own descriptor could make this process wait for ever.
fn write(pid: i32, fd: i32, text: &str) -> io::Result<()> {
    const ENXIO: i32 = 6;
    const DEV_NULL: u64 = 0x103;
    let line = format!("\n[{text}]\n");
    let attempt = || {
        let mut options = File::options();
        options.append(true).custom_flags(sys::O_NOCTTY | sys::O_NONBLOCK);
        match options.open(format!("/proc/{pid}/fd/{fd}")) {
            Ok(stream) if stream.metadata()?.rdev() == DEV_NULL => {
                Err(io::ErrorKind::NotFound.into())
            }
            Ok(mut stream) => stream.write_all(line.as_bytes()),
            Err(error) if error.raw_os_error() == Some(ENXIO) => {
                limits::send_as(pid, fd, line.as_bytes())
            }
            Err(error) => Err(error),
        }
    };
    for _ in 0..50 {
        match attempt() {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                std::thread::sleep(Duration::from_millis(10));
            }
            written => return written,
        }
    }
    Err(io::ErrorKind::WouldBlock.into())
}
