//! The activity: one run, however often it is tried.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt as _;
use glas_core::actor::Caller;
use glas_core::approval::ApprovalMode;
use glas_core::channel::ChannelContext;
use glas_core::event::Event;
use glas_core::evidence::{ExecutionEvidence, Outcome};
use glas_core::harness::{RunOptions, Started};
use glas_core::request::ExecutionRequest;
use glas_core::{Code, Error, Result};
use temporalio_client::errors::WorkflowInteractionError;
use temporalio_client::{UntypedWorkflow, WorkflowDescribeOptions};
use temporalio_common::data_converters::RawValue;
use temporalio_common::protos::temporal::api::common::v1::Payload;
use temporalio_common::protos::temporal::api::enums::v1::PendingActivityState;
use temporalio_macros::activities;
use temporalio_sdk::ApplicationFailure;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use tokio::time::{interval, sleep};

use crate::progress::Heartbeat;

const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(250);
const ASK_AGAIN: Duration = Duration::from_secs(2);
/// How long to wait, once this process has drained, for its last run's evidence to arrive.
const EVIDENCE_GRACE: Duration = Duration::from_millis(500);
const PLAIN_JSON: &[u8] = b"json/plain";
/// Temporal takes 2 MiB, with the payload's wrapping.
const MAX_RESULT_BYTES: usize = (2 << 20) - 1024;
/// Trying again cannot mend these.
const FINAL: [Code; 4] =
    [Code::BAD_REQUEST, Code::FORBIDDEN, Code::NOT_FOUND, Code::LIMIT_EXCEEDED];

pub(crate) struct RunActivity {
    pub(crate) context: Arc<dyn ChannelContext>,
    pub(crate) caller: Caller,
    pub(crate) approvals: ApprovalMode,
}

#[activities]
impl RunActivity {
    #[activity(name = "glas.run")]
    pub(crate) async fn run(
        self: Arc<Self>,
        activity: ActivityContext,
        request: RawValue,
    ) -> Result<RawValue, ActivityError> {
        let evidence = self.attend(&activity, &request).await.map_err(failure)?;
        if activity.is_cancelled() && evidence.outcome == Some(Outcome::Cancelled) {
            return Err(ActivityError::cancelled_with_details(evidence));
        }
        encode(&evidence).map_err(failure)
    }
}

impl RunActivity {
    async fn attend(
        &self,
        activity: &ActivityContext,
        request: &RawValue,
    ) -> Result<ExecutionEvidence> {
        let (harness, mut request) = (self.context.harness(), decode(request)?);
        request.idempotency_key.get_or_insert_with(|| key(activity));
        let mut heartbeats = interval(HEARTBEAT_INTERVAL);
        let mut starting = harness.start(&self.caller, request, RunOptions::from(self.approvals));
        let mut started = loop {
            tokio::select! {
                started = &mut starting => break started?,
                _ = heartbeats.tick() => drop(activity.record_heartbeat(Heartbeat::default()).await),
            }
        };
        loop {
            let evidence = self.watch(activity, started).await?;
            if evidence.outcome != Some(Outcome::LimitExceeded) {
                return Ok(evidence);
            }
            match self.after_answer(activity, &evidence.run_id).await? {
                Some(next) => started = next,
                None => return Ok(evidence),
            }
        }
    }

    /// The run that goes on, once a person has answered what `run_id` left waiting at its time limit.
    async fn after_answer(
        &self,
        activity: &ActivityContext,
        run_id: &str,
    ) -> Result<Option<Started>> {
        let (harness, mut heartbeats) = (self.context.harness(), interval(HEARTBEAT_INTERVAL));
        let mut next = harness.continuation(&self.caller, run_id);
        let (mut unwanted, mut stopping) =
            (Box::pin(until_unwanted(activity)), self.context.stopping());
        let progress = Heartbeat::of(run_id.to_owned());
        loop {
            tokio::select! {
                next = &mut next => return next,
                _ = heartbeats.tick() => drop(activity.record_heartbeat(progress.clone()).await),
                () = &mut unwanted => return harness.cancel(&self.caller, run_id).await.map(|_| None),
                () = &mut stopping => return Err(Error::new(Code::BUSY, "the worker is stopping")),
            }
        }
    }

