//! What a journal adds up to. Evidence is made from this alone, so a crashed run is closed like any other.

use std::collections::{HashMap, HashSet};

use glas_core::Result;
use glas_core::approval::HostGrant;
use glas_core::common::CommonTool;
use glas_core::digest::Digest;
use glas_core::evidence::{
    Enforcement, ExecutionEvidence, FileChange, SandboxEvidence, ToolCallCounts, UsageEvidence,
};
use glas_core::journal::{
    ApprovalRequested, ApprovalUsed, CallStatus, ModelReplied, ModelWasted, PersonActed,
    RecordBody, SandboxCreated, SubagentFinished, ToolDecided, ToolFinished, ToolsUnavailable,
};
use glas_core::model::TokenUsage;
use glas_core::plan::Decision;
use glas_core::request::ExecutionRequest;
use glas_core::series::PublishedPort;
use glas_core::tool::ToolResult;
use glas_store::Transaction;

/// How the idempotency key starts of a run that goes on after an answer.
pub const CONTINUATION_KEY: &str = "glas.resume:";
/// How many records are in memory at once while a journal is read.
const PAGE: u32 = 256;

/// The sum of a run's records so far.
#[derive(Default)]
pub struct Ledger {
    /// How many records it has taken in.
    seq: u64,
    open: Vec<OpenCall>,
    carry_over: CarryOver,
    touched: HashSet<String>,
    sandbox: Option<SandboxEvidence>,
    granted_hosts: Vec<HostGrant>,
    published_ports: Vec<PublishedPort>,
    left_running: Vec<String>,
    read_only: bool,
    deferred: Vec<OpenCall>,
    unreported: Vec<(ToolDecided, CallStatus)>,
    last_text: Option<String>,
    reported_id: Option<String>,
    model_hash: Option<Digest>,
    usage: UsageEvidence,
    own_turns: u64,
    counts: ToolCallCounts,
    unasked: u64,
    agent_version: Option<String>,
    unavailable_tools: Vec<ToolsUnavailable>,
    by_person: Vec<PersonActed>,
}

/// A call that was decided and has not finished.
pub struct OpenCall {
    pub decided: ToolDecided,
    pub approval_id: Option<String>,
    /// Whether it was allowed or approved, and so may have run.
    pub permitted: bool,
    /// The question or plan whose answer it waits for.
    question_id: Option<String>,
}

/// What the session's next run needs to know of this one.
#[derive(Default)]
pub struct CarryOver {
    /// Whether the model replied at all, and so has heard what the run before left for it.
    pub replied: bool,
    /// The calls since the model last replied, whose results may never have reached it.
    pub unanswered: Vec<ToolResult>,
    /// The digest of each of those results, by call id.
    pub result_digests: HashMap<String, Digest>,
    pub used_approvals: Vec<String>,
    /// The request's description, unless the request had Glas's own words.
    pub message: Option<String>,
}

impl Ledger {
    /// Adds up a run's own chain. A record that cannot be read is an error, never left out.
    pub fn read(store: &Transaction<'_>, run_id: &str) -> Result<Self> {
        let mut ledger = Self::default();
        ledger.catch_up(store, run_id).map(|()| ledger)
    }

    /// Adds the records that were written since it last read.
    pub fn catch_up(&mut self, store: &Transaction<'_>, run_id: &str) -> Result<()> {
        loop {
            let records = store.records_after(run_id, self.seq, PAGE)?;
            for record in &records {
                self.add(record.parse()?);
                self.seq = record.seq;
            }
            if records.len() < PAGE as usize {
                return Ok(());
            }
        }
    }

    /// Fills in all that the journal tells.
    pub fn fill(&self, evidence: &mut ExecutionEvidence) {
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
        evidence.granted_hosts.clone_from(&self.granted_hosts);
        evidence.published_ports.clone_from(&self.published_ports);
        evidence.left_running.clone_from(&self.left_running);
        evidence.unavailable_tools.clone_from(&self.unavailable_tools);
        evidence.by_person.clone_from(&self.by_person);
        // An observed agent's model traffic never passes the gateway, so its usage is not known.
        let observed =
            evidence.rein.as_ref().is_some_and(|rein| rein.enforcement == Enforcement::Observed);
        let counts = ToolCallCounts { unasked: observed.then_some(self.unasked), ..self.counts };
        let has_worked = self.sandbox.is_some();
        evidence.usage = (has_worked && !observed).then(|| self.usage.clone());
        evidence.tool_calls = has_worked.then_some(counts);
    }

    pub fn open_calls(&self) -> &[OpenCall] {
        &self.open
    }

    /// The paths that the run's calls and its subagents changed.
    pub fn touched(&self) -> &HashSet<String> {
        &self.touched
    }

    pub fn sandbox(&self) -> Option<&SandboxEvidence> {
        self.sandbox.as_ref()
    }

    /// Whether the run could not change its workspace.
    pub fn is_read_only(&self) -> bool {
        self.read_only
    }

