//! Tells the person's keys, pastes and mouse from the terminal's own reports.

use std::time::Duration;

const ESC: u8 = 0x1b;
const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";
/// No key or report is longer.
const MAX_SEQUENCE_BYTES: usize = 1024;
/// Esc and some keys with Alt look like the start of a sequence, whose rest would come at once.
const KEY_TIMEOUT: Duration = Duration::from_millis(15);
const SEQUENCE_TIMEOUT: Duration = Duration::from_secs(2);

/// One thing that the terminal has sent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Input {
    pub(super) kind: Kind,
    pub(super) bytes: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// A byte of typed text.
    Text(u8),
    /// Ctrl with this character, in lower case.
    Control(u8),
    Enter,
    Tab,
    Escape,
    Backspace,
    Up,
    Down,
    PageUp,
    PageDown,
    OtherKey,
    MousePress,
    MouseDrag,
    MouseRelease,
    /// A part of a paste's text.
    Pasted,
    /// The mark before or after a paste.
    PasteMark,
    /// An answer to a query, a change of focus, the wheel, the mouse passing by, or a key going up.
    Report,
}

#[derive(Default)]
pub(super) struct KeyReader {
    unfinished: Vec<u8>,
    is_in_paste: bool,
}

impl KeyReader {
    /// What `bytes` complete. No byte is lost or changed.
    pub(super) fn read(&mut self, bytes: &[u8]) -> Vec<Input> {
        let mut all = std::mem::take(&mut self.unfinished);
        all.extend(bytes);
        let (mut rest, mut inputs) = (all.as_slice(), Vec::new());
        while let Some((kind, length)) = if self.is_in_paste { pasted(rest) } else { next(rest) }
            && let Some((bytes, after)) = rest.split_at_checked(length)
        {
            if kind == Kind::PasteMark {
                self.is_in_paste = bytes == PASTE_START;
            }
            inputs.push(Input { kind, bytes: bytes.to_vec() });
            rest = after;
        }
        self.unfinished = rest.to_vec();
        inputs
    }

    /// How long to wait for more before [`give_up`](Self::give_up), if anything is unfinished.
    pub(super) fn timeout(&self) -> Option<Duration> {
        match self.unfinished.len() {
            0 if !self.is_in_paste => None,
            1 | 2 if !self.is_in_paste => Some(KEY_TIMEOUT),
            _ => Some(SEQUENCE_TIMEOUT),
        }
    }

    /// Takes what is unfinished as it is.
    pub(super) fn give_up(&mut self) -> Input {
        let Self { unfinished: bytes, is_in_paste } = std::mem::take(self);
        let kind = match bytes.len() {
            _ if is_in_paste => Kind::Pasted,
            1 => Kind::Escape,
            _ => Kind::OtherKey,
        };
        Input { kind, bytes }
    }
}

fn pasted(bytes: &[u8]) -> Option<(Kind, usize)> {
    if bytes.starts_with(PASTE_END) {
        return Some((Kind::PasteMark, PASTE_END.len()));
    }
    if PASTE_END.starts_with(bytes) {
        return None;
    }
    let length = bytes.iter().skip(1).position(|byte| *byte == ESC);
    Some((Kind::Pasted, length.map_or(bytes.len(), |length| length + 1)))
}

