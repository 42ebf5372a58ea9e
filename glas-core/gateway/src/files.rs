//! A session's files, worked on off the async threads.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use glas_checkpoint::{Change, Guarded, SessionFiles, SnapshotScope};
use glas_core::evidence::FileChange;
use glas_core::{Code, Error, Result, text};
use glas_policy::PathSet;

use crate::blob_store::SessionBlobStore;
use crate::door::authority::Authority;
use crate::lock;
use crate::sandboxes::SESSION_HOMES;

/// A job whose caller was cancelled still ends before the next one starts.
#[derive(Clone)]
pub(crate) struct Files {
    files: Arc<Mutex<SessionFiles>>,
    blob_store: Option<SessionBlobStore>,
}

impl Files {
    pub(crate) fn new(files: SessionFiles, blob_store: Option<SessionBlobStore>) -> Self {
        Self { files: Arc::new(Mutex::new(files)), blob_store }
    }

    /// Lets other machines have them, if the store is shared. It comes before any record of them.
    pub(crate) async fn send(&self, load: SnapshotScope) -> Result<()> {
        let Some(blob_store) = self.blob_store.clone() else { return Ok(()) };
        self.with(move |files| files.send(&blob_store, load, &[SESSION_HOMES])).await
    }

    pub(crate) async fn with<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut SessionFiles) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let files = Arc::clone(&self.files);
        blocking(move || job(&mut lock(&files))).await
    }
}

pub(crate) async fn blocking<T: Send + 'static>(
    job: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(job)
        .await
        .map_err(|error| Error::new(Code::INTERNAL, error.to_string()))?
}

/// Removes a folder of ours, whatever an agent did to the modes in it.
pub(crate) async fn remove(folder: PathBuf) -> Result<()> {
    blocking(move || SessionFiles::remove(&folder)).await
}

pub(crate) fn labels(changes: &[Change]) -> Vec<FileChange> {
    changes.iter().map(Change::label).collect()
}

/// The first few of `paths`, for a sentence.
pub(crate) fn list(paths: impl ExactSizeIterator<Item = String>) -> String {
    const NAMED: usize = 30;
    let more = paths.len().saturating_sub(NAMED);
    let named: Vec<_> =
        paths.take(NAMED).map(|path| text::visible_line(&path).into_owned()).collect();
    named.join(", ") + &if more > 0 { format!(" and {more} more") } else { String::new() }
}

/// The ignored paths that checkpoints track because a rule names them.
pub(crate) fn guarded_by(authority: &Authority) -> Arc<dyn Guarded> {
    Arc::new(NamedByRules(authority.policies().map(|policy| policy.guarded_paths()).collect()))
}

struct NamedByRules(Vec<PathSet>);

impl Guarded for NamedByRules {
    fn matches(&self, path: &str) -> bool {
        self.0.iter().any(|paths| paths.matches(path))
    }

    fn may_match_below(&self, folder: &str) -> bool {
        self.0.iter().any(|paths| paths.may_match_below(folder))
    }
}
