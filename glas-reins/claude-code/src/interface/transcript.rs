//! Following a turn in the files where Claude Code keeps its conversation, one JSON object a line.
//!
//! Its commands can write those files. What is read here can end a turn early or misstate an exit
//! status, and decides no call.

use std::collections::HashSet;
use std::path::Path;

use futures_util::StreamExt as _;
use futures_util::stream::FuturesUnordered;
use glas_core::Result;
use glas_core::launch::TurnEnd;
use glas_core::rein::ReinContext;
use glas_core::workspace::Command;
use glas_workspace::agent::{JsonLines, text_at};
use serde_json::Value;
use tokio::sync::mpsc;

use crate::{NAME, ending};

/// Prints the conversation `$1` from the first line of the turn `$2` on, as it grows.
const TURN: &str = r#"cd "$0" || exit
while :; do
  for file in projects/*/"$1".jsonl; do
    found=$(grep -Fnos -m 1 "\"promptId\":\"$2\"" "$file") && exec tail -n "+${found%%:*}" -f "$file"
  done
  sleep 0.05
done"#;
/// Prints what started the subagent `$2`, and then its conversation as it grows.
const SUBAGENT: &str = r#"cd "$0" || exit
while :; do
  for file in projects/*/"$1"/subagents/agent-"$2".meta.json; do
    [ -s "$file" ] && cat "$file" && echo || continue
    file=${file%.meta.json}.jsonl
    until [ -e "$file" ]; do sleep 0.05; done
    exec tail -n +1 -f "$file"
  done
  sleep 0.05
done"#;

pub(super) struct Transcript<'a> {
    pub context: &'a dyn ReinContext,
    pub state_folder: &'a Path,
    pub conversation: &'a str,
}

impl Transcript<'_> {
    /// Reports on the calls of `turn` and of its `subagents` until it ends. `None` if the transcript
    /// breaks off before that.
    pub(super) async fn follow(
        &self,
        turn: &str,
        mut subagents: mpsc::UnboundedReceiver<String>,
    ) -> Result<Option<TurnEnd>> {
        let mut lines = self.start(TURN, turn).await?;
        let (mut known, mut followed) = (HashSet::new(), FuturesUnordered::new());
        loop {
            tokio::select! {
                line = lines.next() => {
                    let Ok(Some(line)) = line else { return Ok(None) };
                    ending::follow(self.context.outside()?, &line);
                    if let Some(end) = turn_end(&line) {
                        return Ok(Some(end));
                    }
                }
                Some(id) = subagents.recv() => {
                    if known.insert(id.clone()) {
                        followed.push(self.follow_subagent(id));
                    }
                }
                Some(ended) = followed.next() => ended?,
            }
        }
    }

    async fn follow_subagent(&self, id: String) -> Result<()> {
        let outside = self.context.outside()?;
        let mut lines = self.start(SUBAGENT, &id).await?;
        if let Ok(Some(started)) = lines.next().await {
            outside.report_subagent(&id, text_at(&started, "/toolUseId"));
        }
        while let Ok(Some(line)) = lines.next().await
            && text_at(&line, "/message/stop_reason") != "end_turn"
        {
            ending::follow(outside, &line);
        }
        Ok(())
    }

    async fn start(&self, script: &str, id: &str) -> Result<JsonLines> {
        let state = self.state_folder.to_string_lossy();
        let command = Command::new(["/bin/sh", "-c", script, &state, self.conversation, id]);
        JsonLines::start(self.context.workspace().as_ref(), NAME, command).await
    }
}

pub(super) fn turn_end(line: &Value) -> Option<TurnEnd> {
    let text = text_at(line, "/message/content/0/text");
    let is_set = |field| line.get(field).is_some_and(|value| *value == true);
    match text_at(line, "/type") {
        "system" if text_at(line, "/subtype") == "turn_duration" => Some(TurnEnd::Done),
        "assistant" if is_set("isApiErrorMessage") => Some(TurnEnd::Failed(text.to_owned())),
        // A slash command's text, which can say anything, is marked as `isMeta`.
        "user" if text.starts_with("[Request interrupted by user") && !is_set("isMeta") => {
            Some(TurnEnd::Interrupted)
        }
        _ => None,
    }
}
