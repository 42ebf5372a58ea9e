//! The lasting settings that an agent has made on the terminal, and how to take them off and on.

use std::fmt::Write as _;

/// The private modes that an agent may set: cursor keys, wrapping, the cursor, mouse and focus
/// reports, pastes, frames, graphemes, and reports of a new colour scheme.
pub(super) const PRIVATE: [u16; 15] =
    [1, 7, 12, 25, 1000, 1002, 1003, 1004, 1006, 1007, 1016, 2004, FRAME, 2027, 2031];
/// While it is set, the terminal holds back what is drawn.
pub(super) const FRAME: u16 = 2026;
pub(super) const END_LINK: &str = "\x1b]8;;\x1b\\";
const ON_BY_DEFAULT: [u16; 2] = [7, 25];
/// Terminals differ in how these start, so the terminal is asked to save and restore them.
const SAVED: [u16; 2] = [1007, 2027];
const KEYBOARD_STACK_DEPTH: usize = 16;

#[derive(Default)]
pub(super) struct Modes {
    /// The private modes that differ from their defaults. The order matters for the mouse's.
    flipped: Vec<u16>,
    /// Those of [`SAVED`] that the agent has set or reset.
    saved: Vec<u16>,
    is_alternate: bool,
    /// The agent's stacks of kitty keyboard flags, for this screen and for the other. The terminal
    /// gets only the top of the first, so the agent cannot pop what the shell has pushed.
    keyboard: (Vec<u16>, Vec<u16>),
    /// The level of xterm's `modifyOtherKeys`.
    pub(super) other_keys: u16,
    pub(super) has_keypad: bool,
    pub(super) cursor_shape: u16,
    /// The sequence that set it.
    pub(super) cursor_colour: Option<String>,
    /// The sequence that set it.
    pub(super) scroll_region: Option<String>,
    pub(super) is_in_link: bool,
}

impl Modes {
    pub(super) fn is_alternate(&self) -> bool {
        self.is_alternate
    }

    pub(super) fn is_in_frame(&self) -> bool {
        self.flipped.contains(&FRAME)
    }

    /// Sets or resets a private mode, and gives what the terminal is to be sent for that.
    pub(super) fn set(&mut self, mode: u16, on: bool) -> String {
        if [47, 1047, 1049].contains(&mode) && on != self.is_alternate {
            let pop = self.pop_keyboard();
            self.is_alternate = on;
            std::mem::swap(&mut self.keyboard.0, &mut self.keyboard.1);
            return format!("{pop}{}{}", private(1049, on), self.push_keyboard());
        }
        if !PRIVATE.contains(&mode) {
            return String::new();
        }
        self.flipped.retain(|other| *other != mode);
        if on != ON_BY_DEFAULT.contains(&mode) {
            self.flipped.push(mode);
        }
        if SAVED.contains(&mode) && !self.saved.contains(&mode) {
            self.saved.push(mode);
            return format!("\x1b[?{mode}s{}", private(mode, on));
        }
        private(mode, on)
    }

    /// Changes the stack of keyboard flags, and gives what the terminal is to be sent for that.
    pub(super) fn change_keyboard(&mut self, change: impl FnOnce(&mut Vec<u16>)) -> String {
        let pop = self.pop_keyboard();
        change(&mut self.keyboard.0);
        if self.keyboard.0.len() > KEYBOARD_STACK_DEPTH {
            self.keyboard.0.remove(0);
        }
        format!("{pop}{}", self.push_keyboard())
    }

    fn push_keyboard(&self) -> String {
        self.keyboard.0.last().map(|flags| format!("\x1b[>{flags}u")).unwrap_or_default()
    }

    fn pop_keyboard(&self) -> &'static str {
        if self.keyboard.0.is_empty() { "" } else { "\x1b[<u" }
    }

    /// Takes a terminal that has these settings back to how a shell leaves it.
    pub(super) fn undo(&self) -> String {
        let mut out = self.pop_keyboard().to_owned();
        out.extend(self.flipped.iter().map(|mode| private(*mode, ON_BY_DEFAULT.contains(mode))));
        out.extend(self.saved.iter().map(|mode| format!("\x1b[?{mode}r")));
        // A new region moves the cursor, which only matters on the main screen.
        let whole = if self.is_alternate { "\x1b[r" } else { "\x1b7\x1b[r\x1b8" };
        let resets = [
            (self.other_keys != 0, "\x1b[>4m"),
            (self.has_keypad, "\x1b>"),
            (self.cursor_shape != 0, "\x1b[0 q"),
            (self.cursor_colour.is_some(), "\x1b]112\x1b\\"),
            (self.is_in_link, END_LINK),
            (self.scroll_region.is_some(), whole),
            (self.is_alternate, "\x1b[?1049l"),
            (true, "\x1b[m"),
        ];
        out.extend(resets.into_iter().filter_map(|(is_due, reset)| is_due.then_some(reset)));
        out
    }

    /// The reverse of [`undo`](Self::undo). It may move the cursor.
    pub(super) fn redo(&self) -> String {
        let mut out = if self.is_alternate { private(1049, true) } else { String::new() };
        out += &self.push_keyboard();
        out.extend(self.saved.iter().map(|mode| private(*mode, false)));
        out.extend(self.flipped.iter().map(|mode| private(*mode, !ON_BY_DEFAULT.contains(mode))));
        if self.other_keys != 0 {
            let _ = write!(out, "\x1b[>4;{}m", self.other_keys);
        }
        if self.has_keypad {
            out += "\x1b=";
        }
        if self.cursor_shape != 0 {
            let _ = write!(out, "\x1b[{} q", self.cursor_shape);
        }
        out.extend(self.cursor_colour.iter().chain(&self.scroll_region).map(String::as_str));
        out
    }
}

fn private(mode: u16, on: bool) -> String {
    format!("\x1b[?{mode}{}", if on { 'h' } else { 'l' })
}
