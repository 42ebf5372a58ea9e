//! The channel's store and chain, in the conversation's own types.

use std::sync::Arc;

use glas_core::Result;
use glas_core::actor::Actor;
use glas_core::channel::ChannelContext;
use glas_core::journal::Body;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) struct ChannelStore(pub Arc<dyn ChannelContext>);

impl ChannelStore {
    pub(crate) async fn get<V: DeserializeOwned>(&self, key: &str) -> Result<Option<V>> {
        Ok(self.0.get(key).await?.map(serde_json::from_value).transpose()?)
    }

    pub(crate) async fn put(&self, key: &str, value: impl Serialize) -> Result<()> {
        let value = serde_json::to_value(value)?;
        self.0.update(key, |_| Ok(Some(value.clone()))).await.map(drop)
    }

    pub(crate) async fn remove(&self, key: &str) -> Result<()> {
        self.0.update(key, |_| Ok(None)).await.map(drop)
    }

    /// Changes the value under `key`, or `blank`. `change` runs again if a writer came between.
    pub(crate) async fn change<V: Serialize + DeserializeOwned + Clone, R>(
        &self,
        key: &str,
        blank: V,
        mut change: impl FnMut(&mut V) -> R,
    ) -> Result<R> {
        loop {
            let old = self.0.get(key).await?;
            let mut value = old.as_ref().map_or_else(|| Ok(blank.clone()), V::deserialize)?;
            let result = change(&mut value);
            let new = Some(serde_json::to_value(value)?);
            if new == old || self.0.swap(key, old.as_ref(), new.as_ref()).await? {
                return Ok(result);
            }
        }
    }

    pub(crate) async fn record(&self, actor: &Actor, body: impl Body + Sync) -> Result<()> {
        self.0.append(actor, &body).await
    }
}
