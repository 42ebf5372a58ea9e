//! Making a session's folder from its snapshots.

use std::collections::BTreeMap;
use std::os::unix::fs::DirBuilderExt as _;
use std::path::Path;

use glas_core::Result;
use glas_core::digest::Digest;

use super::blob_store::{BlobStore, PIECE, joined, receive};
use super::{POINTER_FILE, SentExtent, Snapshot, SnapshotPointer, needs, rest, travels_whole};
use crate::cache::inventory::Inventory;
use crate::cache::working::REST;
use crate::entry::FileVersion;
use crate::folder::{OpenFolder, Unlock};
use crate::git::OWN;
use crate::git::packs::HISTORY;
use crate::git::seed::ALTERNATES;
use crate::history::record::{LogRecord, ScanResult};
use crate::tree::FileTree;
use crate::{SessionFiles, as_name, as_path, log};

impl SessionFiles {
    /// Replaces `dir` with the blob store's newest snapshot, unless it grew from that. Says whether it did.
    pub fn fetch(dir: &Path, blob_store: &dyn BlobStore) -> Result<bool> {
        let Some(newest) = blob_store.newest()? else { return Ok(false) };
        if Self::snapshot_in(dir).as_ref() == Some(&newest) {
            return Ok(false);
        }
        let read = |digest: &Digest| -> Result<Snapshot> {
            Ok(serde_json::from_slice(&joined(blob_store, std::slice::from_ref(digest))?)?)
        };
        let Snapshot { mut previous, log: mut pieces, mut extents, rest, dir: sender_dir } =
            read(&newest)?;
        pieces.reverse();
        while let Some(snapshot) = previous.as_ref().map(read).transpose()? {
            pieces.extend(snapshot.log.into_iter().rev());
            extents.extend(snapshot.extents);
            previous = snapshot.previous;
        }
        pieces.reverse();
        let (log, rest) = (joined(blob_store, &pieces)?, joined(blob_store, &rest)?);

        std::fs::DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
        // A checkout's history does not travel, and the checkout may have dropped some of it since.
        let folder = OpenFolder::root(dir, Unlock::Writing)?;
        // Ignored files do not travel either, so this is their only copy.
        if let Ok(old) = Self::read(dir) {
            old.keep_untracked()?;
        }
        folder.remove_all(POINTER_FILE.as_bytes())?;
        let stays = |name: &[u8]| name == HISTORY.as_bytes() || name == REST.as_bytes();
        for (name, _) in folder.list()?.into_iter().filter(|(name, _)| !stays(name)) {
            folder.remove_all(&name)?;
        }
        fs_err::create_dir(dir.join("files"))?;
        std::io::Write::write_all(&mut log::open_private(&dir.join(log::NAME))?, &log)?;
        let mut files = Self::load(dir, false)?;
        rest::unpack(
            blob_store,
            &FileTree::workspace(dir)?,
            &serde_json::from_slice::<Vec<_>>(&rest)?,
        )?;
        files.unpack_contents(blob_store, &needs(&log).0, extents)?;
        files.fill(&files.files(), &Inventory::default())?;
        files.follow_folder(as_path(&sender_dir))?;
        SnapshotPointer { snapshot: newest, log_end: log.len() as u64, rest: Vec::new() }
            .write(dir)?;
        Ok(true)
    }

    /// The snapshot that the files in `dir` grew from, if they were ever sent or fetched.
    pub fn snapshot_in(dir: &Path) -> Option<Digest> {
        SnapshotPointer::read(dir).map(|pointer| pointer.snapshot)
    }

    fn unpack_contents(
        &self,
        blob_store: &dyn BlobStore,
        entries: &[FileVersion],
        extents: Vec<SentExtent>,
    ) -> Result<()> {
        let mut wanted = BTreeMap::new();
        for SentExtent { segment, offset, length, digest } in extents {
            wanted.insert((segment, offset, length), digest);
        }
        // Format 1 sent even a large file as one blob.
        let is_pieced = |it: &FileVersion| {
            wanted.contains_key(&(it.place.segment, it.place.offset, PIECE as u64))
        };
        let whole = entries
            .iter()
            .filter(|it| travels_whole(it) || it.place.extents == 0 && !is_pieced(it));
        let whole: Vec<_> = whole
            .map(|it| ((it.place.segment, it.place.offset, it.size), Digest::from_raw(it.hash)))
            .collect();
        let wanted = wanted.into_iter().chain(BTreeMap::from_iter(whole));
        let wanted =
            wanted.map(|((segment, offset, length), digest)| (digest, length, (segment, offset)));
        receive(blob_store, wanted, |(segment, offset), bytes| {
            self.contents().put_back(segment, offset, bytes)
        })
    }

    /// Git names the history by its whole path, which is another one here.
    fn follow_folder(&mut self, from: &Path) -> Result<()> {
        if self.history().origin.repo.is_none() || from == self.dir() {
            return Ok(());
        }
        let moved = |list: &[u8]| -> Vec<u8> {
            let line = |line: &[u8]| match line.strip_prefix(&*as_name(from)) {
                Some(below) => [&as_name(self.dir()), below].concat(),
                None => line.to_vec(),
            };
            list.split_inclusive(|byte| *byte == b'\n').flat_map(line).collect()
        };
        let own = self.dir().join(OWN).join("objects/info/alternates");
        fs_err::write(&own, moved(&fs_err::read(&own)?))?;
        let Some(old) = self.history().now(ALTERNATES) else { return Ok(()) };
        let entry =
            self.contents().keep_bytes(0o644, &moved(&self.contents().load(ALTERNATES, &old)?))?;
        FileTree::workspace(&self.files())?.put(self.contents(), ALTERNATES, Some(entry))?;
        // As a part of checkpoint 0, it is nobody's change.
        self.record(LogRecord::Files(0, vec![ScanResult::of(ALTERNATES, Some(entry))]))
    }
}
