//! The approvals that an ended run left waiting. Its evidence is sealed, so only they tell how they stand.

use glas_core::Result;
use glas_core::approval::Approval;
use glas_core::calls::RunCall;
use glas_core::evidence::{ExecutionEvidence, Outcome};

use super::CommandContext;

pub(super) async fn left_by(
    context: &CommandContext,
    run: &ExecutionEvidence,
) -> Result<Vec<Approval>> {
    let (harness, user, mut left) = (&context.harness, &context.user, Vec::new());
    if matches!(run.outcome, Some(Outcome::LimitExceeded | Outcome::Interrupted)) {
        let calls = harness.calls(user, &run.run_id).await?;
        for asked in calls.into_iter().filter(RunCall::is_deferred).filter_map(|it| it.approval) {
            left.push(harness.approval(user, &asked.id).await?);
        }
    }
    Ok(left)
}

/// As [`left_by`], for showing them with `run`, whose general hint about them is then left out.
/// If they cannot be read, that hint stays.
pub(super) async fn to_show(
    context: &CommandContext,
    run: &mut ExecutionEvidence,
) -> Vec<Approval> {
    let left = left_by(context, run).await.unwrap_or_default();
    if let (Some(Outcome::LimitExceeded), Some(error)) = (run.outcome, &mut run.error) {
        error.hint.take_if(|_| !left.is_empty());
    }
    left
}
