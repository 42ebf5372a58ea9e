//! What an agent's account of a call says of its output and its end. The protocol leaves most of
//! that to each agent, so these are the forms in use.

use glas_core::outside::CallEnding;
use serde_json::{Map, Value};

const STATUS_POINTERS: [&str; 4] = [
    "/rawOutput/exit_code",
    "/rawOutput/exitCode",
    "/rawOutput/metadata/exit",
    "/_meta/terminal_exit/exit_code",
];
/// Of the raw output. The first set that has any text counts.
const TEXT_NAMES: [&[&str]; 3] = [&["output"], &["aggregated_output"], &["stdout", "stderr"]];

/// What one update says of how its call ended, if it says anything.
pub(crate) fn ending(update: &Value) -> Option<CallEnding> {
    let status = STATUS_POINTERS.iter().find_map(|pointer| update.pointer(pointer))?;
    match status.as_i64().and_then(|status| status.try_into().ok()) {
        Some(status) => Some(CallEnding::exited(status)),
        // OpenCode's null is a command that it stopped. Another's may be one that still runs.
        None => update.pointer("/rawOutput/metadata/exit").map(|_| CallEnding::FAILED),
    }
}

/// The call's output as text. `terminal` is what the agent streamed as a terminal's output.
pub(crate) fn text(fields: &Map<String, Value>, terminal: String) -> String {
    let raw = fields.get("rawOutput").unwrap_or(&Value::Null);
    let named = TEXT_NAMES
        .iter()
        .map(|names| lines(names.iter().filter_map(|name| Some(raw.get(name)?.as_str()?.into()))));
    let content = fields.get("content").and_then(Value::as_array).into_iter().flatten();
    let content = lines(content.filter_map(|item| item.get("content")).map(block_text));
    let others = [raw.as_str().unwrap_or_default().to_owned(), terminal, content];
    named.chain(others).find(|text| !text.is_empty()).unwrap_or_else(|| match raw {
        Value::Null | Value::String(_) => String::new(),
        other => other.to_string(),
    })
}

/// A block without text, such as an image, is named by its type.
fn block_text(block: &Value) -> String {
    let at = |pointer| block.pointer(pointer).and_then(Value::as_str);
    let text = at("/text").or(at("/resource/text")).or(at("/uri"));
    text.map_or_else(|| format!("[{}]", at("/type").unwrap_or_default()), str::to_owned)
}

fn lines(texts: impl Iterator<Item = String>) -> String {
    texts.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n")
}
