//! A call's arguments, borrowed. An optional one that is null counts as left out.

use glas_core::Result;
use glas_core::tool::ToolCall;
use serde_json::Value;

use crate::failure;

#[derive(Clone, Copy)]
pub(crate) struct Arguments<'a>(&'a Value);

impl<'a> Arguments<'a> {
    pub(crate) fn of(call: &'a ToolCall) -> Self {
        Self(&call.arguments)
    }

    /// `path`, or the working folder where it is empty or left out.
    pub(crate) fn path(self) -> &'a str {
        self.optional_text("path").unwrap_or(".")
    }

    pub(crate) fn text(self, key: &str) -> Result<&'a str> {
        let text = self.0.get(key).and_then(Value::as_str);
        text.ok_or_else(|| failure(format!("`{key}` must be a string")))
    }

    pub(crate) fn optional_text(self, key: &str) -> Option<&'a str> {
        self.0.get(key)?.as_str().filter(|text| !text.is_empty())
    }

    pub(crate) fn flag(self, key: &str) -> bool {
        self.0.get(key) == Some(&Value::Bool(true))
    }

    /// JSON Schema counts `5.0` as an integer, so this reads any number.
    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "it saturates")]
    pub(crate) fn count(self, key: &str) -> Option<usize> {
        self.0.get(key)?.as_f64().map(|number| number as usize)
    }
}
