//! Gives a working folder up, and rebuilds it.
//!
//! What no checkpoint holds, such as ignored files and git's objects, waits in its own session meanwhile.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use glas_core::{Code, Error, Result};
use rayon::prelude::*;
use rustix::fs::{self, Mode};

use super::Cache;
use super::inventory::{Inventory, InventoryFile};
use crate::entry::{FileVersion, Meta, VersionKind, now};
use crate::folder::{OpenFolder, Unlock};
use crate::history::record::{LogRecord, ScanResult};
use crate::scan::MAX_DEPTH;
use crate::tree::{self, FileTree, umask};
use crate::{Name, SessionFiles, failed, in_git, join, parents, split};

/// In a session's folder, the untracked files of a working folder that is gone.
pub(crate) const REST: &str = "rest";
/// A working folder while it is being rebuilt.
pub(crate) const REBUILDING: &str = "files.partial";
/// A rebuild names each file by its whole path, and Linux takes 4,096 bytes of one.
const MAX_PATH: usize = 3000;

impl SessionFiles {
    /// Makes sure that the session has its working folder, as its last checkpoint left it.
    pub fn occupy(&mut self, cache: Option<&Cache>) -> Result<()> {
        cache.inspect(|cache| drop(std::fs::remove_file(cache.idle_marker(self.dir()))));
        if !self.files().exists() {
            let rebuilding = self.dir().join(REBUILDING);
            Self::remove(&rebuilding)?;
            let held =
                cache.and_then(|cache| cache.hand_on(&rebuilding)).unwrap_or_default().inventory;
            fs_err::create_dir_all(&rebuilding)?;
            let stamps = self.fill(&rebuilding, &held)?;
            fs_err::rename(rebuilding, self.files())?;
            self.record(LogRecord::Files(self.latest(), stamps))?;
        }
        if self.dir().join(REST).exists() {
            let [from, to] = [self.dir().join(REST), self.files()]
                .map(|it| OpenFolder::root(&it, Unlock::Writing));
            move_into(&from?, &to?, 0)?;
            Self::remove(&self.dir().join(REST))?;
        }
        self.finish_rewrite()
    }

    /// Makes `folder` hold the newest checkpoint. `held` lists what it holds now. Returns the files'
    /// new stamps.
    pub(crate) fn fill(&self, folder: &Path, held: &Inventory) -> Result<Vec<ScanResult>> {
        let tracks = self
            .history()
            .tracks
            .iter()
            .filter_map(|(path, track)| Some((path, track.now()?, track.modified)));
        let (files, root) =
            (tracks.collect::<Vec<_>>(), OpenFolder::root(folder, Unlock::Nothing)?);
        if let Some((path, ..)) =
            files.iter().find(|(_, entry, _)| entry.kind == VersionKind::Unkept)
        {
            let cause =
                format!("{} is too large or too deep to leave its machine", crate::label(path));
            return Err(Error::new(Code::LIMIT_EXCEEDED, cause)
                .hint("go on with the session on the machine of its last run"));
        }
        let folders: BTreeSet<_> = files.iter().flat_map(|(path, ..)| parents(path)).collect();
        let folders: Vec<_> = folders.into_iter().map(<[u8]>::to_vec).collect();
        held.reshape(&root, files.iter().map(|(path, ..)| *path), &folders)?;
        let write = |&(path, entry, modified): &(&Name, FileVersion, i64)| {
            let meta = match held.from(path).first().filter(|held| held.path == *path) {
                Some(held) if held.entry == entry => Some(held.meta),
                old => {
                    old.map_or(Ok(()), |_| root.remove_all(path))?;
                    tree::create(&root, path, self.contents(), path, &entry)?;
                    root.meta(path)?
                }
            };
            let file = InventoryFile {
                path: path.clone(),
                entry,
                meta: meta.ok_or(io::Error::from(io::ErrorKind::NotFound))?,
            };
            // Format 1 kept no times.
            Ok((if modified == 0 { file.meta } else { file.with_time(&root, modified)? }, file))
        };
        let (written, now) = (files.par_iter().map(write).collect::<Result<Vec<_>>>()?, now());
        let seen = |(meta, file): (Meta, InventoryFile)| ScanResult {
            stamp: meta.settled_stamp(now),
            modified: meta.modified,
            ..ScanResult::of(&file.path, Some(file.entry))
        };
        Ok(written.into_iter().map(seen).collect())
    }

    /// Frees the working folder, unless it has changes that no checkpoint holds.
    pub fn drop_folder(&self) -> Result<()> {
        if self.files().exists() && self.vacate()?.is_some() {
            fs_err::rename(self.files(), self.dir().join(REBUILDING))?;
        }
        Self::remove(&self.dir().join(REBUILDING))
    }

    /// Whether the working folder has changed a tracked file since the last checkpoint.
    pub(crate) fn has_unrecorded_changes(&self) -> Result<bool> {
        Ok(self.files().exists()
            && self.history().unwritten.is_empty()
            && !self.list_working_folder()?.is_as_recorded(self, false))
    }

    fn list_working_folder(&self) -> Result<FolderContents> {
        let mut contents =
            self.list_folder(&OpenFolder::root(&self.files(), Unlock::Writing)?, b"")?;
        contents.inventory.files.par_sort_by(|a, b| a.path.cmp(&b.path));
        contents.inventory.folders.sort_unstable();
        Ok(contents)
    }

