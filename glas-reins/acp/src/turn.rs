//! Handles the agent's updates and permission requests during a turn. Only an observed agent's calls
//! are passed on to the gateway, since the relay has seen all that a gated one does but for how
//! its commands ended.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use glas_core::id::new_id;
use glas_core::jsonrpc::{RpcNotification, RpcRequest};
use glas_core::outside::CallEnding;
use glas_core::plan::{Effect, Part, Plan};
use glas_core::rein::ReinContext;
use glas_core::text::HeadTail;
use glas_core::tool::{ToolCall, ToolResult};
use glas_core::{Result, async_trait};
use glas_workspace::agent::{RpcHandler, failure, text_at};
use serde_json::{Map, Value, json};

use crate::{NAME, outcome, reported};

const MAX_MESSAGE_BYTES: usize = 1 << 20;
/// Of each open call.
const MAX_TERMINAL_BYTES: usize = 256 << 10;
const MAX_OPEN_CALLS: usize = 1000;
const PERMISSION_REQUEST: &str = "session/request_permission";

/// Outside a turn, updates are replayed history, and no permission is given.
pub(crate) struct BetweenTurns;

#[async_trait]
impl RpcHandler for BetweenTurns {
    async fn request(&mut self, request: &RpcRequest) -> Result<Option<Value>> {
        Ok((request.method == PERMISSION_REQUEST).then(|| permission(None)))
    }
}

pub(crate) struct TurnHandler<'a> {
    context: &'a dyn ReinContext,
    observed: bool,
    message: HeadTail,
    /// The id of that message; `None` once a call has ended it.
    message_id: Option<String>,
    /// The calls that have not ended, by the agent's ids, which need not be unique in a session.
    open: BTreeMap<String, ReportedCall>,
    closed: HashSet<String>,
}

struct ReportedCall {
    id: String,
    /// All its updates merged, since each names only what has changed.
    fields: Map<String, Value>,
    /// The call as it was when the agent asked about it.
    asked: Option<ToolCall>,
    /// What it has printed, for an agent that sends that in pieces.
    terminal: HeadTail,
    ending: CallEnding,
}

#[async_trait]
impl RpcHandler for TurnHandler<'_> {
    async fn notification(&mut self, notification: RpcNotification) -> Result<()> {
        match notification.params.get("update") {
            Some(update) if notification.method == "session/update" => self.update(update).await,
            _ => Ok(()),
        }
    }

    async fn request(&mut self, request: &RpcRequest) -> Result<Option<Value>> {
        if request.method != PERMISSION_REQUEST {
            return Ok(None);
        }
        Ok(Some(permission(self.choose(&request.params).await?)))
    }
}

impl<'a> TurnHandler<'a> {
    pub(crate) fn new(context: &'a dyn ReinContext, observed: bool) -> Self {
        let (open, closed) = (BTreeMap::new(), HashSet::new());
        Self { context, observed, message: HeadTail::new(0), message_id: None, open, closed }
    }

    async fn update(&mut self, update: &Value) -> Result<()> {
        let id = text_at(update, "/toolCallId");
        match text_at(update, "/sessionUpdate") {
            "agent_message_chunk" => return self.add_text(update),
            "tool_call" => self.message_id = None,
            "tool_call_update" if !self.closed.contains(id) => {}
            _ => return Ok(()),
        }
        let ended = matches!(text_at(update, "/status"), "completed" | "failed");
        if !self.observed {
            return self.follow_gated(id, update, ended);
        }
        self.merge(update)?;
        if let Some(call) = ended.then(|| self.open.remove(id)).flatten() {
            self.closed.insert(id.to_owned());
            self.report(call).await?;
        }
        Ok(())
    }

    /// This has an effect only where the agent gives a call the model's id.
    fn follow_gated(&self, id: &str, update: &Value, ended: bool) -> Result<()> {
        let outside = self.context.outside()?;
        let failed = text_at(update, "/status") == "failed";
        if let Some(fields) = update.as_object().filter(|_| ended) {
            outside.report_result(ToolResult::new(
                id,
                outcome::text(fields, String::new()),
                failed,
            ));
        }
        if failed {
            outside.report_ending(
                id,
                outcome::ending(update).filter(|it| it.failed).unwrap_or(CallEnding::FAILED),
            );
        } else if ended {
            outside.report_ending(id, outcome::ending(update).unwrap_or_default());
        } else {
            outside.expect_ending(id);
        }
        Ok(())
    }

