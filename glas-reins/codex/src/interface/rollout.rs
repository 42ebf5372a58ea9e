//! Following a turn in the files where Codex records its conversations.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use futures_util::StreamExt as _;
use futures_util::stream::FuturesUnordered;
use glas_core::Result;
use glas_core::launch::TurnEnd;
use glas_core::rein::ReinContext;
use glas_core::workspace::Command;
use glas_workspace::agent::{JsonLines, text_at};
use serde_json::Value;

use super::request::is_id;
use crate::long_output::LongOutputs;

/// Prints the record of the thread `$2` in the folder `$1`, from the first line of the turn `$3` on.
const FROM_TURN: &str = r#"while :; do
  for file in "$1"/*/*/*/rollout-*"$2"*.jsonl; do
    line=$(grep -n -m 1 -F -e "$3" "$file" 2>/dev/null | cut -d : -f 1)
    [ -z "$line" ] || exec tail -n "+$line" -f "$file"
  done
  sleep 0.1
done"#;
/// Commands can write these files, and each that is followed takes a process.
const MAX_THREADS: usize = 64;

/// Reports what the records of `thread` and its subagents say of calls, until `turn` has ended.
pub(super) async fn follow(
    context: &dyn ReinContext,
    sessions: &Path,
    thread: &str,
    turn: &str,
) -> Result<TurnEnd> {
    let (outside, outputs) = (context.outside()?, Arc::new(LongOutputs::default()));
    outside.take_outputs_from(outputs.clone());
    let open = |thread: &str| {
        let command =
            Command::new(["sh", "-c", FROM_TURN, "sh", &sessions.to_string_lossy(), thread, turn]);
        JsonLines::start(&**context.workspace(), "Reading Codex's record", command)
    };
    let next = |mut record: JsonLines| async { (record.next().await, record) };
    let own = open(thread).await?;
    let mut records = FuturesUnordered::from_iter([next(own)]);
    let mut threads = HashSet::from([thread.to_owned()]);
    while let Some((line, record)) = records.next().await {
        // A command may have killed the reader. The gateway still ends the turn at its last reply.
        let Ok(Some(line)) = line else { continue };
        records.push(next(record));
        let Some(event) = line.get("payload") else { continue };
        if let Some(end) = ending(event).filter(|_| text_at(event, "/turn_id") == turn) {
            return Ok(end);
        }
        let field = |name: &str| text_at(event, name);
        match (field("/type"), field("/item/type"), field("/item/tool")) {
            ("item_completed", "CommandExecution", _) => outputs.add(
                field("/item/id"),
                field("/item/process_id"),
                field("/item/aggregated_output"),
            ),
            ("item_completed", "CollabAgentToolCall", "spawn_agent" | "send_input") => {
                let subagent = field("/item/receiver_thread_ids/0");
                outside.report_subagent(subagent, field("/item/id"));
                if is_id(subagent) && threads.len() < MAX_THREADS && threads.insert(subagent.into())
                {
                    let record = open(subagent).await?;
                    records.push(next(record));
                }
            }
            _ => {}
        }
    }
    std::future::pending().await
}

fn ending(event: &Value) -> Option<TurnEnd> {
    match (text_at(event, "/type"), text_at(event, "/error/message")) {
        ("turn_aborted", _) => Some(TurnEnd::Interrupted),
        ("task_complete", "") => Some(TurnEnd::Done),
        ("task_complete", error) => Some(TurnEnd::Failed(error.to_owned())),
        _ => None,
    }
}