    /// Leaves in the working folder only what a fresh copy of those files would have. `None`, with
    /// nothing changed, if the checkpoints could not rebuild it.
    pub(super) fn vacate(&self) -> Result<Option<Inventory>> {
        let mut contents = self.list_working_folder()?;
        let is_too_long = |file: &InventoryFile| file.path.len() > MAX_PATH;
        if !contents.is_as_recorded(self, true) || contents.inventory.files.iter().any(is_too_long)
        {
            return Ok(None);
        }
        // From here on, the checkpoints are the only copy.
        self.contents().sync([].iter())?;
        self.sync_log()?;
        self.set_aside(&contents.untracked)?;
        for folder in contents.unusual_folders.iter().map(|folder| join(b".", folder)) {
            fs::chmod(
                self.files().join(crate::as_path(&folder)),
                Mode::from_raw_mode(0o777 & !umask()),
            )
            .map_err(io::Error::from)?;
        }
        // They are recorded, so they can be written again.
        for file in contents
            .inventory
            .files
            .iter_mut()
            .filter(|file| contents.unusual_files.contains(&file.path))
        {
            file.entry.kind = VersionKind::Unkept;
        }
        Ok(Some(contents.inventory))
    }

    /// Takes the untracked files, but for git's, out of a working folder that is about to be replaced.
    pub(crate) fn keep_untracked(&self) -> Result<()> {
        if self.files().exists() {
            self.set_aside(&self.list_working_folder()?.untracked)?;
        }
        Self::remove(&self.dir().join(REST).join(".git"))
    }

    fn set_aside(&self, paths: &[Name]) -> Result<()> {
        fs_err::create_dir_all(self.dir().join(REST))?;
        let (tree, rest) =
            (FileTree::workspace(&self.files())?, FileTree::workspace(&self.dir().join(REST))?);
        for path in paths {
            let (folder, name) = split(path);
            let moved =
                || move_one(&tree.make_folder(folder)?, &rest.make_folder(folder)?, name, 0);
            moved().map_err(failed("move", path))?;
        }
        Ok(())
    }

    fn list_folder(&self, folder: &OpenFolder, at: &[u8]) -> Result<FolderContents> {
        let (mut contents, mut inner) = (FolderContents::default(), Vec::new());
        if fs::fstat(&folder.fd).map_err(io::Error::from)?.st_mode & 0o7777 != 0o777 & !umask()
            || folder.was_locked()
        {
            contents.unusual_folders.push(at.to_vec());
        }
        for (name, is_folder) in folder.list().map_err(failed("list", at))? {
            let path = join(at, &name);
            let track = self.history().tracks.get(&path).filter(|_| !is_folder);
            let Some((track, entry)) = track.and_then(|track| Some((track, track.now()?))) else {
                if is_folder && self.holds(&path, true) && parents(&path).count() < MAX_DEPTH {
                    inner.push(path);
                } else {
                    contents.untracked.push(path);
                }
                continue;
            };
            let Some(stat) = folder.stat(&name)? else { continue };
            let meta = Meta::from(&stat);
            let is_same = meta.stamp() == track.stamp
                || entry == FileVersion::unkept(&meta)
                || meta.size == entry.size && folder.hash(&name, &meta)? == Some(entry);
            if stat.st_nlink > 1 || meta.mode & 0o7000 != 0 || in_git(&path) {
                contents.unusual_files.insert(path.clone());
            }
            contents.inventory.files.extend(is_same.then_some(InventoryFile { path, entry, meta }));
        }
        let enter = |path: &Name| {
            folder
                .folder(split(path).1)?
                .map_or(Ok(FolderContents::default()), |it| self.list_folder(&it, path))
        };
        for mut more in inner.par_iter().map(enter).collect::<Result<Vec<_>>>()? {
            contents.inventory.files.append(&mut more.inventory.files);
            contents.inventory.folders.append(&mut more.inventory.folders);
            contents.untracked.append(&mut more.untracked);
            contents.unusual_files.append(&mut more.unusual_files);
            contents.unusual_folders.append(&mut more.unusual_folders);
        }
        contents.inventory.folders.extend(inner);
        Ok(contents)
    }
}

/// What a working folder holds.
#[derive(Default)]
struct FolderContents {
    /// Without the files that differ from the last checkpoint.
    inventory: Inventory,
    /// The topmost paths that no checkpoint holds.
    untracked: Vec<Name>,
    /// What a fresh copy would not have like this: git's files, further links, and other modes.
    unusual_files: BTreeSet<Name>,
    unusual_folders: Vec<Name>,
}

impl FolderContents {
    fn is_as_recorded(&self, files: &SessionFiles, and_kept: bool) -> bool {
        let tracked =
            || files.history().tracks.values().filter_map(crate::history::TrackedFile::now);
        tracked().count() == self.inventory.files.len()
            && !(and_kept && tracked().any(|it| it.kind == VersionKind::Unkept))
    }
}

fn move_into(from: &OpenFolder, to: &OpenFolder, depth: usize) -> io::Result<()> {
    from.list()?.iter().try_for_each(|(name, _)| move_one(from, to, name, depth))
}

/// Folders are merged. Anything else that is there already is tracked, and stays.
fn move_one(from: &OpenFolder, to: &OpenFolder, name: &[u8], depth: usize) -> io::Result<()> {
    // Moving a folder writes to it.
    let inner = from.folder(name)?;
    match (inner, to.stat(name)?) {
        (_unlocked, None) => Ok(fs::renameat(&from.fd, name, &to.fd, name)?),
        (Some(inner), Some(_)) if depth < MAX_DEPTH => {
            to.folder(name)?.map_or(Ok(()), |to| move_into(&inner, &to, depth + 1))
        }
        _ => Ok(()),
    }
}
