//! A program on a pseudo-terminal, and the screen that a person would see.

use std::fs::File;
use std::io::{Read as _, Write as _};
use std::process::{Child, Command};

use rustix::fs::{Mode, OFlags};
use rustix::process::{Pid, Signal, kill_process};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{LocalModes, Winsize, tcgetattr, tcsetwinsize};

use crate::{World, wait_for};

/// Gives `program` a pseudo-terminal, and returns the person's end of it.
pub fn on_terminal(program: &mut Command) -> File {
    let person = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    grantpt(&person).and_then(|()| unlockpt(&person)).unwrap();
    rustix::fs::fcntl_setfl(&person, OFlags::NONBLOCK).unwrap();
    let name = ptsname(&person, Vec::new()).unwrap();
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let end = || rustix::fs::open(&name, flags, Mode::empty()).unwrap();
    program.stdin(end()).stdout(end()).stderr(end());
    person.into()
}

/// It answers what every terminal does: what it is, whether it is well, and where its cursor is.
pub struct Emulator {
    program: Child,
    person: File,
    parser: vt100::Parser<Answers>,
    /// All that the program has written.
    pub bytes: Vec<u8>,
}

impl Emulator {
    /// `TERM` is `xterm`, unless `program` has another.
    pub fn open(program: &mut Command, columns: u16, rows: u16) -> Self {
        if program.get_envs().all(|(name, _)| name != "TERM") {
            program.env("TERM", "xterm");
        }
        let person = on_terminal(program);
        set_size(&person, columns, rows);
        let [rows, columns] = [rows, columns].map(|count| count.try_into().unwrap());
        let parser = vt100::Parser::new_with_callbacks(rows, columns, 999, Answers::default());
        Self { program: program.spawn().unwrap(), person, parser, bytes: Vec::new() }
    }

    /// A shell with job control, in which `$GLAS` is the binary.
    pub fn shell(world: &World) -> Self {
        let mut shell = world.program("setsid");
        shell.args(["--ctty", "bash", "--norc", "-i"]).env("GLAS", crate::binary());
        let mut terminal = Self::open(shell.env("PS1", "ready$ "), 100, 50);
        terminal.shows("ready$");
        terminal
    }

    /// Only the program is told, since a frame that is on its way still has the old size.
    pub fn resize(&mut self, columns: u16, rows: u16) -> &mut Self {
        set_size(&self.person, columns, rows);
        self
    }

    /// Resizes the screen too, and signals the program, which need not control the terminal.
    pub fn resize_window(&mut self, columns: u16, rows: u16) -> &mut Self {
        self.read();
        self.parser.set_size(rows.try_into().unwrap(), columns.try_into().unwrap());
        self.resize(columns, rows).signal(Signal::WINCH)
    }

    pub fn signal(&mut self, signal: Signal) -> &mut Self {
        kill_process(Pid::from_child(&self.program), signal).unwrap();
        self
    }

    /// The screen as it is now, with its modes.
    pub fn screen(&mut self) -> &vt100::Screen {
        self.read();
        self.parser.screen()
    }

    fn read(&mut self) {
        let known = self.bytes.len();
        let _ = self.person.read_to_end(&mut self.bytes);
        self.parser.process(&self.bytes[known..]);
        let answers = std::mem::take(&mut self.parser.callbacks_mut().0);
        let _ = self.person.write_all(answers.as_bytes());
    }

    /// Each row, from the oldest that has scrolled away to the last that holds anything.
    pub fn text(&mut self) -> String {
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
    pub fn until(&mut self, what: &str, holds: impl Fn(&str) -> bool) -> &mut Self {
        wait_for(what, || holds(&self.text()).then_some(()));
        self
    }

    #[track_caller]
    pub fn shows(&mut self, text: &str) -> &mut Self {
        self.until(text, |shown| shown.contains(text))
    }

    pub fn types(&mut self, keys: &str) -> &mut Self {
        self.person.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Whether the terminal echoes and reads whole lines, as it did at first.
    pub fn is_cooked(&self) -> bool {
        tcgetattr(&self.person).unwrap().local_modes.contains(LocalModes::ECHO | LocalModes::ICANON)
    }

    /// Waits for the program's end, and gives all that it left.
    #[track_caller]
    pub fn ends(&mut self, code: i32) -> String {
        let status = wait_for("the end", || {
            self.read();
            self.program.try_wait().unwrap()
        });
        assert_eq!(status.code(), Some(code));
        assert!(self.is_cooked());
        self.text()
    }
}

/// What the terminal has yet to send to the program.
#[derive(Default)]
struct Answers(String);

impl vt100::Callbacks for Answers {
    fn unhandled_csi(
        &mut self,
        screen: &mut vt100::Screen,
        prefix: Option<u8>,
        _: Option<u8>,
        numbers: &[&[u16]],
        action: char,
    ) {
        let (row, column) = screen.cursor_position();
        let answer = match (prefix, numbers, action) {
            (None, _, 'c') => "\x1b[?62;22c".to_owned(),
            (None, [[5]], 'n') => "\x1b[0n".to_owned(),
            (None, [[6]], 'n') => format!("\x1b[{};{}R", row + 1, column + 1),
            _ => return,
        };
        self.0 += &answer;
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
