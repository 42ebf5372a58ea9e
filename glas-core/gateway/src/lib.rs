//! Internal to glas-harness: the gateway that decides, records and runs. It names no extension.
//!
//! A request is admitted in [`run`], each of its tool calls passes through [`door`], and what
//! happens to a run afterwards is in [`acts`]. All of them write through a [`recorder::Recorder`].

mod access;
mod acts;
mod approvals;
mod audience;
mod blob_store;
mod checkout;
mod credentials;
mod door;
mod explain;
mod files;
mod folders;
mod following;
mod harness;
mod hosting;
mod ledger;
mod mask;
#[cfg(feature = "postgres")]
mod moving;
mod network;
mod ownership;
mod prove;
mod recorder;
mod records;
mod run;
mod sandboxes;
mod traffic;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use glas_catalog::{Catalog, Sources};
use glas_core::Result;
use glas_core::registry::Registry;
pub use glas_store::Database;
use glas_store::Store;

pub use crate::acts::gc::{Garbage, GcOptions};
pub use crate::credentials::read_credential;
pub use crate::explain::{ExplainedPart, Explanation, Replayed, explain};
use crate::folders::Folders;
pub use crate::hosting::Hosted;
#[cfg(feature = "postgres")]
pub use crate::moving::{Migrated, migrate};
pub use crate::prove::{ProofCheck, ProofReport, ProofState, proof_state};
pub use crate::run::route::check_route;
pub use crate::traffic::Capacity;
use crate::traffic::Traffic;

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
}

/// The [`Harness`](glas_core::harness::Harness) on one data folder.
#[derive(Clone)]
pub struct Gateway {
    store: Store,
    folders: Arc<Folders>,
    /// A broken one must not keep anyone from reading or undoing past runs.
    catalog: Arc<Result<Catalog>>,
    registry: Arc<Registry>,
    traffic: Arc<Traffic>,
    pool: Arc<sandboxes::Pool>,
    require_proof: bool,
}

impl Gateway {
    /// Opens the store, and closes whatever a dead process left open in it.
    pub async fn open(config: GatewayConfig) -> Result<Self> {
        let folders = Arc::new(Folders::create(&config.data_dir, config.config_dir)?);
        let store = async {
            match &config.database {
                Some(database) => Store::connect(folders.data(), database).await,
                None => Store::open(folders.data()).await,
            }
        };
        // The store opens on its own thread meanwhile.
        let catalog = async { Catalog::load(&config.catalog, &config.registry) };
        let (store, catalog) = tokio::join!(biased; store, catalog);
        let gateway = Self {
            store: store?,
            folders,
            catalog: Arc::new(catalog),
            registry: Arc::new(config.registry),
            traffic: Arc::default(),
            pool: Arc::default(),
            require_proof: config.require_proof,
        };
        gateway.recover_all().await?;
        gateway.start_reaping();
        Ok(gateway)
    }

    /// Finishes the queued writes and closes the store.
    pub async fn close(&self) {
        self.pool.close().await;
        self.store.close().await;
    }

    /// The store's file, or its URL without a password.
    pub fn store_name(&self) -> &str {
        self.store.name()
    }

    fn catalog(&self) -> Result<&Catalog> {
        (*self.catalog).as_ref().map_err(Clone::clone)
    }
}

/// The signing keys of a data folder.
pub fn keys(data_dir: &Path) -> glas_bundle::Keys {
    glas_bundle::Keys::at(&data_dir.join(folders::KEYS))
}

/// A panic ends only its own run, and what these locks guard stays usable for closing it.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
