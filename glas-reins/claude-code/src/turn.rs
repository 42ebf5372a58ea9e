//! One run: the prompt goes in, and Claude Code works until it prints its result.

use std::sync::Arc;

use glas_core::id::new_id;
use glas_core::image::Image;
use glas_core::rein::{ReinContext, Task};
use glas_core::{Error, Result};
use glas_workspace::agent::{self, JsonLines, Program};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::long_output::LongOutputs;
use crate::{NAME, command, ending};

pub(crate) const CONVERSATION_LOST: &str =
    "Claude Code's conversation is lost, so it starts a new one on the session's files";

/// Does the run's work, and returns the agent's last message.
pub(crate) async fn run(
    context: &dyn ReinContext,
    program: &Program,
    version_is_known: bool,
) -> Result<String> {
    let conversation = last_conversation(context).await?;
    let mut turn = ClaudeRun { context, program, conversation, version_is_known };
    let mut result_line = turn.converse().await?;
    if result_line.startup_failure_reason.as_deref() == Some("resume_target_not_found") {
        context.notice(CONVERSATION_LOST);
        turn.conversation = None;
        result_line = turn.converse().await?;
    }
    if result_line.is_error {
        Err(result_line.into_error())
    } else {
        Ok(result_line.result.unwrap_or_default())
    }
}

/// The id of the conversation that the session goes on with.
pub(crate) async fn last_conversation(context: &dyn ReinContext) -> Result<Option<String>> {
    let log = context.session_log().await?;
    Ok(log.last().and_then(|entry| text(entry, "session_id")).map(str::to_owned))
}

pub(crate) async fn keep_conversation(context: &dyn ReinContext, id: &str) -> Result<()> {
    context.append(vec![json!({ "session_id": id })]).await
}

/// Whether a version or an id that Claude Code gave is fit for a record and for a file's name.
pub(crate) fn is_name(text: &str) -> bool {
    text.len() <= 64
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c))
}

/// The user's message. Claude Code takes its last block for the prompt.
fn content(task: &Task) -> Value {
    let prompt = agent::prompt(task);
    if task.images.is_empty() {
        return prompt.into();
    }
    let images = task.images.iter().map(|Image { media_type, data }| {
        let source = json!({ "type": "base64", "media_type": media_type, "data": data });
        json!({ "type": "image", "source": source })
    });
    images.chain([json!({ "type": "text", "text": prompt })]).collect()
}

struct ClaudeRun<'a> {
    context: &'a dyn ReinContext,
    program: &'a Program,
    conversation: Option<String>,
    version_is_known: bool,
}

/// The `result` line.
#[derive(Deserialize)]
struct ResultLine {
    is_error: bool,
    result: Option<String>,
    #[serde(default)]
    errors: Vec<String>,
    subtype: Option<String>,
    startup_failure_reason: Option<String>,
}

impl ClaudeRun<'_> {
    async fn converse(&mut self) -> Result<ResultLine> {
        let context = self.context;
        let folder = new_id("outputs")?;
        let command =
            command::headless(context, self.program, self.conversation.as_deref(), &folder)?;
        let workspace = Arc::clone(context.workspace());
        context.outside()?.take_outputs_from(Arc::new(LongOutputs { workspace, folder }));
        let mut claude = JsonLines::start(context.workspace().as_ref(), NAME, command).await?;
        let instructions = agent::instructions(context);
        let briefing = json!({
            "subtype": "initialize",
            "appendSystemPrompt": instructions,
            "appendSubagentSystemPrompt": instructions,
        });
        let message = json!({ "role": "user", "content": content(context.task()) });
        claude
            .send(&json!({ "type": "control_request", "request_id": "start", "request": briefing }))
            .await?;
        // `client_composed` keeps a leading `/` and any `@file` as text.
        claude
            .send(&json!({ "type": "user", "client_composed": true, "message": message }))
            .await?;
        claude.close_input();

        while let Some(line) = claude.next().await? {
            match (text(&line, "type"), text(&line, "subtype")) {
                (Some("result"), _) => {
                    return ResultLine::deserialize(&line).map_err(|error| {
                        agent::failure(
                            NAME,
                            format_args!("gave a result that cannot be read: {error}"),
                        )
                    });
                }
                (Some("system"), Some("init")) => self.begin(&line).await?,
                (Some("system"), Some("compact_boundary")) => {
                    context.notice("Claude Code compacted the conversation");
                }
                (Some("system"), Some("task_started")) => {
                    if let Some((id, call)) = text(&line, "task_id").zip(text(&line, "tool_use_id"))
                    {
                        context.outside()?.report_subagent(id, call);
                    }
                }
                _ => ending::follow(context.outside()?, &line),
            }
        }
        Err(claude.ended_early().await)
    }

    /// The conversation's id is stored at once, so that a run that is cut short can be continued.
    async fn begin(&mut self, init: &Value) -> Result<()> {
        let version = text(init, "claude_code_version").filter(|it| is_name(it));
        if let Some(version) = version.filter(|_| !self.version_is_known) {
            self.context.outside()?.report_version(version)?;
            self.version_is_known = true;
        }
        let id = text(init, "session_id").filter(|it| is_name(it));
        if let Some(id) = id.filter(|_| self.conversation.is_none()) {
            keep_conversation(self.context, id).await?;
            self.conversation = Some(id.to_owned());
        }
        Ok(())
    }
}

impl ResultLine {
    fn into_error(self) -> Error {
        let said: Vec<_> = self.result.into_iter().chain(self.errors).collect();
        let why = if said.is_empty() { self.subtype.unwrap_or_default() } else { said.join("; ") };
        agent::failure(NAME, format_args!("gave up: {}", glas_core::text::visible(&why)))
    }
}

fn text<'a>(line: &'a Value, field: &str) -> Option<&'a str> {
    line.get(field)?.as_str()
}
