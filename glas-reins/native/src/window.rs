//! How much room the conversation has in the model's context window.

use glas_core::model::TokenUsage;
use glas_core::rein::Task;

/// The room is never taken to be smaller, because no work would be possible. If it is smaller, the
/// server says that the request does not fit.
const MIN_ROOM: usize = 512;
/// Where compaction cannot free enough, it waits for this much more before it tries again.
const MIN_GROWTH: usize = 256;

/// Sizes are estimates in tokens, and those of the conversation leave out the preamble.
pub(crate) struct ContextWindow {
    /// The most that a request should hold, which leaves the rest of the window to the reply.
    limit: Option<usize>,
    preamble: usize,
    /// The last request's estimate, and what the provider counted for it.
    counted: Option<(usize, usize)>,
    /// The most room that there can be, judging by the requests that overflowed.
    learned: usize,
    /// The size that the last compaction left.
    compacted: Option<usize>,
}

impl ContextWindow {
    pub(crate) fn new(task: &Task, preamble: usize) -> Self {
        let limit = task.context_window.map(|window| {
            window - task.max_output_tokens.unwrap_or(0).clamp(window / 6, window / 3)
        });
        let limit = limit.and_then(|limit| limit.try_into().ok());
        Self { limit, preamble, counted: None, learned: usize::MAX, compacted: None }
    }

    pub(crate) fn is_full(&self, size: usize) -> bool {
        let (estimated, counted) = self.counted.unwrap_or_default();
        let request = (self.preamble + size).saturating_add(counted).saturating_sub(estimated);
        (size > self.learned || self.limit.is_some_and(|limit| request > limit))
            && self.compacted.is_none_or(|left| size >= left + MIN_GROWTH)
    }

    /// How large the conversation may be.
    pub(crate) fn room(&self) -> usize {
        let (estimated, counted) = self.counted.unwrap_or((1, 1));
        let scaled = |limit: usize| limit.saturating_mul(estimated) / counted.max(1);
        let known = self.limit.map(|limit| scaled(limit).saturating_sub(self.preamble));
        known.unwrap_or(usize::MAX).min(self.learned).max(MIN_ROOM)
    }

    /// A count far below the estimate is not believed: some servers leave out what they had cached.
    pub(crate) fn answered(&mut self, size: usize, usage: Option<TokenUsage>) {
        let estimated = self.preamble + size;
        let counted = usage.and_then(|usage| usize::try_from(usage.input).ok());
        self.counted = counted.filter(|count| *count > estimated / 2).map(|n| (estimated, n));
    }

    pub(crate) fn overflowed(&mut self, size: usize) {
        self.learned = self.learned.min(size * 2 / 3).max(MIN_ROOM);
    }

    pub(crate) fn compacted(&mut self, size: usize) {
        self.compacted = Some(size);
    }
}
