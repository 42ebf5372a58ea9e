//! Internal to glas-harness: writing a run's records, and adding them up to its evidence.
//!
//! A [`Recorder`] is the one way into a journal. It hides secrets with a [`Masker`], and tells an
//! [`EventSink`] of a record only once that is stored. A [`Ledger`] folds records into evidence, and
//! [`check_evidence`] uses the same fold to find evidence that was changed afterwards.

mod consistency;
mod events;
mod ledger;
mod mask;
mod recordable;
mod recorder;
mod results;
mod session_state;
mod uncoloured;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use crate::consistency::{check_evidence, evidence_digest};
pub use crate::events::EventSink;
pub use crate::ledger::{CONTINUATION_KEY, CarryOver, Ledger, OpenCall};
pub use crate::mask::Masker;
pub use crate::recordable::{as_recordable, is_exact, milliseconds};
pub use crate::recorder::{JournalWriter, Recorder};
pub use crate::results::{CallTexts, PrintedOutput};
pub use crate::uncoloured::plain_text;

/// Locks `mutex` even after a panic. A panic ends only its own run, which must still be closed.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
