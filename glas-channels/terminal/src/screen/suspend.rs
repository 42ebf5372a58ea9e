//! Ctrl-Z: the terminal is put right before the process stops.

use std::sync::{Condvar, Mutex, OnceLock};

use nix::unistd::{getpgrp, getsid};
use rustix::process::{Signal, getpid, kill_current_process_group, kill_process};
use tokio::signal::unix::{SignalKind, signal};

use super::{DRAWN, erase, lock};
use crate::commands::is_ignored;

static IS_HANDLED: OnceLock<bool> = OnceLock::new();
/// How often the process has been stopped and has gone on.
static STOPS: (Mutex<u64>, Condvar) = (Mutex::new(0), Condvar::new());

/// Whether Ctrl-Z is to stop the process. With no shell above it, nothing would let it go on. Where
/// both leaders are outside the PID namespace, both ids are 0, and the signal is left to the kernel.
pub(crate) fn can_stop() -> bool {
    getsid(None).is_ok_and(|session| session != getpgrp()) && !is_ignored(Signal::TSTP)
}

/// Handles the signal from now on, and says whether it stops the process. A handler cannot be taken
/// away again, so its task lasts as long as the runtime.
pub(crate) fn listen() -> bool {
    *IS_HANDLED.get_or_init(|| {
        if !can_stop() {
            return false;
        }
        let Ok(mut requests) = signal(SignalKind::from_raw(Signal::TSTP.as_raw())) else {
            return false;
        };
        tokio::spawn(async move {
            while requests.recv().await.is_some() {
                let mut drawn = lock(&DRAWN);
                erase(&mut drawn);
                // On the main thread, this returns only once the process goes on.
                let _ = kill_process(getpid(), Signal::STOP);
                *lock(&STOPS.0) += 1;
                STOPS.1.notify_all();
            }
        });
        true
    })
}

/// Stops the job as Ctrl-Z does, and waits until it goes on. It is for a thread that reads that
/// key itself, after [`listen`] has said yes.
pub(crate) fn stop_job() {
    let stops = lock(&STOPS.0);
    let before = *stops;
    if kill_current_process_group(Signal::TSTP).is_ok() {
        drop(STOPS.1.wait_while(stops, |stops| *stops == before));
    }
}
