//! Reads and builds JSON values leniently, as servers differ in what they leave out.

use serde_json::{Map, Value};

/// A string field; servers write "nothing" as an empty string, as null or by leaving it out.
pub(crate) fn string<'a>(object: &'a Value, name: &str) -> &'a str {
    object[name].as_str().unwrap_or_default()
}

pub(crate) fn list<'a>(object: &'a Value, name: &str) -> &'a [Value] {
    object[name].as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn count(object: &Value, pointer: &str) -> Option<u64> {
    object.pointer(pointer)?.as_u64()
}

/// A field, unless it is null.
pub(crate) fn present<'a>(object: &'a Value, name: &str) -> Option<&'a Value> {
    object.get(name).filter(|value| !value.is_null())
}

/// Adds `more` to a string field.
pub(crate) fn append(object: &mut Value, name: &str, more: &str) {
    match object.as_object_mut().map(|fields| fields.entry(name).or_insert(Value::Null)) {
        Some(Value::String(text)) => text.push_str(more),
        Some(other) => *other = more.into(),
        None => {}
    }
}

/// A copy of `object` with only the fields in `names`.
pub(crate) fn pick(object: &Value, names: &[&str]) -> Value {
    names.iter().filter_map(|name| Some((*name, object.get(name)?.clone()))).collect()
}

/// `object` with the fields of `more` set. A value that is no object counts as an empty one.
pub(crate) fn merge(object: Value, more: Value) -> Value {
    let mut fields = if let Value::Object(fields) = object { fields } else { Map::new() };
    if let Value::Object(more) = more {
        fields.extend(more);
    }
    fields.into()
}
