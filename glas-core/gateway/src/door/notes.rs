//! What tools keep for a session: pinned texts, plan mode, and the way to its memory.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use glas_core::memory::{Memory, Scope};
use glas_core::{Code, Error, Result};

use crate::lock;
use crate::recorder::Recorder;
use glas_core::journal::PlanMode;

const MAX_PINNED_BYTES: usize = 256 * 1024;

pub(crate) struct Notes {
    pub(crate) recorder: Arc<Recorder>,
    pub(crate) pins: Mutex<BTreeMap<String, String>>,
    /// Shared by the whole run tree.
    pub(crate) planning: Arc<AtomicBool>,
    pub(crate) memory: Result<(Arc<dyn Memory>, Scope)>,
}

impl Notes {
    pub(crate) fn pinned(&self) -> Vec<String> {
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
            Some(text) => pins.insert(key.to_owned(), self.recorder.masker.text(text).into_owned()),
            None => pins.remove(key),
        };
        if self.recorder.is_subagent() {
            return Ok(());
        }
        let pins = pins.clone();
        self.recorder.post(|writer| {
            writer
                .store
                .update_session(&writer.recorder.session_id, |stored| stored.pins = pins)
                .map(drop)
        })
    }

    pub(crate) fn is_planning(&self) -> bool {
        self.planning.load(Ordering::Relaxed)
    }

    pub(crate) fn set_planning(&self, on: bool) -> Result<()> {
        if self.planning.swap(on, Ordering::Relaxed) == on {
            return Ok(());
        }
        self.recorder.post(move |writer| {
            writer.store.update_session(&writer.recorder.session_id, |stored| {
                stored.session.planning = on;
            })?;
            writer.record(&PlanMode { on })
        })
    }

    pub(crate) fn memory(&self) -> Result<(&dyn Memory, &Scope)> {
        let (memory, scope) = self.memory.as_ref().map_err(Clone::clone)?;
        Ok((&**memory, scope))
    }
}
