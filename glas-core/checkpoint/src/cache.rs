//! The working folder is a cache. An idle one can be dropped and rebuilt, or handed to another session.
//!
//! What no checkpoint holds, such as ignored files and git's objects, waits in its own session meanwhile.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use glas_core::{Code, Error, Result};
use rayon::prelude::*;
use rustix::fs::{self, AtFlags, Mode};

use crate::entry::{Entry, Kind, Meta, modified_at, now};
use crate::folder::{Folder, Unlock, present};
use crate::history::record::{Record, Sighting};
use crate::scan::MAX_DEPTH;
use crate::tree::{self, Tree, umask};
use crate::{Name, SessionFiles, failed, in_git, join, parents, split};

/// In a session's folder, the untracked files of a working folder that is gone.
pub(crate) const REST: &str = "rest";
/// A working folder while it is being rebuilt.
pub(crate) const REBUILDING: &str = "files.partial";
const IDLE: &str = "idle";
const NEWEST: &str = "newest";
/// A smaller folder is quicker to copy than to hand on.
const WORTH_HANDING_ON: (usize, u64) = (100, 1 << 20);
/// Runs at the same time each leave a folder. Beyond this many, they are dropped.
const MAX_IDLE: usize = 2;

/// Takes a session, by its id, for as long as the result lives. `None` if it is in use.
pub type Claim = Box<dyn Fn(&str) -> Option<Box<dyn Send>> + Send + Sync>;

/// Which sessions of one repo and actor have something that the next one can use.
pub struct Cache {
    /// Its own folder.
    pub folder: PathBuf,
    /// The folder that holds the sessions' folders.
    pub sessions: PathBuf,
    pub claim: Claim,
}

/// What a new session gets from an earlier one.
#[derive(Default)]
pub struct Earlier {
    pub(crate) files: Option<SessionFiles>,
    /// What its working folder held, if that was handed on.
    pub(crate) inventory: Inventory,
}

/// The tracked content of a working folder, in path order.
#[derive(Default)]
pub(crate) struct Inventory {
    pub(crate) files: Vec<Held>,
    pub(crate) folders: Vec<Name>,
}

pub(crate) struct Held {
    pub(crate) path: Name,
    pub(crate) entry: Entry,
    pub(crate) meta: Meta,
}

impl Cache {
    /// Gives the new session in `dir` an idle working folder, or else the newest session to learn from.
    pub fn take(&self, dir: &Path) -> Earlier {
        let handed =
            std::fs::create_dir_all(dir).ok().and_then(|()| self.hand_on(&dir.join("files")));
        handed.unwrap_or_else(|| {
            let newest = std::fs::read_to_string(self.folder.join(NEWEST)).ok();
            let files = newest.and_then(|id| SessionFiles::read(&self.sessions.join(id)).ok());
            Earlier { files, inventory: Inventory::default() }
        })
    }

    /// Moves an idle working folder to `to`. A session that cannot give its own up keeps it.
    fn hand_on(&self, to: &Path) -> Option<Earlier> {
        let marks = std::fs::read_dir(self.folder.join(IDLE)).ok()?.flatten();
        let mut marks: Vec<_> =
            marks.filter_map(|mark| Some((mark.metadata().ok()?.modified().ok()?, mark))).collect();
        marks.sort_by_key(|(time, _)| std::cmp::Reverse(*time));
        let vacate = |mark: &std::fs::DirEntry| {
            let claim = (self.claim)(mark.file_name().to_str()?)?;
            std::fs::remove_file(mark.path()).ok()?;
            Some((SessionFiles::open(&self.sessions.join(mark.file_name())).ok()?, claim))
        };
        let mut idle = marks.iter().map(|(_, mark)| mark);
        let earlier = idle.by_ref().find_map(|mark| {
            let (files, _claim) = vacate(mark)?;
            let inventory = files.vacate().ok()??;
            std::fs::rename(files.files(), to).ok()?;
            Some(Earlier { files: Some(files), inventory })
        });
        for (files, _claim) in idle.skip(MAX_IDLE - 1).take(2).filter_map(vacate) {
            let _ = files.drop_folder();
        }
        earlier
    }

