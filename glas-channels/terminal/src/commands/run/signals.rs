//! The first signal cancels the run, and the second ends the process.

use glas_core::Result;
use glas_core::channel::Status;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

/// The receiver hears of the first Ctrl-C, SIGTERM or SIGHUP, for as long as the task is kept.
pub(super) fn first_stop_request() -> Result<(mpsc::Receiver<()>, JoinSet<()>)> {
    let mut signals = Signals::listen()?;
    let (sender, receiver) = mpsc::channel(1);
    let mut listener = JoinSet::new();
    listener.spawn(async move {
        signals.next(true).await;
        let _ = sender.try_send(());
        signals.ignore_hangups();
        signals.next(true).await;
        crate::screen::abandon();
        std::process::exit(Status::Cancelled as i32);
    });
    Ok((receiver, listener))
}

pub(crate) struct Signals {
    interrupt: Signal,
    terminate: Signal,
    hangup: Option<Signal>,
}

impl Signals {
    /// Installs the handlers. A signal is remembered until it is asked for.
    pub(crate) fn listen() -> Result<Self> {
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
            // `nohup` starts a process that is to outlive its terminal.
            hangup: (!is_ignored(rustix::process::Signal::HUP))
                .then(|| signal(SignalKind::hangup()))
                .transpose()?,
        })
    }

    /// A closing terminal sends SIGHUP more than once, which must not cost the evidence.
    pub(crate) fn ignore_hangups(&mut self) {
        self.hangup = None;
    }

    pub(crate) async fn next(&mut self, with_ctrl_c: bool) {
        tokio::select! {
            _ = self.interrupt.recv(), if with_ctrl_c => {}
            _ = self.terminate.recv() => {}
            Some(()) = async { self.hangup.as_mut()?.recv().await } => {}
        }
    }
}

/// Whether the process was started with `signal` ignored. Only Linux tells.
pub(crate) fn is_ignored(signal: rustix::process::Signal) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    mask.and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok())
        .is_some_and(|mask| mask >> (signal.as_raw() - 1) & 1 == 1)
}
