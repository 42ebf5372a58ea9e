//! The live rows at the foot of a terminal, below all that has been written for good.
//!
//! The cursor rests at the start of the first live row. So they are erased by one sequence that
//! needs no count of rows, however the window has been resized.

pub(crate) mod suspend;

use std::io::{self, IsTerminal as _, Write as _};
use std::os::fd::AsFd;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anstream::stream::RawStream;
use nix::unistd::{getpgrp, tcgetpgrp};
use rustix::termios::{LocalModes, OptionalActions, tcgetattr, tcgetwinsize, tcsetattr};
use tracing::level_filters::LevelFilter;

use crate::output;
use crate::view::layout::{Layout, clip};

/// It starts one column in, since tmux keeps in its history a screen that is erased from the corner.
const ERASE: &str = "\r\x1b[K\x1b[C\x1b[J\r";
/// A terminal that knows these shows what lies between them at once.
const AT_ONCE: [&str; 2] = ["\x1b[?2026h", "\x1b[?2026l"];
/// Between these a row stays one row, even where the terminal counts a character as wider.
const UNBROKEN: [&str; 2] = ["\x1b[?7l", "\x1b[?7h"];

/// The live rows that are on the screen. It is held while they are written.
static DRAWN: Mutex<Vec<String>> = Mutex::new(Vec::new());
/// The terminal's modes that are off for their sake.
static TURNED_OFF: Mutex<Option<LocalModes>> = Mutex::new(None);

/// The columns and rows of the terminal that `stream` leads to, if that can move its cursor.
fn size(stream: &impl AsFd) -> Option<(usize, usize)> {
    let size = tcgetwinsize(stream).ok()?;
    std::env::var_os("TERM").filter(|name| !name.is_empty() && name != "dumb")?;
    let or = |told: u16, usual| if told == 0 { usual } else { usize::from(told) };
    Some((or(size.ws_col, 80), or(size.ws_row, 24)))
}

pub(crate) fn layout(stream: &(impl RawStream + AsFd)) -> Layout {
    Layout {
        columns: size(stream).map(|(columns, _)| columns),
        has_styles: output::has_styles(stream),
    }
}

/// How many live rows there may be. There are none while the shell has the terminal, or while a
/// log is written to it.
pub(crate) fn live_rows() -> usize {
    let is_ours = tcgetpgrp(io::stderr()).ok().is_none_or(|group| group == getpgrp());
    let is_free = is_ours && LevelFilter::current() == LevelFilter::OFF;
    size(&io::stderr()).filter(|_| is_free).map_or(0, |(_, rows)| rows - 1)
}

/// Writes `lasting` to stderr, and then `live` in place of the earlier live rows. It can block.
pub(crate) fn draw(lasting: &str, live: &[String]) {
    let mut drawn = lock(&DRAWN);
    // The process may have been stopped and sent to the background since the rows were made.
    let live = if live.len() > live_rows() { &[] } else { live };
    if lasting.is_empty() && *drawn == live {
        return;
    }
    let (stderr, mut out) = (io::stderr(), String::new());
    if !drawn.is_empty() {
        out += ERASE;
    }
    out += &output::for_stream(&stderr, lasting);
    if live.is_empty() {
        restore_modes();
    } else {
        hide_typing();
        let columns = size(&stderr).map_or(0, |(columns, _)| columns);
        let rows: Vec<_> = live.iter().map(|row| clip(row, columns)).collect();
        let rows = output::for_stream(&stderr, &rows.join("\n"));
        let up = if live.len() > 1 { format!("\x1b[{}A", live.len() - 1) } else { String::new() };
        out = [AT_ONCE[0], &out, UNBROKEN[0], &rows, UNBROKEN[1], "\r", &up, AT_ONCE[1]].concat();
    }
    live.clone_into(&mut drawn);
    let _ = stderr.lock().write_all(out.as_bytes());
}

/// Leaves the terminal as it was found, for a process that ends now. It waits for no other write.
pub(crate) fn abandon() {
    restore_modes();
    if let Ok(mut drawn) = DRAWN.try_lock() {
        erase(&mut drawn);
        // No further rows may be drawn.
        std::mem::forget(drawn);
    }
}

fn erase(drawn: &mut Vec<String>) {
    if !std::mem::take(drawn).is_empty() {
        let _ = io::stderr().write_all(ERASE.as_bytes());
    }
    restore_modes();
}

/// What is typed waits unseen for its reader, since an echo would land among the live rows.
fn hide_typing() {
    let mut turned_off = lock(&TURNED_OFF);
    // A pager behind a pipe sets the modes for itself.
    if turned_off.is_none()
        && io::stdout().is_terminal()
        && let Ok(mut mode) = tcgetattr(io::stderr())
    {
        // Some terminals take whole lines without an echo for a password.
        let off = mode.local_modes & (LocalModes::ECHO | LocalModes::ICANON);
        mode.local_modes -= off;
        *turned_off = tcsetattr(io::stderr(), OptionalActions::Now, &mode).ok().map(|()| off);
    }
}

fn restore_modes() {
    if let Some(off) = lock(&TURNED_OFF).take()
        && let Ok(mut mode) = tcgetattr(io::stderr())
    {
        mode.local_modes |= off;
        // It fails only on a terminal that has gone.
        let _ = tcsetattr(io::stderr(), OptionalActions::Now, &mode);
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
