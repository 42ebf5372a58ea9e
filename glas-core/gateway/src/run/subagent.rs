//! Subagents: child runs on their parent's files and budget, and within its authority.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use glas_catalog::Resolved;
use glas_core::actor::Caller;
use glas_core::approval::ApprovalMode;
use glas_core::digest::Digest;
use glas_core::evidence::{Enforcement, ExecutionEvidence};
use glas_core::request::ExecutionRequest;
use glas_core::run::Delegation;
use glas_core::workspace::Workspace;
use glas_core::{Code, Error, Result};
use glas_model::Endpoint;
use glas_store::{StoredRun, StoredSession};
use tokio::sync::{oneshot, watch};
use tokio::task::JoinHandle;

use super::budget::Budget;
use super::opening::{blank_evidence, pin, profile_evidence};
use super::setup::Site;
use super::{Held, Run, Selection, Stop};
use crate::door::authority::Authority;
use crate::recorder::Recorder;
use crate::{Gateway, access, lock};
use glas_core::journal::{ProfileResolved, SubagentStarted};

/// A run, as its subagents see it.
pub(crate) struct Parent {
    pub(super) gateway: Gateway,
    pub(super) recorder: Arc<Recorder>,
    pub(super) session: StoredSession,
    pub(super) request: ExecutionRequest,
    pub(super) caller: Caller,
    pub(super) approvals: ApprovalMode,
    pub(super) selection: Selection,
    pub(super) site: Site,
    /// A proposal has none.
    pub(super) endpoint: Option<Endpoint>,
    pub(super) authority: Authority,
    pub(super) budget: Budget,
    pub(super) call_ids: Arc<Mutex<HashSet<String>>>,
    pub(super) planning: Arc<AtomicBool>,
    pub(super) wakes: watch::Receiver<()>,
    pub(super) room: Room,
    /// The run waits for these before it ends its sandbox.
    pub(super) children: Arc<Mutex<Vec<JoinHandle<()>>>>,
}

/// How many more subagents a run may have, by its own limits and each ancestor's.
#[derive(Clone)]
pub(super) struct Room {
    depth: u32,
    counts: Vec<Arc<AtomicU32>>,
}

impl Room {
    pub(super) fn new(resolved: &Resolved, above: Option<&Self>) -> Self {
        let own = &resolved.profile.subagents;
        let mut counts = above.map(|above| above.counts.clone()).unwrap_or_default();
        counts.push(Arc::new(own.max_count.into()));
        Self {
            depth: above.map_or(own.max_depth, |above| own.max_depth.min(above.depth - 1)),
            counts,
        }
    }

    fn take(&self) -> Result<()> {
        let full =
            |what: &str| Err(Error::new(Code::TOOL_FAILED, what).hint("do the work yourself"));
        if self.depth == 0 {
            return full("subagents may not be nested any deeper");
        }
        let take = |left: &Arc<AtomicU32>| {
            left.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(1))
        };
        if self.counts.iter().rev().any(|left| take(left).is_err()) {
            return full("this run has started as many subagents as it may");
        }
        Ok(())
    }
}

impl Parent {
    /// The other profiles that it may delegate to, each with its description.
    pub(crate) fn delegates(&self) -> Vec<(String, String)> {
        let listed = self.selection.resolved.profile.subagents.profiles.iter();
        let described = |reference: &String| {
            let resolved = self.gateway.catalog().ok()?.resolve(reference).ok()?;
            Some((reference.clone(), resolved.profile.description))
        };
        listed.filter_map(described).collect()
    }

