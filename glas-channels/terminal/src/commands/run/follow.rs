//! Follows a run to its end, passing on answers and the request to stop.

use std::time::{Duration, Instant};

use glas_core::event::Event;
use glas_core::evidence::ExecutionEvidence;
use glas_core::harness::Started;
use glas_core::{Code, Error, Result, Timestamp};
use rustix::process::Signal;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{MissedTickBehavior, interval};

use super::progress::RunProgress;
use super::prompt::{self, Keyboard};
use crate::commands::CommandContext;
use crate::{output, screen, view};

const FRAME: Duration = Duration::from_millis(100);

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
    let (escape, mut escaped) = mpsc::channel(1);
    cancelling.spawn(async move {
        tokio::select! {
            Some(()) = stop.recv() => announce.send(()).await.ok()?,
            Some(()) = escaped.recv() => {}
            else => return None,
        }
        harness.cancel(&user, &run_id).await.err()
    });
    let is_live = screen::layout(&std::io::stderr()).columns.is_some();
    let mut frames = interval(FRAME);
    frames.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let resumed = keyboard.is_some().then(|| signal(SignalKind::from_raw(Signal::CONT.as_raw())));
    let mut resumed = resumed.transpose()?;
    if is_live {
        screen::suspend::listen();
    }
    let mut typist =
        progress.typing.as_ref().map(|_| Keyboard::new(std::io::stdin())).transpose()?;
    loop {
        // A job in the background that read the terminal would be stopped.
        let may_type = typist.is_some() && screen::live_rows() > 0;
        let asked = progress.open_question().map(str::to_owned);
        let (mut ended, mut is_due) = (None, false);
        if is_live {
            progress.lay_out(screen::layout(&std::io::stderr()));
        }
        tokio::select! {
            biased;
            Some(()) = stopping.recv() => progress.cancelling(),
            // Before the events, so that no key is left unread when a question comes.
            Some(keys) = async { Some(typist.as_ref()?.bytes().await) }, if may_type && asked.is_none() => {
                match (keys, &mut progress.typing) {
                    (Some(keys), Some(typing)) => typing.press(&keys, Instant::now()),
                    _ => typist = None,
                }
                is_due = true;
            }
            _ = frames.tick(), if is_live && asked.is_none() => is_due = true,
            // The shell has written below the prompt.
            Some(()) = async { resumed.as_mut()?.recv().await } => {
                output::live(progress.asked().map(prompt::choices).unwrap_or_default()).await;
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
                progress.tell(&view::error(&error.context("cannot cancel the run")));
            }
            Some(line) = async { Some(keyboard.as_mut()?.line().await) }, if asked.is_some() => {
                answer(context, progress, line).await;
            }
        }
        if let Some(typing) = &mut progress.typing {
            let now = Instant::now();
            let (is_escaped, is_busy) = (typing.take_escape(now), typing.is_busy(now));
            if is_escaped && escape.try_send(()).is_ok() {
                progress.interrupting();
            }
            progress.set_typing(is_busy && typist.is_some());
        }
        // What was typed before a question, or for one that has gone, answers nothing.
        if progress.open_question() != asked.as_deref()
            && let Some(keyboard) = &mut keyboard
        {
            draw(String::new(), Vec::new()).await;
            keyboard.discard();
        }
        if !is_live {
            output::live(progress.take()).await;
        } else if is_due || progress.has_news() || ended.is_some() {
            let live = progress.live(screen::live_rows(), Timestamp::now());
            draw(progress.take(), live).await;
        }
        if let Some(result) = ended {
            return result;
        }
    }
}

/// It writes off the thread that drives the run: a terminal that stalls must not stall that.
async fn draw(lasting: String, live: Vec<String>) {
    let _ = tokio::task::spawn_blocking(move || screen::draw(&lasting, &live)).await;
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
