//! Makes the conversation smaller: old images go first, then older messages become a summary.

use glas_core::Result;
use glas_core::model::Message;
use glas_core::rein::ReinContext;
use glas_core::text::HeadTail;

use crate::conversation::{Conversation, History, Summary};
use crate::size::{self, BYTES_PER_TOKEN};
use crate::summary::Summariser;

const MAX_SUMMARY_TOKENS: usize = 4000;
/// A result is not cut to less than this, because a summary of it would then tell more.
const MIN_RESULT_BYTES: usize = 200;
const HEADING: &str = "[The conversation was compacted. This summary stands for its earlier part; do not repeat work that is done.]";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum CompactionReason {
    Filling,
    Overflow,
    Asked,
}

/// Shrinks the conversation to at most three quarters of `room` tokens, if it can, and says whether
/// there was anything to take out. A group, below, is a message with the tool results that answer it.
pub(crate) async fn compact(
    context: &dyn ReinContext,
    system: &str,
    conversation: &mut Conversation<'_>,
    room: usize,
    reason: CompactionReason,
) -> Result<bool> {
    let before = conversation.size();
    let mut history = conversation.history().clone();
    let latest = history.latest();
    for (position, message) in history.messages.iter_mut().enumerate().take(latest) {
        if Some(position) != history.request {
            size::drop_images(message, "to fit the context window");
        }
    }
    let without_images = size::of_messages(&history.messages);
    if reason == CompactionReason::Asked
        || without_images == before
        || without_images > room / 4 * 3
    {
        let summariser =
            Summariser { context, system, room, tokens: (room / 4).min(MAX_SUMMARY_TOKENS) };
        let Some(shorter) = condense(history, &summariser, reason, before).await? else {
            return Ok(false);
        };
        history = shorter;
    }
    conversation.replace(history).await?;
    let after = conversation.size();
    context.notice(&format!("compacted the conversation from about {before} to {after} tokens"));
    Ok(true)
}

async fn condense(
    mut history: History,
    summariser: &Summariser<'_>,
    reason: CompactionReason,
    before: usize,
) -> Result<Option<History>> {
    let (room, pinned) = (summariser.room, summariser.context.pinned());
    let request = history.request.and_then(|at| history.messages.get(at)).cloned();
    let held = request.as_ref().map_or(0, size::of_message)
        + pinned.iter().map(|text| size::of_text(text)).sum::<usize>();
    let allowance = (room / 4 * 3).saturating_sub(held + summariser.tokens).max(room / 4);

    let mut cut = history.latest();
    let unanswered = history.request.is_some_and(|at| at >= cut);
    let latest = history.messages.get_mut(cut..).unwrap_or_default();
    if !unanswered && !squeeze(latest, allowance) {
        cut = history.messages.len();
    } else if reason == CompactionReason::Filling {
        cut = widened(&history, cut, (room / 4).min(allowance));
    }
    // With nothing older, the newest group is summarised too: when nothing else gives way, or when
    // cutting it may have cut what is pinned, which only a summary's message repeats.
    let squeezed = size::of_messages(&history.messages) < before;
    let must_go = if squeezed {
        history.summary.is_none() && !pinned.is_empty()
    } else {
        reason == CompactionReason::Overflow
    };
    if must_go && !unanswered && history.older(cut).is_empty() {
        cut = history.messages.len();
    }

    let older = history.older(cut);
    let previous = history.summary.as_ref().map(|summary| summary.text.as_str());
    let text = if older.is_empty() {
        previous.map(|text| HeadTail::cut(text, summariser.tokens * BYTES_PER_TOKEN))
    } else {
        Some(summariser.write(previous, &older, request.as_ref()).await?)
    };
    let replaced = !older.is_empty();
    let history = rebuild(history, cut, text, &pinned);
    Ok((replaced || size::of_messages(&history.messages) < before).then_some(history))
}

/// Cuts the longest parts of the newest group until it fits. If it cannot, it is left as it was.
fn squeeze(group: &mut [Message], allowance: usize) -> bool {
    if size::of_messages(group) <= allowance {
        return true;
    }
    for keep_images in [true, false] {
        let mut bytes = allowance * BYTES_PER_TOKEN;
        while bytes >= MIN_RESULT_BYTES {
            let mut shorter = group.to_vec();
            for message in &mut shorter {
                size::shorten(message, bytes);
                if !keep_images {
                    size::drop_images(message, "to fit the context window");
                }
            }
            if size::of_messages(&shorter) <= allowance {
                group.swap_with_slice(&mut shorter);
                return true;
            }
            bytes = bytes * 3 / 4;
        }
    }
    false
}

/// Moves `cut` back over as many whole groups as fit `allowance`. A group never starts with a result.
fn widened(history: &History, mut cut: usize, allowance: usize) -> usize {
    let first = history.summary.as_ref().map_or(0, |summary| summary.at + 1);
    let mut kept = 0;
    for (position, message) in history.messages.iter().enumerate().skip(first).rev() {
        kept += size::of_message(message);
        if kept > allowance {
            break;
        }
        if !matches!(message, Message::Tool(_)) {
            cut = cut.min(position);
        }
    }
    cut
}

/// The request if it lies before `cut`, the summary with what is pinned, and all from `cut` on.
fn rebuild(mut old: History, cut: usize, summary: Option<String>, pinned: &[String]) -> History {
    let recent = old.messages.split_off(cut);
    let mut messages = Vec::new();
    messages.extend(old.request.and_then(|at| old.messages.get(at)).cloned());
    let summary = summary.map(|text| Summary { at: messages.len(), text });
    if let Some(summary) = &summary {
        let parts = [HEADING, &summary.text].into_iter().chain(pinned.iter().map(String::as_str));
        messages.push(Message::user(parts.collect::<Vec<_>>().join("\n\n")));
    }
    let moved = |at: usize| at.checked_sub(cut).map_or(0, |offset| messages.len() + offset);
    let (request, opening) = (old.request.map(moved), moved(old.opening));
    messages.extend(recent);
    History { messages, summary, opening, request }
}
