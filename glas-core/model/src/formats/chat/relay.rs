//! An outside agent's requests and calls in the Chat Completions format.

use std::borrow::Cow;

use glas_core::tool::{ToolCall, ToolResult, ToolSpec};
use hyper::HeaderMap;
use hyper::http::request::Parts;
use serde_json::{Map, Value, json};

use super::ChatCompletions;
use super::writer::ChatWriter;
use crate::formats::common::cap::CapFields;
use crate::formats::common::history::{self, ResultFields};
use crate::formats::common::{links, reply, request, tools};
use crate::wire::{
    ErrorResponse, FieldEdit, HistoryItem, HistoryKind, Operation, OutputLimit, RawObject,
    RelayHalf, ReplyWriter, RequestTool, ResultEdit, ToolRunner, ToolsEdit, merge, raw_json,
    sendable_arguments,
};

const PATH: &str = "/v1/chat/completions";
const CAP: CapFields = CapFields { names: &["max_tokens", "max_completion_tokens"], minimum: 1 };
const RESULT: ResultFields = ResultFields { output: "content", text_part: "text" };

impl RelayHalf for ChatCompletions {
    fn operation(&self, path: &str) -> Option<Operation> {
        (path == PATH).then_some(Operation::Reply)
    }

    fn agent_path(&self) -> &'static str {
        PATH
    }

    fn has_key(&self, head: &Parts, key: &str) -> bool {
        request::has_key(&head.headers, key)
    }

    fn forwarded_headers(&self, given: &HeaderMap, _subscription: bool) -> HeaderMap {
        request::forwarded_headers(given)
    }

    fn is_streamed(&self, _path: &str, request: &RawObject<'_>) -> serde_json::Result<bool> {
        request::is_streamed(request)
    }

    fn pin_model(&self, model: &str, streamed: bool) -> Vec<FieldEdit<'static>> {
        let mut edits = request::pin_model(model);
        if streamed {
            // A stream reports its usage only when it is asked to.
            edits.push(("stream_options", Some(r#"{"include_usage":true}"#.into())));
        }
        edits
    }

    fn output_cap(&self, request: &RawObject<'_>) -> serde_json::Result<Option<u64>> {
        CAP.highest(request)
    }

    fn limit_output(&self, request: &RawObject<'_>, limit: OutputLimit) -> Vec<FieldEdit<'static>> {
        CAP.edits(&CAP.lowered(request, limit))
    }

    fn conversation_field(&self) -> &'static str {
        "messages"
    }

    fn history_items<'a>(
        &self,
        conversation: &'a str,
    ) -> Result<Vec<HistoryItem<'a>>, ErrorResponse> {
        let mut items = Vec::new();
        for json in raw_json::elements(conversation)? {
            let fields = RawObject::parse(json)?;
            if fields.text("role") == "tool" {
                let kind = HistoryKind::Result(fields.text("tool_call_id"));
                items.push(HistoryItem { json, fields, kind });
            } else {
                let kind = |call: &RawObject<'a>| Some(HistoryKind::Call(call.text("id")));
                items.extend(history::items_in(fields.get("tool_calls"), kind)?);
            }
        }
        Ok(items)
    }

    fn user_text_part(&self) -> &'static str {
        RESULT.text_part
    }

    fn read_result(&self, call_id: &str, result: &RawObject<'_>) -> ToolResult {
        RESULT.read(call_id, result)
    }

    fn restore_call(&self, call: &RawObject<'_>, original: Map<String, Value>) -> String {
        call.with(&history::overwrite_with(&original))
    }

    fn edit_result(&self, result: &RawObject<'_>, edit: &ResultEdit<'_>) -> String {
        result.with(&[RESULT.edit_output(result, edit)])
    }

    fn has_link(&self, request: &RawObject<'_>) -> Result<bool, ErrorResponse> {
        links::has_link(request)
    }

    fn offered_tools<'a>(
        &self,
        holder: &RawObject<'a>,
    ) -> serde_json::Result<Vec<RequestTool<'a>>> {
        tools::offered(holder, |kind, _| {
            Ok(if kind == "function" { ToolRunner::Agent } else { ToolRunner::Unknown })
        })
    }

    fn forced_tool<'a>(&self, request: &RawObject<'a>) -> serde_json::Result<Option<Cow<'a, str>>> {
        tools::forced(request)
    }

    fn edit_tools(&self, edit: ToolsEdit<'_>) -> Vec<FieldEdit<'static>> {
        tools::edits(edit, write_tool)
    }

    fn write_call(&self, call: &ToolCall, extra: Option<&Value>) -> Value {
        let arguments = sendable_arguments(call).to_string();
        merge(
            json!({"type": "function", "function": {"name": call.name, "arguments": arguments}}),
            extra.map(|extra| json!({"extra_content": extra})).into(),
        )
    }

    fn with_call_id(&self, call: Value, id: &str) -> Value {
        merge(call, json!({"id": id}))
    }

    fn reply_writer(&self, _has_hosted_tools: bool) -> Box<dyn ReplyWriter> {
        Box::<ChatWriter>::default()
    }

    fn error_body(&self, error: &ErrorResponse) -> Value {
        json!({"error": reply::error_object(error)})
    }
}

fn write_tool(spec: &ToolSpec) -> Value {
    json!({"type": "function", "function": spec})
}
