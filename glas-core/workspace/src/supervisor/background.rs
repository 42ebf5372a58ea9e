//! What still runs under the executor, as the host's `/proc` shows it.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use glas_core::workspace::{BackgroundProcesses, ProcessTree, Streams};
use glas_core::{Code, Error, Result, async_trait};
use rustix::process::{Pid, Signal, kill_process};

use super::socket::{ExecutorSocket, lost};
use super::{EXECUTOR_PATH, Supervisor, TIMEOUT, stuck};

/// Before a shell's line, it makes the shell outlive what it starts with `&`. A list of processes
/// shows the line without it.
pub const WAIT_FOR_CHILDREN: &str = "trap wait EXIT; ";

const PAUSE: Duration = Duration::from_millis(2);
/// `SIGKILL` among a process's pending signals, where it stays until the process is gone.
const KILL_PENDING: u64 = 1 << 8;
/// `PF_EXITING` among a thread's flags.
const EXITING: u64 = 4;

/// The programs that the gateway talks to.
#[derive(Debug, Default)]
pub(super) struct Attached(Mutex<Vec<(Weak<ExecutorSocket>, Streams)>>);

impl Attached {
    pub(super) fn add(&self, socket: &Arc<ExecutorSocket>, streams: Streams) {
        let mut sockets = self.sockets();
        sockets.retain(|(socket, _)| socket.strong_count() > 0);
        sockets.push((Arc::downgrade(socket), streams));
    }

    fn sockets(&self) -> MutexGuard<'_, Vec<(Weak<ExecutorSocket>, Streams)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A child of the executor, and every process from it down.
struct Family {
    tree: ProcessTree,
    members: Vec<u32>,
    /// Whether its top has been killed or is exiting, and is not yet gone.
    is_dying: bool,
}

#[async_trait]
impl BackgroundProcesses for Supervisor {
    async fn list(&self) -> Result<Vec<ProcessTree>> {
        let families = self.until(|families| !families.iter().any(|it| it.is_dying)).await?;
        Ok(families.into_iter().map(|family| family.tree).collect())
    }

    async fn stop_attached(&self) -> Result<()> {
        for socket in self.attached.sockets().drain(..).filter_map(|(socket, _)| socket.upgrade()) {
            socket.close_for_writing();
        }
        Ok(())
    }

    async fn stop_except(&self, spared: &[u32]) -> Result<()> {
        let kill_others = |families: &[Family]| {
            let others = || families.iter().filter(|family| !spared.contains(&family.tree.id));
            let members = others().flat_map(|family| &family.members);
            for pid in members.filter_map(|pid| Pid::from_raw(pid.cast_signed())) {
                let _ = kill_process(pid, Signal::KILL);
            }
            others().next().is_none()
        };
        self.until(kill_others).await.map(drop)
    }

