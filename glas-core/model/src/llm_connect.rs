//! llm-connect, which takes one prompt and gives one text: no message list, tools or stream.

use std::time::Duration;

use glas_core::model::{
    AssistantMessage, Message, ModelReply, ModelRequest, StopReason, TokenUsage,
};
use glas_core::{Code, Error, Result};
use serde_json::{Map, Value, json};

use crate::failure::{ModelFailure, Retry};
use crate::wire::{RequestOptions, sendable_arguments, string};

/// What follows the base URL.
pub(crate) const PATH: &str = "execute";

const HOW_TO_CALL: &str = "You can call these tools. To call one, write \
<tool_call>{\"name\": \"NAME\", \"arguments\": {…}}</tool_call> on a line of its own, with valid JSON. \
End your reply after your calls: their results come in the next message, in order.";
const CLOSING: &str =
    "Write the assistant's next message, and nothing else, without the glas: tags.";

pub(crate) fn encode(request: ModelRequest<'_>, options: RequestOptions<'_>) -> Result<Vec<u8>> {
    let mut config = Map::from_iter([("model_name".to_owned(), options.model.into())]);
    config.extend(options.output_cap.map(|cap| ("max_tokens".to_owned(), cap.into())));
    config.extend(options.temperature.map(|value| ("temperature".to_owned(), value.into())));
    Ok(serde_json::to_vec(&json!({ "prompt": prompt(request)?, "config": config }))?)
}

fn prompt(request: ModelRequest<'_>) -> Result<String> {
    let mut sections = vec![section("system", request.system)];
    if !request.tools.is_empty() {
        let tools =
            request.tools.iter().map(serde_json::to_string).collect::<Result<Vec<_>, _>>()?;
        sections.push(section("tools", &format!("{HOW_TO_CALL}\n{}", tools.join("\n"))));
    }
    sections.extend(request.messages.iter().map(|message| match message {
        Message::User { text, .. } => section("user", text),
        Message::Tool(result) if result.is_error => section("tool_error", &result.text),
        Message::Tool(result) => section("tool_result", &result.text),
        Message::Assistant(reply) => {
            let calls = reply.calls.iter().map(|call| {
                let (name, arguments) = (json!(call.name), sendable_arguments(call));
                format!("\n<tool_call>{{\"name\": {name}, \"arguments\": {arguments}}}</tool_call>")
            });
            section("assistant", (reply.text.clone() + &calls.collect::<String>()).trim_start())
        }
    }));
    sections.push(CLOSING.into());
    Ok(sections.join("\n\n"))
}

/// Wraps `text` in tags, escaped so that it cannot close its section or open another.
fn section(role: &str, text: &str) -> String {
    let text = text.replace("<glas:", "&lt;glas:").replace("</glas:", "&lt;/glas:");
    format!("<glas:{role}>\n{text}\n</glas:{role}>")
}

pub(crate) fn decode(body: &[u8]) -> Result<ModelReply, ModelFailure> {
    let body: Value = serde_json::from_slice(body).unwrap_or_default();
    let field = |pointer| body.pointer(pointer).unwrap_or(&Value::Null);
    let text = field("/content").as_str().ok_or_else(|| {
        ModelFailure::misbehaved("the reply is not in the llm-connect format", Retry::Never)
    })?;
    let stop = match string(&body, "finish_reason").to_ascii_lowercase().as_str() {
        "length" | "max_tokens" => StopReason::Length,
        "content_filter" | "refusal" | "safety" => StopReason::Refusal,
        _ => StopReason::Finished,
    };
    let usage =
        field("/usage/prompt_tokens").as_u64().zip(field("/usage/completion_tokens").as_u64());
    Ok(ModelReply {
        message: AssistantMessage { text: text.into(), ..AssistantMessage::default() },
        stop,
        usage: usage.map(|(input, output)| TokenUsage { input, output, ..TokenUsage::default() }),
        reported_model: field("/model").as_str().map(str::to_owned),
    })
}

/// The service answers 500 or 502 also for errors that a retry cannot fix, so its body decides.
pub(crate) fn failure(status: u16, body: &[u8], wait: Option<Duration>) -> ModelFailure {
    let Ok(said @ Value::Object(_)) = serde_json::from_slice(body) else {
        return ModelFailure::from_status(status, body, wait);
    };
    let (code, explanation) = (string(&said, "error"), string(&said, "message"));
    let message = format!("llm-connect answered HTTP {status}: {code} {explanation}");
    let hint = match code {
        "unknown_profile" => "set the profile's `model.id` to a name that llm-connect knows",
        "configuration_error" => "correct llm-connect's own settings, such as its provider key",
        "budget_exceeded" => "raise the budget in llm-connect",
        _ if status == 404 => "set the route's `base_url` to llm-connect's root, without /v1",
        _ => {
            let upstream = said.get("provider_status").and_then(Value::as_u64);
            let upstream = upstream.and_then(|status| u16::try_from(status).ok());
            let status = upstream.filter(|status| (400..600).contains(status)).unwrap_or(status);
            return ModelFailure::classify(status, explanation, message, wait);
        }
    };
    ModelFailure::new(Error::new(Code::MODEL_REJECTED, message).hint(hint), Retry::Never)
}