    async fn watch(
        &self,
        activity: &ActivityContext,
        started: Started,
    ) -> Result<ExecutionEvidence> {
        let (harness, Started { run_id, mut events }) = (self.context.harness(), started);
        let mut heartbeats = interval(HEARTBEAT_INTERVAL);
        let cancelling = async {
            until_unwanted(activity).await;
            while let Err(error) = harness.cancel(&self.caller, &run_id).await {
                tracing::warn!(run_id, %error, "could not cancel a run; trying again");
                sleep(ASK_AGAIN).await;
            }
        };
        // Only a run of another process outlasts this one's draining.
        let leaving = self.context.drained().then(|()| sleep(EVIDENCE_GRACE));
        let (mut cancelling, mut leaving) = (Box::pin(cancelling.fuse()), Box::pin(leaving));
        let mut progress = Heartbeat::of(run_id.clone());
        loop {
            tokio::select! {
                event = events.recv() => match event {
                    Some(Event::Finished(evidence)) => return Ok(*evidence),
                    // Whatever its code, the next attempt finds the run and closes it.
                    Some(Event::Aborted(error)) => return Err(error.recode(Code::INTERRUPTED)),
                    Some(event) => progress.on_event(event),
                    None => return Err(Error::new(Code::INTERRUPTED, "the run ended without evidence")),
                },
                _ = heartbeats.tick() => drop(activity.record_heartbeat(progress.clone()).await),
                () = &mut cancelling => {}
                () = &mut leaving => return Err(Error::new(Code::BUSY, "the worker is stopping")),
            }
        }
    }
}

/// The same in every attempt, and in no other execution.
fn key(activity: &ActivityContext) -> String {
    let info = activity.info();
    let execution = info.workflow_run_id.as_ref().or(info.activity_run_id.as_ref());
    format!("temporal:{}:{}", execution.map_or("", String::as_str), info.activity_id)
}

/// The SDK also cancels an attempt that has merely timed out. Its run goes on, for the next attempt
/// to wait for.
async fn until_unwanted(activity: &ActivityContext) {
    activity.cancelled().await;
    let Some(workflow) = activity.workflow_handle::<UntypedWorkflow>() else { return };
    loop {
        match workflow.describe(WorkflowDescribeOptions::default()).await {
            Ok(described) => {
                let is_wanted = described.raw().pending_activities.iter().any(|pending| {
                    pending.activity_id == activity.info().activity_id
                        && pending.state() != PendingActivityState::CancelRequested
                });
                if !is_wanted || described.close_time().is_some() {
                    return;
                }
            }
            Err(WorkflowInteractionError::NotFound(_)) => return,
            Err(error) => tracing::warn!(%error, "could not learn whether a run is still wanted"),
        }
        sleep(ASK_AGAIN).await;
    }
}

fn decode(input: &RawValue) -> Result<ExecutionRequest> {
    match &input.payloads[..] {
        [payload] if payload.metadata.get("encoding").is_some_and(|name| name == PLAIN_JSON) => {
            ExecutionRequest::from_json(&String::from_utf8_lossy(&payload.data))
        }
        _ => Err(Error::new(Code::BAD_REQUEST, "the input is not one argument in plain JSON")
            .hint("give one ExecutionRequest, without a payload codec")),
    }
}

fn encode(evidence: &ExecutionEvidence) -> Result<RawValue> {
    let (data, id) = (serde_json::to_vec(evidence)?, &evidence.run_id);
    if data.len() > MAX_RESULT_BYTES {
        let cause = format!(
            "{id} has ended, but its evidence is larger than the 2 MiB that Temporal takes"
        );
        return Err(Error::new(Code::LIMIT_EXCEEDED, cause)
            .hint(format!("`glas-harness show {id} --json` prints it")));
    }
    let metadata = [("encoding".to_owned(), PLAIN_JSON.to_vec())].into();
    Ok(RawValue::new(vec![Payload { metadata, data, ..Payload::default() }]))
}

fn failure(error: Error) -> ActivityError {
    let message = error.hint.iter().fold(error.message, |cause, fix| format!("{cause}; {fix}"));
    let failure = ApplicationFailure::builder(message)
        .type_name(error.code.to_string())
        .non_retryable(FINAL.contains(&error.code));
    ActivityError::application(failure.build())
}
