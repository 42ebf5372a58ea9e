//! All that a command printed, where Claude Code gives its model only the start.
//!
//! Claude Code has each command write to a file, which it then deletes. The command's shell copies
//! a long one as it exits, so the command's own streams stay as they are without Glas.
//!
//! Before the command runs, its shell notes its line under a name of its own, which the copy gets
//! too. A call's own note is so always there, and it gets a copy only if no other has the same line.

use std::sync::Arc;
use std::time::Duration;

use glas_core::async_trait;
use glas_core::outside::OutputSource;
use glas_core::tool::{ToolCall, ToolResult};
use glas_core::workspace::{Command, Workspace};
use glas_workspace::agent::text_at;
use glas_workspace::capture;

use crate::bare_output;

/// The variable that names the folder of those copies, inside `$TMPDIR`.
pub(crate) const FOLDER_VARIABLE: &str = "GLAS_OUTPUTS";
/// What Claude Code runs before each command. After a short output it empties the note, and starts
/// no program.
pub(crate) const COPY_AT_EXIT: &str = r#"glas_note=${TMPDIR:-/tmp}/$GLAS_OUTPUTS/$$.$RANDOM$RANDOM
printf %s "$BASH_EXECUTION_STRING" 2>/dev/null >|"$glas_note.line"
trap '{
  if IFS=: read -r _ glas_bytes </proc/$$/fdinfo/1 && ((glas_bytes >= 9000)); then
    (if ((glas_bytes <= 1000000)); then command cat /proc/$$/fd/1; else
      command head -c 500000 /proc/$$/fd/1 &&
      printf "\n[… %s bytes left out of the middle …]\n" $((glas_bytes - 1000000)) &&
      command tail -c 500000 /proc/$$/fd/1
    fi) >|"$glas_note.part" && command mv "$glas_note.part" "$glas_note.output"
  else printf "" >|"$glas_note.line"; fi || :
} 2>/dev/null' EXIT"#;

/// Claude Code cuts no shorter output. [`COPY_AT_EXIT`] names the same size.
const LONG_BYTES: usize = 9000;
const TIMEOUT: Duration = Duration::from_secs(3);
const MAX_LISTED_BYTES: usize = 8 << 20;

/// Each note's name and line, each closed by a NUL.
const LIST: &str = r#"cd "${TMPDIR:-/tmp}/$0" || exit
for file in *.line; do
  [ -s "$file" ] && printf '%s\0' "${file%.line}" && tr -d '\0' <"$file" && printf '\0'
done; exit 0"#;
/// A shell that timed out may still be making its copy. Its process id starts the name.
const TAKE: &str = r#"cd "${TMPDIR:-/tmp}/$0" || exit
tries=0
while [ ! -e "$1.output" ] && [ $((tries += 1)) -le 30 ] && kill -0 "${1%%.*}" 2>/dev/null; do
  sleep 0.05
done
cat -- "$1.output" 2>/dev/null; rm -f -- "$1".*"#;
const REMOVE: &str = r#"cd "${TMPDIR:-/tmp}/$0" && for name; do rm -f -- "$name".*; done"#;

/// Finds the files of one start of Claude Code.
pub(crate) struct LongOutputs {
    pub workspace: Arc<dyn Workspace>,
    pub folder: String,
}

#[async_trait]
impl OutputSource for LongOutputs {
    async fn output(
        &self,
        call: &ToolCall,
        result: &ToolResult,
        others: &[ToolCall],
    ) -> Option<String> {
        let is_cut = bare_output::is_cut(&result.text);
        if !is_cut && result.text.len() < LONG_BYTES {
            return None;
        }
        let line_of = |call: &ToolCall| unquoted(text_at(&call.arguments, "/command"));
        let (line, listed) = (line_of(call), self.shell(LIST, &[]).await?);
        let parts: Vec<_> = listed.split('\0').collect();
        let notes = parts.as_chunks().0.iter();
        let names: Vec<_> = notes
            .filter(|[_, noted]| command_in(noted).is_some_and(|noted| noted == line))
            .map(|[name, _]| *name)
            .collect();
        if is_cut && names.len() == 1 && others.iter().all(|other| line_of(other) != line) {
            return self.shell(TAKE, &names).await.filter(|output| !output.is_empty());
        }
        if !names.is_empty() {
            self.shell(REMOVE, &names).await;
        }
        None
    }
}

impl LongOutputs {
    /// What the script printed, if that is whole.
    async fn shell(&self, script: &str, names: &[&str]) -> Option<String> {
        let argv = ["/bin/sh", "-c", script, &self.folder].into_iter().chain(names.iter().copied());
        let process = self.workspace.spawn(Command::new(argv)).await.ok()?;
        let captured = capture(process, &[], TIMEOUT, MAX_LISTED_BYTES).await.ok()?;
        (captured.exit.is_some() && !captured.cut).then_some(captured.stdout)
    }
}

/// The command, without quoting, in the line that Claude Code gives its shell.
fn command_in(line: &str) -> Option<String> {
    let (quoted, _) = line.split_once(" && eval ")?.1.rsplit_once(" && pwd -P ")?;
    Some(unquoted(quoted))
}

/// A line without what Claude Code's quoting may add. Lines that differ only in that count as one.
fn unquoted(line: &str) -> String {
    let line = line.replace(|c: char| c.is_whitespace() || "'\"\\".contains(c), "");
    line.replace("</dev/null", "")
}
