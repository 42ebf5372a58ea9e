//! The session that a request runs in: a new one, or the one that it continues.

use std::path::{Path, PathBuf};

use glas_core::actor::{Actor, Caller};
use glas_core::id::new_id;
use glas_core::remote::RemoteRepo;
use glas_core::request::ExecutionRequest;
use glas_core::session::{Session, SessionState};
use glas_core::{Code, Error, Result};
use glas_store::{Handover, StoredSession};

use super::workdir;
use crate::ownership::Owned;
use crate::{Gateway, access};

impl Gateway {
    pub(super) async fn new_session(
        &self,
        actor: &Actor,
        request: &ExecutionRequest,
    ) -> Result<Owned> {
        let profile_ref = request.harness_profile_ref.clone().unwrap_or_default();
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
        let claim = self.store.try_claim(&session.id).await?;
        let claim =
            claim.ok_or_else(|| Error::new(Code::INTERNAL, "a new session's id is in use"))?;
        let stored = StoredSession {
            session,
            listed: true,
            checked: None,
            undone_at: None,
            pins: std::collections::BTreeMap::new(),
            proposals: false,
            snapshot: None,
            busy: None,
            handover: Handover::default(),
        };
        Ok(Owned { stored, claim })
    }

    pub(super) async fn continue_session(
        &self,
        caller: &Caller,
        id: &str,
        request: &ExecutionRequest,
    ) -> Result<Owned> {
        let session = self.session_to_act_on(caller, id).await?.session;
        let moves =
            request.workdir.as_ref().is_some_and(|given| !workdir::is_same(given, &session));
        let Session { id, profile_ref, repo, remote, workdir, .. } = session;
        let bad = |cause: String, fix: &str| {
            Err(Error::new(Code::BAD_REQUEST, format!("the session {id} {cause}")).hint(fix))
        };
        if request
            .harness_profile_ref
            .as_ref()
            .is_some_and(|name| !access::names_profile(name, &profile_ref))
        {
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
        let mut owned = self.own(&id).await?;
        if owned.stored.session.state == SessionState::Dead {
            return bad(
                "has ended".into(),
                "start a new one: leave the session out and name a profile",
            );
        }
        // A chat names its repo with every message, which confirms nothing.
        if let Some(named) = named.filter(|named| Some(named) != repo.as_ref()) {
            self.relocate_session(caller, &mut owned, named).await?;
        }
        Ok(owned)
    }
}

pub(crate) fn find_repo(repo: &Path) -> Result<PathBuf> {
    let cause = match repo.canonicalize() {
        Ok(real) if real.is_dir() && real.to_str().is_some() => return Ok(real),
        Ok(_) => "it is not a folder with a path in UTF-8".to_owned(),
        Err(error) => error.to_string(),
    };
    Err(Error::new(
        Code::BAD_REQUEST,
        format!("the repo {} cannot be used: {cause}", repo.display()),
    )
    .hint("name the folder that the agent should work on"))
}
