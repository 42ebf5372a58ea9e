//! The gateway's side of the executor, the small program that starts all others.

mod background;
mod pipe;
#[path = "../executor/protocol.rs"]
pub(crate) mod protocol;
mod socket;
mod spawn;

use std::fs::File;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::sync::OnceLock;
use std::time::Duration;

use glas_core::workspace::{BackgroundProcesses as _, Command, Process};
use glas_core::{Code, Error, Result, text};
use rustix::fs::{MemfdFlags, SealFlags};
use rustix::process::{Pid, Signal};
use tokio::io::AsyncReadExt;
use tokio::io::unix::AsyncFd;
use tokio::process::Child;
use tokio::sync::Mutex;
use tokio::time::timeout;

pub use background::WAIT_FOR_CHILDREN;
use protocol::{reply, request};
use socket::{ExecutorSocket, lost};

use crate::confinement::{Confinement, Enforced, HostWatch};

const EXECUTOR: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/executor"));
/// The executor gets its own code as standard output, a descriptor that every launcher passes on.
const EXECUTOR_PATH: &str = "/proc/self/fd/1";
/// How long the executor may take to start, or to end everything.
const TIMEOUT: Duration = Duration::from_secs(10);
const TIMEOUT_ON_DROP: Duration = Duration::from_secs(1);

/// Starts programs that cannot outlive it.
///
/// Every descendant, detached or not, is killed when this is shut down or dropped, and when this
/// process dies, by `SIGKILL` too.
#[derive(Debug)]
pub struct Supervisor {
    control: ExecutorSocket,
    /// The executor or its launcher; `None` after the end.
    child: Mutex<Option<Child>>,
    /// Whether the executor is a process 1, with whose end the kernel ends all others.
    contained: bool,
    watch: OnceLock<HostWatch>,
    attached: background::Attached,
    /// The process that a person uses across runs, which leads a session.
    interface: OnceLock<u32>,
}

impl Supervisor {
    /// A supervisor of programs on the host.
    pub async fn start() -> Result<Self> {
        let mut executor = std::process::Command::new(EXECUTOR_PATH);
        executor.arg0("glas-executor").env_clear();
        Self::launch(executor, false)
            .await
            .map_err(|error| error.context("cannot start the executor"))
    }

    /// A supervisor of programs inside whatever `launcher` sets up.
    ///
    /// The launcher gets the executor's path as its last argument. It must pass on its standard
    /// streams, provide `/proc`, make it process 1 of a new namespace, and exit only after it. If it
    /// fails or hangs, the error holds what it printed.
    pub async fn start_in(mut launcher: std::process::Command) -> Result<Self> {
        // In a group of its own, Ctrl-C at the terminal does not reach it.
        launcher.arg(EXECUTOR_PATH).process_group(0);
        Self::launch(launcher, true).await
    }

    /// Limits every program that is started from now on. It works once, and only after
    /// [`start_in`](Self::start_in). `report` is told in a sentence whenever a limit is reached.
    pub async fn confine(
        &self,
        confinement: Confinement,
        report: impl Fn(&str) + Send + 'static,
    ) -> Result<Enforced> {
        if !self.contained || self.watch.get().is_some() {
            return Err(Error::new(Code::INTERNAL, "only a new, isolated sandbox can be limited"));
        }
        let [settings, filter] = confinement.encode().map(|bytes| spawn::memory_file(&bytes));
        let (settings, filter) = (settings?, filter?);
        let socket = self.request(request::CONFINE, &[settings.as_fd(), filter.as_fd()]).await?;
        let answer = socket.receive().await?;
        answer.done().map_err(|error| error.context("the limits cannot be set"))?;
        let watch = HostWatch::start(confinement, answer.descriptor.ok_or_else(lost)?, report)?;
        self.watch.get_or_init(|| watch);
        Ok(Enforced::from_reply(answer.value))
    }

    /// Starts a program. The command's `env` is its whole environment, and the program is found on
    /// that `PATH`, or in `/usr/local/bin`, `/usr/bin` and `/bin` when there is none.
    pub async fn spawn(&self, command: Command) -> Result<Process> {
        if let Some(watch) = self.watch.get() {
            watch.begin();
        }
        spawn::spawn(self, &command).await
    }

    /// Kills every program, and waits until all are gone.
    pub async fn shutdown(self) -> Result<()> {
        self.end().await
    }

    pub(crate) async fn end(&self) -> Result<()> {
        let mut slot = self.child.lock().await;
        let Some(child) = slot.as_mut() else { return Ok(()) };
        self.control.close_for_writing();
        // On the host a program can suspend the executor, which would then never end.
        if let Some(pid) = pid_of(child) {
            let _ = rustix::process::kill_process(pid, Signal::CONT);
        }
        let status = timeout(TIMEOUT, child.wait()).await.map_err(|_| stuck())??;
        // A launcher that was itself killed has not seen the executor's end.
        let all_ended = status.success() || (self.contained && status.code().is_some());
        if !all_ended {
            let cause = format!("the executor ended early ({status}), so processes may be left");
            return Err(Error::new(Code::SANDBOX_LOST, cause));
        }
        *slot = None;
        if let Some(watch) = self.watch.get() {
            watch.finish().await;
        }
        Ok(())
    }

