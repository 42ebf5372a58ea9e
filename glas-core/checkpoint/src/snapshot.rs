//! Sending a session's files to a store that machines share, and fetching them on another.
//!
//! A snapshot holds what the log has gained since the one before. The contents that the log names are
//! blobs of their own, so the workspace's tracked files need no second copy.

mod blob_store;
mod fetch;
mod rest;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use glas_core::Result;
use glas_core::digest::Digest;
use serde::{Deserialize, Serialize};

pub use self::blob_store::BlobStore;
use self::blob_store::{BlobSender, PIECE};
pub(crate) use self::rest::SentFiles;
use crate::contents::{ContentStore, Extent};
use crate::entry::FileVersion;
use crate::history::record::LogRecord;
use crate::{Name, SessionFiles, as_name, in_git, log};

/// In a session's folder, says which snapshot the files there grew from.
const POINTER_FILE: &str = "parcel";

#[derive(Serialize, Deserialize)]
struct Snapshot {
    previous: Option<Digest>,
    /// The digests of the pieces of the log's new part.
    log: Vec<Digest>,
    /// The versions that are too large for one blob, or that share content with earlier ones.
    #[serde(default)]
    extents: Vec<SentExtent>,
    /// The list of all that checkpoints do not track, in pieces.
    rest: Vec<Digest>,
    /// The sender's folder, which git's files name.
    dir: Name,
}

#[derive(Serialize, Deserialize)]
struct SentExtent {
    segment: u64,
    offset: u64,
    length: u64,
    digest: Digest,
}

#[derive(Serialize, Deserialize)]
struct SnapshotPointer {
    #[serde(rename = "parcel")]
    snapshot: Digest,
    log_end: u64,
    /// Empty when the untracked files must be listed again.
    rest: Vec<Digest>,
}

/// How much a snapshot takes along.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SnapshotScope {
    /// New checkpoints, and git's objects if those need them.
    Checkpoints,
    /// Those, and all else in the folder but ignored paths.
    Everything,
}

impl SessionFiles {
    /// Sends what the blob store's newest snapshot lacks. The entries of the folder named in `staying` never go.
    pub fn send(
        &mut self,
        blob_store: &dyn BlobStore,
        load: SnapshotScope,
        staying: &[&str],
    ) -> Result<()> {
        let newest = blob_store.newest()?;
        let sent = SnapshotPointer::read(self.dir())
            .filter(|sent| Some(&sent.snapshot) == newest.as_ref());
        let (previous, from, mut rest) = match sent {
            Some(SnapshotPointer { snapshot, log_end, rest }) => (Some(snapshot), log_end, rest),
            None => (None, 0, Vec::new()),
        };
        let (segment, mut sender) = (self.log_since(from)?, BlobSender::new(blob_store));
        let (entries, touches_git) = needs(&segment);
        let (whole, large): (Vec<_>, Vec<_>) = entries.into_iter().partition(travels_whole);
        let whole: BTreeMap<_, _> = whole.into_iter().map(|entry| (entry.hash, entry)).collect();
        let digests: Vec<_> = whole.keys().copied().map(Digest::from_raw).collect();
        let lacking = sender.lacking(&digests)?;
        for (entry, digest) in whole.into_values().zip(digests) {
            if lacking.contains(&digest) {
                sender.put(digest, self.contents().load(b"a file", &entry)?)?;
            }
        }
        let extents = self.send_extents(&mut sender, &large)?;
        if load == SnapshotScope::Everything || rest.is_empty() || touches_git {
            let listed = self.send_rest(&mut sender, staying)?;
            rest = sender.pieces(&serde_json::to_vec(&listed)?)?;
        }
        let log = sender.pieces(&segment)?;
        let snapshot =
            Snapshot { previous, log, extents, rest: rest.clone(), dir: as_name(self.dir()) };
        let snapshot = sender.finish(serde_json::to_vec(&snapshot)?)?;
        SnapshotPointer { snapshot, log_end: from + segment.len() as u64, rest }.write(self.dir())
    }

    /// Sends `entries` extent by extent, so that the older pieces of a file that grows are the same blobs.
    fn send_extents(
        &self,
        sender: &mut BlobSender<'_>,
        entries: &[FileVersion],
    ) -> Result<Vec<SentExtent>> {
        let mut wanted = BTreeSet::new();
        for entry in entries {
            wanted.extend(
                self.contents().extents(entry)?.into_iter().chain(ContentStore::table(entry)),
            );
        }
        let (mut sent, mut bytes) = (Vec::new(), Vec::new());
        for Extent { segment, mut offset, length } in wanted {
            let end = offset + length;
            while offset < end {
                let length = (end - offset).min(PIECE as u64);
                self.contents().read(Extent { segment, offset, length }, &mut bytes)?;
                sent.extend(sender.pieces(&bytes)?.pop().map(|digest| SentExtent {
                    segment,
                    offset,
                    length,
                    digest,
                }));
                offset += length;
            }
        }
        Ok(sent)
    }
}

impl SnapshotPointer {
    /// Reads it from a session's folder. If that fails, everything is sent or fetched again.
    fn read(dir: &Path) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(dir.join(POINTER_FILE)).ok()?).ok()
    }

    fn write(&self, dir: &Path) -> Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(dir)?;
        std::io::Write::write_all(&mut file, &serde_json::to_vec(self)?)?;
        Ok(file.persist(dir.join(POINTER_FILE)).map(drop).map_err(|failure| failure.error)?)
    }
}

/// The versions whose content a stretch of the log needs, and whether git's files are among them.
fn needs(log: &[u8]) -> (Vec<FileVersion>, bool) {
    let (mut entries, mut touches_git) = (Vec::new(), false);
    log::each_record(log, |bytes| {
        let Some(record) = LogRecord::read(bytes) else { return };
        entries.extend(record.entries());
        touches_git |=
            matches!(&record, LogRecord::Files(_, seen) if seen.iter().any(|it| in_git(&it.path)));
    });
    (entries, touches_git)
}

/// Whether a version is one blob under its own hash, which all sessions then share.
fn travels_whole(entry: &FileVersion) -> bool {
    entry.place.extents == 0 && entry.size <= PIECE as u64
}
