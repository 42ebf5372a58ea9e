//! Keeps a chat's question on the screen when its run has reached the time limit, and goes on after the answer.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use glas_core::Result;
use glas_core::approval::{Approval, ApprovalStatus};
use glas_core::calls::RunCall;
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
    let calls = context.harness.calls(&context.user, &run.run_id).await?;
    for left in calls.into_iter().filter(RunCall::is_deferred).filter_map(|call| call.approval) {
        let asked = context.harness.approval(&context.user, &left.id).await?;
        if asked.status == ApprovalStatus::Pending {
            let (events, _watcher) = until_settled(context, asked, run.clone());
            show(context, Started { run_id: run.run_id.clone(), events }, progress).await?;
        }
    }
    match series.continuation(&context.caller(Some(run.actor.clone())), &run.run_id).await? {
        Some(started) => show(context, started, progress).await.map(Some),
        None => Ok(None),
    }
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

async fn show(
    context: &CommandContext,
    started: Started,
    progress: &mut RunProgress,
) -> Result<ExecutionEvidence> {
    let keyboard = Some(Keyboard::new(io::stdin())?);
    let (stop, _listener) = signals::first_stop_request()?;
    progress.next_turn();
    progress.follow(&started.run_id);
    follow::follow(context, started, progress, keyboard, stop).await
}
