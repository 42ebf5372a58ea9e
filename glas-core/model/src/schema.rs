//! Rewrites a third party's tool schema into a form that the provider accepts.
//!
//! The result guides the model and may accept more than the original, by which calls are validated.

use serde_json::{Map, Value, json};

use crate::wire::SchemaRules;
use crate::{Protocol, formats};

/// The limit on the result, with every reference written out.
const MAX_BYTES: usize = 128 << 10;
const MAX_DEPTH: usize = 48;
/// Each schema counts for this much besides its keywords, so that empty ones reach the limit too.
const NODE_BYTES: usize = 16;
const TYPES: [&str; 7] = ["object", "array", "string", "number", "integer", "boolean", "null"];

type Schema = Map<String, Value>;

/// The form of `schema` to send over `protocol`, or why there is none.
pub fn adapt_schema(protocol: Protocol, schema: &Value) -> Result<Value, String> {
    let rules = formats::of(protocol).schema_rules();
    let mut adapter = SchemaAdapter { rules, root: schema, open: vec![schema], bytes: 0 };
    let mut top = flatten(adapter.adapt(schema, 0)?)
        .ok_or("its schema does not describe an object of arguments")?;
    top.retain(|keyword, _| {
        ["description", "properties", "required", "additionalProperties"].contains(&&**keyword)
    });
    top.insert("type".into(), "object".into());
    let properties = top.entry("properties").or_insert_with(|| json!({}));
    let is_plain = |name: &String| {
        (1..=64).contains(&name.len())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
    };
    if rules.needs_plain_names
        && properties.as_object().is_some_and(|properties| !properties.keys().all(is_plain))
    {
        return Err(
            "the provider takes only parameters named with up to 64 letters, digits, `_`, `.` and `-`"
                .into(),
        );
    }
    let mut top = Value::Object(top);
    complete(&mut top);
    Ok(top)
}

struct SchemaAdapter<'a> {
    rules: SchemaRules,
    root: &'a Value,
    /// The targets of the references that are being written out.
    open: Vec<&'a Value>,
    bytes: usize,
}

impl<'a> SchemaAdapter<'a> {
    /// `schema` with no reference, `allOf`, `oneOf` or tuple, and only keywords that are widely known.
    fn adapt(&mut self, schema: &'a Value, depth: usize) -> Result<Schema, String> {
        if depth > MAX_DEPTH {
            return Err(format!("its schema is nested more than {MAX_DEPTH} levels deep"));
        }
        self.count_bytes(NODE_BYTES)?;
        let (mut adapted, mut also, mut items) = (Schema::new(), Vec::new(), Vec::new());
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            let kept = match (keyword.as_str(), value) {
                ("$ref", Value::String(reference)) => {
                    also.push(self.follow(reference, depth + 1)?);
                    continue;
                }
                ("allOf", Value::Array(schemas)) => {
                    also.extend(self.adapt_all(schemas, depth + 1)?);
                    continue;
                }
                ("anyOf" | "oneOf", Value::Array(schemas)) => {
                    also.push(any_of(self.adapt_all(schemas, depth + 1)?));
                    continue;
                }
                ("items" | "prefixItems", Value::Array(schemas)) => {
                    items.extend(self.adapt_all(schemas, depth + 1)?);
                    continue;
                }
                ("items", Value::Object(_)) => {
                    items.push(self.adapt(value, depth + 1)?);
                    continue;
                }
                ("additionalProperties", Value::Object(_)) => self.adapt(value, depth + 1)?.into(),
                ("properties", Value::Object(properties)) => {
                    let mut adapted = Schema::new();
                    for (name, schema) in properties {
                        self.count_bytes(name.len())?;
                        adapted.insert(name.clone(), self.adapt(schema, depth + 1)?.into());
                    }
                    adapted.into()
                }
                _ if self.keeps(keyword, value) => {
                    self.count_bytes(keyword.len() + value.to_string().len())?;
                    value.clone()
                }
                _ => continue,
            };
            adapted.insert(keyword.clone(), kept);
        }
        if !items.is_empty() {
            adapted.insert("items".into(), any_of(items).into());
        }
        Ok(also.into_iter().fold(adapted, both))
    }

    fn adapt_all(&mut self, schemas: &'a [Value], depth: usize) -> Result<Vec<Schema>, String> {
        schemas.iter().map(|schema| self.adapt(schema, depth)).collect()
    }

    /// Writes out the target of a reference. Where a schema refers to itself, only its type is kept.
    fn follow(&mut self, reference: &str, depth: usize) -> Result<Schema, String> {
        let pointer = reference.strip_prefix('#').map(|pointer| {
            // A fragment is percent-encoded as a query is, except that these three are literal.
            let query = pointer.replace('+', "%2B").replace('&', "%26").replace('=', "%3D");
            url::form_urlencoded::parse(query.as_bytes()).map(|(text, _)| text).collect::<String>()
        });
        let target = pointer
            .and_then(|pointer| self.root.pointer(&pointer))
            .ok_or("a `$ref` in its schema does not point to a part of that schema")?;
        if self.open.iter().any(|open| std::ptr::eq(*open, target)) {
            let kind = target.get("type").filter(|kind| self.keeps("type", kind));
            return Ok(kind.map(|kind| ("type".to_owned(), kind.clone())).into_iter().collect());
        }
        self.open.push(target);
        let adapted = self.adapt(target, depth);
        self.open.pop();
        adapted
    }

    fn keeps(&self, keyword: &str, value: &Value) -> bool {
        let is_type = |value: &Value| TYPES.iter().any(|name| value == name);
        let is_list_of = |fits: &dyn Fn(&Value) -> bool| {
            value.as_array().is_some_and(|list| !list.is_empty() && list.iter().all(fits))
        };
        match keyword {
            "type" => is_type(value) || is_list_of(&is_type),
            "required" => is_list_of(&Value::is_string),
            "enum" => is_list_of(&|_| true),
            "const" | "default" => true,
            "title" | "description" => value.is_string(),
            "additionalProperties" => value.is_boolean(),
            "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => value.is_number(),
            _ if !self.rules.keeps_constraints => false,
            "pattern" | "format" => value.is_string(),
            "minLength" | "maxLength" | "minItems" | "maxItems" => value.is_u64(),
            _ => false,
        }
    }

    fn count_bytes(&mut self, bytes: usize) -> Result<(), String> {
        self.bytes += bytes;
        if self.bytes > MAX_BYTES {
            return Err(format!("its schema, written out, is larger than {} KiB", MAX_BYTES >> 10));
        }
        Ok(())
    }
}

