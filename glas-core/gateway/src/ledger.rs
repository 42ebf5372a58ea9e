//! What a journal adds up to. Evidence is made from this alone, so a crash changes nothing about how.

use std::collections::HashSet;

use glas_core::Result;
use glas_core::digest::Digest;
use glas_core::evidence::{
    Enforcement, ExecutionEvidence, SandboxEvidence, ToolCallCounts, UsageEvidence,
};
use glas_core::journal::{CallStatus, Record, ToolDecided, ToolFinished};
use glas_core::model::TokenUsage;
use glas_core::plan::Decision;
use glas_core::tool::ToolResult;
use glas_store::{Chain, Transaction};

use glas_core::journal::{
    AgentStarted, ApprovalRequested, ApprovalUsed, ModelLoaded, ModelReplied, ModelRequested,
    ModelWasted, SandboxCreated, SandboxDestroyed, SubagentFinished, ToolUnasked,
    WorkspaceCheckpointed,
};

#[derive(Default)]
pub(crate) struct Ledger {
    /// The calls that were decided and have not finished.
    pub(crate) open: Vec<OpenCall>,
    /// The calls since the model last replied, whose results may never have reached it.
    pub(crate) unanswered: Vec<ToolResult>,
    /// Whether the model replied at all, and so has heard what the run before handed over.
    pub(crate) replied: bool,
    /// The paths that its calls and its subagents changed.
    pub(crate) touched: HashSet<String>,
    pub(crate) used_approvals: Vec<String>,
    pub(crate) sandbox: Option<SandboxEvidence>,
    /// Whether the run could not change its workspace.
    pub(crate) read_only: bool,
    last_text: Option<String>,
    reported_id: Option<String>,
    model_hash: Option<Digest>,
    usage: UsageEvidence,
    counts: ToolCallCounts,
    unasked: u64,
    agent_version: Option<String>,
}

pub(crate) struct OpenCall {
    pub(crate) decided: ToolDecided,
    pub(crate) approval_id: Option<String>,
    /// Whether it was allowed or approved, and so may have run.
    pub(crate) permitted: bool,
}

impl Ledger {
    pub(crate) fn read(store: &Transaction<'_>, run_id: &str) -> Result<Self> {
        let mut ledger = Self::default();
        store.each_record(run_id, Chain::Own, |record| ledger.add(&record))?;
        Ok(ledger)
    }

    /// Fills in all that the journal tells.
    pub(crate) fn fill(&self, evidence: &mut ExecutionEvidence) {
        if evidence.summary.is_none() {
            evidence.summary.clone_from(&self.last_text);
        }
        if let Some(model) = &mut evidence.model {
            model.reported_id.clone_from(&self.reported_id);
            model.hash.clone_from(&self.model_hash);
        }
        if let (Some(rein), Some(version)) = (&mut evidence.rein, &self.agent_version) {
            rein.version = Some(version.clone());
        }
        evidence.sandbox.clone_from(&self.sandbox);
        if self.sandbox.is_some() {
            // An observed agent's model traffic never passes the gateway.
            let observed = evidence
                .rein
                .as_ref()
                .is_some_and(|rein| rein.enforcement == Enforcement::Observed);
            evidence.usage = (!observed).then(|| self.usage.clone());
            evidence.tool_calls =
                Some(ToolCallCounts { unasked: observed.then_some(self.unasked), ..self.counts });
        }
    }

    /// Counts a call's end.
    pub(crate) fn finish(&mut self, finished: &ToolFinished) {
        self.open.retain(|call| call.decided.call_id != finished.call_id);
        self.touched.extend(finished.files.iter().map(|file| file.path.clone()));
        self.counts.failed += u64::from(finished.status == CallStatus::Error);
        let text = match finished.status {
            CallStatus::Ok => {
                "This call ran and succeeded, but the run was stopped and its output is lost. Do not repeat it."
            }
            CallStatus::Error => {
                "This call ran and failed, but the run was stopped and its output is lost."
            }
            CallStatus::Denied => "This call was not permitted, and did not run.",
            CallStatus::Unknown => {
                "Outcome unknown: the run was stopped during this call. It may have taken effect wholly, in part or not at all. Check before you repeat it."
            }
        };
        self.unanswered.push(ToolResult {
            call_id: finished.call_id.clone(),
            text: text.to_owned(),
            is_error: finished.status != CallStatus::Ok,
            images: Vec::new(),
        });
    }

