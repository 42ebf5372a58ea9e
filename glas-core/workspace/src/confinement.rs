//! The limits and the system call filter of an isolated sandbox. The executor applies and watches
//! most of them; what needs a view of the host is done here.

mod cgroup;
mod disk;
mod seccomp;

use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use glas_core::{Result, text};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::UnixStream;
use tokio::net::unix::OwnedReadHalf;
use tokio::sync::{Mutex, SetOnce, mpsc};
use tokio::task::JoinHandle;

use self::cgroup::Cgroup;
use crate::supervisor::protocol::{held, line, setting};

/// A flood of reports must not fill the journal.
const MAX_REPORTS: usize = 100;
/// Joining a cgroup stalls for milliseconds, which a short run is spared. The watch holds meanwhile.
const CGROUP_DELAY: Duration = Duration::from_millis(200);

/// What the programs of a sandbox may use. Sizes are in bytes, and `None` is no limit.
#[derive(Clone, Debug, Default)]
pub struct Confinement {
    /// Whether the system calls that no build needs are refused.
    pub filter: bool,
    /// All memory in use, with shared memory and [`memory_folders`](Self::memory_folders).
    pub memory: Option<u64>,
    /// With less than this available on the machine, a large command is stopped below that limit.
    pub memory_reserve: u64,
    /// Each process's private memory, as `RLIMIT_DATA` counts it.
    pub process_memory: Option<u64>,
    /// Processes and threads together.
    pub processes: Option<u64>,
    /// The number of them beyond which the kernel starts none, as `RLIMIT_NPROC`.
    pub kernel_processes: Option<u64>,
    /// The folders that are kept in memory, as programs see them.
    pub memory_folders: Vec<PathBuf>,
    /// What those may hold together.
    pub scratch: Option<u64>,
    /// The host's folders that programs can write to, all on one file system.
    pub disk_folders: Vec<PathBuf>,
    /// What programs may add to those.
    pub disk: Option<u64>,
    /// With less than this free there, programs get half of what is left.
    pub disk_reserve: u64,
    /// A delegated cgroup v2, in which the sandbox gets one of its own.
    pub cgroup_parent: Option<PathBuf>,
}

/// The parts of a [`Confinement`] that not every kernel enforces, and whether this one does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Enforced {
    /// [`Confinement::filter`].
    pub filter: bool,
    /// [`Confinement::process_memory`].
    pub process_memory: bool,
}

impl Enforced {
    pub(crate) fn from_reply(bits: i32) -> Self {
        Self { filter: bits & held::FILTER != 0, process_memory: bits & held::PROCESS_MEMORY != 0 }
    }
}

impl Confinement {
    /// The two files of the executor's request.
    pub(crate) fn encode(&self) -> [Vec<u8>; 2] {
        let numbers = [
            (setting::MEMORY, self.memory),
            (setting::MEMORY_RESERVE, Some(self.memory_reserve)),
            (setting::PROCESS_MEMORY, self.process_memory),
            (setting::PROCESSES, self.processes),
            (setting::KERNEL_PROCESSES, self.kernel_processes),
            (setting::SCRATCH, self.scratch),
            (setting::DISK, self.disk),
            (setting::DISK_RESERVE, Some(self.disk_reserve)),
        ];
        let mut settings = Vec::new();
        let mut add =
            |name: &str, value: &[u8]| settings.extend([name.as_bytes(), value, &[]].join(&0));
        for (name, value) in numbers {
            if let Some(value) = value {
                add(name, value.to_string().as_bytes());
            }
        }
        for folder in &self.memory_folders {
            add(setting::MEMORY_FOLDER, folder.as_os_str().as_encoded_bytes());
        }
        [settings, if self.filter { seccomp::program(self.disk.is_some()) } else { Vec::new() }]
    }
}

/// The gateway's half of the watch. It ends when the executor does.
#[derive(Debug)]
pub(crate) struct HostWatch {
    began: Arc<SetOnce<SystemTime>>,
    task: Mutex<Option<JoinHandle<()>>>,
    cgroup: Option<Arc<Cgroup>>,
}

impl HostWatch {
    /// `socket` is the executor's answer to the request.
    pub(crate) fn start(
        confinement: Confinement,
        socket: OwnedFd,
        report: impl Fn(&str) + Send + 'static,
    ) -> Result<Self> {
        // The executor made the pair, so this is its id as the host sees it.
        let peer = rustix::net::sockopt::socket_peercred(&socket).map_err(std::io::Error::from)?;
        let executor = peer.pid.as_raw_nonzero().get();
        if rustix::process::geteuid().is_root() {
            // Root's sandbox has a read-only `/proc`, so there the executor cannot do this itself.
            let _ = std::fs::write(format!("/proc/{executor}/oom_score_adj"), "1000");
        }
        let socket = std::os::unix::net::UnixStream::from(socket);
        socket.set_nonblocking(true)?;
        let (from_executor, to_executor) = UnixStream::from_std(socket)?.into_split();
        let cgroup = Cgroup::plan(&confinement, executor).map(Arc::new);
        let began = Arc::new(SetOnce::new());
        let (rooms, room) = mpsc::channel(1);
        let (first_program, joining) = (Arc::clone(&began), cgroup.clone());
        let measure = async move {
            let start = *first_program.wait().await;
            let join = async {
                if let Some(cgroup) = joining {
                    tokio::time::sleep(CGROUP_DELAY).await;
                    // It only backs up the watch, so the sandbox goes on without it.
                    let _ = tokio::task::spawn_blocking(move || cgroup.join()).await;
                }
            };
            tokio::join!(join, disk::watch(&confinement, start, to_executor, room));
            std::future::pending::<()>().await;
        };
        let task = tokio::spawn(async move {
            tokio::select! {
                () = listen(from_executor, rooms, report) => {}
                () = measure => {}
            }
        });
        Ok(Self { began, task: Mutex::new(Some(task)), cgroup })
    }

    /// Notes that a program starts. Until the first, the gateway itself may be filling the folders.
    pub(crate) fn begin(&self) {
        let _ = self.began.set(SystemTime::now());
    }

    /// Once the executor has ended, waits until all that it said has been reported.
    pub(crate) async fn finish(&self) {
        if let Some(task) = self.task.lock().await.take() {
            let _ = task.await;
        }
        if let Some(cgroup) = &self.cgroup {
            cgroup.remove();
        }
    }
}

async fn listen(executor: OwnedReadHalf, rooms: mpsc::Sender<u64>, report: impl Fn(&str)) {
    let (mut lines, mut reports) = (BufReader::with_capacity(512, executor).lines(), 0);
    while let Ok(Some(said)) = lines.next_line().await {
        if let Some(room) = said.strip_prefix(line::ROOM).and_then(|room| room.parse().ok()) {
            let _ = rooms.try_send(room);
        } else if let Some(what) = said.strip_prefix(line::REACHED) {
            reports += 1;
            if reports <= MAX_REPORTS {
                report(&text::visible_line(what));
            } else if reports == MAX_REPORTS + 1 {
                report("the sandbox's limits still hold, but are no longer reported");
            }
        }
    }
}
