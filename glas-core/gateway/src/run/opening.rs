//! A run's first records, and the evidence that it starts from.

use glas_catalog::Resolved;
use glas_core::Result;
use glas_core::actor::Actor;
use glas_core::digest::Digest;
use glas_core::evidence::{ExecutionEvidence, ProfileEvidence, Readiness};
use glas_core::id::new_id;
use glas_core::request::ExecutionRequest;
use glas_core::session::Session;
use glas_store::Durability;

use super::Run;
use crate::checkout::TERMINAL;
use crate::recorder::Recorder;
use glas_core::journal::ProofStarted;
use glas_core::journal::{PinnedDocument, ProfileResolved, RunStarted};

impl Run {
    /// Not synced: the run's first decision carries it to the disk, and nothing acts before that.
    pub(super) async fn record_start(
        &self,
        request: ExecutionRequest,
        pinned: Option<ProfileResolved>,
        proof: Option<ProofStarted>,
    ) -> Result<()> {
        let started = RunStarted {
            request: as_recorded(request),
            caller: self.caller.actor.clone(),
            channel: self.caller.channel.clone(),
            approvals: self.approvals,
        };
        let (run, mut session) = (self.stored.clone(), self.session.clone());
        self.recorder
            .write(Durability::Ordered, move |writer| {
                if !writer.recorder.is_subagent() {
                    // An earlier sandbox may have been destroyed since the session was read.
                    if session.session.sandbox.is_some() {
                        session.session.sandbox =
                            writer.store.session(&run.session_id)?.session.sandbox;
                    }
                    writer.store.put_session(&session)?;
                }
                writer.store.put_run(&run)?;
                if started.channel == TERMINAL && !writer.recorder.is_subagent() {
                    writer.store.mark_terminal_run(&run)?;
                }
                writer.record(&started)?;
                pinned.iter().try_for_each(|pinned| writer.record(pinned))?;
                proof.iter().try_for_each(|proof| writer.record(proof))
            })
            .await
    }
}

/// Records hold the digest of each image in place of its data.
pub(super) fn as_recorded(mut request: ExecutionRequest) -> ExecutionRequest {
    for image in &mut request.images {
        image.data = Digest::of(&image.data).to_string();
    }
    request
}

pub(super) fn blank_evidence(
    actor: &Actor,
    request: &ExecutionRequest,
    session: &Session,
) -> Result<ExecutionEvidence> {
    Ok(ExecutionEvidence::new(new_id("run")?, actor.clone(), request, session))
}

pub(super) fn profile_evidence(resolved: &Resolved) -> ProfileEvidence {
    ProfileEvidence {
        reference: resolved.reference.clone(),
        digest: Some(resolved.digest.clone()),
        readiness: Some(resolved.profile.readiness.state),
    }
}

pub(super) fn pin(resolved: &Resolved) -> Result<ProfileResolved> {
    let Resolved { reference, digest, toolset, instructions, profile, .. } = resolved;
    let pinned = |document: &glas_catalog::Instruction| PinnedDocument {
        reference: document.reference(),
        digest: document.digest(),
    };
    Ok(ProfileResolved {
        profile: PinnedDocument { reference: reference.clone(), digest: digest.clone() },
        tool_profile: PinnedDocument {
            reference: toolset.reference.clone(),
            digest: toolset.digest.clone(),
        },
        instructions: instructions.iter().map(pinned).collect(),
        limits: serde_json::to_value(profile.limits)?,
    })
}

pub(super) fn announce_proof_attempt(recorder: &Recorder, resolved: &Resolved) {
    let readiness = &resolved.profile.readiness;
    if readiness.state == Readiness::Unverified {
        let reason = readiness.reason.as_deref().unwrap_or_default();
        recorder.notice(
            format!(
                "{} is unverified, so this run is a proof attempt. {reason}",
                resolved.reference
            )
            .trim_end(),
        );
    }
}
