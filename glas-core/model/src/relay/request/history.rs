//! The calls and results in a request's conversation, and how amendments change them.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use glas_core::tool::ToolResult;

use super::messages;
use super::tools::AllowedTools;
use crate::relay::Governor;
use crate::wire::{
    ErrorResponse, FieldEdit, HistoryItem, HistoryKind, RawObject, ResultEdit, ToolsEdit,
    WireFormat, raw_json,
};

pub(super) struct AgentHistory<'a> {
    format: &'a dyn WireFormat,
    /// The conversation's JSON, of which each item is a slice.
    json: &'a str,
    items: Vec<HistoryItem<'a>>,
    /// The tools that stay in each item that offers some, by the item's position.
    kept_tools: HashMap<usize, Vec<&'a str>>,
}

impl<'a> AgentHistory<'a> {
    pub(super) fn parse(
        format: &'a dyn WireFormat,
        request: &RawObject<'a>,
        tools: &mut AllowedTools<'a>,
    ) -> Result<Self, ErrorResponse> {
        let field = format.conversation_field();
        let json = request
            .get(field)
            .ok_or_else(|| ErrorResponse::new(400, format!("the request has no `{field}`")))?;
        let items = format.history_items(json)?;
        let mut kept_tools = HashMap::new();
        for (position, item) in items.iter().enumerate() {
            if matches!(item.kind, HistoryKind::Tools) {
                kept_tools.insert(position, tools.filter(&item.fields)?);
            }
        }
        Ok(Self { format, json, items, kept_tools })
    }

    /// The first result of each call that `governor` awaits.
    pub(super) fn awaited(&self, governor: &dyn Governor) -> Vec<ToolResult> {
        let mut seen = HashSet::new();
        let results = self.items.iter().filter_map(|item| match &item.kind {
            HistoryKind::Result(id) if governor.awaits(id) && seen.insert(id) => {
                Some(self.format.read_result(id, &item.fields))
            }
            _ => None,
        });
        results.collect()
    }

    /// The conversation as the model should see it, if that differs from the agent's.
    ///
    /// The agent knows a withheld call only as a call of a tool that does not exist, and repeats it
    /// that way in every request. So each time the model's own call is put back, with the reason for
    /// the denial as its result.
    pub(super) fn amended(&self, governor: &dyn Governor) -> Option<FieldEdit<'static>> {
        let edits = self.items.iter().enumerate().filter_map(|(position, item)| {
            let new = match &item.kind {
                HistoryKind::Call(id) => {
                    let original =
                        serde_json::from_str(governor.amendment(id)?.original.as_ref()?).ok()?;
                    self.format.restore_call(&item.fields, original)
                }
                HistoryKind::Result(id) => {
                    let amendment = governor.amendment(id)?;
                    let edit = ResultEdit {
                        text: &amendment.text,
                        is_error: amendment.is_error,
                        withheld_call: amendment.original.as_deref(),
                    };
                    self.format.edit_result(&item.fields, &edit)
                }
                HistoryKind::Tools => {
                    let kept = self.kept_tools.get(&position).map_or(&[][..], Vec::as_slice);
                    let edit = ToolsEdit::Replace { kept, added: &[], unforce: false };
                    item.fields.with(&self.format.edit_tools(edit))
                }
            };
            Some((item.json, new))
        });
        let calls = raw_json::splice(self.json, edits);
        let json = match (messages::amended(self.format, &calls, governor), calls) {
            (Some(json), _) | (None, Cow::Owned(json)) => json,
            (None, Cow::Borrowed(_)) => return None,
        };
        Some((self.format.conversation_field(), Some(json)))
    }
}
