//! The common tools: the names and arguments that rules, approvals and the journal use for a call,
//! whichever agent made it.
//!
//! ```
//! use glas_core::common::{CommonCall, CommonTool, one_line};
//!
//! let arguments = serde_json::json!({ "command": "cargo test" });
//! let Some(CommonCall::RunTerminalCmd(call)) = CommonCall::parse("run_terminal_cmd", &arguments)
//! else {
//!     panic!("not a command");
//! };
//! assert_eq!(call.command, "cargo test");
//! assert_eq!(one_line(CommonTool::RunTerminalCmd.name(), &arguments), "run_terminal_cmd cargo test");
//! ```

mod arguments;
mod line;

use serde::Deserialize;
use serde_json::Value;

pub use self::arguments::*;
pub use self::line::{one_line, subject};
use crate::plan::{Effect, Part, Plan};
use crate::tool::ToolCall;
use crate::{Code, Error, Result};

/// Declares each tool once. Its variants and the type of its arguments have the same name.
macro_rules! common_tools {
    ($($tool:ident = $name:literal,)*) => {
        /// The name of a common tool.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum CommonTool {
            $(#[doc = concat!("`", $name, "`.")] $tool,)*
        }

        impl CommonTool {
            /// Every common tool.
            pub const ALL: &[Self] = &[$(Self::$tool),*];

            /// As rules and records spell it.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$tool => $name,)*
                }
            }
        }

        /// A call of a common tool, with its arguments.
        #[derive(Clone, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum CommonCall {
            $(#[doc = concat!("A call of `", $name, "`.")] $tool($tool),)*
            /// An outside agent's patch, which counts as `search_replace` or as `write_file`.
            Patch(Patch),
        }

        $(impl From<$tool> for CommonCall {
            fn from(arguments: $tool) -> Self {
                Self::$tool(arguments)
            }
        })*

        impl CommonCall {
            /// The tool that is called.
            pub fn tool(&self) -> CommonTool {
                match self {
                    $(Self::$tool(_) => CommonTool::$tool,)*
                    Self::Patch(Patch { in_place: true, .. }) => CommonTool::SearchReplace,
                    Self::Patch(_) => CommonTool::WriteFile,
                }
            }

            /// The arguments as rules match them: an object without those that were left out.
            pub fn arguments(&self) -> Value {
                match self {
                    $(Self::$tool(arguments) => serde_json::json!(arguments),)*
                    Self::Patch(arguments) => serde_json::json!(arguments),
                }
            }

            fn deserialize(tool: CommonTool, arguments: &Value) -> serde_json::Result<Self> {
                match tool {
                    $(CommonTool::$tool => $tool::deserialize(arguments).map(Self::$tool),)*
                }
            }
        }
    };
}

common_tools! {
    ReadFile = "read_file",
    WriteFile = "write_file",
    SearchReplace = "search_replace",
    Grep = "grep",
    ListDir = "list_dir",
    RunTerminalCmd = "run_terminal_cmd",
    StartCommand = "start_command",
    CommandOutput = "command_output",
    StopCommand = "stop_command",
    WebFetch = "web_fetch",
    WebSearch = "web_search",
    Delegate = "task",
    TodoWrite = "todo_write",
    UpdateGoal = "update_goal",
    AskUserQuestion = "ask_user_question",
    EnterPlanMode = "enter_plan_mode",
    ExitPlanMode = "exit_plan_mode",
    Skill = "skill",
    MemorySearch = "memory_search",
    MemoryGet = "memory_get",
    MemoryPut = "memory_put",
    MemoryDelete = "memory_delete",
}

impl CommonTool {
    /// The tool of that name, if it is a common one.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|tool| tool.name() == name)
    }
}

impl std::fmt::Display for CommonTool {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(self.name())
    }
}

impl From<CommonTool> for String {
    fn from(tool: CommonTool) -> Self {
        tool.name().to_owned()
    }
}

impl CommonCall {
    /// Reads a call back from a record or an approval. It gives `None` for another tool, and when a
    /// required argument is missing.
    ///
    /// Arguments that the type does not have are skipped, and an optional one of the wrong type, as
    /// a masked number is, counts as left out. So show a person who approves a call all of its
    /// JSON, and not only these fields.
    pub fn parse(tool: &str, arguments: &Value) -> Option<Self> {
        Self::read(tool, arguments).ok()
    }

    /// As [`parse`](Self::parse), for a backend: the error is one that the model can act on.
    pub fn of(call: &ToolCall) -> Result<Self> {
        Self::read(&call.name, &call.arguments)
            .map_err(|cause| Error::new(Code::TOOL_FAILED, cause))
    }

    fn read(name: &str, arguments: &Value) -> Result<Self, String> {
        let tool = CommonTool::from_name(name).ok_or_else(|| format!("`{name}` is not known"))?;
        // Serde would also fill a struct from an array.
        if !arguments.is_object() {
            return Err("the arguments are not a JSON object".into());
        }
        let in_place = tool == CommonTool::SearchReplace;
        Self::deserialize(tool, arguments).or_else(|error| match Patch::deserialize(arguments) {
            Ok(patch) if in_place || tool == CommonTool::WriteFile => {
                Ok(Self::Patch(Patch { in_place, ..patch }))
            }
            _ => Err(format!("bad arguments: {error}")),
        })
    }

    /// What the call would do. It is `None` for the web tools, whose host is told by the code that
    /// makes the request, and for a patch, whose files are told by the code that reads it.
    pub fn plan(&self) -> Option<Plan> {
        let parts = match self {
            Self::ReadFile(ReadFile { path, .. }) => vec![Part::read(or_here(Some(path)))],
            Self::Grep(Grep { path, .. }) | Self::ListDir(ListDir { path, .. }) => {
                vec![Part::read(or_here(path.as_deref()))]
            }
            Self::WriteFile(WriteFile { path, .. }) => vec![Part::write(or_here(Some(path)))],
            Self::SearchReplace(SearchReplace { path, .. }) => {
                vec![Part::read(or_here(Some(path))), Part::write(or_here(Some(path)))]
            }
            Self::RunTerminalCmd(RunTerminalCmd { command, elevated: Some(true), .. }) => {
                return Some(Plan::Elevated(command.clone()));
            }
            Self::RunTerminalCmd(RunTerminalCmd { command, .. })
            | Self::StartCommand(StartCommand { command }) => {
                return Some(Plan::Shell(command.clone()));
            }
            // As `execute`, so that what the command wrote meanwhile is checkpointed and judged.
            Self::CommandOutput(_) | Self::StopCommand(_) => {
                vec![Part::execute(vec![Some(self.tool().into())])]
            }
            Self::Delegate(_)
            | Self::TodoWrite(_)
            | Self::UpdateGoal(_)
            | Self::AskUserQuestion(_)
            | Self::EnterPlanMode(_)
            | Self::ExitPlanMode(_)
            | Self::Skill(_)
            | Self::MemorySearch(_)
            | Self::MemoryGet(_)
            | Self::MemoryPut(_)
            | Self::MemoryDelete(_) => vec![Part::new(Effect::Session)],
            Self::WebFetch(_) | Self::WebSearch(_) | Self::Patch(_) => return None,
        };
        Some(Plan::Parts { parts, undoable: false })
    }
}

/// A path argument, or `.` for the working folder where it is empty or left out.
pub fn or_here(path: Option<&str>) -> &str {
    path.filter(|path| !path.is_empty()).unwrap_or(".")
}

#[cfg(test)]
mod tests;
