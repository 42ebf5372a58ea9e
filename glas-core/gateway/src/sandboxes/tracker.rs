//! What the store and the journal know of one sandbox, whichever run has it.

use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use glas_catalog::{Resolved, SandboxEntry};
use glas_core::journal::{SandboxChanged, SandboxDestroyed};
use glas_core::sandbox::{SandboxContext, SandboxHandle, SandboxProvider, SandboxRequest};
use glas_core::{Code, Error, Result, SecretString, async_trait};
use glas_enforce::files::SharedFiles;
use glas_journal::{Recorder, lock};
use glas_store::{Claim, StoredRun, StoredSandbox, Transaction};

use super::scope::KeptHome;
use super::{DESTROY_TIMEOUT, LimitLog, name_for, remove_scratch, within};
use crate::credentials::Secrets;
use crate::storage::Storage;

pub(super) const DESTROY_FAILED: &str = "destroy_failed";

pub(super) struct SandboxTracker {
    name: String,
    storage: Arc<Storage>,
    entry: SandboxEntry,
    credentials: Vec<String>,
    secrets: Secrets,
    /// Of the newest run that had the sandbox, until it is let go.
    recorder: Mutex<Option<Arc<Recorder>>>,
    /// The files of the run that has it, once they are there.
    files: Mutex<Option<SharedFiles>>,
    /// Taken with the first handle. It keeps other commands from reaping the sandbox.
    claim: Mutex<Option<Claim>>,
    pub(super) limit_log: LimitLog,
}

impl SandboxTracker {
    pub(super) fn new(
        storage: &Arc<Storage>,
        recorder: &Arc<Recorder>,
        resolved: &Resolved,
        secrets: &Secrets,
    ) -> Self {
        Self {
            name: name_for(recorder.run_id()),
            storage: storage.clone(),
            entry: resolved.sandbox.clone(),
            credentials: resolved.provider.describe().credentials,
            secrets: secrets.clone(),
            recorder: Mutex::new(Some(Arc::clone(recorder))),
            files: Mutex::default(),
            claim: Mutex::default(),
            limit_log: LimitLog::default(),
        }
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn works_on(&self, files: &SharedFiles) {
        *lock(&self.files) = Some(files.clone());
    }

    /// Adds what belongs to the sandbox, and not to a run.
    pub(super) fn complete(
        self: &Arc<Self>,
        mut request: SandboxRequest,
        home: Option<&KeptHome>,
    ) -> Result<SandboxRequest> {
        request.scratch = self.storage.folders().make_scratch(&self.name, "own")?;
        request.home = home.map(|home| home.folder().to_owned());
        request.context = self.clone();
        Ok(request)
    }

    /// Whether the sandbox exists outside this process.
    pub(super) fn is_remembered(&self) -> bool {
        lock(&self.claim).is_some()
    }

    /// Writes about the same run through a recorder that does not hold its caller's events open.
    pub(super) fn outlive_run(&self, run: &StoredRun) -> Result<()> {
        let masker = self.storage.masker(&self.secrets)?;
        let recorder = Recorder::new(self.storage.store(), run, &run.evidence.actor, masker);
        *lock(&self.recorder) = Some(Arc::new(recorder));
        lock(&self.files).take();
        Ok(())
    }

    /// Makes the sandbox another run's, and its session's.
    pub(super) async fn pass_to(&self, recorder: &Arc<Recorder>) -> Result<()> {
        let name = self.name.clone();
        recorder
            .commit(move |writer| {
                let Some(mut stored) = writer.store().sandbox(&name)? else { return Ok(()) };
                hide_from_session(writer.store(), &stored)?;
                writer.recorder().run_id().clone_into(&mut stored.run_id);
                writer.recorder().session_id().clone_into(&mut stored.session_id);
                writer.store().update_session(&stored.session_id, |session| {
                    session.session.sandbox = stored.handles.last().cloned();
                })?;
                writer.store().put_sandbox(&stored)
            })
            .await?;
        *lock(&self.recorder) = Some(Arc::clone(recorder));
        Ok(())
    }

    /// A record that cannot be written fails the run at its next one.
    pub(super) fn record_state(&self, sandbox_id: &str, state: &str, detail: Option<String>) {
        let changed = SandboxChanged { sandbox_id: sandbox_id.into(), state: state.into(), detail };
        let _ = self.recorder().and_then(|recorder| recorder.post_record(changed));
    }

    /// Records how destroying the sandbox went, and lets go of it.
    pub(super) async fn ended(&self, sandbox_id: &str, destroyed: Result<()>) {
        let Ok(recorder) = self.recorder() else { return };
        if let Err(error) = &destroyed {
            let then = if self.is_remembered() { "; a later command will try again" } else { "" };
            let cause = &error.message;
            recorder.notice(&format!("the sandbox {sandbox_id} was not destroyed: {cause}{then}"));
            self.record_state(sandbox_id, DESTROY_FAILED, Some(cause.clone()));
        } else {
            let _ = recorder.post_record(SandboxDestroyed { sandbox_id: sandbox_id.into() });
        }
        self.release(destroyed.is_ok()).await;
    }

    /// Ends a sandbox whose making was given up.
    pub(super) async fn reap(self: &Arc<Self>, provider: &dyn SandboxProvider) {
        let name = self.name.clone();
        let stored =
            async { self.recorder()?.commit(move |writer| writer.store().sandbox(&name)).await };
        let handles = stored.await.ok().flatten().map(|stored| stored.handles).unwrap_or_default();
        let Some(last) = handles.last() else { return self.release(false).await };
        let reaped = within(DESTROY_TIMEOUT, async {
            for handle in &handles {
                provider.reap(handle, self.clone()).await?;
            }
            Ok(())
        });
        self.ended(&last.id, reaped.await).await;
    }

    /// What was remembered and is not `gone` becomes a later command's to reap.
    pub(super) async fn release(&self, gone: bool) {
        lock(&self.recorder).take();
        lock(&self.files).take();
        let (name, claim) = (self.name.clone(), lock(&self.claim).take());
        remove_scratch(self.storage.folders(), &name).await;
        if gone && claim.is_some() {
            // If this fails it is reaped once more, which does no harm.
            let _ = self.storage.store().write(&self.name, move |store| forget(store, &name)).await;
        }
    }

    fn recorder(&self) -> Result<Arc<Recorder>> {
        let ended = || Error::new(Code::SANDBOX_LOST, "the sandbox has ended");
        lock(&self.recorder).clone().ok_or_else(ended)
    }

    async fn take_claim(&self) -> Result<()> {
        if !self.is_remembered() {
            let taken = || Error::new(Code::INTERNAL, "a new sandbox's name is in use");
            let claim = self.storage.store().try_claim(&self.name).await?.ok_or_else(taken)?;
            *lock(&self.claim) = Some(claim);
        }
        Ok(())
    }
}

#[async_trait]
impl SandboxContext for SandboxTracker {
    async fn remember(&self, handle: SandboxHandle) -> Result<()> {
        let recorder = self.recorder()?;
        self.take_claim().await?;
        let new = StoredSandbox {
            name: self.name.clone(),
            run_id: recorder.run_id().to_owned(),
            session_id: recorder.session_id().to_owned(),
            provider: self.entry.provider.clone(),
            config: self.entry.config.clone(),
            handles: Vec::new(),
            failures: 0,
            cause: None,
            paused_until: None,
        };
        recorder
            .commit(move |writer| {
                let mut stored = writer.store().sandbox(&new.name)?.unwrap_or(new);
                stored.handles.retain(|known| known.id != handle.id);
                stored.handles.push(handle.clone());
                if !writer.recorder().is_subagent() {
                    writer.store().update_session(&stored.session_id, |session| {
                        session.session.sandbox = Some(handle);
                    })?;
                }
                writer.store().put_sandbox(&stored)
            })
            .await
    }

