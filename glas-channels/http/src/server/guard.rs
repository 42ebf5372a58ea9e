//! What every request passes before its route, and every answer after it.

use std::sync::Arc;
use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::{HeaderName, HeaderValue, Method, header};
use axum::middleware::Next;
use axum::response::{IntoResponse as _, Response};
use glas_core::{Code, Error};

use super::ApiServer;
use crate::failure::{self, Failure, UNAUTHORIZED};
use crate::token::Bearer;

/// So that no browser keeps an answer, or takes a patch for a page. A route may set its own.
const HEADERS: [(HeaderName, &str); 3] = [
    (header::CACHE_CONTROL, "no-store"),
    (header::CONTENT_SECURITY_POLICY, "default-src 'none'; frame-ancestors 'none'"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
];

/// Turns other sites away, and logs and counts each answer.
pub(super) async fn admit_and_log(
    State(server): State<Arc<ApiServer>>,
    request: Request,
    next: Next,
) -> Response {
    let began = Instant::now();
    // What a client wrote is never logged or made a label: it may be a secret, and has no bound.
    let matched = request.extensions().get::<MatchedPath>().cloned();
    let route = matched.as_ref().map_or("other", MatchedPath::as_str);
    let methods = ["GET", "POST", "DELETE"];
    let method = methods.into_iter().find(|name| request.method() == name).unwrap_or("other");

    let mut response = match server.origin_check.admit(request.headers()) {
        Err(error) => Failure::from(error).into_response(),
        Ok(()) if request.method() == Method::GET => next.run(request).await,
        // On a task of its own, so that a client who hangs up cannot cut an act in half.
        Ok(()) => tokio::spawn(next.run(request)).await.unwrap_or_else(|_| {
            Failure::from(Error::new(Code::INTERNAL, "the request's task died")).into_response()
        }),
    };
    if server.is_stopping() && response.extensions().get() == Some(&Code::BUSY) {
        response = Failure::from(failure::stopping()).into_response();
    }
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }

    let (status, took) = (response.status().as_u16(), began.elapsed());
    let grant = response.extensions().get::<Bearer>().map(|bearer| &bearer.grant);
    tracing::info!(
        method,
        route,
        status,
        code = response.extensions().get().map(Code::as_str),
        actor = grant.map(|grant| tracing::field::display(&grant.actor)),
        token_id = grant.map(|grant| grant.id.as_str()),
        duration_us = u64::try_from(took.as_micros()).ok(),
        "request"
    );
    server.metrics.count_request(method, route, status, took);
    response
}

/// Lets a request on only with a valid token, before any of its body is read.
pub(super) async fn authenticate(
    State(server): State<Arc<ApiServer>>,
    mut request: Request,
    next: Next,
) -> Result<Response, Failure> {
    let given = request.headers_mut().remove(header::AUTHORIZATION);
    let token = given.as_ref().and_then(|value| value.to_str().ok()?.split_once(' '));
    let Some((_, token)) = token.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) else {
        return Err(Error::new(UNAUTHORIZED, "the request has no token")
            .hint("send `Authorization: Bearer TOKEN`; `glas-harness token create` makes one")
            .into());
    };
    let bearer = Bearer::of(&*server.context, token.trim()).await?;
    request.extensions_mut().insert(bearer.clone());
    let mut response = next.run(request).await;
    response.extensions_mut().insert(bearer);
    Ok(response)
}
