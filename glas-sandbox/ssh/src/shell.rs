//! A remote shell that stays, and runs one request after another.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use glas_core::workspace::Writer;
use glas_core::{Code, Error, Result, text};
use tokio::io::AsyncWriteExt;
use tokio::sync::{Mutex, Notify};
use tokio::time::{sleep, timeout};

use crate::delimiter::{DelimitedStream, Delimiter, StreamPiece};
use crate::script::ShellScript;

/// How long a request may print nothing. Removing a large folder is the slowest.
const TIMEOUT: Duration = Duration::from_mins(5);
pub(crate) const START_WAIT: Duration = Duration::from_mins(2);
const SHORT_REPLY: u64 = 1 << 20;

/// The streams of a `sh` that reads its commands from the first.
pub(crate) struct ShellStreams {
    pub(crate) stdin: Writer,
    pub(crate) stdout: DelimitedStream,
    pub(crate) stderr: DelimitedStream,
    /// The session closes when this is dropped.
    pub(crate) session: Box<dyn Send + Sync>,
}

impl ShellStreams {
    /// Sends a script that prints `delimiter` on both streams before it hands them on. Gives the two
    /// numbers, or else what was said. What a login script printed earlier is dropped.
    pub(crate) async fn hand_over(
        &mut self,
        script: &ShellScript,
        delimiter: &Delimiter,
    ) -> Result<(u64, u64), String> {
        let Self { stdin, stdout, stderr, .. } = self;
        let (send, first, second) = (
            stdin.write_all(script.bytes()),
            stdout.text_until(delimiter),
            stderr.text_until(delimiter),
        );
        match timeout(START_WAIT, async { tokio::join!(send, first, second) }).await {
            Ok((_, (_, Some(first)), (_, Some(second)))) => Ok((first, second)),
            Ok((_, (printed, _), (errors, _))) => Err(printed + &errors),
            Err(_) => Err(silence(START_WAIT)),
        }
    }

    /// Runs one request and collects its output. After an error the streams are out of step, and
    /// the shell cannot be used again.
    async fn ask<W: Write>(
        &mut self,
        script: &ShellScript,
        mut output: W,
        limit: u64,
    ) -> Result<ShellReply<W>> {
        let delimiter = Delimiter::new()?;
        let ending =
            format!("\n}} </dev/null; {}; {} >&2\n", delimiter.print("$?"), delimiter.print("0"));
        let request = ShellScript::new("{ ").then(script).code(&ending);
        let Self { stdin, stdout, stderr, .. } = self;
        let (silent, received) = (|| lost(&silence(TIMEOUT)), Notify::new());
        let receive = async {
            let mut size = 0;
            let status = loop {
                let bytes =
                    match timeout(TIMEOUT, stdout.next(&delimiter)).await.map_err(|_| silent())? {
                        StreamPiece::Output(bytes) => bytes,
                        StreamPiece::Delimiter(status) => break Some(status),
                        StreamPiece::End => break None,
                    };
                size += bytes.len() as u64;
                if size > limit {
                    let cause = format!("the remote machine sent more than {limit} bytes");
                    return Err(Error::new(Code::SANDBOX_LOST, cause));
                }
                output.write_all(&bytes)?;
            };
            received.notify_one();
            Ok(status)
        };
        let exchange =
            async { tokio::join!(stdin.write_all(request.bytes()), stderr.text_until(&delimiter)) };
        let errors = async {
            tokio::select! {
                (_, errors) = exchange => Ok(errors),
                () = async { received.notified().await; sleep(TIMEOUT).await } => Err(silent()),
            }
        };
        match tokio::try_join!(receive, errors)? {
            (Some(status), (errors, Some(_))) => Ok(ShellReply { status, output, errors }),
            (_, (errors, _)) => Err(lost(&errors)),
        }
    }
}

pub(crate) struct ShellReply<W> {
    pub(crate) status: u64,
    pub(crate) output: W,
    pub(crate) errors: String,
}

impl<W> ShellReply<W> {
    pub(crate) fn success(self, doing: &str) -> Result<W> {
        if self.status == 0 { Ok(self.output) } else { Err(failed(doing, &self.errors)) }
    }
}

/// Requests are served in the order made. One whose caller is cancelled still runs to its end.
pub(crate) struct Shell(Arc<Mutex<Result<ShellStreams>>>);

impl Shell {
    pub(crate) fn new(channel: ShellStreams) -> Self {
        Self(Arc::new(Mutex::new(Ok(channel))))
    }

    /// The short output of a script that must succeed. `doing` starts the error if it does not.
    pub(crate) async fn run(&self, doing: &str, script: ShellScript) -> Result<Vec<u8>> {
        self.ask(script, Vec::new(), SHORT_REPLY).await?.success(doing)
    }

    pub(crate) async fn ask<W>(
        &self,
        script: ShellScript,
        output: W,
        limit: u64,
    ) -> Result<ShellReply<W>>
    where
        W: Write + Send + 'static,
    {
        let mut slot = Arc::clone(&self.0).lock_owned().await;
        crate::uncancellable(async move {
            let reply =
                slot.as_mut().map_err(|error| error.clone())?.ask(&script, output, limit).await;
            reply.inspect_err(|error| *slot = Err(error.clone()))
        })
        .await
    }
}

/// The error for a remote command that failed with these words.
pub(crate) fn failed(doing: &str, errors: &str) -> Error {
    // The last is how tar reports a write that filled the disk.
    if ["No space left on device", "Disk quota exceeded", ": Wrote only "]
        .iter()
        .any(|full| errors.contains(full))
    {
        return Error::new(Code::IO, format!("{doing}: the remote disk is full"))
            .hint("free some space there, or choose another `root` in the sandbox profile");
    }
    Error::new(Code::IO, format!("{doing}{}", quote(errors)))
}

pub(crate) fn lost(errors: &str) -> Error {
    let cause = format!("the connection to the remote machine was lost{}", quote(errors));
    Error::new(Code::SANDBOX_LOST, cause)
        .hint("the work up to the last checkpoint is kept; send the session another message")
}

pub(crate) fn silence(wait: Duration) -> String {
    format!("no answer came for {} seconds", wait.as_secs())
}

/// The end of a program's error output, in a form that can follow a sentence.
pub(crate) fn quote(errors: &str) -> String {
    let lines = errors.lines().map(|line| line.trim_matches(['@', ' ', '\r']));
    let line = lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" ");
    let shown = text::HeadTail::cut(&line, 600).replace('\n', " ");
    if line.is_empty() { line } else { format!(": {}", text::visible_line(&shown)) }
}