    /// Removes, in the folder that holds every cache, what names sessions that are gone.
    pub fn tidy(caches: &Path, sessions: &Path) {
        for cache in std::fs::read_dir(caches).into_iter().flatten().flatten().map(|it| it.path()) {
            for mark in std::fs::read_dir(cache.join(IDLE)).into_iter().flatten().flatten() {
                if !sessions.join(mark.file_name()).join("files").exists() {
                    let _ = std::fs::remove_file(mark.path());
                }
            }
            if std::fs::read_to_string(cache.join(NEWEST))
                .is_ok_and(|id| !sessions.join(id).exists())
            {
                let _ = std::fs::remove_file(cache.join(NEWEST));
            }
            let _ = (std::fs::remove_dir(cache.join(IDLE)), std::fs::remove_dir(cache));
        }
    }

    /// Names the session in `dir` as the one that knows the repo best. Without that, the next
    /// session only has more to do.
    pub(crate) fn remember(&self, dir: &Path) {
        let id = dir.file_name().unwrap_or_default().as_encoded_bytes();
        let _ = std::fs::create_dir_all(&self.folder)
            .and_then(|()| std::fs::write(self.folder.join(NEWEST), id));
    }

    fn mark(&self, dir: &Path) -> PathBuf {
        self.folder.join(IDLE).join(dir.file_name().unwrap_or_default())
    }
}

impl SessionFiles {
    /// Lets another session have the working folder, once this one's owner has let go.
    pub fn offer(&self, cache: &Cache) {
        let sizes = self.history.tracks.values().filter_map(|track| Some(track.now()?.size));
        let (count, bytes) = WORTH_HANDING_ON;
        if self.history.tracks.len() > count || sizes.sum::<u64>() > bytes {
            let _ = std::fs::create_dir_all(cache.folder.join(IDLE))
                .and_then(|()| std::fs::write(cache.mark(&self.dir), ""));
        }
    }

    /// Makes sure that the session has its working folder, as its last checkpoint left it.
    pub fn occupy(&mut self, cache: Option<&Cache>) -> Result<()> {
        cache.inspect(|cache| drop(std::fs::remove_file(cache.mark(&self.dir))));
        if !self.files().exists() {
            let rebuilding = self.dir.join(REBUILDING);
            Self::remove(&rebuilding)?;
            let held =
                cache.and_then(|cache| cache.hand_on(&rebuilding)).unwrap_or_default().inventory;
            fs_err::create_dir_all(&rebuilding)?;
            let stamps = self.fill(&rebuilding, &held)?;
            fs_err::rename(rebuilding, self.files())?;
            self.record(Record::Files(self.latest(), stamps))?;
        }
        if self.dir.join(REST).exists() {
            let [from, to] =
                [self.dir.join(REST), self.files()].map(|it| Folder::root(&it, Unlock::Writing));
            move_into(&from?, &to?, 0)?;
            Self::remove(&self.dir.join(REST))?;
        }
        self.finish_rewrite()
    }

    /// Makes `folder`, which has `held`, hold the newest checkpoint. Gives the files' new stamps.
    pub(crate) fn fill(&self, folder: &Path, held: &Inventory) -> Result<Vec<Sighting>> {
        let tracks = self
            .history
            .tracks
            .iter()
            .filter_map(|(path, track)| Some((path, track.now()?, track.modified)));
        let (files, root) = (tracks.collect::<Vec<_>>(), Folder::root(folder, Unlock::Nothing)?);
        if let Some((path, ..)) = files.iter().find(|(_, entry, _)| entry.kind == Kind::Unkept) {
            let cause =
                format!("{} is too large or too deep to leave its machine", crate::label(path));
            return Err(Error::new(Code::LIMIT_EXCEEDED, cause)
                .hint("go on with the session on the machine of its last run"));
        }
        let folders: BTreeSet<_> = files.iter().flat_map(|(path, ..)| parents(path)).collect();
        held.reshape(
            &root,
            files.iter().map(|(path, ..)| *path),
            &Vec::from_iter(folders.into_iter().map(<[u8]>::to_vec)),
        )?;
        let write = |&(path, entry, modified): &(&Name, Entry, i64)| {
            let meta = match held.from(path).first().filter(|held| held.path == *path) {
                Some(held) if held.entry == entry => Some(held.meta),
                old => {
                    old.map_or(Ok(()), |_| root.remove_all(path))?;
                    tree::create(&root, path, &self.contents, path, &entry)?;
                    root.meta(path)?
                }
            };
            let file = Held {
                path: path.clone(),
                entry,
                meta: meta.ok_or(io::Error::from(io::ErrorKind::NotFound))?,
            };
            // Format 1 kept no times.
            Ok((if modified == 0 { file.meta } else { file.with_time(&root, modified)? }, file))
        };
        let (written, now) = (files.par_iter().map(write).collect::<Result<Vec<_>>>()?, now());
        let seen = |(meta, file): (Meta, Held)| Sighting {
            stamp: meta.settled_stamp(now),
            modified: meta.modified,
            ..Sighting::of(&file.path, Some(file.entry))
        };
        Ok(written.into_iter().map(seen).collect())
    }

