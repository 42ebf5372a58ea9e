//! What a rein gets: its model, its tools, and its session's log.

use std::sync::Arc;

use futures_util::FutureExt as _;
use glas_core::model::{Message, ModelReply, ModelRequest};
use glas_core::outside::OutsideContext;
use glas_core::rein::{ReinContext, Task};
use glas_core::tool::{ToolCall, ToolResult, ToolSpec};
use glas_core::workspace::Workspace;
use glas_core::{Code, Error, Result, async_trait};
use glas_enforce::ToolPipeline;
use glas_store::Store;
use serde_json::Value;

use super::attachments;
use super::model::Model;
use super::outside::OutsideAgent;
use super::toolbox::Toolbox;
use crate::run::scope::RunScope;

pub(super) struct AgentContext {
    scope: Arc<RunScope>,
    store: Store,
    task: Task,
    pipeline: Arc<ToolPipeline>,
    toolbox: Arc<Toolbox>,
    model: Arc<Model>,
    outside: Option<Arc<OutsideAgent>>,
    /// Calls run one at a time, so that each is judged on the files as the one before left them.
    /// Only those that their backend calls concurrent run side by side.
    turn: tokio::sync::Mutex<()>,
}

impl AgentContext {
    pub(super) fn new(
        scope: &Arc<RunScope>,
        task: Task,
        pipeline: Arc<ToolPipeline>,
        toolbox: Arc<Toolbox>,
        model: Arc<Model>,
        outside: Option<Arc<OutsideAgent>>,
    ) -> Self {
        let (scope, turn) = (scope.clone(), tokio::sync::Mutex::default());
        Self {
            store: scope.run().storage().store().clone(),
            scope,
            task,
            pipeline,
            toolbox,
            model,
            outside,
            turn,
        }
    }

    /// Shows the agent's last words, and deals with what it left running.
    pub(super) async fn finish(&self) -> Result<()> {
        let _turn = self.turn.lock().await;
        self.outside.iter().for_each(|outside| outside.flush_text());
        self.scope.finish_processes(&self.pipeline).await
    }
}

#[async_trait]
impl ReinContext for AgentContext {
    fn task(&self) -> &Task {
        &self.task
    }

    fn tools(&self) -> &[ToolSpec] {
        self.toolbox.specs()
    }

    fn workspace(&self) -> &Arc<dyn Workspace> {
        &self.scope.workspace().sandbox
    }

    async fn project_file(&self, path: &str) -> Result<Option<String>> {
        self.scope.project_file(path).await
    }

    async fn complete(&self, request: ModelRequest<'_>) -> Result<ModelReply> {
        self.model.complete(request, true).await
    }

    async fn complete_aside(&self, request: ModelRequest<'_>) -> Result<ModelReply> {
        crate::run::setup::forget_given(&self.scope).await;
        self.model.complete(request, false).await
    }

    async fn take_messages(&self) -> Result<Vec<Message>> {
        attachments::take_messages(&self.scope).await
    }

    fn pinned(&self) -> Vec<String> {
        self.pipeline.notes().pinned()
    }

    async fn call_tools(&self, calls: &[ToolCall]) -> Result<Vec<ToolResult>> {
        let _turn = self.turn.lock().await;
        let mut results = Vec::with_capacity(calls.len());
        let calls: Vec<_> = calls.iter().map(|call| self.toolbox.resolve(call)).collect();
        let together = |a: &ToolCall, b: &ToolCall| {
            [a, b].iter().all(|call| self.pipeline.is_concurrent(&call.name))
        };
        for group in calls.chunk_by(together).collect::<Vec<_>>() {
            let branches = self.scope.run().turn.branch(group.len());
            let running: Vec<_> = (group.iter())
                .map(|call| self.pipeline.call(call).inspect(|_| branches.end_one()))
                .collect();
            results.extend(futures_util::future::try_join_all(running).await?);
        }
        Ok(results)
    }

    async fn session_log(&self) -> Result<Vec<Value>> {
        if self.scope.recorder().is_subagent() {
            return Ok(Vec::new());
        }
        let id = self.scope.recorder().session_id().to_owned();
        self.store.read(move |store| store.session_log(&id)).await
    }

    async fn append(&self, entries: Vec<Value>) -> Result<()> {
        // A subagent is never continued.
        if self.scope.recorder().is_subagent() {
            return Ok(());
        }
        self.scope.recorder().post(|writer| {
            entries.into_iter().try_for_each(|mut entry| {
                writer.recorder().masker().json(&mut entry);
                writer.store().append_to_log(writer.recorder().session_id(), &entry)
            })
        })
    }

    fn notice(&self, text: &str) {
        self.scope.recorder().notice(text);
    }

    fn outside(&self) -> Result<&dyn OutsideContext> {
        let outside = self.outside.as_deref();
        Ok(outside
            .ok_or_else(|| Error::new(Code::INTERNAL, "a mediated rein has no outside agent"))?)
    }
}
