//! A reply as it builds up, in no provider's format, and the rules for what of it is kept.

use glas_core::model::{AssistantMessage, ModelReply, Protocol, StopReason, TokenUsage};
use glas_core::text;
use glas_core::tool::ToolCall;
use serde_json::{Map, Value};

use super::history::PartOrder;
use crate::Billing;
use crate::failure::{ModelFailure, Retry};

const MAX_CONTENT_BYTES: usize = 4 << 20;
const MAX_CALLS: usize = 128;
const MAX_PARTS: usize = 1024;
const MAX_MODEL_NAME: usize = 256;

pub(super) type OnText<'a> = &'a (dyn Fn(&str) + Send + Sync);

/// How far a reply has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ReplyStage {
    Open,
    /// The model has stopped, but the usage may follow.
    Stopped,
    Ended,
}

pub(crate) struct ReplyBuilder<'a> {
    parts: Vec<ReplyPart>,
    stop: Option<StopReason>,
    ended: bool,
    usage: Option<TokenUsage>,
    billing: Billing,
    model: Option<String>,
    size: usize,
    on_text: OnText<'a>,
}

/// A part of a reply. An `extra` is data that the provider wants back with that part.
pub(crate) enum ReplyPart {
    Text {
        text: String,
        extra: Option<Value>,
    },
    Call(PartialCall),
    /// Reasoning, which Glas does not read but sends back with the next request.
    Reasoning(Value),
}

/// A call whose fields may still be arriving.
#[derive(Default)]
pub(crate) struct PartialCall {
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) arguments: String,
    pub(crate) extra: Option<Value>,
}

impl<'a> ReplyBuilder<'a> {
    pub(super) fn new(on_text: OnText<'a>) -> Self {
        Self {
            parts: vec![],
            stop: None,
            ended: false,
            usage: None,
            billing: Billing::default(),
            model: None,
            size: 0,
            on_text,
        }
    }

    pub(super) fn stage(&self) -> ReplyStage {
        match (self.ended, self.stop) {
            (true, _) => ReplyStage::Ended,
            (false, Some(_)) => ReplyStage::Stopped,
            (false, None) => ReplyStage::Open,
        }
    }

    pub(crate) fn stop(&self) -> Option<StopReason> {
        self.stop
    }

    /// Notes why the model stopped.
    pub(crate) fn set_stop(&mut self, stop: StopReason) {
        self.stop = Some(stop);
    }

    /// Notes that nothing more of the reply will come.
    pub(crate) fn end(&mut self) {
        self.ended = true;
    }

    pub(crate) fn usage(&self) -> Option<TokenUsage> {
        self.usage
    }

    pub(crate) fn set_usage(&mut self, usage: TokenUsage) {
        self.usage = Some(usage);
    }

    pub(super) fn billing(&self) -> Billing {
        self.billing
    }

    /// Notes what a `usage` object says of the price.
    pub(crate) fn note_billing(&mut self, usage: &Value) {
        self.billing.read(usage);
    }

    pub(crate) fn part(&self, position: usize) -> Option<&ReplyPart> {
        self.parts.get(position)
    }

    pub(crate) fn part_mut(&mut self, position: usize) -> Option<&mut ReplyPart> {
        self.parts.get_mut(position)
    }

    /// Puts a part first, which raises the position of every other by one.
    pub(crate) fn prepend(&mut self, part: ReplyPart) {
        self.parts.insert(0, part);
    }

    /// Removes the last part if it is a call.
    pub(crate) fn drop_trailing_call(&mut self) {
        self.parts.pop_if(|part| matches!(part, ReplyPart::Call(_)));
    }

