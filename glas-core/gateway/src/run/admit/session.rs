//! The session that a request runs in: a new one, or the one that it continues.

use glas_core::actor::{Actor, Caller};
use glas_core::id::new_id;
use glas_core::remote::RemoteRepo;
use glas_core::request::ExecutionRequest;
use glas_core::session::{Session, SessionState};
use glas_core::{Code, Error, Result};
use glas_store::{Handover, StoredSession};

use crate::access::{self, find_repo};
use crate::acts::relocate_session;
use crate::run::workdir;
use crate::sessions::{OwnedSession, Sessions};
use crate::storage::Storage;
use crate::waiting;

pub(super) async fn new_session(
    storage: &Storage,
    actor: &Actor,
    request: &ExecutionRequest,
) -> Result<OwnedSession> {
    let profile_ref =
        storage.full_profile_name(request.harness_profile_ref.as_deref().unwrap_or(""));
    let mut session =
        Session::new(new_id("ses")?, actor.clone(), profile_ref, request.title.clone());
    session.repo = request.repo.as_deref().map(find_repo).transpose()?;
    session.remote = request.repo_url.clone().map(|url| RemoteRepo {
        url,
        revision: request.revision.clone(),
        commit: None,
    });
    if let Some(given) = &request.workdir {
        session.workdir = workdir::choose(given, &session)?;
    }
    let claim = storage.store().try_claim(&session.id).await?;
    let claim = claim.ok_or_else(|| Error::new(Code::INTERNAL, "a new session's id is in use"))?;
    let stored = StoredSession {
        session,
        listed: true,
        checked: None,
        undone_at: None,
        pins: std::collections::BTreeMap::new(),
        proposals: false,
        snapshot: None,
        background: None,
        shown: None,
        busy: None,
        handover: Handover::default(),
    };
    Ok(OwnedSession { stored, claim })
}

/// Owns the session `id`, if the request fits the profile, the repo and the workdir that it has.
pub(super) async fn continue_session(
    storage: &Storage,
    sessions: &Sessions,
    caller: &Caller,
    id: &str,
    request: &ExecutionRequest,
) -> Result<OwnedSession> {
    let session = sessions.names().session_to_change(caller, id).await?.session;
    let moves = request.workdir.as_ref().is_some_and(|given| !workdir::is_same(given, &session));
    let Session { id, profile_ref, repo, remote, workdir, .. } = session;
    let bad = |cause: String, fix: &str| {
        Err(Error::new(Code::BAD_REQUEST, format!("the session {id} {cause}")).hint(fix))
    };
    let is_its_profile = |name: &str| {
        access::names_profile(name, &profile_ref)
            || access::names_profile(&storage.full_profile_name(name), &profile_ref)
    };
    if !request.harness_profile_ref.as_deref().is_none_or(is_its_profile) {
        return bad(
            format!("runs on {profile_ref}"),
            "leave the profile out, or start a new session",
        );
    }
    let same_remote = |remote: &RemoteRepo| {
        Some(&remote.url) == request.repo_url.as_ref()
            && [&None, &remote.revision, &remote.commit].contains(&&request.revision)
    };
    let named = request.repo.as_deref().map(find_repo).transpose()?;
    if named.is_some() && repo.is_none()
        || request.repo_url.is_some() && !remote.as_ref().is_some_and(same_remote)
    {
        let fetched = remote.map(|remote| {
            format!("{} at {}", remote.url, remote.revision.as_deref().unwrap_or("HEAD"))
        });
        let repo = repo.as_ref().map(|repo| repo.display().to_string()).or(fetched);
        let repo = repo.as_deref().unwrap_or("no repo");
        return bad(format!("works on {repo}"), "leave the repo out, or start a new session");
    }
    if moves {
        let own = workdir.map(|own| format!("in `{}`", own.display()));
        return bad(
            format!("starts {}", own.as_deref().unwrap_or("at the top of its workspace")),
            "leave the workdir out, or start a new session",
        );
    }
    let mut owned = sessions.own(&id).await?;
    if owned.stored.session.state == SessionState::Dead {
        return bad(
            "has ended".into(),
            "start a new one: leave the session out and name a profile",
        );
    }
    waiting::require_none_of_others(storage, &id, caller).await?;
    // A chat names its repo with every message, which confirms nothing.
    if let Some(named) = named.filter(|named| Some(named) != repo.as_ref()) {
        relocate_session(storage, caller, &mut owned, named).await?;
    }
    Ok(owned)
}