    /// Frees the working folder, unless it has changes that no checkpoint holds.
    pub fn drop_folder(&self) -> Result<()> {
        if self.files().exists() && self.vacate()?.is_some() {
            fs_err::rename(self.files(), self.dir.join(REBUILDING))?;
        }
        Self::remove(&self.dir.join(REBUILDING))
    }

    /// Whether the working folder has changed a tracked file since the last checkpoint.
    pub(crate) fn has_unrecorded_changes(&self) -> Result<bool> {
        Ok(self.files().exists()
            && self.history.unwritten.is_empty()
            && !self.take_stock()?.is_as_recorded(self, false))
    }

    fn take_stock(&self) -> Result<Stock> {
        let mut stock = self.stock(&Folder::root(&self.files(), Unlock::Writing)?, b"")?;
        stock.inventory.files.par_sort_by(|a, b| a.path.cmp(&b.path));
        stock.inventory.folders.sort_unstable();
        Ok(stock)
    }

    /// Leaves in the working folder only what a fresh copy of those files would have. `None`, with
    /// nothing changed, if the checkpoints could not rebuild it.
    fn vacate(&self) -> Result<Option<Inventory>> {
        let mut stock = self.take_stock()?;
        if !stock.is_as_recorded(self, true) {
            return Ok(None);
        }
        // From here on, the checkpoints are the only copy.
        self.contents.sync([].iter())?;
        self.log.sync()?;
        fs_err::create_dir_all(self.dir.join(REST))?;
        let (tree, rest) =
            (Tree::workspace(&self.files())?, Tree::workspace(&self.dir.join(REST))?);
        for path in &stock.untracked {
            let (folder, name) = split(path);
            let moved =
                || move_one(&tree.make_folder(folder)?, &rest.make_folder(folder)?, name, 0);
            moved().map_err(failed("move", path))?;
        }
        drop(tree);
        for folder in stock.unusual_folders.iter().map(|folder| join(b".", folder)) {
            fs::chmod(
                self.files().join(crate::as_path(&folder)),
                Mode::from_raw_mode(0o777 & !umask()),
            )
            .map_err(io::Error::from)?;
        }
        // They are recorded, so they can be written again.
        for file in
            stock.inventory.files.iter_mut().filter(|file| stock.unusual_files.contains(&file.path))
        {
            file.entry.kind = Kind::Unkept;
        }
        Ok(Some(stock.inventory))
    }

    fn stock(&self, folder: &Folder, at: &[u8]) -> Result<Stock> {
        let (mut stock, mut inner) = (Stock::default(), Vec::new());
        if fs::fstat(&folder.fd).map_err(io::Error::from)?.st_mode & 0o7777 != 0o777 & !umask()
            || folder.was_locked()
        {
            stock.unusual_folders.push(at.to_vec());
        }
        for (name, is_folder) in folder.list().map_err(failed("list", at))? {
            let path = join(at, &name);
            let track = self.history.tracks.get(&path).filter(|_| !is_folder);
            let Some((track, entry)) = track.and_then(|track| Some((track, track.now()?))) else {
                if is_folder && self.holds(&path, true) && parents(&path).count() < MAX_DEPTH {
                    inner.push(path);
                } else {
                    stock.untracked.push(path);
                }
                continue;
            };
            let Some(stat) = folder.stat(&name)? else { continue };
            let meta = Meta::from(&stat);
            let is_same = meta.stamp() == track.stamp
                || entry == Entry::unkept(&meta)
                || meta.size == entry.size && folder.hash(&name, &meta)? == Some(entry);
            if stat.st_nlink > 1 || meta.mode & 0o7000 != 0 || in_git(&path) {
                stock.unusual_files.insert(path.clone());
            }
            stock.inventory.files.extend(is_same.then_some(Held { path, entry, meta }));
        }
        let enter = |path: &Name| {
            folder.folder(split(path).1)?.map_or(Ok(Stock::default()), |it| self.stock(&it, path))
        };
        for mut more in inner.par_iter().map(enter).collect::<Result<Vec<_>>>()? {
            stock.inventory.files.append(&mut more.inventory.files);
            stock.inventory.folders.append(&mut more.inventory.folders);
            stock.untracked.append(&mut more.untracked);
            stock.unusual_files.append(&mut more.unusual_files);
            stock.unusual_folders.append(&mut more.unusual_folders);
        }
        stock.inventory.folders.extend(inner);
        Ok(stock)
    }
}

