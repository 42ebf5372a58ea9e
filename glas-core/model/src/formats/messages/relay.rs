//! An outside agent's requests and calls in the Anthropic Messages format.

use std::borrow::Cow;

use glas_core::plan::Effect;
use glas_core::tool::{ToolCall, ToolResult, ToolSpec};
use hyper::HeaderMap;
use hyper::header::HeaderValue;
use hyper::http::request::Parts;
use serde_json::{Map, Value, json};

use super::Messages;
use super::writer::MessagesWriter;
use crate::formats::common::cap::CapFields;
use crate::formats::common::history::{self, ResultFields};
use crate::formats::common::{links, reply, request, tools};
use crate::wire::{
    ErrorResponse, FieldEdit, HistoryItem, HistoryKind, Operation, OutputLimit, RawObject,
    RelayHalf, ReplyWriter, RequestTool, ResultEdit, TokenCounting, ToolRunner, ToolsEdit, merge,
    raw_json, sendable_arguments, url_under,
};

const PATH: &str = "/v1/messages";
const CAP: CapFields = CapFields { names: &["max_tokens"], minimum: 1 };
const RESULT: ResultFields = ResultFields { output: "content", text_part: "text" };
/// Anthropic takes a subscription token only with this beta feature turned on.
const SUBSCRIPTION_BETA: &str = "oauth-2025-04-20";
/// The API refuses a lower `budget_tokens`.
const MIN_THINKING_BUDGET: u64 = 1024;

impl RelayHalf for Messages {
    fn operation(&self, path: &str) -> Option<Operation> {
        match path.strip_prefix(PATH)? {
            "" => Some(Operation::Reply),
            "/count_tokens" => Some(Operation::CountTokens(TokenCounting {
                url: |base, _model| url_under(base, "messages/count_tokens"),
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

    fn forwarded_headers(&self, given: &HeaderMap, subscription: bool) -> HeaderMap {
        let mut headers = request::forwarded_headers(given);
        let mut betas =
            given.get_all("anthropic-beta").iter().filter_map(|betas| betas.to_str().ok());
        if subscription && !betas.any(|betas| betas.contains(SUBSCRIPTION_BETA)) {
            headers.append("anthropic-beta", HeaderValue::from_static(SUBSCRIPTION_BETA));
        }
        headers
    }

    fn is_streamed(&self, _path: &str, request: &RawObject<'_>) -> serde_json::Result<bool> {
        request::is_streamed(request)
    }

    fn pin_model(&self, model: &str, _streamed: bool) -> Vec<FieldEdit<'static>> {
        request::pin_model(model)
    }

    fn output_cap(&self, request: &RawObject<'_>) -> serde_json::Result<Option<u64>> {
        // `limit_output` edits `thinking` too and cannot fail, so that is checked here.
        request.get("thinking").map(RawObject::parse).transpose()?;
        CAP.highest(request)
    }

    fn limit_output(&self, request: &RawObject<'_>, limit: OutputLimit) -> Vec<FieldEdit<'static>> {
        let caps = CAP.lowered(request, limit);
        let mut edits =
            caps.first().map(|(_, cap)| fit_thinking(request, *cap)).unwrap_or_default();
        edits.extend(CAP.edits(&caps));
        edits
    }

    fn conversation_field(&self) -> &'static str {
        "messages"
    }

    fn history_items<'a>(
        &self,
        conversation: &'a str,
    ) -> Result<Vec<HistoryItem<'a>>, ErrorResponse> {
        let kind = |block: &RawObject<'a>| match &*block.text("type") {
            "tool_use" => Some(HistoryKind::Call(block.text("id"))),
            "tool_result" => Some(HistoryKind::Result(block.text("tool_use_id"))),
            _ => None,
        };
        let mut items = Vec::new();
        for message in raw_json::elements(conversation)? {
            items.extend(history::items_in(RawObject::parse(message)?.get("content"), kind)?);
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
        let mut edits = vec![RESULT.edit_output(result, edit)];
        if edit.withheld_call.is_some() || edit.is_error {
            edits.push(("is_error", Some(edit.is_error.to_string())));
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
        tools::offered(holder, |kind, _| Ok(runner(kind)))
    }

    fn forced_tool<'a>(&self, request: &RawObject<'a>) -> serde_json::Result<Option<Cow<'a, str>>> {
        tools::forced(request)
    }

    fn edit_tools(&self, edit: ToolsEdit<'_>) -> Vec<FieldEdit<'static>> {
        tools::edits(edit, write_tool)
    }

    fn write_call(&self, call: &ToolCall, _extra: Option<&Value>) -> Value {
        json!({"type": "tool_use", "name": call.name, "input": sendable_arguments(call)})
    }

    fn with_call_id(&self, call: Value, id: &str) -> Value {
        merge(call, json!({"id": id}))
    }

    fn reply_writer(&self, has_hosted_tools: bool) -> Box<dyn ReplyWriter> {
        Box::new(MessagesWriter::new(has_hosted_tools))
    }

    fn error_body(&self, error: &ErrorResponse) -> Value {
        json!({"type": "error", "error": reply::error_object(error)})
    }
}

/// The edits that bring the thinking budget below `cap`, as the API requires. A quarter of the cap
/// is left for the answer, and thinking is turned off where even the smallest budget would not fit.
fn fit_thinking(request: &RawObject<'_>, cap: u64) -> Vec<FieldEdit<'static>> {
    let Some(Ok(thinking)) = request.get("thinking").map(RawObject::parse) else {
        return Vec::new();
    };
    let budget = thinking.get("budget_tokens").and_then(|budget| budget.parse::<u64>().ok());
    if budget.is_none_or(|budget| budget < cap) {
        return Vec::new();
    }
    if cap <= MIN_THINKING_BUDGET {
        // `context_management` may ask to clear old thinking, which is refused when thinking is off.
        return vec![("thinking", None), ("context_management", None)];
    }
    let budget = (cap / 4 * 3).max(MIN_THINKING_BUDGET).to_string();
    vec![("thinking", Some(thinking.with(&[("budget_tokens", Some(budget))])))]
}

fn runner(kind: &str) -> ToolRunner {
    match kind {
        "" | "custom" | "bash" | "text_editor" | "computer" | "memory" => ToolRunner::Agent,
        "web_search" => ToolRunner::Provider("web_search", Effect::Network),
        "web_fetch" => ToolRunner::Provider("web_fetch", Effect::Network),
        "code_execution" => ToolRunner::Provider("code_execution", Effect::External),
        _ => ToolRunner::Unknown,
    }
}

fn write_tool(spec: &ToolSpec) -> Value {
    json!({"name": spec.name, "description": spec.description, "input_schema": spec.parameters})
}
