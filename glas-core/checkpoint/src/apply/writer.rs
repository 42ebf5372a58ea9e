//! The only writes to the checkout's files.
//!
//! Every new file is first put on the checkout's disk, in a staging folder, and only then renamed.
//! The old ones wait in that folder, so taking it all back needs no free space.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash as _, Hasher as _};
use std::io::{self, Write as _};

use glas_core::digest::Digest;
use glas_core::{Error, Result};
use rustix::fs::{self, AtFlags, Gid, Mode, Uid};
use rustix::io::Errno;

use super::TransferPlan;
use super::lock::CheckoutLock;
use crate::contents::ContentStore;
use crate::entry::{FileStep, Meta, deletions_first, same_content};
use crate::folder::{OpenFolder, present};
use crate::history::note::{LogNote, Transfer};
use crate::text::Text;
use crate::tree::{self, FileTree, PathContent, changed_meanwhile};
use crate::{Change, Name, SessionFiles, failed, parents, split};

/// The fingerprint of a write that deletes, and so leaves no file to take one from.
const NO_FILE: u64 = 1;

impl SessionFiles {
    /// Changes the checkout wholly, or not at all.
    ///
    /// The plan is first synced to the log. Then the new files are staged on the checkout's disk,
    /// their fingerprints are synced to the log, and they are renamed into place. After a failure
    /// or a crash at any point, the log has what it takes to put the old files back.
    pub fn transfer(&mut self, plan: TransferPlan) -> Result<()> {
        let TransferPlan { mut transfer, lock: _lock, .. } = plan;
        let checkout = FileTree::checkout(&self.checkout()?)?;
        // The name is the session's own, so a folder that a crash left after the last write is found again.
        let session = Digest::of(self.dir().as_os_str().as_encoded_bytes());
        transfer.staging = format!(".glas-harness-apply-{:.12}", session.hex());
        CheckoutWriter::new(&checkout, self.contents(), &transfer).clear()?;
        if transfer.writes.is_empty()
            && transfer.moves.is_empty()
            && transfer.then.is_none()
            && !transfer.undoes
        {
            return Ok(());
        }
        for FileStep { path, .. } in transfer.writes.iter().filter(|step| step.old.is_none()) {
            let missing = checkout.nearest(path)?.1;
            transfer.existing.insert(Text(missing.map_or(&**path, |part| split(part).0).to_vec()));
        }
        self.contents()
            .sync(transfer.writes.iter().flat_map(|step| step.old.iter().chain(&step.new)))?;
        for folder in self.dir().ancestors().take(2) {
            fs_err::File::open(folder)?.sync_all()?;
        }
        self.note_durably(LogNote::Begun(Box::new(transfer.clone())))?;
        let mut write = || {
            let marks = CheckoutWriter::new(&checkout, self.contents(), &transfer).stage()?;
            self.note_durably(LogNote::Staged(marks))?;
            CheckoutWriter::new(&checkout, self.contents(), &transfer).swap()?;
            self.record(LogNote::Done.into())
        };
        if let Err(error) = write() {
            let and = |then: &str| Error {
                message: format!("{}; {then}", error.message),
                ..error.clone()
            };
            return Err(match self.reverse(&checkout) {
                Ok(_) => and("nothing was changed"),
                Err(second) => and(&format!("taking back what was written failed too: {second}"))
                    .hint("the checkout may hold a part of it; `glas-harness undo` tries again"),
            });
        }
        self.sync_log()?;
        CheckoutWriter::new(&checkout, self.contents(), &transfer).clear()?;
        self.finish_rewrite()
    }

    /// Whether an apply, or its undo, has begun and not ended.
    pub fn has_cut_transfer(&self) -> bool {
        self.history().unfinished.is_some()
    }

    /// The checkpoints of the applies that stand, oldest first.
    pub fn applied(&self) -> Vec<u64> {
        self.history().applied.iter().map(|apply| apply.to).collect()
    }

    /// Takes back what an apply or undo wrote before it was cut short, and gives those files. A file
    /// that anyone has written since, even with the same content, stays as it is.
    pub fn recover_transfer(&mut self) -> Result<Vec<Change>> {
        let root = self.checkout()?;
        let _lock = CheckoutLock::take(&root)?;
        self.reverse(&FileTree::checkout(&root)?)
    }

    fn reverse(&mut self, checkout: &FileTree) -> Result<Vec<Change>> {
        let Some(transfer) = &self.history().unfinished else { return Ok(Vec::new()) };
        let writer = CheckoutWriter::new(checkout, self.contents(), transfer);
        let reversed = writer.reverse()?;
        writer.clear()?;
        self.note_durably(LogNote::Reversed).map(|()| reversed)
    }

    fn note_durably(&mut self, note: LogNote) -> Result<()> {
        self.record(note.into())?;
        self.sync_log()
    }
}

struct CheckoutWriter<'a> {
    checkout: &'a FileTree,
    contents: &'a ContentStore,
    transfer: &'a Transfer,
    staging: &'a [u8],
}

