//! One run, as a turn of the session's Codex thread.

use std::sync::Arc;

use glas_core::image::Image;
use glas_core::jsonrpc::RpcNotification;
use glas_core::outside::OutsideContext;
use glas_core::rein::ReinContext;
use glas_core::workspace::Command;
use glas_core::{Error, Result};
use glas_workspace::agent::{self, failure, text_at};
use serde_json::{Value, json};

use crate::long_output::LongOutputs;
use crate::server::AppServer;
use crate::{NAME, settings};

/// Some models' built-in instructions tell them to use that tool, which Glas switches off.
const NO_CODE_MODE: &str = "There is no `functions.exec` here: call each tool directly.";
/// Codex tells the model the name of the account's shell.
const IN_BASH: &str = "Commands run in bash, whatever shell the environment names.";
const GO_ON: &str = "The conversation was shortened. Go on with the task.";

#[derive(Default)]
struct TurnOutcome {
    last_message: String,
    /// Whether a command or a patch ran.
    progressed: bool,
    error: Option<Value>,
}

/// The session's thread, whose turns a run follows.
struct Thread<'a> {
    id: String,
    outside: &'a dyn OutsideContext,
    outputs: Arc<LongOutputs>,
}

pub(crate) async fn run(
    context: &dyn ReinContext,
    command: Command,
    report_version: bool,
) -> Result<String> {
    let server = &mut AppServer::start(&**context.workspace(), command).await?;
    let client = json!({ "name": "glas-harness", "version": env!("CARGO_PKG_VERSION") });
    let hello = server.call("initialize", json!({ "clientInfo": client })).await?;
    server.notify("initialized").await?;
    // Such as `glas-harness/0.177.3 (Debian 12; x86_64)`.
    let version = text_at(&hello, "/userAgent").split(['/', ' ']).nth(1);
    if let Some(version) = version.filter(|_| report_version) {
        context.outside()?.report_version(version)?;
    }

    let id = open(context, server).await?;
    let thread = Thread { id, outside: context.outside()?, outputs: Arc::default() };
    thread.outside.take_outputs_from(thread.outputs.clone());
    let task = context.task();
    let mut turn = take_turn(server, &thread, &agent::prompt(task), &task.images).await?;
    // Codex compacts ahead of a limit that it knows, but gives up when the provider reports one.
    while turn.error.as_ref().is_some_and(is_overflow) {
        server.call("thread/compact/start", json!({ "threadId": thread.id })).await?;
        if follow(server, &thread).await?.error.is_some() {
            break;
        }
        turn = take_turn(server, &thread, GO_ON, &[]).await?;
        if !turn.progressed {
            break;
        }
    }
    server.finish().await?;
    turn.error.as_ref().map_or(Ok(turn.last_message), |error| Err(failed(error)))
}

/// Resumes the session's thread or starts one, and gives its id.
async fn open(context: &dyn ReinContext, server: &mut AppServer) -> Result<String> {
    let folder = context.workspace().start_folder().to_string_lossy().into_owned();
    // `$name` in a prompt makes Codex read a skill's file unasked, even in an untrusted repo.
    let listed = server.call("skills/list", json!({ "cwds": [folder] })).await?;
    let skills = listed.pointer("/data/0/skills").and_then(Value::as_array);
    let skills: Vec<_> = skills.into_iter().flatten().map(|one| text_at(one, "/path")).collect();
    // Given for a thread, the settings outrank a file that a command has since rewritten.
    let (outside, workspace) = (context.outside()?, &**context.workspace());
    let config = settings::config(outside.relay()?, workspace, outside.state_folder(), &skills);
    let instructions = instructions(context);

    if let Some(thread) = previous(context).await? {
        let params = json!({
            "threadId": thread,
            "excludeTurns": true,
            "cwd": folder,
            "config": config,
            "developerInstructions": instructions,
        });
        match server.request("thread/resume", params).await? {
            Ok(_) => return Ok(thread),
            Err(why) => {
                context.notice(&format!("Codex starts afresh, as its conversation is lost: {why}"));
            }
        }
    }
    let params = json!({ "cwd": folder, "config": config, "developerInstructions": instructions });
    let thread = text_at(&server.call("thread/start", params).await?, "/thread/id").to_owned();
    remember(context, &thread).await?;
    Ok(thread)
}

