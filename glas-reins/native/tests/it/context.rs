//! A `ReinContext` that replays replies, and rejects the requests that a provider would.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::{Arc, Mutex};

use glas_core::model::{AssistantMessage, Message, ModelReply, ModelRequest, StopReason};
use glas_core::registry::{Instance, Kind, Registry};
use glas_core::rein::{ReinContext, Task};
use glas_core::tool::{ToolCall, ToolResult, ToolSpec};
use glas_core::workspace::{
    Command, Connection, Depth, Entry, Listener, Location, Process, Workspace, WorkspaceInfo,
};
use glas_core::{Code, Error, Result, async_trait};
use serde_json::{Value, json};

pub(crate) struct Script {
    pub(crate) task: Task,
    pub(crate) tools: Vec<ToolSpec>,
    pub(crate) log: Vec<Value>,
    pub(crate) dies_in_calls: bool,
    pub(crate) replies: VecDeque<ModelReply>,
    /// The answer to every request for a summary.
    pub(crate) summary: Result<ModelReply>,
    /// The answer to every call.
    pub(crate) result: ToolResult,
    pub(crate) pinned: Vec<String>,
    /// The most tokens, of four bytes, that the server takes.
    pub(crate) window: usize,
}

#[derive(Default)]
pub(crate) struct Seen {
    pub(crate) system: String,
    /// The last request's.
    pub(crate) messages: Vec<Message>,
    pub(crate) requests: usize,
    pub(crate) overflows: usize,
    /// The text of each request for a summary.
    pub(crate) asides: Vec<String>,
    pub(crate) calls: Vec<ToolCall>,
    pub(crate) notices: Vec<String>,
    pub(crate) log: Vec<Value>,
}

pub(crate) fn script(replies: impl IntoIterator<Item = ModelReply>) -> Script {
    let parameters =
        json!({ "properties": { "path": { "type": "string" }, "limit": { "type": "integer" } } });
    let mut task = Task::default();
    (task.title, task.description) = ("Fix it".into(), "Fix it".into());
    Script {
        task,
        tools: vec![ToolSpec { name: "read_file".into(), description: String::new(), parameters }],
        log: Vec::new(),
        dies_in_calls: false,
        summary: Ok(says("The story so far.")),
        result: ToolResult::new("", "ok", false),
        pinned: Vec::new(),
        window: usize::MAX,
        replies: replies.into_iter().collect(),
    }
}

pub(crate) fn says(text: &str) -> ModelReply {
    let message = AssistantMessage { text: text.into(), ..AssistantMessage::default() };
    ModelReply { message, stop: StopReason::Finished, usage: None, reported_model: None }
}

pub(crate) fn calls(ids: &[&str]) -> ModelReply {
    let call =
        |id: &&str| ToolCall { id: (*id).into(), name: "read_file".into(), arguments: json!({}) };
    let mut reply = says("");
    reply.message.calls = ids.iter().map(call).collect();
    reply
}

pub(crate) fn user(text: &str) -> Message {
    Message::User { text: text.into(), images: Vec::new() }
}

impl Script {
    pub(crate) async fn run(self) -> (Result<String>, Seen) {
        let built = Registry::linked().unwrap().get(Kind::Rein, "native").unwrap().build(None);
        let Ok(Instance::Rein(rein)) = built else { panic!("not a rein") };
        let info = WorkspaceInfo {
            id: "box".into(),
            root: "/project".into(),
            notes: vec!["No network.".into()],
        };
        let context = Arc::new(Context {
            workspace: Arc::new(Sealed(info)),
            seen: Mutex::new(Seen { log: self.log.clone(), ..Seen::default() }),
            script: self,
        });
        let result = rein.run(context.clone()).await;
        (result, std::mem::take(&mut context.seen.lock().unwrap()))
    }
}

struct Context {
    script: Script,
    workspace: Arc<dyn Workspace>,
    seen: Mutex<Seen>,
}

