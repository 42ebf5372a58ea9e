//! Reads every record as it is written, in any process, for the metrics.

use std::sync::Arc;
use std::time::Duration;

use glas_core::Result;
use glas_core::actor::{Actor, ActorType, Caller};
use tokio::time::sleep;

use super::ApiServer;
use crate::metrics::RunStartTimes;

const RETRY: Duration = Duration::from_secs(1);

/// Notes where the feed is now, and returns a future that handles every later record and never ends.
pub(super) async fn follow(server: &Arc<ApiServer>) -> Result<impl Future<Output = ()>> {
    let us = Caller::operator(Actor { kind: ActorType::Atm, id: "serve".into() }, crate::ID);
    let mut cursor = server.harness.feed(&us, None, Duration::ZERO).await?.cursor;
    Ok(async move {
        let mut start_times = RunStartTimes::new();
        loop {
            match server.harness.feed(&us, Some(cursor), Duration::from_mins(1)).await {
                Ok(feed) => {
                    cursor = feed.cursor;
                    for (_, record) in feed.records {
                        match record.parse() {
                            Ok(body) => {
                                server.metrics.count_record(&record, &body, &mut start_times);
                            }
                            Err(error) => tracing::warn!(%error, "the metrics leave out a record"),
                        }
                    }
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot read new records");
                    sleep(RETRY).await;
                }
            }
        }
    })
}
