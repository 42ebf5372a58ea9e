//! What a rein gets: the two doors, and its session's log.

use std::sync::Arc;

use glas_checkpoint::ScanMode;
use glas_core::model::{ModelReply, ModelRequest};
use glas_core::outside::OutsideContext;
use glas_core::plan::{Decision, Part};
use glas_core::rein::{ReinContext, Task};
use glas_core::tool::{ToolCall, ToolResult, ToolSpec};
use glas_core::workspace::{Location, Workspace};
use glas_core::{Code, Error, Result, async_trait, text};
use serde_json::{Value, json};

use super::model::Model;
use super::outside::Outside;
use super::toolbox::Toolbox;
use crate::door::Door;
use crate::door::judge::rule_path;

const MAX_PROJECT_FILE_BYTES: u64 = 1 << 20;

pub(super) struct Context {
    task: Task,
    toolbox: Arc<Toolbox>,
    /// Calls run one at a time, so that each is judged on the files as the one before left them.
    /// Only those that their backend calls concurrent run side by side.
    turn: tokio::sync::Mutex<()>,
    door: Arc<Door>,
    pub(super) model: Model,
    pub(super) outside: Option<Outside>,
}

impl Context {
    pub(super) fn new(
        task: Task,
        door: Arc<Door>,
        toolbox: Arc<Toolbox>,
        model: Model,
        outside: Option<Outside>,
    ) -> Self {
        Self { task, toolbox, turn: tokio::sync::Mutex::default(), door, model, outside }
    }

    /// Stops what the agent left running, and checks whatever that changed.
    pub(super) async fn finish(&self, owns_sandbox: bool) -> Result<()> {
        let Door { workspace, effects, asker, .. } = &*self.door;
        let _turn = self.turn.lock().await;
        self.outside.iter().for_each(Outside::flush_text);
        if !owns_sandbox {
            return Ok(());
        }
        workspace.stop_processes().await?;
        workspace.pull().await?;
        effects.settle_strays(ScanMode::Full, Some((asker, &**workspace))).await
    }

    fn is_concurrent(&self, call: &ToolCall) -> bool {
        self.door.judge.tool(&call.name).is_some_and(|tool| tool.backend.is_concurrent(&call.name))
    }
}

#[async_trait]
impl ReinContext for Context {
    fn task(&self) -> &Task {
        &self.task
    }

    fn tools(&self) -> &[ToolSpec] {
        &self.toolbox.specs
    }

    fn workspace(&self) -> &Arc<dyn Workspace> {
        &self.door.workspace
    }

    async fn project_file(&self, path: &str) -> Result<Option<String>> {
        project_file(&self.door, path).await
    }

    async fn complete(&self, request: ModelRequest<'_>) -> Result<ModelReply> {
        self.model.complete(request, true).await
    }

    async fn complete_aside(&self, request: ModelRequest<'_>) -> Result<ModelReply> {
        self.model.complete(request, false).await
    }

    fn pinned(&self) -> Vec<String> {
        self.door.notes.pinned()
    }

    async fn call_tools(&self, calls: &[ToolCall]) -> Result<Vec<ToolResult>> {
        let _turn = self.turn.lock().await;
        let mut results = Vec::with_capacity(calls.len());
        let calls: Vec<_> = calls.iter().map(|call| self.toolbox.real(call)).collect();
        let together = |a: &ToolCall, b: &ToolCall| self.is_concurrent(a) && self.is_concurrent(b);
        for group in calls.chunk_by(together).collect::<Vec<_>>() {
            let running: Vec<_> = group.iter().map(|call| self.door.call(call)).collect();
            results.extend(futures_util::future::try_join_all(running).await?);
        }
        Ok(results)
    }

    async fn session_log(&self) -> Result<Vec<Value>> {
        if self.door.recorder.is_subagent() {
            return Ok(Vec::new());
        }
        let id = self.door.recorder.session_id.clone();
        self.door.asker.store.read(move |store| store.session_log(&id)).await
    }

    async fn append(&self, entries: Vec<Value>) -> Result<()> {
        // A subagent is never continued.
        if self.door.recorder.is_subagent() {
            return Ok(());
        }
        self.door.recorder.post(|writer| {
            entries.into_iter().try_for_each(|mut entry| {
                writer.recorder.masker.json(&mut entry);
                writer.store.append_to_log(&writer.recorder.session_id, &entry)
            })
        })
    }

    fn notice(&self, text: &str) {
        self.door.recorder.notice(text);
    }

    fn outside(&self) -> Result<&dyn OutsideContext> {
        let outside = self.outside.as_ref();
        Ok(outside
            .ok_or_else(|| Error::new(Code::INTERNAL, "a mediated rein has no outside agent"))?)
    }
}

pub(super) async fn project_file(door: &Door, path: &str) -> Result<Option<String>> {
    let Door { workspace, judge, recorder, .. } = door;
    let Location::Inside(path) = workspace.resolve(&workspace.info().root.join(path)).await? else {
        return Ok(None);
    };
    // Only a rule withholds it: a profile with no file tools still gets the repo's instructions.
    let label = rule_path(&path);
    let call = ToolCall {
        id: String::new(),
        name: "read_file".into(),
        arguments: json!({ "path": label }),
    };
    let verdict = judge.rule(&call, &[Part::read(label)], true);
    if verdict
        .parts
        .iter()
        .any(|part| part.ruling.decision != Decision::Allow && !part.matched.is_empty())
    {
        return Ok(None);
    }
    let content = workspace.read(&path, MAX_PROJECT_FILE_BYTES).await?;
    Ok(content.map(|bytes| {
        recorder.masker.text(text::without_bom(&String::from_utf8_lossy(&bytes))).into_owned()
    }))
}
