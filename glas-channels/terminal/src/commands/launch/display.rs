//! Shares the terminal between the agent's screen and Glas's own. It does no I/O.
//!
//! An emulator mirrors all that the agent draws, so whatever Glas has covered can be painted again.

use std::fmt::Write as _;
use std::num::NonZeroU16;

use glas_core::workspace::TerminalSize;

use super::filter::Filter;
use super::modes::END_LINK;
use crate::view::layout::{clip, width};

const BEGIN_FRAME: &str = "\x1b[?2026h";
const END_FRAME: &str = "\x1b[?2026l";
/// Glas's own screen is the alternate one, with pastes marked and without wrapping.
const OWN_SCREEN: [&str; 2] = ["\x1b[?1049h\x1b[?2004h\x1b[?7l", "\x1b[?7h\x1b[?2004l\x1b[?1049l"];
const MAX_HELD_QUERY_BYTES: usize = 4096;
const MAX_REPLAY_BYTES: usize = 4 << 20;

/// Whose screen and modes the terminal has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Owner {
    Shell,
    Agent,
    Glas,
}

pub(super) struct Display {
    filter: Filter,
    mirror: vt100::Parser,
    owner: Owner,
    /// Whether the terminal's main screen has the mirror's rows. At first it has the shell's too.
    main_is_mirrored: bool,
    /// How many of the main screen's rows above the cursor were the agent's when it last had that.
    agent_rows: usize,
    /// While Glas's screen hides the main one: what brings that up to date. Unlike a repaint, it
    /// keeps the lines that have scrolled away meanwhile.
    replay: Option<String>,
    /// Whether the agent has drawn anything.
    has_drawn: bool,
    /// The queries that wait until the agent has the terminal again.
    held_queries: String,
    /// The rows that lie over the top of the agent's screen.
    banner: Vec<String>,
    out: String,
}

impl Display {
    pub(super) fn new(size: TerminalSize) -> Self {
        let (rows, columns) = not_zero(size);
        Self {
            filter: Filter::default(),
            mirror: vt100::Parser::new(rows, columns, 0),
            owner: Owner::Shell,
            main_is_mirrored: false,
            agent_rows: 0,
            replay: None,
            has_drawn: false,
            held_queries: String::new(),
            banner: Vec::new(),
            out: String::new(),
        }
    }

    /// What there is to write to the terminal since the last time.
    pub(super) fn take(&mut self) -> String {
        std::mem::take(&mut self.out)
    }

    pub(super) fn is_full_screen(&self) -> bool {
        self.filter.modes.is_alternate()
    }

    /// An agent asks for marked pastes once it reads keys.
    pub(super) fn takes_pastes(&self) -> bool {
        self.mirror.screen().bracketed_paste()
    }

    /// The rows and the columns.
    pub(super) fn size(&self) -> (usize, usize) {
        let (rows, columns) = self.mirror.screen().size();
        (rows.get().into(), columns.get().into())
    }

    pub(super) fn resize(&mut self, size: TerminalSize) {
        self.set_banner(Vec::new());
        let (rows, columns) = not_zero(size);
        self.mirror.set_size(rows, columns);
        // Only some terminals drop the region. Any may break the main screen's lines anew.
        if self.filter.modes.scroll_region.is_some() && self.owner == Owner::Agent {
            self.out += "\x1b7\x1b[r\x1b8";
        }
        (self.filter.modes.scroll_region, self.main_is_mirrored) = (None, false);
        self.replay = None;
    }

    /// Takes output of the agent's, and gives the text that it wants on the clipboard, if any.
    pub(super) fn draw(&mut self, bytes: &[u8]) -> Option<String> {
        // The banner must not scroll away with the rows below it.
        let banner = std::mem::take(&mut self.banner);
        if !banner.is_empty() {
            self.out += BEGIN_FRAME;
            self.repaint(banner.len());
        }
        let passed = self.filter.pass(bytes);
        self.mirror.process(passed.text.as_bytes());
        self.has_drawn = true;
        if self.owner != Owner::Agent {
            if self.held_queries.len() < MAX_HELD_QUERY_BYTES {
                self.held_queries += &passed.queries;
            }
            let replay = self.replay.take().filter(|replay| replay.len() < MAX_REPLAY_BYTES);
            self.replay = replay.map(|replay| replay + &passed.text);
        } else if banner.is_empty() {
            self.out += &passed.text;
        } else {
            self.out += &passed.text.replace(END_FRAME, "");
            if self.is_mirrored() {
                self.paint_banner(banner);
            }
            self.end_frame();
        }
        passed.copy
    }

    /// Lays `rows` of plain text over the top of the agent's screen, while that is shown.
    pub(super) fn set_banner(&mut self, rows: Vec<String>) {
        if self.owner != Owner::Agent || rows == self.banner {
            return;
        }
        if !self.is_mirrored() && !rows.is_empty() {
            self.give_to(Owner::Shell);
            self.give_to(Owner::Agent);
        }
        self.out += BEGIN_FRAME;
        self.repaint(self.banner.len());
        self.paint_banner(rows);
        self.end_frame();
    }