    pub(crate) async fn stop_all(&self) -> Result<()> {
        if self.interface.get().is_some() {
            return self.stop_except(&[]).await;
        }
        let stop = async { self.request(request::STOP_ALL, &[]).await?.receive().await?.done() };
        timeout(TIMEOUT, stop).await.map_err(|_| stuck())?
    }

    pub(crate) async fn tcp_socket(&self, address: SocketAddr) -> Result<OwnedFd> {
        self.obtain(if address.is_ipv4() { request::SOCKET } else { request::SOCKET_V6 }).await
    }

    pub(crate) async fn working_folder(&self) -> Result<OwnedFd> {
        self.obtain(request::FOLDER).await
    }

    async fn obtain(&self, kind: u8) -> Result<OwnedFd> {
        let answer = self.request(kind, &[]).await?.receive().await?;
        answer.done()?;
        answer.descriptor.ok_or_else(lost)
    }

    /// Sends a request, and returns the socket for its replies.
    async fn request(&self, kind: u8, descriptors: &[BorrowedFd<'_>]) -> Result<ExecutorSocket> {
        let (socket, theirs) = ExecutorSocket::pair()?;
        let descriptors = [&[theirs.as_fd()], descriptors].concat();
        self.control.send(kind, &descriptors).await.map_err(|_| lost())?;
        Ok(socket)
    }

    async fn launch(command: std::process::Command, contained: bool) -> Result<Self> {
        let (control, theirs) = ExecutorSocket::pair()?;
        let mut child = tokio::process::Command::from(command)
            .stdin(theirs)
            .stdout(executor_image()?)
            .stderr(Stdio::piped())
            .spawn()?;
        let greeting = timeout(TIMEOUT, control.receive()).await;
        if let Ok(Ok(greeting)) = &greeting
            && greeting.kind == reply::DONE
        {
            return Ok(Self {
                control,
                child: Mutex::new(Some(child)),
                contained,
                watch: OnceLock::new(),
                attached: background::Attached::default(),
                interface: OnceLock::new(),
            });
        }
        let seconds = TIMEOUT.as_secs();
        let silence = match greeting {
            Ok(_) => "it ended at once".to_owned(),
            Err(_) => format!("it did not start within {seconds} seconds"),
        };
        let printed = abandon(&mut child).await;
        let cause = if printed.is_empty() { silence } else { format!("{silence}: {printed}") };
        Err(Error::new(Code::IO, cause))
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        if self.child.get_mut().is_some() {
            self.control.close_for_writing();
            self.control.block_until_readable(TIMEOUT_ON_DROP);
        }
    }
}

/// Kills a launcher that failed, and returns what it printed.
async fn abandon(child: &mut Child) -> String {
    if let Some(pid) = pid_of(child) {
        let _ = rustix::process::kill_process_group(pid, Signal::KILL);
    }
    let _ = timeout(TIMEOUT_ON_DROP, child.kill()).await;
    let mut printed = Vec::new();
    if let Some(stderr) = child.stderr.take() {
        let _ = timeout(TIMEOUT_ON_DROP, stderr.take(2000).read_to_end(&mut printed)).await;
    }
    text::visible(String::from_utf8_lossy(&printed).trim()).into_owned()
}

#[expect(deprecated, reason = "it is sound for an `OwnedFd`, and its successor is unsafe")]
fn watch(fd: OwnedFd) -> io::Result<AsyncFd<OwnedFd>> {
    AsyncFd::new(fd)
}

fn pid_of(child: &Child) -> Option<Pid> {
    Pid::from_raw(child.id()?.cast_signed())
}

fn stuck() -> Error {
    let seconds = TIMEOUT.as_secs();
    Error::new(
        Code::SANDBOX_LOST,
        format!("a process is still there {seconds} seconds after it was killed"),
    )
    .hint("look for one that runs as another user or waits on a dead mount")
}

/// The executor as a sealed file in memory.
fn executor_image() -> io::Result<File> {
    let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
    let create = |flags| rustix::fs::memfd_create("glas-executor", flags);
    // Kernels before 6.3 do not know `EXEC`; later ones may be set to require it.
    let mut image = File::from(match create(flags | MemfdFlags::EXEC) {
        Err(rustix::io::Errno::INVAL) => create(flags)?,
        created => created?,
    });
    image.write_all(EXECUTOR)?;
    rustix::fs::fcntl_add_seals(&image, SealFlags::WRITE | SealFlags::GROW | SealFlags::SHRINK)?;
    Ok(image)
}
