//! Subagents: child runs on their parent's files and budget, and within its policies.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use glas_catalog::{Profile, Resolved};
use glas_core::approval::ApprovalMode;
use glas_core::chat::ChatTurn;
use glas_core::digest::Digest;
use glas_core::evidence::{Enforcement, ExecutionEvidence};
use glas_core::journal::SubagentStarted;
use glas_core::request::ExecutionRequest;
use glas_core::run::Delegation;
use glas_core::workspace::Workspace;
use glas_core::{Code, Error, Result};
use glas_journal::lock;
use glas_store::StoredRun;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use super::accepted::{AcceptedRun, RunKind};
use super::admit::opening::{blank_evidence, pin, profile_evidence};
use super::lifecycle::ActiveRun;
use super::scope::RunScope;
use super::selection::Selection;
use super::stop::StopListener;
use crate::access;

/// The tasks of a run's subagents. The run waits for them before it gives up its sandbox.
#[derive(Clone, Default)]
pub(super) struct SubagentTasks(Arc<Mutex<Vec<JoinHandle<()>>>>);

impl SubagentTasks {
    pub(super) async fn join(&self) {
        let tasks = std::mem::take(&mut *lock(&self.0));
        futures_util::future::join_all(tasks).await;
    }

    fn spawn(&self, child: impl Future<Output = ()> + Send + 'static) {
        lock(&self.0).push(tokio::spawn(child));
    }
}

/// How many more subagents a run may have, by its own limits and each ancestor's.
pub(super) struct SubagentQuota {
    depth: u32,
    counts: Vec<Arc<AtomicU32>>,
}

impl SubagentQuota {
    pub(super) fn new(profile: &Profile, above: Option<&Self>) -> Self {
        let own = &profile.subagents;
        let mut counts = above.map(|above| above.counts.clone()).unwrap_or_default();
        counts.push(Arc::new(own.max_count.into()));
        Self {
            depth: above.map_or(own.max_depth, |above| own.max_depth.min(above.depth - 1)),
            counts,
        }
    }

    /// Whether the run could never have a subagent.
    pub(super) fn is_none(&self) -> bool {
        self.depth == 0 || self.counts.iter().any(|left| left.load(Ordering::Relaxed) == 0)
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

/// The other profiles that a run may delegate to, each with its description.
pub(super) fn delegates(scope: &RunScope) -> Vec<(String, String)> {
    let described = |reference: &String| {
        let resolved = scope.run().storage().catalog().ok()?.resolve(reference).ok()?;
        Some((reference.clone(), resolved.profile.description))
    };
    scope.resolved().profile.subagents.profiles.iter().filter_map(described).collect()
}

/// Runs a subagent for the call `call_id`. It is a task of its own, so that it still ends with
/// evidence when this future is dropped, which stops it.
pub(super) async fn run(
    parent: &Arc<RunScope>,
    call_id: &str,
    delegation: Delegation,
) -> Result<ExecutionEvidence> {
    let resolved = choose(parent, delegation.profile.as_deref())?;
    parent.quota().take()?;
    let (pinned, is_apart) = (pin(&resolved)?, !parent.shares_sandbox(&resolved));
    let (accepted, stored, selection) = Box::pin(accept(parent, delegation, resolved)).await?;
    let (stop, _waiting) =
        StopListener::of_subagent(&accepted.host, &accepted.recorder, parent.wakes());
    let child_run_id = stored.evidence.run_id.clone();
    parent.recorder().post_record(SubagentStarted { call_id: call_id.to_owned(), child_run_id })?;
    let behind = (is_apart && selection.is_ok()).then(|| Arc::clone(&parent.workspace().sandbox));
    let (done, evidence) = oneshot::channel();
    parent.children().spawn(async move {
        let (request, child) = (accepted.request.clone(), ActiveRun::new(accepted, stored));
        let ended = match child.record_start(request, Some(pinned), None).await {
            Ok(()) => Box::pin(child.conclude(selection.map(|selection| (selection, stop)))).await,
            Err(error) => Err(error),
        };
        let _ = done.send(catch_up(behind.as_deref()).await.and(ended));
    });
    evidence.await.map_err(|_| Error::new(Code::INTERNAL, "the subagent ended without evidence"))?
}

/// The profile that the model `name`s, if a subagent may run on it. No name means the parent's own.
fn choose(parent: &RunScope, name: Option<&str>) -> Result<Resolved> {
    let own = parent.resolved();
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
            Error::new(Code::TOOL_FAILED, "this run may not delegate to that profile").hint(hint)
        })?;
    let resolved =
        parent.run().storage().catalog()?.resolve(reference).map_err(|refusal| refusal.error)?;
    check_budget(parent, &resolved)?;
    if own.provider.describe().isolated && !resolved.provider.describe().isolated {
        let cause = format!("the sandbox of {reference} does not isolate, and this run's does");
        return Err(Error::new(Code::TOOL_FAILED, cause).hint("leave `profile` out"));
    }
    if parent.run().approvals == ApprovalMode::Yes && !resolved.toolset.profile.allow_yes {
        return Err(Error::new(
            Code::TOOL_FAILED,
            format!("{reference} forbids approving in advance"),
        ));
    }
    Ok(resolved)
}

