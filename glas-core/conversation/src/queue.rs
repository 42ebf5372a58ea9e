//! The durable state of one sender in one thread.
//!
//! It is one value in the store, so that taking a message, or ending its run and queuing the
//! reply, happens wholly or not at all. A group has a queue for each sender, and so nobody's words,
//! memory or authority reach another's session.

use std::collections::VecDeque;

use glas_core::Timestamp;
use glas_core::digest::Digest;
use glas_core::text;
use serde::{Deserialize, Serialize};

use crate::message::{Attachment, Button};

/// Stores already hold queues under this prefix, so it cannot change.
pub(crate) const QUEUES: &str = "conversation/lane/";
pub(crate) const BODIES: &str = "conversation/body/";
/// The most jobs that wait behind the one at work.
pub(crate) const MAX_WAITING: usize = 20;
/// With this many outbox entries unsent, a queue takes no message and starts no run.
pub(crate) const MAX_UNSENT: usize = 50;
/// How many message names are kept to detect duplicates. A service redelivers fewer than this, and
/// an older duplicate still cannot start a second run, because of its idempotency key.
const REMEMBERED: usize = 256;
pub(crate) const HOUR: i64 = 3600;
pub(crate) const DAY: i64 = 24 * HOUR;

/// In seconds.
pub(crate) fn now() -> i64 {
    Timestamp::now().as_second()
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct ThreadAddress {
    pub thread: String,
    pub sender: String,
    pub group: Option<String>,
}

impl ThreadAddress {
    /// A short name for something of this queue, which no other queue's has.
    pub(crate) fn name(&self, what: &str) -> String {
        let whole = serde_json::json!([self.thread, self.sender, self.group, what]).to_string();
        text::head(Digest::of(whole).hex(), 32).to_owned()
    }

    pub(crate) fn key(&self) -> String {
        format!("{QUEUES}{}", self.name(""))
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ThreadQueue {
    pub address: ThreadAddress,
    pub session: Option<String>,
    /// The first job is the one that is being worked on.
    pub jobs: VecDeque<ThreadJob>,
    /// The approvals of the first job that were shown in the thread, and whose end is not yet
    /// reported.
    pub asked: Vec<ShownApproval>,
    pub outbox: VecDeque<OutboxEntry>,
    pub used_at: i64,
    seen: VecDeque<String>,
    /// How many entries the outbox has ever had.
    #[serde(rename = "letters")]
    posted: u64,
    /// When the hour began whose replies are counted.
    hour: i64,
    #[serde(rename = "letters_in_hour")]
    replies_in_hour: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ThreadJob {
    /// The message's name in its queue.
    pub name: String,
    pub work: JobKind,
    pub reply_to: Option<String>,
    pub run: Option<String>,
    pub stopped: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum JobKind {
    Run,
    New,
    Diff,
    Undo,
    /// An undo that may have been done, and must not be done twice.
    Undoing,
}

/// What a run is asked. It is stored beside its queue, since it can be large.
#[derive(Serialize, Deserialize)]
pub(crate) struct StoredMessage {
    pub text: String,
    pub attachments: Vec<Attachment>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ShownApproval {
    pub approval_id: String,
    pub code: String,
    pub is_question: bool,
}

/// A text to deliver, in as many messages as it takes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct OutboxEntry {
    pub id: String,
    /// The approver whom it goes to directly, in place of the queue's thread.
    pub approver: Option<String>,
    pub reply_to: Option<String>,
    pub text: String,
    pub buttons: Vec<Button>,
    pub progress: bool,
    pub run: Option<String>,
    /// How many bytes of the text have been delivered.
    pub sent: usize,
    pub posted_at: i64,
}

impl ThreadJob {
    pub(crate) fn reply(&self, text: impl Into<String>) -> OutboxEntry {
        OutboxEntry { run: self.run.clone(), ..OutboxEntry::new(text, self.reply_to.clone()) }
    }
}

impl OutboxEntry {
    pub(crate) fn new(text: impl Into<String>, reply_to: Option<String>) -> Self {
        Self { text: text.into(), reply_to, ..Self::default() }
    }
}

impl ThreadQueue {
    pub(crate) fn new(address: &ThreadAddress) -> Self {
        Self { address: address.clone(), ..Self::default() }
    }

    pub(crate) fn has_seen(&self, name: &str) -> bool {
        self.seen.iter().any(|seen| seen == name)
    }

    pub(crate) fn see(&mut self, name: &str) {
        if self.seen.len() >= REMEMBERED {
            self.seen.pop_front();
        }
        self.seen.push_back(name.to_owned());
        self.used_at = now();
    }

    pub(crate) fn post(&mut self, entry: OutboxEntry) {
        let posted_at = now();
        if posted_at - self.hour >= HOUR {
            (self.hour, self.replies_in_hour) = (posted_at, 0);
        }
        if !entry.progress && entry.approver.is_none() {
            self.replies_in_hour += 1;
        }
        self.posted += 1;
        self.used_at = posted_at;
        let id = self.address.name(&format!("letter {posted_at} {}", self.posted));
        self.outbox.push_back(OutboxEntry { id, posted_at, ..entry });
    }

    /// When the hour began in which `limit` replies have been reached, if this is one.
    pub(crate) fn silenced_since(&self, limit: u32) -> Option<i64> {
        (now() - self.hour < HOUR && self.replies_in_hour >= limit).then_some(self.hour)
    }

    pub(crate) fn has_expired(&self) -> bool {
        let kept = if self.session.is_some() { 30 * DAY } else { 2 * DAY };
        self.jobs.is_empty() && self.outbox.is_empty() && now() - self.used_at > kept
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_queue_is_stored_as_the_first_release_stored_it() {
        let stored = json!({
            "address": { "thread": "t", "sender": "ann", "group": null },
            "session": "ses_1",
            "jobs": [{ "name": "n", "work": "run", "reply_to": null, "run": "run_1", "stopped": true }],
            "asked": [{ "approval_id": "ask_1", "code": "ABCD2345", "is_question": true }],
            "outbox": [{
                "id": "i", "approver": null, "reply_to": null, "text": "Done.", "buttons": [],
                "progress": false, "run": "run_1", "sent": 2, "posted_at": 3,
            }],
            "used_at": 4, "seen": ["n"], "letters": 5, "hour": 6, "letters_in_hour": 7,
        });
        let queue = ThreadQueue::deserialize(&stored).unwrap();
        assert_eq!(json!(queue), stored);
        assert!(queue.address.key().starts_with("conversation/lane/"));
    }
}