    fn transition(&self, sandbox_id: &str, state: &str) {
        self.record_state(sandbox_id, state, None);
    }

    fn limit_reached(&self, sandbox_id: &str, what: &str) {
        self.limit_log.add(what);
        self.record_state(sandbox_id, "limit_reached", Some(what.to_owned()));
        if let Ok(recorder) = self.recorder() {
            recorder.notice(what);
        }
    }

    async fn credential(&self, id: &str) -> Result<SecretString> {
        self.secrets.get(id, &self.credentials).map_err(|_| not_given(id))
    }

    async fn untracked(&self, paths: Vec<(PathBuf, bool)>) -> Result<Vec<PathBuf>> {
        let Some(files) = lock(&self.files).clone() else { return Ok(Vec::new()) };
        files
            .with(move |files| {
                let passed =
                    paths.into_iter().filter(|(path, folder)| files.leaves_remote(path, *folder));
                Ok(passed.map(|(path, _)| path).collect())
            })
            .await
    }
}

impl fmt::Debug for SandboxTracker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

pub(super) fn not_given(id: &str) -> Error {
    Error::new(Code::CREDENTIAL_UNAVAILABLE, format!("the sandbox provider was not given `{id}`"))
}

/// Removes a sandbox from the store, and from its session.
pub(super) fn forget(store: &Transaction<'_>, name: &str) -> Result<()> {
    store.sandbox(name)?.map_or(Ok(()), |stored| hide_from_session(store, &stored))?;
    store.delete_sandbox(name)
}

/// The session may have a newer sandbox by now, or be gone itself.
fn hide_from_session(store: &Transaction<'_>, sandbox: &StoredSandbox) -> Result<()> {
    let hidden = store.update_session(&sandbox.session_id, |stored| {
        stored
            .session
            .sandbox
            .take_if(|shown| sandbox.handles.iter().any(|own| own.id == shown.id));
    });
    match hidden {
        Err(error) if error.code != Code::NOT_FOUND => Err(error),
        _ => Ok(()),
    }
}