/// What a working folder holds.
#[derive(Default)]
struct Stock {
    /// Without the files that differ from the last checkpoint.
    inventory: Inventory,
    /// The topmost paths that no checkpoint holds.
    untracked: Vec<Name>,
    /// What a fresh copy would not have like this: git's files, further links, and other modes.
    unusual_files: BTreeSet<Name>,
    unusual_folders: Vec<Name>,
}

impl Stock {
    fn is_as_recorded(&self, files: &SessionFiles, and_kept: bool) -> bool {
        let tracked = || files.history.tracks.values().filter_map(crate::history::Track::now);
        tracked().count() == self.inventory.files.len()
            && !(and_kept && tracked().any(|it| it.kind == Kind::Unkept))
    }
}

impl Inventory {
    /// The files at and after `path`.
    pub(crate) fn from(&self, path: &[u8]) -> &[Held] {
        self.files.get(self.files.partition_point(|held| *held.path < *path)..).unwrap_or_default()
    }

    /// Removes from `root` all but `files` and `folders`, and makes the missing folders. Both are in path order.
    pub(crate) fn reshape<'a>(
        &self,
        root: &Folder,
        files: impl Iterator<Item = &'a Name>,
        folders: &[Name],
    ) -> Result<()> {
        let mut wanted = files.peekable();
        for Held { path, .. } in &self.files {
            while wanted.next_if(|wanted| *wanted < path).is_some() {}
            if wanted.peek() != Some(&path) {
                present(fs::unlinkat(&root.fd, &**path, AtFlags::empty()))
                    .map_err(failed("delete", path))?;
            }
        }
        for path in self.folders.iter().rev().filter(|path| folders.binary_search(path).is_err()) {
            match fs::unlinkat(&root.fd, &**path, AtFlags::REMOVEDIR) {
                // The sandbox may have made a mount point in it.
                Ok(()) | Err(rustix::io::Errno::NOTEMPTY | rustix::io::Errno::BUSY) => {}
                Err(error) => return Err(failed("delete", path)(error.into())),
            }
        }
        for path in folders.iter().filter(|path| self.folders.binary_search(path).is_err()) {
            match fs::mkdirat(&root.fd, &**path, Mode::from_raw_mode(0o777)) {
                // The sandbox may have made it already, on the way to a mount point.
                Ok(()) | Err(rustix::io::Errno::EXIST) => {}
                Err(error) => return Err(failed("create", path)(error.into())),
            }
        }
        Ok(())
    }
}

impl Held {
    /// Gives the file this modification time, and then its metadata.
    pub(crate) fn with_time(&self, root: &Folder, modified: i64) -> io::Result<Meta> {
        if self.meta.modified == modified {
            return Ok(self.meta);
        }
        fs::utimensat(&root.fd, &*self.path, &modified_at(modified), AtFlags::SYMLINK_NOFOLLOW)?;
        root.meta(&self.path)?.ok_or_else(|| io::ErrorKind::NotFound.into())
    }
}

fn move_into(from: &Folder, to: &Folder, depth: usize) -> io::Result<()> {
    from.list()?.iter().try_for_each(|(name, _)| move_one(from, to, name, depth))
}

/// Folders are merged. Anything else that is there already is tracked, and stays.
fn move_one(from: &Folder, to: &Folder, name: &[u8], depth: usize) -> io::Result<()> {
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
