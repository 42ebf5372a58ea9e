//! Reaching into a sandbox. Whatever comes out of one is untrusted.

use std::fmt;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::io::{AsyncRead, AsyncWrite};

use crate::sandbox::{Lending, SandboxRequest};
use crate::{Code, Error, Result, async_trait};

/// The files, processes and ports of one sandbox.
///
/// File methods take a path that [`resolve`](Self::resolve) gave, and follow no link. When
/// the sandbox itself is gone, any method may fail with [`Code::SANDBOX_LOST`](crate::Code).
#[async_trait]
pub trait Workspace: Send + Sync {
    /// The sandbox's id and the paths that programs in it see.
    fn info(&self) -> &WorkspaceInfo;

    /// What it has of the user's tools and dependencies, which a run says first.
    fn lending(&self) -> Lending {
        Lending::default()
    }

    /// The folder in which programs and relative paths start, from the root. The gateway sets it from
    /// the request's `workdir`, so a provider leaves this as it is: the root.
    fn workdir(&self) -> &Path {
        Path::new("")
    }

    /// That folder's whole path, as programs see it.
    fn start_folder(&self) -> PathBuf {
        self.info().root.iter().chain(self.workdir()).collect()
    }

    /// Where `path` leads for a program that starts in the [`workdir`](Self::workdir), after `~`, `..`
    /// and links. It need not exist. For a path from the root, join it to [`WorkspaceInfo::root`].
    async fn resolve(&self, path: &Path) -> Result<Location>;

    /// A regular file's content, or `None` when nothing is there. A larger file than `limit` bytes,
    /// a folder or a special file is an error.
    async fn read(&self, path: &Path, limit: u64) -> Result<Option<Vec<u8>>>;

    /// Creates or replaces a file, with any missing folders. An existing file keeps its mode.
    async fn write(&self, path: &Path, content: &[u8]) -> Result<()>;

    /// What is in a folder, sorted by path. A file lists as itself.
    async fn list(&self, path: &Path, depth: Depth) -> Result<Vec<Entry>>;

    /// Starts a program.
    async fn spawn(&self, command: Command) -> Result<Process>;

    /// Ends every process in the sandbox, however it was started, and waits until they are gone.
    async fn stop_processes(&self) -> Result<()>;

    /// Its processes, if they can go on between the runs of a chat. They must then work directly on
    /// the session's files, since any process checks those without a [`pull`](Self::pull), and
    /// they must end with this process.
    fn background(&self) -> Option<&dyn BackgroundProcesses> {
        None
    }

    /// Whether a new sandbox would have something that this one lacks, such as dependencies that the
    /// user has installed since it started. A chat then stops its background commands and makes one.
    fn is_outdated(&self) -> bool {
        false
    }

    /// Listens on a free loopback port inside the sandbox.
    async fn listen(&self) -> Result<Box<dyn Listener>>;

    /// As [`listen`](Self::listen), and makes that port the HTTP proxy of every program that is
    /// started later, for all but the sandbox's own loopback. Once the listener has been dropped,
    /// a further call gives the same port.
    async fn listen_as_proxy(&self) -> Result<Box<dyn Listener>> {
        Err(no_network())
    }

    /// Listens on this very loopback address inside the sandbox.
    async fn listen_at(&self, _address: SocketAddr) -> Result<Box<dyn Listener>> {
        Err(no_network())
    }

    /// Connects to a loopback port inside the sandbox.
    async fn connect(&self, port: u16) -> Result<Box<dyn Connection>>;

    /// Brings the sandbox's changes into the session's files. A provider that works on those files
    /// directly has nothing to do.
    async fn pull(&self) -> Result<()> {
        Ok(())
    }

    /// Makes the sandbox match the session's files at `paths`, or everywhere when that is `None`.
    async fn push(&self, _paths: Option<&[PathBuf]>) -> Result<()> {
        Ok(())
    }

    /// Readies this sandbox, in which nothing runs, for another run of its scope, which may be of
    /// another session. The result takes its place under the same id, and shows nothing of an
    /// earlier run but the home that `request` keeps. With `None`, nothing has changed, and the
    /// gateway destroys it and creates another.
    async fn reuse(&self, _request: SandboxRequest) -> Result<Option<Arc<dyn Workspace>>> {
        Ok(None)
    }

    /// Ends the sandbox. On success nothing of it is left.
    async fn destroy(&self) -> Result<()>;
}

/// The processes of a sandbox that can outlast a run.
#[async_trait]
pub trait BackgroundProcesses: Send + Sync {
    /// What runs now. Processes that have been killed are waited for, and left out.
    async fn list(&self) -> Result<Vec<ProcessTree>>;

    /// Kills the programs that the gateway talks to, such as an agent or an MCP server: those that
    /// were not started with [`Streams::Merged`].
    async fn stop_attached(&self) -> Result<()>;

    /// Kills all but the trees with these ids, and waits until they are gone.
    async fn stop_except(&self, spared: &[u32]) -> Result<()>;

    /// Keeps the program that now runs on a [terminal](Streams::Terminal) for a person to use across
    /// runs. It, and what shares its terminal, such as an editor, is then in no list, and only its
    /// handle or the sandbox's end stops it. Its other descendants count as trees of their own.
    async fn spare_interface(&self) -> Result<()> {
        Err(Error::new(Code::SANDBOX_UNAVAILABLE, "this sandbox cannot show an agent's interface"))
    }
}

