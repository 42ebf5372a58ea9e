//! `write_file` and `search_replace`: one change to one file, which is either shown or made.

use std::path::PathBuf;
use std::time::Duration;

use glas_core::common::{SearchReplace, WriteFile, or_here};
use glas_core::workspace::Workspace;
use glas_core::{Error, Result};
use similar::TextDiff;

use crate::files::{self, MAX_FILE_BYTES};
use crate::{failure, replace};

/// After this long a diff is still right, but no longer the shortest.
const DIFF_TIMEOUT: Duration = Duration::from_secs(1);

pub(crate) struct Edit {
    path: PathBuf,
    content: String,
    report: String,
}

impl Edit {
    pub(crate) async fn write(call: WriteFile, workspace: &dyn Workspace) -> Result<Self> {
        let path = files::locate(workspace, or_here(Some(&call.path))).await?;
        let (label, content) = (files::shown(workspace, &path), call.content);
        // Writing back what `read_file` showed of such a file would destroy the bytes it could not show.
        if content.contains(char::REPLACEMENT_CHARACTER)
            && let Some(existing) = workspace.read(&path, MAX_FILE_BYTES).await?
            && str::from_utf8(&existing).is_err()
        {
            return Err(not_utf8(&label));
        }
        let report = format!("Wrote {} bytes to {label}.", content.len());
        Ok(Self { path, content, report })
    }

    pub(crate) async fn replace(call: &SearchReplace, workspace: &dyn Workspace) -> Result<Self> {
        let path = files::locate(workspace, or_here(Some(&call.path))).await?;
        let label = files::shown(workspace, &path);
        let before = String::from_utf8(files::read_existing(workspace, &path).await?)
            .map_err(|_| not_utf8(&label))?;
        let (content, places) =
            replace::replace(&before, &call.old, &call.new, call.replace_all == Some(true))
                .map_err(|error| error.context(format_args!("`{label}` was not changed")))?;
        Ok(Self { path, content, report: format!("Edited {label} at {places}.") })
    }

    pub(crate) async fn apply(self, workspace: &dyn Workspace) -> Result<String> {
        workspace.write(&self.path, self.content.as_bytes()).await?;
        Ok(self.report)
    }

    pub(crate) async fn diff(&self, workspace: &dyn Workspace) -> Result<String> {
        let label = files::label(self.path.strip_prefix("/").unwrap_or(&self.path));
        let before = workspace.read(&self.path, MAX_FILE_BYTES).await?;
        let from = if before.is_some() { format!("a/{label}") } else { "/dev/null".into() };
        let before = String::from_utf8_lossy(before.as_deref().unwrap_or_default());
        let diff = TextDiff::configure().timeout(DIFF_TIMEOUT).diff_lines(&*before, &self.content);
        Ok(diff.unified_diff().header(&from, &format!("b/{label}")).to_string())
    }
}

fn not_utf8(label: &str) -> Error {
    failure(format!("`{label}` is not UTF-8, and this edit would corrupt it"))
        .hint("change it with a program that keeps its encoding, such as `sed` or `iconv`")
}
