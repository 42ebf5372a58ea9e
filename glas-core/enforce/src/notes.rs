//! What tools keep for a session: pinned texts, plan mode, and the way to its memory.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use glas_core::journal::PlanMode;
use glas_core::memory::{Memory, Scope};
use glas_core::{Code, Error, Result};
use glas_journal::{Recorder, lock};

const MAX_PINNED_BYTES: usize = 256 * 1024;

pub struct SessionNotes {
    recorder: Arc<Recorder>,
    pins: Mutex<BTreeMap<String, String>>,
    planning: Arc<AtomicBool>,
    memory: Result<(Arc<dyn Memory>, Scope)>,
}

impl SessionNotes {
    /// `planning` is shared by the whole run tree. An error in `memory` says why the run has none.
    pub fn new(
        recorder: Arc<Recorder>,
        pins: BTreeMap<String, String>,
        planning: Arc<AtomicBool>,
        memory: Result<(Arc<dyn Memory>, Scope)>,
    ) -> Self {
        Self { recorder, pins: pins.into(), planning, memory }
    }

    pub fn pinned(&self) -> Vec<String> {
        lock(&self.pins).values().cloned().collect()
    }

    /// A subagent's pins end with it.
    pub(crate) fn pin(&self, key: &str, text: Option<&str>) -> Result<()> {
        let mut pins = lock(&self.pins);
        let others = pins.iter().filter(|(known, _)| *known != key).map(|(_, text)| text.len());
        if others.sum::<usize>() + text.map_or(0, str::len) > MAX_PINNED_BYTES {
            return Err(Error::new(
                Code::TOOL_FAILED,
                "the goal, to-do list and loaded skills would exceed 256 KiB",
            )
            .hint("shorten them"));
        }
        match text {
            Some(text) => {
                pins.insert(key.to_owned(), self.recorder.masker().text(text).into_owned())
            }
            None => pins.remove(key),
        };
        if self.recorder.is_subagent() {
            return Ok(());
        }
        let pins = pins.clone();
        self.recorder.post(|writer| writer.update_session(|stored| stored.pins = pins).map(drop))
    }

    pub fn is_planning(&self) -> bool {
        self.planning.load(Ordering::Relaxed)
    }

    pub fn set_planning(&self, on: bool) -> Result<()> {
        if self.planning.swap(on, Ordering::Relaxed) == on {
            return Ok(());
        }
        self.recorder.post(move |writer| {
            writer.update_session(|stored| {
                stored.session.planning = on;
            })?;
            writer.record(&PlanMode { on })
        })
    }

    pub fn memory(&self) -> Result<(&dyn Memory, &Scope)> {
        let (memory, scope) = self.memory.as_ref().map_err(Clone::clone)?;
        Ok((&**memory, scope))
    }
}