/// Fails for a subagent whose spending could not be counted.
fn check_budget(parent: &RunScope, child: &Resolved) -> Result<()> {
    let why = match child.rein.describe().enforcement {
        Enforcement::Observed => "its model traffic is not seen",
        _ if parent.budget().limits_cost() && child.profile.model.prices.is_none() => {
            "it gives no `model.prices`"
        }
        _ => return Ok(()),
    };
    let cause = format!("{} cannot share this run's budget: {why}", child.reference);
    Err(Error::new(Code::PROFILE_INCOMPATIBLE, cause))
}

/// Does for a subagent what admission does for a request. An error in the selection is why the
/// subagent is refused, which its own evidence then says.
async fn accept(
    parent: &Arc<RunScope>,
    delegation: Delegation,
    resolved: Resolved,
) -> Result<(AcceptedRun, StoredRun, Result<Selection>)> {
    let (above, recorder) = (parent.run(), parent.recorder());
    let request = ExecutionRequest {
        harness_profile_ref: Some(resolved.reference.clone()),
        title: recorder.masker().text(&delegation.title).into_owned(),
        description: recorder.masker().text(&delegation.prompt).into_owned(),
        session_id: None,
        // It starts where its parent does, and a continued session's request may name no repo.
        workdir: None,
        idempotency_key: None,
        images: Vec::new(),
        plan: None,
        ..above.request.clone()
    };
    request.validate()?;
    let mut evidence = blank_evidence(recorder.actor(), &request, &above.session.session)?;
    evidence.parent_run_id = Some(recorder.run_id().to_owned());
    evidence.profile = profile_evidence(&resolved);
    let tool_profile = Some(serde_json::to_value(&resolved.toolset.profile)?);
    let (kind, repo) =
        (RunKind::Subagent(Arc::clone(parent)), above.session.session.repo.as_deref());
    let mut selection = above.host.selector.select(resolved, repo, &kind, &mut evidence).await;
    let mut secrets = parent.selection().secrets.clone();
    if let Ok(chosen) = &mut selection {
        chosen.secrets.extend(secrets.clone());
        let read = chosen.read_slow_secrets().await;
        secrets = chosen.secrets.clone();
        selection = read.and(selection);
    }
    let masker = above.storage().masker(&secrets)?;
    masker.string(&mut evidence.title);
    let stored = StoredRun {
        evidence,
        session_id: recorder.session_id().to_owned(),
        idempotency_key: None,
        request_digest: Digest::of_json(&request)?,
        tool_profile,
        span: None,
    };
    let recorder = Arc::new(recorder.for_subagent(&stored, masker));
    Ok((
        AcceptedRun { kind, recorder, request, chat: ChatTurn::default(), ..above.clone() },
        stored,
        selection,
    ))
}

/// Shows a parent's sandbox what a subagent did in its own, without losing what changed there meanwhile.
async fn catch_up(behind: Option<&dyn Workspace>) -> Result<()> {
    let Some(workspace) = behind else { return Ok(()) };
    workspace.pull().await?;
    workspace.push(None).await
}