/// What Glas adds to Codex's own instructions.
pub(crate) fn instructions(context: &dyn ReinContext) -> String {
    format!("{NO_CODE_MODE} {IN_BASH}\n\n{}", agent::instructions(context))
}

/// The thread that the session last used.
pub(crate) async fn previous(context: &dyn ReinContext) -> Result<Option<String>> {
    Ok(context.session_log().await?.last().map(|entry| text_at(entry, "/thread").to_owned()))
}

pub(crate) async fn remember(context: &dyn ReinContext, thread: &str) -> Result<()> {
    context.append(vec![json!({ "thread": thread })]).await
}

async fn take_turn(
    server: &mut AppServer,
    thread: &Thread<'_>,
    prompt: &str,
    images: &[Image],
) -> Result<TurnOutcome> {
    let mut input = vec![json!({ "type": "text", "text": prompt })];
    input.extend(images.iter().map(|Image { media_type, data }| {
        json!({ "type": "image", "url": format!("data:{media_type};base64,{data}") })
    }));
    server.call("turn/start", json!({ "threadId": thread.id, "input": input })).await?;
    follow(server, thread).await
}

/// Waits for the end of the thread's turn. Subagents report under threads of their own.
async fn follow(server: &mut AppServer, thread: &Thread<'_>) -> Result<TurnOutcome> {
    let mut turn = TurnOutcome::default();
    loop {
        let RpcNotification { method, params } = server.notification().await?;
        if let Some(item) = params.get("item").filter(|_| method == "item/completed") {
            thread.pass_on(item);
        }
        if text_at(&params, "/threadId") != thread.id {
            continue;
        }
        match (method.as_str(), text_at(&params, "/item/type")) {
            ("item/completed", "agentMessage") => {
                text_at(&params, "/item/text").clone_into(&mut turn.last_message);
            }
            ("item/completed", "commandExecution" | "fileChange") => turn.progressed = true,
            ("turn/completed", _) => {
                let status = text_at(&params, "/turn/status");
                let error = params.pointer("/turn/error").filter(|error| !error.is_null());
                let stated = || json!({ "message": format!("its turn ended as `{status}`") });
                turn.error = (status != "completed").then(|| error.cloned().unwrap_or_else(stated));
                return Ok(turn);
            }
            _ => {}
        }
    }
}

impl Thread<'_> {
    /// Tells the gateway what a completed item, its own or a subagent's, says of a call.
    fn pass_on(&self, item: &Value) {
        match (text_at(item, "/type"), text_at(item, "/tool")) {
            ("commandExecution", _) => {
                let field = |name| text_at(item, name);
                self.outputs.add(field("/id"), field("/processId"), field("/aggregatedOutput"));
            }
            ("collabAgentToolCall", "spawnAgent" | "sendInput") => {
                let subagent = text_at(item, "/receiverThreadIds/0");
                self.outside.report_subagent(subagent, text_at(item, "/id"));
            }
            _ => {}
        }
    }
}

fn is_overflow(error: &Value) -> bool {
    text_at(error, "/codexErrorInfo") == "contextWindowExceeded"
        || text_at(error, "/message").contains("context_length_exceeded")
}

fn failed(error: &Value) -> Error {
    let failure = failure(NAME, format_args!("failed: {}", text_at(error, "/message")));
    if is_overflow(error) {
        return failure
            .hint("set the profile's `model.context_window`, so that Codex compacts in time");
    }
    failure
}
