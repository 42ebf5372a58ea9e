//! An agent that speaks one JSON value a line on its standard streams.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use glas_core::text::{self, HeadTail};
use glas_core::workspace::{Command, Exit, ProcessHandle, Reader, Streams, Workspace, Writer};
use glas_core::{Code, Error, Result};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::task::JoinHandle;

const MAX_LINE_BYTES: u64 = 32 << 20;
/// The limit on output that is not JSON, and likewise on the error stream.
const MAX_NOISE_BYTES: u64 = 64 << 20;
const MAX_OUTPUT_BYTES: u64 = 1 << 30;
const KEPT_NOISE_BYTES: usize = 1500;
/// How long an ended agent's streams may stay open, held by a child.
const LINGER: Duration = Duration::from_millis(200);
/// How long to wait for the error stream of an agent that failed, since it tells the cause.
const STDERR_WAIT: Duration = Duration::from_secs(2);
/// How long an agent whose input has ended may take to save its state and exit.
const EXIT_WAIT: Duration = Duration::from_secs(10);

/// A running agent. Dropping it kills the agent.
pub struct JsonLines {
    name: &'static str,
    stdin: Option<Writer>,
    stdout: BufReader<Reader>,
    handle: Box<dyn ProcessHandle>,
    line: Vec<u8>,
    read: u64,
    skipped: u64,
    noise: Arc<Mutex<HeadTail>>,
    /// Ends with whether the agent flooded its error stream.
    stderr: Option<JoinHandle<bool>>,
    exit: Option<Exit>,
}

/// The error for an agent that did not do its work. `what` follows its name.
pub fn failure(name: &str, what: impl std::fmt::Display) -> Error {
    Error::new(
        Code::AGENT_FAILED,
        format!("{name} {}", HeadTail::cut(&what.to_string(), 2 * KEPT_NOISE_BYTES)),
    )
}

impl JsonLines {
    /// Starts `command` in the sandbox. `name` is the agent as errors call it.
    pub async fn start(
        workspace: &dyn Workspace,
        name: &'static str,
        command: Command,
    ) -> Result<Self> {
        let started = workspace.spawn(Command { streams: Streams::Piped, ..command }).await;
        let process = started
            .map_err(|error| failure(name, format_args!("could not be started: {error}")))?;
        let noise = Arc::new(Mutex::new(HeadTail::new(KEPT_NOISE_BYTES)));
        Ok(Self {
            name,
            stdin: process.stdin,
            stdout: BufReader::new(process.stdout),
            handle: process.handle,
            line: Vec::new(),
            read: 0,
            skipped: 0,
            stderr: process.stderr.map(|stream| tokio::spawn(collect(stream, Arc::clone(&noise)))),
            noise,
            exit: None,
        })
    }

    /// Writes one value as a line.
    pub async fn send(&mut self, message: &Value) -> Result<()> {
        self.write(format!("{message}\n").as_bytes()).await
    }

    /// Writes to its input. An agent that has stopped reading is noticed by [`next`](Self::next).
    pub async fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let stdin = self
            .stdin
            .as_mut()
            .ok_or_else(|| Error::new(Code::INTERNAL, "the agent's input is closed"))?;
        let _ = stdin.write_all(bytes).await;
        let _ = stdin.flush().await;
        Ok(())
    }

    /// Ends its input.
    pub fn close_input(&mut self) {
        self.stdin = None;
    }

    /// The next JSON object, or `None` once the agent has ended. Other lines are kept for
    /// [`ended_early`](Self::ended_early), and a flood is an error. It may be dropped and called again.
    pub async fn next(&mut self) -> Result<Option<Value>> {
        while self.read_line().await? {
            let line = std::mem::take(&mut self.line);
            self.read += line.len() as u64;
            let message = serde_json::from_slice::<Value>(&line).ok().filter(Value::is_object);
            if message.is_none() {
                self.skipped += line.len().max(256) as u64;
                keep(&self.noise, &line);
            }
            if line.len() as u64 >= MAX_LINE_BYTES
                || self.read > MAX_OUTPUT_BYTES
                || self.skipped > MAX_NOISE_BYTES
            {
                return Err(self.flooded());
            }
            if message.is_some() {
                return Ok(message);
            }
        }
        Ok(None)
    }

    /// Ends its input, lets it save its state, and gives its exit unless it had to be killed.
    pub async fn finish(&mut self) -> Result<Option<Exit>> {
        self.close_input();
        let ended = async {
            while self.next().await?.is_some() {}
            self.wait().await
        };
        tokio::time::timeout(EXIT_WAIT, ended).await.ok().transpose()
    }

    /// The error for an agent that ended before its work did, with its exit and the end of its errors.
    pub async fn ended_early(&mut self) -> Error {
        let exit = match self.finish().await {
            Ok(exit) => exit.map_or("closed its output".into(), |exit| format!("ended ({exit})")),
            Err(error) => return error,
        };
        // A flood closes its error stream, and it may have died of that.
        if let Some(stderr) = self.stderr.take()
            && matches!(tokio::time::timeout(STDERR_WAIT, stderr).await, Ok(Ok(true)))
        {
            return self.flooded();
        }
        let noise = std::mem::replace(
            &mut *self.noise.lock().unwrap_or_else(PoisonError::into_inner),
            HeadTail::new(0),
        );
        let noise = noise.into_text();
        let said = if noise.trim().is_empty() {
            String::new()
        } else {
            format!(": {}", text::visible(noise.trim()))
        };
        failure(self.name, format_args!("{exit} before it finished{said}"))
            .hint("check that this version of the agent is one that docs/reins.md lists")
    }

    async fn wait(&mut self) -> Result<Exit> {
        let exit = match self.exit {
            Some(exit) => exit,
            None => self.handle.wait().await?,
        };
        Ok(*self.exit.insert(exit))
    }

    /// Fills `line`, and says whether there is one.
    async fn read_line(&mut self) -> Result<bool> {
        loop {
            let mut rest =
                (&mut self.stdout).take(MAX_LINE_BYTES.saturating_sub(self.line.len() as u64));
            let stderr = async {
                match &mut self.stderr {
                    Some(task) => task.await.unwrap_or_default(),
                    None => std::future::pending().await,
                }
            };
            tokio::select! {
                biased;
                read = rest.read_until(b'\n', &mut self.line) => return Ok(read.map(|_| !self.line.is_empty())?),
                flooded = stderr => {
                    self.stderr = None;
                    if flooded {
                        return Err(self.flooded());
                    }
                }
                exit = self.handle.wait(), if self.exit.is_none() => self.exit = Some(exit?),
                () = tokio::time::sleep(LINGER), if self.exit.is_some() => return Ok(!self.line.is_empty()),
            }
        }
    }

    fn flooded(&self) -> Error {
        failure(self.name, "flooded its output, and was stopped")
    }
}

async fn collect(stream: Reader, noise: Arc<Mutex<HeadTail>>) -> bool {
    let (mut stream, mut chunk) = (stream.take(MAX_NOISE_BYTES), vec![0; 16 * 1024]);
    while let Ok(length @ 1..) = stream.read(&mut chunk).await {
        keep(&noise, chunk.get(..length).unwrap_or_default());
    }
    stream.limit() == 0
}

fn keep(noise: &Mutex<HeadTail>, bytes: &[u8]) {
    noise.lock().unwrap_or_else(PoisonError::into_inner).push(bytes);
}
