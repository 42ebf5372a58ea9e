//! What a line of the chat means: a message, or one of the commands.

use std::path::PathBuf;

use glas_core::{Code, Error, Result};

use crate::commands::{self, apply, diff, transcript};
use crate::view::{BOLD, DIM, PLAIN, paint};

/// Each command's name, its arguments and what it does.
pub(super) const COMMANDS: [(&str, &str, &str); 13] = [
    ("/diff", "[PATH...] [--stat]", "Show all that /apply would write"),
    ("/apply", "[PATH...] [-i] [--branch [NAME]]", "Merge it into your checkout, or a new branch"),
    ("/undo", "[CALL|apply]", "Take back the last change, a call, or the apply"),
    ("/transcript", "[--call ID] [--session]", "Show each call's output and edit"),
    ("/plan", "[on|off|MESSAGE]", "Change nothing until you accept a plan"),
    ("/compact", "[WHAT TO KEEP]", "Shorten the conversation to a summary"),
    ("/clear", "", "Start a new conversation, and keep the files"),
    ("/model", "[PROFILE]", "Go on with another profile, or list them"),
    ("/image", "FILE...", "Add pictures to your next message"),
    ("/stop", "", "Stop the commands that run in the background"),
    ("/usage", "", "Show the tokens and cost so far"),
    ("/help", "", "Show this"),
    ("/exit", "", "Leave; the session can be resumed"),
];

const KEYS: &str = "/diff, /apply and /transcript take every option of the commands of those names.
@FILE sends a file with your message, and Tab completes it. !COMMAND runs in the sandbox.
While the agent works, Enter sends it a message and Esc interrupts it.
Ctrl-J or Alt-Enter starts a new line, Ctrl-R searches the history, and Ctrl-D leaves.";

#[derive(Debug, PartialEq)]
pub(super) enum Line {
    Empty,
    Message(String),
    /// A shell line, without its `!`.
    Shell(String),
    Clear,
    Model(Option<String>),
    Diff(diff::Args),
    Apply(apply::Args),
    Transcript(transcript::Args),
    Undo(UndoTarget),
    /// On, off, or the other way round.
    Plan(Option<bool>),
    PlanFor(String),
    Compact(Option<String>),
    Image(Vec<PathBuf>),
    Stop,
    Usage,
    Help,
    Exit,
}

#[derive(Debug, PartialEq)]
pub(super) enum UndoTarget {
    Last,
    Apply,
    Call(String),
}

