//! The gateway: it opens the services, and forwards to them.

mod harness;
mod launch;
#[cfg(feature = "postgres")]
mod migration;
mod series;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use glas_catalog::{Catalog, Sources};
use glas_core::actor::Caller;
use glas_core::channel::ChannelContext;
use glas_core::registry::Registry;
use glas_core::{Result, Timestamp};
use glas_store::{Database, Retention, Store};

#[cfg(feature = "postgres")]
pub use self::migration::{Migrated, migrate};
use crate::acts::Acts;
use crate::approvals::ApprovalService;
use crate::channels::{Channels, Hosted};
use crate::continuing::Continuing;
use crate::explain::{self, Replayed};
use crate::folders::DataFolders;
use crate::gc::{Garbage, GarbageCollector, GcOptions};
use crate::history::RunHistory;
use crate::prove::{self, ProofReport};
use crate::queue::{Capacity, RunQueue};
use crate::run::Runs;
use crate::sandboxes::{Reaper, Sandboxes};
use crate::sessions::Sessions;
use crate::storage::Storage;

/// The time between a process's rounds of cleaning up after others.
const CLEAN_UP_INTERVAL: Duration = Duration::from_mins(1);

/// What a gateway is made from.
#[derive(Clone)]
pub struct GatewayConfig {
    /// Holds the keys and workspaces, and the store unless that is in `database`.
    pub data_dir: PathBuf,
    pub database: Option<Database>,
    /// Holds the settings and the user's catalog. Sandboxes never see it.
    pub config_dir: PathBuf,
    pub registry: Registry,
    pub catalog: Sources,
    /// Whether only profiles with a current proof may run.
    pub require_proof: bool,
    /// Whether a person's own set-up comes into the runs that they start at the terminal.
    pub personal_setup: bool,
    /// For how long what calls give back is kept.
    pub results: Retention,
}

/// The [`Harness`](glas_core::harness::Harness) on one data folder.
#[derive(Clone)]
pub struct Gateway {
    storage: Arc<Storage>,
    queue: Arc<RunQueue>,
    sandboxes: Arc<Sandboxes>,
    reaper: Arc<Reaper>,
    sessions: Arc<Sessions>,
    runs: Arc<Runs>,
    acts: Arc<Acts>,
    approvals: Arc<ApprovalService>,
    history: Arc<RunHistory>,
    personal_setup: bool,
}

impl Gateway {
    /// Opens the store, and closes whatever a dead process left open in it.
    pub async fn open(config: GatewayConfig) -> Result<Self> {
        let folders = DataFolders::create(&config.data_dir, config.config_dir)?;
        let store = async {
            match &config.database {
                Some(database) => Store::connect(folders.data(), database).await,
                None => Store::open(folders.data()).await,
            }
        };
        // The store opens on its own thread meanwhile.
        let catalog = async { Catalog::load(&config.catalog, &config.registry) };
        let (store, catalog) = tokio::join!(biased; store, catalog);

        let store = store?.with_retention(config.results);
        let (storage, queue) = (Arc::new(Storage::new(store, folders, catalog)), Arc::default());
        let sandboxes = Arc::new(Sandboxes::new(&storage));
        let reaper = Arc::new(Reaper::new(&storage, config.registry));
        let sessions = Arc::new(Sessions::new(&storage, &queue, &sandboxes, &reaper));
        sessions.recover_all().await?;
        let gateway = Self {
            runs: Arc::new(Runs::new(
                &storage,
                &queue,
                &sandboxes,
                &sessions,
                config.require_proof,
            )),
            acts: Arc::new(Acts::new(&storage, &sessions)),
            approvals: Arc::new(ApprovalService::new(&storage, &sessions)),
            history: Arc::new(RunHistory::new(&storage, &queue, &sessions)),
            personal_setup: config.personal_setup,
            storage,
            queue,
            sandboxes,
            reaper,
            sessions,
        };
        gateway.sandboxes.in_background(gateway.clone().clean_up());
        Ok(gateway)
    }

