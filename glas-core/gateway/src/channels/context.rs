//! What one channel is given.

use std::sync::Arc;

use glas_core::actor::{Actor, Caller};
use glas_core::channel::{ChannelContext, Load, WebRequest, WebResponse};
use glas_core::folders::Folders;
use glas_core::harness::Harness;
use glas_core::{Code, Error, Result, SecretString, async_trait};
use serde_json::{Map, Value};

use super::{Hosted, claim_name};
use crate::credentials::{Secrets, read_credential};
use crate::queue::RunQueue;
use crate::storage::Storage;
use glas_journal::as_recordable;

pub(super) struct HostedContext {
    storage: Arc<Storage>,
    queue: Arc<RunQueue>,
    harness: Arc<dyn Harness>,
    id: &'static str,
    /// Every channel that `serve` runs.
    peers: Arc<[Hosted]>,
}

impl HostedContext {
    pub(super) fn new(
        storage: &Arc<Storage>,
        queue: &Arc<RunQueue>,
        harness: &Arc<dyn Harness>,
        id: &'static str,
        peers: Arc<[Hosted]>,
    ) -> Self {
        Self { storage: storage.clone(), queue: queue.clone(), harness: harness.clone(), id, peers }
    }
}

#[async_trait]
impl ChannelContext for HostedContext {
    fn harness(&self) -> Arc<dyn Harness> {
        Arc::clone(&self.harness)
    }

    fn folders(&self) -> Folders {
        self.storage.folders().public()
    }

    async fn credential(&self, id: &str) -> Result<SecretString> {
        let found = self.storage.catalog()?.credentials().find(|credential| credential.id == id);
        // What is not a route's id may be the secret itself.
        read_credential(found.ok_or_else(|| {
            Error::new(
                Code::CREDENTIAL_UNAVAILABLE,
                format!("`channels.{}` names a credential route that the catalog lacks", self.id),
            )
            .hint("give the id of a file in the catalog's `credentials/`, never the secret itself")
        })?)
        .await
    }

    async fn get(&self, key: &str) -> Result<Option<Value>> {
        let (id, key) = (self.id, key.to_owned());
        self.storage.store().read(move |store| store.channel_value(id, &key)).await
    }

    async fn list(&self, prefix: &str) -> Result<Vec<(String, Value)>> {
        let (id, prefix) = (self.id, prefix.to_owned());
        self.storage.store().read(move |store| store.channel_values(id, &prefix)).await
    }

    async fn swap(&self, key: &str, old: Option<&Value>, new: Option<&Value>) -> Result<bool> {
        let (id, key, old, new) = (self.id, key.to_owned(), old.cloned(), new.cloned());
        let store = self.storage.store();
        store
            .write(&claim_name(id), move |store| {
                store.swap_channel_value(id, &key, old.as_ref(), new.as_ref())
            })
            .await
    }

    async fn record(&self, actor: &Actor, kind: &str, body: Map<String, Value>) -> Result<()> {
        let masker = self.storage.masker(&Secrets::default())?;
        let body = as_recordable(&body, &masker)?;
        let (chain, actor, kind) = (format!("channel.{}", self.id), actor.clone(), kind.to_owned());
        let store = self.storage.store();
        store
            .write(&claim_name(self.id), move |store| {
                store.append(&chain, &actor, &kind, body).map(drop)
            })
            .await
    }

    async fn stopping(&self) {
        self.queue.stopping().await;
    }

    async fn drained(&self) {
        self.queue.drained().await;
    }

    fn load(&self) -> Load {
        self.queue.load()
    }

    async fn forward(&self, caller: &Caller, request: WebRequest) -> Option<WebResponse> {
        let (id, channel) =
            self.peers.iter().find(|(_, channel)| channel.path() == Some(&request.path))?;
        let context =
            Self::new(&self.storage, &self.queue, &self.harness, id, Arc::clone(&self.peers));
        let mut caller = caller.clone();
        caller.channel = (*id).to_owned();
        Some(channel.respond(Arc::new(context), &caller, request).await)
    }
}
