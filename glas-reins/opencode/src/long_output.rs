//! All that a command printed, where OpenCode gives its model only the end and saves the whole.

use std::sync::Arc;
use std::time::Duration;

use glas_core::async_trait;
use glas_core::outside::OutputSource;
use glas_core::tool::{ToolCall, ToolResult};
use glas_core::workspace::{Command, Workspace};
use glas_workspace::capture;

use crate::ending;

/// `guard.js` sees to it that no command's own output starts with this.
const CUT_MARK: &str = "...output truncated...\n\nFull output saved to: ";
const TIMEOUT: Duration = Duration::from_secs(3);
/// With the line that tells of a cut, it is within what the gateway keeps.
const MAX_BYTES: usize = 1_000_000;

pub(crate) struct LongOutputs(pub Arc<dyn Workspace>);

#[async_trait]
impl OutputSource for LongOutputs {
    async fn output(&self, call: &ToolCall, result: &ToolResult, _: &[ToolCall]) -> Option<String> {
        let output = ending::bare_output(&call.name, &result.text)?;
        let (file, _) = output.strip_prefix(CUT_MARK)?.split_once('\n')?;
        let process = self.0.spawn(Command::new(["cat", "--", file])).await.ok()?;
        let captured = capture(process, &[], TIMEOUT, MAX_BYTES).await.ok()?;
        captured.exit?.success().then_some(captured.stdout)
    }
}
