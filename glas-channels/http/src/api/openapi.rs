//! The `OpenAPI` document.

use axum::http::Method;
use glas_core::Result;
use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use super::reply::Json;
use super::route::{ApiCall, ApiRoute, Nothing};
use crate::failure::Failure;

const SCHEMAS: &str = "/components/schemas";

pub(super) async fn serve(_: ApiCall, _: Nothing) -> Result<Json<Value>> {
    let settings = SchemaSettings::draft2020_12().with(|it| it.definitions_path = SCHEMAS.into());
    let mut schemas = settings.into_generator();
    let mut paths = Map::<String, Value>::new();
    for route in super::routes() {
        let method = if route.method == Method::POST { "post" } else { "get" };
        if let Value::Object(path) = paths.entry(route.path).or_insert(json!({})) {
            path.insert(method.into(), operation(&route, &mut schemas).into());
        }
    }
    Ok(Json(json!({
        "openapi": "3.1.0",
        "info": { "title": "glas-harness", "version": env!("CARGO_PKG_VERSION") },
        "security": [{ "token": [] }],
        "paths": paths,
        "components": {
            "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } },
            "schemas": schemas.take_definitions(true),
        },
    })))
}

fn operation(route: &ApiRoute, schemas: &mut SchemaGenerator) -> Map<String, Value> {
    let content = |schema: Value| json!({ "application/json": { "schema": schema } });
    let mut responses = (route.responses)(schemas);
    if let Value::Object(responses) = &mut responses {
        let content = content(schemas.subschema_for::<Failure>().into());
        let failure = json!({ "description": "A failure, with a stable code", "content": content });
        responses.insert("default".into(), failure);
    }
    let mut operation = Map::from_iter([
        ("operationId".into(), route.name.into()),
        ("summary".into(), route.summary.into()),
        ("parameters".into(), parameters(route, schemas).into()),
        ("responses".into(), responses),
    ]);
    if route.is_open {
        operation.insert("security".into(), json!([]));
    }
    if let Some(body) = route.body.map(|describe| describe(schemas)) {
        let name = body.get("$ref").and_then(Value::as_str).and_then(|to| to.rsplit('/').next());
        let has = |key| name.and_then(|name| schemas.definitions().get(name)?.get(key)).is_some();
        if has("properties") {
            let body = json!({ "required": has("required"), "content": content(body.clone()) });
            operation.insert("requestBody".into(), body);
        }
    }
    operation
}

fn parameters(route: &ApiRoute, schemas: &mut SchemaGenerator) -> Vec<Value> {
    let mut parameters = Vec::new();
    if route.path.contains("{id}") {
        let schema = json!({ "type": "string", "minLength": 1 });
        parameters.push(json!({ "name": "id", "in": "path", "required": true, "schema": schema }));
    }
    let query = (route.query)(schemas);
    for (name, schema) in query.get("properties").and_then(Value::as_object).into_iter().flatten() {
        parameters.push(json!({
            "name": name,
            "in": "query",
            "description": schema.get("description"),
            "schema": without_null(schema.clone()),
        }));
    }
    parameters
}

/// A query has no null: a parameter is given, or left out.
fn without_null(mut schema: Value) -> Value {
    let nulls =
        [("type", json!("null")), ("enum", Value::Null), ("anyOf", json!({ "type": "null" }))];
    for (key, null) in nulls {
        if let Some(Value::Array(choices)) = schema.get_mut(key) {
            choices.retain(|choice| *choice != null);
        }
    }
    schema
}
