//! Polling the task queue until the process stops.

use std::sync::Arc;
use std::time::Duration;

use glas_core::channel::ChannelContext;
use glas_core::{Code, Error, Result};
use temporalio_client::{Client, ClientOptions, Connection};
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, Worker, WorkerOptions};
use tokio::sync::oneshot;

use crate::activity::RunActivity;
use crate::options::WorkerArgs;
use crate::workflow::RunWorkflow;

/// A cancellation arrives with the answer to a heartbeat.
const HEARTBEAT_THROTTLE: Duration = Duration::from_secs(2);
const WORKFLOW_TASK_SLOTS: usize = 16;

/// The SDK's worker cannot move between threads, so it gets one. Dropping this future ends it.
pub(crate) async fn run(options: WorkerArgs, context: Arc<dyn ChannelContext>) -> Result<()> {
    let (_attending, abandoned) = oneshot::channel::<()>();
    let runtime = tokio::runtime::Handle::current();
    let work = async move || {
        tokio::select! {
            biased;
            _ = abandoned => Ok(()),
            ended = Box::pin(work(&options, context)) => ended,
        }
    };
    let ended = tokio::task::spawn_blocking(move || runtime.block_on(work())).await;
    ended.map_err(|error| Error::new(Code::INTERNAL, error.to_string()))?
}

async fn work(options: &WorkerArgs, context: Arc<dyn ChannelContext>) -> Result<()> {
    let failed = |error: &dyn std::error::Error| {
        let causes = std::iter::successors(Some(error), |error| error.source());
        let mut causes: Vec<_> = causes.map(ToString::to_string).collect();
        causes.dedup_by(|cause, before| before.contains(&**cause));
        let cause = format!("Temporal at {}: {}", options.temporal, causes.join(": "));
        Error::new(Code::new("temporal_unavailable"), cause)
            .hint("check that it runs there, and --namespace, --credential and the TLS options")
    };
    let runs = RunActivity {
        caller: options.caller(&*context).await?,
        approvals: options.approvals(),
        context: Arc::clone(&context),
    };
    let connection = Connection::connect(options.connection(&*context).await?).await;
    let client_options = ClientOptions::new(&options.namespace).build();
    let client =
        Client::new(connection.map_err(|e| failed(&e))?, client_options).map_err(|e| failed(&e))?;
    let slots = FixedSizeSlotSupplier::new;
    let tuner = TunerHolder::builder()
        .activity_task_slot_supplier(slots(options.max_runs.get().into()))
        .workflow_task_slot_supplier(slots(WORKFLOW_TASK_SLOTS))
        .local_activity_task_slot_supplier(slots(1))
        .nexus_task_slot_supplier(slots(1))
        .build();
    let heartbeat_timeout = Duration::from_secs(options.heartbeat_seconds.into());
    let worker_options = WorkerOptions::new(&options.task_queue)
        .register_activities(runs)
        .register_workflow_with_factory(move || RunWorkflow { heartbeat_timeout })
        .map_err(|error| failed(&error))?
        .tuner(tuner)
        // A history has a dozen events, and a cached one would wait for a worker that has died.
        .max_cached_workflows(0)
        .max_heartbeat_throttle_interval(HEARTBEAT_THROTTLE.min(heartbeat_timeout / 3))
        .build();
    let runtime = Runtime::from_current_tokio(temporalio_sdk::runtime::RuntimeOptions::default());
    let runtime = runtime.map_err(|error| failed(&error))?;
    let mut worker =
        Worker::new(&runtime, client, worker_options).map_err(|error| failed(&error))?;
    tracing::info!(namespace = options.namespace, task_queue = options.task_queue, "taking runs");
    let stop_polling = worker.shutdown_handle();
    let mut polling = std::pin::pin!(worker.run());
    tokio::select! {
        ended = &mut polling => return ended.map_err(|error| failed(&error)),
        () = context.stopping() => stop_polling(),
    }
    polling.await.map_err(|error| failed(&error))
}