impl<'a> CheckoutWriter<'a> {
    fn new(checkout: &'a FileTree, contents: &'a ContentStore, transfer: &'a Transfer) -> Self {
        Self { checkout, contents, transfer, staging: transfer.staging.as_bytes() }
    }

    /// The topmost folder on the way to `path` from which a file can be renamed to there.
    fn top(&self, path: &[u8]) -> io::Result<OpenFolder> {
        let device = |folder: &OpenFolder| fs::fstat(&folder.fd).map(|stat| stat.st_dev);
        let wanted = device(&self.checkout.nearest(split(path).0)?.0)?;
        let way: Vec<_> = parents(path).chain([&[][..]]).collect();
        for part in way.into_iter().rev() {
            let (folder, _) = self.checkout.nearest(part)?;
            if device(&folder)? == wanted {
                return Ok(folder);
            }
        }
        Err(Errno::XDEV.into())
    }

    fn staging(&self, path: &[u8]) -> io::Result<OpenFolder> {
        let top = self.top(path)?;
        if let Some(staging) = top.folder(self.staging)? {
            return Ok(staging);
        }
        top.remove_all(self.staging)?;
        let staging = make_folder(&top, self.staging)?;
        // A `git add -A` at the wrong moment must not pick it up.
        tree::create_file(&staging, b".gitignore", 0o644)?.write_all(b"*\n")?;
        Ok(staging)
    }

    /// Writes the new files into the staging folder, and returns the fingerprint of each.
    fn stage(&self) -> Result<Vec<u64>> {
        let stage = |(number, step): (usize, &FileStep)| {
            let staging = self.staging(&step.path).map_err(failed("write", &step.path))?;
            let Some(entry) = step.new else { return Ok(NO_FILE) };
            let (name, (parent, own)) = (format!("{number}.new").into_bytes(), split(&step.path));
            let file = tree::create(&staging, &name, self.contents, &step.path, &entry)?;
            let sync_folders = || {
                let (folder, missing) = self.checkout.nearest(parent)?;
                let replaced = if missing.is_none() { folder.meta(own)? } else { None };
                set_owner(&staging, &name, &folder, replaced);
                file.map(|file| file.sync_all()).transpose()?;
                staging
                    .meta(&name)?
                    .map(|meta| fingerprint(&meta))
                    .ok_or_else(|| Errno::NOENT.into())
            };
            sync_folders().map_err(failed("write", &step.path))
        };
        self.transfer.writes.iter().enumerate().map(stage).collect()
    }

    fn swap(&self) -> Result<()> {
        for (number, step) in deletions_first(&self.transfer.writes) {
            let found = self.checkout.look(step, None)?;
            let fits = match step.old {
                None => self.checkout.has_room(&step.path, &found, &BTreeSet::new())?,
                old => same_content(found.entry(), old),
            };
            if !fits {
                return Err(changed_meanwhile(&[&step.path]));
            }
            let swap = || {
                let (staging, name) = (self.staging(&step.path)?, split(&step.path).1);
                let (folder, backup) = (self.folder_for(&step.path)?, format!("{number}.old"));
                // With a second link, the file is at no moment missing.
                let link = || fs::linkat(&folder.fd, name, &staging.fd, &backup, AtFlags::empty());
                if step.old.is_some() && (step.new.is_none() || link().is_err()) {
                    fs::renameat(&folder.fd, name, &staging.fd, &backup)?;
                }
                step.new.map_or(Ok(()), |_| {
                    Ok(fs::renameat(&staging.fd, format!("{number}.new"), &folder.fd, name)?)
                })
            };
            swap().map_err(failed("write", &step.path))?;
        }
        self.sync_folders(self.transfer.writes.iter())
    }

    /// Opens the folder that is to hold a file at `path`. Nothing but empty folders may be at
    /// `path` itself.
    fn folder_for(&self, path: &[u8]) -> io::Result<OpenFolder> {
        let (parent, name) = split(path);
        loop {
            match self.checkout.nearest(parent)? {
                (folder, Some(missing)) => drop(make_folder(&folder, split(missing).1)?),
                (folder, None) if self.checkout.holds_only(path, &BTreeSet::new())? => {
                    return folder.remove_all(name).map(|()| folder);
                }
                (folder, None) => return Ok(folder),
            }
        }
    }

