//! `/v1/sessions`.

use glas_core::evidence::{ExecutionEvidence, Outcome};
use glas_core::harness::{Page, RunFilter};
use glas_core::image::Image;
use glas_core::journal::{RequestMasked, RunStarted, bodies};
use glas_core::request::ExecutionRequest;
use glas_core::session::Session;
use glas_core::{Code, Result, text};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::list::{List, Paging};
use super::reply::{Accepted, Json};
use super::route::{ApiCall, Nothing};
use super::runs::Attendance;

const TITLE_BYTES: usize = 72;

pub(super) async fn list(call: ApiCall, paging: Paging) -> Result<Json<List<Session>>> {
    let sessions = call.server.harness.sessions(&call.caller, paging.page()?).await?;
    Ok(paging.cut(sessions, |session| &session.id))
}

pub(super) async fn one(call: ApiCall, _: Nothing) -> Result<Json<Session>> {
    call.server.harness.session(&call.caller, &call.id).await.map(Json)
}

/// The next thing to say in a session.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Message {
    /// What to say.
    text: String,
    /// Whether to stop a run that is going on. Without it, that is a conflict.
    #[serde(default)]
    interrupt: bool,
    /// Pictures, for a model with vision: at most 8.
    #[serde(default)]
    images: Vec<Image>,
    /// The same actor, key and message give the first run again.
    idempotency_key: Option<String>,
}

pub(super) async fn message(
    call: ApiCall,
    query: Attendance,
    message: Message,
) -> Result<Accepted> {
    let request = ExecutionRequest {
        session_id: Some(call.id.clone()),
        title: text::preview(message.text.trim(), TITLE_BYTES),
        description: message.text,
        images: message.images,
        idempotency_key: message.idempotency_key,
        ..ExecutionRequest::default()
    };
    request.validate()?;
    let start = || call.server.harness.start(&call.caller, request.clone(), query.options());
    if message.interrupt && must_stop_first(&call, request.idempotency_key.as_deref()).await? {
        stop(&call).await?;
    }
    let started = match start().await {
        Err(error) if message.interrupt && error.code == Code::CONFLICT => {
            stop(&call).await?;
            start().await
        }
        started => started,
    };
    Accepted::new(&call, started?).await
}

/// A run that has ended may have left an approval, which a new run would take over. A message
/// that is sent again stops nothing, since what it would stop may be its own.
async fn must_stop_first(call: &ApiCall, key: Option<&str>) -> Result<bool> {
    let (harness, caller) = (&call.server.harness, &call.caller);
    let Some(key) = key else { return Ok(true) };
    let session = harness.session(caller, &call.id).await?;
    // Starting tells a repeat from a conflict with a run that goes on. A completed one left nothing.
    let last = harness.evidence(caller, &session.last_run_id).await?;
    if matches!(last.outcome, None | Some(Outcome::Completed)) {
        return Ok(false);
    }
    let (session_id, actor) = (Some(session.id), Some(caller.actor.clone()));
    let own = RunFilter { session_id, actor, parent_run_id: Some(None), ..RunFilter::default() };
    for run in harness.runs(caller, own, Page::default()).await? {
        let records = harness.journal(caller, &run.run_id).await?.records;
        let started = bodies::<RunStarted>(&records)?.into_iter().map(|it| it.request);
        let masked = bodies::<RequestMasked>(&records)?.into_iter().map(|it| it.request);
        if started.chain(masked).any(|request| request.idempotency_key.as_deref() == Some(key)) {
            return Ok(false);
        }
    }
    Ok(true)
}

pub(super) async fn interrupt(
    call: ApiCall,
    _: Nothing,
    _: Nothing,
) -> Result<Json<ExecutionEvidence>> {
    stop(&call).await.map(Json)
}

async fn stop(call: &ApiCall) -> Result<ExecutionEvidence> {
    let session = call.server.harness.session(&call.caller, &call.id).await?;
    call.server.harness.cancel(&call.caller, &session.last_run_id).await
}

/// How a session went on after a restart.
#[derive(Serialize, JsonSchema)]
pub(super) struct Resumed {
    /// The new run; null when there was nothing to go on with.
    resumed_run_id: Option<String>,
}

pub(super) async fn resume(call: ApiCall, _: Nothing, _: Nothing) -> Result<Json<Resumed>> {
    let started = call.server.harness.resume(&call.caller, &call.id).await?;
    Ok(Json(Resumed { resumed_run_id: started.map(|started| started.run_id) }))
}

pub(super) async fn end(call: ApiCall, _: Nothing, _: Nothing) -> Result<Json<Session>> {
    call.server.harness.end_session(&call.caller, &call.id).await.map(Json)
}
