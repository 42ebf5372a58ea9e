//! What a working run has, and shares with its subagents. It is made once and does not change.

use std::collections::{BTreeMap, HashSet};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use glas_catalog::{OfferedTool, Resolved};
use glas_core::evidence::{Enforcement, ExecutionEvidence};
use glas_core::memory::{Memory, Scope, ScopeKind};
use glas_core::run::Delegation;
use glas_core::{Code, Error, Result, SecretString, async_trait};
use glas_enforce::{
    Approver, ApproverSettings, Budget, Elevation, Judge, PipelineParts, PolicyStack,
    ProposalTerms, RunServices, SessionNotes, ToolPipeline, Touch, read_project_file,
};
use glas_journal::{Recorder, lock};
use tokio::sync::watch;

use super::accepted::{AcceptedRun, RunKind};
use super::prepare::RunWorkspace;
use super::route::ModelAccess;
use super::selection::Selection;
use super::subagent::{self, SubagentQuota, SubagentTasks};
use crate::sandboxes::proxy::HostQuestions;

pub(super) struct RunScope {
    run: Box<AcceptedRun>,
    selection: Selection,
    workspace: RunWorkspace,
    /// A proposal has none.
    model: Option<ModelAccess>,
    policies: PolicyStack,
    budget: Budget,
    quota: SubagentQuota,
    children: SubagentTasks,
    /// Changes whenever the store may hold an answer or a cancellation for this run.
    wakes: watch::Receiver<()>,
    /// Every call id that the session has used. The whole run tree shares it.
    call_ids: Arc<Mutex<HashSet<String>>>,
    /// Whether plan mode is on. The whole run tree shares it.
    planning: Arc<AtomicBool>,
    /// The whole run tree shares them.
    host_questions: Arc<HostQuestions>,
    /// How many of their answers this run's model has been told.
    answers_told: AtomicUsize,
    /// What finds the instructions for the places that calls touch, once the start's are loaded.
    pub(super) setup: tokio::sync::Mutex<Option<glas_setup::Loader>>,
}

impl RunScope {
    pub(super) async fn new(
        run: Box<AcceptedRun>,
        selection: Selection,
        workspace: RunWorkspace,
        model: Option<ModelAccess>,
        children: SubagentTasks,
        wakes: watch::Receiver<()>,
    ) -> Result<Arc<Self>> {
        let (parent, profile) = (run.parent(), &selection.resolved.profile);
        let (call_ids, planning) = if let Some(parent) = parent {
            (Arc::clone(&parent.call_ids), Arc::clone(&parent.planning))
        } else {
            let mut used = HashSet::new();
            if run.request.session_id.is_some() {
                let id = run.recorder.session_id().to_owned();
                used.extend(run.storage().store().read(move |store| store.call_ids(&id)).await?);
            }
            (Arc::new(used.into()), Arc::new(run.session.session.planning.into()))
        };
        let denials = workspace.background.as_ref().map(|it| it.denials()).unwrap_or_default();
        Ok(Arc::new(Self {
            policies: run.policies(&selection.resolved),
            budget: Budget::new(
                profile.limits,
                profile.model.prices.clone(),
                parent.map(Self::budget),
            ),
            quota: SubagentQuota::new(profile, parent.map(Self::quota)),
            host_questions: parent
                .map_or_else(|| Arc::new(HostQuestions::new(denials)), Self::host_questions),
            answers_told: AtomicUsize::new(0),
            setup: tokio::sync::Mutex::default(),
            run,
            selection,
            workspace,
            model,
            children,
            wakes,
            call_ids,
            planning,
        }))
    }

    pub(super) fn run(&self) -> &AcceptedRun {
        &self.run
    }

    pub(super) fn recorder(&self) -> &Arc<Recorder> {
        &self.run.recorder
    }

    pub(super) fn selection(&self) -> &Selection {
        &self.selection
    }

    pub(super) fn resolved(&self) -> &Resolved {
        &self.selection.resolved
    }

    pub(super) fn workspace(&self) -> &RunWorkspace {
        &self.workspace
    }

    pub(super) fn policies(&self) -> &PolicyStack {
        &self.policies
    }

    pub(super) fn budget(&self) -> &Budget {
        &self.budget
    }

    pub(super) fn quota(&self) -> &SubagentQuota {
        &self.quota
    }

    pub(super) fn children(&self) -> &SubagentTasks {
        &self.children
    }

    pub(super) fn wakes(&self) -> watch::Receiver<()> {
        self.wakes.clone()
    }

    pub(super) fn host_questions(&self) -> Arc<HostQuestions> {
        Arc::clone(&self.host_questions)
    }

    /// Asks people on this run's behalf.
    pub(super) fn approver(&self) -> Approver {
        let (run, toolset) = (&self.run, &self.resolved().toolset);
        let settings = ApproverSettings {
            mode: run.approvals,
            caller: run.caller.clone(),
            policy_digest: toolset.digest.clone(),
            timeout: Duration::from_secs(toolset.profile.approval_timeout_seconds),
            run_ends_at: run.ends_at,
            can_hand_over: run.kind.can_hand_over(),
            turn: Some(run.turn.clone()),
            wakes: self.wakes(),
        };
        Approver::new(run.storage().store().clone(), Arc::clone(self.recorder()), settings)
    }

