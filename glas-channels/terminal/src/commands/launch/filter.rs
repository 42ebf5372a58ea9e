//! Decides what of an agent's output may reach the person's terminal.
//!
//! Any program in the sandbox can write it. So no byte is copied: each sequence is parsed, and one
//! that is on the list is written anew, whole. Every query on the list has an answer that holds no
//! text of the asker's and no line end, and every lasting setting is one that [`Modes`] can undo.

use anstyle_parse::{Params, Parser, Perform};
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

use super::modes::{self, END_LINK, Modes};

/// A longer sequence is given up. Only a text for the clipboard comes near it.
const MAX_SEQUENCE_BYTES: usize = 1 << 20;
const MAX_URL_BYTES: usize = 2048;
/// No window has more rows or columns, and a larger count would only keep a terminal busy.
const MAX_COUNT: u16 = 2000;

#[derive(Default)]
pub(super) struct Filter {
    parser: Parser,
    /// How many bytes have gone in since the parser last gave something.
    unfinished: usize,
    pub(super) modes: Modes,
}

/// What became of some output.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Passed {
    /// All that may be sent to the terminal.
    pub(super) text: String,
    /// The queries among that.
    pub(super) queries: String,
    /// The last text that the agent wants on the clipboard.
    pub(super) copy: Option<String>,
}

impl Filter {
    /// A sequence can span calls.
    pub(super) fn pass(&mut self, bytes: &[u8]) -> Passed {
        let mut sink = Sink { modes: &mut self.modes, passed: Passed::default(), is_done: false };
        for byte in bytes {
            self.parser.advance(&mut sink, *byte);
            self.unfinished =
                if std::mem::take(&mut sink.is_done) { 0 } else { self.unfinished + 1 };
            if self.unfinished > MAX_SEQUENCE_BYTES {
                (self.parser, self.unfinished) = (Parser::default(), 0);
            }
        }
        sink.passed
    }
}

struct Sink<'a> {
    modes: &'a mut Modes,
    passed: Passed,
    /// Whether the last byte ended a character or a sequence.
    is_done: bool,
}

impl Sink<'_> {
    fn send(&mut self, text: &str) {
        self.passed.text += text;
    }

    fn ask(&mut self, query: &str) {
        self.passed.text += query;
        self.passed.queries += query;
    }

    /// The kitty keyboard protocol's push, pop and set.
    fn keyboard(&mut self, prefix: u8, numbers: &[u16]) {
        let first = numbers.first().copied().unwrap_or(0);
        let flags = first & 0b1_1111;
        let change = self.modes.change_keyboard(|stack| match prefix {
            b'>' => stack.push(flags),
            b'<' => stack.truncate(stack.len().saturating_sub(first.max(1).into())),
            _ => {
                let old = stack.pop().unwrap_or(0);
                stack.push(match numbers.get(1) {
                    Some(2) => old | flags,
                    Some(3) => old & !flags,
                    _ => flags,
                });
            }
        });
        self.send(&change);
    }

    /// Only a web address is linked, since a click on another kind can start a program.
    fn link(&mut self, options: &str, url: &str) {
        let is_web = ["https://", "http://"].iter().any(|scheme| url.starts_with(scheme));
        let is_plain = url.len() <= MAX_URL_BYTES && url.bytes().all(|it| it.is_ascii_graphic());
        if is_web && is_plain {
            let is_id = options.strip_prefix("id=").is_some_and(|id| {
                id.len() <= 64 && id.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'-')
            });
            self.send(&format!("\x1b]8;{};{url}\x1b\\", if is_id { options } else { "" }));
            self.modes.is_in_link = true;
        } else if std::mem::take(&mut self.modes.is_in_link) {
            self.send(END_LINK);
        }
    }
}

