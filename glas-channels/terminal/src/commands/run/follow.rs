//! Follows a run to its end, passing on answers and the request to stop.

use glas_core::event::Event;
use glas_core::evidence::ExecutionEvidence;
use glas_core::harness::Started;
use glas_core::{Code, Error, Result};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::progress::RunProgress;
use super::prompt::{self, Keyboard};
use crate::commands::CommandContext;
use crate::{output, view};

pub(super) async fn follow(
    context: &CommandContext,
    Started { run_id, mut events }: Started,
    progress: &mut RunProgress,
    mut keyboard: Option<Keyboard>,
    mut stop: mpsc::Receiver<()>,
) -> Result<ExecutionEvidence> {
    // A task of its own, so that the run stops even while nobody reads what is shown here.
    let mut cancelling = JoinSet::new();
    let (announce, mut stopping) = mpsc::channel(1);
    let (harness, user) = (context.harness.clone(), context.user.clone());
    cancelling.spawn(async move {
        stop.recv().await?;
        announce.send(()).await.ok()?;
        harness.cancel(&user, &run_id).await.err()
    });
    loop {
        let asked = progress.open_question().map(str::to_owned);
        let mut ended = None;
        tokio::select! {
            biased;
            Some(()) = stopping.recv() => {
                progress.stop_asking("Cancelling. Press Ctrl-C again to quit at once.");
            }
            event = events.recv() => {
                let lost = || Error::new(Code::INTERNAL, "the run ended without evidence");
                let event = event.unwrap_or_else(|| Event::Aborted(lost()));
                ended = match &event {
                    Event::Finished(evidence) => Some(Ok((**evidence).clone())),
                    Event::Aborted(error) => Some(Err(error.clone())),
                    _ => None,
                };
                progress.on_event(event);
            }
            Some(Ok(Some(error))) = cancelling.join_next() => {
                output::live(view::error(&error.context("cannot cancel the run"))).await;
            }
            Some(line) = async { Some(keyboard.as_mut()?.line().await) }, if asked.is_some() => {
                answer(context, progress, line).await;
            }
        }
        // What was typed before a question, or for one that has gone, answers nothing.
        if progress.open_question() != asked.as_deref()
            && let Some(keyboard) = &mut keyboard
        {
            keyboard.discard();
        }
        output::live(progress.take()).await;
        if let Some(result) = ended {
            return result;
        }
    }
}

async fn answer(context: &CommandContext, progress: &mut RunProgress, line: Option<String>) {
    let Some(asked) = progress.asked() else { return };
    // A closed terminal must not count as a denial, so the approval stays pending.
    let Some(line) = line else {
        return progress.stop_asking("The terminal cannot be read; use `glas-harness approvals`.");
    };
    if !line.ends_with('\n') {
        output::live("\n".into()).await;
    }
    let Some(answer) = prompt::answer(asked, &line) else {
        return output::live(prompt::choices(asked)).await;
    };
    let settled = context.harness.decide(&context.user, &asked.id, answer).await;
    if let Err(error) = &settled {
        let fix = "If it still waits, `glas-harness approvals` shows how to answer.\n";
        output::live(view::error(error) + fix).await;
    }
    progress.answered(settled.as_ref().ok());
}
