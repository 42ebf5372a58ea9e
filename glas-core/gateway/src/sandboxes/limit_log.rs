//! The limits that a sandbox has reached, until the model has heard of them.
//!
//! A stopped command is told in its own output, but an agent may drop that, or never read it.

use std::sync::{Arc, Mutex};

use glas_journal::lock;

#[derive(Clone, Default)]
pub(crate) struct LimitLog(Arc<Mutex<Vec<String>>>);

impl LimitLog {
    pub(super) fn add(&self, what: &str) {
        lock(&self.0).push(what.to_owned());
    }

    pub(super) fn count(&self) -> usize {
        lock(&self.0).len()
    }

    /// Takes out the entries after the first `count`.
    pub(super) fn take_after(&self, count: usize) -> Vec<String> {
        let mut entries = lock(&self.0);
        let count = count.min(entries.len());
        entries.split_off(count)
    }

    /// Empties the log, and gives a line for each entry whose reason is in none of the calls' `outputs`.
    pub(crate) fn take_untold(&self, outputs: &[&str]) -> String {
        let is_untold = |what: &String| {
            let reason = what.rsplit(": ").next().unwrap_or(what);
            !outputs.iter().any(|output| output.contains(reason))
        };
        let untold = std::mem::take(&mut *lock(&self.0)).into_iter().filter(is_untold);
        untold.map(|what| format!("\n[Glas: {what}.]")).collect::<Vec<_>>().concat()
    }
}
