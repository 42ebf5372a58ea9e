//! One route. Its handler's types say how a request is read, and what the document shows.

use std::pin::Pin;
use std::sync::Arc;

use axum::extract::{FromRequestParts as _, Path, Query, Request, State};
use axum::http::{HeaderMap, Method};
use axum::response::Response;
use axum::routing::{MethodFilter, MethodRouter, on};
use glas_core::actor::Caller;
use glas_core::{Code, Error, Result};
use schemars::{JsonSchema, SchemaGenerator};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::reply::ApiReply;
use crate::failure::{Failure, UNAUTHORIZED};
use crate::server::ApiServer;
use crate::token::Bearer;

const MAX_BODY_BYTES: usize = 64 << 10;

/// A request from someone with a valid token.
pub(super) struct ApiCall {
    pub server: Arc<ApiServer>,
    pub bearer: Bearer,
    pub caller: Caller,
    /// The path's `{id}`, if it has one.
    pub id: String,
    pub headers: HeaderMap,
}

/// The query or body of a route that takes none.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub(super) struct Nothing {}

type Answering = Pin<Box<dyn Future<Output = Result<Response>> + Send>>;
type Describe = fn(&mut SchemaGenerator) -> Value;

pub(super) struct ApiRoute {
    pub method: Method,
    pub path: &'static str,
    pub name: &'static str,
    pub summary: &'static str,
    pub is_open: bool,
    pub query: Describe,
    pub body: Option<Describe>,
    pub responses: Describe,
    max_body_bytes: usize,
    answer: Arc<dyn Fn(Arc<ApiServer>, Request, usize) -> Answering + Send + Sync>,
}

/// A `GET` that needs no token.
pub(super) fn open<R: ApiReply, F: Future<Output = Result<R>> + Send + 'static>(
    path: &'static str,
    name: &'static str,
    summary: &'static str,
    handler: fn(Arc<ApiServer>) -> F,
) -> ApiRoute {
    let route = ApiRoute::new::<Nothing, R>(path, name, summary, move |server, _, _| {
        Box::pin(async move { handler(server).await.map(R::respond) })
    });
    ApiRoute { is_open: true, ..route }
}

pub(super) fn get<Q: RouteInput, R: ApiReply, F: Future<Output = Result<R>> + Send + 'static>(
    path: &'static str,
    name: &'static str,
    summary: &'static str,
    handler: fn(ApiCall, Q) -> F,
) -> ApiRoute {
    ApiRoute::new::<Q, R>(path, name, summary, move |server, request, _| {
        Box::pin(async move {
            let (call, query, _) = read_head(server, request).await?;
            handler(call, query).await.map(R::respond)
        })
    })
}

pub(super) fn post<
    Q: RouteInput,
    B: RouteInput,
    R: ApiReply,
    F: Future<Output = Result<R>> + Send + 'static,
>(
    path: &'static str,
    name: &'static str,
    summary: &'static str,
    handler: fn(ApiCall, Q, B) -> F,
) -> ApiRoute {
    let route = ApiRoute::new::<Q, R>(path, name, summary, move |server, request, limit| {
        Box::pin(async move {
            let (call, query, body) = read_head(server.clone(), request).await?;
            let received = server.bodies.read(body, limit).await?;
            handler(call, query, received.parse()?).await.map(R::respond)
        })
    });
    let body: Describe = |schemas| schemas.subschema_for::<B>().into();
    ApiRoute { method: Method::POST, body: Some(body), ..route }
}

impl ApiRoute {
    fn new<Q: RouteInput, R: ApiReply>(
        path: &'static str,
        name: &'static str,
        summary: &'static str,
        answer: impl Fn(Arc<ApiServer>, Request, usize) -> Answering + Send + Sync + 'static,
    ) -> Self {
        Self {
            method: Method::GET,
            path,
            name,
            summary,
            is_open: false,
            query: |schemas| Q::json_schema(schemas).into(),
            body: None,
            responses: R::describe,
            max_body_bytes: MAX_BODY_BYTES,
            answer: Arc::new(answer),
        }
    }

    pub(super) fn taking(self, max_body_bytes: usize) -> Self {
        Self { max_body_bytes, ..self }
    }

    pub(super) fn into_handler(self) -> MethodRouter<Arc<ApiServer>> {
        let Self { method, answer, max_body_bytes, .. } = self;
        let method = if method == Method::POST { MethodFilter::POST } else { MethodFilter::GET };
        on(method, async move |State(server), request: Request| {
            answer(server, request, max_body_bytes).await.map_err(Failure::from)
        })
    }
}

pub(super) trait RouteInput: DeserializeOwned + JsonSchema + Send + 'static {}
impl<T: DeserializeOwned + JsonSchema + Send + 'static> RouteInput for T {}

async fn read_head<Q: RouteInput>(
    server: Arc<ApiServer>,
    request: Request,
) -> Result<(ApiCall, Q, axum::body::Body)> {
    let (mut head, body) = request.into_parts();
    let bearer: Bearer = head
        .extensions
        .remove()
        .ok_or_else(|| Error::new(UNAUTHORIZED, "the request has no token"))?;
    let id = Option::<Path<String>>::from_request_parts(&mut head, &()).await.map_err(|_| {
        Error::new(Code::BAD_REQUEST, "the id in the path is not in UTF-8").hint("copy it again")
    })?;
    let Query(query) = Query::try_from_uri(&head.uri).map_err(|rejection| {
        let cause = std::error::Error::source(&rejection).map(ToString::to_string);
        let cause = format!("the query is not valid: {}", cause.unwrap_or_default());
        Error::new(Code::BAD_REQUEST, cause).hint("/v1/openapi.json lists each route's parameters")
    })?;
    let id = id.map(|id| id.0).unwrap_or_default();
    Ok((
        ApiCall { server, caller: bearer.caller(), bearer, id, headers: head.headers },
        query,
        body,
    ))
}
