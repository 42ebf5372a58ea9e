//! What an outside agent is told.

use glas_core::rein::{ReinContext, Task};

/// What to add to the agent's system prompt: where it is, the profile's instructions, and then the
/// user's and the repo's. The agent's own loading of those files is off, along with the repo's settings.
pub fn instructions(context: &dyn ReinContext) -> String {
    let mut sections = vec![
        "A policy decides each of your tool calls. A denial is final: do not look for another way to \
         the same effect, and say in your last message what was denied."
            .to_owned(),
        context.workspace().info().notes.join(" "),
    ];
    sections.extend(context.task().instructions.iter().cloned());
    sections.extend(context.task().setup.instructions.iter().cloned());
    sections.join("\n\n")
}

/// The user's message: what happened since the session's last run, and then the task.
pub fn prompt(task: &Task) -> String {
    let mut sections = news(task);
    if !task.description.trim_start().starts_with(task.title.trim_end_matches('…').trim()) {
        sections.push(task.title.clone());
    }
    sections.push(task.description.clone());
    sections.join("\n\n")
}

/// What happened since the session's last run, a paragraph each.
pub fn news(task: &Task) -> Vec<String> {
    let settled = task
        .settled_calls
        .iter()
        .map(|call| format!("About the call {}: {}", call.call_id, call.text));
    settled.chain(task.news.iter().cloned()).collect()
}
