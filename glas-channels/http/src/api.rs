//! The table of routes, from which both the router and the `OpenAPI` document are made.

mod approvals;
mod changes;
mod events;
mod list;
mod openapi;
mod reply;
mod route;
mod runs;
mod service;
mod sessions;
mod transcripts;
mod usage;

use std::sync::Arc;

use axum::Router;
use glas_core::Error;
use glas_core::request::MAX_REQUEST_BYTES;

use self::route::{ApiRoute, get, post};
use crate::failure::{Failure, METHOD_NOT_ALLOWED};
use crate::server::ApiServer;

#[rustfmt::skip]
fn routes() -> Vec<ApiRoute> {
    vec![
        route::open("/health", "getHealth", "Whether the server takes runs", service::health),
        get("/metrics", "getMetrics", "Prometheus metrics, for an operator", service::metrics),
        get("/v1/openapi.json", "getOpenApi", "This document", openapi::serve),
        get("/v1/me", "getMe", "What the token gives", service::me),
        get("/v1/profiles", "listProfiles", "The profiles that the token may name", service::profiles),

        post("/v1/runs", "startRun", "Start a run", runs::start).taking(MAX_REQUEST_BYTES),
        get("/v1/runs", "listRuns", "Runs, newest first", runs::list),
        get("/v1/runs/{id}/evidence", "getEvidence", "A run's evidence, with no `outcome` until it ends", runs::evidence),
        get("/v1/runs/{id}/events", "followRun", "A run's server-sent events, resumed by `Last-Event-ID`", events::follow),
        get("/v1/runs/{id}/journal", "getJournal", "A run's records, after checking their chains", runs::journal),
        get("/v1/runs/{id}/transcript", "getTranscript", "A run's task, the agent's text, and each call with its result and diff", transcripts::one),
        get("/v1/runs/{id}/diff", "getDiff", "All that an apply with the same choices would write, or wrote", changes::diff),
        get("/v1/runs/{id}/patch", "getPatch", "What a finished run itself changed, as its evidence seals it", changes::patch),
        get("/v1/runs/{id}/bundle", "getBundle", "A finished run's signed bundle", runs::bundle),
        post("/v1/runs/{id}/cancel", "cancelRun", "Stop this run; its session goes on", runs::cancel),
        post("/v1/runs/{id}/apply", "applyRun", "Merge a run's changes into the source, or make a branch", changes::apply),
        post("/v1/runs/{id}/undo", "undoRun", "Take an apply back, or reverse one call", changes::undo),

        get("/v1/usage", "getUsage", "Tokens and cost, added up by actor, repo, profile, model or day", usage::report),

        get("/v1/sessions", "listSessions", "Sessions, newest first", sessions::list),
        get("/v1/sessions/{id}", "getSession", "One session", sessions::one),
        post("/v1/sessions/{id}/messages", "sendMessage", "Start the session's next run", sessions::message).taking(MAX_REQUEST_BYTES),
        post("/v1/sessions/{id}/interrupt", "interruptSession", "Stop whichever run the session is in; the session goes on", sessions::interrupt),
        post("/v1/sessions/{id}/resume", "resumeSession", "Go on after approvals that outlived a restart", sessions::resume),
        post("/v1/sessions/{id}/end", "endSession", "End a session; its journals and patches stay", sessions::end),

        get("/v1/approvals", "listApprovals", "Pending approvals, oldest first", approvals::list),
        get("/v1/approvals/{id}", "getApproval", "One approval, pending or settled", approvals::one),
        post("/v1/approvals/{id}/answer", "answerApproval", "Answer an approval, as a person", approvals::answer),
    ]
}

/// The routes that need no token, and all others, which expect its check in front of them.
pub(crate) fn routers(server: &Arc<ApiServer>) -> (Router, Router) {
    let (mut open, mut guarded) = (Router::new(), Router::new());
    for route in routes() {
        let router = if route.is_open { &mut open } else { &mut guarded };
        *router = std::mem::take(router).route(route.path, route.into_handler());
    }
    let finish = |router: Router<Arc<ApiServer>>| {
        router.method_not_allowed_fallback(wrong_method).with_state(server.clone())
    };
    (finish(open), finish(guarded.fallback(service::forward)))
}

fn wrong_method() -> impl Future<Output = Failure> {
    let error = Error::new(METHOD_NOT_ALLOWED, "this path does not take that method")
        .hint("the `Allow` header names those that it takes");
    std::future::ready(error.into())
}
