//! The repo's instructions.

use glas_core::rein::ReinContext;
use glas_core::{Code, Result, text};

use crate::prompt::clean;

const PROJECT_FILE: &str = "AGENTS.md";
const MAX_PROJECT_BYTES: usize = 32 * 1024;

/// Those of each folder from the top down to the working folder.
pub(crate) async fn instructions(context: &dyn ReinContext) -> Result<Vec<String>> {
    let (workdir, mut sections) = (context.workspace().workdir(), Vec::new());
    let (folders, mut seen): (Vec<_>, _) = (workdir.ancestors().collect(), Vec::new());
    for folder in folders.into_iter().rev() {
        let file = text::path_label(&folder.join(PROJECT_FILE));
        sections.extend(project_instructions(context, &file, &mut seen).await?);
    }
    Ok(sections)
}

/// A text that was `seen` in a folder above, as through a link, is not repeated.
async fn project_instructions(
    context: &dyn ReinContext,
    file: &str,
    seen: &mut Vec<String>,
) -> Result<Option<String>> {
    let whole = match context.project_file(file).await {
        Ok(found) => clean(&found.unwrap_or_default()),
        Err(error) if error.code == Code::SANDBOX_LOST => return Err(error),
        Err(error) => {
            context.notice(&format!("going on without {file}: {error}"));
            return Ok(None);
        }
    };
    if whole.is_empty() || seen.contains(&whole) {
        return Ok(None);
    }
    let shown = text::head(&whole, MAX_PROJECT_BYTES);
    let mut section = format!("# The project's {file}\n\n{shown}");
    if shown.len() < whole.len() {
        let kib = MAX_PROJECT_BYTES / 1024;
        context.notice(&format!("the model gets only the first {kib} KiB of {file}"));
        section.push_str("\n[The file goes on; the rest is left out here.]");
    }
    seen.push(whole);
    Ok(Some(section))
}
