//! Turns a response body, streamed or whole, into a reply.

use glas_core::model::{ModelReply, Protocol, TokenUsage};
use glas_http::{EventSplitter, MAX_EVENT_BYTES};
use serde_json::Value;

use super::builder::{OnText, ReplyBuilder, ReplyStage};
use super::{ReplyReader, Requester, WireFormat, present, string};
use crate::Billing;
use crate::failure::{ModelFailure, Retry};

/// It is far above the limit on a reply's content, as a stream's framing can be a hundred times
/// the size of its text.
const MAX_BODY_BYTES: usize = 256 << 20;

pub(crate) struct Decoder<'a> {
    protocol: Protocol,
    reader: Box<dyn ReplyReader>,
    reply: ReplyBuilder<'a>,
    body: BodyFormat,
    received: usize,
    header_cost: Option<f64>,
    on_json: Option<OnJson<'a>>,
}

type OnJson<'a> = &'a (dyn Fn(ReplyJson<'_>) -> Result<(), ModelFailure> + Send + Sync);

/// JSON that has been read into the reply, and that reports no error.
#[derive(Clone, Copy)]
pub(crate) enum ReplyJson<'a> {
    Event(&'a Value),
    Whole(&'a Value),
}

/// Whether the body is a stream. Its first byte decides, because servers that ignore `stream` do
/// not all say so in `Content-Type`.
enum BodyFormat {
    Unknown,
    Events(EventSplitter),
    Json(Vec<u8>),
}

impl<'a> Decoder<'a> {
    /// A decoder for the reply to a request of Glas's own client.
    pub(crate) fn new(format: &dyn WireFormat, on_text: OnText<'a>) -> Self {
        Self::reading_for(Requester::Client, format, on_text)
    }

    /// A decoder for the relay, which writes the reply again. So `on_json` gets all of the reply's
    /// JSON, and may refuse it.
    pub(crate) fn relayed(
        format: &dyn WireFormat,
        on_text: OnText<'a>,
        on_json: OnJson<'a>,
    ) -> Self {
        Self { on_json: Some(on_json), ..Self::reading_for(Requester::Agent, format, on_text) }
    }

    fn reading_for(requester: Requester, format: &dyn WireFormat, on_text: OnText<'a>) -> Self {
        Self {
            protocol: format.protocol(),
            reader: format.reply_reader(requester),
            reply: ReplyBuilder::new(on_text),
            body: BodyFormat::Unknown,
            received: 0,
            header_cost: None,
            on_json: None,
        }
    }

    pub(crate) fn push(&mut self, mut chunk: &[u8]) -> Result<(), ModelFailure> {
        self.received += chunk.len();
        if self.received > MAX_BODY_BYTES {
            return Err(ModelFailure::over_limit(
                "the reply's stream",
                MAX_BODY_BYTES >> 20,
                "MiB",
            ));
        }
        while let (BodyFormat::Unknown, [first, rest @ ..]) = (&self.body, chunk) {
            match first {
                // White space, and the bytes of a byte-order mark.
                b' ' | b'\t' | b'\r' | b'\n' | 0xef | 0xbb | 0xbf => chunk = rest,
                b'{' => self.body = BodyFormat::Json(Vec::new()),
                b'<' => {
                    let message = "the model's server answered with an HTML page";
                    return Err(ModelFailure::misbehaved(message, Retry::Never));
                }
                _ => {
                    // A stream's headers were sent before its cost was known.
                    self.header_cost = None;
                    self.body = BodyFormat::Events(EventSplitter::default());
                }
            }
        }
        match &mut self.body {
            BodyFormat::Unknown => {}
            BodyFormat::Json(json) if json.len() + chunk.len() > MAX_EVENT_BYTES => {
                return Err(ModelFailure::over_limit(
                    "the reply's JSON",
                    MAX_EVENT_BYTES >> 20,
                    "MiB",
                ));
            }
            BodyFormat::Json(json) => json.extend_from_slice(chunk),
            BodyFormat::Events(events) => {
                events.push(chunk)?.iter().try_for_each(|data| self.event(data))?;
            }
        }
        Ok(())
    }

    pub(crate) fn stage(&self) -> ReplyStage {
        self.reply.stage()
    }

    /// Notes the cost that the response's headers give.
    pub(crate) fn note_header_cost(&mut self, cost: Option<f64>) {
        self.header_cost = cost;
    }

    /// What the provider has counted so far. If it gave only a cost, that is no tokens.
    pub(crate) fn usage(&self) -> Option<TokenUsage> {
        self.reply.usage().or(self.billing().cost_usd.map(|_| TokenUsage::default()))
    }

    /// What the provider has said of the price so far.
    pub(crate) fn billing(&self) -> Billing {
        let mut billing = self.reply.billing();
        billing.cost_usd = billing.cost_usd.or(self.header_cost);
        billing.plausible_for(self.reply.usage().unwrap_or_default())
    }

    /// The reply, once the body has ended.
    pub(crate) fn finish(&mut self) -> Result<ModelReply, ModelFailure> {
        match std::mem::replace(&mut self.body, BodyFormat::Unknown) {
            BodyFormat::Unknown => {}
            BodyFormat::Events(mut events) => {
                if let Some(data) =
                    events.rest().filter(|data| is_done(data) || parse(data).is_ok())
                {
                    self.event(&data)?;
                }
            }
            BodyFormat::Json(json) => {
                let body = parse(&json)?;
                self.reader.whole(&body, &mut self.reply)?;
                reported_error(&body)?;
                if self.stage() == ReplyStage::Open {
                    let message =
                        format!("the reply is not in the {} format", self.protocol.name());
                    return Err(ModelFailure::misbehaved(message, Retry::Never));
                }
                self.notify(ReplyJson::Whole(&body))?;
            }
        }
        self.reply.finish(self.protocol, self.reader.may_omit_stop_reason())
    }

    fn event(&mut self, data: &[u8]) -> Result<(), ModelFailure> {
        if self.stage() == ReplyStage::Ended {
            return Ok(());
        }
        if is_done(data) {
            self.reply.end();
            return Ok(());
        }
        let event = parse(data)?;
        // The event is read before it is checked for an error, because an error may carry the usage.
        let read = self.reader.event(&event, &mut self.reply);
        reported_error(&event).and(read)?;
        self.notify(ReplyJson::Event(&event))
    }

    fn notify(&self, json: ReplyJson<'_>) -> Result<(), ModelFailure> {
        self.on_json.map_or(Ok(()), |on_json| on_json(json))
    }
}

fn is_done(data: &[u8]) -> bool {
    data.trim_ascii() == b"[DONE]"
}

fn parse(json: &[u8]) -> Result<Value, ModelFailure> {
    serde_json::from_slice(json).map_err(|error| {
        ModelFailure::misbehaved(
            format!("the model's reply is not valid JSON: {error}"),
            Retry::Soon,
        )
    })
}

fn reported_error(event: &Value) -> Result<(), ModelFailure> {
    if present(event, "error").is_some() || string(event, "type") == "error" {
        return Err(ModelFailure::from_event(event));
    }
    Ok(())
}
