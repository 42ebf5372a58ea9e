//! A program in the background, and what it leaves when it ends.

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use glas_core::evidence::ExecutionEvidence;
use regex::Regex;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::wait_for;

/// What differs from one run of a test to the next, and what stands for it in a snapshot.
const UNSTABLE: [(&str, &str); 7] = [
    (r"sha256:[0-9a-f]{64}", "[DIGEST]"),
    (r"\b([a-z]+)_[0-9a-f]{20}\b", "${1}_[ID]"),
    (r"\brun_[0-9a-f]{8}\b", "run_[ID]"),
    (r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?Z?", "[TIME]"),
    (r"127\.0\.0\.1:\d+", "[SERVER]"),
    (r"\badm:\S+", "adm:[USER]"),
    (r"\b\d+(\.\d+)? ?(ms|s)\b", "[DURATION]"),
];

pub struct Running {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
    root: PathBuf,
}

/// A finished program. Its `Display` form is for snapshots.
pub struct Ran {
    /// `None` when a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    root: PathBuf,
}

impl Running {
    pub(crate) fn start(command: &mut Command, root: &Path) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        command.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        Self { child: command.spawn().unwrap(), stdout, stderr, root: root.to_owned() }
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// What it has written to stderr so far.
    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.stderr).unwrap()).into_owned()
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub fn wait(mut self) -> Ran {
        let status = wait_for("the program's end", || self.child.try_wait().unwrap());
        let text = |file| String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned();
        let (stdout, stderr) = (text(&self.stdout), text(&self.stderr));
        Ran { code: status.code(), stdout, stderr, root: self.root.clone() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self}");
        self
    }

    /// Asserts that stdout or stderr holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stdout.contains(text) || self.stderr.contains(text), "no {text:?} in\n{self}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in\n{self}"))
    }

    #[track_caller]
    pub fn evidence(&self) -> ExecutionEvidence {
        serde_json::from_value(self.json()).unwrap()
    }
}

impl fmt::Display for Ran {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { code, stdout, stderr, root } = self;
        let code = code.map_or("by a signal".to_owned(), |code| code.to_string());
        let text = format!("exit {code}\n--- stdout\n{stdout}--- stderr\n{stderr}");
        let text = text.replace(root.to_str().unwrap(), "[ROOT]");
        f.write_str(&UNSTABLE.iter().fold(text, |text, (pattern, label)| {
            Regex::new(pattern).unwrap().replace_all(&text, *label).into_owned()
        }))
    }
}
