//! How OpenAI's two APIs write pictures and the arguments of calls.

use glas_core::image::Image;
use serde::Serializer;
use serde_json::Value;

pub(crate) fn as_data_url<S: Serializer>(image: &Image, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("data:{};base64,{}", image.media_type, image.data))
}

/// Writes JSON inside a JSON string.
pub(crate) fn as_string<S: Serializer>(value: &Value, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(value)
}

/// A call's `arguments` as text. Some servers send them already parsed.
pub(crate) fn arguments(call: &Value) -> String {
    match &call["arguments"] {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        parsed => parsed.to_string(),
    }
}
