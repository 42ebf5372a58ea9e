//! Finds what a workspace holds beside its checkpoints: ignored files, and git's objects.

use std::collections::BTreeSet;
use std::io;

use glas_core::Result;

use crate::cache::working::REST;
use crate::entry::Meta;
use crate::folder::{OpenFolder, Unlock};
use crate::history::below;
use crate::scan::MAX_DEPTH;
use crate::{Name, SessionFiles, failed, join, parents, split};

/// Gets a file's folder, its whole path and its metadata.
pub(crate) type Visit<'a> = &'a mut dyn FnMut(&OpenFolder, &[u8], &Meta) -> io::Result<()>;

impl SessionFiles {
    /// The folders that hold the untracked files: the working folder, or what is left of it.
    pub(crate) fn roots(&self) -> Result<Vec<OpenFolder>> {
        let present = [self.files(), self.dir.join(REST)].into_iter().filter(|root| root.exists());
        present.map(|root| Ok(OpenFolder::root(&root, Unlock::Reading)?)).collect()
    }

    /// Whether checkpoints have a file at or below `path`.
    pub(crate) fn holds(&self, path: &[u8], is_folder: bool) -> bool {
        let mut inside = below(&self.history.tracks, path);
        self.history.now(path).is_some() || is_folder && inside.any(|(_, it)| it.now().is_some())
    }

    /// Whether it has files outside the top `.git` that no checkpoint holds, and so no other machine.
    pub fn has_untracked_files(&self) -> Result<bool> {
        let mut found = false;
        self.each_untracked(&mut |_, _, _| {
            found = true;
            Ok(())
        })?;
        Ok(found)
    }

    /// Visits every file and link outside the top `.git` that no checkpoint holds.
    pub(crate) fn each_untracked(&self, visit: Visit<'_>) -> Result<()> {
        let everywhere = BTreeSet::from([Name::new()]);
        let mut visit = |folder: &OpenFolder, path: &[u8], meta: &Meta| {
            if self.history.now(path).is_some() { Ok(()) } else { visit(folder, path, meta) }
        };
        let starts = self.skipped.as_ref().unwrap_or(&everywhere);
        for root in self.roots()? {
            for path in starts.iter().filter(|path| !path.starts_with(b".git/")) {
                if !parents(path).any(|folder| starts.contains(folder)) {
                    each_file(&root, path, &mut visit).map_err(failed("read", path))?;
                }
            }
        }
        Ok(())
    }
}

/// Visits the files and links at or below `path`, but for those in the top `.git`.
pub(crate) fn each_file(root: &OpenFolder, path: &[u8], visit: Visit<'_>) -> io::Result<()> {
    if path.is_empty() {
        return each_in(root, path, visit);
    }
    root.below(split(path).0)?.map_or(Ok(()), |folder| each_at(&folder, path, visit))
}

fn each_at(folder: &OpenFolder, path: &[u8], visit: Visit<'_>) -> io::Result<()> {
    let name = split(path).1;
    match folder.meta(name)? {
        Some(meta) if meta.kind().is_file() || meta.kind().is_symlink() => {
            visit(folder, path, &meta)
        }
        Some(_) if path != b".git" && parents(path).count() < MAX_DEPTH => {
            folder.folder(name)?.map_or(Ok(()), |inner| each_in(&inner, path, visit))
        }
        _ => Ok(()),
    }
}

fn each_in(folder: &OpenFolder, at: &[u8], visit: Visit<'_>) -> io::Result<()> {
    folder.list()?.iter().try_for_each(|(name, _)| each_at(folder, &join(at, name), visit))
}
