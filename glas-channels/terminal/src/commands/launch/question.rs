//! An approval's question on Glas's own screen, with the line that answers it. It does no I/O.

use std::time::Duration;

use anstream::adapter::strip_str;
use glas_core::approval::{Answer, Approval};
use glas_core::{Timestamp, text};
use tokio::time::Instant;
use unicode_width::UnicodeWidthChar as _;

use super::keys::{Input, Kind};
use crate::commands::run::prompt;
use crate::view::layout::{Layout, width};
use crate::view::{YELLOW, approval, paint};

/// The person may be typing as a question appears, so keys count only after a pause this long.
pub(super) const PAUSE: Duration = Duration::from_millis(500);
const MAX_LINE_BYTES: usize = 16 << 10;

pub(super) struct Question {
    pub(super) asked: Approval,
    /// The time from which keys count, until that has come.
    pub(super) listens_from: Option<Instant>,
    line: Vec<u8>,
    /// The rows that scroll and those that stay, with the size that they were made for.
    laid_out: ((usize, usize), Vec<String>, Vec<String>),
    first_row: usize,
    page: usize,
}

impl Question {
    pub(super) fn new(asked: Approval, now: Instant) -> Self {
        let (line, laid_out) = (Vec::new(), Default::default());
        Self { asked, listens_from: Some(now + PAUSE), line, laid_out, first_row: 0, page: 1 }
    }

    /// Takes what the terminal has sent, and gives the answer once there is one.
    pub(super) fn press(&mut self, input: &Input, now: Instant) -> Option<Answer> {
        match input.kind {
            Kind::Report => {}
            _ if self.listens_from.is_some() => self.listens_from = Some(now + PAUSE),
            Kind::Text(byte) if self.line.len() < MAX_LINE_BYTES => self.line.push(byte),
            // A paste can add words to an answer, but can neither choose nor send one.
            Kind::Pasted if self.asked.rule == Approval::QUESTION || self.has_choice() => {
                let bytes = input.bytes.iter().take(MAX_LINE_BYTES - self.line.len());
                self.line.extend(bytes.map(|it| if it.is_ascii_control() { b' ' } else { *it }));
            }
            Kind::Backspace => while self.line.pop().is_some_and(|byte| byte & 0xc0 == 0x80) {},
            Kind::Control(b'u') => self.line.clear(),
            Kind::Up => self.first_row = self.first_row.saturating_sub(1),
            Kind::Down => self.first_row += 1,
            Kind::PageUp => self.first_row = self.first_row.saturating_sub(self.page),
            Kind::PageDown => self.first_row += self.page,
            Kind::Escape | Kind::Control(b'c' | b'd') => return prompt::answer(&self.asked, ""),
            Kind::Enter => {
                let line = std::mem::take(&mut self.line);
                return prompt::answer(&self.asked, &String::from_utf8_lossy(&line));
            }
            _ => {}
        }
        None
    }

    fn has_choice(&self) -> bool {
        self.line.trim_ascii_start().contains(&b' ')
    }

    /// The screen for a window of this size. The choices appear once keys count.
    pub(super) fn rows(&mut self, size: (usize, usize)) -> Vec<String> {
        let (height, columns) = size;
        let layout = Layout { columns: Some(columns), has_styles: true };
        if self.laid_out.0 != size {
            self.lay_out(size, layout);
        }
        let (_, body, ending) = &self.laid_out;
        let choices = prompt::choices(&self.asked);
        let (keys, prompt) = choices.split_once('\n').unwrap_or_default();
        let mut foot = layout.rows("  ", "  ", keys.trim_start());
        foot.push(prompt.to_owned() + &self.end_of_line(columns.saturating_sub(width(prompt) + 1)));
        let room = height.saturating_sub(ending.len() + foot.len());
        let mut rows = if body.len() <= room {
            body.clone()
        } else {
            self.page = room.saturating_sub(1).max(1);
            self.first_row = self.first_row.min(body.len().saturating_sub(self.page));
            let (first, all) = (self.first_row + 1, body.len());
            let last = self.first_row + self.page;
            let place = format!("┇ rows {first}-{last} of {all}; ↑ ↓ PgUp PgDn show the rest");
            let shown = body.iter().skip(self.first_row).take(self.page).cloned();
            shown.chain([paint(YELLOW.bold(), place)]).collect()
        };
        rows.extend(ending.iter().cloned());
        if self.listens_from.is_none() {
            rows.extend(foot);
        }
        rows.split_off(rows.len().saturating_sub(height))
    }

