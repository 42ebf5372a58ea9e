//! A session's files in a store that machines share.

use glas_checkpoint::BlobStore;
use glas_core::Result;
use glas_core::digest::Digest;
use glas_store::Store;
use tokio::runtime::Handle;

/// Its methods block, so it is for use off the async threads.
pub(super) struct SessionBlobStore {
    store: Store,
    session_id: String,
    runtime: Handle,
}

impl SessionBlobStore {
    pub(super) fn new(store: &Store, session_id: &str) -> Self {
        Self { store: store.clone(), session_id: session_id.to_owned(), runtime: Handle::current() }
    }
}

impl BlobStore for SessionBlobStore {
    fn newest(&self) -> Result<Option<Digest>> {
        let id = self.session_id.clone();
        self.runtime.block_on(self.store.read(move |store| Ok(store.session(&id)?.snapshot)))
    }

    fn publish(&self, snapshot: &Digest) -> Result<()> {
        let (id, snapshot) = (self.session_id.clone(), Some(snapshot.clone()));
        self.runtime.block_on(self.store.write(&self.session_id, move |store| {
            store.update_session(&id, |stored| stored.snapshot = snapshot).map(drop)
        }))
    }

    fn reuse(&self, digests: &[Digest]) -> Result<Vec<Digest>> {
        self.runtime.block_on(self.store.reuse_blobs(&self.session_id, digests))
    }

    fn put(&self, blobs: Vec<(Digest, Vec<u8>)>) -> Result<()> {
        self.runtime.block_on(self.store.put_blobs(&self.session_id, blobs))
    }

    fn get(&self, digests: &[Digest]) -> Result<Vec<(Digest, Vec<u8>)>> {
        let digests = digests.to_vec();
        self.runtime.block_on(self.store.read(move |store| store.blobs(&digests)))
    }
}
