//! Destroying the sandboxes that a dead process or a failed destroy left behind.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use glas_core::journal::{SandboxChanged, SandboxDestroyed};
use glas_core::registry::{Instance, Kind, Registry};
use glas_core::sandbox::{SandboxContext, SandboxHandle};
use glas_core::{Code, Error, Result, SecretString, Timestamp, async_trait};
use glas_journal::Recorder;
use glas_store::{StoredSandbox, Transaction};

use super::tracker::{DESTROY_FAILED, forget, not_given};
use super::{name_for, remove_scratch, within};
use crate::credentials::Secrets;
use crate::storage::Storage;

/// For one sandbox. A round starts no further ones after the same time.
const TIMEOUT: Duration = Duration::from_secs(10);
const AT_ONCE: usize = 8;
/// A sandbox that fails slowly or often is left alone for a while, so that it does not slow every command.
const SLOW: Duration = Duration::from_secs(5);
const OFTEN: u32 = 5;
const PAUSE: Duration = Duration::from_mins(15);

pub(crate) struct Reaper {
    storage: Arc<Storage>,
    registry: Registry,
    /// Held through a round, so that two never work on the same sandboxes.
    round: tokio::sync::Mutex<()>,
}

impl Reaper {
    pub(crate) fn new(storage: &Arc<Storage>, registry: Registry) -> Self {
        Self { storage: storage.clone(), registry, round: tokio::sync::Mutex::default() }
    }

    /// One round, over the chosen sandboxes that no living process holds.
    pub(crate) async fn reap(&self, choose: impl Fn(&StoredSandbox) -> bool) {
        let _round = self.round.lock().await;
        let began = Instant::now();
        let left = self.remembered().await.unwrap_or_default();
        let chosen: Vec<_> = left.into_iter().filter(choose).map(|left| left.name).collect();
        futures_util::stream::iter(chosen)
            .for_each_concurrent(AT_ONCE, |name| async move {
                if began.elapsed() < TIMEOUT
                    && let Err(error) = self.reap_one(&name).await
                {
                    tracing::warn!(sandbox = name, %error, "could not reap a sandbox");
                }
            })
            .await;
    }

    /// Every sandbox that is not known to be gone.
    pub(crate) async fn remembered(&self) -> Result<Vec<StoredSandbox>> {
        self.storage.store().read(|store: &Transaction<'_>| store.sandboxes()).await
    }

    /// Whether a dead run's sandbox ended with its process. If so, its scratch folder is removed.
    pub(crate) async fn died_with(&self, run_id: &str, sandbox_id: Option<&str>) -> Result<bool> {
        let is_its = |left: &StoredSandbox| {
            left.run_id == run_id || left.handles.iter().any(|own| Some(&*own.id) == sandbox_id)
        };
        if self.remembered().await?.iter().any(is_its) {
            return Ok(false);
        }
        remove_scratch(self.storage.folders(), &name_for(run_id)).await;
        Ok(true)
    }

    /// Stops trying to destroy a sandbox, and records that.
    pub(crate) async fn abandon(&self, left: StoredSandbox) -> Result<()> {
        let run = self.storage.run(&left.run_id).await?;
        self.storage
            .recorder_for(&run, &run.evidence.actor)?
            .commit(move |writer| {
                for SandboxHandle { id: sandbox_id, .. } in left.handles {
                    let (state, detail) = ("abandoned".into(), left.cause.clone());
                    writer.record(&SandboxChanged { sandbox_id, state, detail })?;
                }
                forget(writer.store(), &left.name)
            })
            .await
    }

    async fn reap_one(&self, name: &str) -> Result<()> {
        let Some(_claim) = self.storage.store().try_claim(name).await? else { return Ok(()) };
        let own = name.to_owned();
        let Some(mut left) = self.storage.store().read(move |store| store.sandbox(&own)).await?
        else {
            return Ok(());
        };
        // `gc` may have removed the run while another process still held its sandbox.
        let recorder = match self.storage.run(&left.run_id).await {
            Ok(run) if run.evidence.outcome.is_none() => return Ok(()),
            Ok(run) => Some(self.storage.recorder_for(&run, &run.evidence.actor)?),
            Err(error) if error.code == Code::NOT_FOUND => None,
            Err(error) => return Err(error),
        };
        let began = Instant::now();
        let reaped = within(TIMEOUT, self.ask_provider(&left, recorder.clone())).await;
        remove_scratch(self.storage.folders(), name).await;
        let cause = reaped.err().map(|error| error.message);
        for (recorder, handle) in
            recorder.iter().flat_map(|own| std::iter::repeat(own).zip(&left.handles))
        {
            let (sandbox_id, state) = (handle.id.clone(), DESTROY_FAILED.into());
            match &cause {
                None => recorder.post_record(SandboxDestroyed { sandbox_id })?,
                Some(_) if cause == left.cause => {}
                Some(_) => recorder.post_record(SandboxChanged {
                    sandbox_id,
                    state,
                    detail: cause.clone(),
                })?,
            }
        }
        if cause.is_none() {
            return self.storage.store().write(name, move |store| forget(store, &left.name)).await;
        }
        (left.cause, left.failures) = (cause, left.failures.saturating_add(1));
        if began.elapsed() >= SLOW || left.failures >= OFTEN {
            left.paused_until = Timestamp::now().checked_add(PAUSE).ok();
        }
        self.storage.store().write(name, move |store| store.put_sandbox(&left)).await
    }

    /// The provider is built from the config that made the sandbox. No secret is in the error.
    async fn ask_provider(
        &self,
        left: &StoredSandbox,
        recorder: Option<Arc<Recorder>>,
    ) -> Result<()> {
        let extension = self.registry.get(Kind::Sandbox, &left.provider)?;
        let Ok(Instance::Sandbox(provider)) = extension.build(left.config.as_ref()) else {
            let cause = format!("`{}` no longer takes the config that made it", left.provider);
            return Err(Error::new(Code::SANDBOX_UNAVAILABLE, cause));
        };
        let (credentials, mut secrets) = (provider.describe().credentials, Secrets::default());
        for id in &credentials {
            let credential =
                self.storage.catalog()?.credentials().find(|credential| credential.id == *id);
            secrets.read(credential.ok_or_else(|| not_given(id))?).await?;
        }
        let masker = self.storage.masker(&secrets)?;
        let context = Arc::new(ReapContext { recorder, credentials, secrets });
        for handle in &left.handles {
            provider.reap(handle, context.clone()).await.map_err(|error| masker.error(error))?;
        }
        Ok(())
    }
}

/// The gateway, as a provider sees it while it reaps.
struct ReapContext {
    recorder: Option<Arc<Recorder>>,
    credentials: Vec<String>,
    secrets: Secrets,
}

#[async_trait]
impl SandboxContext for ReapContext {
    async fn remember(&self, _: SandboxHandle) -> Result<()> {
        Err(Error::new(Code::INTERNAL, "a sandbox that is being reaped takes no new handle"))
    }

    fn transition(&self, sandbox_id: &str, state: &str) {
        let changed =
            SandboxChanged { sandbox_id: sandbox_id.into(), state: state.into(), detail: None };
        if let Some(recorder) = &self.recorder {
            // The record of the outcome then fails too.
            let _ = recorder.post_record(changed);
        }
    }

    async fn credential(&self, id: &str) -> Result<SecretString> {
        self.secrets.get(id, &self.credentials).map_err(|_| not_given(id))
    }
}

impl fmt::Debug for ReapContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ReapContext")
    }
}