    /// The calls that waited for a person, and that the run has left to the session's next run.
    pub fn deferred(&self) -> &[OpenCall] {
        &self.deferred
    }

    /// The permitted calls that the run closed with no result: as `Denied` if their reply was
    /// held back from the agent, and otherwise as `Unknown`.
    pub fn unreported(&self) -> &[(ToolDecided, CallStatus)] {
        &self.unreported
    }

    /// Notes that the model has heard all results so far.
    pub fn assume_reply(&mut self) {
        self.carry_over.replied = true;
        self.carry_over.unanswered.clear();
        self.carry_over.result_digests.clear();
    }

    pub fn into_carry_over(self) -> CarryOver {
        self.carry_over
    }

    pub(crate) fn has_model_traffic(&self) -> bool {
        self.own_turns > 0
    }

    pub(crate) fn add(&mut self, body: RecordBody) {
        match body {
            RecordBody::RunStarted(started) => self.take_message(started.request),
            RecordBody::RequestMasked(masked) => self.take_message(masked.request),
            RecordBody::ToolDecided(decided) => self.decide(decided),
            RecordBody::ToolFinished(finished) => self.finish(finished),
            RecordBody::ToolUnasked(_) => self.unasked += 1,
            RecordBody::ToolsUnavailable(tools) => self.unavailable_tools.push(tools),
            RecordBody::PersonActed(acted) => self.add_by_person(acted),
            RecordBody::ApprovalRequested(ApprovalRequested { approval })
                if approval.host().is_none() =>
            {
                if let Some(call) = self.waiting(&approval.call_id) {
                    call.approval_id = Some(approval.id);
                } else if approval.is_whole_call() {
                    self.set_question(&approval.call_id, Some(approval.id));
                }
            }
            RecordBody::ApprovalUsed(used) => self.approve(used),
            RecordBody::NetworkGranted(granted) => self.granted_hosts.push(granted.grant),
            RecordBody::ModelLoaded(loaded) => self.model_hash = Some(loaded.model_hash),
            RecordBody::ModelRequested(_) => {
                self.own_turns += 1;
                self.include(&UsageEvidence { turns: 1, ..UsageEvidence::default() });
            }
            RecordBody::ModelWasted(ModelWasted { usage, cost_usd, .. }) => {
                self.charge(usage, cost_usd);
            }
            RecordBody::ModelReplied(reply) => self.reply(reply),
            RecordBody::AgentStarted(agent) => self.agent_version = Some(agent.version),
            RecordBody::SubagentFinished(SubagentFinished { usage, files, .. }) => {
                self.touch(files);
                self.include(&usage.unwrap_or_default());
            }
            RecordBody::WorkspaceCheckpointed(found) => self.touch(found.files),
            RecordBody::SandboxCreated(created) => self.enter_sandbox(created),
            RecordBody::PortPublished(published) => self.published_ports.push(published.ports),
            RecordBody::SandboxKept(kept) => self.left_running = kept.commands,
            RecordBody::SandboxDestroyed(_) => {
                self.left_running.clear();
                self.sandbox.iter_mut().for_each(|sandbox| sandbox.destroyed = true);
            }
            _ => {}
        }
    }

    fn take_message(&mut self, request: ExecutionRequest) {
        let is_own = request.idempotency_key.is_some_and(|key| key.starts_with(CONTINUATION_KEY));
        self.carry_over.message = (!is_own && !request.compact).then_some(request.description);
    }

    /// A command in a chat is recorded before it starts, and again with how it ended.
    fn add_by_person(&mut self, acted: PersonActed) {
        self.by_person.pop_if(|begun| match (&*begun.commands, &*acted.commands) {
            ([first], [again]) => {
                first.command == again.command
                    && first.exit_status.is_none()
                    && begun.files.is_empty()
            }
            _ => false,
        });
        self.by_person.push(acted);
    }

    fn set_question(&mut self, call_id: &str, id: Option<String>) {
        if let Some(call) = self.open.iter_mut().find(|call| call.decided.call_id == call_id) {
            call.question_id = id;
        }
    }

    fn enter_sandbox(&mut self, created: SandboxCreated) {
        let SandboxCreated { sandbox_id: id, profile, provider, isolated, open_network, .. } =
            created;
        self.read_only = created.read_only;
        self.sandbox = Some(SandboxEvidence {
            id,
            profile,
            provider,
            isolated,
            open_network,
            destroyed: false,
        });
    }

    fn touch(&mut self, files: Vec<FileChange>) {
        self.touched.extend(files.into_iter().map(|file| file.path));
    }

    /// An `ask` counts as denied until its approval is used.
    fn decide(&mut self, decided: ToolDecided) {
        let permitted = decided.decision == Decision::Allow;
        self.counts.total += 1;
        self.counts.allowed += u64::from(permitted);
        self.counts.denied += u64::from(!permitted);
        self.counts.elevated += u64::from(permitted && decided.elevated);
        self.open.push(OpenCall { decided, approval_id: None, permitted, question_id: None });
    }

