//! The `run` mode: one `opencode run`, and the events that it prints.

use glas_core::workspace::Exit;
use glas_core::{Error, Result};
use glas_workspace::agent;
use serde_json::Value;

use crate::launch::{self, Launcher};
use crate::session;

pub(crate) async fn run(launcher: &Launcher) -> Result<String> {
    let previous = session::previous(&*launcher.context).await?;
    match attempt(launcher, previous.as_deref()).await {
        Err(error) if previous.is_some() && is_lost(&error) => {
            session::report_lost(&*launcher.context);
            attempt(launcher, None).await
        }
        ending => ending,
    }
}

fn is_lost(error: &Error) -> bool {
    error.message.starts_with("OpenCode ended") && error.message.ends_with("Session not found")
}

async fn attempt(launcher: &Launcher, resumed: Option<&str>) -> Result<String> {
    let context = &*launcher.context;
    // A title saves the model request that would make one up.
    let [flag, value] = resumed.map_or(["--title", "Glas"], |id| ["--session", id]);
    let mut command = launcher.command("agent", &["run", "--format", "json", flag, value]).await?;
    command.env.push(("NO_COLOR".into(), "1".into()));
    let mut opencode = launcher.start(command).await?;
    if !launch::guarded(&mut opencode).await? {
        return Err(opencode.ended_early().await);
    }
    // On its input, a prompt is never taken for a flag or a command.
    opencode.write(agent::prompt(context.task()).as_bytes()).await?;
    opencode.close_input();

    let mut turn = LatestReply::default();
    let mut remembered = resumed.is_some();
    while let Some(event) = opencode.next().await? {
        if !remembered && event.get("sessionID").is_some() {
            session::remember(context, event.get("sessionID").and_then(Value::as_str)).await?;
            remembered = true;
        }
        session::follow_calls(context, &event)?;
        turn.follow(&event);
    }
    match (turn.ending, opencode.finish().await?) {
        (Some(Err(error)), _) => Err(error),
        // It exits with 1 also after an error that it got over, such as a full context window.
        (Some(Ok(())), Some(Exit::Code(0 | 1))) => Ok(turn.text),
        _ => Err(opencode.ended_early().await),
    }
}

/// The model's latest reply.
#[derive(Default)]
struct LatestReply {
    text: String,
    /// `None` while more is to come.
    ending: Option<Result<()>>,
}

impl LatestReply {
    fn follow(&mut self, event: &Value) {
        let field = |place| event.pointer(place).and_then(Value::as_str).unwrap_or_default();
        match field("/type") {
            "step_start" => *self = Self::default(),
            "text" => self.text.push_str(field("/part/text")),
            "step_finish" if field("/part/reason") != "tool-calls" => {
                self.ending.get_or_insert(Ok(()));
            }
            "error" => {
                self.ending = Some(Err(session::gave_up(event.get("error").unwrap_or(event))));
            }
            _ => {}
        }
    }
}
