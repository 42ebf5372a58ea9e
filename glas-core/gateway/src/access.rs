//! What a caller may see and ask for.

use std::path::Path;

use glas_core::actor::{Actor, Caller};
use glas_core::session::Session;
use glas_core::{Code, Error, Result};
use glas_store::{StoredRun, StoredSession, Transaction};

use crate::Gateway;
use crate::checkout::Checkout;

const MAX_MISSING_FOLDERS: usize = 16;

/// The one actor whose runs the caller sees, or `None` for an operator, who sees all.
pub(crate) fn only_actor(caller: &Caller) -> Option<Actor> {
    caller.limits.as_ref().map(|_| caller.actor.clone())
}

pub(crate) fn may_see(caller: &Caller, owner: &Actor) -> bool {
    caller.limits.is_none() || caller.actor == *owner
}

/// On whose behalf a request acts. Only an operator may name someone else.
pub(crate) fn acting_as(caller: &Caller, named: Option<Actor>) -> Result<Actor> {
    let actor = named.unwrap_or_else(|| caller.actor.clone());
    if !may_see(caller, &actor) {
        return Err(Error::new(
            Code::FORBIDDEN,
            format!("{} may not act as {actor}", caller.actor),
        )
        .hint("leave `actor` out of the request"));
    }
    Ok(actor)
}

pub(crate) fn check_reach(caller: &Caller, profile_ref: &str, session: &Session) -> Result<()> {
    check_profile(caller, profile_ref)?;
    check_url(caller, session.remote.as_ref().map(|remote| &*remote.url))?;
    check_repo(caller, session.repo.as_deref())
}

pub(crate) fn check_profile(caller: &Caller, profile_ref: &str) -> Result<()> {
    if may_use_profile(caller, profile_ref) { Ok(()) } else { Err(out_of_reach(caller, "profile")) }
}

/// A prefix ends where a part of the path does.
pub(crate) fn check_url(caller: &Caller, url: Option<&str>) -> Result<()> {
    let (Some(limits), Some(url)) = (&caller.limits, url) else { return Ok(()) };
    let admits = |prefix: &String| {
        let rest = url.strip_prefix(prefix);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/') || prefix.ends_with('/'))
    };
    if limits.repo_urls.iter().any(admits) { Ok(()) } else { Err(out_of_reach(caller, "repo")) }
}

pub(crate) fn may_use_profile(caller: &Caller, profile_ref: &str) -> bool {
    let limits = caller.limits.as_ref();
    limits.is_none_or(|limits| limits.profiles.iter().any(|name| names_profile(name, profile_ref)))
}

/// A repo that is missing counts by the folder that it would be in, so that the answer does not
/// tell what exists beyond the caller's roots.
pub(crate) fn check_repo(caller: &Caller, repo: Option<&Path>) -> Result<()> {
    let (Some(limits), Some(repo)) = (&caller.limits, repo) else { return Ok(()) };
    let real = repo.ancestors().take(MAX_MISSING_FOLDERS).find_map(|path| path.canonicalize().ok());
    let mut roots = limits.repo_roots.iter().filter_map(|root| root.canonicalize().ok());
    if real.is_some_and(|real| roots.any(|root| real.starts_with(root))) {
        return Ok(());
    }
    Err(out_of_reach(caller, "repo"))
}

fn out_of_reach(caller: &Caller, what: &str) -> Error {
    Error::new(Code::FORBIDDEN, format!("{} may not use that {what}", caller.actor))
        .hint("ask an operator to widen what this caller may reach")
}

/// Whether `name` is `profile_ref`, or its id without the version.
pub(crate) fn names_profile(name: &str, profile_ref: &str) -> bool {
    name == profile_ref || profile_ref.split_once('@').is_some_and(|(id, _)| id == name)
}

impl Gateway {
    /// The run that a command which only reads means.
    pub(crate) async fn visible_run(&self, caller: &Caller, name: &str) -> Result<StoredRun> {
        self.named_run(caller, name, Purpose::Reading).await
    }

    /// As [`visible_run`](Self::visible_run), for a command that changes something. Inside a
    /// checkout, `last` is then never a run on another repo.
    pub(crate) async fn run_to_act_on(&self, caller: &Caller, name: &str) -> Result<StoredRun> {
        self.named_run(caller, name, Purpose::Acting).await
    }

    /// Seeing a session is not enough to act in it: an operator may have started it for this actor.
    pub(crate) async fn check_reach_of(&self, caller: &Caller, session_id: &str) -> Result<()> {
        let session = self.stored_session(session_id).await?.session;
        check_reach(caller, &session.profile_ref, &session)
    }

    /// By its id or the start of that. `last` is the session of the run that `last` is.
    pub(crate) async fn visible_session(
        &self,
        caller: &Caller,
        name: &str,
    ) -> Result<StoredSession> {
        self.named_session(caller, name, Purpose::Reading).await
    }

    /// As [`run_to_act_on`](Self::run_to_act_on), for a session.
    pub(crate) async fn session_to_act_on(
        &self,
        caller: &Caller,
        name: &str,
    ) -> Result<StoredSession> {
        self.named_session(caller, name, Purpose::Acting).await
    }

    async fn named_run(&self, caller: &Caller, name: &str, purpose: Purpose) -> Result<StoredRun> {
        self.recover_all().await?;
        let folder = caller.folder.clone().filter(|_| is_last(name));
        let (name, actor) = (name.to_owned(), only_actor(caller));
        let find = move |store: &Transaction<'_>| {
            let checkout = folder.map(|folder| Checkout::around(store, &folder)).transpose()?;
            let Some(checkout) = checkout.flatten() else {
                return store.find_run(&name, actor.as_ref());
            };
            if let Some(own) = checkout.last_run(store, actor.as_ref())? {
                return Ok(own);
            }
            let newest = store.find_run(&name, actor.as_ref())?;
            if purpose == Purpose::Acting {
                check_is_not_elsewhere(
                    &newest,
                    &store.session(&newest.session_id)?.session,
                    &checkout,
                )?;
            }
            Ok(newest)
        };
        self.store.read(find).await
    }

    async fn named_session(
        &self,
        caller: &Caller,
        name: &str,
        purpose: Purpose,
    ) -> Result<StoredSession> {
        let (given, actor) = (name.to_owned(), only_actor(caller));
        if !is_last(name) {
            return self.store.read(move |store| store.find_session(&given, actor.as_ref())).await;
        }
        let run = self.named_run(caller, name, purpose).await?;
        let stored = self.stored_session(&run.session_id).await?;
        if !stored.listed || !may_see(caller, &stored.session.actor) {
            return Err(StoredSession::unknown(name));
        }
        Ok(stored)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Reading,
    Acting,
}

pub(crate) fn is_last(name: &str) -> bool {
    name.trim().eq_ignore_ascii_case("last")
}

fn check_is_not_elsewhere(run: &StoredRun, session: &Session, checkout: &Checkout) -> Result<()> {
    let repo = match (&session.repo, &session.remote) {
        (Some(repo), _) if !checkout.holds(repo) => repo.display().to_string(),
        (None, Some(remote)) => remote.url.clone(),
        _ => return Ok(()),
    };
    let (run_id, top) = (&run.evidence.run_id, checkout.top.display());
    let cause = format!(
        "{top} has no run from the command line, and the newest run, {run_id}, works on {repo}"
    );
    Err(Error::new(Code::BAD_REQUEST, cause).hint(format!(
        "if you mean that one, give {run_id} or its session {} in place of `last`, and `--repo .` if its checkout has moved here",
        session.id
    )))
}
