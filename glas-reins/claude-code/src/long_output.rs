//! All that a command printed, where Claude Code gives its model only the start.
//!
//! Claude Code has each command write to a file, which it then deletes. The command's shell copies
//! a long one as it exits, so the command's own streams stay as they are without Glas.

use std::collections::HashSet;
use std::time::Duration;

use glas_core::Result;
use glas_core::rein::ReinContext;
use glas_core::text;
use glas_core::workspace::Command;
use glas_workspace::agent::text_at;
use glas_workspace::{OutputWatcher, capture_watched};
use serde_json::Value;

/// The variable that names the folder of those copies, inside `$TMPDIR`.
pub(crate) const FOLDER_VARIABLE: &str = "GLAS_OUTPUTS";
/// What Claude Code runs before each command. It starts no program after a short output.
pub(crate) const COPY_AT_EXIT: &str = r#"trap '{
  IFS=: read -r _ glas_bytes </proc/$$/fdinfo/1 && ((glas_bytes >= 9000)) &&
  if ((glas_bytes <= 1000000)); then command cat /proc/$$/fd/1; else
    command head -c 500000 /proc/$$/fd/1
    printf "\n[… %s bytes left out of the middle …]\n" $((glas_bytes - 1000000))
    command tail -c 500000 /proc/$$/fd/1
  fi | command cat >|"${TMPDIR:-/tmp}/$GLAS_OUTPUTS/$$" || :
} 2>/dev/null' EXIT"#;

/// Claude Code cuts no shorter output. [`COPY_AT_EXIT`] names the same size.
const LONG_BYTES: usize = 9000;
const SAMPLE_BYTES: usize = 1500;
const CUT_MARK: &str = " characters truncated] ...";
const PREVIEW: &str = "<persisted-output>\n";
/// The gateway waits a little longer than this for the call's ending.
const TIMEOUT: Duration = Duration::from_secs(3);

/// Oldest first, each copy's name and start, each closed by a NUL.
const LIST: &str = r#"cd "${TMPDIR:-/tmp}/$0" || exit
for file in $(ls -tr | head -n 16); do
  printf '%s\0' "$file"; head -c 8000 "$file" | tr -d '\0'; printf '\0'
done"#;
const TAKE: &str = r#"cd "${TMPDIR:-/tmp}/$0" && exec <"$1" && rm "$1" && exec cat"#;
const CLEAR: &str = r#"cd "${TMPDIR:-/tmp}/$0" && find . -type f -delete"#;

/// Finds the files of one start of Claude Code.
pub(crate) struct LongOutputs<'a> {
    context: &'a dyn ReinContext,
    folder: &'a str,
    running: HashSet<String>,
    /// Whether a copy may be left, which takes room and could pass for a later call's.
    needs_clearing: bool,
}

impl<'a> LongOutputs<'a> {
    pub(crate) fn new(context: &'a dyn ReinContext, folder: &'a str) -> Self {
        Self { context, folder, running: HashSet::new(), needs_clearing: false }
    }

    /// Reads an `assistant` or `user` line, and passes on the whole of each output that was cut.
    pub(crate) async fn follow(&mut self, line: &Value) -> Result<()> {
        let blocks = line.pointer("/message/content").and_then(Value::as_array);
        for block in blocks.into_iter().flatten() {
            let call_id = text_at(block, "/tool_use_id");
            if text_at(block, "/type") == "tool_use" && text_at(block, "/name") == "Bash" {
                self.running.insert(text_at(block, "/id").to_owned());
            } else if self.running.remove(call_id) {
                self.finish(call_id, text_at(block, "/content")).await?;
            }
        }
        Ok(())
    }

    async fn finish(&mut self, call_id: &str, result: &str) -> Result<()> {
        if result.starts_with(PREVIEW) || result.len() >= LONG_BYTES {
            self.needs_clearing = true;
            let listed = self.shell(LIST, "", &|_| {}).await?;
            let parts: Vec<_> = listed.split('\0').collect();
            let sample = sample(result);
            let is_its = |[_, start]: &&[&str; 2]| start.trim_start().starts_with(&sample);
            if let Some([file, _]) = parts.as_chunks().0.iter().find(is_its) {
                let is_cut = result.starts_with(PREVIEW) || result.contains(CUT_MARK);
                let outside = self.context.outside()?;
                let pass_on = |bytes: &[u8]| {
                    if is_cut {
                        outside.printed(call_id, bytes);
                    }
                };
                self.shell(TAKE, file, &pass_on).await?;
            }
        }
        if self.running.is_empty() && std::mem::take(&mut self.needs_clearing) {
            self.shell(CLEAR, "", &|_| {}).await?;
        }
        Ok(())
    }

    async fn shell(&self, script: &str, file: &str, watcher: OutputWatcher<'_>) -> Result<String> {
        let command = Command::new(["/bin/sh", "-c", script, self.folder, file]);
        let process = self.context.workspace().spawn(command).await?;
        Ok(capture_watched(process, &[], TIMEOUT, 512 << 10, watcher).await?.stdout)
    }
}

/// The start of the command's own output in its result, as [`LIST`] would print it.
fn sample(result: &str) -> String {
    let mut output = result;
    if output.starts_with(PREVIEW) {
        output = output.split_once("):\n").map_or(output, |(_, preview)| preview);
        output = output.rsplit_once("\n...\n").map_or(output, |(preview, _)| preview);
    }
    for opening in ["Exit code ", "Command timed out after "] {
        if output.starts_with(opening) {
            output = output.split_once('\n').map_or(output, |(_, rest)| rest);
        }
    }
    text::head(output.trim_start(), SAMPLE_BYTES).replace('\0', "")
}
