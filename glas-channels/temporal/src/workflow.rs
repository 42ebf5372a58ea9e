//! The workflow: one activity, retried until it gives the run's evidence or says that it cannot.

use std::time::Duration;

use temporalio_common::RetryPolicy;
use temporalio_common::data_converters::RawValue;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{ActivityCancellationType, ActivityOptions, WorkflowContext, WorkflowResult};

use crate::activity::RunActivity;

/// Temporal needs a limit. The real one is the profile's, and a dead worker shows by its heartbeat.
const LONGEST_RUN: Duration = Duration::from_hours(24 * 365);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);

#[workflow]
pub(crate) struct RunWorkflow {
    pub(crate) heartbeat_timeout: Duration,
}

#[workflow_methods(factory_only)]
impl RunWorkflow {
    /// The request passes through unread, so that no version of this code replays differently.
    #[run(name = "glas.run")]
    pub(crate) async fn run(
        context: &mut WorkflowContext<Self>,
        request: RawValue,
    ) -> WorkflowResult<RawValue> {
        let options = ActivityOptions::with_start_to_close_timeout(LONGEST_RUN)
            .heartbeat_timeout(context.state(|workflow| workflow.heartbeat_timeout))
            .retry_policy(RetryPolicy::builder().maximum_interval(LONGEST_BACKOFF).build())
            .cancellation_type(ActivityCancellationType::WaitCancellationCompleted)
            .do_not_eagerly_execute(true)
            .build();
        Ok(context.execute_activity(RunActivity::run, request, options).await?)
    }
}
