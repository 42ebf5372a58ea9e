//! A running call, and the changes that checkpoints have laid at its door.

use std::path::PathBuf;
use std::sync::Mutex;

use glas_core::evidence::FileChange;
use glas_core::plan::{Effect, Part};
use glas_core::tool::ToolCall;

use super::authority::Authority;
use crate::lock;

pub(crate) struct Cause {
    pub(crate) run_id: String,
    pub(crate) call: ToolCall,
    pub(crate) parts: Vec<Part>,
    pub(crate) approved: bool,
    pub(crate) authority: Authority,
    pub(crate) found: Mutex<Found>,
}

#[derive(Default)]
pub(crate) struct Found {
    /// The first checkpoint that held a change of the call's.
    pub(crate) checkpoint: Option<u64>,
    /// The changes that stayed.
    pub(crate) files: Vec<FileChange>,
    /// What the model is told of those that were rolled back.
    pub(crate) notes: String,
}

impl Cause {
    pub(crate) fn mutates(&self) -> bool {
        self.parts.iter().any(|part| matches!(part.effect, Effect::Write | Effect::Execute))
    }

    /// A call that ran no program changed only what it planned to.
    pub(super) fn could_change(&self, path: &str) -> bool {
        self.planned(path) || self.parts.iter().any(|part| part.effect == Effect::Execute)
    }

    /// The files that it writes, if it is a file tool's call and no program's.
    pub(super) fn written_files(&self) -> Vec<PathBuf> {
        if self.parts.iter().any(|part| part.effect == Effect::Execute) {
            return Vec::new();
        }
        let writes = self.parts.iter().filter(|part| part.effect == Effect::Write);
        writes.filter_map(|part| part.path.as_ref().map(PathBuf::from)).collect()
    }

    pub(super) fn planned(&self, path: &str) -> bool {
        self.parts
            .iter()
            .any(|part| part.effect == Effect::Write && part.path.as_deref() == Some(path))
    }

    pub(crate) fn take_found(&self) -> Found {
        let mut found = std::mem::take(&mut *lock(&self.found));
        found.files.sort_by(|a, b| a.path.cmp(&b.path));
        found.files.dedup_by(|a, b| a.path == b.path);
        found
    }
}
