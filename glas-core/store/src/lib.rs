//! Internal to glas-harness: the journal, runs, sessions and approvals, in SQLite or PostgreSQL.
//!
//! One thread owns the connection and does each job whole or not at all, writes in the order given.

mod answered;
mod approvals;
mod blobs;
mod channels;
mod claim;
mod criteria;
mod engine;
mod journal;
mod lease;
mod listing;
mod param;
mod patches;
#[cfg(feature = "postgres")]
mod postgres;
mod repos;
mod reserve;
mod results;
mod run_index;
mod runs;
mod sandboxes;
mod sessions;
mod sqlite;
mod transaction;
mod usage;
mod worker;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use glas_core::{Code, Error, Result, SecretString};
use tokio::sync::oneshot;

pub use crate::approvals::{AskedFiles, EarlierAsk, StoredApproval};
pub use crate::claim::{Claim, WakeUps};
use crate::engine::{Access, Engine, WriteSubject};
pub use crate::journal::{Chain, is_channel_chain};
use crate::lease::Leases;
pub use crate::lease::SessionWatch;
pub use crate::patches::MAX_PATCH_BYTES;
use crate::reserve::Reserve;
pub use crate::results::Retention;
pub use crate::runs::{CheckpointRange, StoredRun};
pub use crate::sandboxes::StoredSandbox;
pub use crate::sessions::{Background, Busy, Handover, Shown, StoredSession};
use crate::sqlite::Sqlite;
pub use crate::transaction::Transaction;
use crate::worker::{JobOptions, StoreJob, WorkerMessage, serve};

/// What a finished write survives. PostgreSQL syncs every write, because this process goes on
/// after a crash of the server, and relies on what it has written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Durability {
    /// The death of this process. The next synced write carries it to the disk.
    Ordered,
    /// A loss of power.
    Synced,
}

/// A PostgreSQL database that holds the store.
#[derive(Clone, Debug)]
pub struct Database {
    pub url: SecretString,
    /// How long a claim outlasts its owner's last sign of life.
    pub lease: Duration,
}

/// A handle on the store.
#[derive(Clone)]
pub struct Store {
    jobs: mpsc::Sender<WorkerMessage>,
    name: Arc<str>,
    folder: PathBuf,
    reserve: Arc<Reserve>,
    /// Only with PostgreSQL.
    leases: Option<Arc<Leases>>,
    written: Arc<AtomicBool>,
    retention: Retention,
}

impl Store {
    /// Opens the SQLite store in `folder`, creating or migrating it as needed.
    pub async fn open(folder: &Path) -> Result<Self> {
        let file = folder.join(sqlite::FILE);
        Self::start(folder, None, move |reserve| Ok(Box::new(Sqlite::open(&file, &reserve)?))).await
    }

    /// Opens the store in `database` for the machine whose data is in `folder`.
    #[cfg(not(feature = "postgres"))]
    #[expect(clippy::unused_async, reason = "the same function as with the feature")]
    pub async fn connect(_folder: &Path, _database: &Database) -> Result<Self> {
        Err(Error::new(Code::BAD_REQUEST, "this binary cannot use PostgreSQL").hint(
            "build it with the feature `store-postgres`, or leave the `store.url` setting out",
        ))
    }

    async fn start(
        folder: &Path,
        leases: Option<Arc<Leases>>,
        open: impl FnOnce(Arc<Reserve>) -> Result<Box<dyn Engine>> + Send + 'static,
    ) -> Result<Self> {
        let (jobs, queue) = mpsc::channel();
        let (opened, outcome) = oneshot::channel();
        let reserve = Reserve::of(folder);
        let kept = Arc::clone(&reserve);
        std::thread::Builder::new().name("store".into()).spawn(move || {
            match open(Arc::clone(&kept)) {
                Ok(engine) => {
                    let _ = opened.send(Ok(engine.name().into()));
                    // The reserve nearly always exists already, so opening does not wait for it.
                    kept.fill();
                    serve(engine, &queue);
                }
                Err(error) => drop(opened.send(Err(error))),
            }
        })?;
        let name = outcome.await.map_err(|_| closed())??;
        let (folder, written) = (folder.to_owned(), Arc::default());
        Ok(Self { jobs, name, folder, reserve, leases, written, retention: Retention::default() })
    }

    /// Its file, or its URL without a password.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether other machines may use it too.
    pub fn is_shared(&self) -> bool {
        self.leases.is_some()
    }

    /// Reads one consistent view, after all writes given before.
    pub async fn read<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Transaction<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.call(JobOptions::READ, job).await
    }

    /// Writes all of a job or none of it, and waits until that is on the disk.
    ///
    /// `subject` is the name of the claim that an owner of what it writes about has. Writes about one
    /// subject never overlap, and they fail while this process has a claim on it that has lapsed.
    pub async fn write<T: Send + 'static>(
        &self,
        subject: &str,
        job: impl FnOnce(&Transaction<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.call(self.write_options(subject, Durability::Synced), job).await
    }

    /// Queues a write. `done` gets its result on the store's thread: a job's own failure before
    /// any later job starts, and a success before any later read.
    pub fn submit<T: 'static>(
        &self,
        subject: &str,
        durability: Durability,
        job: impl FnOnce(&Transaction<'_>) -> Result<T> + Send + 'static,
        done: impl FnOnce(Result<T>) + Send + 'static,
    ) -> Result<()> {
        self.queue(StoreJob::new(self.write_options(subject, durability), job, done))
    }

    /// Whether this process has asked for any write.
    pub fn has_written(&self) -> bool {
        self.written.load(Ordering::Relaxed)
    }

    /// Frees the few MiB that are set aside for a full disk. They are set aside again once there is room.
    pub async fn give_up_reserve(&self) -> Result<()> {
        let reserve = Arc::clone(&self.reserve);
        blocking(move || {
            reserve.give_up();
            Ok(())
        })
        .await
    }

    /// Finishes the queued jobs and closes the database. Later jobs fail.
    pub async fn close(&self) {
        let (closed, wait) = oneshot::channel();
        if self.jobs.send(WorkerMessage::Close(closed)).is_ok() {
            let _ = wait.await;
        }
    }

    fn write_options(&self, subject: &str, durability: Durability) -> JobOptions {
        self.written.store(true, Ordering::Relaxed);
        let lease = self.leases.as_ref().and_then(|leases| leases.token(subject));
        JobOptions {
            access: Access::Write(durability),
            subject: Some(WriteSubject { name: subject.to_owned(), lease }),
            own_transaction: false,
        }
    }

    async fn call<T: Send + 'static>(
        &self,
        options: JobOptions,
        job: impl FnOnce(&Transaction<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (done, result) = oneshot::channel();
        self.queue(StoreJob::new(options, job, |outcome| drop(done.send(outcome))))?;
        result.await.map_err(|_| closed())?
    }

    fn queue(&self, job: StoreJob) -> Result<()> {
        self.jobs.send(WorkerMessage::Job(job)).map_err(|_| closed())
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let done = tokio::task::spawn_blocking(work).await;
    done.map_err(|error| Error::new(Code::INTERNAL, error.to_string()))?
}

fn closed() -> Error {
    Error::new(Code::STORE_UNAVAILABLE, "the store is closed")
}
