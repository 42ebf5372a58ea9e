//! The limit on processes and threads.

use std::time::{Duration, Instant};

use super::processes::read;
use crate::confine::Settings;
use crate::protocol::setting;

/// How long commands may hold all that the kernel allows, during which no other can start.
const PATIENCE: Duration = Duration::from_secs(2);

pub(super) struct TaskLimit {
    limit: u64,
    /// Whether the kernel lets none start beyond the limit itself.
    is_exact: bool,
    count: u64,
    counters: Counters,
    full_since: Option<Instant>,
}

/// Two numbers that cost one small read, however many processes there are.
#[derive(Clone, Copy, Default)]
struct Counters {
    on_machine: u64,
    last_pid: u64,
}

impl Counters {
    fn read() -> Self {
        let load = read("/proc/loadavg");
        let mut numbers = load.rsplit([' ', '/']).map(|word| word.trim().parse().unwrap_or(0));
        let last_pid = numbers.next().unwrap_or(0);
        Self { on_machine: numbers.next().unwrap_or(0), last_pid }
    }
}

impl TaskLimit {
    pub(super) fn new(settings: &Settings) -> Option<Self> {
        let limit = settings.number(setting::PROCESSES)?;
        let is_exact = settings.number(setting::KERNEL_PROCESSES) == Some(limit);
        Some(Self { limit, is_exact, count: 0, counters: Counters::read(), full_since: None })
    }

    pub(super) fn room(&self) -> u64 {
        self.limit.saturating_sub(self.count)
    }

    /// Whether enough tasks have started since the last look, here and on the machine as a whole.
    pub(super) fn may_be_passed(&self) -> bool {
        let now = Counters::read();
        let started = now.last_pid.wrapping_sub(self.counters.last_pid);
        !self.is_exact
            && started.min(now.on_machine.saturating_sub(self.counters.on_machine)) > self.room()
    }

    /// How many may stay and why, if `count` is too many.
    pub(super) fn judge(&mut self, count: u64) -> Option<(u64, String)> {
        let limit = self.limit;
        (self.count, self.counters) = (count, Counters::read());
        if count < limit - limit / 8 {
            self.full_since = None;
        }
        let is_stuck = self.is_exact
            && count >= limit
            && self.full_since.get_or_insert_with(Instant::now).elapsed() > PATIENCE;
        (count > limit || is_stuck).then(|| {
            self.full_since = None;
            let why = format!(
                "the sandbox reached its limit of {limit} processes and threads (`limits.processes`)"
            );
            (limit - 1, why)
        })
    }
}
