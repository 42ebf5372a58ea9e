//! One line of a script.

use std::fmt::Write as _;
use std::time::Duration;

use bytes::Bytes;
use serde_json::{Value, json};

/// What a [`ScriptedModel`](crate::ScriptedModel) answers to one request.
///
/// Unless told otherwise it reports 10 tokens in and 5 out, and gives each call an id of its own.
#[derive(Clone, Debug)]
pub struct Reply {
    pub(super) kind: ReplyKind,
    pub(super) delay: Duration,
    pub(super) headers: Vec<(String, String)>,
    pub(super) left_open: bool,
    pub(super) stalled: bool,
    text: String,
    calls: Vec<(String, Value)>,
    usage: Option<(u64, u64)>,
}

#[derive(Clone, Debug)]
pub(super) enum ReplyKind {
    Message,
    Status(u16, Bytes),
    Raw(Bytes),
    Overflow,
    Hang,
}

impl Reply {
    /// A message.
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::of(ReplyKind::Message) }
    }

    /// A tool call. In the Responses format, a string as `arguments` makes it a free-form one.
    pub fn call(name: impl Into<String>, arguments: Value) -> Self {
        Self::of(ReplyKind::Message).and_call(name, arguments)
    }

    /// A call of `run_terminal_cmd`.
    pub fn shell(command: impl Into<String>) -> Self {
        Self::call("run_terminal_cmd", json!({"command": command.into()}))
    }

    /// This HTTP status and body, labelled as JSON unless a [`header`](Self::header) says otherwise.
    pub fn status(code: u16, body: impl Into<String>) -> Self {
        Self::of(ReplyKind::Status(code, body.into().into()))
    }

    /// Exactly these bytes, as an event stream.
    pub fn raw(events: impl AsRef<[u8]>) -> Self {
        Self::of(ReplyKind::Raw(Bytes::copy_from_slice(events.as_ref())))
    }

    /// The error that the format's own provider gives for a conversation that is too long.
    pub fn overflow() -> Self {
        Self::of(ReplyKind::Overflow)
    }

    /// A streamed message that gets as far as `text`, and then neither goes on nor ends.
    pub fn stalled(text: &str) -> Self {
        Self { stalled: true, ..Self::text(text.repeat(2)).left_open() }
    }

    /// No answer at all, on a connection that stays open.
    pub fn hang() -> Self {
        Self::of(ReplyKind::Hang)
    }

    /// Adds a call to the same message.
    pub fn and_call(mut self, name: impl Into<String>, arguments: Value) -> Self {
        self.calls.push((name.into(), arguments));
        self
    }

    /// Reports these token counts.
    pub fn usage(self, input: u64, output: u64) -> Self {
        Self { usage: Some((input, output)), ..self }
    }

    /// Reports no token counts.
    pub fn without_usage(self) -> Self {
        Self { usage: None, ..self }
    }

    /// Waits this long before answering. Other requests are served meanwhile.
    pub fn delay(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Adds a response header.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Sends the body but never ends it.
    pub fn left_open(self) -> Self {
        Self { left_open: true, ..self }
    }

    pub(crate) fn call_count(&self) -> usize {
        self.calls.len()
    }

    fn of(kind: ReplyKind) -> Self {
        Self {
            kind,
            delay: Duration::ZERO,
            headers: Vec::new(),
            left_open: false,
            stalled: false,
            text: String::new(),
            calls: Vec::new(),
            usage: Some((10, 5)),
        }
    }

    pub(super) fn turn(&self, number: usize) -> ScriptedMessage<'_> {
        let calls = self.calls.iter().zip(1..).map(|((name, arguments), position)| ScriptedCall {
            serial: format!("{number}_{position}"),
            name,
            arguments,
        });
        ScriptedMessage { number, text: &self.text, calls: calls.collect(), usage: self.usage }
    }
}

/// A message, ready to be written in any format.
pub(super) struct ScriptedMessage<'a> {
    pub(super) number: usize,
    pub(super) text: &'a str,
    pub(super) calls: Vec<ScriptedCall<'a>>,
    pub(super) usage: Option<(u64, u64)>,
}

pub(super) struct ScriptedCall<'a> {
    pub(super) serial: String,
    pub(super) name: &'a str,
    pub(super) arguments: &'a Value,
}

/// The creation time of every reply, fixed so that snapshots hold.
pub(super) const CREATED: u64 = 1_700_000_000;

/// `text` in two deltas, so that a client has to join them.
pub(super) fn deltas(text: &str) -> impl Iterator<Item = &str> {
    let halves = text.split_at_checked(text.floor_char_boundary(text.len() / 2));
    <[&str; 2]>::from(halves.unwrap_or((text, ""))).into_iter().filter(|half| !half.is_empty())
}

/// Events that are each named after their `type`.
pub(super) fn named_events(events: impl IntoIterator<Item = Value>) -> String {
    let mut stream = String::new();
    for event in events {
        let name = event.get("type").and_then(Value::as_str).unwrap_or_default();
        let _ = write!(stream, "event: {name}\ndata: {event}\n\n");
    }
    stream
}

/// `object` with one more field, unless its value is null.
pub(super) fn with(mut object: Value, name: &str, value: Value) -> Value {
    if let Some(fields) = object.as_object_mut().filter(|_| !value.is_null()) {
        fields.insert(name.to_owned(), value);
    }
    object
}
