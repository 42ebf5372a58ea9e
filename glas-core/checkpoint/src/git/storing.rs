//! Gives a branch's files the form in which the checkout's git stores them.

use std::collections::BTreeSet;

use glas_core::Result;

use super::draft::BranchDraft;
use super::objects::{Blob, TreeChange};
use super::screening::refuse;
use super::{Git, filters};
use crate::Name;
use crate::contents::ContentStore;
use crate::entry::FileVersion;
use crate::tree::FileTree;

impl BranchDraft<'_> {
    /// The tree of `start` with these versions of files, in the form in which git stores them.
    pub(super) fn tree_with(
        &self,
        start: Option<&str>,
        versions: &[(Name, Option<FileVersion>)],
    ) -> Result<String> {
        let (objects, scratch) = (&self.objects, tempfile::tempdir_in(self.objects.folder())?);
        let (tree, mut plain, mut set) =
            (FileTree::workspace(scratch.path())?, Vec::new(), Vec::new());
        let drivers = self.repo_state.drivers_here(versions.iter().map(|(path, _)| path))?;
        for (path, version) in versions {
            match version {
                None => set.push((path.clone(), None)),
                Some(entry) if entry.is_file() && drivers.contains_key(path) => {
                    set.push((path.clone(), Some(self.cleaned(path, entry)?)));
                }
                Some(entry) => {
                    tree.put(
                        self.files.contents(),
                        path,
                        Some(entry.with_permissions(entry.permissions | 0o400)),
                    )?;
                    plain.push(path);
                }
            }
        }
        objects.read_tree(start)?;
        objects.set(&set)?;
        let update = ["update-index", "--add", "--replace", "-z", "--stdin"];
        objects.git().work_tree(scratch.path()).args(&update).list(plain, 0)?.run()?;
        objects.write_tree()
    }

    /// A file as the checkout's own filter stores it. The agent may have checked out a stored form.
    fn cleaned(&self, path: &[u8], entry: &FileVersion) -> Result<Blob> {
        let (mode, own) = (entry.kind.git_mode(), self.files.blob_id(path, Some(*entry))?);
        let id = self.clean(self.files.contents(), path, entry)?;
        let is_stored = id == own || self.is_stored_form(path, entry, &own)?;
        Ok(Blob { mode, id: if is_stored { own } else { id } })
    }

    fn is_stored_form(&self, path: &[u8], entry: &FileVersion, id: &String) -> Result<bool> {
        Ok(self.files.unstored((&self.repo_state, &self.objects), path, entry, id)?.is_some())
    }

    fn clean(&self, contents: &ContentStore, path: &[u8], entry: &FileVersion) -> Result<String> {
        self.repo_state.clean(&self.objects, (contents, entry), path, self.is_preview).map_err(
            |error| {
                error.hint(
                    "make `git add` work for that file, or apply the changes without --branch",
                )
            },
        )
    }

    /// The agent's git has no real filter, so what it stored of a filtered file is the plain text.
    pub(super) fn refuse_plain_text(
        &self,
        unfiltered: &[TreeChange],
        last: &[TreeChange],
        tree: &str,
    ) -> Result<()> {
        let all = || unfiltered.iter().chain(last);
        let written = || all().filter_map(written_file);
        let paths = || written().map(|(path, _)| path);
        let here =
            filters::named(Git::in_source(&self.repo_state.top).args(&["check-attr"]), paths())?;
        self.objects.read_tree(Some(tree))?;
        let there = self.objects.git().work_tree(self.objects.folder());
        let there = filters::named(there.args(&["check-attr", "--cached"]), paths())?;
        refuse(
            there.keys().filter(|path| !here.contains_key(*path)),
            "the agent's attributes ask for a filter that the checkout's do not, for",
        )?;
        let drivers = self.repo_state.drivers();
        let is_set_up = |path: &Name| here.get(path).map(|driver| drivers.contains(&**driver));
        // A file that was only renamed is stored as it was.
        let old: BTreeSet<_> = all().filter_map(|change| Some(&change.old.as_ref()?.id)).collect();
        let moved = self.files.in_history(old.into_iter().filter(|_| !here.is_empty()))?;
        let bare = written()
            .filter(|(path, blob)| is_set_up(path) == Some(false) && !moved.contains(&blob.id));
        refuse(bare.map(|(path, _)| path), "the checkout's attributes name a filter that is not set up there, for")
            .map_err(|error| error.hint("set it up, as with `git-crypt unlock` or `git lfs install`, or apply the changes without --branch"))?;

        let filtered: Vec<_> = unfiltered
            .iter()
            .filter_map(written_file)
            .filter(|(path, _)| is_set_up(path) == Some(true))
            .collect();
        let entries =
            self.objects.load(&self.objects.contents, filtered.iter().map(|it| Some(it.1)))?;
        let mut plain = Vec::new();
        for ((path, Blob { id, .. }), entry) in filtered.into_iter().zip(entries) {
            let Some(entry) = entry.filter(|entry| entry.size > 0) else { continue };
            let is_stored = self.clean(&self.objects.contents, path, &entry)? == *id
                || self.is_stored_form(path, &entry, id)?;
            plain.extend((!is_stored).then_some(path));
        }
        refuse(plain, "the agent's commits hold the plain text of files that the checkout filters")
    }
}

fn written_file(change: &TreeChange) -> Option<(&Name, &Blob)> {
    Some((&change.path, change.new.as_ref().filter(|new| new.mode >> 12 == 0o10)?))
}
