//! The loop: ask the model, have its calls performed, and tell a real end from a failed one.

use glas_core::model::{AssistantMessage, Message, ModelReply, ModelRequest, StopReason};
use glas_core::rein::ReinContext;
use glas_core::tool::ToolCall;
use glas_core::{Code, Error, Result, id, text};

use crate::compaction::{self, CompactionReason};
use crate::conversation::Conversation;
use crate::repeats::RepeatedFailures;
use crate::text_calls::{self, ParsedText};
use crate::window::ContextWindow;
use crate::{prompt, size};

/// How often the model is corrected, with no call in between, before the run fails.
const MAX_CORRECTIONS: usize = 2;
/// How often one request is made smaller and sent again. Each time about halves its size.
const MAX_OVERFLOWS: usize = 10;

/// Does one run's work, and returns the model's last message.
pub(crate) async fn run(context: &dyn ReinContext) -> Result<String> {
    let (task, system) = (context.task(), prompt::system(context));
    let request = (!task.compact_only).then(|| prompt::request(task));
    let mut agent = AgentLoop {
        context,
        conversation: Conversation::open(context, prompt::news(task), request).await?,
        window: ContextWindow::new(task, size::of_preamble(&system, context.tools())),
        system,
        repeats: RepeatedFailures::default(),
        last_message: String::new(),
        unfinished: String::new(),
        corrections: 0,
    };
    if task.compact_only {
        let done = agent.compact(CompactionReason::Asked).await?;
        return Ok(if done {
            "The conversation is compacted."
        } else {
            "There is nothing to compact."
        }
        .into());
    }
    loop {
        let reply = agent.ask().await?;
        let next = agent.take(reply).await?;
        let typed = context.take_messages().await?;
        if typed.is_empty() && next == NextStep::End {
            return Ok(agent.last_message);
        }
        agent.conversation.add(typed).await?;
    }
}

struct AgentLoop<'a> {
    context: &'a dyn ReinContext,
    system: String,
    conversation: Conversation<'a>,
    window: ContextWindow,
    repeats: RepeatedFailures,
    last_message: String,
    /// The text so far of a message that the output limit split over several replies.
    unfinished: String,
    corrections: usize,
}

#[derive(PartialEq)]
enum NextStep {
    Ask,
    End,
}

impl AgentLoop<'_> {
    async fn ask(&mut self) -> Result<ModelReply> {
        if self.window.is_full(self.conversation.size()) {
            self.compact(CompactionReason::Filling).await?;
        }
        let mut overflows = 0;
        loop {
            let size = self.conversation.size();
            let messages = self.conversation.checked()?;
            let request =
                ModelRequest { system: &self.system, messages, tools: self.context.tools() };
            match self.context.complete(request).await {
                Ok(reply) => {
                    self.window.answered(size, reply.usage);
                    return Ok(reply);
                }
                Err(error) if error.code == Code::CONTEXT_OVERFLOW => {
                    self.window.overflowed(size);
                    overflows += 1;
                    if overflows > MAX_OVERFLOWS
                        || !self.compact(CompactionReason::Overflow).await?
                    {
                        return Err(beyond_compaction(&error));
                    }
                }
                Err(error) => return Err(error),
            }
        }
    }

    async fn compact(&mut self, reason: CompactionReason) -> Result<bool> {
        let Self { context, system, conversation, window, .. } = self;
        let done =
            compaction::compact(*context, system, conversation, window.room(), reason).await?;
        window.compacted(conversation.size());
        Ok(done)
    }

    async fn take(&mut self, reply: ModelReply) -> Result<NextStep> {
        let ModelReply { mut message, stop, .. } = reply;
        if stop == StopReason::Refusal {
            return Err(refusal(&message.text));
        }
        let said = std::mem::take(&mut self.unfinished) + &message.text;
        let silent = said.trim().is_empty();
        if !silent {
            self.last_message.clone_from(&said);
        }
        let cut_off = stop == StopReason::Length;
        if !message.calls.is_empty() {
            return self.perform(message, cut_off).await;
        }
        if cut_off {
            self.unfinished = said;
            return self.correct(message, UnusableReply::CutOff).await;
        }
        if silent {
            return match self.conversation.history().messages.last() {
                Some(Message::Tool(_)) => Ok(NextStep::End),
                _ => self.correct(message, UnusableReply::Silent).await,
            };
        }
        let allowed = self.context.task().text_tool_calls;
        match text_calls::find(&said, self.context.tools()) {
            ParsedText::Prose => {
                self.conversation.add_reply(message).await?;
                Ok(NextStep::End)
            }
            ParsedText::Calls { prose, calls } if allowed => {
                for (name, arguments) in calls {
                    message.calls.push(ToolCall { id: id::new_id("call")?, name, arguments });
                }
                self.last_message.clone_from(&prose);
                self.perform(AssistantMessage { text: prose, ..message }, false).await
            }
            ParsedText::Broken if allowed => {
                self.correct(message, UnusableReply::BrokenTextCall).await
            }
            ParsedText::Calls { .. } | ParsedText::Broken => {
                self.correct(message, UnusableReply::TextCall).await
            }
        }
    }

    /// The calls are on record before they run, so that a later process can close them.
    async fn perform(&mut self, message: AssistantMessage, cut_off: bool) -> Result<NextStep> {
        self.corrections = 0;
        let calls = message.calls.clone();
        self.conversation.add_reply(message).await?;
        let results = self.context.call_tools(&calls).await?;
        let reminder = cut_off.then(|| UnusableReply::CutOff.correction());
        let verdict = self.repeats.watch(&calls, &results);
        let warning = verdict.as_ref().ok().cloned().flatten();
        let results = results.into_iter().map(Message::Tool);
        self.conversation.add(results.chain(reminder).chain(warning).collect()).await?;
        verdict.map(|_| NextStep::Ask)
    }

    async fn correct(
        &mut self,
        message: AssistantMessage,
        reply: UnusableReply,
    ) -> Result<NextStep> {
        self.conversation.add_reply(message).await?;
        if self.corrections == MAX_CORRECTIONS {
            let cause = format!("{}, even after {MAX_CORRECTIONS} corrections", reply.cause());
            return Err(Error::new(Code::MODEL_MISBEHAVED, cause).hint(reply.fix()));
        }
        self.corrections += 1;
        self.context.notice(&format!("{}; asking again", reply.cause()));
        self.conversation.add(vec![reply.correction()]).await?;
        Ok(NextStep::Ask)
    }
}

