//! What follows the agent's end: what changed, what it cost, and what is to become of it.

use std::io;

use glas_core::Result;
use glas_core::channel::Status;
use glas_core::evidence::{ExecutionEvidence, Outcome};
use glas_core::review::{ApplyOptions, ReviewKind};
use tokio::time::{Instant, sleep_until};

use super::keys::Kind;
use super::question::PAUSE;
use super::runs::Report;
use super::tty::Tty;
use crate::commands::apply::automatic::Automatic;
use crate::commands::run::signals::Signals;
use crate::commands::{CommandContext, apply, diff, parse, run, waiting};
use crate::view::suggestions::Suggestions;
use crate::view::{self, BOLD, DIM, PLAIN, RED, count, foot, paint};
use crate::{output, screen};

/// Only the newest notices are printed again.
const MAX_NOTICES: usize = 20;

#[derive(Clone, Copy, PartialEq)]
enum Choice {
    Apply,
    Diff,
    Branch,
    Keep,
}

pub(super) async fn leave(
    context: &CommandContext,
    report: Report,
    was_stopped: bool,
    automatic: Automatic,
) -> Result<Status> {
    output::progress(&ending(&report, was_stopped));
    let mut status = status(&report, was_stopped);
    let last = report.runs.iter().rfind(|run| run.outcome != Some(Outcome::Refused));
    let (Some(agent), Some(last)) = (&report.agent, last) else { return Ok(status) };

    let left = waiting::left_by(context, last).await.unwrap_or_default();
    output::progress(&view::waiting::in_full(&left, screen::layout(&io::stderr())));
    if !report.was_signalled
        && report.is_work_whole
        && let Err(error) = automatic.after(context, last, false).await
    {
        output::progress(&view::error(&error));
        status = Status::Failure;
    }
    let cost = foot::parts(&view::chat::total(&report.runs), None);
    if !cost.is_empty() {
        output::progress(&format!("\n{}\n", foot::line(&cost)));
    }
    if let Err(error) = offer_changes(context, last, !report.was_signalled).await {
        output::progress(&view::error(&error));
        status = Status::Failure;
    }
    output::progress(&how_to_resume(context, last, agent));
    Ok(status)
}

/// The notices that the agent's screen has taken away, and what went wrong.
fn ending(report: &Report, was_stopped: bool) -> String {
    let mut notices: Vec<&str> = Vec::new();
    for notice in report.notices.iter().rev() {
        if notices.len() < MAX_NOTICES && !notices.contains(&notice.as_str()) {
            notices.push(notice);
        }
    }
    let mut out: String = notices.into_iter().rev().collect();
    if let (Some(agent), Some(exit)) = (&report.agent, report.exit)
        && !(exit.success() || was_stopped || report.was_signalled)
    {
        out += &(paint(RED.bold(), format!("{agent} ended: {exit}")) + "\n");
    }
    out + &report.error.as_ref().map(view::error).unwrap_or_default()
}

/// A turn that failed does not count, since the person has seen that and gone on.
fn status(report: &Report, was_stopped: bool) -> Status {
    let opening = report.runs.first().map_or(Status::Failure, run::status);
    match &report.error {
        _ if was_stopped || report.was_signalled => Status::Cancelled,
        Some(error) => error.into(),
        None if opening != Status::Success => opening,
        None if report.exit.is_some_and(|exit| !exit.success()) => Status::Failure,
        None => Status::Success,
    }
}

/// Shows the session's unapplied changes, and does with them what the person chooses.
async fn offer_changes(
    context: &CommandContext,
    run: &ExecutionEvidence,
    may_ask: bool,
) -> Result<()> {
    let (id, mut options) = (run.run_id.as_str(), ApplyOptions::default());
    options.unseen = true;
    let review = context.harness.review(&context.user, id, &options).await?;
    if review.kind == ReviewKind::Applied {
        return Ok(());
    }
    let stat = view::stat::stat(&review);
    if !stat.is_empty() {
        output::progress(&format!("\n{}\n{stat}", paint(BOLD, "Changed, and not applied")));
    }
    let suggestions =
        Suggestions { run_id: id, options: &options, in_chat: false, top: review.repo.as_deref() };
    output::progress(&view::remarks::of_review(&review, &suggestions));
    if review.kind != ReviewKind::Pending || review.files.is_empty() {
        return Ok(());
    }
    loop {
        let choice = if may_ask { choose().await? } else { Choice::Keep };
        let done = match choice {
            Choice::Apply => apply::perform(parse([id])?, context, None).await,
            Choice::Branch => apply::perform(parse([id, "--branch"])?, context, None).await,
            Choice::Diff => diff::perform(parse([id])?, context, None).await,
            Choice::Keep => break,
        };
        match done {
            Ok(_) if choice == Choice::Diff => {}
            Ok(_) => return Ok(()),
            Err(error) => output::progress(&view::error(&error)),
        }
    }
    let [diff, apply] = ["diff", "apply"].map(|verb| view::command(&[verb, id]));
    let kept = count(review.files.len(), "changed file");
    output::progress(&format!("Kept {kept} for later.\nTo review: {diff}\nTo apply:  {apply}\n"));
    Ok(())
}

/// Asks for one key. A signal, or a terminal that has gone, keeps the changes.
async fn choose() -> Result<Choice> {
    let mut signals = Signals::listen()?;
    let Ok(mut tty) = Tty::open() else { return Ok(Choice::Keep) };
    tty.write("\x1b[?2004h".into());
    let choice = tokio::select! {
        () = signals.next(true) => None,
        choice = read_choice(&mut tty) => choice,
    };
    tty.write("\x1b[?2004l\r\n".into());
    Ok(choice.unwrap_or(Choice::Keep))
}

async fn read_choice(tty: &mut Tty) -> Option<Choice> {
    // An agent can end in the middle of a word, whose next letter must not apply anything.
    let mut listens_from = Instant::now() + PAUSE;
    loop {
        tokio::select! {
            biased;
            inputs = tty.read() => if inputs?.iter().any(|input| input.kind != Kind::Report) {
                listens_from = Instant::now() + PAUSE;
            },
            () = sleep_until(listens_from) => break,
        }
    }
    let [a, d, b, k] = ["a", "d", "b", "k"].map(|key| paint(BOLD, key));
    let choices =
        format!("\r\n{a} apply   {d} see the diff   {b} make a branch   {k} keep for later ");
    tty.write(output::for_stream(&io::stdout(), &choices));
    loop {
        for input in tty.read().await? {
            return Some(match input.kind {
                Kind::Text(b'a' | b'A') => Choice::Apply,
                Kind::Text(b'd' | b'D') => Choice::Diff,
                Kind::Text(b'b' | b'B') => Choice::Branch,
                Kind::Text(b'k' | b'K')
                | Kind::Enter
                | Kind::Escape
                | Kind::Control(b'c' | b'd') => Choice::Keep,
                _ => continue,
            });
        }
    }
}

fn how_to_resume(context: &CommandContext, run: &ExecutionEvidence, agent: &str) -> String {
    let Some(session) = &run.session_id else { return String::new() };
    let actor = run.actor.to_string();
    let mut words = vec!["launch", "--session", session];
    words.extend(context.catalogs.iter().flat_map(|folder| ["--catalog", folder]));
    if run.actor != context.user.actor {
        words.extend(["--actor", &actor]);
    }
    let warning = format!("{agent}'s own resume command would run it outside Glas.");
    format!("{} {}\n{}\n", paint(PLAIN, "To resume:"), view::command(&words), paint(DIM, warning))
}
