//! What Glas says in a conversation beside its calls: remarks that only the agent's screen shows,
//! and notes that only the model hears. Every format has its messages as a `role` and a `content`.

use std::borrow::Cow;
use std::collections::HashMap;

use glas_core::digest::Digest;
use serde_json::json;

use crate::relay::Governor;
use crate::wire::raw_json::{self, quote};
use crate::wire::{RawObject, WireFormat};

/// How a remark starts. No model is shown one, and none would write this by chance.
pub const REMARK: &str = "\u{25c6}\u{a0}Glas";
/// How the key of a user message's amendment starts. No call's id has a space.
pub const MESSAGE_KEY: &str = "message ";

/// The conversation without remarks, and with the governor's notes, if that changes it.
pub(super) fn amended(
    format: &dyn WireFormat,
    conversation: &str,
    governor: &dyn Governor,
) -> Option<String> {
    let has_notes = governor.amends_messages();
    if !has_notes && !conversation.contains(REMARK) {
        return None;
    }
    let (mut keys, mut kept) = (Keys::default(), Vec::new());
    for json in raw_json::elements(conversation).ok()? {
        let message = RawObject::parse(json).ok()?;
        let key = if has_notes { keys.next(&message) } else { None };
        let note = key.and_then(|key| governor.amendment(&key)).filter(|it| !it.text.is_empty());
        if let Some(note) = note {
            kept.push(Cow::Owned(with_note(format, &message, &note.text)));
        } else if message.text("role") == "assistant" && json.contains(REMARK) {
            kept.extend(without_remark(&message).map(Cow::Owned));
        } else {
            kept.push(Cow::Borrowed(json));
        }
    }
    Some(format!("[{}]", kept.join(",")))
}

pub(in crate::relay) fn last_message_key(conversation: &str) -> Option<String> {
    let (mut keys, messages) = (Keys::default(), raw_json::elements(conversation).ok()?);
    messages.into_iter().fold(None, |last, json| {
        RawObject::parse(json).ok().and_then(|message| keys.next(&message)).or(last)
    })
}

/// Names user messages, which have no ids, by their last text. Agents move cache marks and change a
/// message's form between requests, so nothing else of it stays the same.
#[derive(Default)]
struct Keys {
    /// Tells one conversation from another.
    first: Option<Digest>,
    seen: HashMap<Digest, u32>,
}

impl Keys {
    fn next(&mut self, message: &RawObject<'_>) -> Option<String> {
        let content = message.get("content").filter(|_| message.text("role") == "user")?;
        let text = raw_json::decode(content).or_else(|| {
            let mut parts = raw_json::elements(content).ok()?.into_iter().rev();
            parts.find_map(|part| raw_json::decode(RawObject::parse(part).ok()?.get("text")?))
        })?;
        let digest = Digest::of(text.trim());
        let first = self.first.get_or_insert_with(|| digest.clone());
        let count = self.seen.entry(digest.clone()).or_default();
        *count += 1;
        Some(format!("{MESSAGE_KEY}{:.12}-{:.12}-{count}", first.hex(), digest.hex()))
    }
}

fn with_note(format: &dyn WireFormat, message: &RawObject<'_>, note: &str) -> String {
    let content = message.get("content").unwrap_or_default();
    let kind = quote(format.user_text_part());
    let own = match content.strip_prefix('[').and_then(|parts| parts.strip_suffix(']')) {
        Some(parts) => parts.to_owned(),
        None => format!(r#"{{"type":{kind},"text":{content}}}"#),
    };
    let note = json!({ "type": format.user_text_part(), "text": note });
    message.with(&[("content", Some(format!("[{own},{note}]")))])
}

/// `None` if the remark was all of it.
fn without_remark(message: &RawObject<'_>) -> Option<String> {
    let content = match message.get("content") {
        Some(parts) if parts.starts_with('[') => {
            let parts = raw_json::elements(parts).unwrap_or_default();
            let kept: Vec<_> = parts.into_iter().filter_map(part_before_remark).collect();
            (!kept.is_empty()).then(|| format!("[{}]", kept.join(",")))
        }
        text => text.and_then(before_remark),
    };
    let has_calls = message.get("tool_calls").is_some();
    let content = content.or_else(|| has_calls.then(|| "null".to_owned()))?;
    Some(message.with(&[("content", Some(content))]))
}

fn part_before_remark(json: &str) -> Option<String> {
    let part = RawObject::parse(json).ok();
    match part.as_ref().and_then(|part| Some((part, part.get("text")?))) {
        Some((part, text)) if text.contains(REMARK) => {
            Some(part.with(&[("text", Some(before_remark(text)?))]))
        }
        _ => Some(json.to_owned()),
    }
}

/// The JSON of a string's text up to a remark, unless that is empty.
fn before_remark(json: &str) -> Option<String> {
    let Some(text) = raw_json::decode(json) else { return Some(json.to_owned()) };
    let own = text.split_once(REMARK).map_or(&*text, |(own, _)| own.trim_end());
    (!own.is_empty()).then(|| quote(own))
}
