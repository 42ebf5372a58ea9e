//! All that a command printed, where Codex gives its model only the start and the end, or gives it
//! in pieces. Codex's server tells the whole as the command ends.

use std::collections::VecDeque;
use std::time::Duration;

use glas_core::outside::OutputSource;
use glas_core::tool::{ToolCall, ToolResult};
use glas_core::{async_trait, text};
use glas_workspace::agent::text_at;
use serde_json::Value;
use tokio::sync::watch;

use crate::ending;

/// What starts the output in a result that lacks its middle.
const CUT_MARK: &str = "Warning: truncated output";
/// The server's news and the result come at about the same time.
const WAIT: Duration = Duration::from_secs(3);
/// Nobody asks for a command that is left in the background, so the oldest make room.
const MAX_HELD: usize = 32;
/// Codex holds this much of an output, and takes the rest out of the middle.
const HELD_BY_CODEX: usize = 1 << 20;
const KEPT_OF_EACH_END: usize = 500_000;

/// The commands that have ended, and whose results have not come yet.
#[derive(Default)]
pub(crate) struct LongOutputs(watch::Sender<VecDeque<EndedCommand>>);

struct EndedCommand {
    call_id: String,
    /// What `write_stdin` calls it.
    process_id: String,
    output: String,
}

impl LongOutputs {
    /// Takes a completed `commandExecution` item.
    pub(crate) fn add(&self, item: &Value) {
        let command = EndedCommand {
            call_id: text_at(item, "/id").to_owned(),
            process_id: text_at(item, "/processId").to_owned(),
            output: within_cap(text_at(item, "/aggregatedOutput")),
        };
        self.0.send_modify(|ended| {
            ended.truncate(MAX_HELD - 1);
            ended.push_front(command);
        });
    }
}

#[async_trait]
impl OutputSource for LongOutputs {
    async fn output(&self, call: &ToolCall, result: &ToolResult, _: &[ToolCall]) -> Option<String> {
        ending::of(&call.name, &result.text).exit_status?;
        let process_id = call.arguments.get("input_to").map(Value::to_string);
        let is_its = |ended: &EndedCommand| match &process_id {
            Some(id) => ended.process_id == *id,
            None => ended.call_id == call.id,
        };
        let is_partial = process_id.is_some()
            || ending::bare_output(&call.name, &result.text)?.starts_with(CUT_MARK);
        if is_partial {
            let mut ended = self.0.subscribe();
            let arrival = ended.wait_for(|ended| ended.iter().any(is_its));
            tokio::time::timeout(WAIT, arrival).await.ok()?.ok()?;
        }
        let mut found = None;
        self.0.send_modify(|ended| {
            found = ended.iter().position(is_its).and_then(|index| ended.remove(index));
        });
        found.filter(|_| is_partial).map(|ended| ended.output)
    }
}

/// The gateway's own cut would count only what it takes out, and hide that Codex took out more.
fn within_cap(output: &str) -> String {
    if output.len() <= HELD_BY_CODEX {
        return output.to_owned();
    }
    let (head, tail) = (text::head(output, KEPT_OF_EACH_END), text::tail(output, KEPT_OF_EACH_END));
    format!("{head}\n[… the middle is left out …]\n{tail}")
}
