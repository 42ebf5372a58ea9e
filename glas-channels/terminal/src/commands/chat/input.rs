//! Where the chat's lines come from: a line editor on a terminal, and otherwise stdin as it is.

use std::io::{self, BufRead as _, IsTerminal as _, Read as _};
use std::path::{Path, PathBuf};

use glas_core::{Code, Error, Result, text};
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcsetattr};
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{Behavior, Cmd, CompletionType, Config, KeyCode, KeyEvent, Modifiers};

use super::completion::{Completion, Names};
use crate::commands::run::signals::Signals;
use crate::output;
use crate::screen::suspend;
use crate::view::{CYAN, YELLOW, paint};

const HISTORY_FILE: &str = "chat-history";
const HISTORY_LINES: usize = 1000;
const MAX_LINE_BYTES: u64 = 1 << 20;
const BRACKETED_PASTE_ON: &str = "\x1b[?2004h";
const BRACKETED_PASTE_OFF: &str = "\x1b[?2004l";

/// How the editor asks for a line.
pub(super) struct Prompt {
    pub(super) planning: bool,
    /// What the line starts with.
    pub(super) typed: String,
    pub(super) names: Names,
}

pub(super) struct LineInput {
    signals: Signals,
    signalled: bool,
    /// The terminal's mode as it was found.
    mode: Option<Termios>,
    /// It is `None` while another thread uses it to read a line.
    editor: Option<Editor>,
}

impl LineInput {
    pub(super) fn open(data_folder: &Path) -> Result<Self> {
        let mode = tcgetattr(io::stdin()).ok();
        let editor = mode.clone().map(|mode| Editor::new(data_folder.join(HISTORY_FILE), mode));
        let editor = editor.transpose().map_err(|error| unreadable(&error))?;
        Ok(Self { signals: Signals::listen()?, signalled: false, mode, editor })
    }

    pub(super) fn is_interactive(&self) -> bool {
        self.mode.is_some()
    }

    pub(super) fn was_signalled(&self) -> bool {
        self.signalled
    }

    /// The next line, or `None` at the end of the input or after a signal to leave. Ctrl-C is such
    /// a signal only to a script.
    pub(super) async fn read(&mut self, prompt: Prompt) -> Result<Option<String>> {
        let (with_ctrl_c, mut editor) = (!self.is_interactive(), self.editor.take());
        let reading = async {
            tokio::task::spawn_blocking(move || {
                let line = editor.as_mut().map_or_else(plain_line, |editor| editor.line(prompt));
                (editor, line)
            })
            .await
        };
        tokio::select! {
            biased;
            () = self.signals.next(with_ctrl_c) => {}
            read = reading => {
                let (editor, line) = read.map_err(|error| unreadable(&error))?;
                self.editor = editor;
                return line;
            }
        }
        self.signalled = true;
        if let Some(mode) = &self.mode {
            // The editor is still blocked in its read and cannot restore the terminal's mode, so
            // that is done here. It fails only if the terminal has gone.
            let _ = tcsetattr(io::stdin(), OptionalActions::Now, mode);
            tell_terminal(BRACKETED_PASTE_OFF);
            output::progress("\n");
        }
        Ok(None)
    }
}

fn tell_terminal(sequence: &str) {
    if io::stderr().is_terminal() {
        let _ = io::Write::write_all(&mut io::stderr(), sequence.as_bytes());
    }
}

/// Ctrl-Z, with the terminal's mode as it was found. The editor's own way takes the terminal back
/// before the process has stopped, since it does not run on the main thread.
struct Suspend(Termios);

impl rustyline::ConditionalEventHandler for Suspend {
    fn handle(
        &self,
        _: &rustyline::Event,
        _: rustyline::RepeatCount,
        _: bool,
        _: &rustyline::EventContext,
    ) -> Option<Cmd> {
        let editing = tcgetattr(io::stdin()).ok()?;
        tcsetattr(io::stdin(), OptionalActions::Now, &self.0).ok()?;
        tell_terminal(BRACKETED_PASTE_OFF);
        suspend::stop_job();
        let _ = tcsetattr(io::stdin(), OptionalActions::Now, &editing);
        tell_terminal(BRACKETED_PASTE_ON);
        Some(Cmd::Repaint)
    }
}

fn plain_line() -> Result<Option<String>> {
    let mut line = String::new();
    let read = io::stdin().lock().take(MAX_LINE_BYTES).read_line(&mut line);
    match read.map_err(|error| unreadable(&error))? as u64 {
        0 => Ok(None),
        MAX_LINE_BYTES => Err(Error::new(Code::BAD_REQUEST, "a line of stdin is 1 MiB or longer")
            .hint("put long material in a file in the repo, and name it in the message")),
        _ => Ok(Some(text::without_bom(&line).to_owned())),
    }
}

fn unreadable(cause: &dyn std::error::Error) -> Error {
    Error::new(Code::BAD_REQUEST, format!("cannot read a message: {cause}"))
        .hint("`chat` takes lines of UTF-8 on stdin")
}

struct Editor {
    lines: rustyline::Editor<Completion, FileHistory>,
    /// None once it has proved unwritable.
    history: Option<PathBuf>,
}

impl Editor {
    fn new(history: PathBuf, mode: Termios) -> rustyline::Result<Self> {
        let config = Config::builder()
            .max_history_size(HISTORY_LINES)?
            .history_ignore_space(true)
            .completion_type(CompletionType::List)
            .behavior(if output::stdout_is_terminal() {
                Behavior::Stdio
            } else {
                Behavior::PreferTerm
            })
            .build();
        let mut lines =
            rustyline::Editor::with_history(config.clone(), FileHistory::with_config(&config))?;
        lines.set_helper(Some(Completion::default()));
        // Lines typed ahead of the prompt end as Ctrl-J does, so they wait, as one message, for Enter.
        for key in [KeyEvent::ctrl('J'), KeyEvent(KeyCode::Enter, Modifiers::ALT)] {
            lines.bind_sequence(key, Cmd::Newline);
        }
        if suspend::listen() {
            let handler = rustyline::EventHandler::Conditional(Box::new(Suspend(mode)));
            lines.bind_sequence(KeyEvent::ctrl('Z'), handler);
        }
        // There is none at first, and a broken one is reported when it is added to.
        let _ = lines.load_history(&history);
        Ok(Self { lines, history: Some(history) })
    }

    fn line(&mut self, Prompt { planning, typed, names }: Prompt) -> Result<Option<String>> {
        if let Some(completion) = self.lines.helper_mut() {
            completion.names = names;
        }
        let (style, prompt) = if planning { (YELLOW, "plan> ") } else { (CYAN, "> ") };
        let styled = output::for_stream(&io::stderr(), &paint(style.bold(), prompt));
        match self.lines.readline_with_initial(&(prompt, styled), (&typed, "")) {
            Ok(line) => {
                self.remember(&line);
                Ok(Some(line))
            }
            Err(ReadlineError::Interrupted) => {
                super::note("Ctrl-D or /exit leaves.");
                Ok(Some(String::new()))
            }
            Err(ReadlineError::Eof) => Ok(None),
            Err(error) => Err(unreadable(&error)),
        }
    }

    /// The editor makes the file readable by its owner alone.
    fn remember(&mut self, line: &str) {
        if self.lines.add_history_entry(line).unwrap_or(false)
            && let Some(file) = &self.history
            && let Err(cause) = self.lines.append_history(file)
        {
            super::note(format!("The history is not kept in {}: {cause}", file.display()));
            self.history = None;
        }
    }
}
