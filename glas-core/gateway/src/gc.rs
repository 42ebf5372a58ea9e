//! Freeing old workspaces and checkpoints.

use std::time::Duration;

use glas_checkpoint::{Cache, SessionFiles};
use glas_core::{Code, Result, Timestamp};
use glas_enforce::approvals::is_overdue;
use glas_enforce::files::{self, blocking};
use glas_store::{StoredRun, StoredSession, Transaction};
use serde::Serialize;

use crate::sandboxes::{Reaper, name_for};
use crate::sessions::{OwnedSession, Sessions};
use crate::storage::Storage;

/// What [`Gateway::gc`](crate::Gateway::gc) takes away.
#[derive(Clone, Copy, Debug)]
pub struct GcOptions {
    /// Only sessions in which nothing has happened for this long.
    pub older_than: Duration,
    /// Also sessions that have the only copy of some work, an approval still pending, or a sandbox
    /// that cannot be destroyed.
    pub unapplied: bool,
    /// Also their runs' journals, evidence and patches.
    pub journals: bool,
    /// Whether to remove anything, or only to say what would go.
    pub remove: bool,
}

/// A session that is old enough to go.
#[derive(Clone, Debug, Serialize)]
pub struct Garbage {
    pub session_id: String,
    pub title: String,
    /// The size of its files and checkpoints.
    pub bytes: u64,
    pub runs: usize,
    /// Why it stays all the same.
    pub kept_because: Option<String>,
}

pub(crate) struct GarbageCollector<'a> {
    storage: &'a Storage,
    sessions: &'a Sessions,
    reaper: &'a Reaper,
}

impl<'a> GarbageCollector<'a> {
    pub(crate) fn new(storage: &'a Storage, sessions: &'a Sessions, reaper: &'a Reaper) -> Self {
        Self { storage, sessions, reaper }
    }