    fn approve(&mut self, used: ApprovalUsed) {
        self.carry_over.used_approvals.push(used.approval_id.clone());
        self.set_question(&used.call_id, None);
        let Some(call) = self.waiting(&used.call_id) else { return };
        call.permitted = true;
        call.approval_id = Some(used.approval_id);
        let elevated = call.decided.elevated;
        self.counts.denied -= 1;
        self.counts.approved += 1;
        self.counts.elevated += u64::from(elevated);
    }

    fn finish(&mut self, finished: ToolFinished) {
        let ToolFinished { call_id, status, files, result_digest, deferred, .. } = finished;
        self.carry_over.result_digests.extend(result_digest.map(|it| (call_id.clone(), it)));
        let closed = self.open.extract_if(.., |call| call.decided.call_id == call_id).last();
        self.touch(files);
        // Its decision was counted as a denial. The first release closed such a call as one too.
        if status == CallStatus::Error
            && closed.as_ref().is_some_and(|it| it.decided.decision == Decision::Deny)
        {
            self.counts.total -= 1;
            self.counts.denied = self.counts.denied.saturating_sub(1);
            *self.counts.invalid.get_or_insert(0) += 1;
            let text = "This call did not run: its arguments did not fit the tool.";
            return self.carry_over.unanswered.push(ToolResult::new(&call_id, text, true));
        }
        match (closed, status) {
            (Some(call), _) if deferred => self.deferred.push(call),
            (Some(call), CallStatus::Unknown) => self.unreported.push((call.decided, status)),
            // Its agent never saw it, and so waits for no result.
            (Some(call), CallStatus::Denied) if call.permitted => {
                return self.unreported.push((call.decided, status));
            }
            _ => {}
        }
        self.counts.failed += u64::from(status == CallStatus::Error);
        let text = match status {
            CallStatus::Ok => {
                "This call ran and succeeded, but the run was stopped and its output is lost. Do not repeat it."
            }
            CallStatus::Error => {
                "This call ran and failed, but the run was stopped and its output is lost."
            }
            CallStatus::Denied if deferred => {
                "Not run: the run ended while this call waited for a person."
            }
            CallStatus::Denied => "This call was not permitted, and did not run.",
            CallStatus::Unknown => {
                "Outcome unknown: the run was stopped during this call. It may have taken effect wholly, in part or not at all. Check before you repeat it."
            }
        };
        self.carry_over.unanswered.push(ToolResult::new(&call_id, text, status != CallStatus::Ok));
    }

    fn waiting(&mut self, call_id: &str) -> Option<&mut OpenCall> {
        self.open.iter_mut().find(|call| call.decided.call_id == call_id && !call.permitted)
    }

    fn reply(&mut self, reply: ModelReplied) {
        self.assume_reply();
        self.unreported.clear();
        let estimated_turns = u64::from(reply.estimated);
        self.include(&UsageEvidence { estimated_turns, ..UsageEvidence::default() });
        self.charge(reply.usage, reply.cost_usd);
        self.reported_id = reply.reported_id.or(self.reported_id.take());
        if !reply.text.trim().is_empty() && reply.parent_call_id.is_none() {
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

    /// The sums saturate, since a bundle that is being verified may hold any numbers.
    fn include(&mut self, more: &UsageEvidence) {
        let usage = &mut self.usage;
        for (sum, more) in [
            (&mut usage.input_tokens, more.input_tokens),
            (&mut usage.cached_tokens, more.cached_tokens),
            (&mut usage.output_tokens, more.output_tokens),
            (&mut usage.turns, more.turns),
            (&mut usage.estimated_turns, more.estimated_turns),
        ] {
            *sum = sum.saturating_add(more);
        }
        if let Some(cost) = more.cost_usd {
            let total = usage.cost_usd.unwrap_or_default() + cost;
            usage.cost_usd = Some((total * 1e9).round() / 1e9);
        }
    }
}

impl OpenCall {
    /// The approval that it waits for, if it has done nothing so far.
    pub fn awaited_approval(&self) -> Option<&String> {
        if self.permitted { self.question_id.as_ref() } else { self.approval_id.as_ref() }
    }

    /// The record that leaves it to the session's next run.
    pub fn deferred(&self) -> ToolFinished {
        let (call_id, approval_id) =
            (self.decided.call_id.clone(), self.awaited_approval().cloned());
        ToolFinished {
            deferred: true,
            ..ToolFinished::new(call_id, CallStatus::Denied, approval_id)
        }
    }

    /// The record that closes it when its run ends first.
    pub fn cut_short(&self) -> ToolFinished {
        let status = if self.permitted { CallStatus::Unknown } else { CallStatus::Denied };
        let ToolDecided { call_id, tool, agent_call, .. } = &self.decided;
        let is_command = tool == CommonTool::RunTerminalCmd.name();
        ToolFinished {
            // An outside agent tells what a command printed only when that has ended.
            output_end_lost: self.permitted && is_command && agent_call.is_some(),
            ..ToolFinished::new(call_id.clone(), status, self.approval_id.clone())
        }
    }
}
