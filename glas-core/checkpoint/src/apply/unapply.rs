//! Takes an apply back.

use glas_core::review::Remarks;
use glas_core::{Code, Error, Result};

use super::TransferPlan;
use super::lock::CheckoutLock;
use crate::SessionFiles;
use crate::entry::{FileStep, now};
use crate::history::note::{Rewrite, Transfer};
use crate::merge::{self, Merge, incoming_permissions};
use crate::tree::{FileTree, changed_meanwhile};

impl SessionFiles {
    /// Checks that the newest apply, which must be that of checkpoint `to`, can be taken back.
    pub fn plan_unapply(&self, to: u64) -> Result<TransferPlan> {
        let apply = match self.history().applied.last() {
            Some(last) if last.to == to => last,
            _ if self.history().applied.iter().any(|apply| apply.to == to) => {
                return Err(Error::new(
                    Code::CONFLICT,
                    "another run of this session has been applied since",
                )
                .hint("undo that run's apply first"));
            }
            _ => {
                return Err(Error::new(
                    Code::BAD_REQUEST,
                    "these changes are not applied to the source",
                )
                .hint("to reverse one call in the workspace, name it with --call"));
            }
        };
        let root = self.checkout()?;
        let (held, checkout) = (Some(CheckoutLock::take(&root)?), FileTree::checkout(&root)?);
        let look = |step: &FileStep| checkout.look(step, Some(self.contents()));
        let merge = Merge {
            contents: self.contents(),
            target: &checkout,
            look: &look,
            gained: &|| Ok(Vec::new()),
            permissions: incoming_permissions,
            markers: false,
        };
        let merged = merge.run(apply.writes.iter().map(FileStep::reversed).collect())?;
        if !merged.conflicts.is_empty() {
            let paths: Vec<_> = merged.conflicts.iter().map(|step| &*step.path).collect();
            return Err(changed_meanwhile(&paths));
        }
        let mut work: Vec<_> = apply.work.iter().map(FileStep::reversed).collect();
        let then = apply.automatic.then(|| self.withdraw(&mut work)).transpose()?;
        let moves = self.moves(&work, to)?;
        let transfer = Transfer {
            to,
            undoes: true,
            existing: apply.existing.clone(),
            writes: merged.writes,
            moves,
            then,
            ..Transfer::default()
        };
        Ok(TransferPlan { transfer, remarks: Remarks::default(), lock: held })
    }

    /// Takes `work` back in the workspace too. Where later work builds on it, it is dropped from the
    /// list: the baseline then keeps it, so no apply brings it back.
    fn withdraw(&self, work: &mut Vec<FileStep>) -> Result<Rewrite> {
        let mut rewrite = Rewrite { time: now(), ..Rewrite::default() };
        for step in std::mem::take(work) {
            let old = self.history().now(&step.path);
            if let Some(new) = merge::replay(self.contents(), &step, old)? {
                rewrite.steps.extend((old != new).then(|| FileStep {
                    path: step.path.clone(),
                    old,
                    new,
                }));
                rewrite.refused.push(step.clone());
                work.push(step);
            }
        }
        Ok(rewrite)
    }
}
