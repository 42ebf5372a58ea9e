//! Keeps a chat's question on the screen when its run has reached the time limit, and goes on after the answer.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use glas_core::Result;
use glas_core::approval::{Approval, ApprovalStatus};
use glas_core::event::Event;
use glas_core::evidence::{ExecutionEvidence, Outcome};
use glas_core::harness::Started;
use glas_core::series::RunSeries;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::progress::RunProgress;
use super::prompt::Keyboard;
use super::{follow, signals};
use crate::commands::CommandContext;
use crate::commands::waiting::left_by;
use crate::view::layout::joined;
use crate::{screen, view};

/// How often to look for an answer from elsewhere.
const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// Puts what `run` left waiting to the person at the prompt, and shows the run that goes on to its
/// end. `None` if there is no such run.
pub(crate) async fn go_on(
    context: &CommandContext,
    series: &dyn RunSeries,
    run: &ExecutionEvidence,
    progress: &mut RunProgress,
) -> Result<Option<ExecutionEvidence>> {
    if !progress.prompts() || run.outcome != Some(Outcome::LimitExceeded) {
        return Ok(None);
    }
    for asked in left_by(context, run).await? {
        if asked.status == ApprovalStatus::Pending {
            let (events, _watcher) = until_settled(context, asked, run.clone());
            progress.next_turn();
            show(context, Started { run_id: run.run_id.clone(), events }, progress).await?;
        }
    }
    match series.continuation(&context.caller(Some(run.actor.clone())), &run.run_id).await? {
        Some(started) => {
            progress.next_turn();
            show(context, started, progress).await.map(Some)
        }
        None => Ok(None),
    }
}

/// How a chat's turn ends that has left approvals: in place of its error, what happens next.
pub(crate) fn in_chat(left: &[Approval], progress: &RunProgress) -> String {
    let layout = screen::layout(&io::stderr());
    if progress.prompts() {
        let line = "The run reached its time limit. It goes on after your answer.";
        return joined(&layout.rows("", "", line));
    }
    format!(
        "The run reached its time limit.\n{}",
        view::waiting::in_full(left, layout).trim_start()
    )
}

/// The events that `run` would have sent, had it gone on waiting for `asked`.
fn until_settled(
    context: &CommandContext,
    mut asked: Approval,
    run: ExecutionEvidence,
) -> (mpsc::UnboundedReceiver<Event>, JoinSet<Option<()>>) {
    let (sender, events) = mpsc::unbounded_channel();
    let (harness, user) = (Arc::clone(&context.harness), context.user.clone());
    let mut watcher = JoinSet::new();
    watcher.spawn(async move {
        sender.send(Event::ApprovalRequested(Box::new(asked.clone()))).ok()?;
        while asked.status == ApprovalStatus::Pending {
            tokio::time::sleep(POLL_INTERVAL).await;
            match harness.approval(&user, &asked.id).await {
                Ok(now) => asked = now,
                Err(error) => return sender.send(Event::Aborted(error)).ok(),
            }
        }
        sender.send(Event::ApprovalSettled(Box::new(asked))).ok()?;
        sender.send(Event::Finished(Box::new(run))).ok()
    });
    (events, watcher)
}

/// Shows a run that has begun to its end.
pub(crate) async fn show(
    context: &CommandContext,
    started: Started,
    progress: &mut RunProgress,
) -> Result<ExecutionEvidence> {
    let keyboard = progress.prompts().then(|| Keyboard::new(io::stdin())).transpose()?;
    let (stop, _listener) = signals::first_stop_request()?;
    progress.follow(&started.run_id);
    follow::follow(context, started, progress, keyboard, stop).await
}
