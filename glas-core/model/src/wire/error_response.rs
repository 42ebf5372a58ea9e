//! An error for an outside agent, before a wire format writes it.

use serde_json::{Map, Value};

pub(crate) struct ErrorResponse {
    status: u16,
    cause: String,
    provider_fields: Map<String, Value>,
}

impl ErrorResponse {
    pub(crate) fn new(status: u16, cause: impl Into<String>) -> Self {
        Self { status, cause: cause.into(), provider_fields: Map::new() }
    }

    /// Adds fields of the provider's own error, which must hold no secret.
    pub(crate) fn with_provider_fields(self, provider_fields: Map<String, Value>) -> Self {
        Self { provider_fields, ..self }
    }

    /// The HTTP status.
    pub(crate) fn status(&self) -> u16 {
        self.status
    }

    pub(crate) fn cause(&self) -> &str {
        &self.cause
    }

    /// The cause, marked as the relay's so that a user does not take it for the provider's.
    pub(crate) fn message(&self) -> String {
        format!("glas relay: {}", self.cause)
    }

    /// What the provider said. Agents tell an overflow from an overload by those words, so they
    /// take the place of the relay's.
    pub(crate) fn provider_fields(&self) -> &Map<String, Value> {
        &self.provider_fields
    }
}

impl From<serde_json::Error> for ErrorResponse {
    fn from(error: serde_json::Error) -> Self {
        Self::new(400, format!("the request is malformed: {error}"))
    }
}
