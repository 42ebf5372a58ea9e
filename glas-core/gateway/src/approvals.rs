//! Listing and answering stored approvals, and taking grants of hosts back. A run asks for one in `glas-enforce`.

use std::sync::Arc;

use glas_core::actor::{Actor, ActorType, Caller};
use glas_core::approval::{Answer, Answered, Approval, ApprovalStatus, Choice, HostGrant};
use glas_core::journal::NetworkRevoked;
use glas_core::{Code, Error, Result, Timestamp};
use glas_enforce::approvals::{is_overdue, settle};
use glas_store::StoredApproval;

use crate::sessions::Sessions;
use crate::storage::Storage;
use crate::{access, waiting};

const MAX_COMMENT_BYTES: usize = 4096;
/// A shorter start, such as `ask_`, could answer an approval that the person has never seen.
const MIN_ID_BYTES: usize = 8;

pub(crate) struct ApprovalService {
    storage: Arc<Storage>,
    sessions: Arc<Sessions>,
}

impl ApprovalService {
    pub(crate) fn new(storage: &Arc<Storage>, sessions: &Arc<Sessions>) -> Self {
        Self { storage: storage.clone(), sessions: sessions.clone() }
    }

    pub(crate) async fn pending(&self, caller: &Caller) -> Result<Vec<Approval>> {
        let live = self.storage.store().read(|store| store.live_approvals(None)).await?;
        let mut pending = Vec::new();
        for StoredApproval { approval, .. } in live {
            if is_overdue(&approval) {
                self.settle(&approval, &approval.actor.clone(), ApprovalStatus::Expired, None)
                    .await?;
            } else if approval.status == ApprovalStatus::Pending
                && self.is_seen_by(caller, &approval).await?
            {
                pending.push(approval);
            }
        }
        Ok(pending)
    }

    pub(crate) async fn find(&self, caller: &Caller, id: &str) -> Result<Approval> {
        let approval = self.named(caller, id).await?;
        if is_overdue(&approval) {
            return self.settle(&approval, &approval.actor, ApprovalStatus::Expired, None).await;
        }
        Ok(approval)
    }

    pub(crate) async fn answer(
        &self,
        caller: &Caller,
        id: &str,
        answer: Answer,
    ) -> Result<Approval> {
        if caller.actor.kind != ActorType::Adm {
            return Err(Error::new(Code::FORBIDDEN, format!("{} is not a person", caller.actor))
                .hint("only an `adm` actor can answer an approval"));
        }
        if answer.comment.as_ref().is_some_and(|comment| comment.len() > MAX_COMMENT_BYTES) {
            return Err(Error::new(Code::BAD_REQUEST, "the comment is longer than 4 KiB")
                .hint("shorten it"));
        }
        let approval = self.find(caller, id).await?;
        access::check_own(caller, &approval.actor, &approval.id)?;
        self.sessions.check_reach(caller, &approval.session_id).await?;
        let for_repo = answer.choice == Choice::ApproveForRepo;
        if for_repo && approval.host_repo().is_none() {
            let cause = "only a host can be approved for a repo, in a run that has one";
            return Err(
                Error::new(Code::BAD_REQUEST, cause).hint("approve it once, or for the session")
            );
        }
        let status = match answer.choice {
            Choice::Approve | Choice::ApproveForSession | Choice::ApproveForRepo => {
                ApprovalStatus::Approved
            }
            Choice::Deny => ApprovalStatus::Denied,
        };
        let answered = Answered {
            by: caller.actor.clone(),
            channel: caller.channel.clone(),
            at: Timestamp::now(),
            comment: answer.comment.filter(|comment| !comment.trim().is_empty()),
            // A plan, a question or a proposal is put anew each time, however alike.
            for_session: answer.choice == Choice::ApproveForSession
                && !self.storage.session(&approval.session_id).await?.proposals
                && ![Approval::PLAN, Approval::QUESTION].contains(&approval.rule.as_str()),
            for_repo,
            in_advance: false,
        };
        let at = answered.at;
        let settled = self.settle(&approval, &caller.actor, status, Some(answered)).await?;
        if settled.answer.as_ref().is_none_or(|answer| answer.at != at) {
            let cause = format!(
                "the approval {} is no longer pending: it is {}",
                settled.id, settled.status
            );
            return Err(Error::new(Code::CONFLICT, cause)
                .hint("`glas-harness approvals` lists those that are"));
        }
        Ok(settled)
    }