    fn add(&mut self, record: &Record) {
        if let Some(decided) = record.body_as::<ToolDecided>() {
            self.decide(decided);
        } else if let Some(finished) = record.body_as::<ToolFinished>() {
            self.finish(&finished);
        } else if let Some(ApprovalRequested { approval }) = record.body_as() {
            if let Some(call) = self.waiting(&approval.call_id) {
                call.approval_id = Some(approval.id);
            }
        } else if let Some(used) = record.body_as::<ApprovalUsed>() {
            self.approve(used);
        } else if let Some(ModelRequested { .. }) = record.body_as() {
            self.usage.turns += 1;
        } else if let Some(ModelWasted { usage, cost_usd }) = record.body_as() {
            self.charge(usage, cost_usd);
        } else if let Some(reply) = record.body_as::<ModelReplied>() {
            self.reply(reply);
        } else if let Some(ToolUnasked { .. }) = record.body_as() {
            self.unasked += 1;
        } else if let Some(AgentStarted { version }) = record.body_as() {
            self.agent_version = Some(version);
        } else if let Some(SubagentFinished { usage, files, .. }) = record.body_as() {
            self.touched.extend(files.into_iter().map(|file| file.path));
            self.include(&usage.unwrap_or_default());
        } else if let Some(WorkspaceCheckpointed { files, .. }) = record.body_as() {
            self.touched.extend(files.into_iter().map(|file| file.path));
        } else if let Some(ModelLoaded { model_hash }) = record.body_as() {
            self.model_hash = Some(model_hash);
        } else if let Some(created) = record.body_as::<SandboxCreated>() {
            let SandboxCreated {
                sandbox_id: id, profile, provider, isolated, open_network, ..
            } = created;
            self.read_only = created.read_only;
            self.sandbox = Some(SandboxEvidence {
                id,
                profile,
                provider,
                isolated,
                open_network,
                destroyed: false,
            });
        } else if let (Some(SandboxDestroyed { .. }), Some(sandbox)) =
            (record.body_as(), &mut self.sandbox)
        {
            sandbox.destroyed = true;
        }
    }

    /// An `ask` counts as denied until its approval is used.
    fn decide(&mut self, decided: ToolDecided) {
        let permitted = decided.decision == Decision::Allow;
        self.counts.total += 1;
        self.counts.allowed += u64::from(permitted);
        self.counts.denied += u64::from(!permitted);
        self.counts.elevated += u64::from(permitted && decided.elevated);
        self.open.push(OpenCall { decided, approval_id: None, permitted });
    }

    fn approve(&mut self, used: ApprovalUsed) {
        self.used_approvals.push(used.approval_id.clone());
        let Some(call) = self.waiting(&used.call_id) else { return };
        call.permitted = true;
        call.approval_id = Some(used.approval_id);
        let elevated = call.decided.elevated;
        self.counts.denied -= 1;
        self.counts.approved += 1;
        self.counts.elevated += u64::from(elevated);
    }

    fn waiting(&mut self, call_id: &str) -> Option<&mut OpenCall> {
        self.open.iter_mut().find(|call| call.decided.call_id == call_id && !call.permitted)
    }

    fn reply(&mut self, reply: ModelReplied) {
        self.replied = true;
        self.unanswered.clear();
        self.usage.estimated_turns += u64::from(reply.estimated);
        self.charge(reply.usage, reply.cost_usd);
        self.reported_id = reply.reported_id.or(self.reported_id.take());
        if !reply.text.trim().is_empty() {
            self.last_text = Some(reply.text);
        }
    }

    fn charge(&mut self, usage: TokenUsage, cost_usd: Option<f64>) {
        self.include(&UsageEvidence {
            input_tokens: usage.input,
            cached_tokens: usage.cache_read,
            output_tokens: usage.output,
            cost_usd,
            ..UsageEvidence::default()
        });
    }

    fn include(&mut self, more: &UsageEvidence) {
        self.usage.input_tokens += more.input_tokens;
        self.usage.cached_tokens += more.cached_tokens;
        self.usage.output_tokens += more.output_tokens;
        self.usage.turns += more.turns;
        self.usage.estimated_turns += more.estimated_turns;
        if let Some(cost) = more.cost_usd {
            let total = self.usage.cost_usd.unwrap_or_default() + cost;
            self.usage.cost_usd = Some((total * 1e9).round() / 1e9);
        }
    }
}
