//! Holding what background commands change between runs to the rules of the run that left them.
//!
//! It needs only the store and the session's folder, so any owner of the session can do it.

use std::sync::Arc;

use glas_checkpoint::{ScanMode, SnapshotScope};
use glas_core::Result;
use glas_core::evidence::FileChange;
use glas_core::journal::{Record, RolledBack, WorkspaceCheckpointed, bodies};
use glas_enforce::files::list;
use glas_enforce::{ChangeGuard, PolicyStack};
use glas_store::{Chain, StoredRun, StoredSession, Transaction};

use crate::storage::Storage;

/// What a person is told of a check, a sentence each.
#[derive(Default)]
pub(crate) struct Findings {
    pub(super) stopped: Option<String>,
    changed: Vec<String>,
    rolled_back: Vec<String>,
}

impl Findings {
    pub(crate) fn all(self) -> Vec<String> {
        self.stopped.into_iter().chain(self.changed).chain(self.rolled_back).collect()
    }

    /// What a list of the changes does not show by itself.
    pub(crate) fn beside_changes(self) -> Vec<String> {
        Self { changed: Vec::new(), ..self }.all()
    }
}

/// Checkpoints, rolls back what a rule forbids or would ask about, and records both in that run's
/// later chain. It reads `stored` again.
pub(super) async fn check(storage: &Storage, stored: &mut StoredSession) -> Result<Findings> {
    let (Some(background), Some(checked)) = (&stored.background, stored.checked) else {
        return Ok(Findings::default());
    };
    let (run, launched) = (storage.run(&background.run_id).await?, background.launched);
    let later = async || later_records(storage, &run.evidence.run_id).await;
    let (known, policies) = (later().await?.len(), policies(storage, &run).await?);
    let (files, guarded) = (storage.open_files(&run.session_id).await?, policies.guarded_paths());
    let occupy = files.with(move |files| {
        files.keep_guarding(guarded);
        files.occupy(None)
    });
    occupy.await?;
    let recorder = storage.recorder_for(&run, &run.evidence.actor)?;
    let guard = ChangeGuard::reopen(Arc::clone(&recorder), files, policies, checked).await?;
    guard.check_unclaimed(ScanMode::Full).await?;
    guard.files().send(SnapshotScope::Everything).await?;

    let new = later().await?.split_off(known);
    let mut findings = Findings::default();
    let (who, whose) = match (launched, run.evidence.left_running.is_empty()) {
        (false, _) => ("Background commands have", "A background command's change"),
        (true, false) => ("The user, or a background command, has", "A change between turns"),
        (true, true) => ("The user has", "A change by the user"),
    };
    for WorkspaceCheckpointed { files, .. } in bodies(&new)? {
        let changed = format!("{who} changed {}.", named(&files));
        findings.changed.extend((!files.is_empty()).then_some(changed));
    }
    for RolledBack { files, rule, .. } in bodies(&new)? {
        findings.rolled_back.push(format!(
            "{whose} to {} was rolled back: rule `{rule}` does not let it stay.",
            named(&files)
        ));
    }
    findings.rolled_back.dedup();
    tell_agent(storage, stored, [&*findings.changed, &findings.rolled_back].concat()).await?;
    if launched {
        // The person has seen those changes being made.
        findings.changed.clear();
    }
    Ok(findings)
}

/// What has changed, and stayed, in the sandbox that `run_id` left, as far as that has been checked.
pub(crate) async fn changed_since(storage: &Storage, run_id: &str) -> Result<Vec<FileChange>> {
    let found: Vec<WorkspaceCheckpointed> = bodies(&later_records(storage, run_id).await?)?;
    let mut files: Vec<_> = found.into_iter().flat_map(|found| found.files).collect();
    files.sort_by(|a, b| a.path.cmp(&b.path));
    files.dedup();
    Ok(files)
}

async fn later_records(storage: &Storage, run_id: &str) -> Result<Vec<Record>> {
    let id = run_id.to_owned();
    storage.store().read(move |store| store.checked_chain(&id, Chain::Later)).await
}

/// The rules that `run` and its subagents had.
pub(crate) async fn policies(storage: &Storage, run: &StoredRun) -> Result<PolicyStack> {
    let (runs, id) = (storage.runs_of(&run.session_id).await?, &run.evidence.run_id);
    let after = runs.iter().skip_while(|other| other.evidence.run_id != *id).skip(1);
    let subagents = after.take_while(|other| other.evidence.parent_run_id.is_some());
    let policies = PolicyStack::frozen_for_all(run, subagents)?;
    Ok(policies.read_only(storage.ledger(id).await?.is_read_only()))
}

/// Leaves `news` for the session's next run, and reads `stored` again.
pub(super) async fn tell_agent(
    storage: &Storage,
    stored: &mut StoredSession,
    news: Vec<String>,
) -> Result<()> {
    let id = stored.session.id.clone();
    *stored = if news.is_empty() {
        storage.session(&id).await?
    } else {
        let add = move |store: &Transaction<'_>| {
            store.update_session(&id, |stored| stored.handover.add_news(news))
        };
        storage.store().write(&stored.session.id, add).await?
    };
    Ok(())
}

fn named(files: &[FileChange]) -> String {
    list(files.iter().map(|file| file.path.clone()))
}
