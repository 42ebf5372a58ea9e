//! A chat that is fed a line at a time, and the files of its session.

use std::cell::Cell;
use std::io::{PipeWriter, Write as _};
use std::path::PathBuf;
use std::process::Command;

use glas_testbed::{Ran, Running, World, wait_for};

pub(crate) struct PipedChat {
    pub(crate) process: Running,
    input: PipeWriter,
    /// How many lines it has performed.
    done: Cell<usize>,
}

impl PipedChat {
    pub(crate) fn open(world: &World, mut chat: Command) -> Self {
        let (lines, input) = std::io::pipe().unwrap();
        Self { process: world.spawn(chat.stdin(lines)), input, done: Cell::new(0) }
    }

    /// Waits until `line` has been performed, and gives what it printed on stderr.
    pub(crate) fn send(&self, line: &str) -> String {
        self.send_and(line, || {})
    }

    /// As [`send`](Self::send), doing something `meanwhile`.
    pub(crate) fn send_and(&self, line: &str, meanwhile: impl FnOnce()) -> String {
        // This command changes nothing, and its answer marks the end of the line before it.
        writeln!(&self.input, "{line}\n/plan off").unwrap();
        meanwhile();
        let index = self.done.replace(self.done.get() + 1);
        wait_for(line, || {
            let printed = self.process.stderr();
            let parts: Vec<_> = printed.split("Plan mode is off").collect();
            parts.get(index + 1).map(|_| parts[index].to_owned())
        })
    }

    #[track_caller]
    pub(crate) fn says(&self, line: &str, text: &str) -> &Self {
        let printed = self.send(line);
        assert!(printed.contains(text), "no {text:?} in\n{printed}");
        self
    }

    pub(crate) fn leave(self) -> Ran {
        drop(self.input);
        self.process.wait()
    }
}

/// A path in the working folder of the only session.
pub(crate) fn in_workspace(world: &World, path: &str) -> PathBuf {
    let mut sessions = world.path("glas/sessions").read_dir().unwrap();
    sessions.next().unwrap().unwrap().path().join("files").join(path)
}

/// Whether a process holds a `flock` on this file of the workspace.
pub(crate) fn is_locked(world: &World, path: &str) -> bool {
    std::fs::File::open(in_workspace(world, path)).is_ok_and(|file| file.try_lock().is_err())
}
