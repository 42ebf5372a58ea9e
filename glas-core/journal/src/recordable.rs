//! Turning values into the form that a record can hold and hash.

use std::time::Instant;

use glas_core::{Code, Error, Result};
use serde::Serialize;
use serde_json::{Map, Value};

use crate::Masker;

/// The largest integer that RFC 8785, and so a record's hash, tells from its neighbours.
const LARGEST_EXACT_INTEGER: u64 = (1 << 53) - 1;
/// JSON readers, ours too, refuse what is nested much deeper.
const MAX_DEPTH: usize = 48;

/// A record's fields, with secrets masked.
pub fn as_recordable(body: &impl Serialize, masker: &Masker) -> Result<Map<String, Value>> {
    let mut body = serde_json::to_value(body)?;
    masker.json(&mut body);
    make_exact(&mut body, MAX_DEPTH + 4);
    match body {
        Value::Object(fields) => Ok(fields),
        _ => Err(Error::new(Code::INTERNAL, "a record's body is not an object")),
    }
}

/// Whether a record can hold `value` as it is.
pub fn is_exact(value: &Value) -> bool {
    fn within(value: &Value, depth: usize) -> bool {
        match value {
            Value::Array(items) => depth > 0 && items.iter().all(|item| within(item, depth - 1)),
            Value::Object(fields) => {
                depth > 0 && fields.values().all(|field| within(field, depth - 1))
            }
            Value::Number(number) if !number.is_f64() => number
                .as_i64()
                .is_some_and(|integer| integer.unsigned_abs() <= LARGEST_EXACT_INTEGER),
            _ => true,
        }
    }
    within(value, MAX_DEPTH)
}

/// Turns what a record cannot hold into its JSON text.
fn make_exact(value: &mut Value, depth: usize) {
    match value {
        Value::Array(items) if depth > 0 => {
            for item in items {
                make_exact(item, depth - 1);
            }
        }
        Value::Object(fields) if depth > 0 => {
            fields.values_mut().for_each(|field| make_exact(field, depth - 1));
        }
        Value::Array(_) | Value::Object(_) => *value = value.to_string().into(),
        _ if !is_exact(value) => *value = value.to_string().into(),
        _ => {}
    }
}

/// The time since `began`, as records give a duration.
pub fn milliseconds(began: Instant) -> f64 {
    (began.elapsed().as_secs_f64() * 1e6).round() / 1e3
}
