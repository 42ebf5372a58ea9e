//! Routes about the server and the caller, and forwarding to other channels' paths.

use std::sync::Arc;

use axum::Extension;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::Response;
use glas_core::channel::WebRequest;
use glas_core::profile::ProfileSummary;
use glas_core::{Code, Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::list::List;
use super::reply::{Json, MetricsText};
use super::route::{ApiCall, Nothing};
use crate::failure::{self, Failure};
use crate::server::ApiServer;
use crate::token::{Bearer, Grant};

const MAX_FORWARDED_BYTES: usize = 4 << 20;

/// A server that takes runs.
#[derive(Serialize, JsonSchema)]
pub(super) struct Health {
    /// Always `ok`.
    status: &'static str,
}

pub(super) async fn health(server: Arc<ApiServer>) -> Result<Json<Health>> {
    if server.is_stopping() {
        return Err(failure::stopping());
    }
    server.check_store().await?;
    Ok(Json(Health { status: "ok" }))
}

pub(super) async fn metrics(call: ApiCall, _: Nothing) -> Result<MetricsText> {
    if !call.bearer.grant.operator {
        return Err(Error::new(Code::FORBIDDEN, "metrics cover every actor's runs")
            .hint("use a token from `glas-harness token create --operator`"));
    }
    call.server.metrics.text(&call.server).map(MetricsText)
}

pub(super) async fn me(call: ApiCall, _: Nothing) -> Result<Json<Grant>> {
    Ok(Json(call.bearer.grant))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Checking {
    /// Also give a `refusal` for what the server lacks: an agent, a model's file, a secret or a
    /// required proof.
    check: Option<bool>,
}

pub(super) async fn profiles(call: ApiCall, query: Checking) -> Result<Json<List<ProfileSummary>>> {
    let ApiCall { server, caller, .. } = &call;
    let items = if query.check.unwrap_or_default() {
        server.harness.checked_profiles(caller).await?
    } else {
        server.harness.profiles(caller).await?
    };
    Ok(Json(List { items, next: None }))
}

pub(super) async fn forward(
    State(server): State<Arc<ApiServer>>,
    Extension(bearer): Extension<Bearer>,
    request: Request,
) -> Result<Response, Failure> {
    let (head, body) = request.into_parts();
    let mut received = server.bodies.read(body, MAX_FORWARDED_BYTES).await?;
    let headers = head.headers.iter().map(|(name, value)| {
        (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned())
    });
    let request = WebRequest {
        method: head.method.as_str().to_ascii_uppercase(),
        path: head.uri.path().to_owned(),
        headers: headers.collect(),
        body: std::mem::take(&mut received.bytes),
    };
    // The other channel may wait for a person for a long time, so the permit for a large body is
    // released first.
    drop(received);
    let answer = server.context.forward(&bearer.caller(), request).await.ok_or_else(|| {
        Error::new(Code::NOT_FOUND, "there is no such route").hint("/v1/openapi.json lists them")
    })?;
    bearer.recheck(&*server.context).await?;
    let mut response = Response::builder().status(answer.status);
    for (name, value) in answer.headers {
        response = response.header(name, value);
    }
    response.body(Body::from(answer.body)).map_err(|error| {
        Error::new(Code::INTERNAL, format!("a channel's answer is not valid: {error}")).into()
    })
}
