//! The notices that lie over the top of the agent's screen for a few seconds.

use std::collections::VecDeque;
use std::time::Duration;

use anstream::adapter::strip_str;
use tokio::time::Instant;

use crate::view::layout::Layout;

const SHOWN_FOR: Duration = Duration::from_secs(5);
const MAX_ROWS: usize = 4;
/// With more that wait, the oldest goes unseen.
const MAX_WAITING: usize = 16;

#[derive(Default)]
pub(super) struct Notices {
    /// Each as one plain line, with the time at which it goes, once it has been shown.
    queue: VecDeque<(String, Option<Instant>)>,
}

impl Notices {
    pub(super) fn add(&mut self, painted: &str) {
        let line = strip_str(painted).to_string().split_whitespace().collect::<Vec<_>>().join(" ");
        if self.queue.iter().all(|(other, _)| *other != line) {
            self.queue.push_back((line, None));
        }
        if self.queue.len() > MAX_WAITING {
            self.queue.pop_front();
        }
    }

    /// The rows to show now, in a window of this size. Notices that do not fit wait their turn.
    pub(super) fn rows(&mut self, (height, columns): (usize, usize), now: Instant) -> Vec<String> {
        self.queue.retain(|(_, until)| until.is_none_or(|until| until > now));
        let room = (height / 3).clamp(1, MAX_ROWS);
        let (layout, mut rows) = (Layout { columns: Some(columns), has_styles: false }, Vec::new());
        for (line, until) in &mut self.queue {
            let (own, _) = layout.some_rows((" Glas: ", "       "), line, room);
            if rows.len() + own.len() > room {
                break;
            }
            until.get_or_insert(now + SHOWN_FOR);
            rows.extend(own.iter().map(|row| strip_str(row).to_string()));
        }
        rows
    }

    /// When the rows next change by themselves.
    pub(super) fn deadline(&self) -> Option<Instant> {
        self.queue.iter().filter_map(|(_, until)| *until).min()
    }

    /// Says that the rows are out of sight, so that each gets its time again.
    pub(super) fn hide(&mut self) {
        self.queue.iter_mut().for_each(|(_, until)| *until = None);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_notice_gets_its_time_and_a_long_one_is_cut() {
        let (mut notices, start) = (Notices::default(), Instant::now());
        for text in ["\x1b[1mone\x1b[0m\n  line\n", "one line", &"long ".repeat(99)] {
            notices.add(text);
        }
        assert_eq!(notices.rows((24, 40), start), [" Glas: one line"]);
        let long = notices.rows((24, 40), notices.deadline().unwrap());
        assert!(long.len() == MAX_ROWS && long[3].ends_with('…'), "{long:?}");
        assert!(notices.rows((24, 40), notices.deadline().unwrap()).is_empty());
    }
}