impl Perform for Sink<'_> {
    fn print(&mut self, character: char) {
        self.is_done = true;
        if !character.is_control() {
            self.passed.text.push(character);
        }
    }

    fn execute(&mut self, byte: u8) {
        if b"\x07\x08\t\n\r".contains(&byte) {
            self.is_done = true;
            self.passed.text.push(byte.into());
        }
    }

    fn esc_dispatch(&mut self, intermediates: &[u8], _: bool, action: u8) {
        self.is_done = true;
        match (intermediates, action) {
            ([], b'7' | b'8' | b'M') => self.passed.text.extend(['\x1b', action.into()]),
            ([], b'D') => self.send("\n"),
            ([], b'E') => self.send("\r\n"),
            ([], b'=' | b'>') => {
                self.modes.has_keypad = action == b'=';
                self.passed.text.extend(['\x1b', action.into()]);
            }
            _ => {}
        }
    }

    fn csi_dispatch(&mut self, params: &Params, intermediates: &[u8], is_cut: bool, action: u8) {
        self.is_done = true;
        let numbers: Vec<u16> = params.iter().filter_map(|parts| parts.first().copied()).collect();
        match (intermediates, numbers.as_slice(), action) {
            _ if is_cut => {}
            ([], _, b'm') => self.send(&style(params)),
            // `3 J` would erase the scrollback.
            ([], [0..=2], b'J' | b'K')
            | (
                [],
                [_],
                b'@'..=b'G' | b'L' | b'M' | b'P' | b'S' | b'T' | b'X' | b'`' | b'b' | b'd',
            )
            | ([], [_] | [_, _], b'H' | b'f') => self.send(&counted(&numbers, action)),
            ([], [_] | [_, _], b'r') => {
                let region = counted(&numbers, action);
                self.send(&region);
                self.modes.scroll_region = (numbers != [0]).then_some(region);
            }
            ([], [0], b's') => self.send("\x1b7"),
            ([], [0], b'u') => self.send("\x1b8"),
            (b" ", [shape @ 0..=6], b'q') => {
                self.modes.cursor_shape = *shape;
                self.send(&format!("\x1b[{shape} q"));
            }
            (b"?", _, b'h' | b'l') => {
                for mode in &numbers {
                    let change = self.modes.set(*mode, action == b'h');
                    self.send(&change);
                }
            }
            ([prefix @ (b'>' | b'<' | b'=')], _, b'u') => self.keyboard(*prefix, &numbers),
            (b">", [4] | [4, 0], b'm') => {
                self.modes.other_keys = 0;
                self.send("\x1b[>4m");
            }
            (b">", [4, level @ 1..=2], b'm') => {
                self.modes.other_keys = *level;
                self.send(&format!("\x1b[>4;{level}m"));
            }
            // What the terminal is, where its cursor is, its sizes, its colour scheme, and its modes.
            ([], [0], b'c') => self.ask("\x1b[c"),
            (b">", [0], b'c') => self.ask("\x1b[>c"),
            (b">", [0], b'q') => self.ask("\x1b[>0q"),
            ([], [6], b'n') => self.ask("\x1b[6n"),
            (b"?", [what @ (6 | 996)], b'n') => self.ask(&format!("\x1b[?{what}n")),
            ([], [what @ (14 | 16 | 18)], b't') => self.ask(&format!("\x1b[{what}t")),
            (b"?", [0], b'u') => self.ask("\x1b[?u"),
            (b"?$", [mode], b'p') if modes::PRIVATE.contains(mode) => {
                self.ask(&format!("\x1b[?{mode}$p"));
            }
            _ => {}
        }
    }

    fn osc_dispatch(&mut self, params: &[&[u8]], ends_in_bell: bool) {
        self.is_done = true;
        let words: Result<Vec<_>, _> = params.iter().map(|word| str::from_utf8(word)).collect();
        // A terminal ends its answer as the query ended.
        let end = if ends_in_bell { "\x07" } else { "\x1b\\" };
        match words.unwrap_or_default().as_slice() {
            ["8", options, url @ ..] => self.link(options, &url.join(";")),
            // Not the cursor's colour, whose digits the agent could have chosen.
            [what @ ("10" | "11" | "17" | "19"), "?"] => {
                self.ask(&format!("\x1b]{what};?{end}"));
            }
            ["4", index, "?"] => {
                if let Ok(index) = index.parse::<u8>() {
                    self.ask(&format!("\x1b]4;{index};?{end}"));
                }
            }
            // The other colours stay, or the agent could make Glas's questions invisible.
            ["12", colour] if is_colour(colour) => {
                let setting = format!("\x1b]12;{colour}\x1b\\");
                self.send(&setting);
                self.modes.cursor_colour = Some(setting);
            }
            ["112", ..] if self.modes.cursor_colour.is_some() => {
                self.modes.cursor_colour = None;
                self.send("\x1b]112\x1b\\");
            }
            ["52", _, encoded] => {
                if let Some(text) = copied(encoded) {
                    self.passed.copy = Some(text);
                }
            }
            _ => {}
        }
    }
}

fn style(params: &Params) -> String {
    let joined = |parts: &[u16]| parts.iter().map(u16::to_string).collect::<Vec<_>>().join(":");
    format!("\x1b[{}m", params.iter().map(joined).collect::<Vec<_>>().join(";"))
}

/// The parser gives 0 for a number that was left out, which not every terminal takes as the same.
fn counted(numbers: &[u16], action: u8) -> String {
    let written = |number: &u16| match *number {
        0 => String::new(),
        number => number.min(MAX_COUNT).to_string(),
    };
    let numbers: Vec<_> = numbers.iter().map(written).collect();
    format!("\x1b[{}{}", numbers.join(";"), char::from(action))
}

fn is_colour(word: &str) -> bool {
    let digits = word.strip_prefix('#').unwrap_or_default();
    digits.len() == 6 && digits.bytes().all(|digit| digit.is_ascii_hexdigit())
}

/// A control character could end a later paste early, and the rest would count as typed.
fn copied(encoded: &str) -> Option<String> {
    let text = String::from_utf8(STANDARD.decode(encoded).ok()?).ok()?;
    let text = text.replace(|it: char| it.is_control() && !matches!(it, '\n' | '\t'), "");
    (!text.is_empty()).then_some(text)
}

#[cfg(test)]
pub(super) mod tests;
