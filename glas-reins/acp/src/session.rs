//! One run, as a prompt turn of the agent's session.

use std::time::Duration;

use glas_core::rein::ReinContext;
use glas_core::workspace::{Command, Exit, Location};
use glas_core::{ExposeSecret, Result};
use glas_workspace::agent::{self, Program, RpcConnection, failure, text_at};
use glas_workspace::{capture, down_to};
use serde_json::{Value, json};

use crate::config::AcpRein;
use crate::turn::{BetweenTurns, TurnHandler};
use crate::{NAME, placeholders};

const VERSION: u64 = 1;
/// Empties the folder `$0`, and writes each pair of a path and a text that follows.
const MAKE_FRESH_FOLDER: &str = r#"rm -rf "$0" && mkdir "$0" || exit
while [ $# -gt 0 ]; do mkdir -p "${1%/*}" && printf %s "$2" >"$1" || exit; shift 2; done"#;

pub(crate) async fn run(
    context: &dyn ReinContext,
    entry: &AcpRein,
    program: &Program,
) -> Result<String> {
    check_refused_files(context, entry).await?;
    if entry.placeholders().iter().any(|(_, name)| name == "fresh") {
        make_fresh_folder(context, entry).await?;
    }
    let command = command(context, entry, program)?;
    let mut agent = RpcConnection::start(&**context.workspace(), NAME, command).await?;
    let hello = initialize(&mut agent, entry).await?;
    let version = text_at(&hello, "/agentInfo/version");
    if !version.is_empty() && program.package_version().is_none() {
        context.outside()?.report_version(version)?;
    }
    let loads = hello.pointer("/agentCapabilities/loadSession").is_some_and(|can| can == true);
    let (session, briefing) = open(context, &mut agent, entry, loads).await?;
    let message = take_turn(context, &mut agent, entry, &session, &briefing).await?;
    agent.finish().await.map(|()| message)
}

fn command(context: &dyn ReinContext, entry: &AcpRein, program: &Program) -> Result<Command> {
    let outside = context.outside()?;
    let look_up = &mut |name: &str| placeholders::value(name, outside);
    let mut command = Command::new(program.argv());
    command.argv.extend(entry.args.iter().map(|word| placeholders::fill_text(word, look_up)));
    for (name, value) in &entry.env {
        let value = placeholders::fill(value, look_up);
        command
            .env
            .push((name.clone(), value.as_str().map_or_else(|| value.to_string(), Into::into)));
    }
    let secrets = outside.handed_over().iter();
    command.env.extend(secrets.map(|(name, secret)| (name.clone(), secret.expose_secret().into())));
    Ok(command)
}

async fn check_refused_files(context: &dyn ReinContext, entry: &AcpRein) -> Result<()> {
    let workspace = context.workspace();
    // An agent may look in the folder in which it starts, and in each above that.
    let folders = down_to(workspace.workdir()).into_iter();
    let paths = folders.flat_map(|folder| entry.refuse_files.iter().map(|file| folder.join(file)));
    for path in paths.collect::<Vec<_>>() {
        let absent = match workspace.resolve(&workspace.info().root.join(&path)).await? {
            Location::Inside(inside) => matches!(workspace.read(&inside, 0).await, Ok(None)),
            Location::Temporary(_) | Location::Private | Location::Outside => false,
        };
        if !absent {
            let cause = format!("was not started: it would load the repo's `{}`", path.display());
            return Err(failure(NAME, cause).hint("remove that from the repo, or use another rein"));
        }
    }
    Ok(())
}

async fn make_fresh_folder(context: &dyn ReinContext, entry: &AcpRein) -> Result<()> {
    let folder = placeholders::value("fresh", context.outside()?);
    let mut command = Command::new(["sh", "-c", MAKE_FRESH_FOLDER, &folder]);
    for (path, content) in &entry.fresh_files {
        command.argv.extend([format!("{folder}/{path}"), content.clone()]);
    }
    let process = context.workspace().spawn(command).await?;
    let ended = capture(process, b"", Duration::from_mins(1), 1000).await?;
    if ended.exit.is_some_and(Exit::success) {
        return Ok(());
    }
    Err(failure(
        NAME,
        format_args!("left a folder that cannot be made anew: {}", ended.stdout.trim()),
    ))
}

async fn initialize(agent: &mut RpcConnection, entry: &AcpRein) -> Result<Value> {
    let params = json!({
        "protocolVersion": VERSION,
        "clientCapabilities": { "fs": { "readTextFile": false, "writeTextFile": false }, "terminal": false },
        "clientInfo": { "name": "glas-harness", "version": env!("CARGO_PKG_VERSION") },
    });
    let hello = agent.call("initialize", params, &mut BetweenTurns).await?;
    let spoken = hello.get("protocolVersion").unwrap_or(&Value::Null);
    if *spoken != VERSION {
        return Err(failure(NAME, format_args!("speaks version {spoken} of the protocol"))
            .hint(format!("use a release of it that speaks version {VERSION}")));
    }
    if let Some(method) = &entry.auth_method {
        agent.call("authenticate", json!({ "methodId": method }), &mut BetweenTurns).await?;
    }
    Ok(hello)
}

/// Loads the agent's session or starts one. Gives its id, and what it has yet to be told: the
/// protocol has no system prompt.
async fn open(
    context: &dyn ReinContext,
    agent: &mut RpcConnection,
    entry: &AcpRein,
    loads: bool,
) -> Result<(String, String)> {
    let outside = context.outside()?;
    let folder = context.workspace().start_folder().to_string_lossy().into_owned();
    let meta = Value::from(entry.meta.clone());
    let meta = placeholders::fill(&meta, &mut |name| placeholders::value(name, outside));
    if let Some(logged) = context.session_log().await?.last() {
        let session = text_at(logged, "/session");
        let params =
            json!({ "sessionId": session, "cwd": folder, "mcpServers": [], "_meta": meta });
        let loaded = if loads {
            let outcome = agent.request("session/load", params, &mut BetweenTurns).await?;
            outcome.map_err(|error| error.to_string())
        } else {
            Err("it cannot load a session".into())
        };
        match loaded {
            Ok(_) => return Ok((session.to_owned(), String::new())),
            Err(why) => context.notice(&format!("{NAME} starts a new conversation: {why}")),
        }
    }
    let params = json!({ "cwd": folder, "mcpServers": [], "_meta": meta });
    let session =
        text_at(&agent.call("session/new", params, &mut BetweenTurns).await?, "/sessionId")
            .to_owned();
    if session.is_empty() {
        return Err(failure(NAME, "gave its session no id"));
    }
    context.append(vec![json!({ "session": session })]).await?;
    Ok((session, agent::instructions(context) + "\n\n"))
}

async fn take_turn(
    context: &dyn ReinContext,
    agent: &mut RpcConnection,
    entry: &AcpRein,
    session: &str,
    briefing: &str,
) -> Result<String> {
    // The heading keeps a task that starts with `/` from being taken for a command.
    let prompt = format!("{briefing}Your task:\n\n{}", agent::prompt(context.task()));
    let params = json!({ "sessionId": session, "prompt": [{ "type": "text", "text": prompt }] });
    let mut handler = TurnHandler::new(context, entry.protocol.is_none());
    let answer = agent.request("session/prompt", params, &mut handler).await;
    let message = handler.close().await?;
    match answer?.as_ref().map(|result| text_at(result, "/stopReason")) {
        Ok("end_turn") => Ok(message),
        Ok(reason) => Err(failure(NAME, format_args!("stopped early, for the reason `{reason}`"))),
        Err(why) => Err(failure(NAME, format_args!("failed: {why}"))),
    }
}
