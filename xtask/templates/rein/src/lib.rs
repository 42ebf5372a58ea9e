//! The smallest agent loop. Glas decides and performs each call, so it is `mediated`.

use std::sync::Arc;

use glas_core::evidence::Enforcement;
use glas_core::model::{Message, ModelRequest};
use glas_core::registry::{Extension, NoConfig};
use glas_core::rein::{Capability, Installation, Rein, ReinContext, ReinTraits};
use glas_core::tool::ToolResult;
use glas_core::{Result, async_trait};

glas_core::register_extension!(extension());

fn extension() -> Extension {
    Extension::rein("sample", "A plain agent loop", |_: NoConfig| Ok(Agent))
}

struct Agent;

#[async_trait]
impl Rein for Agent {
    fn describe(&self) -> ReinTraits {
        use Capability::{FileEditing, Interrupt, MultiTurn, ShellExecution, Streaming};
        let capabilities = [ShellExecution, FileEditing, MultiTurn, Interrupt, Streaming];
        ReinTraits::new(Enforcement::Mediated, capabilities)
    }

    async fn check(&self) -> Result<Installation> {
        Ok(Installation::new(Some(env!("CARGO_PKG_VERSION").into()), Vec::new()))
    }

    async fn run(&self, context: Arc<dyn ReinContext>) -> Result<String> {
        let task = context.task();
        let system = [&task.instructions[..], &task.setup.instructions[..]].concat().join("\n\n");
        let logged = context.session_log().await?.into_iter().map(serde_json::from_value);
        let mut messages = logged.collect::<Result<Vec<Message>, _>>()?;

        let mut next = unanswered(&messages, &task.settled_calls);
        let text = [&task.news[..], std::slice::from_ref(&task.description)].concat().join("\n");
        next.push(Message::User { text, images: task.images.clone() });
        loop {
            remember(&*context, &mut messages, next).await?;
            let request =
                ModelRequest { system: &system, messages: &messages, tools: context.tools() };
            let reply = context.complete(request).await?.message;
            // Before its calls run, so that a crash cannot hide them from the next run.
            remember(&*context, &mut messages, vec![Message::Assistant(reply.clone())]).await?;
            if reply.calls.is_empty() {
                return Ok(reply.text);
            }
            next = context.call_tools(&reply.calls).await?.into_iter().map(Message::Tool).collect();
        }
    }
}

async fn remember(
    context: &dyn ReinContext,
    messages: &mut Vec<Message>,
    new: Vec<Message>,
) -> Result<()> {
    context.append(new.iter().map(serde_json::to_value).collect::<Result<_, _>>()?).await?;
    messages.extend(new);
    Ok(())
}

/// Results for the calls that an interrupted run left open. A provider refuses a call without one.
fn unanswered(messages: &[Message], settled: &[ToolResult]) -> Vec<Message> {
    let Some(Message::Assistant(last)) = messages.last() else { return Vec::new() };
    let results = last.calls.iter().map(|call| {
        let known = settled.iter().find(|result| result.call_id == call.id).cloned();
        known.unwrap_or_else(|| ToolResult::new(&call.id, "It was not run.", true))
    });
    results.map(Message::Tool).collect()
}
