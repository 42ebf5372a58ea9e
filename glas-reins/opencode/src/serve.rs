//! The `serve` and `tui` modes: one prompt through the API of `opencode serve`.

use std::sync::Arc;
use std::time::Duration;

use glas_core::Result;
use glas_core::rein::ReinContext;
use glas_workspace::agent::{self, JsonLines, failure};
use serde_json::{Value, json};

use crate::api::ServerApi;
use crate::launch::{self, Launcher, START_WAIT};
use crate::screen::Screen;
use crate::{NAME, session};

/// How long a server that dropped a connection may take to turn out dead.
const DEATH_WAIT: Duration = Duration::from_secs(2);

pub(crate) async fn run(launcher: Arc<Launcher>, screen: Option<Screen>) -> Result<String> {
    let context = &*launcher.context;
    let api = ServerApi::reserve(Arc::clone(context.workspace())).await?;
    let arguments = ["serve", "--hostname", "127.0.0.1", "--port", &api.port.to_string()];
    let mut command = launcher.command("agent", &arguments).await?;
    command.env.push(api.password_variable());
    let mut server = launcher.start(command).await?;

    let work = |guarded: tokio::sync::oneshot::Receiver<()>| async {
        let opened = async {
            api.ready().await;
            let session = open_session(context, &api).await?;
            guarded.await.map_err(|_| launch::not_ready())?;
            Ok(session)
        };
        let opened: Result<String> =
            tokio::time::timeout(START_WAIT, opened).await.map_err(|_| launch::not_ready())?;
        let session = opened?;
        let answer = prompt(context, &api, &session);
        match screen {
            Some(screen) => screen.shown_during(answer, &launcher, &api, &session).await,
            None => answer.await,
        }
    };
    let (announce, guarded) = tokio::sync::oneshot::channel();
    let watch = async {
        if launch::guarded(&mut server).await? {
            let _ = announce.send(());
        }
        ended(context, &mut server).await
    };
    let answer = tokio::select! {
        biased;
        watched = watch => watched.map(|()| None)?,
        answer = work(guarded) => Some(answer),
    };
    match answer {
        Some(Ok(message)) => last_message(&message),
        // The server's exit status and errors tell more than a broken connection does.
        Some(Err(error))
            if tokio::time::timeout(DEATH_WAIT, ended(context, &mut server)).await.is_err() =>
        {
            Err(error)
        }
        _ => Err(server.ended_early().await),
    }
}

async fn ended(context: &dyn ReinContext, server: &mut JsonLines) -> Result<()> {
    while let Some(event) = server.next().await? {
        session::follow_calls(context, &event)?;
    }
    Ok(())
}

async fn open_session(context: &dyn ReinContext, api: &ServerApi) -> Result<String> {
    if let Some(id) = session::previous(context).await? {
        if api.get(&format!("/session/{id}")).await?.is_some() {
            return Ok(id);
        }
        session::report_lost(context);
    }
    // A title saves the model request that would make one up.
    let created = api.post("/session", &json!({ "title": context.task().title })).await?;
    session::remember(context, created.get("id").and_then(Value::as_str)).await
}

/// The agent's last message, once it has finished.
async fn prompt(context: &dyn ReinContext, api: &ServerApi, session: &str) -> Result<Value> {
    let message = json!({ "parts": [{ "type": "text", "text": agent::prompt(context.task()) }] });
    api.post(&format!("/session/{session}/message"), &message).await
}

fn last_message(message: &Value) -> Result<String> {
    if let Some(error) = message.pointer("/info/error") {
        return Err(session::gave_up(error));
    }
    let parts = message.get("parts").and_then(Value::as_array);
    let parts = parts.ok_or_else(|| failure(NAME, "answered the prompt with no message"))?;
    let texts = parts.iter().filter(|part| part.get("type").is_some_and(|kind| kind == "text"));
    Ok(texts.filter_map(|part| part.get("text")?.as_str()).collect())
}