/// A process whose parent is the sandbox itself, with its descendants.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProcessTree {
    /// It stays the same for as long as that process lives.
    pub id: u32,
    /// Its command line. The process can set that to anything.
    pub command: String,
}

fn no_network() -> Error {
    Error::new(Code::SANDBOX_UNAVAILABLE, "this sandbox cannot reach hosts through the gateway")
        .hint("remove `network` from the sandbox profile")
}

/// What names a sandbox, and the paths that programs in it see.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WorkspaceInfo {
    /// The sandbox's id.
    pub id: String,
    /// The workspace root.
    pub root: PathBuf,
    /// What the model should know of this environment, a sentence each: no network, for instance.
    pub notes: Vec<String>,
}

/// Where a path leads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    /// Into the workspace: the path from its root, with no link or `..`. The root is the empty path.
    Inside(PathBuf),
    /// Into a temporary folder of the sandbox that the file methods reach: the absolute path, as
    /// programs see it, with no link or `..`.
    Temporary(PathBuf),
    /// Into another place that is the sandbox's own, such as its home.
    Private,
    /// Anywhere else.
    Outside,
}

/// How far [`Workspace::list`] goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// Everything directly in the folder.
    Children,
    /// Every regular file below it, but for `.git` and what `.gitignore` files exclude.
    SourceFiles,
}

/// One result of [`Workspace::list`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// From the workspace root, or absolute in a temporary folder.
    pub path: PathBuf,
    /// What it is.
    pub kind: EntryKind,
    /// A file's size in bytes.
    pub size: u64,
}

/// What an [`Entry`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryKind {
    /// A regular file.
    File,
    /// A folder.
    Folder,
    /// A symbolic link.
    Link,
    /// A socket, pipe or device.
    Special,
}

/// A program to start, without a shell.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Command {
    /// The program, found on the sandbox's `PATH`, and its arguments.
    pub argv: Vec<String>,
    /// Variables added to the sandbox's own.
    pub env: Vec<(String, String)>,
    /// Where it starts, from the workspace root; the [`workdir`](Workspace::workdir) by default.
    pub cwd: Option<PathBuf>,
    /// How its streams are connected.
    pub streams: Streams,
}

impl Command {
    /// A command with no input and merged output.
    pub fn new(argv: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { argv: argv.into_iter().map(Into::into).collect(), ..Self::default() }
    }
}

/// How a program's standard streams are connected.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Streams {
    /// No input; errors arrive on stdout, in the order written.
    #[default]
    Merged,
    /// Three pipes.
    Piped,
    /// A terminal, written through stdin and read through stdout.
    Terminal {
        /// Its height.
        rows: u16,
        /// Its width.
        columns: u16,
    },
}

/// A terminal's size, in characters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TerminalSize {
    /// Its height.
    pub rows: u16,
    /// Its width.
    pub columns: u16,
}

/// A stream of bytes from a sandbox.
pub type Reader = Box<dyn AsyncRead + Send + Unpin>;
/// A stream of bytes into a sandbox.
pub type Writer = Box<dyn AsyncWrite + Send + Unpin>;

/// A started program. A child that it leaves behind may hold its output open after it has ended.
pub struct Process {
    /// Absent with [`Streams::Merged`].
    pub stdin: Option<Writer>,
    /// Its output.
    pub stdout: Reader,
    /// Present with [`Streams::Piped`].
    pub stderr: Option<Reader>,
    /// Dropping this before the program has ended kills its process group.
    pub handle: Box<dyn ProcessHandle>,
}

/// Waits for, or stops, a [`Process`].
#[async_trait]
pub trait ProcessHandle: Send + Sync {
    /// Waits until the program ends. It may be dropped and called again.
    async fn wait(&mut self) -> Result<Exit>;

    /// Signals its process group.
    async fn signal(&self, signal: Signal) -> Result<()>;

    /// Gives the terminal of a program that is on [one](Streams::Terminal) a new size.
    fn resize(&self, _size: TerminalSize) -> Result<()> {
        Err(Error::new(Code::SANDBOX_UNAVAILABLE, "this sandbox cannot resize a terminal"))
    }
}

/// What a program can be sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    /// `SIGINT`.
    Interrupt,
    /// `SIGKILL`.
    Kill,
}

/// How a program ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// With this status.
    Code(i32),
    /// By this signal.
    Signal(i32),
}

impl Exit {
    /// Whether the status was 0.
    pub fn success(self) -> bool {
        self == Self::Code(0)
    }

    /// The status, unless a signal ended it.
    pub fn code(self) -> Option<i32> {
        match self {
            Self::Code(code) => Some(code),
            Self::Signal(_) => None,
        }
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exit status {code}"),
            Self::Signal(signal) => write!(f, "killed by signal {signal}"),
        }
    }
}

/// A two-way stream to a port.
pub trait Connection: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Connection for T {}

/// Connections that programs in a sandbox make to the gateway.
#[async_trait]
pub trait Listener: Send + Sync {
    /// The port, as those programs see it. It is on `127.0.0.1` unless another address was asked for.
    fn port(&self) -> u16;

    /// The next connection.
    async fn accept(&self) -> Result<Box<dyn Connection>>;
}