    /// Finishes the queued writes and closes the store.
    pub async fn close(&self) {
        self.sandboxes.close().await;
        self.storage.store().close().await;
    }

    /// The store's file, or its URL without a password.
    pub fn store_name(&self) -> &str {
        self.storage.store().name()
    }

    /// Makes this the gateway of a long-lived process, which queues runs and keeps idle sandboxes.
    pub fn stay(&self, capacity: Capacity) {
        self.queue.bound(capacity);
        self.sandboxes.keep_idle();
    }

    /// What the extension `id` is given outside `serve`.
    pub fn channel_context(&self, id: &'static str) -> Arc<dyn ChannelContext> {
        self.channels().context(id)
    }

    /// Runs `channels` until one fails or `stop` returns, then drains. When `stop` returns a second
    /// time, runs are interrupted at once.
    pub async fn serve(
        &self,
        channels: Vec<Hosted>,
        capacity: Capacity,
        stop: impl AsyncFnMut(),
    ) -> Result<()> {
        self.storage.catalog()?;
        self.stay(capacity);
        let (hosting, continuing) = (self.channels(), self.continuing());
        let drain_time = Duration::from_secs(capacity.drain_seconds.into());
        tokio::select! {
            served = hosting.serve(channels, drain_time, stop) => served,
            never = Box::pin(continuing.serve()) => match never {},
        }
    }

    /// Lets `channels` send what this process has recorded, unless another process is doing so.
    pub async fn flush(&self, channels: Vec<Hosted>) {
        self.channels().flush(channels).await;
    }

    /// Frees old sessions. One whose files are removed ends, and one that is in use is never touched.
    pub async fn gc(&self, options: GcOptions) -> Result<Vec<Garbage>> {
        GarbageCollector::new(&self.storage, &self.sessions, &self.reaper).run(options).await
    }

    /// Runs the proof's task on the profile `reference`. The run is cancelled when `stop` is ready.
    pub async fn prove(
        &self,
        caller: &Caller,
        reference: &str,
        stop: impl Future<Output = ()>,
    ) -> Result<ProofReport> {
        let data = self.storage.folders().data();
        prove::prove(self, &self.runs, &self.sessions, data, caller, reference, stop).await
    }

    /// Decides each of a run's calls again, by `tool_profile`.
    pub async fn replay(
        &self,
        caller: &Caller,
        run: &str,
        tool_profile: &str,
    ) -> Result<Vec<Replayed>> {
        let toolset = self.storage.catalog()?.tool_profile(tool_profile)?;
        let run = self.sessions.names().run_to_read(caller, run).await?;
        let journal = self.storage.checked_journal(&run).await?;
        explain::replay(&toolset, run.evidence.actor, &journal.records).await
    }

    fn continuing(&self) -> Continuing<'_> {
        let Self { storage, sessions, runs, .. } = self;
        Continuing { harness: self, storage, sessions, runs }
    }

    fn channels(&self) -> Channels {
        Channels::new(&self.storage, &self.queue, Arc::new(self.clone()))
    }

    /// Destroys the sandboxes that others left behind, and removes old results, beside whatever else
    /// this process does. Closing waits for the round that is under way.
    async fn clean_up(self) {
        loop {
            let now = Timestamp::now();
            self.reaper.reap(|left| left.paused_until.is_none_or(|until| until <= now)).await;
            if let Err(error) = self.storage.store().expire_results().await {
                tracing::warn!(%error, "results that are past their time stay for now");
            }
            tokio::select! {
                () = self.sandboxes.until_closing() => return,
                () = tokio::time::sleep(CLEAN_UP_INTERVAL) => {}
            }
            // Another machine may have died, with nobody asking after its runs.
            let _ = self.sessions.recover_all().await;
        }
    }
}
