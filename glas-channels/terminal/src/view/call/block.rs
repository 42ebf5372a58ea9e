//! A call with what it gave back, as the live view and a transcript both show it.

mod rows;

use anstyle::Style;
use glas_core::calls::{CallState, RunCall};
use glas_core::common::{CommonCall, CommonTool};
use glas_core::evidence::FileChange;
use glas_core::plan::Decision;

use self::rows::{Block, LeftOut};
use super::diff::{Diff, Headings};
use super::words::{Kind, Words, words};
use super::{diff, rolled_back, rule, todos};
use crate::view::layout::{Layout, clip, paint_line};
use crate::view::{BOLD, CYAN, DIM, PLAIN, RED, YELLOW};
use crate::view::{count, duration, local_time, paint, printed};

const INDENT: &str = "  ";
const RUNNING: &str = "○";
/// So many changed files are named in brief.
const LISTED_FILES: usize = 20;
/// A file's name, a line of context and a change. Less of a diff says nothing.
const MIN_DIFF_LINES: usize = 3;

/// How much of a call is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Detail {
    /// A few lines, as a run shows by default.
    Brief,
    /// Its id and decision too, and some screens of lines.
    Long,
    /// Everything, and the result of a read too.
    Full,
}

impl Detail {
    /// How many lines are shown of something that gets `few` in brief.
    fn lines(self, few: usize) -> usize {
        match self {
            Self::Brief => few,
            Self::Long => 200,
            Self::Full => usize::MAX,
        }
    }

    /// How many rows one line may take.
    fn rows(self) -> usize {
        match self {
            Self::Brief => 2,
            Self::Long => 20,
            Self::Full => usize::MAX,
        }
    }
}

pub(crate) struct CallView<'a> {
    pub(crate) call: &'a RunCall,
    pub(crate) result: Option<&'a str>,
    pub(crate) diff: Option<&'a str>,
    /// Whether there is more than `result` and `diff` hold.
    pub(crate) is_cut: bool,
    /// Whether a transcript will have those texts.
    pub(crate) is_kept: bool,
    /// What became of its approvals, painted.
    pub(crate) answers: &'a [String],
    /// The command that shows all of it.
    pub(crate) command: &'a str,
}

/// What goes before each row of what a call gave back.
pub(crate) fn margin() -> String {
    paint(DIM, "  │ ")
}

/// One row for a call that goes on. `mark` takes one column, and `clock` is painted.
pub(crate) fn under_way(call: &RunCall, mark: &str, clock: &str, layout: Layout) -> String {
    let words = words(&call.tool, &call.arguments);
    let (still, style, verb) = standing(call, &words);
    let mark = paint(style, if still == RUNNING { mark } else { still });
    let first = glas_core::text::preview(&words.subject, 1024);
    let line = format!("{mark} {}{} {}", elevated(call), paint(BOLD, verb), paint(PLAIN, first));
    let clock = if clock.is_empty() { String::new() } else { format!("  {clock}") };
    clip(&line, layout.beside(&clock).columns.unwrap_or(200)) + &clock
}

/// A call that has printed or changed something has surely begun.
fn cut_off(call: &RunCall) -> &'static str {
    match &call.finished {
        Some(end) if end.output_digest.is_some() || !end.files.is_empty() => "cut off",
        _ => "cut off; it may have run",
    }
}

fn elevated(call: &RunCall) -> String {
    match CommonCall::parse(&call.tool, &call.arguments) {
        Some(CommonCall::RunTerminalCmd(command)) if command.elevated == Some(true) => {
            paint(RED.bold(), "ELEVATED ")
        }
        _ => String::new(),
    }
}

/// A call's mark, its colour and its verb. No mark claims success, since a command that exits with
/// 0 may have failed at its work.
fn standing(call: &RunCall, words: &Words) -> (&'static str, Style, String) {
    let [to, doing, did] = words.verb;
    match call.state {
        CallState::Running => (RUNNING, CYAN, doing.into()),
        CallState::Waiting if call.decision == Decision::Allow => ("?", YELLOW, doing.into()),
        CallState::Waiting => ("?", YELLOW, format!("Waiting to {to}")),
        CallState::HandedOver => ("→", YELLOW, format!("Left for the next run: {to}")),
        CallState::Denied | CallState::NotApproved => ("✗", RED, format!("Did not {to}")),
        CallState::Failed
            if call.tool == CommonTool::RunTerminalCmd.name() && !call.is_invalid() =>
        {
            ("✗", RED, did.into())
        }
        CallState::Failed => ("✗", RED, format!("Failed to {to}")),
        CallState::Interrupted => ("!", YELLOW, format!("Was {}", doing.to_lowercase())),
        CallState::RolledBack => ("↩", RED, did.into()),
        CallState::Unasked => ("!", RED, did.into()),
        _ if to == "run" && call.finished.as_ref().is_some_and(|end| end.still_running) => {
            ("●", PLAIN, "Started".into())
        }
        _ if words.kind == Kind::Quiet => ("·", DIM, did.into()),
        _ => ("●", PLAIN, did.into()),
    }
}

