//! Puts files in the workspace back as an earlier checkpoint had them.

use std::path::PathBuf;

use glas_core::{Code, Error, Result};

use crate::entry::{FileStep, FileVersion};
use crate::git::index;
use crate::history::note::LogNote;
use crate::tree::{FileTree, changed_meanwhile};
use crate::{Change, ScanMode, SessionFiles, as_name};

/// A checked undo of one checkpoint.
#[derive(Debug)]
pub struct Revert {
    steps: Vec<FileStep>,
    files: Vec<Change>,
}

impl Revert {
    /// What the undo will do.
    pub fn files(&self) -> Vec<Change> {
        self.files.clone()
    }
}

impl SessionFiles {
    /// Restores `paths` as they were at `to`, whatever is in the way, and gives the checkpoint after.
    pub fn roll_back(&mut self, paths: &[PathBuf], to: u64) -> Result<u64> {
        self.history().require(to)?;
        let names: Vec<_> = paths
            .iter()
            .map(|p| as_name(p))
            .filter(|p| self.history().tracks.contains_key(p))
            .collect();
        let step = |path: &Vec<u8>| FileStep {
            path: path.clone(),
            old: None,
            new: self.history().at(path, to),
        };
        let steps: Vec<_> = names.iter().map(step).collect();
        self.record(LogNote::RolledBack(names).into())?;
        self.restore(&steps)
    }

    /// Checks that `checkpoint` can be undone without losing a later change.
    pub fn plan_revert(&mut self, checkpoint: u64) -> Result<Revert> {
        let before = checkpoint
            .checked_sub(1)
            .ok_or_else(|| Error::new(Code::BAD_REQUEST, "the baseline cannot be undone"))?;
        self.history().require(checkpoint)?;
        self.checkpoint(ScanMode::Full)?;
        let wanted = self.history().steps(checkpoint, before)?;
        let (mut steps, mut conflicts) = (Vec::new(), Vec::new());
        for FileStep { path, old, new } in &wanted {
            let now = self.history().at(path, self.latest());
            if self.alike(path, now, *new)? || self.alike(path, *old, *new)? {
                continue;
            }
            if self.alike(path, now, *old)? {
                steps.push(FileStep { path: path.clone(), old: now, new: *new });
            } else {
                conflicts.push(&**path);
            }
        }
        if !conflicts.is_empty() {
            return Err(changed_meanwhile(&conflicts));
        }
        FileTree::workspace(&self.files())?.check(&steps)?;
        self.verify(&steps)?;
        Ok(Revert { files: self.history().reported(&steps), steps })
    }

    /// Carries out an undo, and gives the checkpoint after.
    pub fn revert(&mut self, plan: Revert) -> Result<u64> {
        let Revert { steps, .. } = plan;
        FileTree::workspace(&self.files())?.check(&steps)?;
        self.restore(&steps)
    }

    /// Fails unless every content that `steps` would write is intact.
    fn verify(&self, steps: &[FileStep]) -> Result<()> {
        for step in steps {
            step.new
                .map(|entry| self.contents().copy(&step.path, &entry, &mut std::io::sink()))
                .transpose()?;
        }
        Ok(())
    }

    fn restore(&mut self, steps: &[FileStep]) -> Result<u64> {
        FileTree::workspace(&self.files())?.restore(self.contents(), steps)?;
        self.checkpoint(ScanMode::Full)?;
        Ok(self.latest())
    }

    /// Equal, or two indexes that stage the same things.
    fn alike(
        &self,
        path: &[u8],
        one: Option<FileVersion>,
        other: Option<FileVersion>,
    ) -> Result<bool> {
        if path != index::PATH || one == other {
            return Ok(one == other);
        }
        let staged = self.read_index(one)?.zip(self.read_index(other)?);
        Ok(staged.is_some_and(|(one, other)| one.entries == other.entries))
    }
}
