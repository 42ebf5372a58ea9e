//! What a request of Claude Code's interface is for.

use glas_core::journal::PersonCommand;
use glas_core::launch::{ModelCall, RequestRole, TypedTurn};
use glas_workspace::agent::text_at;
use serde_json::Value;

use crate::turn::is_name;

/// Remembers enough of earlier requests to tell of each `!command` once.
#[derive(Default)]
pub(super) struct Requests {
    last_turn: TypedTurn,
    /// The conversation of that turn, and how many replies it had before it.
    place: (Option<String>, usize),
    /// The commands that have been told at that place. A turn that gets no reply leaves them there.
    told: Vec<String>,
    /// Commands that a compaction has seen, and may have left out.
    compacted: Vec<String>,
}

impl Requests {
    pub(super) fn read(&mut self, request: &ModelCall<'_>) -> RequestRole {
        let turn = named(request, "x-claude-code-prompt-id");
        match (request.header("x-claude-code-request-class"), turn) {
            (Some("main"), Some(id)) => RequestRole::Main(self.turn(id, request)),
            (Some("compaction"), _) => {
                self.compacted = self.untold(request);
                RequestRole::Side("Compact the conversation".into())
            }
            (Some("subagent"), _) => RequestRole::Subagent,
            (None, _) => RequestRole::Refused(
                "this Claude Code does not say what its requests are for; update it".into(),
            ),
            // A title, a suggestion or a probe comes without tools.
            _ if list(request.body, "/tools").is_empty() => RequestRole::Unwanted,
            _ => RequestRole::Side("Answer a question beside the conversation".into()),
        }
    }

    fn turn(&mut self, id: &str, request: &ModelCall<'_>) -> TypedTurn {
        if self.last_turn.id != id {
            let (mut lines, untold) = (std::mem::take(&mut self.compacted), self.untold(request));
            lines.retain(|line| !untold.contains(line));
            lines.extend(untold);
            let texts = new_texts(request.body);
            (self.place, self.told) = (place(request), commands(&texts));
            let command = |command| PersonCommand { command, exit_status: None };
            self.last_turn = TypedTurn {
                id: id.to_owned(),
                conversation: self.place.0.clone(),
                prompt: prompt(&texts),
                commands: lines.into_iter().map(command).collect(),
            };
        }
        self.last_turn.clone()
    }

    fn untold(&self, request: &ModelCall<'_>) -> Vec<String> {
        let lines = commands(&new_texts(request.body));
        let told = if place(request) == self.place { self.told.as_slice() } else { &[] };
        lines.strip_prefix(told).unwrap_or(&lines).to_vec()
    }
}

/// The id of the subagent that sent it.
pub(super) fn subagent<'a>(request: &'a ModelCall<'_>) -> Option<&'a str> {
    named(request, "x-claude-code-agent-id")
}

/// The ids of the shell calls in the last reply, whose results this request brings.
pub(super) fn answered_commands(body: &Value) -> impl Iterator<Item = &str> {
    let reply = list(body, "/messages").iter().rfind(|message| is_reply(message));
    let blocks = reply.into_iter().flat_map(|reply| list(reply, "/content"));
    blocks.filter(|block| text_at(block, "/name") == "Bash").map(|block| text_at(block, "/id"))
}

fn named<'a>(request: &'a ModelCall<'_>, header: &str) -> Option<&'a str> {
    request.header(header).filter(|id| is_name(id))
}

fn place(request: &ModelCall<'_>) -> (Option<String>, usize) {
    let replies = list(request.body, "/messages").iter().filter(|message| is_reply(message));
    (named(request, "x-claude-code-session-id").map(str::to_owned), replies.count())
}

/// The user's blocks of text since the last reply, without Claude Code's reminders.
fn new_texts(body: &Value) -> Vec<&str> {
    let messages = list(body, "/messages").rsplit(is_reply).next().unwrap_or_default();
    let users = messages.iter().filter(|message| text_at(message, "/role") == "user");
    let texts = users.flat_map(|message| {
        let blocks = list(message, "/content").iter().map(|block| text_at(block, "/text"));
        blocks.chain([text_at(message, "/content")])
    });
    let is_added = |text: &str| text.starts_with("<system-reminder>") || is_picture_note(text);
    texts.map(str::trim).filter(|text| !text.is_empty() && !is_added(text)).collect()
}

fn is_picture_note(text: &str) -> bool {
    text.starts_with("[Image: ") && text.ends_with(']')
}

/// A `!command` is three blocks. A slash command's text is one, so it cannot pass for the person's.
fn commands(texts: &[&str]) -> Vec<String> {
    let lines = texts.windows(3).filter_map(|blocks| match blocks {
        [caveat, input, output]
            if caveat.starts_with("<local-command-caveat>") && output.starts_with("<bash-std") =>
        {
            input.strip_prefix("<bash-input>")?.strip_suffix("</bash-input>")
        }
        _ => None,
    });
    lines.map(|line| line.trim().to_owned()).collect()
}

/// The last block, or the slash command that it is the text of.
fn prompt(texts: &[&str]) -> String {
    match texts {
        [.., typed, _] if typed.starts_with("<command-message>") => {
            let [name, arguments] = ["command-name", "command-args"].map(|tag| inside(typed, tag));
            format!("{} {}", name.unwrap_or_default(), arguments.unwrap_or_default()).trim().into()
        }
        _ => texts.last().copied().unwrap_or_default().into(),
    }
}

fn inside<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    Some(text.split_once(&format!("<{tag}>"))?.1.split_once(&format!("</{tag}>"))?.0)
}

/// Claude Code makes up one to close a conversation that it resumes after a `!command`.
fn is_reply(message: &Value) -> bool {
    let text = text_at(message, "/content/0/text").max(text_at(message, "/content"));
    text_at(message, "/role") == "assistant" && text != "No response requested."
}

fn list<'a>(value: &'a Value, pointer: &str) -> &'a [Value] {
    value.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}
