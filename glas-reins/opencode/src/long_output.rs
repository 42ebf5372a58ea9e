//! All that a command printed, where OpenCode gives its model only the end and saves the whole.

use std::sync::Arc;
use std::time::Duration;

use glas_core::async_trait;
use glas_core::outside::OutputSource;
use glas_core::tool::{ToolCall, ToolResult};
use glas_core::workspace::{Command, Workspace};
use glas_workspace::capture;

use crate::ending;

const CUT_MARK: &str = "...output truncated...\n\nFull output saved to: ";
const TIMEOUT: Duration = Duration::from_secs(3);
/// With the line that tells of a cut, it is within what the gateway keeps.
const MAX_BYTES: usize = 1_000_000;

pub(crate) struct LongOutputs(pub Arc<dyn Workspace>);

#[async_trait]
impl OutputSource for LongOutputs {
    async fn output(&self, call: &ToolCall, result: &ToolResult, _: &[ToolCall]) -> Option<String> {
        let file = saved_file(ending::bare_output(&call.name, &result.text)?)?;
        let process = self.0.spawn(Command::new(["cat", "--", file])).await.ok()?;
        let captured = capture(process, &[], TIMEOUT, MAX_BYTES).await.ok()?;
        captured.exit?.success().then_some(captured.stdout)
    }
}

/// A command can print the same words, so only a file in OpenCode's folder for outputs counts.
fn saved_file(output: &str) -> Option<&str> {
    let (file, _) = output.strip_prefix(CUT_MARK)?.split_once('\n')?;
    let (_, name) = file.rsplit_once("/opencode/tool-output/tool_")?;
    name.bytes().all(|byte| byte.is_ascii_alphanumeric()).then_some(file)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_saved_output_is_read() {
        let saved = "/home/a/.local/share/opencode/tool-output/tool_2ce17f3a";
        for (output, file) in [
            (format!("{CUT_MARK}{saved}\n\nend"), Some(saved)),
            (format!("a\n{CUT_MARK}{saved}\n\nend"), None),
            (format!("{CUT_MARK}{saved}/../../../notes\n\nend"), None),
            (format!("{CUT_MARK}notes.txt\n\nend"), None),
        ] {
            assert_eq!(saved_file(&output), file, "{output}");
        }
    }
}
