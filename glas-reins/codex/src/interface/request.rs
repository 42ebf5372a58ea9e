//! What a request of Codex's interface is for.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use glas_core::journal::PersonCommand;
use glas_core::launch::{ModelCall, RequestRole, TypedTurn};
use glas_core::text;
use glas_workspace::agent::text_at;
use serde_json::Value;

/// The starts of what Codex itself writes as the user.
const ADDITIONS: [&str; 9] = [
    ENVIRONMENT,
    SHELL_COMMAND,
    "<skill>",
    "<turn_aborted>",
    "<subagent_notification>",
    "<user_action>",
    "<image",
    "</image>",
    "Another language model started to solve this problem",
];
const ENVIRONMENT: &str = "<environment_context>";
const SHELL_COMMAND: &str = "<user_shell_command>";

pub(super) struct RequestReader {
    start_folder: PathBuf,
    /// Of the last request that could start a run.
    pub(super) latest: Latest,
    /// The conversations that this launch has had a request of.
    threads: HashSet<String>,
    /// The ids of the messages that tell of a person's command, once they have been seen.
    seen_commands: HashSet<String>,
    /// Those that came with a compaction, or in the middle of a turn, and wait for the next turn.
    new_commands: Vec<PersonCommand>,
    typed_turn: String,
}

#[derive(Clone, Default)]
pub(super) struct Latest {
    pub(super) thread: String,
    pub(super) turn: String,
    /// Whether Codex writes the conversation to a file.
    pub(super) is_recorded: bool,
    pub(super) version: Option<String>,
}

impl RequestReader {
    pub(super) fn new(start_folder: PathBuf) -> Self {
        Self {
            start_folder,
            latest: Latest::default(),
            threads: HashSet::new(),
            seen_commands: HashSet::new(),
            new_commands: Vec::new(),
            typed_turn: String::new(),
        }
    }

    pub(super) fn read(&mut self, request: &ModelCall<'_>) -> RequestRole {
        let metadata = request.header("x-codex-turn-metadata").unwrap_or_default();
        let metadata: Value = serde_json::from_str(metadata).unwrap_or_default();
        let field = |name: &str| metadata.get(name).and_then(Value::as_str).unwrap_or_default();
        let id = |name| Some(field(name)).filter(|id| is_id(id));
        let input = request.body.get("input").and_then(Value::as_array);
        let input = input.map(Vec::as_slice).unwrap_or_default();
        let source = field("thread_source");
        let (Some(thread), Some(turn)) = (id("thread_id"), id("turn_id")) else {
            return RequestRole::Unwanted;
        };
        if !matches!(source, "user" | "subagent" | "tui_side_chat" | "") {
            return RequestRole::Unwanted;
        }
        // Policy takes every relative path to start in that folder.
        if folder(input).is_none_or(|folder| Path::new(&folder) != self.start_folder) {
            return RequestRole::Refused(format!(
                "Glas keeps Codex in the folder where it started. Go back with /cd {}",
                text::path_label(&self.start_folder)
            ));
        }
        // `/review` is a subagent's work alone, and the person can also write to a subagent.
        let is_review = field("subagent_kind") == "review";
        let root_turn = id("root_turn_id").unwrap_or(turn);
        if source == "subagent" && !is_review && root_turn != turn {
            return RequestRole::Subagent;
        }
        let parent = id("parent_thread_id");
        self.latest = Latest {
            thread: parent.filter(|_| is_review).unwrap_or(thread).to_owned(),
            turn: root_turn.to_owned(),
            is_recorded: source != "tui_side_chat",
            version: request.agent_version(),
        };
        self.note_commands(thread, input);
        if field("request_kind") == "compaction" {
            return RequestRole::Side("Compact the conversation".into());
        }
        if source == "tui_side_chat" {
            return RequestRole::Side(prompt(input));
        }
        let is_first = std::mem::replace(&mut self.typed_turn, root_turn.to_owned()) != root_turn;
        RequestRole::Main(TypedTurn {
            id: root_turn.to_owned(),
            conversation: Some(parent.filter(|_| source == "subagent").unwrap_or(thread).into()),
            prompt: prompt(input),
            commands: if is_first { std::mem::take(&mut self.new_commands) } else { Vec::new() },
        })
    }

    /// In a conversation that is resumed, a command before the model's last reply is an earlier launch's.
    fn note_commands(&mut self, thread: &str, input: &[Value]) {
        let is_models = |item: &Value| !matches!(text_at(item, "/role"), "user" | "developer");
        let is_resumed = self.threads.insert(thread.to_owned());
        let last_reply = input.iter().rposition(is_models).filter(|_| is_resumed);
        for (place, item) in input.iter().enumerate() {
            let Some(command) = user_texts(item).find_map(person_command) else { continue };
            let is_unseen = self.seen_commands.insert(text_at(item, "/id").to_owned());
            if is_unseen && last_reply.is_none_or(|reply| place > reply) {
                self.new_commands.push(command);
            }
        }
    }
}

/// Ids go into a command line and a file pattern.
pub(super) fn is_id(id: &str) -> bool {
    id.len() == 36
        && id.starts_with(|first: char| first.is_ascii_hexdigit())
        && id.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
}

fn user_texts(item: &Value) -> impl DoubleEndedIterator<Item = &str> {
    let parts = item.get("content").filter(|_| text_at(item, "/role") == "user");
    let parts = parts.and_then(Value::as_array).into_iter().flatten();
    parts.filter_map(|part| part.get("text")?.as_str())
}

/// Where the conversation's calls start now.
fn folder(input: &[Value]) -> Option<String> {
    let told = input.iter().flat_map(user_texts).rev().filter(|it| it.starts_with(ENVIRONMENT));
    let (folder, _) =
        told.filter_map(|it| it.split_once("<cwd>")).find_map(|it| it.1.split_once("</cwd>"))?;
    let entities =
        [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&apos;", "'"), ("&amp;", "&")];
    Some(entities.iter().fold(folder.to_owned(), |text, (from, to)| text.replace(from, to)))
}

fn prompt(input: &[Value]) -> String {
    let is_typed = |text: &&str| !ADDITIONS.iter().any(|start| text.starts_with(start));
    let has_picture = |item: &Value| user_texts(item).any(|text| text.starts_with("<image"));
    let typed = input.iter().rev().find_map(|item| {
        let texts: Vec<_> = user_texts(item).filter(is_typed).collect();
        (!texts.is_empty() || has_picture(item)).then(|| texts.join("\n"))
    });
    typed.unwrap_or_default()
}

fn person_command(text: &str) -> Option<PersonCommand> {
    let rest = text.strip_prefix(SHELL_COMMAND)?.strip_prefix("\n<command>\n")?;
    let (command, result) = rest.split_once("\n</command>\n<result>\n")?;
    let status = result.lines().next().and_then(|line| line.strip_prefix("Exit code: "));
    let exit_status = status.and_then(|status| status.parse().ok());
    Some(PersonCommand { command: command.to_owned(), exit_status })
}
