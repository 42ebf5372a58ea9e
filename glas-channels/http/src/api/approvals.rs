//! `/v1/approvals`.

use glas_core::approval::{Answer, Approval, Choice};
use glas_core::{Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::list::{List, Paging};
use super::reply::Json;
use super::route::{ApiCall, Nothing};

pub(super) async fn list(call: ApiCall, paging: Paging) -> Result<Json<List<Approval>>> {
    let (harness, after) = (&call.server.harness, paging.page()?.after);
    let place = |approval: &Approval| (approval.requested_at, approval.id.clone());
    let mut pending = harness.approvals(&call.caller).await?;
    pending.sort_by_cached_key(place);
    if let Some(after) = after {
        // The approval that ended the page before may have been answered since, so it is looked up
        // by id.
        let after = place(&harness.approval(&call.caller, &after).await?);
        pending.retain(|approval| place(approval) > after);
    }
    Ok(paging.cut(pending, |approval| &approval.id))
}

pub(super) async fn one(call: ApiCall, _: Nothing) -> Result<Json<Approval>> {
    call.server.harness.approval(&call.caller, &call.id).await.map(Json)
}

/// A person's answer.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Verdict {
    /// What they say.
    choice: Choice,
    /// What they add, or their answer to the agent's question. The model is told it.
    comment: Option<String>,
}

/// An approval that has just been answered.
#[derive(Serialize, JsonSchema)]
pub(super) struct Settled {
    #[serde(flatten)]
    approval: Approval,
    /// The run that goes on with the session, when the one that asked has ended meanwhile.
    resumed_run_id: Option<String>,
    /// Why no such run could start yet. The answer stands, and the server tries again.
    resume_error: Option<Error>,
}

pub(super) async fn answer(call: ApiCall, _: Nothing, verdict: Verdict) -> Result<Json<Settled>> {
    let (harness, Verdict { choice, comment }) = (&call.server.harness, verdict);
    let approval = harness.decide(&call.caller, &call.id, Answer { choice, comment }).await?;
    let (resumed_run_id, resume_error) =
        match harness.resume(&call.caller, &approval.session_id).await {
            Ok(started) => (started.map(|started| started.run_id), None),
            Err(error) => (None, Some(error)),
        };
    Ok(Json(Settled { approval, resumed_run_id, resume_error }))
}