/// A reply that neither calls a tool nor ends the work.
#[derive(Clone, Copy)]
enum UnusableReply {
    CutOff,
    Silent,
    TextCall,
    BrokenTextCall,
}

impl UnusableReply {
    fn cause(self) -> &'static str {
        match self {
            Self::CutOff => "the model's reply was cut off at its output limit",
            Self::Silent => "the model's reply was empty",
            Self::TextCall => "the model wrote a tool call as plain text, so it did not run",
            Self::BrokenTextCall => "the model wrote a tool call as text that cannot be read",
        }
    }

    fn fix(self) -> &'static str {
        match self {
            Self::CutOff => "raise the model's output limit or context size, or split the task",
            Self::Silent | Self::BrokenTextCall => {
                "check that the server uses this model's chat template, or choose another model"
            }
            Self::TextCall => {
                "turn on the server's tool-call parser for this model, or set `text_tool_calls: true` under the profile's `model`"
            }
        }
    }

    fn correction(self) -> Message {
        let text = match self {
            Self::CutOff => {
                "Your reply was cut off at the output limit. Go on from where it stopped. A tool call that was cut off did not run: send it again in smaller pieces."
            }
            Self::Silent => "Your reply was empty. Go on with the task, or give your final answer.",
            Self::TextCall => {
                "You wrote a tool call as plain text, so nothing ran. Make it as a real tool call. If you only meant to quote it, answer again and explain it after the quote."
            }
            Self::BrokenTextCall => {
                "Your tool call could not be read, so nothing ran. Write it again, whole and as valid JSON."
            }
        };
        Message::user(text)
    }
}

fn beyond_compaction(overflow: &Error) -> Error {
    let cause = format!(
        "the instructions, tools, pinned notes and request do not fit the model's context window, and compaction can free no more: {}",
        overflow.message
    );
    Error::new(Code::CONTEXT_OVERFLOW, cause)
        .hint("shorten the request or the instructions, offer fewer tools, or use a larger context window")
}

fn refusal(said: &str) -> Error {
    let cause = match text::preview(said, 300) {
        said if said.is_empty() => "the model or its provider declined to answer".to_owned(),
        said => format!("the model or its provider declined to answer: {said}"),
    };
    Error::new(Code::MODEL_REJECTED, cause).hint("reword the task, in a new session")
}
