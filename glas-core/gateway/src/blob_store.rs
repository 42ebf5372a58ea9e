//! Where a session's files are when they are not in its folder: in a store that machines share, or
//! with another session.

use glas_checkpoint::{BlobStore, Cache, SessionFiles};
use glas_core::Result;
use glas_core::digest::Digest;
use glas_core::session::Session;
use glas_store::Store;
use tokio::runtime::Handle;

use crate::Gateway;
use crate::files::{Files, blocking};

/// For use off the async threads.
#[derive(Clone)]
pub(crate) struct SessionBlobStore {
    store: Store,
    session_id: String,
    runtime: Handle,
}

impl Gateway {
    /// `None` with SQLite, where the folder is the only copy.
    pub(crate) fn blob_store(&self, session_id: &str) -> Option<SessionBlobStore> {
        self.store.is_shared().then(|| SessionBlobStore {
            store: self.store.clone(),
            session_id: session_id.to_owned(),
            runtime: Handle::current(),
        })
    }

    /// What the sessions of one repo and actor share on this machine.
    pub(crate) fn cache(&self, session: &Session) -> Option<Cache> {
        let url = session.remote.as_ref().map(|remote| &remote.url);
        let repo = session.repo.as_ref().map(|repo| repo.display().to_string()).or(url.cloned())?;
        let key = Digest::of(format!("{}\n{repo}", session.actor));
        let store = self.store.clone();
        Some(Cache {
            folder: self.folders.repos().join(format!("{:.32}", key.hex())),
            sessions: self.folders.sessions(),
            claim: Box::new(move |id| Some(Box::new(store.try_claim_here(id).ok()??))),
        })
    }

    /// Brings an owned session's files here if another machine had them last. Says whether one had.
    pub(crate) async fn fetch_files(&self, session_id: &str) -> Result<bool> {
        let Some(blob_store) = self.blob_store(session_id) else { return Ok(false) };
        let folder = self.folders.session(session_id);
        blocking(move || SessionFiles::fetch(&folder, &blob_store)).await
    }

    /// An owned session's files, as they last were on any machine.
    pub(crate) async fn open_files(&self, session_id: &str) -> Result<Files> {
        self.fetch_files(session_id).await?;
        let (folder, blob_store) = (self.folders.session(session_id), self.blob_store(session_id));
        blocking(move || Ok(Files::new(SessionFiles::open(&folder)?, blob_store))).await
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