    /// Adds a part and gives its position.
    pub(crate) fn open(&mut self, part: ReplyPart) -> Result<usize, ModelFailure> {
        self.parts.push(part);
        if self.parts.iter().filter(|part| matches!(part, ReplyPart::Call(_))).count() > MAX_CALLS {
            return Err(ModelFailure::over_limit("the reply", MAX_CALLS, "tool calls"));
        }
        if self.parts.len() > MAX_PARTS {
            return Err(ModelFailure::over_limit("the reply", MAX_PARTS, "blocks"));
        }
        Ok(self.parts.len() - 1)
    }

    /// Counts bytes that are about to be stored against the limit on a reply's size.
    pub(crate) fn count_bytes(&mut self, bytes: usize) -> Result<(), ModelFailure> {
        self.size += bytes;
        if self.size > MAX_CONTENT_BYTES {
            return Err(ModelFailure::over_limit("the reply", MAX_CONTENT_BYTES >> 20, "MiB"));
        }
        Ok(())
    }

    /// Passes text on to whoever is watching.
    pub(crate) fn emit_text(&self, text: &str) {
        if !text.is_empty() {
            (self.on_text)(text);
        }
    }

    /// Emits `more` and adds it to the text part at `position`.
    pub(crate) fn append_text(&mut self, position: usize, more: &str) -> Result<(), ModelFailure> {
        self.count_bytes(more.len())?;
        if let Some(ReplyPart::Text { text, .. }) = self.parts.get_mut(position) {
            text.push_str(more);
            self.emit_text(more);
        }
        Ok(())
    }

    /// Notes the model that the provider says is answering. The first name counts.
    pub(crate) fn note_model(&mut self, name: &str) {
        if self.model.is_none() && !name.is_empty() {
            self.model = Some(text::head(name, MAX_MODEL_NAME).to_owned());
        }
    }

    /// The finished reply.
    ///
    /// A call is dropped if the model refused, or if the length limit cut its arguments short.
    /// Other arguments that are not a JSON object are kept as a string, so that the gateway denies
    /// the call and tells the model why. A reply with no stop reason was cut off, unless the format
    /// `may_omit_stop_reason`, the stream was ended properly and no call is half written.
    pub(super) fn finish(
        &mut self,
        protocol: Protocol,
        may_omit_stop_reason: bool,
    ) -> Result<ModelReply, ModelFailure> {
        let parts = std::mem::take(&mut self.parts);
        let closed = self.ended && may_omit_stop_reason && !parts.is_empty();
        let stop = self
            .stop
            .or(closed.then_some(StopReason::Finished))
            .ok_or_else(ModelFailure::cut_off)?;
        let mut message = AssistantMessage::default();
        let mut order = PartOrder::default();
        for part in parts {
            match part {
                ReplyPart::Reasoning(value) => order.reasoning(value),
                ReplyPart::Text { text, .. } if text.is_empty() => {}
                ReplyPart::Text { text, extra } => {
                    order.text(text.len(), extra);
                    message.text.push_str(&text);
                }
                ReplyPart::Call(PartialCall { id, name, arguments, extra }) => {
                    let arguments = match (serde_json::from_str(&arguments), self.stop) {
                        (_, Some(StopReason::Refusal)) | (Err(_), Some(StopReason::Length)) => {
                            continue;
                        }
                        (Ok(object), _) => Value::Object(object),
                        (Err(_), None) => return Err(ModelFailure::cut_off()),
                        (Err(_), _) if arguments.trim().is_empty() => Value::Object(Map::new()),
                        (Err(_), _) => Value::String(arguments),
                    };
                    if name.is_empty() {
                        return Err(ModelFailure::misbehaved(
                            "a tool call has no name",
                            Retry::Soon,
                        ));
                    }
                    order.call(extra);
                    message.calls.push(ToolCall { id, name, arguments });
                }
            }
        }
        message.opaque = order.into_opaque(protocol);
        Ok(ModelReply { message, stop, usage: self.usage, reported_model: self.model.take() })
    }
}

impl ReplyPart {
    pub(crate) fn empty_text() -> Self {
        Self::Text { text: String::new(), extra: None }
    }
}
