//! What the person at a chat types while a turn goes on. It does no I/O.

use std::time::{Duration, Instant};

use glas_core::chat::{Inbox, TypedMessage};
use glas_core::text;

use crate::commands::chat::mentions;
use crate::view::layout::{clip, width};
use crate::view::{CYAN, DIM, PLAIN, count, paint};

const ESC: u8 = 0x1b;
/// The bytes of one key, such as an arrow, arrive within this time. After it, Esc stands alone.
const ESC_TIME: Duration = Duration::from_millis(50);
/// Someone who has pressed a key this recently may press another without looking.
const PAUSE: Duration = Duration::from_millis(500);
/// A longer message waits for the prompt, where a request's limit refuses it.
const MAX_MESSAGE_BYTES: usize = 512 << 10;

#[derive(Default)]
pub(crate) struct Typing {
    /// The messages that were sent with Enter.
    pub(crate) inbox: Inbox,
    /// Lines that only the prompt can act on, such as commands.
    for_the_prompt: Vec<String>,
    draft: Vec<u8>,
    escape: Escape,
    is_pasting: bool,
    last_key: Option<Instant>,
}

#[derive(Default, PartialEq)]
enum Escape {
    #[default]
    None,
    Begun,
    /// The bytes so far of a key's sequence, after its `[` or `O`.
    Sequence(Vec<u8>),
    Pressed,
}

impl Typing {
    /// Takes the bytes of one read.
    pub(super) fn press(&mut self, keys: &[u8], now: Instant) {
        self.last_key = Some(now);
        for (index, &key) in keys.iter().enumerate() {
            match (&mut self.escape, key) {
                (Escape::Begun, ESC) => self.escape = Escape::Pressed,
                (Escape::Begun, b'[' | b'O') => self.escape = Escape::Sequence(Vec::new()),
                (Escape::Begun, _) => {
                    self.escape = Escape::None;
                    self.draft.extend(matches!(key, b'\r' | b'\n').then_some(b'\n'));
                }
                (Escape::Sequence(so_far), b' '..=b'?') => so_far.push(key),
                (Escape::Sequence(whole), _) => {
                    self.is_pasting = whole == b"200" || (self.is_pasting && whole != b"201");
                    self.escape = Escape::None;
                }
                (Escape::None, ESC) => self.escape = Escape::Begun,
                // No person types so fast that more follows Enter in one read.
                (_, b'\r' | b'\n') if self.is_pasting || index + 1 < keys.len() => {
                    self.draft.push(b'\n');
                }
                (_, b'\r' | b'\n') => self.enter(),
                (_, 0x7f | 0x08) => while self.draft.pop().is_some_and(|it| it & 0xc0 == 0x80) {},
                (_, 0x15) => self.draft.clear(),
                (_, 0x17) => {
                    let words = self.draft.trim_ascii_end();
                    let gap = words.iter().rposition(u8::is_ascii_whitespace);
                    self.draft.truncate(gap.map_or(0, |gap| gap + 1));
                }
                (_, b'\t' | b' '..) => self.draft.push(key),
                _ => {}
            }
        }
    }

    fn enter(&mut self) {
        let text = self.take_draft().trim_end().to_owned();
        if text.trim_start().starts_with(['/', '!']) || text.len() > MAX_MESSAGE_BYTES {
            self.for_the_prompt.push(text);
        } else if !text.is_empty() {
            self.inbox.push(TypedMessage { files: mentions::in_message(&text), text });
        }
    }

    fn take_draft(&mut self) -> String {
        String::from_utf8_lossy(&std::mem::take(&mut self.draft)).into_owned()
    }

    /// Whether Esc has been pressed since this last said so.
    pub(super) fn take_escape(&mut self, now: Instant) -> bool {
        let is_alone = self.escape == Escape::Begun && !self.pressed_within(ESC_TIME, now);
        let is_pressed = is_alone || self.escape == Escape::Pressed;
        if is_pressed {
            self.escape = Escape::None;
        }
        is_pressed
    }

    /// Whether the person's next keys are meant for a message, and so must not meet a question.
    pub(super) fn is_busy(&self, now: Instant) -> bool {
        !self.draft.is_empty() || self.pressed_within(PAUSE, now)
    }

