//! The person's terminal in raw mode.

use std::fs::File;
use std::io::{self, Write as _};
use std::os::fd::AsFd as _;
use std::sync::mpsc;
use std::time::Duration;

use glas_core::Result;
use glas_core::workspace::TerminalSize;
use nix::unistd::{getpgrp, tcgetpgrp};
use rustix::termios::{
    OptionalActions, QueueSelector, Termios, tcflush, tcgetattr, tcgetwinsize, tcsetattr,
};
use tokio::sync::watch;
use tokio::time::{Instant, timeout, timeout_at};

use super::keys::{Input, KeyReader};
use crate::commands::run::prompt::Keyboard;
use crate::screen::suspend;

/// With this much unwritten, the agent has to wait for the terminal.
const MAX_BACKLOG_BYTES: usize = 64 << 10;
/// A terminal answers in order, and no agent may ask this. So its answer is the last to come.
const LAST_QUERY: (&str, &[u8]) = ("\x1b[5n", b"\x1b[0n");
/// Every terminal answers that, but a stalled connection holds the answer up.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(10);
const LAST_WRITES_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) fn size() -> TerminalSize {
    let told = tcgetwinsize(io::stdout()).map_or((0, 0), |size| (size.ws_row, size.ws_col));
    let or = |told: u16, usual| if told == 0 { usual } else { told };
    TerminalSize { rows: or(told.0, 24), columns: or(told.1, 80) }
}

/// Whether a shell on this terminal could let the process go on after a stop.
pub(super) fn is_a_shells_job() -> bool {
    suspend::can_stop() && tcgetpgrp(io::stdin()) == Ok(getpgrp())
}

/// Dropping it gives the terminal its earlier mode again.
pub(super) struct Tty {
    earlier: Termios,
    keyboard: Keyboard,
    keys: KeyReader,
    last_read: Instant,
    /// To the thread that writes, since a terminal that stalls must not stall the runtime.
    writer: mpsc::Sender<String>,
    backlog: watch::Sender<usize>,
}

impl Tty {
    pub(super) fn open() -> Result<Self> {
        let mut terminal = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        let (writer, texts) = mpsc::channel::<String>();
        let backlog = watch::Sender::new(0_usize);
        let unwritten = backlog.clone();
        std::thread::Builder::new().spawn(move || {
            for text in texts {
                // A terminal that has gone is noticed by its reader.
                let _ = terminal.write_all(text.as_bytes());
                unwritten.send_modify(|bytes| *bytes -= text.len());
            }
        })?;
        let tty = Self {
            earlier: tcgetattr(io::stdin()).map_err(io::Error::from)?,
            keyboard: Keyboard::new(io::stdin())?,
            keys: KeyReader::default(),
            last_read: Instant::now(),
            writer,
            backlog,
        };
        tty.make_raw();
        Ok(tty)
    }

    pub(super) fn make_raw(&self) {
        let mut raw = self.earlier.clone();
        raw.make_raw();
        let _ = tcsetattr(io::stdin(), OptionalActions::Now, &raw);
    }

    pub(super) fn restore(&self) {
        let _ = tcsetattr(io::stdin(), OptionalActions::Now, &self.earlier);
    }

    pub(super) fn write(&self, text: String) {
        if !text.is_empty() {
            self.backlog.send_modify(|bytes| *bytes += text.len());
            let _ = self.writer.send(text);
        }
    }

    /// Ends once the terminal can take more.
    pub(super) fn has_room(&self) -> impl Future<Output = ()> + use<> {
        self.backlog_below(MAX_BACKLOG_BYTES)
    }

    /// Whether anything is yet to be written.
    pub(super) fn is_behind(&self) -> bool {
        *self.backlog.borrow() > 0
    }

    fn backlog_below(&self, limit: usize) -> impl Future<Output = ()> + use<> {
        let mut backlog = self.backlog.subscribe();
        async move {
            let _ = backlog.wait_for(|bytes| *bytes < limit).await;
        }
    }

    /// What comes next, or `None` when the terminal has gone. Dropping the future loses nothing.
    pub(super) async fn read(&mut self) -> Option<Vec<Input>> {
        let bytes = match self.keys.timeout() {
            None => self.keyboard.bytes().await,
            Some(wait) => match timeout_at(self.last_read + wait, self.keyboard.bytes()).await {
                Ok(bytes) => bytes,
                Err(_) => return Some(vec![self.keys.give_up()]),
            },
        };
        self.last_read = Instant::now();
        Some(self.keys.read(&bytes.filter(|bytes| !bytes.is_empty())?))
    }

    /// Throws away all answers to the agent's queries, which would otherwise reach the shell.
    pub(super) async fn drain(&mut self) {
        self.write(LAST_QUERY.0.into());
        let draining = async {
            self.backlog_below(1).await;
            while let Some(inputs) = self.read().await
                && !inputs.iter().any(|input| input.bytes == LAST_QUERY.1)
            {}
        };
        let _ = timeout(DRAIN_TIMEOUT, draining).await;
        let _ = tcflush(io::stdin(), QueueSelector::IFlush);
    }
}

impl Drop for Tty {
    fn drop(&mut self) {
        // After a panic, nothing has waited for the writes that put the terminal right.
        let deadline = Instant::now() + LAST_WRITES_TIMEOUT;
        while self.is_behind() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
        self.restore();
    }
}
