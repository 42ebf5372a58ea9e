//! What a reporting channel keeps in its durable state.

use std::time::Duration;

use glas_core::channel::ChannelContext;
use glas_core::{Result, Timestamp};
use serde::{Deserialize, Serialize};

use crate::destination::SendFailure;

const KEY: &str = "progress";
const REJECTED: &str = "rejected/";
const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const LONGEST_BACKOFF: Duration = Duration::from_mins(1);
const FIRST_HANG_PAUSE: Duration = Duration::from_mins(1);
const LONGEST_WAIT: Duration = Duration::from_mins(30);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct FeedPosition {
    /// Every record up to here is sent, rejected or of no interest.
    pub(crate) cursor: u64,
    /// Attempts in a row that failed, and why the last one did.
    pub(crate) failures: u32,
    pub(crate) last_failure: Option<String>,
    /// Answers of 500 in a row.
    pub(crate) crashes: u32,
    /// When the server asked to be tried again.
    pub(crate) retry_at: Option<Timestamp>,
    /// Until when one-shot commands leave a server alone that kept one waiting.
    pub(crate) hangs_until: Option<Timestamp>,
}

impl FeedPosition {
    pub(crate) async fn load(context: &dyn ChannelContext) -> Result<Self> {
        Ok(context.get(KEY).await?.map(serde_json::from_value).transpose()?.unwrap_or_default())
    }

    /// `send` can work beside `serve`, so this never moves the cursor back.
    pub(crate) async fn save(&self, context: &dyn ChannelContext) -> Result<()> {
        let own = serde_json::to_value(self)?;
        let saved = context.update(KEY, |stored| {
            let cursor = stored.and_then(|stored| stored.get("cursor")?.as_u64());
            Ok(if cursor > Some(self.cursor) { stored.cloned() } else { Some(own.clone()) })
        });
        saved.await.map(drop)
    }

    pub(crate) fn at(cursor: u64) -> Self {
        Self { cursor, ..Self::default() }
    }

    pub(crate) fn note(&mut self, failure: &SendFailure) {
        let after = |wait: Duration| Timestamp::now().checked_add(wait.min(LONGEST_WAIT)).ok();
        self.failures = self.failures.saturating_add(1);
        self.last_failure = Some(failure.error.message.clone());
        self.crashes = if failure.is_crash() { self.crashes.saturating_add(1) } else { 0 };
        self.retry_at = failure.retry_after.and_then(after);
        self.hangs_until = failure.slow.then(|| self.doubled(FIRST_HANG_PAUSE)).and_then(after);
    }

    pub(crate) fn backoff(&self) -> Duration {
        self.doubled(FIRST_BACKOFF).min(LONGEST_BACKOFF)
    }

    fn doubled(&self, first: Duration) -> Duration {
        first.saturating_mul(2_u32.saturating_pow(self.failures.saturating_sub(1)))
    }
}

/// How long it is until `time`. One too far ahead was noted by a clock that has since been set back.
pub(crate) fn until(time: Option<Timestamp>) -> Option<Duration> {
    Timestamp::now().duration_until(time?).try_into().ok().filter(|wait| *wait <= LONGEST_WAIT)
}

/// A record that the server would not take. It stays in the journal, so this only points to it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Rejected {
    pub(crate) cursor: u64,
    pub(crate) of_run: String,
    pub(crate) of_type: String,
    pub(crate) reason: String,
}

impl Rejected {
    /// Oldest first.
    pub(crate) async fn all(context: &dyn ChannelContext) -> Result<Vec<Self>> {
        let entries = context.list(REJECTED).await?.into_iter();
        entries.map(|(_, entry)| Ok(serde_json::from_value(entry)?)).collect()
    }

    pub(crate) async fn keep(&self, context: &dyn ChannelContext) -> Result<()> {
        let entry = serde_json::to_value(self)?;
        context.update(&self.key(), |_| Ok(Some(entry.clone()))).await.map(drop)
    }

    pub(crate) async fn remove(&self, context: &dyn ChannelContext) -> Result<()> {
        context.update(&self.key(), |_| Ok(None)).await.map(drop)
    }

    fn key(&self) -> String {
        format!("{REJECTED}{:020}", self.cursor)
    }
}