    pub(crate) async fn run(&self, options: GcOptions) -> Result<Vec<Garbage>> {
        let cutoff = Timestamp::now().checked_sub(options.older_than).unwrap_or(Timestamp::MIN);
        let is_garbage = |stored: &StoredSession| {
            stored.session.updated_at <= cutoff
                && (options.journals
                    || stored.checked.is_some()
                    || stored.snapshot.is_some()
                    || self.storage.folders().session(&stored.session.id).exists())
        };
        if options.remove {
            self.storage.store().give_up_reserve().await?;
            self.reaper.reap(|_| true).await;
        }
        let mut garbage = self.remove_orphans(options).await?;
        #[expect(
            clippy::redundant_closure_for_method_calls,
            reason = "the method is not general over lifetimes"
        )]
        for stored in self.storage.store().read(|store| store.all_sessions()).await? {
            if !is_garbage(&stored) {
                continue;
            }
            match self.sessions.try_own(&stored.session.id).await {
                Ok(Some(owned)) if is_garbage(&owned.stored) => {
                    garbage.push(self.collect(&owned, options).await?);
                }
                Ok(_) => {}
                Err(error) => garbage.push(Garbage {
                    kept_because: Some(format!("it cannot be recovered: {error}")),
                    ..self.measure(&stored).await?.0
                }),
            }
        }
        if options.remove {
            let (caches, sessions) =
                (self.storage.folders().repos(), self.storage.folders().sessions());
            blocking(move || {
                Cache::tidy(&caches, &sessions);
                Ok(())
            })
            .await?;
        }
        if options.remove
            && options.journals
            && let Err(error) = self.storage.store().shrink().await
        {
            tracing::warn!(%error, "the store keeps its size, and reuses the room");
        }
        Ok(garbage)
    }

    /// Removes this machine's copies of sessions that another has gone on with, or removed. Gives
    /// those that stay although the store no longer knows them.
    async fn remove_orphans(&self, options: GcOptions) -> Result<Vec<Garbage>> {
        let mut kept = Vec::new();
        if !self.storage.store().is_shared() {
            return Ok(kept);
        }
        for entry in fs_err::read_dir(self.storage.folders().sessions())? {
            let id = entry?.file_name().to_string_lossy().into_owned();
            let (folder, Some(_claim)) =
                (self.storage.folders().session(&id), self.storage.store().try_claim_here(&id)?)
            else {
                continue;
            };
            let stored = match self.storage.session(&id).await {
                Err(error) if error.code == Code::NOT_FOUND => None,
                stored => Some(stored?),
            };
            let newest = stored.as_ref().and_then(|stored| stored.snapshot.as_ref());
            if SessionFiles::snapshot_in(&folder).is_none_or(|here| Some(&here) == newest) {
                continue;
            }
            // A session that goes on elsewhere gets its turn when it is old enough.
            let is_forced = options.unapplied && stored.is_none();
            match if is_forced { None } else { self.left_here(&id).await? } {
                None if options.remove => files::remove(folder).await?,
                Some(reason) if stored.is_none() => kept.push(Garbage {
                    session_id: id,
                    title: String::new(),
                    bytes: blocking(move || Ok(SessionFiles::disk_usage(&folder))).await?,
                    runs: 0,
                    kept_because: Some(reason),
                }),
                _ => {}
            }
        }
        Ok(kept)
    }

    /// Says so if this machine's copy of a session has ignored files, which never reach the store.
    async fn left_here(&self, session_id: &str) -> Result<Option<String>> {
        let folder = self.storage.folders().session(session_id);
        let look = move || {
            let has_any = || SessionFiles::read(&folder)?.has_untracked_files();
            Ok(SessionFiles::snapshot_in(&folder).is_some() && has_any().unwrap_or(false))
        };
        Ok(blocking(look)
            .await?
            .then(|| "it has files that were left behind on this machine".into()))
    }

    async fn measure(&self, stored: &StoredSession) -> Result<(Garbage, Vec<StoredRun>)> {
        let session = &stored.session;
        let folder = self.storage.folders().session(&session.id);
        let runs = self.storage.runs_of(&session.id).await?;
        let garbage = Garbage {
            session_id: session.id.clone(),
            title: session.title.clone(),
            bytes: blocking(move || Ok(SessionFiles::disk_usage(&folder))).await?,
            runs: runs.len(),
            kept_because: None,
        };
        Ok((garbage, runs))
    }

    async fn collect(&self, owned: &OwnedSession, options: GcOptions) -> Result<Garbage> {
        let session = &owned.stored.session;
        let folder = self.storage.folders().session(&session.id);
        let (mut garbage, runs) = self.measure(&owned.stored).await?;
        if owned.stored.background.is_some() {
            garbage.kept_because = Some("a chat or a launch has programs running in it".into());
            return Ok(garbage);
        }
        if !options.unapplied {
            garbage.kept_because = self.reason_to_keep(&owned.stored).await?;
        }
        if options.remove && garbage.kept_because.is_none() {
            garbage.kept_because = self.give_up_sandboxes(&session.id, options.unapplied).await?;
        }
        if !options.remove {
        } else if garbage.kept_because.is_some() {
            // The working folder is only a cache. One that cannot be given up stays.
            let _ = blocking(move || SessionFiles::open(&folder)?.drop_folder()).await;
        } else {
            // The files go first, since the store may need their room for its own writes.
            for folder in runs
                .iter()
                .flat_map(|run| [run.evidence.run_id.clone(), name_for(&run.evidence.run_id)])
                .map(|name| self.storage.folders().scratch(&name))
                .chain([self.storage.folders().scratch(&session.id), folder])
            {
                files::remove(folder).await?;
            }
            self.sessions.end(owned, None, "gc").await?;
            let id = session.id.clone();
            let forget = move |store: &Transaction<'_>| {
                if options.journals { store.delete_session(&id) } else { store.empty_session(&id) }
            };
            self.storage.store().write(&session.id, forget).await?;
        }
        Ok(garbage)
    }

    /// Why a session's sandbox keeps it from going. With `force`, only one that is in use does.
    async fn give_up_sandboxes(&self, session_id: &str, force: bool) -> Result<Option<String>> {
        for left in
            self.reaper.remembered().await?.into_iter().filter(|left| left.session_id == session_id)
        {
            let Some(_claim) = self.storage.store().try_claim(&left.name).await? else {
                return Ok(Some("another process holds its sandbox".into()));
            };
            if !force {
                let cause = left.cause.unwrap_or_default();
                return Ok(Some(format!("its sandbox cannot be destroyed: {cause}")));
            }
            self.reaper.abandon(left).await?;
        }
        Ok(None)
    }

    async fn reason_to_keep(&self, stored: &StoredSession) -> Result<Option<String>> {
        let id = stored.session.id.clone();
        let live = self.storage.store().read(move |store| store.live_approvals(Some(&id))).await?;
        let mut open = live.iter().filter(|live| !is_overdue(&live.approval));
        if open.any(|live| stored.handover.approvals.contains(&live.approval.id)) {
            return Ok(Some("a call waits for its approval".into()));
        }
        if stored.checked.is_none() {
            return self.left_here(&stored.session.id).await;
        }
        let only_copy = async {
            self.storage.open_files(&stored.session.id).await?.with(|files| files.only_copy()).await
        };
        Ok(match only_copy.await {
            Ok(reason) => reason.map(str::to_owned),
            // An earlier `gc` was cut short.
            Err(_)
                if stored.snapshot.is_none()
                    && !self.storage.folders().session(&stored.session.id).exists() =>
            {
                None
            }
            Err(error) => Some(format!("its checkpoints cannot be read: {error}")),
        })
    }
}