impl CallView<'_> {
    pub(crate) fn rows(&self, detail: Detail, layout: Layout) -> Vec<String> {
        let call = self.call;
        let words = words(&call.tool, &call.arguments);
        let mut out = Block::new(detail, layout);
        let files = call.finished.as_ref().map_or(&[][..], |end| &end.files);
        // An outside agent names a file by its whole path.
        let is_named = |path: &&str| {
            let folder = words.subject.strip_suffix(*path);
            words.kind == Kind::Edit && folder.is_some_and(|it| it.is_empty() || it.ends_with('/'))
        };
        let headings = match files {
            [_, _, ..] => Headings::AfterList,
            _ => Headings::Except(files.first().map(|file| &*file.path).filter(is_named)),
        };
        let context = if detail == Detail::Brief { 1 } else { 3 };
        let diff = self.diff.map(|patch| diff::read(patch, headings, context));
        let has_run = !call.is_invalid()
            && !matches!(
                call.state,
                CallState::Denied
                    | CallState::NotApproved
                    | CallState::Waiting
                    | CallState::HandedOver
            );
        let is_fine = matches!(call.state, CallState::Succeeded | CallState::Unasked);
        let list = (words.kind == Kind::Todos && is_fine).then(|| todos::read(&call.arguments));
        let list = list.flatten();

        let mut facts = if has_run { self.facts(words.kind) } else { Vec::new() };
        // The counts of a diff that was cut would be too low.
        let is_whole = !self.is_cut && self.diff.is_some_and(|patch| !is_partial(patch));
        facts.extend(diff.as_ref().filter(|_| is_whole).and_then(|diff| diff.counts.shown()));
        // Where other calls have the diff of all its files, a command's rows show no change.
        let is_shown_elsewhere = words.kind == Kind::Command && self.diff == Some("");
        if !is_shown_elsewhere {
            let others = call.finished.as_ref().map_or(0, |end| end.shared_with.len());
            let shared = format!("with any changes of {}", count(others, "other call"));
            facts.extend((others > 0).then(|| paint(DIM, shared)));
        }
        if let Some(list) = &list {
            facts.push(paint(DIM, format!("{} of {} done", list.done, list.entries.len())));
        }
        facts.extend((detail != Detail::Brief).then(|| self.identity()));
        out.head(call, &words, &facts.join(&paint(DIM, " · ")), !has_run);
        for note in self.notes() {
            out.rows.extend(layout.rows(INDENT, "    ", &note));
        }
        if let Some(list) = list {
            out.start(&list.entries, detail.lines(20), LeftOut::Lines);
        } else if let Some(result) = self.result.filter(|_| has_run) {
            self.result(&mut out, result, words.kind, is_fine);
        }
        if call.finished.as_ref().is_some_and(|end| end.output_end_lost) {
            let is_cut_off = call.state == CallState::Interrupted && self.result.is_none();
            let missing = if is_cut_off { "its output" } else { "the end of its output" };
            let note = paint(YELLOW, format!("{missing} was not kept"));
            out.rows.extend(layout.rows(INDENT, INDENT, &note));
        }
        if !is_shown_elsewhere {
            self.changes(&mut out, files, diff, words.kind);
        }
        let is_shown = words.kind != Kind::Quiet || !is_fine;
        // A to-do list is among the arguments, which are always kept.
        let is_kept = self.is_kept || (words.kind == Kind::Todos && is_fine);
        out.finish(self.command, self.is_cut && is_shown, is_kept)
    }

    /// Several files are all named first, so that the lines of one cannot hide the others.
    fn changes(&self, out: &mut Block, files: &[FileChange], diff: Option<Diff>, kind: Kind) {
        let is_listed = files.len() > 1 || diff.is_none();
        let diff = diff.unwrap_or_default();
        let mut room = out.detail.lines(if kind == Kind::Edit { 14 } else { 10 });
        if is_listed {
            out.start(
                &diff.list(files, self.is_cut),
                out.detail.lines(LISTED_FILES),
                LeftOut::Files,
            );
            room =
                room.checked_sub(files.len()).filter(|left| *left >= MIN_DIFF_LINES).unwrap_or(0);
        }
        out.start(&diff.lines, room, LeftOut::Lines);
    }

    /// What follows the subject: how it ended, and how long it took.
    fn facts(&self, kind: Kind) -> Vec<String> {
        let (call, mut facts) = (self.call, Vec::new());
        let end = call.finished.as_ref();
        match (end.and_then(|end| end.exit_status), call.state) {
            (_, CallState::Interrupted) => facts.push(paint(YELLOW, cut_off(call))),
            (_, CallState::Unasked) => facts.push(paint(RED.bold(), "unasked")),
            _ if end.is_some_and(|end| end.timed_out) => facts.push(paint(RED, "timed out")),
            _ if end.is_some_and(|end| end.still_running) => {
                facts.push(paint(YELLOW, "not finished"));
            }
            (Some(0), _) => facts.push(paint(DIM, "exit 0")),
            (Some(status), _) => facts.push(paint(RED, format!("exit {status}"))),
            (None, CallState::Failed) if kind == Kind::Command => facts.push(paint(RED, "failed")),
            _ => {}
        }
        let took = end.and_then(|end| end.latency_ms);
        let took = took.filter(|_| matches!(kind, Kind::Command | Kind::Subagent | Kind::Other));
        let took = took.and_then(|ms| std::time::Duration::try_from_secs_f64(ms / 1e3).ok());
        facts.extend(took.map(|took| paint(DIM, duration(took.as_millis()))));
        facts.extend(call.undone.then(|| paint(YELLOW, "undone since")));
        facts
    }

    /// Its id, its time, and the rule that allowed it.
    fn identity(&self) -> String {
        let call = self.call;
        let time = local_time(call.decided_at, "%H:%M:%S");
        let is_allowed = call.decision == Decision::Allow && call.state != CallState::Unasked;
        let allowed = is_allowed.then(|| format!(" · allowed [{}]", call.rule));
        let allowed = allowed.unwrap_or_default();
        paint(DIM, format!("{} · {time}{allowed}", call.call_id))
    }

    /// What policy and people said of it.
    fn notes(&self) -> Vec<String> {
        let (call, mut notes) = (self.call, Vec::new());
        if call.state == CallState::Unasked {
            notes.push(format!("policy would say {}  {}", call.decision, rule(&call.rule)));
        } else if call.decision == Decision::Deny {
            let reason = call.reason.as_ref().map(|reason| format!(": {}", reason.trim()));
            let reason = paint(PLAIN, reason.unwrap_or_default().replace('\n', " "));
            notes.push(if call.is_invalid() {
                format!("{}{reason}", paint(RED, "invalid arguments"))
            } else {
                format!("{}{reason}  {}", paint(RED, "denied"), rule(&call.rule))
            });
        }
        if call.state == CallState::Denied && call.decision == Decision::Allow {
            notes.push(paint(DIM, "held back with a later call of the same reply"));
        }
        let reason = call.reason.as_deref().filter(|_| call.decision == Decision::Ask);
        let again = reason.and_then(|reason| reason.get(reason.find("Asked again, because ")?..));
        notes.extend(again.map(|why| paint(YELLOW, why)));
        notes.extend(self.answers.iter().cloned());
        notes.extend(call.rolled_back.iter().map(rolled_back));
        notes
    }

    fn result(&self, out: &mut Block, result: &str, kind: Kind, is_fine: bool) {
        let is_wanted = match kind {
            Kind::Command | Kind::Other => true,
            // An outside agent's subagent has no run, and so no lines of its own.
            Kind::Subagent => out.detail == Detail::Long && self.call.subagents.is_empty(),
            Kind::Quiet | Kind::Edit | Kind::Todos => false,
        };
        if is_fine && !is_wanted && out.detail != Detail::Full {
            return;
        }
        let mut lines = printed::lines(result);
        if kind == Kind::Command && out.detail != Detail::Full {
            self.drop_wrapping(&mut lines);
        }
        let is_glance = is_fine && out.detail == Detail::Brief;
        lines.retain(|line| !is_glance || !line.is_empty());
        let shown = out.detail.lines(if is_fine { 5 } else { 12 }).min(lines.len());
        let left_out = lines.len() - shown;
        let style = if is_glance { DIM } else { PLAIN };
        let has_end = self.call.finished.as_ref().is_none_or(|end| !end.output_end_lost);
        let skipped = if kind == Kind::Command && has_end { left_out } else { 0 };
        out.leave_out(skipped, LeftOut::EarlierLines);
        for line in lines.iter().skip(skipped).take(shown) {
            out.line("", &paint_line(style, line));
        }
        out.leave_out(left_out - skipped, LeftOut::Lines);
    }

    /// Takes away what Glas adds to a command's output, where the rows above say the same.
    fn drop_wrapping(&self, lines: &mut Vec<String>) {
        let Some(end) = &self.call.finished else { return };
        if !self.call.rolled_back.is_empty() {
            let is_note =
                |last: &mut String| last.is_empty() || last.starts_with("Rolled back your change");
            while lines.pop_if(is_note).is_some() {}
        }
        if end.reported_by_agent {
            return;
        }
        lines.pop_if(|last| match end.exit_status {
            Some(0) => last == "[Done, with no output.]",
            Some(status) => *last == format!("[Failed: exit status {status}.]"),
            None => end.timed_out && last.starts_with("[Timed out after "),
        });
        lines.pop_if(|last| self.is_cut && last.starts_with("[The output was cut."));
    }
}

fn is_partial(patch: &str) -> bool {
    patch.lines().any(|line| line.starts_with("# Too large") || line.starts_with("# More files"))
}

#[cfg(test)]
mod tests;
