//! What a launch hears from its terminal.

use std::sync::{Arc, Mutex};

use glas_core::launch::{LaunchControl, RequestRole};
use glas_core::workspace::TerminalSize;
use glas_journal::lock;
use tokio::sync::watch;

use crate::launched::Launched;

/// As many messages can be typed ahead, and as many turns be started unasked at the worst.
const MAX_TURNS_AHEAD: u8 = 8;
/// One key may lead to a few of the agent's own requests, such as a compaction and its retry.
const SIDE_RUNS_A_KEY: u8 = 3;

pub(super) struct Control {
    launched: Arc<Launched>,
    pub(super) size: watch::Sender<TerminalSize>,
    allowed: Mutex<AllowedRuns>,
}

#[derive(Default)]
struct AllowedRuns {
    turns: u8,
    side_runs: u8,
}

impl Control {
    pub(super) fn new(launched: &Arc<Launched>) -> Self {
        let size = watch::Sender::new(launched.options.size);
        let control = Self { launched: Arc::clone(launched), size, allowed: Mutex::default() };
        if launched.options.prompt.is_some() {
            control.allow_turn();
        }
        control
    }

    /// Uses up one of the runs that the person's keys have allowed, if there is one.
    pub(super) fn may_start(&self, role: &RequestRole) -> bool {
        let AllowedRuns { turns, side_runs } = &mut *lock(&self.allowed);
        let left = if matches!(role, RequestRole::Main(_)) { turns } else { side_runs };
        left.checked_sub(1).map(|fewer| *left = fewer).is_some()
    }

    /// After a limit, only a further key starts a run.
    pub(super) fn forget_keys(&self) {
        *lock(&self.allowed) = AllowedRuns::default();
    }
}

impl LaunchControl for Control {
    fn resize(&self, size: TerminalSize) {
        self.size.send_replace(size);
    }

    fn allow_turn(&self) {
        let mut allowed = lock(&self.allowed);
        *allowed = AllowedRuns {
            turns: MAX_TURNS_AHEAD.min(allowed.turns + 1),
            side_runs: SIDE_RUNS_A_KEY,
        };
    }

    fn leave(&self) {
        self.launched.close();
    }
}
