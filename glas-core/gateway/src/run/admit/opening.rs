//! What a run's first records hold, and the evidence that it starts from.

use glas_catalog::Resolved;
use glas_core::Result;
use glas_core::actor::Actor;
use glas_core::digest::Digest;
use glas_core::evidence::{ExecutionEvidence, ProfileEvidence, Readiness};
use glas_core::id::new_id;
use glas_core::journal::{PinnedDocument, ProfileResolved};
use glas_core::request::ExecutionRequest;
use glas_core::session::Session;
use glas_journal::Recorder;

/// Records hold the digest of each image in place of its data.
pub(in crate::run) fn as_recorded(mut request: ExecutionRequest) -> ExecutionRequest {
    for image in &mut request.images {
        image.data = Digest::of(&image.data).to_string();
    }
    request
}

pub(in crate::run) fn blank_evidence(
    actor: &Actor,
    request: &ExecutionRequest,
    session: &Session,
) -> Result<ExecutionEvidence> {
    Ok(ExecutionEvidence::new(new_id("run")?, actor.clone(), request, session))
}

pub(in crate::run) fn profile_evidence(resolved: &Resolved) -> ProfileEvidence {
    ProfileEvidence {
        reference: resolved.reference.clone(),
        digest: Some(resolved.digest.clone()),
        readiness: Some(resolved.profile.readiness.state),
    }
}

pub(in crate::run) fn pin(resolved: &Resolved) -> Result<ProfileResolved> {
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

pub(in crate::run) fn announce_proof_attempt(recorder: &Recorder, resolved: &Resolved) {
    let readiness = &resolved.profile.readiness;
    if readiness.state == Readiness::Unverified {
        let reason = readiness.reason.as_deref().unwrap_or_default();
        let reason = glas_core::text::preview(reason, 120);
        recorder.notice(format!("{} is unverified. {reason}", resolved.reference).trim_end());
    }
}
