//! Rate limits for senders, and the pauses between retries.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::time::{Duration, Instant};

const MINUTE: Duration = Duration::from_mins(1);
const MAX_SENDERS: usize = 10_000;

/// What a sender's message counts against. Strangers are counted apart, so that a crowd of them
/// cannot fill the table, and commands are, so that one who wrote too fast can still stop a run.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum RateBucket {
    Messages,
    Commands,
    Stranger,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Rate {
    Within,
    /// The first of its minute past the limit, of which the sender is told.
    JustOver,
    Over,
}

/// How much each sender has sent in their current minute.
pub(crate) struct Rates {
    limit: u32,
    minutes: HashMap<RateBucket, HashMap<String, (Instant, u32)>>,
}

impl Rates {
    pub(crate) fn new(limit: Option<NonZeroU32>) -> Self {
        Self { limit: limit.map_or(20, NonZeroU32::get), minutes: HashMap::new() }
    }

    pub(crate) fn count(&mut self, sender: &str, bucket: RateBucket, now: Instant) -> Rate {
        let minutes = self.minutes.entry(bucket).or_default();
        if minutes.len() >= MAX_SENDERS && !minutes.contains_key(sender) {
            minutes.retain(|_, (began, _)| now - *began < MINUTE);
            if minutes.len() >= MAX_SENDERS {
                return Rate::Over;
            }
        }
        let (began, count) = minutes.entry(sender.to_owned()).or_insert((now, 0));
        if now - *began >= MINUTE {
            (*began, *count) = (now, 0);
        }
        *count = count.saturating_add(1);
        match count.saturating_sub(self.limit) {
            0 => Rate::Within,
            1 => Rate::JustOver,
            _ => Rate::Over,
        }
    }
}

/// Pauses that double.
#[derive(Default)]
pub(crate) struct Backoff(Duration);

impl Backoff {
    pub(crate) const LONGEST: Duration = MINUTE;

    pub(crate) fn next_pause(&mut self) -> Duration {
        self.0 = (self.0 * 2).clamp(Duration::from_millis(250), Self::LONGEST);
        self.0
    }

    pub(crate) async fn pause(&mut self) {
        tokio::time::sleep(self.next_pause()).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sender_is_told_once_and_starts_afresh_each_minute() {
        let (mut rates, start) = (Rates::new(NonZeroU32::new(2)), Instant::now());
        let counted = [0, 1, 2, 59, 60].map(|second| {
            rates.count("ann", RateBucket::Messages, start + Duration::from_secs(second))
        });
        assert_eq!(counted, [Rate::Within, Rate::Within, Rate::JustOver, Rate::Over, Rate::Within]);
    }

    #[test]
    fn a_crowd_of_strangers_shuts_out_only_strangers() {
        let (mut rates, now) = (Rates::new(None), Instant::now());
        for stranger in 0..MAX_SENDERS {
            assert_eq!(rates.count(&stranger.to_string(), RateBucket::Stranger, now), Rate::Within);
        }
        assert_eq!(rates.count("late", RateBucket::Stranger, now), Rate::Over);
        assert_eq!(rates.count("ann", RateBucket::Messages, now), Rate::Within);
        assert_eq!(rates.count("late", RateBucket::Stranger, now + MINUTE), Rate::Within);
    }
}
