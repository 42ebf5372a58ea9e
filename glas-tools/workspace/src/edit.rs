//! `write_file` and `search_replace`: one change to one file, which is either shown or made.

use std::path::PathBuf;
use std::time::Duration;

use glas_core::common::{SearchReplace, WriteFile, or_here};
use glas_core::workspace::Workspace;
use glas_core::{Code, Error, Result};
use similar::TextDiff;

use crate::files::{self, MAX_FILE_BYTES};
use crate::{endings, failure, numbers, replace};

/// After this long a diff is still right, but no longer the shortest.
const DIFF_TIMEOUT: Duration = Duration::from_secs(1);

pub(crate) struct Edit {
    path: PathBuf,
    content: String,
    report: String,
}

impl Edit {
    pub(crate) async fn write(
        call: WriteFile,
        numbers_lines: bool,
        workspace: &dyn Workspace,
    ) -> Result<Self> {
        let path = files::locate(workspace, or_here(Some(&call.path))).await?;
        let label = files::shown(workspace, &path);
        let existing = match workspace.read(&path, MAX_FILE_BYTES).await {
            Err(error) if error.code == Code::SANDBOX_LOST => return Err(error),
            // One that is too large to read can still be replaced, and the write names any other fault.
            read => read.ok().flatten().unwrap_or_default(),
        };
        // Writing back what `read_file` showed of such a file would destroy the bytes it could not show.
        if call.content.contains(char::REPLACEMENT_CHARACTER) && str::from_utf8(&existing).is_err()
        {
            return Err(not_utf8(&label));
        }
        let before =
            String::from_utf8_lossy(if files::is_binary(&existing) { &[] } else { &existing });
        if numbers_lines {
            numbers::check_content(&before, &call.content)
                .map_err(|error| error.context(format_args!("`{label}` was not written")))?;
        }
        let content = endings::kept(&before, &call.content);
        let kept = if content == call.content {
            ""
        } else {
            " It keeps its line endings and any byte-order mark; a command can change those."
        };
        let report = format!("Wrote {} bytes to {label}.{kept}", content.len());
        Ok(Self { path, content, report })
    }

    pub(crate) async fn replace(
        call: &SearchReplace,
        numbers_lines: bool,
        workspace: &dyn Workspace,
    ) -> Result<Self> {
        let path = files::locate(workspace, or_here(Some(&call.path))).await?;
        let label = files::shown(workspace, &path);
        let before = String::from_utf8(files::read_existing(workspace, &path).await?)
            .map_err(|_| not_utf8(&label))?;
        let unchanged = |error: Error| error.context(format_args!("`{label}` was not changed"));
        if numbers_lines {
            numbers::check_edit(&before, &call.old, &call.new).map_err(unchanged)?;
        }
        let (content, places) =
            replace::replace(&before, &call.old, &call.new, call.replace_all == Some(true))
                .map_err(unchanged)?;
        let mut report = format!("Edited {label} at {places}.");
        if numbers_lines {
            report.extend(["\n", &numbers::snippet(&before, &content)]);
        }
        Ok(Self { path, content, report })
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
