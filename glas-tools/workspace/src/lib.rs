//! The file and shell tools of glas-harness.

mod background;
mod edit;
mod endings;
mod files;
mod grep;
mod job;
mod list;
mod near_miss;
mod numbers;
mod read;
mod replace;
mod shell;
mod specs;

use glas_core::common::{CommonCall, CommonTool};
use glas_core::plan::Plan;
use glas_core::registry::{Extension, NoConfig};
use glas_core::tool::{
    MAX_OUTPUT_BYTES, OpenContext, Opened, Place, ToolBackend, ToolCall, ToolContext, ToolOutput,
    ToolSpec,
};
use glas_core::{Code, Error, Result, async_trait};

use crate::edit::Edit;

glas_core::register_extension!(
    Extension::tool(
        "workspace",
        "Reads, searches and edits files, and runs commands",
        |_: NoConfig| { Ok(WorkspaceTools { numbers_lines: false }) }
    )
    .tools(
        const {
            &[
                CommonTool::ReadFile.name(),
                CommonTool::WriteFile.name(),
                CommonTool::SearchReplace.name(),
                CommonTool::Grep.name(),
                CommonTool::ListDir.name(),
                CommonTool::RunTerminalCmd.name(),
            ]
        }
    )
);

/// What a result may hold, leaving room for the notes that close it.
const OUTPUT_BUDGET: usize = MAX_OUTPUT_BYTES - 1024;

struct WorkspaceTools {
    /// Whether a file's lines are shown with their numbers. A program that proposes a read gets the
    /// text as it is.
    numbers_lines: bool,
}

#[async_trait]
impl ToolBackend for WorkspaceTools {
    fn tools(&self) -> Vec<ToolSpec> {
        specs::all(self.numbers_lines)
    }

    async fn open(&self, _place: &Place, context: &dyn OpenContext) -> Result<Opened> {
        Ok(if context.is_mediated() {
            Opened::by(Self { numbers_lines: true })
        } else {
            Opened::default()
        })
    }

    fn plan(&self, call: &ToolCall) -> Result<Plan> {
        plan(call)
    }

    async fn execute(&self, call: &ToolCall, context: &dyn ToolContext) -> Result<ToolOutput> {
        let workspace = context.workspace().as_ref();
        let text = match CommonCall::of(call)? {
            CommonCall::ReadFile(read) => {
                return read::run(&read, self.numbers_lines, context).await;
            }
            CommonCall::WriteFile(write) => {
                Edit::write(write, self.numbers_lines, workspace).await?.apply(workspace).await
            }
            CommonCall::SearchReplace(edit) => {
                Edit::replace(&edit, self.numbers_lines, workspace).await?.apply(workspace).await
            }
            CommonCall::Grep(search) => grep::run(&search, context).await,
            CommonCall::ListDir(list) => list::run(&list, context).await,
            CommonCall::RunTerminalCmd(command) => return shell::run(&command, context).await,
            _ => Err(unknown(call)),
        };
        text.map(ToolOutput::ok)
    }

    async fn preview(&self, call: &ToolCall, context: &dyn ToolContext) -> Option<String> {
        let workspace = context.workspace().as_ref();
        let edit = match CommonCall::of(call).ok()? {
            CommonCall::WriteFile(write) => Edit::write(write, self.numbers_lines, workspace).await,
            CommonCall::SearchReplace(edit) => {
                Edit::replace(&edit, self.numbers_lines, workspace).await
            }
            _ => return None,
        };
        edit.ok()?.diff(workspace).await.ok()
    }
}

/// What a call would do. A line that no shell could take is refused here, before it is decided.
fn plan(call: &ToolCall) -> Result<Plan> {
    let plan = CommonCall::of(call)?.plan().ok_or_else(|| unknown(call))?;
    if let Plan::Shell(line) | Plan::Elevated(line) = &plan {
        shell::checked(line)?;
    }
    Ok(plan)
}

/// A number from a call's arguments, as an index or a length.
fn size(number: u64) -> usize {
    usize::try_from(number).unwrap_or(usize::MAX)
}

fn unknown(call: &ToolCall) -> Error {
    failure(format!("`{}` is not a workspace tool", call.name))
}

fn failure(cause: impl Into<String>) -> Error {
    Error::new(Code::TOOL_FAILED, cause)
}