/// A schema that accepts whatever one of `schemas` does.
fn any_of(mut schemas: Vec<Schema>) -> Schema {
    schemas.dedup();
    if schemas.len() < 2 {
        return schemas.pop().unwrap_or_default();
    }
    Schema::from_iter([("anyOf".to_owned(), schemas.into())])
}

/// A schema for what both accept. Where they differ in a plain keyword, `first` wins.
fn both(mut first: Schema, second: Schema) -> Schema {
    let merges = first.contains_key("properties") && second.contains_key("properties");
    for (keyword, value) in second {
        match (first.get_mut(&keyword), value) {
            (Some(Value::Object(known)), Value::Object(more)) if keyword == "properties" => {
                for (name, schema) in more {
                    let known = known.entry(name).or_insert_with(|| json!({}));
                    *known = both(into_schema(known.take()), into_schema(schema)).into();
                }
            }
            (Some(Value::Array(known)), Value::Array(mut more)) if keyword == "required" => {
                more.retain(|name| !known.contains(name));
                known.extend(more);
            }
            (Some(_), _) => {}
            (None, value) => drop(first.insert(keyword, value)),
        }
    }
    if merges {
        // It referred to the properties of one side, and would now forbid or allow the wrong ones.
        first.remove("additionalProperties");
    }
    first
}

/// One object in place of alternatives, which no provider takes at the top: it has the parameters
/// of each, and requires what all of them do. `None` if `schema` accepts no object.
fn flatten(mut schema: Schema) -> Option<Schema> {
    if schema.contains_key("type") && !has_type(&schema, "object") {
        return None;
    }
    let Some(Value::Array(alternatives)) = schema.remove("anyOf") else { return Some(schema) };
    let mut forms = std::collections::BTreeMap::<String, Vec<Schema>>::new();
    let mut required: Option<Vec<Value>> = None;
    for mut alternative in alternatives.into_iter().map(into_schema).filter_map(flatten) {
        let own =
            alternative.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
        required.get_or_insert_with(|| own.clone()).retain(|name| own.contains(name));
        for (name, form) in alternative.remove("properties").map(into_schema).unwrap_or_default() {
            forms.entry(name).or_default().push(into_schema(form));
        }
    }
    let properties: Schema =
        forms.into_iter().map(|(name, forms)| (name, any_of(forms).into())).collect();
    let mut union = Schema::from_iter([("properties".to_owned(), properties.into())]);
    union.extend(
        Some(required?)
            .filter(|names| !names.is_empty())
            .map(|names| ("required".to_owned(), names.into())),
    );
    Some(both(schema, union))
}

/// Gives every object its `properties` and every array its `items`.
fn complete(schema: &mut Value) {
    let Value::Object(schema) = schema else { return };
    if has_type(schema, "object") && !schema.contains_key("properties") {
        schema.insert("properties".into(), json!({}));
        // Some servers would otherwise let the model write only `{}`.
        schema.entry("additionalProperties").or_insert(true.into());
    }
    if has_type(schema, "array") {
        schema.entry("items").or_insert_with(|| json!({}));
    }
    for (keyword, value) in schema {
        let inner: Vec<_> = match (keyword.as_str(), value) {
            ("properties", Value::Object(properties)) => properties.values_mut().collect(),
            ("anyOf", Value::Array(alternatives)) => alternatives.iter_mut().collect(),
            ("items" | "additionalProperties", value) => vec![value],
            _ => continue,
        };
        for schema in inner {
            complete(schema);
        }
    }
}

fn has_type(schema: &Schema, name: &str) -> bool {
    schema.get("type").is_some_and(|kind| {
        kind == name || kind.as_array().is_some_and(|kinds| kinds.iter().any(|kind| kind == name))
    })
}

fn into_schema(value: Value) -> Schema {
    if let Value::Object(schema) = value { schema } else { Schema::new() }
}
