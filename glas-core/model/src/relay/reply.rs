//! Sends the agent its reply, streamed or whole, as the wire format writes it anew.

use glas_core::model::StopReason;
use serde_json::Value;

use super::REMARK;
use super::responder::{EVENTS, JSON, Responder};
use crate::failure::{ModelFailure, Retry};
use crate::wire::{ErrorResponse, ReplyJson, ReplyWriter};

pub(super) struct ReplySender {
    writer: Box<dyn ReplyWriter>,
    streamed: bool,
    responder: Responder,
}

impl ReplySender {
    pub(super) fn new(writer: Box<dyn ReplyWriter>, streamed: bool, responder: Responder) -> Self {
        Self { writer, streamed, responder }
    }

    /// Takes JSON from the provider, and sends whatever of it may go out before the calls are decided.
    pub(super) fn take(&mut self, json: ReplyJson<'_>) -> Result<(), ModelFailure> {
        match (json, self.streamed) {
            (ReplyJson::Event(event), true) => {
                self.writer.event(event).map(|events| self.send(events))
            }
            (ReplyJson::Whole(body), false) => self.writer.whole(body),
            _ => Err(ModelFailure::misbehaved(
                "the model's server ignored the request's `stream`",
                Retry::Never,
            )),
        }
    }

    /// Keeps a stream alive while the reply may still fail. A reply that is not streamed gets
    /// nothing, because its first byte would fix its status at 200.
    pub(super) fn keep_stream_alive(&mut self) {
        if self.streamed {
            let events = self.writer.keep_alive();
            self.send(events);
        }
    }

    /// Keeps any response alive, once the reply is known to be good.
    pub(super) fn keep_alive(&mut self) {
        self.keep_stream_alive();
        if !self.streamed {
            self.responder.chunk(JSON, " ");
        }
    }

    /// Sends Glas's remarks, the decided calls and the end of the reply.
    pub(super) fn finish(&mut self, remarks: &[&str], calls: Vec<Value>, stop: StopReason) {
        if !remarks.is_empty() {
            let text = format!("{REMARK} {}", remarks.join(&format!("\n\n{REMARK} ")));
            let events = self.writer.add_text(&text);
            if self.streamed {
                self.send(events);
            }
        }
        if !self.streamed {
            return self.responder.chunk(JSON, self.writer.body(calls, stop).to_string());
        }
        let events = self.writer.last_events(calls, stop);
        self.send(events);
        if let Some(marker) = self.writer.end_marker() {
            self.responder.chunk(EVENTS, marker);
        }
    }

    pub(super) fn fail(&mut self, error: &ErrorResponse) {
        if self.streamed {
            self.send([self.writer.error_event(error)]);
        } else {
            self.responder.error(error);
        }
    }

    fn send(&mut self, events: impl IntoIterator<Item = Value>) {
        for event in events {
            self.responder.chunk(EVENTS, self.writer.frame(event));
        }
    }
}
