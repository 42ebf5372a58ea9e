//! Starting, signalling and collecting programs.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::time::Duration;

use crate::protocol::{reply, request};
use crate::sys::{self, Reaped};
use crate::watch::{self, Watch};

/// The programs that the gateway still waits for.
#[derive(Default)]
pub(crate) struct Children(Vec<Child>);

struct Child {
    /// The process id, which is also that of its group. The kernel does not reuse it before the
    /// child is reaped, so it is safe to signal.
    pid: i32,
    channel: OwnedFd,
    is_agent: bool,
    /// Where a watched command is told of a limit, until it has been stopped.
    output: Option<OwnedFd>,
}

impl Children {
    pub(crate) fn spawn(
        &mut self,
        channel: OwnedFd,
        descriptors: [OwnedFd; 4],
        kind: u8,
        is_watched: bool,
    ) {
        let [description, stdin, stdout, stderr] = descriptors;
        let mut command = match describe(description.into()) {
            Ok(command) => command,
            Err(error) => return crate::refuse(channel.as_fd(), &error),
        };
        let is_agent = kind != request::SPAWN;
        let output = (is_watched && !is_agent).then(|| stderr.try_clone().ok()).flatten();
        if kind == request::SPAWN_ON_TERMINAL {
            sys::take_terminal(&mut command);
        } else {
            command.process_group(0);
        }
        match command.stdin(stdin).stdout(stdout).stderr(stderr).spawn() {
            Ok(child) => {
                sys::send(channel.as_fd(), reply::DONE, 0, None);
                self.0.push(Child { pid: child.id().cast_signed(), channel, is_agent, output });
            }
            Err(_) if command.get_current_dir().is_some_and(|folder| !folder.is_dir()) => {
                sys::send(channel.as_fd(), reply::NO_FOLDER, 0, None);
            }
            Err(error) => crate::refuse(channel.as_fd(), &error),
        }
    }

    pub(crate) fn channels(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.0.iter().map(|child| child.channel.as_fd())
    }

    pub(crate) fn is_agent(&self, pid: i32) -> bool {
        self.0.iter().any(|child| child.pid == pid && child.is_agent)
    }

    pub(crate) fn output_of(&self, pid: i32) -> Option<&OwnedFd> {
        self.0.iter().find(|child| child.pid == pid)?.output.as_ref()
    }

    /// Passes on the signals that wait on the `ready` ones of [`Self::channels`].
    pub(crate) fn obey(&mut self, ready: &[bool]) {
        let mut ready = ready.iter();
        self.0.retain_mut(|child| {
            if ready.next() != Some(&true) {
                return true;
            }
            let asked = sys::receive(child.channel.as_fd()).map(|(signal, _)| signal.into());
            let signal = asked.unwrap_or(sys::SIGKILL);
            sys::kill(-child.pid, signal);
            if signal == sys::SIGKILL {
                // The program may have left its group, so it is signalled by itself too.
                sys::kill(child.pid, signal);
                child.output = None;
            }
            asked.is_some()
        });
    }

    /// Reports the programs that have ended, and says whether any descendant is left.
    pub(crate) fn reap(&mut self, mut watch: Option<&mut Watch>) -> bool {
        loop {
            match sys::reap() {
                Reaped::Child { pid, status } => {
                    for child in self.0.extract_if(.., |child| child.pid == pid) {
                        if let Some((watch, output)) = watch.as_mut().zip(child.output) {
                            for words in watch.last_words(pid, status) {
                                watch::tell(&output, &words);
                            }
                        }
                        sys::send(child.channel.as_fd(), reply::ENDED, status, None);
                    }
                }
                Reaped::StillRunning => return true,
                Reaped::NoChildren => return false,
            }
        }
    }

    /// Returns when no descendant is left.
    pub(crate) fn kill_all(&mut self) {
        let mut pause = Duration::from_micros(100);
        while self.reap(None) {
            if process::id() == 1 {
                sys::kill(-1, sys::SIGKILL);
            } else {
                kill_generation();
            }
            std::thread::sleep(pause);
            pause = (pause * 2).min(Duration::from_millis(20));
        }
    }
}

/// Kills our children and their groups. Their own children then become ours.
fn kill_generation() {
    let me = process::id().cast_signed();
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let Some(pid) = entry.file_name().to_str().and_then(|name| name.parse().ok()) else {
            continue;
        };
        if let Some((parent, group)) = parent_and_group(&entry.path())
            && parent == me
        {
            if group != me && group > 1 {
                sys::kill(-group, sys::SIGKILL);
            }
            sys::kill(pid, sys::SIGKILL);
        }
    }
}

fn parent_and_group(process: &Path) -> Option<(i32, i32)> {
    let stat = fs::read(process.join("stat")).ok()?;
    // The name before these fields may hold anything, brackets too.
    let fields = stat.rsplit(|byte| *byte == b')').next()?;
    let mut fields = str::from_utf8(fields).ok()?.split_whitespace().skip(1);
    Some((fields.next()?.parse().ok()?, fields.next()?.parse().ok()?))
}

fn describe(mut description: File) -> io::Result<Command> {
    let mut bytes = Vec::new();
    description.read_to_end(&mut bytes)?;
    let mut fields = bytes.split(|byte| *byte == 0).map(OsStr::from_bytes);
    let folder = Path::new(".").join(fields.next().unwrap_or_default());
    let count = fields.next().and_then(|count| count.to_str()?.parse().ok()).unwrap_or(0);
    let argv: Vec<_> = fields.by_ref().take(count).collect();
    let env: Vec<_> = std::iter::from_fn(|| fields.next().zip(fields.next())).collect();
    let (name, arguments) = argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let path = env.iter().rfind(|(name, _)| *name == "PATH").map(|(_, value)| *value);

    let mut command = Command::new(find(name, path, &folder)?);
    command.arg0(name).args(arguments).env_clear().envs(env).current_dir(folder);
    Ok(command)
}

/// Searching here lets the standard library use `posix_spawn` rather than `fork`.
fn find(name: &OsStr, path: Option<&OsStr>, folder: &Path) -> io::Result<PathBuf> {
    const ENOENT: i32 = 2;
    if name.as_bytes().contains(&b'/') {
        return Ok(name.into());
    }
    std::env::split_paths(path.unwrap_or("/usr/local/bin:/usr/bin:/bin".as_ref()))
        .map(|entry| Path::new(".").join(entry).join(name))
        .find(|program| {
            fs::metadata(folder.join(program))
                .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
        })
        .ok_or_else(|| io::Error::from_raw_os_error(ENOENT))
}