    /// Dropping the future stops the child, which still ends with evidence.
    pub(crate) fn delegate<'a>(
        self: &'a Arc<Self>,
        call_id: &'a str,
        delegation: Delegation,
    ) -> BoxFuture<'a, Result<ExecutionEvidence>> {
        async move {
            let resolved = self.choose(delegation.profile.as_deref())?;
            self.room.take()?;
            let (child, selection, pinned) = self.conceive(delegation, resolved).await?;
            let started = SubagentStarted {
                call_id: call_id.to_owned(),
                child_run_id: child.recorder.run_id.clone(),
            };
            let (done, evidence) = oneshot::channel();
            let (_attending, abandoned) = oneshot::channel();
            let stop = Stop::Parent { abandoned, wakes: self.wakes.clone() };
            self.recorder.post_record(started)?;
            let apart = selection.as_ref().is_ok_and(|own| !self.shares_sandbox(&own.resolved));
            let behind = apart.then(|| Arc::clone(&self.site.workspace));
            lock(&self.children).push(tokio::spawn(async move {
                let recorded = child.record_start(child.request.clone(), Some(pinned), None).await;
                let ended = match recorded {
                    Ok(()) => {
                        Box::pin(child.conclude(selection.map(|selection| (selection, stop)))).await
                    }
                    Err(error) => Err(error),
                };
                let _ = done.send(catch_up(behind.as_deref()).await.and(ended));
            }));
            evidence
                .await
                .map_err(|_| Error::new(Code::INTERNAL, "the subagent ended without evidence"))?
        }
        .boxed()
    }

    /// Whether a child on `resolved` works in this run's sandbox.
    pub(super) fn shares_sandbox(&self, resolved: &Resolved) -> bool {
        let own = &self.selection.resolved;
        let mediated = resolved.rein.describe().enforcement == Enforcement::Mediated;
        resolved.digest == own.digest && mediated && !own.profile.subagents.own_sandbox
    }

    fn choose(&self, name: Option<&str>) -> Result<Resolved> {
        let own = &self.selection.resolved;
        let Some(name) = name.filter(|name| !access::names_profile(name, &own.reference)) else {
            return Ok(own.clone());
        };
        let listed = &own.profile.subagents.profiles;
        let reference = listed
            .iter()
            .find(|reference| access::names_profile(name, reference))
            .ok_or_else(|| {
                let hint = match listed.as_slice() {
                    [] => "leave `profile` out".into(),
                    listed => format!("leave `profile` out, or name one of: {}", listed.join(", ")),
                };
                Error::new(Code::TOOL_FAILED, "this run may not delegate to that profile")
                    .hint(hint)
            })?;
        let resolved =
            self.gateway.catalog()?.resolve(reference).map_err(|refusal| refusal.error)?;
        self.budget.check_child(&resolved)?;
        if own.provider.describe().isolated && !resolved.provider.describe().isolated {
            let cause = format!("the sandbox of {reference} does not isolate, and this run's does");
            return Err(Error::new(Code::TOOL_FAILED, cause).hint("leave `profile` out"));
        }
        if self.approvals == ApprovalMode::Yes && !resolved.toolset.profile.allow_yes {
            return Err(Error::new(
                Code::TOOL_FAILED,
                format!("{reference} forbids approving in advance"),
            ));
        }
        Ok(resolved)
    }

    async fn conceive(
        self: &Arc<Self>,
        delegation: Delegation,
        resolved: Resolved,
    ) -> Result<(Run, Result<Selection>, ProfileResolved)> {
        let (masker, actor) = (&self.recorder.masker, &self.recorder.actor);
        let request = ExecutionRequest {
            harness_profile_ref: Some(resolved.reference.clone()),
            title: masker.text(&delegation.title).into_owned(),
            description: masker.text(&delegation.prompt).into_owned(),
            session_id: None,
            // It starts where its parent does, and a continued session's request may name no repo.
            workdir: None,
            idempotency_key: None,
            images: Vec::new(),
            plan: None,
            ..self.request.clone()
        };
        request.validate()?;
        let mut evidence = blank_evidence(actor, &request, &self.session.session)?;
        evidence.parent_run_id = Some(self.recorder.run_id.clone());
        evidence.profile = profile_evidence(&resolved);
        let (pinned, tool_profile) =
            (pin(&resolved)?, Some(serde_json::to_value(&resolved.toolset.profile)?));
        let (catalog, repo) = (self.gateway.catalog()?, self.session.session.repo.as_deref());
        let mut selection = self.gateway.select(catalog, resolved, repo, None, &mut evidence).await;
        let mut secrets = self.selection.secrets.clone();
        if let Ok(chosen) = &mut selection {
            chosen.secrets.extend(secrets.clone());
            let read = chosen.read_slow_secrets().await;
            secrets = chosen.secrets.clone();
            selection = read.and(selection);
        }
        let stored = StoredRun {
            evidence,
            session_id: self.recorder.session_id.clone(),
            idempotency_key: None,
            request_digest: Digest::of_json(&request)?,
            tool_profile,
            span: None,
        };
        let child = Run {
            gateway: self.gateway.clone(),
            recorder: Arc::new(self.recorder.for_subagent(&stored, secrets.masker(Some(catalog))?)),
            stored,
            session: self.session.clone(),
            request,
            caller: self.caller.clone(),
            approvals: self.approvals,
            parent: Some(Arc::clone(self)),
            proposed: None,
            held: Held::default(),
        };
        Ok((child, selection, pinned))
    }
}

/// Shows a parent's sandbox what a subagent did in its own, without losing what changed there meanwhile.
async fn catch_up(behind: Option<&dyn Workspace>) -> Result<()> {
    let Some(workspace) = behind else { return Ok(()) };
    workspace.pull().await?;
    workspace.push(None).await
}
