//! All that a command printed, where Codex gives its model only the start and the end, or gives it
//! in pieces. Codex's server tells the whole as the command ends.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use glas_core::outside::{INPUT_TO, OutputSource};
use glas_core::tool::{ToolCall, ToolResult};
use glas_core::{async_trait, text};
use serde_json::Value;
use tokio::sync::watch;

use crate::ending;

/// What starts the output in a result that lacks its middle.
const CUT_MARK: &str = "Warning: truncated output";
/// The server's news and the result come at about the same time.
const WAIT: Duration = Duration::from_secs(3);
/// Nobody asks for a command that is left in the background, so the oldest make room.
const MAX_HELD_BYTES: usize = 64 << 20;
const MAX_HELD: usize = 1024;
/// Codex holds this much of an output, and takes the rest out of the middle.
const HELD_BY_CODEX: usize = 1 << 20;
const KEPT_OF_EACH_END: usize = 500_000;

#[derive(Default)]
pub(crate) struct LongOutputs {
    /// The commands whose results have not come yet, newest first.
    ended: watch::Sender<VecDeque<EndedCommand>>,
    /// Set once Codex has been late, so that it does not slow each of its calls.
    gave_up: AtomicBool,
}

struct EndedCommand {
    call_id: String,
    /// What `write_stdin` calls it.
    process_id: String,
    output: String,
}

impl LongOutputs {
    /// Takes the output of a command that has ended.
    pub(crate) fn add(&self, call_id: &str, process_id: &str, output: &str) {
        let command = EndedCommand {
            call_id: call_id.to_owned(),
            process_id: process_id.to_owned(),
            output: within_cap(output),
        };
        self.ended.send_modify(|ended| {
            ended.push_front(command);
            let mut bytes = 0;
            let fitting = ended.iter().take(MAX_HELD).take_while(|held| {
                bytes += held.output.len();
                bytes <= MAX_HELD_BYTES
            });
            ended.truncate(fitting.count());
        });
    }
}

#[async_trait]
impl OutputSource for LongOutputs {
    async fn output(&self, call: &ToolCall, result: &ToolResult, _: &[ToolCall]) -> Option<String> {
        ending::of(&call.name, &result.text).exit_status?;
        let process_id = call.arguments.get(INPUT_TO).map(Value::to_string);
        let is_its = |ended: &EndedCommand| match &process_id {
            Some(id) => ended.process_id == *id,
            None => ended.call_id == call.id,
        };
        let is_partial = process_id.is_some()
            || ending::bare_output(&call.name, &result.text)?.starts_with(CUT_MARK);
        if is_partial && !self.gave_up.load(Ordering::Relaxed) {
            let mut ended = self.ended.subscribe();
            let arrival = ended.wait_for(|ended| ended.iter().any(is_its));
            if tokio::time::timeout(WAIT, arrival).await.is_err() {
                self.gave_up.store(true, Ordering::Relaxed);
            }
        }
        let mut found = None;
        self.ended.send_modify(|ended| {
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[tokio::test]
    async fn each_of_many_commands_has_its_own_output_once() {
        let outputs = LongOutputs::default();
        for number in 0..100 {
            let id = format!("call_{number}");
            outputs.add(&id, "7", &id);
        }
        let cut = format!("Process exited with code 0\nOutput:\n{CUT_MARK}");
        for id in ["call_0", "call_99"] {
            let call =
                ToolCall { id: id.into(), name: "run_terminal_cmd".into(), arguments: json!({}) };
            let output = outputs.output(&call, &ToolResult::new(id, &cut, false), &[]).await;
            assert_eq!(output.as_deref(), Some(id));
        }
        assert_eq!(outputs.ended.borrow().len(), 98);
    }
}
