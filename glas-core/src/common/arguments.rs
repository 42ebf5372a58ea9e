//! The arguments of each common tool. Build one with `..Default::default()`, since a tool may gain
//! optional arguments.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

/// The arguments of `read_file`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReadFile {
    /// The file.
    pub path: String,
    /// The first line, from 1.
    #[serde(default, deserialize_with = "count", skip_serializing_if = "Option::is_none")]
    pub offset: Option<u64>,
    /// How many lines.
    #[serde(default, deserialize_with = "count", skip_serializing_if = "Option::is_none")]
    pub limit: Option<u64>,
}

/// The arguments of `write_file`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct WriteFile {
    /// The file.
    pub path: String,
    /// All that it is to hold.
    pub content: String,
}

/// The arguments of `search_replace`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SearchReplace {
    /// The file.
    pub path: String,
    /// The text to find.
    pub old: String,
    /// What takes its place.
    pub new: String,
    /// Whether to replace every match, where otherwise there must be just one.
    #[serde(default, deserialize_with = "optional", skip_serializing_if = "Option::is_none")]
    pub replace_all: Option<bool>,
}

/// An outside agent's patch of one or more files.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Patch {
    /// The first file that it touches.
    pub path: String,
    /// Its text, from `*** Begin Patch` on.
    pub patch: String,
    /// Where its paths start, if not in the working folder.
    #[serde(default, deserialize_with = "optional", skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
    /// Whether it only edits files that exist, which makes it a `search_replace`.
    #[serde(skip)]
    pub in_place: bool,
}

/// The arguments of `grep`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grep {
    /// A regular expression.
    pub pattern: String,
    /// The file or folder to search.
    #[serde(default, deserialize_with = "optional", skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// Only files that match it, or after a leading `!` only those that do not.
    #[serde(default, deserialize_with = "optional", skip_serializing_if = "Option::is_none")]
    pub glob: Option<String>,
    /// Only files of a type that ripgrep knows, such as `rust`.
    #[serde(default, deserialize_with = "optional", skip_serializing_if = "Option::is_none")]
    pub file_type: Option<String>,
    /// Whether letters match in either case.
    #[serde(default, deserialize_with = "optional", skip_serializing_if = "Option::is_none")]
    pub ignore_case: Option<bool>,
    /// How many lines to show around each match.
    #[serde(default, deserialize_with = "count", skip_serializing_if = "Option::is_none")]
    pub context: Option<u64>,
    /// How many lines to show before each match, in place of `context`.
    #[serde(default, deserialize_with = "count", skip_serializing_if = "Option::is_none")]
    pub before: Option<u64>,
    /// How many lines to show after each match, in place of `context`.
    #[serde(default, deserialize_with = "count", skip_serializing_if = "Option::is_none")]
    pub after: Option<u64>,
    /// What to show.
    #[serde(default, deserialize_with = "optional", skip_serializing_if = "Option::is_none")]
    pub output: Option<GrepOutput>,
    /// How many lines of the output to skip.
    #[serde(default, deserialize_with = "count", skip_serializing_if = "Option::is_none")]
    pub offset: Option<u64>,
    /// The most lines of output.
    #[serde(default, deserialize_with = "count", skip_serializing_if = "Option::is_none")]
    pub limit: Option<u64>,
}

/// What `grep` shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum GrepOutput {
    /// Each line that matches.
    #[default]
    Lines,
    /// The name of each file with a match.
    Files,
    /// Each such name, and how many lines match.
    Count,
}

/// The arguments of `list_dir`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ListDir {
    /// The folder.
    #[serde(default, deserialize_with = "optional", skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// A glob for the files to list below it.
    #[serde(default, deserialize_with = "optional", skip_serializing_if = "Option::is_none")]
    pub pattern: Option<String>,
}