    /// Removes the folders that `steps` have emptied, and syncs the others.
    fn sync_folders<'s>(&self, steps: impl Iterator<Item = &'s FileStep>) -> Result<()> {
        let mut folders = BTreeSet::from([&[][..]]);
        for step in steps {
            if step.new.is_none() {
                let stays = |folder: &[u8]| self.transfer.existing.contains(&Text(folder.to_vec()));
                self.checkout.prune(&step.path, &stays)?;
                // The file had taken the place of an empty folder.
                if stays(&step.path)
                    && let (folder, Some(missing)) = self.checkout.nearest(&step.path)?
                    && missing == step.path
                    && folder.stat(split(missing).1)?.is_none()
                {
                    make_folder(&folder, split(missing).1)?;
                }
            }
            folders.extend(parents(&step.path));
        }
        for folder in folders {
            fs::fsync(&self.checkout.nearest(folder)?.0.fd).map_err(io::Error::from)?;
        }
        Ok(())
    }

    fn reverse(&self) -> Result<Vec<Change>> {
        let Some(marks) = &self.transfer.marks else { return Ok(Vec::new()) };
        let mut reversed = Vec::new();
        for (number, step) in deletions_first(&self.transfer.writes).rev() {
            let known = marks.get(number).copied().unwrap_or_default();
            if self.reverse_one(number, step, known)? {
                reversed.push(step.reversed());
            }
        }
        // A write may have been cut short after it made its folders.
        let added =
            self.transfer.writes.iter().filter(|step| step.old.is_none()).map(FileStep::reversed);
        self.sync_folders(reversed.iter().chain(&added.collect::<Vec<_>>()))?;
        reversed.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(reversed.iter().map(FileStep::change).collect())
    }

    /// Takes one write back. Returns false, and does nothing, unless it had been made and its file
    /// is untouched since.
    fn reverse_one(&self, number: usize, step: &FileStep, known: u64) -> Result<bool> {
        let (path, name, backup) =
            (&step.path, split(&step.path).1, format!("{number}.old").into_bytes());
        let (found, staging) = (self.checkout.look(step, None)?, self.staging_if_any(path)?);
        let has_backup =
            staging.map(|staging| staging.stat(&backup)).transpose()?.flatten().is_some();
        let is_ours = match found {
            PathContent::File(_) if same_content(found.entry(), step.new) => {
                known == 0
                    || self
                        .folder_for(path)?
                        .meta(name)?
                        .is_some_and(|meta| fingerprint(&meta) == known)
            }
            PathContent::Nothing | PathContent::Folder if step.old.is_some() => {
                (has_backup || known == 0 && step.new.is_none())
                    && self.checkout.has_room(path, &found, &BTreeSet::new())?
            }
            _ => false,
        };
        let Some(old) = step.old.filter(|_| is_ours) else {
            if is_ours {
                present(fs::unlinkat(&self.folder_for(path)?.fd, name, AtFlags::empty()))?;
            }
            return Ok(is_ours);
        };
        let (staging, folder) = (self.staging(path)?, self.folder_for(path)?);
        if !has_backup {
            tree::create(&staging, &backup, self.contents, path, &old)?
                .map(|file| file.sync_all())
                .transpose()?;
            set_owner(&staging, &backup, &folder, folder.meta(name)?);
        }
        fs::renameat(&staging.fd, &*backup, &folder.fd, name)
            .map_err(|error| failed("restore", path)(error.into()))?;
        Ok(true)
    }

    fn staging_if_any(&self, path: &[u8]) -> io::Result<Option<OpenFolder>> {
        self.top(path)?.folder(self.staging)
    }

    /// Removes the staging folders. Format 1 staged each file in its own folder.
    fn clear(&self) -> Result<()> {
        let paths = self.transfer.writes.iter().flat_map(|step| parents(&step.path));
        for path in paths.map(<[u8]>::to_vec).chain([Name::new()]).collect::<BTreeSet<_>>() {
            if let (folder, None) = self.checkout.nearest(&path)? {
                folder.remove_all(self.staging)?;
            }
        }
        Ok(())
    }
}

/// A fingerprint of a file's metadata that survives a rename, and changes with any write.
fn fingerprint(meta: &Meta) -> u64 {
    let mut hasher = DefaultHasher::new();
    (meta.inode, meta.size, meta.modified).hash(&mut hasher);
    hasher.finish() | 2
}

fn make_folder(parent: &OpenFolder, name: &[u8]) -> io::Result<OpenFolder> {
    fs::mkdirat(&parent.fd, name, Mode::from_raw_mode(0o777))?;
    set_owner(parent, name, parent, None);
    parent.folder(name)?.ok_or_else(|| Errno::NOENT.into())
}

/// Gives a new file the owner of the one that it replaces or, if root made it, that of its folder.
/// Anyone else can keep only the group, and only if they are in it.
fn set_owner(place: &OpenFolder, name: &[u8], folder: &OpenFolder, replaced: Option<Meta>) {
    let is_root = rustix::process::geteuid().is_root();
    let above = fs::fstat(&folder.fd).ok().map(|stat| Meta::from(&stat));
    if let Some(Meta { owner: (user, group), .. }) =
        replaced.or(above.filter(|it| is_root || it.mode & 0o2000 != 0))
    {
        let (user, group) = (is_root.then(|| Uid::from_raw(user)), Some(Gid::from_raw(group)));
        let _ = fs::chownat(&place.fd, name, user, group, AtFlags::SYMLINK_NOFOLLOW);
    }
}
