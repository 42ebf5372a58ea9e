//! What an outside agent is told.

use glas_core::rein::{ReinContext, Task};
use glas_core::text::{HeadTail, path_label};

use crate::down_to;

const MAX_PROJECT_BYTES: usize = 32 * 1024;

/// What to add to the agent's system prompt: where it is, the profile's instructions, and the first
/// of `project_files` in each folder from the root down to the workdir. The agent's own loading of
/// those files is off, along with the repo's settings.
pub async fn instructions(context: &dyn ReinContext, project_files: &[&str]) -> String {
    let mut sections = vec![
        "A policy decides each of your tool calls. A denial is final: do not look for another way to \
         the same effect, and say in your last message what was denied."
            .to_owned(),
        context.workspace().info().notes.join(" "),
    ];
    sections.extend(context.task().instructions.iter().cloned());
    let mut texts = Vec::new();
    for folder in down_to(context.workspace().workdir()) {
        for name in project_files.iter().map(|name| path_label(&folder.join(name))) {
            match context.project_file(&name).await {
                // One may be a link to another.
                Ok(Some(text)) if texts.contains(&text) => break,
                Ok(Some(text)) => {
                    let shown = HeadTail::cut(&text, MAX_PROJECT_BYTES);
                    sections.push(format!("The repository's {name}:\n\n{shown}"));
                    texts.push(text);
                    break;
                }
                Ok(None) => {}
                Err(error) => context.notice(&format!("{name} is left out: {error}")),
            }
        }
    }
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