    fn pressed_within(&self, time: Duration, now: Instant) -> bool {
        self.last_key.is_some_and(|last| now.duration_since(last) < time)
    }

    /// The messages that no agent has taken, as one.
    pub(crate) fn take_messages(&mut self) -> Option<String> {
        let texts: Vec<_> = self.inbox.take(usize::MAX).into_iter().map(|it| it.text).collect();
        (!texts.is_empty()).then(|| texts.join("\n\n"))
    }

    /// What the next prompt starts with. Each command gets a prompt of its own.
    pub(crate) fn take_for_the_prompt(&mut self) -> String {
        (self.escape, self.is_pasting) = (Escape::None, false);
        if !self.for_the_prompt.is_empty() {
            return self.for_the_prompt.remove(0);
        }
        let draft = Some(self.take_draft()).filter(|draft| !draft.is_empty());
        self.take_messages().into_iter().chain(draft).collect::<Vec<_>>().join("\n\n")
    }

    /// At most three rows: what waits, and the end of the draft.
    pub(super) fn rows(&self, columns: usize, question_waits: bool) -> Vec<String> {
        let waiting = |label: &str, lines: &[String]| {
            let last = text::preview(lines.last()?, 400);
            let more = if lines.len() > 1 {
                format!(" ({})", count(lines.len(), "line"))
            } else {
                String::new()
            };
            Some(clip(&paint(DIM, format!("  {label}{more}: {last}")), columns))
        };
        let messages: Vec<_> = self.inbox.waiting().into_iter().map(|it| it.text).collect();
        let mut rows = Vec::from_iter(waiting("Queued", &messages));
        rows.extend(waiting("For the next prompt", &self.for_the_prompt));
        if self.draft.is_empty() {
            return rows;
        }
        let why = if question_waits { "A question waits; Enter sends this first " } else { "" };
        let mark = paint(CYAN.bold(), format!("{why}› "));
        let draft = String::from_utf8_lossy(&self.draft);
        let end = text::tail(&draft, 4 * columns).replace('\n', "↵").replace('\t', " ");
        let starts = end.char_indices().filter_map(|(at, _)| end.get(at..));
        let mut shown = starts.map(|end| mark.clone() + &paint(PLAIN, end));
        rows.push(shown.find(|row| width(row) < columns).unwrap_or_default());
        rows
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn typed(reads: &[&str]) -> (Typing, Instant) {
        let (mut typing, now) = (Typing::default(), Instant::now());
        for keys in reads {
            typing.press(keys.as_bytes(), now);
        }
        (typing, now)
    }

    #[test]
    fn keys_edit_a_message_and_a_paste_is_one() {
        for (reads, message) in [
            (&["ab語", "\x7f", "\x1b[D\x1bOA", "c\n"][..], "abc"),
            (&["no\x15one two \x17three\r"], "one three"),
            (&["a\nb\n"], "a\nb"),
            (&["a\x1b\n", "b\n"], "a\nb"),
            (&["\x1b[200~a\n", "b\x1b[201~", "\n"], "a\nb"),
        ] {
            let (mut typing, now) = typed(reads);
            assert_eq!(typing.inbox.waiting().len(), 1);
            assert_eq!(typing.take_messages().unwrap(), message);
            assert!(!typing.take_escape(now + PAUSE));
        }
    }

    #[test]
    fn esc_counts_only_once_nothing_has_followed_it() {
        let (mut typing, now) = typed(&["\x1b"]);
        assert!(!typing.take_escape(now));
        assert!(typing.take_escape(now + ESC_TIME) && !typing.take_escape(now + PAUSE));
    }

    #[test]
    fn commands_and_unsent_text_wait_for_the_prompt() {
        let (mut typing, now) = typed(&["!rm a\n", "first\n", "/apply\n", "half"]);
        assert!(typing.is_busy(now + PAUSE));
        let prompts = [(); 4].map(|()| typing.take_for_the_prompt());
        assert_eq!(prompts, ["!rm a", "/apply", "first\n\nhalf", ""]);
        assert!(typing.is_busy(now) && !typing.is_busy(now + PAUSE));
    }
}
