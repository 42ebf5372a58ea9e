//! Tools that are offered in a list called `tools`, and forced by `tool_choice`.

use std::borrow::Cow;

use glas_core::tool::ToolSpec;
use serde_json::{Result, Value};

use crate::wire::{FieldEdit, RawObject, RequestTool, ToolRunner, ToolsEdit};

/// The tools of `holder`. `runner` gets each one's type without its version, as `web_search` for
/// `web_search_20250305`, and the tool itself.
pub(crate) fn offered<'a>(
    holder: &RawObject<'a>,
    runner: impl Fn(&str, &RawObject<'a>) -> Result<ToolRunner>,
) -> Result<Vec<RequestTool<'a>>> {
    let tools = holder.list("tools")?.into_iter().map(|json| {
        let tool = RawObject::parse(json)?;
        let kind = tool.text("type");
        let unversioned = kind.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_');
        Ok(RequestTool { json, name: name(&tool)?, runner: runner(unversioned, &tool)? })
    });
    tools.collect()
}

pub(crate) fn forced<'a>(request: &RawObject<'a>) -> Result<Option<Cow<'a, str>>> {
    let Some(choice) = request.get("tool_choice").filter(|choice| choice.starts_with('{')) else {
        return Ok(None);
    };
    let name = name(&RawObject::parse(choice)?)?;
    Ok(Some(name).filter(|name| !matches!(&**name, "auto" | "any" | "none")))
}

/// `edit` as edits to fields. `write` gives an added tool in wire form.
pub(crate) fn edits(
    edit: ToolsEdit<'_>,
    write: impl Fn(&ToolSpec) -> Value,
) -> Vec<FieldEdit<'static>> {
    match edit {
        ToolsEdit::RemoveAll => {
            vec![("tools", None), ("tool_choice", None), ("parallel_tool_calls", None)]
        }
        ToolsEdit::Replace { kept, added, unforce } => {
            let added: Vec<_> = added.iter().map(|spec| write(spec).to_string()).collect();
            let tools: Vec<_> =
                kept.iter().copied().chain(added.iter().map(String::as_str)).collect();
            let mut edits = vec![("tools", Some(format!("[{}]", tools.join(","))))];
            edits.extend(unforce.then_some(("tool_choice", None)));
            edits
        }
    }
}

/// The name of a tool, or of the one that a choice forces. A tool without a name goes by its type.
fn name<'a>(tool: &RawObject<'a>) -> Result<Cow<'a, str>> {
    let name = match tool.get("function") {
        Some(function) => RawObject::parse(function)?.text("name"),
        None => tool.text("name"),
    };
    Ok(if name.is_empty() { tool.text("type") } else { name })
}
