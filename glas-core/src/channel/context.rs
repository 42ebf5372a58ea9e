//! What Glas gives a channel.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::{WebRequest, WebResponse};
use crate::actor::{Actor, Caller};
use crate::folders::Folders;
use crate::harness::Harness;
use crate::journal::Body;
use crate::{Result, SecretString, async_trait};

/// The gateway, and what one channel keeps in its store.
#[async_trait]
pub trait ChannelContext: Send + Sync {
    /// The gateway.
    fn harness(&self) -> Arc<dyn Harness>;

    /// The installation's folders.
    fn folders(&self) -> Folders;

    /// The secret of a credential route in the catalog.
    async fn credential(&self, id: &str) -> Result<SecretString>;

    /// The value under `key` in this channel's durable state.
    async fn get(&self, key: &str) -> Result<Option<Value>>;

    /// Every entry whose key starts with `prefix`, sorted by key.
    async fn list(&self, prefix: &str) -> Result<Vec<(String, Value)>>;

    /// Stores `new` under `key`, or removes the key, if it still holds `old`. Says whether it did.
    /// The change is on disk when this returns.
    async fn swap(&self, key: &str, old: Option<&Value>, new: Option<&Value>) -> Result<bool>;

    /// Adds a record, such as a pairing, to the channel's own chain: `audit channel.ID` shows it.
    /// `append` does the same for a type that implements [`Body`].
    async fn record(&self, actor: &Actor, kind: &str, body: Map<String, Value>) -> Result<()>;

    /// Returns once `serve` has been told to stop. New runs are then turned down as
    /// [`Code::BUSY`](crate::Code).
    async fn stopping(&self);

    /// Returns once, after [`stopping`](Self::stopping), every run of this process has ended.
    async fn drained(&self);

    /// How many runs this process has at work, and how many wait.
    fn load(&self) -> Load;

    /// Hands a request from an authenticated caller to the channel whose
    /// [`path`](super::Channel::path) it names, if there is one.
    async fn forward(&self, caller: &Caller, request: WebRequest) -> Option<WebResponse>;
}

impl dyn ChannelContext + '_ {
    /// Adds a record of one of the channel's own types to its chain.
    pub async fn append<B: Body + Sync>(&self, actor: &Actor, body: &B) -> Result<()> {
        let fields = serde_json::from_value(serde_json::to_value(body)?)?;
        self.record(actor, B::TYPE, fields).await
    }

    /// Replaces the value under `key` with what `change` makes of it, trying again when another
    /// writer came between. Returns the value that it replaced.
    pub async fn update(
        &self,
        key: &str,
        mut change: impl FnMut(Option<&Value>) -> Result<Option<Value>> + Send,
    ) -> Result<Option<Value>> {
        loop {
            let old = self.get(key).await?;
            let new = change(old.as_ref())?;
            if new == old || self.swap(key, old.as_ref(), new.as_ref()).await? {
                return Ok(old);
            }
        }
    }
}

/// The runs of one process, subagents aside.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Load {
    /// Those at work.
    pub running: usize,
    /// Those that wait for their turn, or only for a person.
    pub queued: usize,
}