    /// The warnings and the rule stay in sight, unless they would take most of the window.
    fn lay_out(&mut self, size: (usize, usize), layout: Layout) {
        let (mut body, mut ending) = (Vec::new(), Vec::new());
        for line in approval::question(&self.asked, Timestamp::now()).lines() {
            let is_ending = strip_str(line).to_string().starts_with(['┣', '┗']);
            let rows = if is_ending || !ending.is_empty() { &mut ending } else { &mut body };
            if width(line) <= size.1 && !line.contains('\t') {
                rows.push(line.to_owned());
            } else {
                rows.extend(layout.rows("", &paint(YELLOW, "┃ ↪ "), line));
            }
        }
        if ending.len() > size.0 / 2 {
            body.append(&mut ending);
        }
        self.laid_out = (size, body, ending);
    }

    /// As much of the typed line's end as fits.
    fn end_of_line(&self, mut columns: usize) -> String {
        let line = String::from_utf8_lossy(&self.line);
        let fits = |character: &char| {
            let left = columns.checked_sub(character.width().unwrap_or(0));
            left.map(|left| columns = left).is_some()
        };
        let end: Vec<_> = text::visible_line(&line).chars().rev().take_while(fits).collect();
        end.into_iter().rev().collect()
    }
}

#[cfg(test)]
mod tests {
    use glas_core::approval::Choice;
    use serde_json::json;

    use super::super::keys::KeyReader;
    use super::*;
    use crate::fixtures::{approval, plain};

    fn listening(asked: Approval) -> Question {
        Question { listens_from: None, ..Question::new(asked, Instant::now()) }
    }

    fn press(question: &mut Question, keys: &str) -> Option<(Choice, Option<String>)> {
        let inputs = KeyReader::default().read(keys.as_bytes());
        let answer = inputs.iter().find_map(|input| question.press(input, Instant::now()))?;
        Some((answer.choice, answer.comment))
    }

    #[test]
    fn only_the_persons_own_keys_after_a_pause_answer() {
        let mut early = Question::new(approval("apr_1"), Instant::now());
        assert_eq!(press(&mut early, "y\r"), None);
        assert!(early.line.is_empty() && !plain(&early.rows((24, 80)).concat()).contains("Allow?"));
        for (keys, answer) in [
            ("\x1b[200~y\r\x1b[201~", None),
            ("\x1b[200~y\x1b[201~\r", Some((Choice::Deny, None))),
            ("\x1b[?2026;2$y\x1bP>|y\x1b\\\x1b[M yy\r", Some((Choice::Deny, None))),
            ("yikes\r", None),
            ("\x03", Some((Choice::Deny, None))),
            ("é\x7fy\r", Some((Choice::Approve, None))),
            ("n \x1b[200~use\nmake\x1b[201~\r", Some((Choice::Deny, Some("use make".into())))),
        ] {
            assert_eq!(press(&mut listening(approval("apr_1")), keys), answer, "{keys:?}");
        }
    }

    #[test]
    fn a_long_question_scrolls_below_its_warnings() {
        let command = (1..=99).map(|line| format!("step-{line};")).collect::<Vec<_>>().join("\n");
        let arguments = json!({ "command": command });
        let mut question = listening(Approval { arguments, elevated: true, ..approval("apr_1") });
        let mut seen = String::new();
        for _ in 0..20 {
            let rows = question.rows((16, 60));
            let page = plain(&rows.join("\n"));
            assert!(rows.len() == 16 && rows.iter().all(|row| width(row) <= 60), "{page}");
            assert!(page.contains("ELEVATED") && page.ends_with("Allow? [y/s/N] "), "{page}");
            seen += &page;
            press(&mut question, "\x1b[6~");
        }
        assert!((1..=99).all(|line| seen.contains(&format!("step-{line};"))));
    }
}