impl Line {
    pub(super) fn parse(typed: &str) -> Result<Self> {
        let line = typed.trim();
        // `![` starts a picture in Markdown.
        if let Some(command) = typed.strip_prefix('!').filter(|rest| !rest.starts_with('[')) {
            return match command.trim() {
                "" => Err(Error::new(Code::BAD_REQUEST, "no command follows the !")
                    .hint("it is written as in `!git status`")),
                command => Ok(Self::Shell(command.into())),
            };
        }
        let (first, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let (name, rest) = (first.to_lowercase().replace("/quit", "/exit"), rest.trim());
        let Some((_, arguments, _)) = COMMANDS.iter().find(|(known, ..)| *known == name) else {
            return Self::message(typed, first);
        };
        let misused = || {
            Error::new(Code::BAD_REQUEST, format!("{name} does not take that"))
                .hint(format!("it is written `{}`", format!("{name} {arguments}").trim_end()))
        };
        let quoted = || {
            let words = shlex::split(rest).ok_or_else(misused)?;
            Ok::<Vec<_>, Error>(words.iter().map(|word| path(word)).collect())
        };
        let see_help = |error: Error| {
            let command = name.trim_start_matches('/');
            error.hint(format!("`glas-harness {command} --help` lists what {name} takes"))
        };
        let words: Vec<_> = rest.split_whitespace().collect();
        Ok(match (name.as_str(), words.as_slice()) {
            ("/diff", _) => Self::Diff(commands::parse(quoted()?).map_err(see_help)?),
            ("/apply", _) => Self::Apply(commands::parse(quoted()?).map_err(see_help)?),
            ("/transcript", _) => Self::Transcript(commands::parse(quoted()?).map_err(see_help)?),
            ("/undo", []) => Self::Undo(UndoTarget::Last),
            ("/undo", [word]) if word.eq_ignore_ascii_case("apply") => {
                Self::Undo(UndoTarget::Apply)
            }
            ("/undo", [id] | ["--call", id]) => Self::Undo(UndoTarget::Call((*id).into())),
            ("/plan", []) => Self::Plan(None),
            ("/plan", [word]) if word.eq_ignore_ascii_case("on") => Self::Plan(Some(true)),
            ("/plan", [word]) if word.eq_ignore_ascii_case("off") => Self::Plan(Some(false)),
            ("/plan", _) => Self::PlanFor(rest.into()),
            ("/compact", _) => Self::Compact((!rest.is_empty()).then(|| rest.into())),
            ("/image", [_, ..]) => Self::Image(quoted()?),
            ("/clear", []) => Self::Clear,
            ("/model", []) => Self::Model(None),
            ("/model", [profile]) => Self::Model(Some((*profile).into())),
            ("/stop", []) => Self::Stop,
            ("/usage", []) => Self::Usage,
            ("/help", _) => Self::Help,
            ("/exit", []) => Self::Exit,
            _ => return Err(misused()),
        })
    }

    /// A slash and one word is a mistyped command, unless it names something such as `/tmp`.
    fn message(typed: &str, first: &str) -> Result<Self> {
        let is_word = |name: &str| {
            name.starts_with(char::is_alphabetic)
                && name.chars().all(|c| c.is_alphanumeric() || "-_:".contains(c))
        };
        if typed.starts_with('/')
            && first.strip_prefix('/').is_some_and(is_word)
            && !std::path::Path::new(first).exists()
        {
            return Err(Error::new(Code::BAD_REQUEST, format!("there is no command {first}"))
                .hint("/help lists them; to send this as a message, put a space before it"));
        }
        Ok(if first.is_empty() { Self::Empty } else { Self::Message(typed.trim_end().into()) })
    }
}

/// No shell has seen the word, so `~` is still there.
pub(super) fn path(word: &str) -> PathBuf {
    match word.strip_prefix("~/").zip(std::env::home_dir()) {
        Some((below, home)) => home.join(below),
        None => word.into(),
    }
}

pub(super) fn help() -> String {
    let rows = COMMANDS.map(|(name, arguments, about)| {
        [format!("{} {}", paint(BOLD, name), paint(DIM, arguments)), paint(PLAIN, about)]
    });
    format!("{}\n{KEYS}\n", glas_print::table(&rows))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_a_message_and_a_typo_is_not() {
        for message in ["/etc/hosts is wrong", "/tmp is full", "/diff.rs", "// why?", " /dif", "/"]
        {
            assert_eq!(Line::parse(message), Ok(Line::Message(message.into())));
        }
        for mistake in ["/dif", "/apply --now", "/exit the loop early", "/image", "/image 'a"] {
            assert_eq!(Line::parse(mistake).unwrap_err().code, Code::BAD_REQUEST, "{mistake}");
        }
    }

    #[test]
    fn commands_as_people_type_them() {
        for (typed, line) in [
            (" \r\n", Line::Empty),
            (" /DIFF --stat\r\n", Line::Diff(commands::parse(["--stat"]).unwrap())),
            ("/apply 'a b.rs' -i", Line::Apply(commands::parse(["a b.rs", "-i"]).unwrap())),
            ("/undo  Apply", Line::Undo(UndoTarget::Apply)),
            ("! ls -l\r\n", Line::Shell("ls -l".into())),
            (" !ls", Line::Message(" !ls".into())),
            ("![a](b.png)", Line::Message("![a](b.png)".into())),
            ("/Model  glas.codex", Line::Model(Some("glas.codex".into()))),
            ("/undo c_1", Line::Undo(UndoTarget::Call("c_1".into()))),
            ("/plan OFF", Line::Plan(Some(false))),
            ("/plan on a\ncache", Line::PlanFor("on a\ncache".into())),
            (r"/image a\ b.png 'c d.png'", Line::Image(vec!["a b.png".into(), "c d.png".into()])),
        ] {
            assert_eq!(Line::parse(typed), Ok(line));
        }
    }
}