impl Context {
    fn admit(&self, request: ModelRequest<'_>) -> Result<()> {
        assert_acceptable(request.messages);
        let body = json!([request.system, request.messages, request.tools]).to_string();
        if body.len() / 4 <= self.script.window {
            return Ok(());
        }
        self.seen.lock().unwrap().overflows += 1;
        Err(Error::new(Code::CONTEXT_OVERFLOW, "too long"))
    }
}

#[async_trait]
impl ReinContext for Context {
    fn task(&self) -> &Task {
        &self.script.task
    }

    fn tools(&self) -> &[ToolSpec] {
        &self.script.tools
    }

    fn workspace(&self) -> &Arc<dyn Workspace> {
        &self.workspace
    }

    async fn project_file(&self, _: &str) -> Result<Option<String>> {
        Ok(None)
    }

    async fn complete(&self, request: ModelRequest<'_>) -> Result<ModelReply> {
        self.admit(request)?;
        let mut seen = self.seen.lock().unwrap();
        seen.system = request.system.into();
        seen.messages = request.messages.to_vec();
        seen.requests += 1;
        Ok(self.script.replies[seen.requests - 1].clone())
    }

    async fn complete_aside(&self, request: ModelRequest<'_>) -> Result<ModelReply> {
        self.admit(request)?;
        let [Message::User { text, .. }] = request.messages else { panic!("not one message") };
        self.seen.lock().unwrap().asides.push(text.clone());
        self.script.summary.clone()
    }

    fn pinned(&self) -> Vec<String> {
        self.script.pinned.clone()
    }

    async fn call_tools(&self, calls: &[ToolCall]) -> Result<Vec<ToolResult>> {
        if self.script.dies_in_calls {
            return Err(Error::new(Code::INTERRUPTED, "died"));
        }
        self.seen.lock().unwrap().calls.extend_from_slice(calls);
        let answer =
            |call: &ToolCall| ToolResult { call_id: call.id.clone(), ..self.script.result.clone() };
        Ok(calls.iter().map(answer).collect())
    }

    async fn session_log(&self) -> Result<Vec<Value>> {
        Ok(self.seen.lock().unwrap().log.clone())
    }

    async fn append(&self, entries: Vec<Value>) -> Result<()> {
        self.seen.lock().unwrap().log.extend(entries);
        Ok(())
    }

    fn notice(&self, text: &str) {
        self.seen.lock().unwrap().notices.push(text.into());
    }
}

fn assert_acceptable(messages: &[Message]) {
    let mut open = VecDeque::new();
    for message in messages {
        if let Message::Tool(result) = message {
            assert_eq!(open.pop_front(), Some(&result.call_id));
            continue;
        }
        assert!(open.is_empty(), "a call has no result");
        if let Message::Assistant(reply) = message {
            assert!(
                !reply.text.trim().is_empty() || (reply.text.is_empty() && !reply.calls.is_empty())
            );
            assert!(reply.calls.iter().all(|call| call.arguments.is_object()));
            open.extend(reply.calls.iter().map(|call| &call.id));
        }
    }
    assert!(open.is_empty() && !matches!(messages.last(), Some(Message::Assistant(_))));
}

/// Fails a test in which the rein reaches the sandbox other than through its context.
struct Sealed(WorkspaceInfo);

#[async_trait]
impl Workspace for Sealed {
    fn info(&self) -> &WorkspaceInfo {
        &self.0
    }
    async fn resolve(&self, _: &Path) -> Result<Location> {
        unreachable!()
    }
    async fn read(&self, _: &Path, _: u64) -> Result<Option<Vec<u8>>> {
        unreachable!()
    }
    async fn write(&self, _: &Path, _: &[u8]) -> Result<()> {
        unreachable!()
    }
    async fn list(&self, _: &Path, _: Depth) -> Result<Vec<Entry>> {
        unreachable!()
    }
    async fn spawn(&self, _: Command) -> Result<Process> {
        unreachable!()
    }
    async fn stop_processes(&self) -> Result<()> {
        unreachable!()
    }
    async fn listen(&self) -> Result<Box<dyn Listener>> {
        unreachable!()
    }
    async fn connect(&self, _: u16) -> Result<Box<dyn Connection>> {
        unreachable!()
    }
    async fn destroy(&self) -> Result<()> {
        unreachable!()
    }
}
