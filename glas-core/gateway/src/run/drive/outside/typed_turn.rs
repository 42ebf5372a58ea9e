//! Serving a launched agent's requests for one turn, and telling when that turn is over.

use std::mem::discriminant;
use std::sync::Arc;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt as _, StreamExt as _};
use glas_core::launch::{Interface, RequestRole, TurnEnd};
use glas_core::rein::{ReinContext, Task};
use glas_core::{Code, Error, Result, text};
use glas_model::relay::{Amendment, Answered, Exchange, RelayContext};
use glas_workspace::agent;

use super::OutsideAgent;
use super::gated::RelayGovernor;
use crate::launched::{Launched, Request};
use crate::run::drive::model::Model;

/// Answers the request that waits in the inbox, and all that follow from it.
pub(in crate::run::drive) async fn serve_turn(
    launched: &Launched,
    interface: &dyn Interface,
    first: &RequestRole,
    context: Arc<dyn ReinContext>,
    (outside, model): (&OutsideAgent, &Model),
) -> Result<()> {
    let mut inbox = launched.inbox.lock().await;
    if let (RequestRole::Main(_), Some(request)) = (first, &inbox.first) {
        tell_news(outside, context.task(), &request.exchange)?;
    }
    let mut busy = BusyAgent { launched, outside, has_stopped: false };
    let governor = RelayGovernor::new(outside, model);
    let relay = RelayContext::new(model.endpoint().clone(), &governor)?;
    let mut followed = interface.follow(context, first).fuse();
    let mut hung = std::pin::pin!(governor.until_hung());
    let mut answers = FuturesUnordered::new();
    let mut progress = TurnProgress::default();
    loop {
        tokio::select! {
            biased;
            ended = &mut followed => match ended.inspect(|end| busy.has_stopped = *end != TurnEnd::Done)? {
                TurnEnd::Done => (progress.is_answered, progress.is_at_prompt) = (true, true),
                TurnEnd::Interrupted => return Err(interrupted()),
                TurnEnd::Failed(why) => {
                    let why = text::preview(&outside.scope.recorder().masker().text(&why), 500);
                    let cause = format_args!("gave up: {}", text::visible(&why));
                    return Err(agent::failure(interface.name(), cause));
                }
            },
            Some((leads, answered)) = answers.next() => match answered? {
                Answered::Abandoned if leads => {
                    busy.has_stopped = true;
                    return Err(interrupted());
                }
                Answered::Finally if leads => progress.is_answered = true,
                Answered::Abandoned | Answered::Finally | Answered::ForNow => {}
            },
            request = inbox.next(interface) => {
                if is_of_next_turn(first, request.role.as_ref()) {
                    (inbox.first, busy.has_stopped) = (Some(request), true);
                    let is_over = progress.is_answered || !matches!(first, RequestRole::Main(_));
                    return if is_over { Ok(()) } else { Err(interrupted()) };
                }
                let Request { mut exchange, role } = request;
                let leads = role.as_ref().is_some_and(|role| discriminant(role) == discriminant(first));
                if leads {
                    exchange.stop_at_hang_up();
                    (progress.is_answered, progress.is_at_prompt) = (false, false);
                }
                progress.has_subagents |= role == Some(RequestRole::Subagent);
                answers.push(relay.answer(exchange).map(move |answered| (leads, answered)));
            }
            error = &mut hung => return Err(error),
        }
        if answers.is_empty() && inbox.first.is_none() && progress.is_over(outside) {
            busy.has_stopped = true;
            return Ok(());
        }
    }
}

/// Notes, however a turn ends, whether its agent is left with calls to run.
struct BusyAgent<'a> {
    launched: &'a Launched,
    outside: &'a OutsideAgent,
    /// Whether the agent has ended the turn itself.
    has_stopped: bool,
}

impl Drop for BusyAgent<'_> {
    fn drop(&mut self) {
        self.launched.set_must_interrupt(!self.has_stopped && self.outside.calls.any_open());
    }
}

#[derive(Default)]
struct TurnProgress {
    /// Whether the conversation that began the turn has had its last reply.
    is_answered: bool,
    /// Whether the rein has said so too.
    is_at_prompt: bool,
    has_subagents: bool,
}

impl TurnProgress {
    /// A subagent may go on after its parent's last reply, and its calls belong to this turn.
    fn is_over(&self, outside: &OutsideAgent) -> bool {
        self.is_answered && (!outside.calls.any_open() || self.is_at_prompt && !self.has_subagents)
    }
}

fn is_of_next_turn(first: &RequestRole, role: Option<&RequestRole>) -> bool {
    match (first, role) {
        (RequestRole::Main(own), Some(RequestRole::Main(other))) => own.id != other.id,
        (_, role) => matches!(role, Some(RequestRole::Main(_))),
    }
}

fn interrupted() -> Error {
    Error::new(Code::CANCELLED, "the turn was interrupted in the agent's interface")
}

/// The agent writes the user's message, so what Glas has to tell the model is added on the way.
fn tell_news(outside: &OutsideAgent, task: &Task, request: &Exchange) -> Result<()> {
    let (Some(key), news) = (request.last_message_key(), agent::news(task)) else { return Ok(()) };
    let text = match news.as_slice() {
        // An earlier conversation may have had the very same messages.
        [] if outside.calls.amendment(&key).is_some() => String::new(),
        [] => return Ok(()),
        news => format!("From Glas, which runs your workspace:\n\n{}", news.join("\n\n")),
    };
    // It may quote what a call gave back, which no record holds.
    outside.amend(&key, Amendment { original: None, text, is_error: false }, true)
}