    pub(crate) async fn host_grants(&self, caller: &Caller) -> Result<Vec<HostGrant>> {
        let live = self.storage.store().read(|store| store.live_approvals(None)).await?;
        let grants = live.iter().filter_map(|stored| stored.approval.host_grant());
        Ok(grants.filter(|grant| access::may_see(caller, &grant.actor)).collect())
    }

    pub(crate) async fn revoke_host_grant(&self, caller: &Caller, id: &str) -> Result<HostGrant> {
        let (grants, id) = (self.host_grants(caller).await?, id.trim());
        let found = grants.into_iter().find(|grant| grant.approval_id.eq_ignore_ascii_case(id));
        let grant = found.ok_or_else(|| {
            Error::new(Code::NOT_FOUND, format!("`{id}` grants no host"))
                .hint("`glas-harness hosts` lists the grants that hold")
        })?;
        let approval = self.find(caller, &grant.approval_id).await?;
        let (store, run) = (self.storage.store(), self.storage.run(&approval.run_id).await);
        let ended = StoredApproval::new(approval, false);
        match run {
            Ok(run) => {
                let (approval_id, host) = (grant.approval_id.clone(), grant.host.clone());
                let recorder = self.storage.recorder_for(&run, &caller.actor)?;
                let revoked = recorder.commit(move |writer| {
                    writer.store().put_approval(&ended)?;
                    writer.record(&NetworkRevoked { approval_id, host })
                });
                revoked.await?;
            }
            // A grant for a repo outlasts the journal that `gc` has removed.
            Err(error) if error.code == Code::NOT_FOUND => {
                store.write(&grant.session_id, move |store| store.put_approval(&ended)).await?;
            }
            Err(error) => return Err(error),
        }
        store.wake_owner(&grant.session_id);
        Ok(grant)
    }

    /// Settled approvals count too, so that the start of an old id never comes to mean a new one.
    async fn named(&self, caller: &Caller, id: &str) -> Result<Approval> {
        let start = id.trim().to_ascii_lowercase();
        if start.len() < MIN_ID_BYTES {
            return Err(StoredApproval::unknown(id).hint(format!(
                "give at least the first {MIN_ID_BYTES} characters of an id that `glas-harness approvals` lists"
            )));
        }
        let found = self.storage.store().read(move |store| store.approvals_starting(&start));
        let mut seen = None;
        for StoredApproval { approval, .. } in found.await? {
            if self.is_seen_by(caller, &approval).await? && seen.replace(approval).is_some() {
                let cause = format!("several approvals start with `{}`", id.trim());
                return Err(Error::new(Code::BAD_REQUEST, cause).hint("give more of the id"));
            }
        }
        seen.ok_or_else(|| StoredApproval::unknown(id))
    }

    async fn is_seen_by(&self, caller: &Caller, approval: &Approval) -> Result<bool> {
        if access::may_see(caller, &approval.actor) {
            return Ok(true);
        }
        // A grant for a repo outlasts its session.
        match self.sessions.is_owned_by(caller, &approval.session_id).await {
            Err(error) if error.code == Code::NOT_FOUND => Ok(false),
            owned => owned,
        }
    }

    async fn settle(
        &self,
        approval: &Approval,
        actor: &Actor,
        status: ApprovalStatus,
        answer: Option<Answered>,
    ) -> Result<Approval> {
        let recorder =
            self.storage.recorder_for(&self.storage.run(&approval.run_id).await?, actor)?;
        let id = approval.id.clone();
        let settled = recorder.commit(move |writer| {
            let was_pending =
                writer.store().approval(&id)?.approval.status == ApprovalStatus::Pending;
            let settled = settle(writer, &id, status, answer)?;
            if was_pending {
                waiting::note_answer(writer.store(), &settled)?;
            }
            Ok(settled)
        });
        let settled = settled.await?;
        self.storage.store().wake_owner(&settled.session_id);
        Ok(settled)
    }
}
