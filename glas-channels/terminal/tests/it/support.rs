//! Starts `chat` on a script or on a pseudo-terminal.

use std::fs::File;
use std::io::{Read as _, Write as _};
use std::process::{Child, Command};

use glas_testbed::{PROFILE, Ran, World, on_terminal, wait_for};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

pub(crate) fn new_chat(world: &World) -> Command {
    world.command(&["chat", "--harness-profile", PROFILE, "--repo", &world.arg("repo")])
}

pub(crate) fn resumed_chat(world: &World) -> Command {
    world.command(&["chat", "--session", "last"])
}

pub(crate) fn script(world: &World, mut chat: Command, lines: &str) -> Ran {
    world.write("script", lines);
    world.finish(chat.stdin(File::open(world.path("script")).unwrap()))
}

pub(crate) fn offer(world: &World, tools: &[&str]) {
    world.edit("tools", |profile| {
        profile["tools"].as_array_mut().unwrap().extend(tools.iter().map(|tool| json!(tool)));
    });
    world.rule(json!({ "id": "offered", "decision": "allow", "tools": tools }));
}

/// A chat on a pseudo-terminal.
pub(crate) struct Screen {
    chat: Child,
    pub person: File,
    unread: Vec<u8>,
}

impl Screen {
    pub(crate) fn open(mut chat: Command) -> Self {
        let person = on_terminal(chat.env("NO_COLOR", "1").env("TERM", "xterm"));
        Self { chat: chat.spawn().unwrap(), person, unread: Vec::new() }
    }

    /// Waits for `text`, after what was awaited before.
    #[track_caller]
    pub(crate) fn shows(&mut self, text: &str) -> &mut Self {
        let at = wait_for(text, || {
            let _ = self.person.read_to_end(&mut self.unread);
            self.unread.windows(text.len()).position(|window| window == text.as_bytes())
        });
        self.unread.drain(..at + text.len());
        self
    }

    /// The editor asks for bracketed pastes once it has the terminal.
    #[track_caller]
    pub(crate) fn prompts(&mut self, prompt: &str) -> &mut Self {
        self.shows("\x1b[?2004h").shows(prompt)
    }

    pub(crate) fn types(&mut self, keys: &str) -> &mut Self {
        self.person.write_all(keys.as_bytes()).unwrap();
        self
    }

    pub(crate) fn signal(&mut self, signal: Signal) -> &mut Self {
        kill_process(Pid::from_child(&self.chat), signal).unwrap();
        self
    }

    pub(crate) fn exit_code(&mut self) -> Option<i32> {
        self.shows("To resume: glas-harness chat --session ses_");
        wait_for("the chat's end", || self.chat.try_wait().unwrap()).code()
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", String::from_utf8_lossy(&self.unread).escape_debug());
        }
        let _ = self.chat.kill();
        let _ = self.chat.wait();
    }
}
