//! The goal and the to-do list, which are pinned: every compacted conversation repeats them.

use std::fmt::Write as _;

use glas_core::Result;
use glas_core::common::{Todo, TodoWrite, UpdateGoal};
use glas_core::run::RunContext;
use glas_core::text::visible_line;
use glas_core::tool::ToolOutput;

use crate::failure;

/// No compaction shortens a pin, so each must leave a small context window room to work in.
const MAX_PIN_BYTES: usize = 4096;

pub(crate) fn write_todos(call: &TodoWrite, run: &dyn RunContext) -> Result<ToolOutput> {
    let todos = call.todos.as_ref().ok_or_else(|| failure("`todos` must be a list of to-dos"))?;
    if todos.is_empty() {
        run.pin("todos", None)?;
        return Ok(ToolOutput::ok("The to-do list is empty."));
    }
    let mut list = String::from("Your to-do list:");
    for Todo { content, status } in todos {
        let _ = write!(list, "\n- [{status}] {}", visible_line(content.trim()));
    }
    pin(run, "todos", &list)?;
    let done = todos.iter().filter(|todo| todo.status == "completed").count();
    Ok(ToolOutput::ok(format!("Saved; {done} of {} completed.", todos.len())))
}

pub(crate) fn update_goal(
    UpdateGoal { goal }: &UpdateGoal,
    run: &dyn RunContext,
) -> Result<ToolOutput> {
    if goal.trim().is_empty() {
        run.pin("goal", None)?;
        return Ok(ToolOutput::ok("The goal is cleared."));
    }
    pin(run, "goal", &format!("Your goal: {}", goal.trim()))?;
    Ok(ToolOutput::ok("The goal is set."))
}

fn pin(run: &dyn RunContext, key: &str, text: &str) -> Result<()> {
    if text.len() > MAX_PIN_BYTES {
        let cause = format!("it is longer than {} KiB, so nothing changed", MAX_PIN_BYTES / 1024);
        return Err(failure(cause).hint("shorten it, and keep the details in a file"));
    }
    run.pin(key, Some(text))
}