    /// The id of the option that answers a permission request. "Always" is never granted, as the
    /// agent would stop asking.
    async fn choose<'v>(&mut self, request: &'v Value) -> Result<Option<&'v Value>> {
        let option = |kind| {
            let mut options = request.get("options")?.as_array()?.iter();
            options.find(|option| text_at(option, "/kind") == kind)?.get("optionId")
        };
        let rejection = option("reject_once").or_else(|| option("reject_always"));
        if self.observed {
            let outside = self.context.outside()?;
            let open = self.merge(request.get("toolCall").unwrap_or(&Value::Null))?;
            let call = open.asked.insert(reported::call(&open.id, &open.fields));
            if outside.permit(call).await?.is_some() {
                return Ok(rejection);
            }
        }
        if option("allow_once").is_none() {
            self.context.notice(&format!("{NAME} offers no way to allow a call just once"));
        }
        Ok(option("allow_once").or(rejection))
    }

    /// Reports the calls that began unasked and never ended, and gives the last message.
    pub(crate) async fn close(mut self) -> Result<String> {
        for call in std::mem::take(&mut self.open).into_values() {
            if call.asked.is_none() && call.has_status("in_progress") {
                self.report(call).await?;
            }
        }
        Ok(self.message.into_text())
    }

    fn add_text(&mut self, chunk: &Value) -> Result<()> {
        let (id, more) = (text_at(chunk, "/messageId"), text_at(chunk, "/content/text"));
        if self.message_id.as_deref() != Some(id) {
            self.message_id = Some(id.to_owned());
            self.message = HeadTail::new(MAX_MESSAGE_BYTES);
        }
        self.message.push(more.as_bytes());
        if self.observed {
            self.context.outside()?.say(more);
        }
        Ok(())
    }

    fn merge(&mut self, update: &Value) -> Result<&mut ReportedCall> {
        if self.open.len() > MAX_OPEN_CALLS {
            return Err(failure(
                NAME,
                format_args!("has over {MAX_OPEN_CALLS} calls open at once"),
            ));
        }
        let id = text_at(update, "/toolCallId");
        self.closed.remove(id);
        let unseen = ReportedCall {
            id: new_id("call")?,
            fields: Map::new(),
            asked: None,
            terminal: HeadTail::new(MAX_TERMINAL_BYTES),
            ending: CallEnding::default(),
        };
        let call = self.open.entry(id.to_owned()).or_insert(unseen);
        let changed =
            update.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        call.fields.extend(changed.map(|(name, value)| (name.clone(), value.clone())));
        call.terminal.push(text_at(update, "/_meta/terminal_output/data").as_bytes());
        call.ending = outcome::ending(update).unwrap_or(call.ending);
        Ok(call)
    }

    async fn report(&self, open: ReportedCall) -> Result<()> {
        let outside = self.context.outside()?;
        let mut call = reported::call(&open.id, &open.fields);
        let is_error = !open.has_status("completed");
        let mut result = ToolResult {
            call_id: open.id.clone(),
            text: outcome::text(&open.fields, open.terminal.into_text()),
            is_error,
            images: Vec::new(),
        };
        outside.report_ending(&open.id, open.ending);
        outside.observe(&call, &result).await?;
        let root = &self.context.workspace().start_folder();
        if open.asked.is_some_and(|asked| exceeds(&call, &asked, root)) {
            call.id = new_id("call")?;
            result.call_id.clone_from(&call.id);
            outside.observe(&call, &result).await?;
        }
        Ok(())
    }
}

impl ReportedCall {
    fn has_status(&self, status: &str) -> bool {
        self.fields.get("status").is_some_and(|now| now == status)
    }
}

/// The result of a permission request: the option that was chosen, or that there is none.
fn permission(chosen: Option<&Value>) -> Value {
    match chosen {
        Some(option) => json!({ "outcome": { "outcome": "selected", "optionId": option } }),
        None => json!({ "outcome": { "outcome": "cancelled" } }),
    }
}

/// Whether a call turned out to run another command, or to write another file, than it asked for.
fn exceeds(done: &ToolCall, asked: &ToolCall, root: &Path) -> bool {
    let written = |parts: &[Part]| -> HashSet<_> {
        let writes = parts.iter().filter(|part| part.effect == Effect::Write);
        writes.filter_map(|part| Some(root.join(part.path.as_ref()?))).collect()
    };
    match reported::map(done).zip(reported::map(asked)).map(|(done, asked)| (done.plan, asked.plan))
    {
        Some((Plan::Parts { parts: done, .. }, Plan::Parts { parts: asked, .. })) => {
            !written(&done).is_subset(&written(&asked))
        }
        Some((done, asked)) => done != asked,
        None => false,
    }
}
