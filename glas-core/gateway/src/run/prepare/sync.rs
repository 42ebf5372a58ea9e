//! Brings a further run's workspace up to date with its checkout, and tells the agent and the caller.

use glas_checkpoint::{Source, Synced};
use glas_core::Result;
use glas_core::journal::WorkspaceSynced;
use glas_enforce::ChangeGuard;
use glas_enforce::files::{labels, list};

use crate::run::accepted::AcceptedRun;

/// A checkout that cannot be followed does not stop the run: an apply still merges its work.
pub(super) async fn follow_checkout(
    run: &mut AcceptedRun,
    changes: &ChangeGuard,
    source: Result<Source>,
) -> Result<()> {
    let synced = async {
        // This names a checkout that has moved better than the failed listing does.
        changes.files().with(|files| files.checkout()).await?;
        let live_since = match &run.session.background {
            Some(kept) => run.storage().run(&kept.run_id).await?.span.map(|span| span.to),
            None => None,
        };
        changes.sync(source?, live_since).await
    };
    let (news, record) = match synced.await {
        Ok(None) => return Ok(()),
        Ok(Some(synced)) => {
            run.recorder.notice(&for_caller(&synced));
            let Synced { checkpoint, commit, files, conflicts, busy, .. } = &synced;
            let (checkpoint, commit, conflicts) =
                (*checkpoint, commit.clone(), [conflicts.as_slice(), busy].concat());
            (
                for_agent(&synced),
                Some(WorkspaceSynced { checkpoint, commit, files: labels(files), conflicts }),
            )
        }
        Err(error) => {
            let hint = error.hint.as_ref().map(|hint| format!("; {hint}")).unwrap_or_default();
            run.recorder
                .notice(&format!("the checkout's changes are not synced: {}{hint}", error.message));
            // A sync that failed while it wrote must be finished before the agent sees the files.
            changes.files().with(|files| files.occupy(None)).await?;
            (
                format!(
                    "The workspace could not be brought up to date with the user's checkout: {}.",
                    error.message
                ),
                None,
            )
        }
    };
    let news = run.recorder.masker().text(&news).into_owned();
    run.session.handover.news.push(news.clone());
    let Some(record) = record else { return Ok(()) };
    // Stored, so that the agent still hears of it if this run never reaches the model.
    run.recorder.post(move |writer| {
        writer.update_session(|stored| {
            stored.handover.news.push(news);
        })?;
        writer.record(&record)
    })
}

fn for_caller(synced: &Synced) -> String {
    let mut parts = Vec::new();
    parts.extend((!synced.files.is_empty()).then(|| format!("your changes to {}", files(synced))));
    let rebased = if synced.rebased { ", with the agent's commits rebased onto it" } else { "" };
    parts.extend(synced.commit.as_ref().map(|commit| format!("your HEAD {commit:.12}{rebased}")));
    let mut notice =
        Vec::from_iter((!parts.is_empty()).then(|| format!("synced {}", parts.join(", and "))));
    notice.extend((!synced.conflicts.is_empty()).then(|| {
        let paths = list(synced.conflicts.iter().cloned());
        format!("your changes to {paths} are in conflict with the agent's, so it keeps its own version, and `apply` will report that")
    }));
    notice.extend((!synced.busy.is_empty()).then(|| {
        let paths = list(synced.busy.iter().cloned());
        format!("your changes to {paths} are not synced while a background command writes there")
    }));
    notice.extend((!synced.uncommitted.is_empty()).then(|| {
        let paths = list(synced.uncommitted.iter().cloned());
        format!("the agent's changes to {paths} are no longer in its commits, only in its files")
    }));
    notice.join("; ")
}

fn for_agent(synced: &Synced) -> String {
    let mut sentences = Vec::new();
    sentences.extend((!synced.files.is_empty()).then(|| {
        format!("The user has changed {} in their checkout, and that is now merged into the workspace. Read a file again before you edit it.", files(synced))
    }));
    let rebased = if synced.rebased { ", and your commits were rebased onto it" } else { "" };
    sentences.extend(
        synced
            .commit
            .as_ref()
            .map(|commit| format!("The user's HEAD is now {commit:.12}{rebased}.")),
    );
    sentences.extend((!synced.conflicts.is_empty()).then(|| {
        let paths = list(synced.conflicts.iter().cloned());
        format!("The user's changes to {paths} are in conflict with yours. The workspace keeps your version, and the user will have to resolve that.")
    }));
    sentences.extend((!synced.busy.is_empty()).then(|| {
        let paths = list(synced.busy.iter().cloned());
        format!("The user's changes to {paths} are not merged in while a background command writes there.")
    }));
    sentences.extend((!synced.uncommitted.is_empty()).then(|| {
        let paths = list(synced.uncommitted.iter().cloned());
        format!("Your commits' changes to {paths} did not fit on it, and are now only in the working files.")
    }));
    sentences.join(" ")
}

fn files(synced: &Synced) -> String {
    list(synced.files.iter().map(|file| file.label().path))
}
