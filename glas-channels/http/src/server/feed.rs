//! Reads every record as it is written, in any process: for the metrics, and for answers given elsewhere.

use std::sync::Arc;
use std::time::Duration;

use glas_core::actor::{Actor, ActorType, Caller};
use glas_core::event::Event;
use glas_core::evidence::Outcome;
use glas_core::journal::{Record, RecordBody};
use glas_core::{Code, Result};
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
                                if is_answer_from_elsewhere(&body) {
                                    tokio::spawn(resume_after(server.clone(), record));
                                }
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

fn is_answer_from_elsewhere(body: &RecordBody) -> bool {
    let RecordBody::ApprovalSettled(settled) = body else { return false };
    settled.answer.as_ref().is_some_and(|answer| answer.channel != crate::ID)
}

async fn resume_after(server: Arc<ApiServer>, answer: Record) {
    // The gateway has already checked that whoever answered may reach the session.
    let caller = Caller::operator(answer.actor, crate::ID);
    while let Err(error) = resume(&server, &caller, &answer.run_id).await {
        if error.code != Code::BUSY || server.is_stopping() {
            tracing::warn!(run_id = answer.run_id, %error, "cannot go on after an answer");
            return;
        }
        sleep(RETRY).await;
    }
}

/// Resumes an interrupted run, but only one that was started through this channel. Any other is
/// resumed by the channel that started it.
async fn resume(server: &ApiServer, caller: &Caller, run_id: &str) -> Result<()> {
    let run = server.harness.evidence(caller, run_id).await?;
    let (Some(Outcome::Interrupted), Some(session_id)) = (run.outcome, run.session_id) else {
        return Ok(());
    };
    if let Some(Event::Record(start)) = server.harness.follow(caller, run_id, 0).await?.next().await
        && let RecordBody::RunStarted(started) = start.parse()?
        && started.channel == crate::ID
    {
        server.harness.resume(caller, &session_id).await?;
    }
    Ok(())
}
