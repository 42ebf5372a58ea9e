//! The store that snapshots go to, and moving blobs to and from it in batches.

use std::collections::{HashMap, HashSet};

use glas_core::digest::Digest;
use glas_core::{Code, Error, Result};

/// The size of a piece of a long file, and about that of a batch.
pub(super) const PIECE: usize = 4 << 20;
const BATCH_BLOBS: usize = 512;

/// One session's part of a store that machines share.
pub trait BlobStore {
    /// The session's newest snapshot.
    fn newest(&self) -> Result<Option<Digest>>;
    /// Makes a blob that has been put the newest snapshot.
    fn publish(&self, snapshot: &Digest) -> Result<()>;
    /// Keeps those of `digests` that are stored already, and returns them.
    fn reuse(&self, digests: &[Digest]) -> Result<Vec<Digest>>;
    fn put(&self, blobs: Vec<(Digest, Vec<u8>)>) -> Result<()>;
    /// Those of `digests` that are stored, in any order.
    fn get(&self, digests: &[Digest]) -> Result<Vec<(Digest, Vec<u8>)>>;
}

pub(super) struct BlobSender<'a> {
    blob_store: &'a dyn BlobStore,
    batch: Vec<(Digest, Vec<u8>)>,
    bytes: usize,
}

impl<'a> BlobSender<'a> {
    pub(super) fn new(blob_store: &'a dyn BlobStore) -> Self {
        Self { blob_store, batch: Vec::new(), bytes: 0 }
    }

    /// Those that must be put. The others are kept from now on.
    pub(super) fn lacking(&self, digests: &[Digest]) -> Result<HashSet<Digest>> {
        let mut lacking: HashSet<_> = digests.iter().cloned().collect();
        for some in digests.chunks(8 * BATCH_BLOBS) {
            for stored in self.blob_store.reuse(some)? {
                lacking.remove(&stored);
            }
        }
        Ok(lacking)
    }

    pub(super) fn put(&mut self, digest: Digest, bytes: Vec<u8>) -> Result<()> {
        self.bytes += bytes.len();
        self.batch.push((digest, bytes));
        if self.bytes >= PIECE || self.batch.len() >= BATCH_BLOBS { self.flush() } else { Ok(()) }
    }

    /// Puts `bytes` in pieces. Of a short one, asking first would cost more than sending.
    pub(super) fn pieces(&mut self, bytes: &[u8]) -> Result<Vec<Digest>> {
        let put = |piece: &[u8]| {
            let digest = Digest::of(piece);
            if piece.len() < PIECE / 64 || !self.lacking(std::slice::from_ref(&digest))?.is_empty()
            {
                self.put(digest.clone(), piece.to_vec())?;
            }
            Ok(digest)
        };
        bytes.chunks(PIECE).map(put).collect()
    }

    pub(super) fn finish(mut self, snapshot: Vec<u8>) -> Result<Digest> {
        let digest = Digest::of(&snapshot);
        self.batch.push((digest.clone(), snapshot));
        self.flush()?;
        self.blob_store.publish(&digest).map(|()| digest)
    }

    pub(super) fn flush(&mut self) -> Result<()> {
        self.bytes = 0;
        self.blob_store.put(std::mem::take(&mut self.batch))
    }
}

/// Hands each wanted blob, of about the size given, to `take`, checked and in the order asked.
pub(super) fn receive<T>(
    blob_store: &dyn BlobStore,
    wanted: impl IntoIterator<Item = (Digest, u64, T)>,
    mut take: impl FnMut(T, &[u8]) -> Result<()>,
) -> Result<()> {
    let mut wanted = wanted.into_iter().peekable();
    while wanted.peek().is_some() {
        let (mut digests, mut uses, mut bytes) = (Vec::new(), Vec::new(), 0);
        while bytes < PIECE as u64
            && digests.len() < BATCH_BLOBS
            && let Some((digest, size, used)) = wanted.next()
        {
            bytes += size;
            digests.push(digest);
            uses.push(used);
        }
        let mut found: HashMap<_, _> = blob_store.get(&digests)?.into_iter().collect();
        found.retain(|digest, bytes| Digest::of(bytes) == *digest);
        for (digest, used) in digests.iter().zip(uses) {
            take(used, found.get(digest).ok_or_else(|| missing(digest))?)?;
        }
    }
    Ok(())
}

/// What [`BlobSender::pieces`] put.
pub(super) fn joined(blob_store: &dyn BlobStore, pieces: &[Digest]) -> Result<Vec<u8>> {
    let mut all = Vec::new();
    receive(blob_store, pieces.iter().map(|piece| (piece.clone(), 0, ())), |(), bytes| {
        all.extend_from_slice(bytes);
        Ok(())
    })?;
    Ok(all)
}

fn missing(digest: &Digest) -> Error {
    let cause = format!("the store has lost or changed {digest}, a part of the session's files");
    Error::new(Code::VERIFICATION_FAILED, cause).hint("restore the store from a backup")
}
