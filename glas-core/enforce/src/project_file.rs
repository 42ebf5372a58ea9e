//! Reading a file of the repo, such as `AGENTS.md`, for the agent's instructions.

use glas_core::workspace::{Location, Workspace};
use glas_core::{Result, text};
use glas_journal::Recorder;

use crate::PolicyStack;
use crate::judge::rule_path;

const MAX_BYTES: u64 = 1 << 20;

/// The masked text at `path`, from the workspace's root. It is `None` if the file is missing, leads
/// outside the workspace, or is withheld by a rule.
pub async fn read_project_file(
    workspace: &dyn Workspace,
    policies: &PolicyStack,
    recorder: &Recorder,
    path: &str,
) -> Result<Option<String>> {
    let Location::Inside(path) = workspace.resolve(&workspace.info().root.join(path)).await? else {
        return Ok(None);
    };
    let (label, content) = (rule_path(&path), workspace.read(&path, MAX_BYTES).await);
    if content != Ok(None) && policies.withholds(&label, recorder.actor()) {
        recorder.notice(&format!("{label} is left out of the instructions: a rule withholds it"));
        return Ok(None);
    }
    Ok(content?.map(|bytes| recorder.masker().text(&text::decode(&bytes)).into_owned()))
}
