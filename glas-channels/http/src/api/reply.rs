//! The kinds of successful answer, each of which can describe itself.

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse as _, Response};
use glas_core::Result;
use glas_core::harness::Started;
use schemars::{JsonSchema, SchemaGenerator};
use serde::Serialize;
use serde_json::{Value, json};

use super::route::ApiCall;

pub(super) use axum::Json;

pub(super) trait ApiReply: 'static {
    /// Its entry among an operation's `responses`.
    fn describe(schemas: &mut SchemaGenerator) -> Value;

    fn respond(self) -> Response;
}

pub(super) fn described(status: &str, media_type: &str, schema: impl Into<Value>) -> Value {
    let content = json!({ media_type: { "schema": schema.into() } });
    json!({ status: { "description": "Success", "content": content } })
}

impl<T: Serialize + JsonSchema + 'static> ApiReply for Json<T> {
    fn describe(schemas: &mut SchemaGenerator) -> Value {
        described("200", "application/json", schemas.subschema_for::<T>())
    }

    fn respond(self) -> Response {
        self.into_response()
    }
}

/// A run that has been accepted. Its evidence says what becomes of it, a refusal included.
#[derive(Serialize, JsonSchema)]
pub(super) struct Accepted {
    /// The run.
    run_id: String,
    /// Its session; null when a new one was refused.
    session_id: Option<String>,
}

impl Accepted {
    pub(super) async fn new(call: &ApiCall, started: Started) -> Result<Self> {
        let Started { run_id, events } = started;
        drop(events);
        let session_id = call.server.harness.evidence(&call.caller, &run_id).await?.session_id;
        Ok(Self { run_id, session_id })
    }
}

impl ApiReply for Accepted {
    fn describe(schemas: &mut SchemaGenerator) -> Value {
        described("202", "application/json", schemas.subschema_for::<Self>())
    }

    fn respond(self) -> Response {
        let location = [(header::LOCATION, format!("/v1/runs/{}/evidence", self.run_id))];
        (StatusCode::ACCEPTED, location, Json(self)).into_response()
    }
}

macro_rules! text_reply {
    ($name:ident($content:ty), $media_type:literal) => {
        pub(super) struct $name(pub $content);

        impl ApiReply for $name {
            fn describe(_: &mut SchemaGenerator) -> Value {
                described("200", $media_type, json!({}))
            }

            fn respond(self) -> Response {
                // The second keeps nginx from holding a stream back.
                ([("content-type", $media_type), ("x-accel-buffering", "no")], self.0)
                    .into_response()
            }
        }
    };
}

text_reply!(Patch(Vec<u8>), "text/x-diff");
text_reply!(EventStream(axum::body::Body), "text/event-stream");
text_reply!(MetricsText(String), "application/openmetrics-text; version=1.0.0; charset=utf-8");
