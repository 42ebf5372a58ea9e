//! What Codex tells its terminal about its state, in `OSC 7501` sequences.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anstyle_parse::{Parser, Perform};
use tokio::sync::watch;

/// A version that tells no state gets the person's keys after this time.
const START_WAIT: Duration = Duration::from_secs(30);
/// A request can reach the relay before Codex has drawn that it works.
const REST: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Starting,
    /// It shows the dialog about an untrusted folder, and has stopped discarding keys.
    AsksForTrust,
    Busy,
    AtRest,
}

#[derive(Default)]
pub(super) struct Status {
    parser: Mutex<Parser>,
    state: watch::Sender<State>,
}

impl Status {
    pub(super) fn read(&self, output: &[u8]) {
        let mut parser = self.parser.lock().unwrap_or_else(PoisonError::into_inner);
        let mut reader = StateReader(&self.state);
        for byte in output {
            parser.advance(&mut reader, *byte);
        }
    }

    pub(super) async fn starts_with_dialog(&self) -> bool {
        let mut state = self.state.subscribe();
        let started = state.wait_for(|state| *state != State::Starting);
        let started = tokio::time::timeout(START_WAIT, started).await;
        matches!(started, Ok(Ok(state)) if *state == State::AsksForTrust)
    }

    pub(super) async fn until_at_rest(&self) {
        let mut state = self.state.subscribe();
        loop {
            let _ = state.wait_for(|state| *state == State::AtRest).await;
            if tokio::time::timeout(REST, state.changed()).await.is_err() {
                return;
            }
        }
    }
}

struct StateReader<'a>(&'a watch::Sender<State>);

impl Perform for StateReader<'_> {
    fn osc_dispatch(&mut self, parameters: &[&[u8]], _bell_terminated: bool) {
        let [b"7501", report] = parameters else { return };
        let state = match report.split(|byte| *byte == b':').next() {
            Some(b"state=blocked") if report.ends_with(b"id=startup/trust") => State::AsksForTrust,
            Some(b"state=working" | b"state=blocked") => State::Busy,
            Some(b"state=idle" | b"state=done" | b"state=error") => State::AtRest,
            _ => return,
        };
        self.0.send_replace(state);
    }
}
