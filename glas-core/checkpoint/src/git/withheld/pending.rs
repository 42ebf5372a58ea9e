//! Takes what is pending at denied paths out of the state that a copy gets.

use std::collections::BTreeSet;

use glas_core::Result;

use super::is_patch;
use crate::git::index::IndexRow;
use crate::git::repo_state::RepoState;
use crate::git::{Git, items};
use crate::text::Text;
use crate::withheld::WithheldFiles;
use crate::{join, parents};

impl RepoState {
    /// Makes the index fit a copy without the denied files, and drops the patches that hold a part
    /// of one. Those are added to `files`.
    pub(crate) fn withhold(&mut self, files: &mut WithheldFiles) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        self.unreadable = files.rules.clone();
        let denied = self.index.entries.iter().filter(|row| files.denies(&row.path));
        self.denied_in_index =
            denied.filter(|row| row.is_blob()).map(|row| row.hex(self.format)).collect();
        // What a merge has staged must stay, or its commit would take that change back.
        if !self.has_operation() {
            self.unstage(files)?;
        }
        let denied = self.index.entries.iter_mut().filter(|row| files.denies(&row.path));
        denied.filter(|row| !row.is_unmerged()).for_each(IndexRow::skip);
        for (name, bytes) in std::mem::take(&mut self.state) {
            if self.prefix.is_empty() && is_patch(&name) && may_change(&bytes, files)? {
                files.paths.insert(Text(join(b".git", name.as_bytes())));
            } else {
                self.state.insert(name, bytes);
            }
        }
        Ok(())
    }

    /// Gives denied paths the rows of HEAD, so that the agent's commits keep their entries.
    fn unstage(&mut self, files: &WithheldFiles) -> Result<()> {
        let mut staged = self.staged_changes()?;
        staged.retain(|change| files.denies(&change.path));
        let paths: BTreeSet<_> = staged.iter().map(|change| &change.path).collect();
        self.index.entries.retain(|row| !paths.contains(&row.path));
        let has_room = |path: &[u8]| {
            !self.index.has_below(path) && parents(path).all(|at| self.index.rows(at).is_empty())
        };
        let committed =
            staged.iter().filter(|change| has_room(&change.path)).filter_map(|change| {
                change.old.as_ref().map(|blob| IndexRow::new(&change.path, blob.mode, &blob.id))
            });
        let committed: Vec<_> = committed.collect();
        self.index.entries.extend(committed);
        self.index.entries.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(())
    }
}

/// Whether a patch names a denied path, or cannot be read. Git lists one name of a renamed file, so
/// it is asked about both directions.
fn may_change(patch: &[u8], files: &WithheldFiles) -> Result<bool> {
    for direction in [&[][..], &["--reverse"]] {
        let list = Git::alone().args(&["-C", "/", "apply", "--numstat", "-z"]).args(direction);
        let output = list.input(patch)?.output()?;
        let mut paths =
            items(&output.stdout).filter_map(|line| line.splitn(3, |it| *it == b'\t').last());
        if !output.status.success() || paths.any(|path| files.denies(path)) {
            return Ok(!patch.is_empty());
        }
    }
    Ok(false)
}