    async fn spare_interface(&self) -> Result<()> {
        self.attached.sockets().retain(|(_, streams)| *streams == Streams::Piped);
        let mut tops = self.until(|_| true).await?.into_iter().map(|family| family.tree.id);
        // There is none if the program has ended already.
        if let Some(id) = tops.find(|id| terminal_session(*id) == Some(*id)) {
            self.interface.get_or_init(|| id);
        }
        Ok(())
    }
}

impl Supervisor {
    /// Looks at the processes until `is_done` accepts them.
    async fn until(&self, is_done: impl Fn(&[Family]) -> bool + Sync) -> Result<Vec<Family>> {
        let look = async {
            // The executor answers only after it has killed the programs whose handles were dropped.
            self.working_folder().await?;
            let launcher = self.child.lock().await.as_ref().and_then(tokio::process::Child::id);
            let launcher = launcher.ok_or_else(lost)?;
            let interface = self.interface.get().copied();
            loop {
                let found =
                    tokio::task::spawn_blocking(move || families(launcher, interface)).await;
                let found =
                    found.map_err(|error| Error::new(Code::INTERNAL, error.to_string()))??;
                if is_done(&found) {
                    return Ok(found);
                }
                tokio::time::sleep(PAUSE).await;
            }
        };
        tokio::time::timeout(TIMEOUT, look).await.map_err(|_| stuck())?
    }
}

fn families(launcher: u32, interface: Option<u32>) -> Result<Vec<Family>> {
    let mut children = HashMap::<u32, Vec<u32>>::new();
    for entry in fs_err::read_dir("/proc")?.flatten() {
        let pid = entry.file_name().to_str().and_then(|name| name.parse().ok());
        if let Some((pid, parent)) = pid.and_then(|pid| Some((pid, living_parent(pid)?))) {
            children.entry(parent).or_default().push(pid);
        }
    }
    // A program can take the executor's name, but only below the executor, which is met first.
    let is_executor = |pid: &u32| {
        arguments(*pid).first().is_some_and(|name| name == EXECUTOR_PATH || name == "glas-executor")
    };
    let executor = from_the_top(launcher, &mut children.clone()).into_iter().find(is_executor);
    let executor = executor.ok_or_else(|| {
        Error::new(Code::SANDBOX_LOST, "/proc does not show the sandbox's processes")
            .hint("mount it without `hidepid`")
    })?;
    let (mut tops, mut next) = (Vec::new(), children.remove(&executor).unwrap_or_default());
    next.reverse();
    while let Some(pid) = next.pop() {
        if interface.is_some() && terminal_session(pid) == interface {
            next.extend(children.remove(&pid).unwrap_or_default());
        } else {
            tops.push(pid);
        }
    }
    let family = |id| {
        let members = from_the_top(id, &mut children);
        Family { tree: ProcessTree { id, command: command(id) }, members, is_dying: is_dying(id) }
    };
    Ok(tops.into_iter().map(family).collect())
}

/// `top` and its descendants, parents first. They are taken out of `children`.
fn from_the_top(top: u32, children: &mut HashMap<u32, Vec<u32>>) -> Vec<u32> {
    let (mut found, mut next) = (Vec::new(), VecDeque::from([top]));
    while let Some(pid) = next.pop_front() {
        next.extend(children.remove(&pid).unwrap_or_default());
        found.push(pid);
    }
    found
}

/// Empty for a process that has gone.
fn read(pid: u32, file: &str) -> String {
    let bytes = std::fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Those of a `stat` file after the name, which may hold anything, brackets too.
fn fields(stat: &str) -> impl Iterator<Item = &str> {
    stat.rsplit(')').next().unwrap_or_default().split_whitespace()
}

/// `None` for a process that has ended.
fn living_parent(pid: u32) -> Option<u32> {
    let stat = read(pid, "stat");
    let mut fields = fields(&stat);
    let (state, parent, threads) = (fields.next()?, fields.next()?, fields.nth(15)?);
    // A process whose first thread alone has ended shows as a zombie too.
    parent.parse().ok().filter(|_| !matches!(state, "Z" | "X") || threads != "1")
}

/// The id of a process's session, if that has a terminal.
fn terminal_session(pid: u32) -> Option<u32> {
    let stat = read(pid, "stat");
    let mut fields = fields(&stat);
    let (session, terminal) = (fields.nth(3)?, fields.next()?);
    session.parse().ok().filter(|_| terminal != "0")
}

/// A process that is exiting by itself takes no more signals, but kills its other threads.
fn is_dying(pid: u32) -> bool {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let mut all_exit = true;
    for thread in threads.map(|thread| thread.file_name()) {
        let read = |file| read(pid, &format!("task/{}/{file}", thread.display()));
        let (status, stat) = (read("status"), read("stat"));
        let mut pending = status.lines().filter_map(|line| {
            let mask = line.strip_prefix("ShdPnd:").or(line.strip_prefix("SigPnd:"))?;
            u64::from_str_radix(mask.trim(), 16).ok()
        });
        if pending.any(|mask| mask & KILL_PENDING != 0) {
            return true;
        }
        let flags = fields(&stat).nth(6).and_then(|flags| flags.parse::<u64>().ok());
        all_exit &= flags.is_none_or(|flags| flags & EXITING != 0);
    }
    all_exit
}

fn arguments(pid: u32) -> Vec<String> {
    read(pid, "cmdline").split('\0').filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// For a shell that was given a line, that line.
fn command(pid: u32) -> String {
    let words = arguments(pid);
    match words.iter().map(String::as_str).collect::<Vec<_>>().as_slice() {
        [shell, "-c", "--", line] | [shell, "-c", line] if shell.ends_with("sh") => {
            line.strip_prefix(WAIT_FOR_CHILDREN).unwrap_or(line).to_owned()
        }
        [] => read(pid, "comm").trim_end().to_owned(),
        words => words.join(" "),
    }
}

#[cfg(test)]
mod tests {
    use std::process::{Command, Stdio};

    use rustix::process::{WaitId, WaitIdOptions, waitid};

    use super::*;

    #[test]
    fn a_process_that_exits_before_it_is_killed_is_dying() {
        let mut cat = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
        assert!(!is_dying(cat.id()));
        cat.stdin = None;
        let pid = Pid::from_child(&cat);
        waitid(WaitId::Pid(pid), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT).unwrap();
        kill_process(pid, Signal::KILL).unwrap();
        assert!(is_dying(cat.id()));
        cat.wait().unwrap();
    }
}