/// The arguments of `run_terminal_cmd`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunTerminalCmd {
    /// The shell line.
    pub command: String,
    /// In seconds.
    #[serde(default, deserialize_with = "count", skip_serializing_if = "Option::is_none")]
    pub timeout: Option<u64>,
    /// Whether it asks to run outside the sandbox.
    #[serde(default, deserialize_with = "optional", skip_serializing_if = "Option::is_none")]
    pub elevated: Option<bool>,
    /// Where an outside agent starts it, if not in the working folder.
    #[serde(default, deserialize_with = "optional", skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
}

/// The arguments of `start_command`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StartCommand {
    /// The shell line.
    pub command: String,
}

/// The arguments of `command_output`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommandOutput {
    /// The background command.
    #[serde(default, deserialize_with = "count", skip_serializing_if = "Option::is_none")]
    pub id: Option<u64>,
    /// How many seconds to wait for its end.
    #[serde(default, deserialize_with = "count", skip_serializing_if = "Option::is_none")]
    pub wait: Option<u64>,
}

/// The arguments of `stop_command`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StopCommand {
    /// The background command.
    #[serde(default, deserialize_with = "count", skip_serializing_if = "Option::is_none")]
    pub id: Option<u64>,
}

/// The arguments of `web_fetch`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct WebFetch {
    /// The page.
    pub url: String,
    /// Where in its text to go on.
    #[serde(default, deserialize_with = "count", skip_serializing_if = "Option::is_none")]
    pub offset: Option<u64>,
}

/// The arguments of `web_search`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct WebSearch {
    /// What to search for.
    pub query: String,
}

/// The arguments of `task`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Delegate {
    /// The subagent's work. An outside agent's call that waits for or closes one has none.
    #[serde(default, deserialize_with = "optional", skip_serializing_if = "Option::is_none")]
    pub prompt: Option<String>,
    /// A short name for the work.
    #[serde(default, deserialize_with = "optional", skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// The subagent's profile, if not its parent's.
    #[serde(default, deserialize_with = "optional", skip_serializing_if = "Option::is_none")]
    pub profile: Option<String>,
}

/// The arguments of `todo_write`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TodoWrite {
    /// The whole list. An outside agent may keep it in a form of its own.
    #[serde(default, deserialize_with = "optional", skip_serializing_if = "Option::is_none")]
    pub todos: Option<Vec<Todo>>,
}

/// One entry of a to-do list.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Todo {
    /// What is to be done.
    pub content: String,
    /// `pending`, `in_progress` or `completed`.
    pub status: String,
}

/// The arguments of `update_goal`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct UpdateGoal {
    /// The goal. An empty one clears it.
    pub goal: String,
}

/// The arguments of `ask_user_question`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct AskUserQuestion {
    /// The question.
    pub question: String,
    /// Answers to choose from.
    #[serde(default, deserialize_with = "optional", skip_serializing_if = "Option::is_none")]
    pub options: Option<Vec<String>>,
}

/// The arguments of `enter_plan_mode`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct EnterPlanMode {}

/// The arguments of `exit_plan_mode`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ExitPlanMode {
    /// The plan that the user is to accept.
    pub plan: String,
}

/// The arguments of `skill`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Skill {
    /// The skill.
    pub name: String,
    /// One of its files, in place of its instructions.
    #[serde(default, deserialize_with = "optional", skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
}

/// The arguments of `memory_search`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct MemorySearch {
    /// The words to find. With none, the newest notes are listed.
    pub query: String,
}

/// The arguments of `memory_get`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct MemoryGet {
    /// The note.
    pub name: String,
}

/// The arguments of `memory_put`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct MemoryPut {
    /// The note.
    pub name: String,
    /// All that it is to hold.
    pub text: String,
}

/// The arguments of `memory_delete`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct MemoryDelete {
    /// The note.
    pub name: String,
}

/// An optional argument that is null or of another type counts as left out.
fn optional<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    Ok(serde_json::from_value(Value::deserialize(deserializer)?).ok())
}

/// JSON Schema counts `5.0` as an integer, so this reads any number.
#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "it saturates")]
pub fn count<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    Ok(optional(deserializer)?.map(|number: f64| number as u64))
}
