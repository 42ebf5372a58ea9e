//! Keeps a branch from changing a withheld file, and from holding a stand-in.

use std::collections::BTreeSet;

use glas_core::review::LeftBecause;
use glas_core::{Code, Error, Result};

use crate::entry::FileStep;
use crate::git::draft::BranchDraft;
use crate::git::index::{self, Index};
use crate::git::objects::{Blob, TreeChange};
use crate::git::packs::Packs;
use crate::git::screening::refuse;
use crate::git::{Git, stand_ins};
use crate::{Name, as_path};

impl BranchDraft<'_> {
    /// Tells whether a path is that of a withheld file of the user's. At any other denied path,
    /// the agent may make a file of its own.
    fn withheld_test(&self) -> Result<impl Fn(&[u8]) -> bool> {
        let history = self.files.history();
        let withheld = &history.origin.withheld;
        let copied = history.base(index::PATH, self.at).filter(|_| !withheld.is_empty());
        let copied = self.files.read_index(copied)?.unwrap_or_default();
        Ok(move |path: &[u8]| {
            let is_there = || self.repo_state.top.join(as_path(path)).symlink_metadata().is_ok();
            withheld.denies(path)
                && (!copied.rows(path).is_empty()
                    || history.base(path, self.at).is_none() && is_there())
        })
    }

    /// `paths`, less those that the last commit must leave as they are. What the agent has put in
    /// such a place is left behind.
    pub(in crate::git) fn without_withheld(&mut self, paths: BTreeSet<Name>) -> Result<Vec<Name>> {
        let (history, at) = (self.files.history(), self.at);
        let (mut rest, mut left) = (Vec::new(), Vec::new());
        {
            let (is_users, is_stand_in) = (self.withheld_test()?, self.files.stand_in_test());
            for path in paths {
                let step =
                    FileStep { old: history.base(&path, at), new: history.at(&path, at), path };
                if is_users(&step.path) || is_stand_in(step.new)? {
                    left.extend(step.shows_in_git().then_some((step, LeftBecause::Withheld)));
                } else {
                    rest.push(step.path);
                }
            }
        }
        self.left.append(&mut left);
        Ok(rest)
    }

    /// Fails if `changes` alter a withheld file, or give its content or its stand-in another name.
    pub(in crate::git) fn refuse_withheld(&self, changes: &[TreeChange]) -> Result<()> {
        let (packs, format) = (Packs::of(self.files.dir()), self.repo_state.format);
        let mut blobs: BTreeSet<_> = packs.withheld().cloned().collect();
        let added_again =
            |id: &String| hex::encode(format.id("blob", stand_ins::text(id).as_bytes()));
        blobs.extend(packs.withheld().map(added_again));
        let is_withheld =
            |side: &Option<Blob>| side.as_ref().is_some_and(|it| blobs.contains(&it.id));
        let (is_users, files) = (self.withheld_test()?, &self.files.history().origin.withheld);
        let touched = changes.iter().filter(|TreeChange { path, old, new }| {
            is_users(path) || is_withheld(new) || is_withheld(old) && files.denies(path)
        });
        refuse(
            touched.map(|change| &change.path),
            "the agent's work changes, moves or deletes files that were withheld from it",
        )
    }

    /// Fails if a merge under way has changed a denied path in `index`. The last commit, which
    /// concludes that merge, is made from working files, and would take the change back.
    pub(in crate::git) fn refuse_withheld_merge(&self, index: &Index) -> Result<()> {
        let files = &self.files.history().origin.withheld;
        if files.is_empty() {
            return Ok(());
        }
        let (committed, is_users) = (self.blobs_of(self.tip.as_deref())?, self.withheld_test()?);
        let changed = index.entries.iter().filter(|row| {
            let is_same =
                committed.get(&row.path).is_some_and(|it| it.id == row.hex(self.repo_state.format));
            (is_users(&row.path) || row.is_skipped() && files.denies(&row.path))
                && (row.is_unmerged() || !is_same)
        });
        let deleted = committed.keys().filter(|it| files.denies(it) && index.rows(it).is_empty());
        refuse(
            changed.map(|row| &row.path).chain(deleted),
            "a merge that is under way changes withheld files",
        )
        .map_err(|error| {
            error.hint("have the agent commit it, or apply the changes without --branch")
        })
    }

    /// Fails if the objects in `range` need a withheld blob that the checkout no longer has.
    pub(in crate::git) fn require_withheld_blobs(&self, range: &[String]) -> Result<()> {
        let withheld: BTreeSet<_> = Packs::of(self.files.dir()).withheld().cloned().collect();
        if withheld.is_empty() {
            return Ok(());
        }
        let list = ["rev-list", "--objects", "--no-object-names", "--missing=allow-any", "--stdin"];
        let mut needed = self.objects.git().args(&list).list(range, b'\n')?.lines()?;
        needed.retain(|id| withheld.contains(id));
        if Git::in_source(&self.repo_state.top).having(&needed)?.len() == needed.len() {
            return Ok(());
        }
        let cause = "the branch needs a version of a withheld file that the checkout no longer has";
        Err(Error::new(Code::CONFLICT, cause).hint("apply the changes without --branch"))
    }
}
