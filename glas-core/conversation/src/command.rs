//! The commands that a message can be.

use glas_core::text;

use crate::code;
use crate::queue::JobKind;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum ChatCommand {
    /// One that needs the session to itself, and so waits its turn.
    Queued(JobKind),
    Status,
    Stop,
    Help,
    Reply(ApprovalReply),
}

/// An answer to an approval, a plan or a question.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct ApprovalReply {
    pub verb: Verb,
    pub code: Option<String>,
    pub words: String,
    /// Whether it had no prefix, and so is an answer only if its code is in use.
    pub bare: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verb {
    Approve,
    Deny,
    Answer,
}

fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim_start_matches([' ', '\t', '\u{a0}']);
    text.split_at_checked(text.find(char::is_whitespace).unwrap_or(text.len())).unwrap_or_default()
}

/// Anything else is for the agent, such as a message that starts with a path.
pub(crate) fn parse(message: &str) -> Option<ChatCommand> {
    let (word, rest) = first_word(text::without_bom(message).trim());
    let name = word.strip_prefix(['/', '!']);
    let verb = match (name.unwrap_or(word).to_ascii_lowercase().as_str(), name.is_some()) {
        ("new", true) => return Some(ChatCommand::Queued(JobKind::New)),
        ("diff", true) => return Some(ChatCommand::Queued(JobKind::Diff)),
        ("undo", true) => return Some(ChatCommand::Queued(JobKind::Undo)),
        ("status", true) => return Some(ChatCommand::Status),
        ("stop", true) => return Some(ChatCommand::Stop),
        ("help" | "start", true) => return Some(ChatCommand::Help),
        ("approve", _) => Verb::Approve,
        ("deny", _) => Verb::Deny,
        ("answer", _) => Verb::Answer,
        _ => return None,
    };
    let (code, words) = first_word(rest);
    // What follows the line of a comment is most often a signature.
    let words = if verb == Verb::Answer { words } else { words.lines().next().unwrap_or_default() };
    let (code, words) = (code::parse(code), words.trim().to_owned());
    Some(ChatCommand::Reply(ApprovalReply { verb, code, words, bare: name.is_none() }))
}

pub(crate) fn help(prefix: char) -> String {
    let commands = [
        "new: begin a new session",
        "status: show what is going on",
        "stop: stop the run",
        "diff: show what an apply would write",
        "undo: take back the last change",
        "help: show this",
    ];
    let list = commands.map(|line| format!("\n{prefix}{line}")).concat();
    format!("Write what you want done. The agent remembers this thread.\n{list}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_are_read_as_people_type_them() {
        for stop in ["/stop", "  /STOP now", "\u{feff}!Stop\r\n\r\nSent from my phone"] {
            assert_eq!(parse(stop), Some(ChatCommand::Stop), "{stop:?}");
        }
        for work in ["stop", "/stops", "/etc/hosts is wrong", "please /stop", "", "/", "é"] {
            assert_eq!(parse(work), None, "{work:?}");
        }
        let reply = |verb, words: &str, bare| {
            let code = Some("ABCD2345".into());
            Some(ChatCommand::Reply(ApprovalReply { verb, code, words: words.into(), bare }))
        };
        assert_eq!(parse("Approve abcd2345.\r\n-- \r\nAnn"), reply(Verb::Approve, "", true));
        assert_eq!(parse("/deny  ABCD2345 too wide\nAnn"), reply(Verb::Deny, "too wide", false));
        assert_eq!(parse("!answer ABCD2345\none\ntwo"), reply(Verb::Answer, "one\ntwo", false));
    }
}
