//! A run's changes: reviewing them, applying them and taking that back.

use std::borrow::Cow;
use std::path::PathBuf;

use glas_core::Result;
use glas_core::digest::Digest;
use glas_core::harness::{Applied, Undone};
use glas_core::review::{ApplyOptions, OnConflict, ReviewJson};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value, json};

use super::reply::{Json, Patch};
use super::route::{ApiCall, Nothing};

/// Which of a session's work to bring out, and how.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Apply {
    /// Only the changes at or below these paths, from the top of the repo.
    #[serde(default)]
    paths: Vec<PathBuf>,
    /// Files or folders that were left behind, and are to be taken too.
    #[serde(default)]
    include: Vec<PathBuf>,
    /// What becomes of a file that both sides changed in the same place.
    #[serde(default)]
    conflicts: OnConflict,
    /// A new branch to make, in place of changing the source's files. A review ignores the name.
    branch: Option<String>,
    /// Whether the branch may hold what the user had not committed.
    #[serde(default)]
    with_uncommitted: bool,
    /// One of the agent's other branches or stashes, in place of its working files.
    from: Option<String>,
    /// The `digest` of a review with the same choices. If the apply would write anything else, it fails.
    reviewed: Option<Digest>,
}

impl From<Apply> for ApplyOptions {
    fn from(asked: Apply) -> Self {
        let mut options = Self::default();
        options.paths = asked.paths;
        options.include = asked.include;
        options.conflicts = asked.conflicts;
        options.branch = asked.branch;
        options.with_uncommitted = asked.with_uncommitted;
        options.from = asked.from;
        options.reviewed = asked.reviewed;
        options
    }
}

/// An apply's choices in a query, which repeats a list's name for each item.
pub(super) struct ApplyQuery(Apply);

const ONLY_FOR_AN_APPLY: &str = "reviewed";

impl<'de> Deserialize<'de> for ApplyQuery {
    fn deserialize<D: Deserializer<'de>>(query: D) -> Result<Self, D::Error> {
        let mut fields = Map::from_iter(["paths", "include"].map(|list| (list.into(), json!([]))));
        for (name, text) in Vec::<(String, String)>::deserialize(query)? {
            match (fields.get_mut(&name), text.parse::<bool>()) {
                _ if name == ONLY_FOR_AN_APPLY => {
                    return Err(D::Error::custom(format!("only an apply takes `{name}`")));
                }
                (Some(Value::Array(items)), _) => items.push(text.into()),
                (Some(_), _) => return Err(D::Error::custom(format!("`{name}` is given twice"))),
                (None, Ok(flag)) if name == "with_uncommitted" => {
                    fields.insert(name, flag.into());
                }
                (None, _) => {
                    fields.insert(name, text.into());
                }
            }
        }
        serde_path_to_error::deserialize(Value::Object(fields)).map(Self).map_err(D::Error::custom)
    }
}

impl JsonSchema for ApplyQuery {
    fn schema_name() -> Cow<'static, str> {
        "Choices".into()
    }

    fn json_schema(schemas: &mut SchemaGenerator) -> Schema {
        let mut schema = Apply::json_schema(schemas);
        if let Some(Value::Object(fields)) = schema.get_mut("properties") {
            fields.remove(ONLY_FOR_AN_APPLY);
        }
        schema
    }
}

pub(super) async fn diff(call: ApiCall, ApplyQuery(asked): ApplyQuery) -> Result<Json<ReviewJson>> {
    let review = call.server.harness.review(&call.caller, &call.id, &asked.into()).await?;
    Ok(Json(review.into()))
}

pub(super) async fn patch(call: ApiCall, _: Nothing) -> Result<Patch> {
    call.server.harness.patch(&call.caller, &call.id).await.map(Patch)
}

pub(super) async fn apply(call: ApiCall, _: Nothing, body: Apply) -> Result<Json<Applied>> {
    uninterrupted(
        async move { call.server.harness.apply(&call.caller, &call.id, body.into()).await },
    )
    .await
}

/// What to take back.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Undo {
    /// A call to reverse, in place of the apply.
    call_id: Option<String>,
}

pub(super) async fn undo(call: ApiCall, _: Nothing, body: Undo) -> Result<Json<Undone>> {
    uninterrupted(async move {
        call.server.harness.undo(&call.caller, &call.id, body.call_id.as_deref()).await
    })
    .await
}

/// A client that hangs up drops its handler, which must not cut a write to the checkout.
async fn uninterrupted<T: Send + 'static>(
    act: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<Json<T>> {
    tokio::spawn(act).await.map_err(std::io::Error::from)?.map(Json)
}

#[cfg(test)]
mod tests {
    use axum::extract::Query;

    use super::*;

    fn read(query: &str) -> Result<ApplyOptions, String> {
        let parsed = Query::<ApplyQuery>::try_from_uri(&format!("/?{query}").parse().unwrap());
        parsed.map(|Query(ApplyQuery(asked))| asked.into()).map_err(|error| error.to_string())
    }

    #[test]
    fn a_query_has_the_choices_of_an_apply() {
        let query = "paths=a%2Cb&include=d&paths=c&conflicts=markers&branch&from=true";
        let body = json!({
            "paths": ["a,b", "c"], "include": ["d"], "conflicts": "markers", "branch": "",
            "from": "true", "with_uncommitted": true,
        });
        let wanted = serde_json::from_value::<Apply>(body).unwrap().into();
        assert_eq!(read(&format!("{query}&with_uncommitted=true")), Ok(wanted));
        assert_eq!(read(""), Ok(ApplyOptions::default()));
    }

    #[test]
    fn a_wrong_parameter_is_named() {
        for query in ["path=a", "from=a&from=b", "with_uncommitted=1", "conflicts=", "reviewed=a"] {
            let name = query.split('=').next().unwrap();
            assert!(read(query).unwrap_err().contains(name), "{query}");
        }
    }
}