/// The first input in `bytes` with its length, unless that is unfinished.
fn next(bytes: &[u8]) -> Option<(Kind, usize)> {
    match bytes {
        [] | [ESC] | [ESC, b'O' | b']' | b'P'] => None,
        [ESC, b'[', b'M', rest @ ..] => {
            // The oldest form of a mouse report, whose three bytes could pass for text.
            let [button, _, _] = rest.first_chunk()?;
            let button = u32::from(button.saturating_sub(32));
            Some((mouse(button, button & 3 == 3), 6))
        }
        [ESC, b'[', rest @ ..] => {
            let is_last = |byte: &u8| !(0x20..0x40).contains(byte);
            let Some(end) = rest.iter().position(is_last) else { return overlong(bytes) };
            Some(match rest.get(..=end)? {
                [body @ .., action @ 0x40..0x7f] => (sequence(body, *action), end + 3),
                _ => (Kind::OtherKey, end + 2),
            })
        }
        [ESC, b']' | b'P', b'0'..=b'9' | b'>', rest @ ..] => {
            let Some(end) = rest.iter().position(u8::is_ascii_control) else {
                return overlong(bytes);
            };
            match rest.get(end..)? {
                [ESC] => None,
                [ESC, b'\\', ..] => Some((Kind::Report, end + 5)),
                [0x07, ..] => Some((Kind::Report, end + 4)),
                _ => Some((Kind::OtherKey, end + 3)),
            }
        }
        [ESC, b'O', b'M', ..] => Some((Kind::Enter, 3)),
        [ESC, b'O', action @ 0x40..0x7f, ..] => Some((sequence(b"", *action), 3)),
        [ESC, ESC, ..] => Some((Kind::Escape, 1)),
        [ESC, b'\r', ..] => Some((Kind::Enter, 2)),
        [ESC, _, ..] => Some((Kind::OtherKey, 2)),
        [byte, ..] => Some((plain(*byte), 1)),
    }
}

fn overlong(bytes: &[u8]) -> Option<(Kind, usize)> {
    (bytes.len() > MAX_SEQUENCE_BYTES).then_some((Kind::Report, bytes.len()))
}

fn plain(byte: u8) -> Kind {
    match byte {
        b'\r' | b'\n' => Kind::Enter,
        b'\t' => Kind::Tab,
        ESC => Kind::Escape,
        0x08 | 0x7f => Kind::Backspace,
        ..0x20 => Kind::Control((byte | 0x40).to_ascii_lowercase()),
        _ => Kind::Text(byte),
    }
}

/// What `CSI body action` is.
fn sequence(body: &[u8], action: u8) -> Kind {
    let body = String::from_utf8_lossy(body);
    let number = |index: usize, part: usize| -> Option<u32> {
        body.trim_start_matches('<').split(';').nth(index)?.split(':').nth(part)?.parse().ok()
    };
    let modifiers = number(1, 0).unwrap_or(1).saturating_sub(1);
    match (action, number(0, 0)) {
        (b'M' | b'm', Some(button)) if body.starts_with('<') => mouse(button, action == b'm'),
        _ if body.starts_with(['?', '>']) || number(1, 1) == Some(3) => Kind::Report,
        // With Ctrl, the key's place on a Latin keyboard counts.
        (b'u', Some(code)) if code > 0x7f => key(number(0, 2).unwrap_or(code), modifiers),
        (b'u', Some(code)) => key(code, modifiers),
        (b'~', Some(27)) => key(number(2, 0).unwrap_or(0), modifiers),
        (b'~', Some(200 | 201)) => Kind::PasteMark,
        (b'~', Some(5)) => Kind::PageUp,
        (b'~', Some(6)) => Kind::PageDown,
        (b'A', _) => Kind::Up,
        (b'B', _) => Kind::Down,
        (b'I' | b'O' | b'R' | b'c' | b'n' | b't' | b'y', _) => Kind::Report,
        _ => Kind::OtherKey,
    }
}

/// A key as the kitty protocol and `modifyOtherKeys` give it.
fn key(code: u32, modifiers: u32) -> Kind {
    const KEYPAD_ENTER: u32 = 57414;
    const CONTROL: u32 = 4;
    const CAPS_AND_NUM_LOCK: u32 = 64 | 128;
    match (u8::try_from(code), modifiers & !CAPS_AND_NUM_LOCK) {
        _ if code == KEYPAD_ENTER => Kind::Enter,
        (Ok(byte @ (b'\r' | b'\t' | ESC | 0x7f)), _) | (Ok(byte @ 0x20..0x7f), 0) => plain(byte),
        (Ok(byte @ 0x40..0x7f), CONTROL) => plain(byte & 0x1f),
        _ => Kind::OtherKey,
    }
}

fn mouse(button: u32, is_release: bool) -> Kind {
    const MOVES: u32 = 32;
    const WHEEL: u32 = 64;
    match (button & (MOVES | WHEEL), is_release) {
        (0, true) => Kind::MouseRelease,
        (0, false) => Kind::MousePress,
        (MOVES, _) if button & 3 != 3 => Kind::MouseDrag,
        _ => Kind::Report,
    }
}

#[cfg(test)]
mod tests;
