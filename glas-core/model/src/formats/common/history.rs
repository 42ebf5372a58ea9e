//! Calls and results in an agent's conversation, where a result is a string or a list of parts.

use glas_core::tool::ToolResult;
use serde_json::{Map, Value, json};

use crate::wire::raw_json::{self, quote};
use crate::wire::{FieldEdit, HistoryItem, HistoryKind, RawObject, ResultEdit};

/// From here on a result holds what its agent has added, such as a message that the user typed
/// during the call. That stays when the result is replaced.
const ADDED_BY_AGENT: &str = "<system-reminder>";

/// How a format writes a result.
pub(crate) struct ResultFields {
    /// The field that holds the tool's output.
    pub(crate) output: &'static str,
    /// The `type` of a part of that output which is text.
    pub(crate) text_part: &'static str,
}

impl ResultFields {
    pub(crate) fn read(&self, call_id: &str, result: &RawObject<'_>) -> ToolResult {
        let text = result.get(self.output).map(output_text).unwrap_or_default();
        ToolResult::new(call_id, text, result.get("is_error") == Some("true"))
    }

    /// The edit that puts the text of `edit` after the output of `result`, or in its place.
    ///
    /// It is spliced in before the closing quote or bracket, so the agent's output keeps its bytes.
    /// Either way it reads as a further line, which is how the gateway keeps the result.
    pub(crate) fn edit_output(
        &self,
        result: &RawObject<'_>,
        edit: &ResultEdit<'_>,
    ) -> FieldEdit<'static> {
        let replaced = edit.withheld_call.and(result.get(self.output)).map(output_text);
        let added = replaced.as_ref().and_then(|text| text.get(text.find(ADDED_BY_AGENT)?..));
        let text = &added.map_or(edit.text.into(), |added| format!("{}\n\n{added}", edit.text));
        let given =
            result.get(self.output).filter(|_| edit.withheld_call.is_none()).unwrap_or_default();
        let output = if let Some(start) = given.strip_suffix('"').filter(|start| *start != "\"") {
            format!("{start}\\n{}", quote(text).strip_prefix('"').unwrap_or_default())
        } else if let Some(start) = given.strip_suffix(']').filter(|start| start.trim() != "[") {
            format!("{start},{}]", json!({"type": self.text_part, "text": text}))
        } else {
            quote(text)
        };
        (self.output, Some(output))
    }
}

/// The objects in the JSON `list` to which `kind` gives a kind. Anything but a list has none.
pub(crate) fn items_in<'a>(
    list: Option<&'a str>,
    kind: impl Fn(&RawObject<'a>) -> Option<HistoryKind<'a>>,
) -> serde_json::Result<Vec<HistoryItem<'a>>> {
    let mut items = Vec::new();
    let Some(list) = list.filter(|list| list.starts_with('[')) else { return Ok(items) };
    for json in raw_json::elements(list)? {
        let fields = RawObject::parse(json)?;
        items.extend(kind(&fields).map(|kind| HistoryItem { json, fields, kind }));
    }
    Ok(items)
}

/// The edits that write the fields of the model's call over the agent's. The agent's other fields,
/// such as its id and its cache mark, stay.
pub(crate) fn overwrite_with(original: &Map<String, Value>) -> Vec<FieldEdit<'_>> {
    original.iter().map(|(name, value)| (name.as_str(), Some(value.to_string()))).collect()
}

/// A result's text. A part that has none, such as an image, is named by its type.
fn output_text(output: &str) -> String {
    let Ok(parts) = raw_json::elements(output) else {
        return raw_json::decode(output).unwrap_or(output.into()).into_owned();
    };
    let texts = parts.into_iter().map(|part| match RawObject::parse(part) {
        Ok(part) if part.get("text").is_some() => part.text("text"),
        Ok(part) => format!("[{}]", part.text("type")).into(),
        Err(_) => part.into(),
    });
    texts.collect::<Vec<_>>().join("\n")
}
