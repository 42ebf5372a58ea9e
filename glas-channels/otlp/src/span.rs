//! A span in OTLP's JSON encoding.

use glas_core::Timestamp;
use glas_core::digest::Digest;
use glas_core::text::{HeadTail, head};
use serde::Serialize;
use serde_json::{Value, json};

pub(crate) const INTERNAL: u8 = 1;
pub(crate) const CLIENT: u8 = 3;
const STATUS_ERROR: u8 = 2;
const MAX_NAME_BYTES: usize = 256;
const MAX_CONTENT_BYTES: usize = 8 << 10;

pub(crate) struct OtlpSpan {
    pub(crate) id: String,
    pub(crate) parent: Option<String>,
    pub(crate) start: Timestamp,
    pub(crate) end: Option<Timestamp>,
    name: String,
    kind: u8,
    attributes: Vec<Value>,
    events: Vec<Value>,
    status: Value,
}

impl OtlpSpan {
    /// The conventions name a span by its `operation` and what that acts on.
    pub(crate) fn new(id: String, kind: u8, operation: &str, on: &str, start: Timestamp) -> Self {
        Self {
            id,
            parent: None,
            start,
            end: None,
            name: format!("{operation} {}", head(on, MAX_NAME_BYTES)).trim_end().to_owned(),
            kind,
            attributes: attribute("gen_ai.operation.name", operation).into_iter().collect(),
            events: Vec::new(),
            status: json!({}),
        }
    }

    /// Adds an attribute, unless `value` is null.
    pub(crate) fn set(&mut self, key: &str, value: impl Serialize) -> &mut Self {
        self.attributes.extend(attribute(key, value));
        self
    }

    /// Adds JSON as text, which every backend can store.
    pub(crate) fn set_json(&mut self, key: &str, value: &Value) {
        self.attributes.push(json!({ "key": key, "value": { "stringValue": value.to_string() } }));
    }

    pub(crate) fn set_arguments(&mut self, arguments: &Value) {
        let whole = arguments.to_string();
        let fitting = if whole.len() > MAX_CONTENT_BYTES { &cut(&whole).into() } else { arguments };
        self.set_json("gen_ai.tool.call.arguments", fitting);
    }

    pub(crate) fn set_input(&mut self, text: &str) {
        self.set_json("gen_ai.input.messages", &json!([{ "role": "user", "parts": parts(text) }]));
    }

    pub(crate) fn set_output(&mut self, text: &str, finish_reason: &str) {
        let message =
            json!({ "role": "assistant", "parts": parts(text), "finish_reason": finish_reason });
        self.set_json("gen_ai.output.messages", &json!([message]));
    }

    pub(crate) fn event(&mut self, name: &str, time: Timestamp, fields: &[(&str, Value)]) {
        let attributes: Vec<_> =
            fields.iter().filter_map(|(key, value)| attribute(key, value)).collect();
        let event = json!({ "name": name, "timeUnixNano": nanos(time), "attributes": attributes });
        self.events.push(event);
    }

    pub(crate) fn fail(&mut self, kind: &str, message: Option<&str>) {
        self.status = json!({ "code": STATUS_ERROR, "message": cut(message.unwrap_or(kind)) });
        self.set("error.type", kind);
    }

    /// A span that is still open at `last` ends there.
    pub(crate) fn encode(self, trace_id: &str, last: Timestamp) -> Value {
        let end = self.end.map_or(last, |end| end.min(last)).max(self.start);
        json!({
            "traceId": trace_id,
            "spanId": self.id,
            "parentSpanId": self.parent.unwrap_or_default(),
            "name": self.name,
            "kind": self.kind,
            "startTimeUnixNano": nanos(self.start),
            "endTimeUnixNano": nanos(end),
            "attributes": self.attributes,
            "events": self.events,
            "status": self.status,
        })
    }
}

/// The id of the trace whose topmost run is `run_id`.
pub(crate) fn trace_id(run_id: &str) -> String {
    head(Digest::of(run_id).hex(), 32).to_owned()
}

/// The id of the span of a run's `part`: `run`, or `call` or `turn` and which one.
pub(crate) fn span_id(run_id: &str, part: &str) -> String {
    head(Digest::of(format!("{run_id} {part}")).hex(), 16).to_owned()
}

pub(crate) fn attribute(key: &str, value: impl Serialize) -> Option<Value> {
    Some(json!({ "key": key, "value": any_value(&serde_json::to_value(value).ok()?)? }))
}

fn any_value(value: &Value) -> Option<Value> {
    Some(match value {
        Value::Null | Value::Object(_) => return None,
        Value::Bool(flag) => json!({ "boolValue": flag }),
        Value::Number(number) => match number.as_i64() {
            Some(integer) => json!({ "intValue": integer.to_string() }),
            None => json!({ "doubleValue": number }),
        },
        Value::String(text) => json!({ "stringValue": head(text, MAX_NAME_BYTES) }),
        Value::Array(items) if items.is_empty() => return None,
        Value::Array(items) => {
            let values: Vec<_> = items.iter().filter_map(any_value).collect();
            json!({ "arrayValue": { "values": values } })
        }
    })
}

fn parts(text: &str) -> Value {
    json!([{ "type": "text", "content": cut(text) }])
}

fn cut(text: &str) -> String {
    HeadTail::cut(text, MAX_CONTENT_BYTES)
}

fn nanos(time: Timestamp) -> String {
    time.as_nanosecond().to_string()
}
