//! What a gateway works on: the store, the data folder and the catalog.

mod blob_store;

use std::sync::Arc;

use glas_catalog::Catalog;
use glas_checkpoint::{BlobStore, Cache, SessionFiles};
use glas_core::actor::Actor;
use glas_core::digest::Digest;
use glas_core::evidence::ExecutionEvidence;
use glas_core::harness::Journal;
use glas_core::session::Session;
use glas_core::{Code, Error, Result};
use glas_enforce::files::{SharedFiles, blocking};
use glas_journal::{Ledger, Masker, Recorder};
use glas_store::{Chain, Store, StoredRun, StoredSession, Transaction};

use self::blob_store::SessionBlobStore;
use crate::credentials::Secrets;
use crate::folders::DataFolders;

pub(crate) struct Storage {
    store: Store,
    folders: DataFolders,
    /// A broken one must not keep anyone from reading or undoing past runs.
    catalog: Result<Catalog>,
}

impl Storage {
    pub(crate) fn new(store: Store, folders: DataFolders, catalog: Result<Catalog>) -> Self {
        Self { store, folders, catalog }
    }

    pub(crate) fn store(&self) -> &Store {
        &self.store
    }

    pub(crate) fn folders(&self) -> &DataFolders {
        &self.folders
    }

    pub(crate) fn catalog(&self) -> Result<&Catalog> {
        self.catalog.as_ref().map_err(Clone::clone)
    }

    /// A broken catalog knows no plain name. Whatever needs the profile reports that.
    pub(crate) fn full_profile_name(&self, name: &str) -> String {
        self.catalog().map_or_else(|_| name.to_owned(), |catalog| catalog.full_name(name))
    }

    /// Masks `secrets`, and every other secret of the catalog that can be had without running anything.
    pub(crate) fn masker(&self, secrets: &Secrets) -> Result<Masker> {
        secrets.masker(self.catalog.as_ref().ok())
    }

    /// A recorder for what happens to a run outside it.
    pub(crate) fn recorder_for(&self, run: &StoredRun, actor: &Actor) -> Result<Arc<Recorder>> {
        Ok(Arc::new(Recorder::new(&self.store, run, actor, self.masker(&Secrets::default())?)))
    }

    pub(crate) async fn run(&self, id: &str) -> Result<StoredRun> {
        let id = id.to_owned();
        self.store.read(move |store| store.run(&id)).await
    }

    pub(crate) async fn session(&self, id: &str) -> Result<StoredSession> {
        let id = id.to_owned();
        self.store.read(move |store| store.session(&id)).await
    }

    /// A session's runs, subagents too, oldest first.
    pub(crate) async fn runs_of(&self, session_id: &str) -> Result<Vec<StoredRun>> {
        let id = session_id.to_owned();
        self.store.read(move |store| store.runs_of(&id)).await
    }

    pub(crate) async fn ledger(&self, run_id: &str) -> Result<Ledger> {
        let id = run_id.to_owned();
        self.store.read(move |store| Ledger::read(store, &id)).await
    }

    /// Both chains of a run. It fails if a record is not as it was written.
    pub(crate) async fn checked_journal(&self, run: &StoredRun) -> Result<Journal> {
        let id = run.evidence.run_id.clone();
        let read = move |store: &Transaction<'_>| {
            let records = store.checked_chain(&id, Chain::Own)?;
            Ok(Journal { records, later: store.checked_chain(&id, Chain::Later)? })
        };
        self.store.read(read).await
    }

    /// A run's own patch. It fails if that is not the one that the evidence names.
    pub(crate) async fn patch(&self, evidence: &ExecutionEvidence) -> Result<Vec<u8>> {
        let id = evidence.run_id.clone();
        let patch = self.store.read(move |store| store.patch(&id)).await?;
        if evidence
            .changes
            .as_ref()
            .is_some_and(|changes| changes.patch_digest != Digest::of(&patch))
        {
            let cause =
                format!("the stored patch of {} is not the one in its evidence", evidence.run_id);
            return Err(Error::new(Code::VERIFICATION_FAILED, cause)
                .hint("restore the store from a backup"));
        }
        Ok(patch)
    }

    /// Tells this data folder from the others that share the store.
    pub(crate) fn machine(&self) -> Option<String> {
        self.store.is_shared().then(|| {
            let host = rustix::system::uname();
            format!("{}:{}", host.nodename().to_string_lossy(), self.folders.data().display())
        })
    }

    /// Where a session's files go for other machines. With SQLite there are none.
    pub(crate) fn blob_store(&self, session_id: &str) -> Option<Arc<dyn BlobStore + Send + Sync>> {
        self.store
            .is_shared()
            .then(|| Arc::new(SessionBlobStore::new(&self.store, session_id)) as _)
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
        blocking(move || SessionFiles::fetch(&folder, &*blob_store)).await
    }

    /// An owned session's files, as they last were on any machine.
    pub(crate) async fn open_files(&self, session_id: &str) -> Result<SharedFiles> {
        self.fetch_files(session_id).await?;
        let (folder, blob_store) = (self.folders.session(session_id), self.blob_store(session_id));
        blocking(move || Ok(SharedFiles::new(SessionFiles::open(&folder)?, blob_store))).await
    }
}