    /// Says whether `id` was still free for a call in this session.
    pub(super) fn take_call_id(&self, id: &str) -> bool {
        lock(&self.call_ids).insert(id.to_owned())
    }

    /// This run's way to its model, for a subagent on the same profile.
    pub(super) fn model_for(&self, child: &Resolved) -> Option<&ModelAccess> {
        self.model.as_ref().filter(|_| child.digest == self.resolved().digest)
    }

    /// Whether a subagent on `child` works in this run's sandbox.
    pub(super) fn shares_sandbox(&self, child: &Resolved) -> bool {
        let own = self.resolved();
        let mediated = child.rein.describe().enforcement == Enforcement::Mediated;
        child.digest == own.digest && mediated && !own.profile.subagents.own_sandbox
    }

    /// Stops what the run has left running, unless its series keeps that, and checks whatever it
    /// changed. In a sandbox that is shared with the parent run, that is left to the parent.
    pub(super) async fn finish_processes(&self, pipeline: &ToolPipeline) -> Result<()> {
        match &self.workspace.background {
            Some(background) => background.finish(pipeline, self.recorder()).await,
            None if self.workspace.is_own => pipeline.stop_processes().await,
            None => Ok(()),
        }
    }

    pub(super) async fn project_file(&self, path: &str) -> Result<Option<String>> {
        read_project_file(&*self.workspace.sandbox, &self.policies, self.recorder(), path).await
    }

    /// The profile's memory, and whose notes in it this run has.
    pub(super) fn memory(&self) -> Result<(Arc<dyn Memory>, Scope)> {
        let (resolved, session) = (self.resolved(), &self.run.session.session);
        let none =
            |why: &str| Error::new(Code::TOOL_FAILED, format!("this run has no memory: {why}"));
        let memory = resolved.memory.clone().zip(resolved.profile.memory.as_ref());
        let (memory, choice) = memory.ok_or_else(|| none("its profile sets no `memory`"))?;
        let url = session.remote.as_ref().map(|remote| remote.url.clone());
        let repo = session.repo.as_ref().map(|repo| repo.to_string_lossy().into_owned()).or(url);
        let owner = match (choice.scope, repo) {
            (ScopeKind::Actor, _) => self.recorder().actor().to_string(),
            (ScopeKind::Profile, _) => resolved.profile.id.clone(),
            (ScopeKind::Repo, Some(repo)) => repo,
            (kind, _) => return Err(none(&format!("it is kept by {kind}, and the run has none"))),
        };
        Ok((memory, Scope::new(&self.run.storage().folders().public(), choice.scope, owner)))
    }

    /// The pipeline of this run's calls. `tools` are those that its backends perform.
    pub(super) fn pipeline(self: &Arc<Self>, tools: Vec<OfferedTool>) -> ToolPipeline {
        let (run, recorder, resolved) = (&self.run, self.recorder(), self.resolved());
        let pins = if run.parent().is_some() { BTreeMap::new() } else { run.session.pins.clone() };
        let proposal = match &run.kind {
            RunKind::Proposal(proposed) => Some(ProposalTerms::new(proposed.reason.clone())),
            RunKind::Top | RunKind::Proof(_) | RunKind::Subagent(_) => None,
        };
        ToolPipeline::new(PipelineParts {
            recorder: Arc::clone(recorder),
            judge: Judge::new(tools, self.policies.clone(), recorder.actor().clone()),
            approver: self.approver(),
            changes: self.workspace.changes.clone(),
            elevation: self.elevation(),
            notes: SessionNotes::new(
                Arc::clone(recorder),
                pins,
                Arc::clone(&self.planning),
                self.memory(),
            ),
            workspace: Arc::clone(&self.workspace.sandbox),
            services: self.clone(),
            // Only text reaches a proposer, or passes the relay.
            vision: resolved.profile.model.vision
                && resolved.rein.describe().enforcement == Enforcement::Mediated
                && proposal.is_none(),
            proposal,
        })
    }

    fn elevation(&self) -> Elevation {
        let (resolved, folders) = (self.resolved(), self.run.storage().folders());
        let elevated = resolved.toolset.profile.elevated.as_ref();
        // The repo counts too, since `apply` carries an agent's files there.
        let writable =
            folders.agent_writable().into_iter().chain(self.run.session.session.repo.clone());
        Elevation::new(
            elevated.map(|elevated| elevated.env.clone()).unwrap_or_default(),
            resolved.provider.describe().isolated,
            writable.collect(),
            folders.scratch(self.recorder().run_id()),
        )
    }
}

#[async_trait]
impl RunServices for RunScope {
    fn credential(&self, route: &str, allowed: &[String]) -> Result<SecretString> {
        self.selection.secrets.get(route, allowed)
    }

    async fn delegate(
        self: Arc<Self>,
        call_id: &str,
        delegation: Delegation,
    ) -> Result<ExecutionEvidence> {
        let ended = Box::pin(subagent::run(&self, call_id, delegation)).await;
        self.run.turn.keep().await;
        ended
    }

    async fn host_news(&self, failed: bool) -> String {
        self.host_questions.news(&self.answers_told, failed).await
    }

    async fn instructions_for(&self, touch: Touch<'_>) -> Result<String> {
        super::setup::instructions_for(self, touch).await
    }

    fn limit_news(&self, outputs: &[&str]) -> String {
        self.workspace().limit_log.take_untold(outputs)
    }
}
