//! A governor that withholds each call with `forbidden` in its name, and notes what it is told.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use glas_core::model::{ModelReply, TokenUsage};
use glas_core::plan::Effect;
use glas_core::tool::{ToolResult, ToolSpec};
use glas_core::{Code, Error, Result, async_trait};
use glas_model::Billing;
use glas_model::relay::{Amendment, Fault, Governor, RelayedRequest, Release, Turn};
use tokio::sync::Notify;

pub(super) const SECRET: &str = "hunter\"2/secret";

#[derive(Default)]
pub(super) struct FakeGovernor {
    pub(super) log: Mutex<GovernorLog>,
    pub(super) allowance: Option<u64>,
    pub(super) added: Vec<ToolSpec>,
    pub(super) hosted: Option<(&'static str, Effect)>,
    /// What each request waits for, as it would for room in the budget.
    pub(super) room: Option<Notify>,
    /// What each decision waits for.
    pub(super) approval: Option<Notify>,
    /// What the agent is shown of each withheld call.
    pub(super) remark: Option<String>,
    /// The method that ends the run.
    pub(super) stops_in: &'static str,
}

#[derive(Default)]
pub(super) struct GovernorLog {
    pub(super) reported: Vec<Vec<ToolResult>>,
    pub(super) begun: Vec<RelayedRequest>,
    pub(super) text: String,
    pub(super) proposed: Vec<ModelReply>,
    pub(super) billed: Vec<Billing>,
    pub(super) decided: usize,
    pub(super) failed: Vec<(Error, Fault, Option<TokenUsage>)>,
    pub(super) awaited: HashSet<String>,
    pub(super) amendments: HashMap<String, Arc<Amendment>>,
}

impl FakeGovernor {
    fn fail_if_told(&self, method: &str) -> Result<()> {
        if self.stops_in == method { Err(Error::new(Code::LIMIT_EXCEEDED, method)) } else { Ok(()) }
    }
}

#[async_trait]
impl Governor for FakeGovernor {
    fn awaits(&self, call_id: &str) -> bool {
        self.log.lock().unwrap().awaited.contains(call_id)
    }

    async fn report(&self, results: Vec<ToolResult>, _offers_tools: bool) -> Result<()> {
        let mut log = self.log.lock().unwrap();
        for result in &results {
            log.awaited.remove(&result.call_id);
        }
        log.reported.push(results);
        Ok(())
    }

    async fn begin(&self, request: RelayedRequest) -> Result<Box<dyn Turn + '_>> {
        self.fail_if_told("begin")?;
        if let Some(room) = &self.room {
            room.notified().await;
        }
        self.log.lock().unwrap().begun.push(request);
        Ok(Box::new(self))
    }

    fn refused(&self, _: &str) -> Result<()> {
        self.fail_if_told("refused")
    }

    fn amendment(&self, call_id: &str) -> Option<Arc<Amendment>> {
        self.log.lock().unwrap().amendments.get(call_id).cloned()
    }

    fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        text.replace(SECRET, "[\"masked\"]").into()
    }

    fn allows_hosted(&self, name: &str, effect: Effect) -> bool {
        self.hosted == Some((name, effect))
    }

    fn added_tools(&self) -> &[ToolSpec] {
        &self.added
    }
}

#[async_trait]
impl Turn for &FakeGovernor {
    fn allowance(&self) -> u64 {
        self.allowance.unwrap_or(u64::MAX)
    }

    fn text(&self, more: &str) {
        self.log.lock().unwrap().text.push_str(more);
    }

    fn billed(&self, billing: Billing) {
        self.log.lock().unwrap().billed.push(billing);
    }

    async fn decide(
        self: Box<Self>,
        reply: ModelReply,
        originals: Vec<String>,
    ) -> Result<Vec<Release>> {
        self.fail_if_told("decide")?;
        self.log.lock().unwrap().proposed.push(reply.clone());
        if let Some(approval) = &self.approval {
            approval.notified().await;
        }
        let mut log = self.log.lock().unwrap();
        log.decided += 1;
        let mut releases = Vec::new();
        for (number, (call, original)) in reply.message.calls.iter().zip(originals).enumerate() {
            let (id, withheld) = (format!("id{number}"), call.name.contains("forbidden"));
            if withheld {
                let amendment =
                    Amendment { original: Some(original), text: "Denied.".into(), is_error: true };
                log.amendments.insert(id.clone(), amendment.into());
            } else {
                log.awaited.insert(id.clone());
            }
            let remark = self.remark.clone().filter(|_| withheld);
            releases.push(Release { id, withheld, arguments: None, remark });
        }
        Ok(releases)
    }

    fn fail(self: Box<Self>, error: Error, fault: Fault, usage: Option<TokenUsage>) -> Result<()> {
        self.log.lock().unwrap().failed.push((error, fault, usage));
        self.fail_if_told("fail")
    }
}
