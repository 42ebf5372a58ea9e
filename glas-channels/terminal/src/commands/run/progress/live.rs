//! The rows that show what goes on now: text that is still arriving, running calls, and the foot.

use glas_core::Timestamp;
use glas_core::calls::CallState;

use super::{RunProgress, Stage, Verbosity};
use crate::view::call::block::{margin, under_way};
use crate::view::layout::{clip, paint_line, width};
use crate::view::{CYAN, DIM, count, duration, foot, paint, printed};

const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
const TAIL_ROWS: usize = 5;

fn millis(since: Timestamp, now: Timestamp) -> u128 {
    now.duration_since(since).as_millis().try_into().unwrap_or(0)
}

fn clock(since: Timestamp, now: Timestamp) -> String {
    let millis = millis(since, now);
    paint(DIM, if millis < 1000 { "0s".into() } else { duration(millis) })
}

fn last(rows: &[String], most: usize) -> &[String] {
    rows.get(rows.len().saturating_sub(most)..).unwrap_or_default()
}

impl RunProgress {
    /// At most `max` rows. The first holds no text, since the cursor rests there. Call it before
    /// [`take`](Self::take): it also shows the agent's text that has become final.
    pub(in crate::commands::run) fn live(&mut self, max: usize, now: Timestamp) -> Vec<String> {
        let Some(columns) = self.shown.layout.columns else { return Vec::new() };
        if self.open.is_some() || self.stage == Stage::Ended {
            return Vec::new();
        }
        let text = self.shown.settle_text();
        if max < 2 {
            return Vec::new();
        }
        let began = *self.began.get_or_insert(now);
        let turn = usize::try_from(millis(began, now) / 100).unwrap_or(0) % SPINNER.len();
        let spinner = SPINNER.get(turn).copied().unwrap_or_default();
        let mut below = vec![String::new(), self.foot(spinner, &clock(began, now), columns)];
        let typed = self.typing.as_ref().map(|it| it.rows(columns, self.question_waits()));
        let typed = typed.unwrap_or_default();
        below.extend_from_slice(last(&typed, max - 2));
        let room = max.saturating_sub(below.len() + 1);
        let mut calls = self.running(room, spinner, now);
        let own = printed::lines(glas_core::text::tail(&self.own_output, 2048));
        let own = last(&own, TAIL_ROWS.min(room.saturating_sub(calls.len())));
        calls.extend(
            own.iter().map(|line| margin() + &paint_line(DIM, &line.replace('\t', "    "))),
        );
        if !calls.is_empty() {
            below = [vec![String::new()], calls, below].concat();
        }
        // A block that is taller than the window shows its end until it is whole.
        let room = max.saturating_sub(below.len());
        let mut rows = if room < 2 { Vec::new() } else { text };
        if rows.len() > room {
            rows.drain(1..=rows.len() - room);
        }
        [rows, below].concat()
    }

    fn running(&self, room: usize, spinner: &str, now: Timestamp) -> Vec<String> {
        if room == 0 || self.verbosity == Verbosity::Quiet {
            return Vec::new();
        }
        let all = self.calls.len();
        let shown = if all > room { room - 1 } else { all };
        let printing = self.calls.iter().filter(|open| !open.tail.is_empty()).count();
        let each = (room.saturating_sub(all) / printing.max(1)).min(TAIL_ROWS);
        let mut rows = Vec::new();
        for open in self.calls.iter().take(shown) {
            let label = self.call_label(&open.call);
            let layout = self.shown.layout.beside(&label);
            rows.push(
                label.clone() + &under_way(&open.call, spinner, &clock(open.since, now), layout),
            );
            let lines = printed::lines(&open.tail);
            for line in lines.iter().skip(lines.len().saturating_sub(each)) {
                // A tab would reach further than the row was measured.
                let line = paint_line(DIM, &line.replace('\t', "    "));
                let room = layout.beside(&margin()).columns.unwrap_or_default();
                rows.push(format!("{label}{}{}", margin(), clip(&line, room)));
            }
        }
        if shown < all {
            rows.push(paint(DIM, format!("  … {}", count(all - shown, "more call"))));
        }
        rows
    }

    fn foot(&self, spinner: &str, clock: &str, columns: usize) -> String {
        let waits = self.calls.iter().any(|open| open.call.state == CallState::Waiting);
        let doing = match self.stage {
            Stage::Starting => "Starting",
            Stage::Cancelling => "Cancelling",
            _ if waits => "Waiting",
            _ => "Working",
        };
        let head = format!("{} {clock}", paint(CYAN, format!("{spinner} {doing}")));
        let key = if self.typing.is_some() { "Esc stops" } else { "Ctrl-C stops" };
        let key = (self.stage != Stage::Cancelling).then(|| paint(DIM, key));
        let around = |figures: Vec<String>| -> Vec<String> {
            [head.clone()].into_iter().chain(figures).chain(key.clone()).collect()
        };
        let is_too_wide = |parts: &[String]| width(&foot::line(parts)) > columns;
        let mut parts = around(foot::parts(&self.tally.usage, self.tally.context));
        if is_too_wide(&parts) {
            parts = around(foot::short_parts(&self.tally.usage, self.tally.context));
        }
        // The figures go before the key does, since the run's summary repeats them.
        while parts.len() > 1 && is_too_wide(&parts) {
            parts.remove(1);
        }
        foot::line(&parts)
    }
}
