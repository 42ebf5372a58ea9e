//! Running a program to its end, within limits of time and output.

use std::future::poll_fn;
use std::path::PathBuf;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use glas_core::Result;
use glas_core::text::HeadTail;
use glas_core::workspace::{Command, Exit, Process, Reader, Signal, Streams};
use tokio::io::{AsyncRead, AsyncWriteExt, ReadBuf};

use crate::Supervisor;

/// The most that a pipe holds, so the most that an ended program can have left unread.
const PIPE_CAPACITY: usize = 1 << 20;
/// How long a killed program may take to die before its output is returned all the same.
const KILL_WAIT: Duration = Duration::from_secs(5);

/// Takes each piece of a program's output and errors.
pub type OutputWatcher<'a> = &'a (dyn Fn(&[u8]) + Sync);

/// A program to run on the host, outside any sandbox.
#[derive(Clone)]
pub struct HostProgram {
    /// The program, found on the `PATH` of `env`, and its arguments.
    pub argv: Vec<String>,
    /// Its whole environment.
    pub env: Vec<(String, String)>,
    /// Where it starts.
    pub cwd: PathBuf,
    /// Its standard input.
    pub input: Vec<u8>,
    /// When it is killed.
    pub timeout: Duration,
    /// How many bytes of each output stream are kept.
    pub output_limit: usize,
}

impl HostProgram {
    /// Runs it. No process of it is left when this returns or is dropped.
    pub async fn run(self) -> Result<Captured> {
        self.run_watched(&|_| {}).await
    }

    /// As [`run`](Self::run), and `watcher` gets all of its output as that comes.
    pub async fn run_watched(self, watcher: OutputWatcher<'_>) -> Result<Captured> {
        let Self { argv, env, cwd, input, timeout, output_limit } = self;
        let supervisor = Supervisor::start().await?;
        let command = Command { argv, env, cwd: Some(cwd), streams: Streams::Piped };
        let process = supervisor.spawn(command).await?;
        let captured = capture_watched(process, &input, timeout, output_limit, watcher).await?;
        supervisor.shutdown().await?;
        Ok(captured)
    }
}

/// How a program ended, and what it wrote.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Captured {
    /// `None` when it ran out of time.
    pub exit: Option<Exit>,
    /// Its output, cut to the head and the tail.
    pub stdout: String,
    /// Its errors, cut likewise. Empty unless it had [`Streams::Piped`].
    pub stderr: String,
    /// Whether anything was left out of either.
    pub cut: bool,
}

/// Gives `input` to a program and collects up to `output_limit` bytes of each stream until it ends.
/// After `timeout` its process group is killed.
///
/// Children that it leaves running are not waited for; what they print later is discarded. The
/// process's readers must have all of the program's output at hand once it is reported as ended.
pub async fn capture(
    process: Process,
    input: &[u8],
    timeout: Duration,
    output_limit: usize,
) -> Result<Captured> {
    capture_watched(process, input, timeout, output_limit, &|_| {}).await
}

/// As [`capture`], and `watcher` gets all of the output as it comes, whatever the limit.
pub async fn capture_watched(
    process: Process,
    input: &[u8],
    timeout: Duration,
    output_limit: usize,
    watcher: OutputWatcher<'_>,
) -> Result<Captured> {
    let Process { stdin, stdout, stderr, mut handle } = process;
    let mut stdout = Collector::new(Some(stdout), output_limit, watcher);
    let mut stderr = Collector::new(stderr, output_limit, watcher);
    let feed = async {
        if let Some(mut stdin) = stdin {
            // A program need not read its input.
            let _ = stdin.write_all(input).await;
            let _ = stdin.shutdown().await;
        }
    };
    let exchange = async {
        tokio::join!(feed, stdout.follow(), stderr.follow());
        std::future::pending().await
    };
    let ended = tokio::select! {
        biased;
        ended = tokio::time::timeout(timeout, handle.wait()) => ended.ok(),
        never = exchange => never,
    };
    let exit = ended.transpose()?;
    if exit.is_none() {
        handle.signal(Signal::Kill).await?;
        tokio::time::timeout(KILL_WAIT, handle.wait()).await.ok().transpose()?;
    }
    let (stdout, stdout_cut) = stdout.finish().await;
    let (stderr, stderr_cut) = stderr.finish().await;
    Ok(Captured { exit, stdout, stderr, cut: stdout_cut || stderr_cut })
}

struct Collector<'a> {
    watcher: OutputWatcher<'a>,
    /// `None` once it has ended.
    reader: Option<Reader>,
    kept: HeadTail,
    seen: usize,
    limit: usize,
}

impl<'a> Collector<'a> {
    fn new(reader: Option<Reader>, limit: usize, watcher: OutputWatcher<'a>) -> Self {
        Self { watcher, reader, kept: HeadTail::new(limit), seen: 0, limit }
    }

    async fn follow(&mut self) {
        poll_fn(|cx| self.poll_until(cx, usize::MAX)).await;
    }

    /// Takes what is waiting, without waiting for more, and says whether the text was cut.
    async fn finish(mut self) -> (String, bool) {
        let enough = self.seen.saturating_add(PIPE_CAPACITY);
        let drain = poll_fn(|cx| Poll::Ready(self.poll_until(cx, enough)));
        let _ = tokio::task::unconstrained(drain).await;
        if let Some(mut reader) = self.reader {
            // Closing the stream would kill a background child at its next line of output.
            tokio::spawn(async move { tokio::io::copy(&mut reader, &mut tokio::io::sink()).await });
        }
        (self.kept.into_text(), self.seen > self.limit / 2 * 2)
    }

    fn poll_until(&mut self, cx: &mut Context<'_>, enough: usize) -> Poll<()> {
        let mut space = [0; 16 * 1024];
        while let Some(reader) = self.reader.as_mut().filter(|_| self.seen < enough) {
            let mut buffer = ReadBuf::new(&mut space);
            let result = ready!(Pin::new(reader).poll_read(cx, &mut buffer));
            if result.is_err() || buffer.filled().is_empty() {
                self.reader = None;
            }
            (self.watcher)(buffer.filled());
            self.kept.push(buffer.filled());
            self.seen = self.seen.saturating_add(buffer.filled().len());
        }
        Poll::Ready(())
    }
}
