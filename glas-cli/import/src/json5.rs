//! JSON5 files, with OpenClaw's `$include`.

use std::fmt;
use std::path::Path;

use glas_core::{Result, text};
use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use crate::source::{bad, read_text};

const MAX_DEPTH: usize = 64;
const MAX_INCLUDE_DEPTH: usize = 10;
const MAX_FILES: usize = 200;

/// Reads a value that has at most this many further levels. The parser has no limit of its own, and
/// would overflow the stack.
#[derive(Clone, Copy)]
struct DepthLimit(usize);

struct Json5Document(Value);

impl<'de> Deserialize<'de> for Json5Document {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        DepthLimit(MAX_DEPTH).deserialize(deserializer).map(Self)
    }
}

impl<'de> DeserializeSeed<'de> for DepthLimit {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        let inner =
            self.0.checked_sub(1).ok_or_else(|| de::Error::custom("nested over 64 levels deep"))?;
        deserializer.deserialize_any(Self(inner))
    }
}

macro_rules! scalars {
    ($($method:ident: $kind:ty),*) => {
        $(fn $method<E>(self, value: $kind) -> Result<Value, E> { Ok(value.into()) })*
    };
}

impl<'de> Visitor<'de> for DepthLimit {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element_seed(self).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut fields = Map::new();
        while let Some(key) = access.next_key()? {
            fields.insert(key, access.next_value_seed(self)?);
        }
        Ok(fields.into())
    }
}

pub(crate) fn read(file: &Path) -> Result<Value> {
    let parsed = json5::from_str::<Json5Document>(&read_text(file)?).map_err(|error| {
        bad(
            format!("{} is not valid JSON5: {error}", text::path_label(file)),
            "correct it, and import again",
        )
    });
    Ok(parsed?.0)
}

pub(crate) fn read_with_includes(file: &Path) -> Result<Value> {
    include(file, 0, &mut 0)
}

fn include(file: &Path, depth: usize, files: &mut usize) -> Result<Value> {
    *files += 1;
    if depth > MAX_INCLUDE_DEPTH || *files > MAX_FILES {
        let cause =
            format!("`$include` goes past 10 levels or 200 files at {}", text::path_label(file));
        return Err(bad(cause, "see that no file includes itself"));
    }
    expand(read(file)?, &mut |name| include(&file.with_file_name("").join(name), depth + 1, files))
}

fn expand(value: Value, include: &mut impl FnMut(&str) -> Result<Value>) -> Result<Value> {
    let mut fields = match value {
        Value::Array(items) => {
            return items.into_iter().map(|item| expand(item, include)).collect();
        }
        Value::Object(fields) => fields,
        scalar => return Ok(scalar),
    };
    let names = match fields.remove("$include") {
        Some(Value::Array(names)) => names,
        name => Vec::from_iter(name),
    };
    let mut merged = Value::Object(Map::new());
    for name in names {
        let name = name
            .as_str()
            .ok_or_else(|| bad("`$include` is not a path", "give one, or a list of them"))?;
        merge(&mut merged, "", include(name)?);
    }
    for (key, own) in fields {
        merge(&mut merged, "", Map::from_iter([(key, expand(own, include)?)]).into());
    }
    Ok(merged)
}

/// The later value wins, but lists of what is denied, and of agents or the like, add up.
fn merge(earlier: &mut Value, key: &str, later: Value) {
    match (earlier, later) {
        (Value::Object(earlier), Value::Object(later)) => {
            for (key, value) in later {
                merge(earlier.entry(&key).or_insert(Value::Null), &key, value);
            }
        }
        (Value::Array(earlier), Value::Array(later))
            if ["deny", "exclude"].contains(&key) || later.iter().any(Value::is_object) =>
        {
            earlier.extend(later);
        }
        (earlier, later) => *earlier = later,
    }
}
