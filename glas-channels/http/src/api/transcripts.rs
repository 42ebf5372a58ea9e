//! `/v1/runs/{id}/transcript`.

use glas_core::Result;
use glas_core::transcript::{Transcript, TranscriptOptions};
use schemars::JsonSchema;
use serde::Deserialize;

use super::reply::Json;
use super::route::ApiCall;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Extent {
    /// Only this call, which may be a subagent's, with its fuller output.
    call: Option<String>,
    /// Every run of this run's session.
    session: Option<bool>,
    /// The fuller output of every command too.
    full: Option<bool>,
}

pub(super) async fn one(call: ApiCall, query: Extent) -> Result<Json<Transcript>> {
    let mut options = TranscriptOptions::default();
    options.call_id = query.call;
    options.session = query.session.unwrap_or_default();
    options.full = query.full.unwrap_or_default();
    call.server.harness.transcript(&call.caller, &call.id, &options).await.map(Json)
}
