//! Posts records to the server one by one, and moves the stored cursor past each.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use glas_core::actor::Actor;
use glas_core::channel::ChannelContext;
use glas_core::harness::Feed;
use glas_core::journal::{Body, Record};
use glas_core::{Code, Result};
use serde::Serialize;
use tokio::time::{Instant, timeout_at};

use crate::destination::{ReportEndpoint, SendFailure};
use crate::position::{FeedPosition, Rejected};
use crate::{Reporter, RunReader};

/// After so many answers of 500 from a server that is well otherwise, the message is to blame.
const MAX_CRASHES: u32 = 8;
/// A failure that takes this long is not worth repeating after every command.
const SLOW_FAILURE: Duration = Duration::from_millis(750);

/// The record, in the channel's own chain, that a record was set aside.
#[derive(Serialize)]
struct ReportRejected<'a>(&'a Rejected);

impl Body for ReportRejected<'_> {
    const TYPE: &'static str = "report.rejected";
}

/// The record that a person gave up on one that was set aside.
#[derive(Serialize)]
struct ReportForgotten<'a>(&'a Rejected);

impl Body for ReportForgotten<'_> {
    const TYPE: &'static str = "report.forgotten";
}

pub(crate) struct FeedSender<'a> {
    reporter: &'a Reporter,
    context: &'a Arc<dyn ChannelContext>,
    runs: RunReader,
    position: FeedPosition,
    /// After its start no further record is begun, and at its end the last is given up.
    window: Option<Range<Instant>>,
    endpoint: Option<ReportEndpoint>,
}

impl<'a> FeedSender<'a> {
    pub(crate) fn new(
        reporter: &'a Reporter,
        context: &'a Arc<dyn ChannelContext>,
        position: FeedPosition,
    ) -> Self {
        let runs = RunReader::new(reporter.id, &**context);
        Self { reporter, context, runs, position, window: None, endpoint: None }
    }

    pub(crate) fn position(&self) -> &FeedPosition {
        &self.position
    }

    pub(crate) fn runs(&self) -> &RunReader {
        &self.runs
    }

    pub(crate) fn limit_to(&mut self, window: Range<Instant>) {
        self.window = Some(window);
    }

    /// Sends until the feed ends, the window closes, or the server fails.
    pub(crate) async fn catch_up(&mut self) -> Result<()> {
        while self.has_time() {
            let Feed { records, cursor: end } = self.after(self.position.cursor).await?;
            if records.is_empty() && end <= self.position.cursor {
                break;
            }
            let reporter = self.reporter;
            for (cursor, record) in records.iter().filter(|(_, record)| reporter.wants(record)) {
                if !self.has_time() {
                    return Ok(());
                }
                self.send_or_set_aside(*cursor, record).await?;
            }
            if end > self.position.cursor {
                self.position.cursor = end;
                self.position.save(&**self.context).await?;
            }
        }
        Ok(())
    }

    pub(crate) async fn offer_rejected(&mut self) -> Result<()> {
        for rejected in Rejected::all(&**self.context).await? {
            let feed = self.after(rejected.cursor.saturating_sub(1)).await?;
            let found = feed.records.iter().find(|(cursor, _)| *cursor == rejected.cursor);
            let Some((_, record)) = found else { continue };
            match self.deliver(record, true).await.map_err(|failure| failure.error)? {
                None => rejected.remove(&**self.context).await?,
                Some(reason) => Rejected { reason, ..rejected }.keep(&**self.context).await?,
            }
        }
        Ok(())
    }

    pub(crate) async fn forget_rejected(&self, user: &Actor) -> Result<()> {
        for rejected in Rejected::all(&**self.context).await? {
            self.context.append(user, &ReportForgotten(&rejected)).await?;
            rejected.remove(&**self.context).await?;
        }
        Ok(())
    }

    fn has_time(&self) -> bool {
        self.window.as_ref().is_none_or(|window| Instant::now() < window.start)
    }

    async fn after(&self, cursor: u64) -> Result<Feed> {
        self.runs.harness.feed(&self.runs.caller, Some(cursor), Duration::ZERO).await
    }

    /// Moves the cursor past a record that is taken or set aside, or notes why it is neither.
    async fn send_or_set_aside(&mut self, cursor: u64, record: &Record) -> Result<()> {
        let (began, reporter) = (Instant::now(), self.reporter);
        let deadline = self.window.as_ref().map(|window| window.end);
        let delivery = self.deliver(record, self.position.crashes >= MAX_CRASHES - 1);
        let delivered = match deadline {
            None => delivery.await,
            Some(deadline) => timeout_at(deadline, delivery)
                .await
                .unwrap_or_else(|_| Err(SendFailure::timed_out(&reporter.destination.server()))),
        };
        match delivered {
            Ok(None) => {}
            Ok(Some(reason)) => {
                let (of_run, of_type) = (record.run_id.clone(), record.kind.clone());
                tracing::warn!(
                    channel = reporter.id,
                    run_id = of_run,
                    reason,
                    "set a report aside"
                );
                let rejected = Rejected { cursor, of_run, of_type, reason };
                rejected.keep(&**self.context).await?;
                self.context.append(&self.runs.caller.actor, &ReportRejected(&rejected)).await?;
            }
            Err(mut failure) => {
                failure.slow |= began.elapsed() > SLOW_FAILURE;
                self.position.note(&failure);
                self.position.save(&**self.context).await?;
                return Err(failure.error);
            }
        }
        self.position = FeedPosition::at(cursor);
        self.position.save(&**self.context).await
    }

    /// Posts a record's messages, and returns the first objection to one. If the record has
    /// `failed_before`, an answer of 500 from a server that is otherwise well counts as an objection.
    async fn deliver(
        &mut self,
        record: &Record,
        failed_before: bool,
    ) -> Result<Option<String>, SendFailure> {
        let Reporter { format, destination, .. } = self.reporter;
        let made = async { format.messages(record, &record.parse()?, &self.runs).await };
        let messages = match made.await {
            Err(error) if [Code::NOT_FOUND, Code::VERIFICATION_FAILED].contains(&error.code) => {
                return Ok(Some(error.message));
            }
            made => made?,
        };
        // A failure drops the endpoint, so that the next attempt reads the credentials afresh.
        let endpoint = match self.endpoint.take() {
            Some(endpoint) => endpoint,
            None => destination.open(&**self.context).await?,
        };
        let mut first = None;
        for message in &messages {
            let objection = match endpoint.post(message).await {
                Ok(answer) => format.objection(&answer).map(|words| endpoint.quote(&words)),
                Err(failure) if failure.is_rejection() => Some(failure.error.message),
                Err(failure) if failure.is_crash() && failed_before => {
                    match endpoint.probe(format.probe()).await {
                        Err(probed) if !probed.is_unknown_path() => return Err(probed),
                        _ => Some(failure.error.message),
                    }
                }
                Err(failure) => return Err(failure),
            };
            first = first.or(objection);
        }
        self.endpoint = Some(endpoint);
        Ok(first)
    }
}