    /// Shows painted `rows` in place of the agent's screen, with the cursor after the last.
    pub(super) fn cover(&mut self, rows: &[String]) {
        self.give_to(Owner::Glas);
        self.out += BEGIN_FRAME;
        let (height, columns) = self.size();
        let blank = (rows.len()..height).map(|index| (index, String::new()));
        let filled = rows.iter().map(|row| clip(row, columns)).enumerate();
        for (index, row) in blank.chain(filled) {
            put_row(&mut self.out, index, &row);
        }
        self.out += END_FRAME;
    }

    /// Forgets the agent's screen, once it has ended and [`close`](Self::close) has been called.
    pub(super) fn forget_agent(&mut self) {
        self.has_drawn = false;
    }

    /// Says that others write to the main screen while the shell has the terminal.
    pub(super) fn lose_main_screen(&mut self) {
        (self.main_is_mirrored, self.agent_rows, self.replay) = (false, 0, None);
    }

    pub(super) fn give_to(&mut self, owner: Owner) {
        if owner == self.owner {
            return;
        }
        self.set_banner(Vec::new());
        let from = std::mem::replace(&mut self.owner, owner);
        // The shell's screen must not flash up between the other two.
        let is_one_step = from != Owner::Shell && owner != Owner::Shell;
        if is_one_step {
            self.out += BEGIN_FRAME;
        }
        match from {
            Owner::Shell => {}
            Owner::Agent => self.hide_agent(),
            Owner::Glas => self.out += OWN_SCREEN[1],
        }
        match owner {
            Owner::Shell => {}
            Owner::Agent if self.has_drawn => self.show_agent(),
            Owner::Agent => self.end_frame(),
            Owner::Glas => self.out += OWN_SCREEN[0],
        }
    }

    /// Gives the terminal to the shell, with the cursor at the start of an empty line.
    pub(super) fn close(&mut self) {
        // An agent's last words are on the main screen.
        if self.owner == Owner::Glas && self.has_drawn && !self.is_full_screen() {
            self.give_to(Owner::Agent);
        }
        let was_the_agents = self.owner == Owner::Agent && self.has_drawn;
        self.give_to(Owner::Shell);
        if was_the_agents && !self.is_full_screen() {
            let is_in_line = self.mirror.screen().cursor_position().1 > 0;
            self.out += if is_in_line { "\r\n\x1b[J" } else { "\x1b[J" };
        }
    }

    fn is_mirrored(&self) -> bool {
        self.is_full_screen() || self.main_is_mirrored
    }

    fn hide_agent(&mut self) {
        let (modes, screen) = (&self.filter.modes, self.mirror.screen());
        self.out += &modes.undo();
        let is_inline = !modes.is_alternate();
        self.agent_rows = if is_inline { screen.cursor_position().0.into() } else { 0 };
        self.replay = (is_inline && self.owner == Owner::Glas)
            .then(|| format!("\x1b7{}\x1b8{}", modes.redo(), screen.attributes_formatted()));
    }

    fn show_agent(&mut self) {
        let queries = std::mem::take(&mut self.held_queries);
        if let Some(replay) = self.replay.take() {
            self.out += &replay;
            return self.end_frame();
        }
        let (height, _) = self.size();
        if !self.is_mirrored() {
            // This scrolls away just the shell's rows, which must not be painted over.
            self.out += &"\n".repeat(height.saturating_sub(self.agent_rows + 1));
            self.main_is_mirrored = true;
        }
        self.out += &self.filter.modes.redo();
        self.repaint(height);
        self.end_frame();
        self.out += &queries;
    }

    /// Paints the top `count` rows as the agent has drawn them.
    fn repaint(&mut self, count: usize) {
        let rows: Vec<_> = self.mirror.screen().rows_formatted(0, u16::MAX).take(count).collect();
        self.paint(&rows);
    }

    fn paint_banner(&mut self, rows: Vec<String>) {
        let (_, columns) = self.size();
        let filled = |row: &String| {
            let row = clip(row, columns);
            format!("\x1b[7m{row}{}", " ".repeat(columns.saturating_sub(width(&row))))
        };
        self.paint(&rows.iter().map(filled).collect::<Vec<_>>());
        self.banner = rows;
    }

    /// Writes `rows` from the top, and puts the cursor and its style back as the agent had them.
    fn paint(&mut self, rows: &[String]) {
        if rows.is_empty() {
            return;
        }
        if self.filter.modes.is_in_link {
            self.out += END_LINK;
        }
        for (index, row) in rows.iter().enumerate() {
            put_row(&mut self.out, index, row);
        }
        let screen = self.mirror.screen();
        self.out += "\x1b[m";
        self.out += &(screen.cursor_state_formatted() + &screen.attributes_formatted());
    }

    /// A frame that the agent has begun is the agent's to end.
    fn end_frame(&mut self) {
        if !self.filter.modes.is_in_frame() {
            self.out += END_FRAME;
        }
    }
}

fn put_row(out: &mut String, index: usize, row: &str) {
    let _ = write!(out, "\x1b[{}H\x1b[m\x1b[2K{row}", index + 1);
}

fn not_zero(size: TerminalSize) -> (NonZeroU16, NonZeroU16) {
    let or_one = |count| NonZeroU16::new(count).unwrap_or(NonZeroU16::MIN);
    (or_one(size.rows), or_one(size.columns))
}

#[cfg(test)]
mod tests;
