//! A session's files, worked on off the async threads.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use glas_checkpoint::{BlobStore, Change, SessionFiles, SnapshotScope};
use glas_core::evidence::FileChange;
use glas_core::{Code, Error, Result, text};
use glas_journal::lock;

/// Where a session's folder holds the sandbox homes that are kept for it. They stay on their machine.
pub const SESSION_HOMES: &str = "homes";

/// A job whose caller was cancelled still ends before the next one starts.
#[derive(Clone)]
pub struct SharedFiles {
    files: Arc<Mutex<SessionFiles>>,
    blob_store: Option<Arc<dyn BlobStore + Send + Sync>>,
}

impl SharedFiles {
    pub fn new(files: SessionFiles, blob_store: Option<Arc<dyn BlobStore + Send + Sync>>) -> Self {
        Self { files: Arc::new(Mutex::new(files)), blob_store }
    }

    /// Lets other machines have them, if the store is shared. It comes before any record of them.
    pub async fn send(&self, scope: SnapshotScope) -> Result<()> {
        let Some(blob_store) = self.blob_store.clone() else { return Ok(()) };
        self.with(move |files| files.send(&*blob_store, scope, &[SESSION_HOMES])).await
    }

    pub async fn with<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut SessionFiles) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let files = Arc::clone(&self.files);
        blocking(move || job(&mut lock(&files))).await
    }
}

/// Does `job` on a thread that may block.
pub async fn blocking<T: Send + 'static>(
    job: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(job)
        .await
        .map_err(|error| Error::new(Code::INTERNAL, error.to_string()))?
}

/// Removes a folder of ours, whatever an agent did to the modes in it.
pub async fn remove(folder: PathBuf) -> Result<()> {
    blocking(move || SessionFiles::remove(&folder)).await
}

pub fn labels(changes: &[Change]) -> Vec<FileChange> {
    changes.iter().map(Change::label).collect()
}

/// The first few of `paths`, for a sentence.
pub fn list(paths: impl ExactSizeIterator<Item = String>) -> String {
    const NAMED: usize = 30;
    let more = paths.len().saturating_sub(NAMED);
    let named: Vec<_> =
        paths.take(NAMED).map(|path| text::visible_line(&path).into_owned()).collect();
    named.join(", ") + &if more > 0 { format!(" and {more} more") } else { String::new() }
}
