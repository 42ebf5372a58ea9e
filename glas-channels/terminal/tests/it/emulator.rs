//! A program on a pseudo-terminal, and the screen that a person would see.

use std::fs::File;
use std::io::{Read as _, Write as _};
use std::process::{Child, Command};

use glas_testbed::{World, wait_for};
use rustix::termios::{LocalModes, Winsize, tcgetattr, tcsetwinsize};

use crate::support::on_terminal;

pub(crate) struct Emulator {
    program: Child,
    person: File,
    parser: vt100::Parser,
    /// All that the program has written.
    pub(crate) bytes: Vec<u8>,
}

impl Emulator {
    /// `TERM` is `xterm`, unless `program` has another.
    pub(crate) fn open(program: &mut Command, columns: u16, rows: u16) -> Self {
        if program.get_envs().all(|(name, _)| name != "TERM") {
            program.env("TERM", "xterm");
        }
        let person = on_terminal(program);
        set_size(&person, columns, rows);
        let parser = vt100::Parser::new(rows.try_into().unwrap(), columns.try_into().unwrap(), 999);
        Self { program: program.spawn().unwrap(), person, parser, bytes: Vec::new() }
    }

    /// A shell with job control, in which `$GLAS` is the binary.
    pub(crate) fn shell(world: &World) -> Self {
        let mut shell = world.program("setsid");
        shell.args(["--ctty", "bash", "--norc", "-i"]).env("GLAS", glas_testbed::binary());
        let mut terminal = Self::open(shell.env("PS1", "ready$ "), 100, 50);
        terminal.shows("ready$");
        terminal
    }

    /// Only the program is told, since a frame that is on its way still has the old size.
    pub(crate) fn resize(&mut self, columns: u16, rows: u16) -> &mut Self {
        set_size(&self.person, columns, rows);
        self
    }

    fn read(&mut self) {
        let known = self.bytes.len();
        let _ = self.person.read_to_end(&mut self.bytes);
        self.parser.process(&self.bytes[known..]);
    }

    /// Each row, from the oldest that has scrolled away to the last that holds anything.
    pub(crate) fn text(&mut self) -> String {
        self.read();
        let (screen, mut rows) = (self.parser.screen_mut(), Vec::new());
        for back in (1..=screen.scrollback_len()).rev() {
            screen.set_scrollback(back);
            rows.extend(screen.rows(0, u16::MAX).next());
        }
        screen.set_scrollback(0);
        rows.extend(screen.rows(0, u16::MAX));
        let rows: Vec<_> = rows.iter().map(|row| row.trim_end()).collect();
        rows.join("\n").trim_end().to_owned()
    }

    #[track_caller]
    pub(crate) fn until(&mut self, what: &str, holds: impl Fn(&str) -> bool) -> &mut Self {
        wait_for(what, || holds(&self.text()).then_some(()));
        self
    }

    #[track_caller]
    pub(crate) fn shows(&mut self, text: &str) -> &mut Self {
        self.until(text, |shown| shown.contains(text))
    }

    pub(crate) fn types(&mut self, keys: &str) -> &mut Self {
        self.person.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Whether the terminal echoes and reads whole lines, as it did at first.
    pub(crate) fn is_cooked(&self) -> bool {
        tcgetattr(&self.person).unwrap().local_modes.contains(LocalModes::ECHO | LocalModes::ICANON)
    }

    /// Waits for the program's end, and gives all that it left.
    #[track_caller]
    pub(crate) fn ends(&mut self, code: i32) -> String {
        let status = wait_for("the end", || {
            self.read();
            self.program.try_wait().unwrap()
        });
        assert_eq!(status.code(), Some(code));
        assert!(self.is_cooked());
        self.text()
    }
}

fn set_size(person: &File, ws_col: u16, ws_row: u16) {
    tcsetwinsize(person, Winsize { ws_row, ws_col, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
}

impl Drop for Emulator {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.text());
        }
        let _ = self.program.kill();
        let _ = self.program.wait();
    }
}
