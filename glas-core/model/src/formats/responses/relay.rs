//! An outside agent's requests and calls in the Responses format.

use std::borrow::Cow;

use glas_core::plan::Effect;
use glas_core::tool::{ToolCall, ToolResult, ToolSpec};
use hyper::HeaderMap;
use hyper::http::request::Parts;
use serde_json::{Map, Value, json};

use super::writer::ResponsesWriter;
use super::{MIN_OUTPUT_CAP, NAMESPACE_SEPARATOR, Responses};
use crate::formats::common::cap::CapFields;
use crate::formats::common::history::{self, ResultFields};
use crate::formats::common::{links, reply, request, tools};
use crate::wire::{
    ErrorResponse, FieldEdit, HistoryItem, HistoryKind, Operation, OutputLimit, RawObject,
    RelayHalf, ReplyWriter, RequestTool, ResultEdit, TokenCounting, ToolRunner, ToolsEdit, merge,
    raw_json, sendable_arguments, string, url_under,
};

const PATH: &str = "/v1/responses";
const CAP: CapFields = CapFields { names: &["max_output_tokens"], minimum: MIN_OUTPUT_CAP };
const RESULT: ResultFields = ResultFields { output: "output", text_part: "input_text" };

impl RelayHalf for Responses {
    fn operation(&self, path: &str) -> Option<Operation> {
        match path.strip_prefix(PATH)? {
            "" => Some(Operation::Reply),
            "/input_tokens" => Some(Operation::CountTokens(TokenCounting {
                url: |base, _model| url_under(base, "responses/input_tokens"),
                answer: reply::token_count,
            })),
            _ => None,
        }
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

    fn pin_model(&self, model: &str, _streamed: bool) -> Vec<FieldEdit<'static>> {
        request::pin_model(model)
    }

    fn output_cap(&self, request: &RawObject<'_>) -> serde_json::Result<Option<u64>> {
        CAP.highest(request)
    }

    fn limit_output(&self, request: &RawObject<'_>, limit: OutputLimit) -> Vec<FieldEdit<'static>> {
        CAP.edits(&CAP.lowered(request, limit))
    }

    fn conversation_field(&self) -> &'static str {
        "input"
    }

    fn history_items<'a>(
        &self,
        conversation: &'a str,
    ) -> Result<Vec<HistoryItem<'a>>, ErrorResponse> {
        let mut items = Vec::new();
        // A string is a single user message.
        if conversation.starts_with('"') {
            return Ok(items);
        }
        for json in raw_json::elements(conversation)? {
            let fields = RawObject::parse(json)?;
            let kind = match &*fields.text("type") {
                "function_call" | "custom_tool_call" => HistoryKind::Call(fields.text("call_id")),
                "function_call_output" | "custom_tool_call_output" => {
                    HistoryKind::Result(fields.text("call_id"))
                }
                "item_reference" => {
                    let cause = "the request names a stored item; send the item itself";
                    return Err(ErrorResponse::new(400, cause));
                }
                // The `tools` of `mcp_list_tools` only report what a hosted server has.
                kind if kind != "mcp_list_tools" && fields.get("tools").is_some() => {
                    HistoryKind::Tools
                }
                _ => continue,
            };
            items.push(HistoryItem { json, fields, kind });
        }
        Ok(items)
    }

    fn user_text_part(&self) -> &'static str {
        RESULT.text_part
    }

    fn read_result(&self, call_id: &str, result: &RawObject<'_>) -> ToolResult {
        RESULT.read(call_id, result)
    }

    fn restore_call(&self, call: &RawObject<'_>, mut original: Map<String, Value>) -> String {
        // Some agents leave out the item's `id` on purpose, so it is not brought back.
        if call.get("id").is_none() {
            original.remove("id");
        }
        let mut edits = history::overwrite_with(&original);
        if is_free_form(&original) {
            edits.push(("arguments", None));
        }
        call.with(&edits)
    }

    fn edit_result(&self, result: &RawObject<'_>, edit: &ResultEdit<'_>) -> String {
        let mut edits = vec![RESULT.edit_output(result, edit)];
        // The agent answered a function call, but the result must match the call that is put back.
        let original = edit.withheld_call.and_then(|call| serde_json::from_str(call).ok());
        if original.as_ref().is_some_and(is_free_form) {
            edits
                .extend([("type", Some(raw_json::quote("custom_tool_call_output"))), ("id", None)]);
        }
        result.with(&edits)
    }

    fn has_link(&self, request: &RawObject<'_>) -> Result<bool, ErrorResponse> {
        links::has_link(request)
    }

    fn offered_tools<'a>(
        &self,
        holder: &RawObject<'a>,
    ) -> serde_json::Result<Vec<RequestTool<'a>>> {
        tools::offered(holder, runner)
    }

    fn forced_tool<'a>(&self, request: &RawObject<'a>) -> serde_json::Result<Option<Cow<'a, str>>> {
        tools::forced(request)
    }

    fn edit_tools(&self, edit: ToolsEdit<'_>) -> Vec<FieldEdit<'static>> {
        tools::edits(edit, write_tool)
    }

    fn write_call(&self, call: &ToolCall, extra: Option<&Value>) -> Value {
        let (arguments, extra) = (sendable_arguments(call), extra.unwrap_or(&Value::Null));
        let item = if extra["free_form"] == true {
            json!({"type": "custom_tool_call", "input": string(arguments, "input")})
        } else {
            json!({"type": "function_call", "arguments": arguments.to_string()})
        };
        let name = match call.name.split_once(NAMESPACE_SEPARATOR) {
            Some((namespace, name)) => json!({"namespace": namespace, "name": name}),
            None => json!({"name": call.name}),
        };
        // This `id` is the item's. The id of the call is `call_id`.
        let id = Some(string(extra, "id")).filter(|id| !id.is_empty());
        merge(merge(item, name), id.map(|id| json!({"id": id})).into())
    }

    fn with_call_id(&self, call: Value, id: &str) -> Value {
        merge(json!({"id": format!("fc_{id}"), "call_id": id, "status": "completed"}), call)
    }

    fn reply_writer(&self, has_hosted_tools: bool) -> Box<dyn ReplyWriter> {
        Box::new(ResponsesWriter::new(has_hosted_tools))
    }

    fn error_body(&self, error: &ErrorResponse) -> Value {
        json!({"error": reply::error_object(error)})
    }
}

fn is_free_form(call: &Map<String, Value>) -> bool {
    call.get("type").is_some_and(|kind| kind == "custom_tool_call")
}

fn runner(kind: &str, tool: &RawObject<'_>) -> serde_json::Result<ToolRunner> {
    Ok(match kind {
        "function" | "custom" => ToolRunner::Agent,
        "namespace" => {
            for member in tool.list("tools")? {
                if !matches!(&*RawObject::parse(member)?.text("type"), "function" | "custom") {
                    return Ok(ToolRunner::Unknown);
                }
            }
            ToolRunner::Agent
        }
        "web_search" | "web_search_preview" => ToolRunner::Provider("web_search", Effect::Network),
        _ => ["code_interpreter", "file_search", "image_generation", "mcp"]
            .into_iter()
            .find(|name| *name == kind)
            .map_or(ToolRunner::Unknown, |name| ToolRunner::Provider(name, Effect::External)),
    })
}

fn write_tool(spec: &ToolSpec) -> Value {
    json!({
        "type": "function",
        "name": spec.name,
        "description": spec.description,
        "parameters": spec.parameters,
        "strict": false,
    })
}
