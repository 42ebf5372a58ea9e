//! Which of a profile's tools are worth proposing.

use glas_catalog::Catalog;
use glas_core::Result;
use glas_core::actor::Caller;
use glas_core::tool::{ToolCall, ToolSpec};
use glas_enforce::{Judge, PathResolver, can_be_proposed};
use glas_workspace::Tree;
use serde_json::{Value, json};

use crate::access;

/// It passes for a path, a command and a URL alike. It is only planned with, never used.
const ANY_TEXT: &str = "https://example.invalid/";

/// Only a call has effects, so a tool is left out when the terms refuse a sample call of it.
pub(crate) async fn proposable_tools(
    catalog: &Catalog,
    caller: &Caller,
    profile_ref: &str,
) -> Result<Vec<ToolSpec>> {
    let resolved = catalog.resolve(profile_ref);
    let reference = match &resolved {
        Ok(resolved) => &resolved.reference,
        Err(refusal) => refusal.reference.as_deref().unwrap_or(profile_ref),
    };
    access::check_profile(caller, reference)?;
    let toolset = resolved.map_err(|refusal| refusal.error)?.toolset;
    let (judge, empty) = (Judge::of(&toolset, caller.actor.clone()), tempfile::tempdir()?);
    let (tree, mut specs) = (Tree::at(empty.path())?, Vec::new());
    for tool in &toolset.tools {
        let (name, arguments) = (tool.spec.name.clone(), sample(&tool.spec.parameters));
        let call = ToolCall { id: String::new(), name, arguments };
        if can_be_proposed(&judge.judge(&call, PathResolver::Folder(&tree)).await) {
            specs.push(tool.spec.clone());
        }
    }
    Ok(specs)
}

/// The least value that is likely to fit `schema`. A call that does not fit has no effects to refuse.
fn sample(schema: &Value) -> Value {
    let offered = ["/const", "/enum/0", "/default", "/examples/0", "/minimum"];
    if let Some(value) = offered.into_iter().find_map(|at| schema.pointer(at)) {
        return value.clone();
    }
    let below = |schema: Option<&Value>| schema.map_or_else(|| ANY_TEXT.into(), sample);
    match schema.pointer("/type/0").or_else(|| schema.get("type")).and_then(Value::as_str) {
        Some("object") => {
            let required = schema.get("required").and_then(Value::as_array).into_iter().flatten();
            let field = |name| schema.get("properties").and_then(|fields| fields.get(name));
            required.filter_map(Value::as_str).map(|name| (name, below(field(name)))).collect()
        }
        Some("array") => json!([below(schema.get("items"))]),
        Some("integer" | "number") => 1.into(),
        Some("boolean") => false.into(),
        _ => ANY_TEXT.into(),
    }
}
