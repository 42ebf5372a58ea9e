//! Lets an agent set the clipboard only when the person has just asked for a copy.

use std::time::Duration;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use tokio::time::Instant;

use super::keys::Kind;

/// How soon after the gesture the agent's text must come.
const COPY_TIMEOUT: Duration = Duration::from_secs(2);
const DOUBLE_CLICK: Duration = Duration::from_millis(500);
/// The agents complete this to `/copy`.
const COPY_COMMAND: &[u8] = b"/cop";

#[derive(Default)]
pub(super) struct Clipboard {
    /// What has been typed since the last Enter.
    line: Vec<u8>,
    /// Whether the last line was the copy command, which may open a list to choose from.
    is_choosing: bool,
    last_press: Option<Instant>,
    is_selecting: bool,
    last_gesture: Option<Instant>,
    /// The agent's last text, since some agents send each in two ways.
    last_text: String,
    /// A text that came without a gesture. The menu offers it.
    pub(super) offered: Option<String>,
}

/// What to do with a text of the agent's.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Copy,
    Offer,
    Ignore,
}

impl Clipboard {
    /// Sees what the person does in the agent's screen.
    pub(super) fn see(&mut self, input: Kind, now: Instant) {
        match input {
            Kind::Text(byte) => {
                self.is_choosing = false;
                self.line.push(byte);
            }
            Kind::Backspace => drop(self.line.pop()),
            Kind::Escape | Kind::Control(_) => (self.line, self.is_choosing) = (Vec::new(), false),
            Kind::Enter => {
                self.is_choosing |= std::mem::take(&mut self.line).starts_with(COPY_COMMAND);
                self.last_gesture = self.is_choosing.then_some(now);
            }
            Kind::MousePress => {
                let before = self.last_press.replace(now);
                self.is_selecting = before.is_some_and(|before| now - before < DOUBLE_CLICK);
                self.last_gesture = self.is_selecting.then_some(now);
            }
            Kind::MouseDrag => self.is_selecting = true,
            Kind::MouseRelease if self.is_selecting => self.last_gesture = Some(now),
            _ => {}
        }
    }

    /// One gesture allows one copy.
    pub(super) fn judge(&mut self, text: &str, now: Instant) -> Verdict {
        let is_repeated = std::mem::replace(&mut self.last_text, text.to_owned()) == text;
        if self.last_gesture.take().is_some_and(|gesture| now - gesture < COPY_TIMEOUT) {
            (self.is_choosing, self.offered) = (false, None);
            Verdict::Copy
        } else if is_repeated {
            Verdict::Ignore
        } else {
            self.offered = Some(text.to_owned());
            Verdict::Offer
        }
    }
}

/// The sequence that puts `text` on the terminal's clipboard.
pub(super) fn sequence(text: &str) -> String {
    format!("\x1b]52;c;{}\x07", STANDARD.encode(text))
}

#[cfg(test)]
mod tests {
    use super::super::keys::KeyReader;
    use super::*;

    #[test]
    fn only_a_fresh_gesture_allows_a_copy_and_only_one() {
        let (click, drag) = ("\x1b[<0;1;1M\x1b[<0;1;1m", "\x1b[<0;1;1M\x1b[<32;5;1M\x1b[<0;5;1m");
        for (done, seconds_later, verdict) in [
            ("", 0, Verdict::Offer),
            ("fix it\r", 0, Verdict::Offer),
            (click, 0, Verdict::Offer),
            ("\x1b[<64;1;1M\x1b[<35;2;2M\x1b[I", 0, Verdict::Offer),
            ("\x1b[200~/copy\r\x1b[201~", 0, Verdict::Offer),
            ("/copy\rgo on\r", 0, Verdict::Offer),
            (drag, 3, Verdict::Offer),
            (drag, 0, Verdict::Copy),
            (&click.repeat(2), 0, Verdict::Copy),
            ("/cox\x7fpy\r", 1, Verdict::Copy),
            ("/copy\r\x1b[B\r", 0, Verdict::Copy),
        ] {
            let (mut clipboard, now) = (Clipboard::default(), Instant::now());
            for input in KeyReader::default().read(done.as_bytes()) {
                clipboard.see(input.kind, now);
            }
            let later = now + Duration::from_secs(seconds_later);
            assert_eq!(clipboard.judge("a", later), verdict, "{done:?}");
            assert_eq!(clipboard.judge("a", later), Verdict::Ignore);
            assert_eq!(clipboard.judge("b", later), Verdict::Offer);
        }
    }
}
