//! Runs' patches. A large one goes in pieces, so that it holds neither memory nor the write lock.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::Instant;

use glas_core::digest::Digest;
use glas_core::{Code, Error, Result};

use crate::blobs::OWN_TRANSACTION;
use crate::{Store, Transaction};

/// The largest patch that is stored.
pub const MAX_PATCH_BYTES: u64 = 1 << 30;
const PIECE_BYTES: u64 = 2 << 20;
/// What SQLite's log needs beside the pieces.
const LOG_BYTES: u64 = 4 * PIECE_BYTES;

impl Store {
    /// Stores all of `file` as the patch of a run that has not ended. `digest` is that of its content,
    /// which the run's evidence will name. An empty patch costs no write, and a small one costs one.
    /// After an error nothing of it is kept, and the run can still be sealed.
    pub async fn put_patch(&self, run_id: &str, digest: &Digest, file: File) -> Result<()> {
        let (size, file) = (file.metadata()?.len(), Arc::new(file));
        if size == 0 {
            return Ok(());
        }
        if size <= PIECE_BYTES {
            let whole = read_piece(&file, 0, size).await?;
            return self.put_blobs(run_id, vec![(digest.clone(), whole)]).await;
        }
        self.check_room(size)?;
        let stored = self.put_pieces(run_id, digest, &file, size).await;
        if stored.is_err() {
            // What cannot be removed now goes with its session.
            let _ = self.remove_pieces(run_id).await;
        }
        stored
    }

    fn check_room(&self, size: u64) -> Result<()> {
        let mib = size.div_ceil(1 << 20);
        if size > MAX_PATCH_BYTES {
            let cause = format!("the patch has {mib} MiB, and the store takes none over 1 GiB");
            return Err(Error::new(Code::LIMIT_EXCEEDED, cause)
                .hint("have git ignore the large files, or remove them in a further run"));
        }
        if !self.is_shared() && self.reserve.free().is_some_and(|free| free < size + LOG_BYTES) {
            let cause =
                format!("the disk of the store {} has no room for a patch of {mib} MiB", self.name);
            return Err(Error::new(Code::STORE_UNAVAILABLE, cause)
                .hint("free some space; `glas-harness gc` removes old workspaces"));
        }
        Ok(())
    }

    async fn put_pieces(
        &self,
        run_id: &str,
        digest: &Digest,
        file: &Arc<File>,
        size: u64,
    ) -> Result<()> {
        for seq in 0..size.div_ceil(PIECE_BYTES) {
            let bytes = read_piece(file, seq * PIECE_BYTES, size).await?;
            let (run_id, digest) = (run_id.to_owned(), digest.clone());
            self.write_and_yield(move |store| {
                store.execute(
                    "INSERT INTO patch_pieces (run_id, digest, seq, bytes) VALUES (?1, ?2, ?3, ?4)
                     ON CONFLICT DO NOTHING",
                    &[&run_id, &digest.as_str(), &seq.cast_signed(), &bytes],
                )
            })
            .await?;
        }
        Ok(())
    }

    /// Removes nothing once the run has ended: another machine may have closed it with a patch of its own.
    async fn remove_pieces(&self, run_id: &str) -> Result<()> {
        const REMOVE_LAST: &str = "DELETE FROM patch_pieces WHERE run_id = ?1
            AND seq = (SELECT max(seq) FROM patch_pieces WHERE run_id = ?1)
            AND EXISTS (SELECT 1 FROM runs WHERE id = ?1 AND outcome IS NULL) RETURNING TRUE";
        loop {
            let run_id = run_id.to_owned();
            let removed =
                self.write_and_yield(move |store| store.value::<bool>(REMOVE_LAST, &[&run_id]));
            if removed.await?.is_none() {
                return Ok(());
            }
        }
    }

    /// Does one write of a long series, and then pauses. Other processes that write to SQLite do not
    /// queue but try again later, so without the pause they would never get the lock.
    async fn write_and_yield<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Transaction<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let began = Instant::now();
        let done = self.call(OWN_TRANSACTION, job).await?;
        if !self.is_shared() {
            tokio::time::sleep(began.elapsed() / 3).await;
        }
        Ok(done)
    }
}

impl Transaction<'_> {
    /// The patch that a run's evidence names, whole. An empty one is not stored.
    pub fn patch(&self, run_id: &str) -> Result<Vec<u8>> {
        const WHOLE: &str = "SELECT bytes FROM blob_uses JOIN blobs USING (digest) WHERE user_id = ?1 AND digest = ?2";
        const PIECE: &str =
            "SELECT bytes FROM patch_pieces WHERE run_id = ?1 AND digest = ?2 AND seq = ?3";
        let Some(changes) = self.run(run_id)?.evidence.changes else { return Ok(Vec::new()) };
        let digest = changes.patch_digest.as_str();
        if let Some(whole) = self.value(WHOLE, &[&run_id, &digest])? {
            return Ok(whole);
        }
        let (mut patch, mut seq) = (Vec::new(), 0_u32);
        while let Some(piece) = self.value::<Vec<u8>>(PIECE, &[&run_id, &digest, &seq])? {
            patch.extend(piece);
            seq += 1;
        }
        Ok(patch)
    }
}

async fn read_piece(file: &Arc<File>, start: u64, size: u64) -> Result<Vec<u8>> {
    let file = Arc::clone(file);
    crate::blocking(move || {
        let mut piece = vec![0; usize::try_from(PIECE_BYTES.min(size - start)).unwrap_or(0)];
        file.read_exact_at(&mut piece, start)
            .map_err(|error| Error::from(error).context("cannot read the run's patch"))?;
        Ok(piece)
    })
    .await
}
