//! Reads an apply of format 1, which named two checkpoints and never merged.

use serde::{Deserialize, Serialize};

use super::FileHistory;
use super::note::{Move, Transfer};
use crate::entry::{FileStep, FileVersion, VersionKind};
use crate::in_git;

#[derive(Serialize, Deserialize)]
pub(crate) struct Intent {
    from: u64,
    to: u64,
    /// The permission bits that each touched file had in the source, in path order.
    permissions: Vec<Option<u32>>,
}

impl FileHistory {
    pub(super) fn transfer_of(&self, intent: &Intent) -> Option<Transfer> {
        let mut work = self.steps(intent.from, intent.to).ok()?;
        work.retain(|step| !in_git(&step.path) && step.shows_in_git());
        let write = |(step, bits): (&FileStep, &Option<u32>)| {
            let with_bits = |entry: FileVersion| match (bits, entry.kind) {
                (None, _) => entry,
                (Some(bits), VersionKind::Executable) if bits & 0o100 == 0 => {
                    entry.with_permissions(bits | 0o100 | (bits & 0o044) >> 2)
                }
                (Some(bits), VersionKind::File) => entry.with_permissions(bits & !0o111),
                (Some(bits), _) => entry.with_permissions(*bits),
            };
            FileStep { old: step.old.map(with_bits), new: step.new.map(with_bits), ..step.clone() }
        };
        let to = intent.to.max(intent.from);
        Some(Transfer {
            to,
            undoes: intent.to < intent.from,
            writes: work.iter().zip(&intent.permissions).map(write).collect(),
            moves: work.iter().map(|step| Move::new(&step.path, to, step.new)).collect(),
            staging: ".glas-harness-partial".into(),
            marks: Some(vec![0; work.len()]),
            work,
            ..Transfer::default()
        })
    }
}
