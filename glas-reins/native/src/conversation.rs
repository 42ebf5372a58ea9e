//! The conversation, kept in the session log where an entry is a message or a compaction.

use std::collections::HashSet;

use glas_core::model::{AssistantMessage, Message};
use glas_core::rein::ReinContext;
use glas_core::tool::{ToolCall, ToolResult};
use glas_core::{Code, Error, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{prompt, size};

const NOT_RUN: &str = "This call did not run: the previous run ended before it started.";

/// The key of an entry that replaces all before it.
const COMPACTION: &str = "compaction";

pub(crate) struct Conversation<'a> {
    context: &'a dyn ReinContext,
    history: History,
    /// The messages' estimate in tokens.
    size: usize,
    /// How many messages are known to pair each call with its result.
    paired: usize,
}

/// What the model is sent.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct History {
    pub(crate) messages: Vec<Message>,
    pub(crate) summary: Option<Summary>,
    /// Where this run's messages start.
    #[serde(skip)]
    pub(crate) opening: usize,
    /// Where this run's request is.
    #[serde(skip)]
    pub(crate) request: Option<usize>,
}

/// What stands for the messages that were compacted away.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Summary {
    /// The message that holds it.
    pub(crate) at: usize,
    pub(crate) text: String,
}

impl History {
    /// Where the messages start that the model has yet to answer, with the reply that led to them.
    pub(crate) fn latest(&self) -> usize {
        let reply = self.messages.iter().rposition(|one| matches!(one, Message::Assistant(_)));
        let after_summary = self.summary.as_ref().map_or(0, |summary| summary.at + 1);
        reply.unwrap_or(0).max(self.opening).max(after_summary).min(self.messages.len())
    }

    /// The messages before `cut` that only a new summary would keep.
    pub(crate) fn older(&self, cut: usize) -> Vec<&Message> {
        let kept = [self.request, self.summary.as_ref().map(|summary| summary.at)];
        let before = self.messages.iter().enumerate().take(cut);
        before.filter(|(at, _)| !kept.contains(&Some(*at))).map(|(_, message)| message).collect()
    }
}

impl<'a> Conversation<'a> {
    /// Loads the session's messages, answers the calls left open, and adds what begins this run.
    pub(crate) async fn open(
        context: &'a dyn ReinContext,
        news: Option<Message>,
        request: Option<Message>,
    ) -> Result<Self> {
        let log = context.session_log().await?;
        let start = log.iter().rposition(|entry| entry.get(COMPACTION).is_some());
        let mut history = History::default();
        for mut entry in log.into_iter().skip(start.unwrap_or(0)) {
            match entry.get_mut(COMPACTION) {
                Some(compacted) => history = read(compacted.take())?,
                None => history.messages.push(read(entry)?),
            }
        }
        let mut additions = missing_results(&history.messages, &context.task().settled_calls);
        history.opening = history.messages.len() + additions.len();
        additions.extend(news);
        history.request = request.is_some().then_some(history.messages.len() + additions.len());
        let environment = context.task().environment.as_deref();
        additions.extend(request.map(|it| prompt::with_environment(it, environment, &history)));
        let size = size::of_messages(&history.messages);
        let mut conversation = Self { context, history, size, paired: 0 };
        if context.task().previous_profile.is_some() {
            conversation.take_over().await?;
        }
        conversation.add(additions).await?;
        Ok(conversation)
    }

    /// Takes out what a new model would reject: the signed reasoning of the one before it, and
    /// pictures if it has no vision.
    async fn take_over(&mut self) -> Result<()> {
        let mut history = self.history.clone();
        for message in &mut history.messages {
            match message {
                Message::Assistant(reply) => reply.opaque = None,
                _ if self.context.task().has_vision => {}
                _ => size::drop_images(message, "because you are not shown images"),
            }
        }
        if history.messages == self.history.messages {
            return Ok(());
        }
        self.replace(history).await
    }

    pub(crate) fn history(&self) -> &History {
        &self.history
    }

    pub(crate) fn size(&self) -> usize {
        self.size
    }

    /// The messages, once it is certain that each call is followed by its result.
    pub(crate) fn checked(&mut self) -> Result<&[Message]> {
        let messages = &self.history.messages;
        if !is_paired(messages.get(self.paired..).unwrap_or_default()) {
            let cause = "the session's conversation has a call and a result that do not pair up";
            return Err(Error::new(Code::STORE_UNAVAILABLE, cause)
                .hint("compact the session, or start a new one"));
        }
        self.paired = messages.len();
        Ok(messages)
    }

    pub(crate) async fn add(&mut self, messages: Vec<Message>) -> Result<()> {
        if messages.is_empty() {
            return Ok(());
        }
        let entries = messages.iter().map(serde_json::to_value).collect::<Result<_, _>>()?;
        self.context.append(entries).await?;
        self.size += size::of_messages(&messages);
        self.history.messages.extend(messages);
        Ok(())
    }

    /// Goes on with `history`. The log keeps what it replaces.
    pub(crate) async fn replace(&mut self, history: History) -> Result<()> {
        let entry = Value::from_iter([(COMPACTION, serde_json::to_value(&history)?)]);
        self.context.append(vec![entry]).await?;
        self.size = size::of_messages(&history.messages);
        self.paired = 0;
        self.history = history;
        Ok(())
    }

    /// Adds a reply, less what would make a provider reject every later request: blank text,
    /// arguments that are not an object, and a message with nothing in it.
    pub(crate) async fn add_reply(&mut self, mut reply: AssistantMessage) -> Result<()> {
        if reply.text.trim().is_empty() {
            if reply.calls.is_empty() {
                return Ok(());
            }
            reply.text.clear();
        }
        for call in reply.calls.iter_mut().filter(|call| !call.arguments.is_object()) {
            call.arguments = json!({});
        }
        self.add(vec![Message::Assistant(reply)]).await
    }
}

fn read<T: DeserializeOwned>(entry: Value) -> Result<T> {
    serde_json::from_value(entry).map_err(|_| {
        Error::new(Code::STORE_UNAVAILABLE, "the session's conversation has an unreadable entry")
            .hint("continue it with the version of glas-harness that wrote it, or start a new one")
    })
}

fn is_paired(messages: &[Message]) -> bool {
    let mut open = [].iter();
    let in_order = messages.iter().all(|message| match message {
        Message::Tool(result) => {
            open.next().is_some_and(|call: &ToolCall| call.id == result.call_id)
        }
        Message::User { .. } => open.len() == 0,
        Message::Assistant(reply) => std::mem::replace(&mut open, reply.calls.iter()).len() == 0,
    });
    in_order && open.len() == 0
}

/// Only the last reply can have open calls, because each run closes them before it adds anything.
fn missing_results(messages: &[Message], settled: &[ToolResult]) -> Vec<Message> {
    let mut answered = HashSet::new();
    for message in messages.iter().rev() {
        match message {
            Message::Tool(result) => {
                answered.insert(&result.call_id);
            }
            Message::Assistant(reply) => {
                let open = reply.calls.iter().filter(|call| !answered.contains(&call.id));
                return open.map(|call| Message::Tool(outcome(&call.id, settled))).collect();
            }
            Message::User { .. } => break,
        }
    }
    Vec::new()
}

fn outcome(call_id: &str, settled: &[ToolResult]) -> ToolResult {
    let known = settled.iter().find(|result| result.call_id == call_id).cloned();
    known.unwrap_or_else(|| ToolResult {
        call_id: call_id.into(),
        text: NOT_RUN.into(),
        is_error: true,
        images: Vec::new(),
    })
}
