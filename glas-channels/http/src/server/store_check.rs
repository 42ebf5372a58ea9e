//! Whether the store answers, for the health route.

use std::sync::Arc;
use std::time::Duration;

use glas_core::channel::ChannelContext;
use glas_core::{Code, Error, Result};
use tokio::sync::Mutex;

/// A read waits for a database that is away for as long as a lease lasts, which is longer than a
/// load balancer waits for an answer.
const TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(crate) struct StoreCheck {
    /// Held until a read ends, even if nobody waits for it any more. The route needs no token, and
    /// its callers must not be able to fill the queue of a store that is away.
    reading: Arc<Mutex<()>>,
}

impl StoreCheck {
    /// Reads from the store. Anyone may see the error, so it does not say where the store is.
    pub(crate) async fn run(&self, context: &Arc<dyn ChannelContext>) -> Result<()> {
        let read = async {
            let reading = Arc::clone(&self.reading).lock_owned().await;
            let context = Arc::clone(context);
            let read = tokio::spawn(async move {
                let _reading = reading;
                context.get("health").await
            });
            read.await
        };
        match tokio::time::timeout(TIMEOUT, read).await {
            Ok(Ok(Ok(_))) => Ok(()),
            _ => Err(Error::new(Code::STORE_UNAVAILABLE, "the store does not answer")
                .hint("`glas-harness store` on the server's machine says why")),
        }
    }
}
