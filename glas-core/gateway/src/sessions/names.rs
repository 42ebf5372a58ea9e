//! Which run or session a caller means by an id, the start of one, or `last`.

use glas_core::actor::Caller;
use glas_core::session::Session;
use glas_core::{Code, Error, Result};
use glas_store::{StoredRun, StoredSession, Transaction};

use super::Sessions;
use super::checkout::Checkout;
use crate::access::{check_own, may_see, only_actor};
use crate::storage::Storage;

/// Finds only what the caller may see. A run whose process has died is closed before it is found.
#[derive(Clone, Copy)]
pub(crate) struct Names<'a> {
    storage: &'a Storage,
    sessions: &'a Sessions,
}

impl<'a> Names<'a> {
    pub(super) fn new(storage: &'a Storage, sessions: &'a Sessions) -> Self {
        Self { storage, sessions }
    }

    pub(crate) async fn run_to_read(self, caller: &Caller, name: &str) -> Result<StoredRun> {
        self.named_run(caller, name, Purpose::Read).await
    }

    /// Inside a checkout, `last` is then never a run on another repo.
    pub(crate) async fn run_to_change(self, caller: &Caller, name: &str) -> Result<StoredRun> {
        let run = self.named_run(caller, name, Purpose::Change).await?;
        check_own(caller, &run.evidence.actor, &run.evidence.run_id)?;
        Ok(run)
    }

    /// As [`run_to_read`](Self::run_to_read), and it fails for a run that still goes on.
    pub(crate) async fn ended_run(self, caller: &Caller, name: &str) -> Result<StoredRun> {
        let run = self.run_to_read(caller, name).await?;
        if run.evidence.outcome.is_none() {
            let id = run.evidence.run_id;
            return Err(Error::new(Code::CONFLICT, format!("{id} is still running"))
                .hint(format!("wait for it, or stop it with `glas-harness cancel {id}`")));
        }
        Ok(run)
    }

    /// `last` is the session of the run that `last` is.
    pub(crate) async fn session_to_read(
        self,
        caller: &Caller,
        name: &str,
    ) -> Result<StoredSession> {
        self.named_session(caller, name, Purpose::Read).await
    }

    pub(crate) async fn session_to_change(
        self,
        caller: &Caller,
        name: &str,
    ) -> Result<StoredSession> {
        self.named_session(caller, name, Purpose::Change).await
    }

    async fn named_run(self, caller: &Caller, name: &str, intent: Purpose) -> Result<StoredRun> {
        self.sessions.recover_all().await?;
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
            if intent == Purpose::Change {
                check_is_not_elsewhere(
                    &newest,
                    &store.session(&newest.session_id)?.session,
                    &checkout,
                )?;
            }
            Ok(newest)
        };
        self.storage.store().read(find).await
    }

    async fn named_session(
        self,
        caller: &Caller,
        name: &str,
        intent: Purpose,
    ) -> Result<StoredSession> {
        let (given, actor) = (name.to_owned(), only_actor(caller));
        if !is_last(name) {
            return self
                .storage
                .store()
                .read(move |store| store.find_session(&given, actor.as_ref()))
                .await;
        }
        let run = self.named_run(caller, name, intent).await?;
        let stored = self.storage.session(&run.session_id).await?;
        if !stored.listed || !may_see(caller, &stored.session.actor) {
            return Err(StoredSession::unknown(name));
        }
        Ok(stored)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Read,
    Change,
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
    let (run_id, top) = (&run.evidence.run_id, checkout.top().display());
    let cause = format!(
        "{top} has no run from the command line, and the newest run, {run_id}, works on {repo}"
    );
    Err(Error::new(Code::BAD_REQUEST, cause).hint(format!(
        "if you mean that one, give {run_id} or its session {} in place of `last`, and `--repo .` if its checkout has moved here",
        session.id
    )))
}
