//! Following a checkout that has moved.

use std::path::PathBuf;

use glas_checkpoint::SnapshotScope;
use glas_core::actor::Caller;
use glas_core::journal::{Act, ActFinished, ActStarted, CallStatus};
use glas_core::{Code, Error, Result};
use glas_journal::JournalWriter;

use crate::access;
use crate::sessions::OwnedSession;
use crate::storage::Storage;

/// The caller must be able to reach both the old place and the new one. Naming the old place
/// confirms that the folder there is the checkout.
pub(crate) async fn relocate_session(
    storage: &Storage,
    caller: &Caller,
    owned: &mut OwnedSession,
    repo: PathBuf,
) -> Result<()> {
    let session = &owned.stored.session;
    access::check_reach(caller, &session.profile_ref, session)?;
    let is_there = session.repo.as_ref() == Some(&repo);
    if owned.stored.checked.is_none() || session.repo.is_none() {
        let cause = format!("the session {} has no copy of that repo", session.id);
        let error = Error::new(Code::BAD_REQUEST, cause);
        return if is_there {
            Ok(())
        } else {
            Err(error.hint("leave the repo out, or start a new session"))
        };
    }
    let (files, root) = (storage.open_files(&session.id).await?, repo.clone());
    let relocate = move |files: &mut glas_checkpoint::SessionFiles| {
        if is_there && (!files.has_checkout() || files.checkout().is_ok()) {
            Ok(false)
        } else {
            files.relocate(&root).map(|()| true)
        }
    };
    if !files.with(relocate).await? {
        return Ok(());
    }
    files.send(SnapshotScope::Checkpoints).await?;
    let recorder =
        storage.recorder_for(&storage.run(&session.last_run_id).await?, &caller.actor)?;
    let (act, channel) = (Act::Relocate { repo: repo.clone() }, caller.channel.clone());
    let record = move |writer: &mut JournalWriter<'_>| {
        writer.record(&ActStarted { act: act.clone(), channel, files: Vec::new() })?;
        writer.record(&ActFinished { act, status: CallStatus::Ok, detail: None })?;
        writer.store().relocate_runs(writer.recorder().session_id(), &repo)?;
        writer.update_session(|stored| {
            stored.session.repo = Some(repo);
        })
    };
    owned.stored = recorder.commit(record).await?;
    Ok(())
}
