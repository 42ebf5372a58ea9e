//! A sandbox's life in sand-boxer: created, awaited, extended and destroyed.

use std::sync::Arc;
use std::time::Duration;

use glas_core::sandbox::{SandboxContext, SandboxHandle};
use glas_core::{Code, Result, SecretString};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout_at};

use crate::interface::{SandboxId, SandboxOrder, SandboxState, SandboxStatus, ServiceCall};
use crate::transport::ApiTransport;
use crate::unavailable;

const CALL_TIMEOUT: Duration = Duration::from_secs(30);
const DESTROY_TIMEOUT: Duration = Duration::from_mins(2);
const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// sand-boxer, on behalf of one sandbox.
#[derive(Clone)]
pub(crate) struct SandBoxerClient {
    pub transport: ApiTransport,
    pub credential: Option<String>,
    pub context: Arc<dyn SandboxContext>,
}

impl SandBoxerClient {
    /// The new sandbox's id, and the whole answer.
    pub(crate) async fn create(
        &self,
        order: &SandboxOrder,
        timeout: Duration,
    ) -> Result<(SandboxId, String)> {
        let answer = self.call(ServiceCall::Create(order), timeout).await?;
        Ok((SandboxId::in_answer(&answer)?, answer))
    }

    pub(crate) async fn remember(&self, id: &SandboxId, reachability: Value) -> Result<()> {
        self.context.remember(SandboxHandle { id: id.as_str().to_owned(), reachability }).await
    }

    /// Polls a sandbox, starting from `status`, until it is ready. A poll that fails is repeated.
    pub(crate) async fn ready(
        &self,
        id: &SandboxId,
        mut status: SandboxStatus,
        deadline: Instant,
    ) -> Result<SandboxStatus> {
        let (mut journalled, mut trouble, mut pause) = (None, String::new(), FIRST_PAUSE);
        loop {
            let state = status.state;
            if journalled.replace(state) != Some(state) {
                self.context.transition(id.as_str(), &state.to_string());
            }
            match state {
                SandboxState::Ready | SandboxState::Active => return Ok(status),
                SandboxState::Requested | SandboxState::Provisioning => {}
                _ => {
                    let reason = status.reason().map(|why| format!(": {why}")).unwrap_or_default();
                    return Err(unavailable(format!("it is `{state}`, not ready{reason}"))
                        .hint("see sand-boxer's log"));
                }
            }
            let look = async {
                wait(&mut pause).await;
                self.get(id).await
            };
            match timeout_at(deadline, look).await {
                Ok(Ok(now)) => (status, trouble) = (now, String::new()),
                Ok(Err(error)) => trouble = format!("; {error}"),
                Err(_) => {
                    let cause =
                        format!("it did not become ready in time, and is `{state}`{trouble}");
                    return Err(unavailable(cause).hint(
                        "see sand-boxer's log, or raise `ready_seconds` in the sandbox profile",
                    ));
                }
            }
        }
    }

    pub(crate) async fn is_ready(&self, id: &SandboxId) -> bool {
        self.get(id)
            .await
            .is_ok_and(|status| matches!(status.state, SandboxState::Ready | SandboxState::Active))
    }

    /// Extends the sandbox by `seconds` whenever it has less than that to live. It never returns.
    pub(crate) async fn keep_alive(
        self,
        id: SandboxId,
        mut expiry: Option<Timestamp>,
        seconds: u32,
    ) {
        let step = SignedDuration::from_secs(seconds.into());
        let mut is_failing = false;
        loop {
            let left = expiry.map(|expiry| expiry.duration_since(Timestamp::now()));
            if left.is_none_or(|left| left < step) {
                match self.extend(&id, seconds, expiry).await {
                    Ok(later) => {
                        (expiry, is_failing) = (later, false);
                        self.context.transition(id.as_str(), "extended");
                    }
                    Err(error) if !std::mem::replace(&mut is_failing, true) => {
                        tracing::warn!("cannot extend the sandbox {}: {error}", id.as_str());
                        self.context.transition(id.as_str(), "extend_failed");
                    }
                    Err(_) => {}
                }
            }
            sleep(step.unsigned_abs() / 4).await;
        }
    }

    /// Extends the sandbox's life, and returns its new expiry.
    async fn extend(
        &self,
        id: &SandboxId,
        seconds: u32,
        expiry: Option<Timestamp>,
    ) -> Result<Option<Timestamp>> {
        let answer = self.call(ServiceCall::Extend { id, seconds }, CALL_TIMEOUT).await?;
        match SandboxStatus::of(id, &answer).ok().and_then(|status| status.expires_at()) {
            Some(later) if Some(later) <= expiry => {
                Err(unavailable(format!("sand-boxer lets it live only until {later}")))
            }
            Some(later) => Ok(Some(later)),
            None => {
                let from = expiry.unwrap_or_default().max(Timestamp::now());
                Ok(from.checked_add(SignedDuration::from_secs(seconds.into())).ok())
            }
        }
    }

    /// Succeeds only once sand-boxer says that the sandbox is destroyed, or no longer lists it.
    pub(crate) async fn destroy(&self, id: &SandboxId) -> Result<()> {
        let destroyed = tokio::time::timeout(DESTROY_TIMEOUT, self.see_destroyed(id)).await;
        destroyed.unwrap_or_else(|_| Err(unavailable("it takes too long"))).map_err(|error| {
            let doing = format!("cannot destroy the sandbox {}", id.as_str());
            error.recode(Code::SANDBOX_UNAVAILABLE).context(doing)
        })
    }

    async fn see_destroyed(&self, id: &SandboxId) -> Result<()> {
        let asked = self.call(ServiceCall::Destroy(id), DESTROY_TIMEOUT).await;
        let mut status = asked.clone().and_then(|answer| SandboxStatus::of(id, &answer));
        if status.is_err() {
            status = self.get(id).await;
        }
        let mut pause = FIRST_PAUSE;
        loop {
            let failure = match status.map(|status| status.state) {
                Ok(SandboxState::Destroyed) => return Ok(()),
                Ok(SandboxState::Destroying) if asked.is_ok() => {
                    wait(&mut pause).await;
                    status = self.get(id).await;
                    continue;
                }
                Ok(state) => unavailable(format!("it is still `{state}`")),
                // A 404 proves nothing, since a wrong address gives one too.
                Err(_) if self.is_listed(id).await == Ok(false) => return Ok(()),
                Err(error) => error,
            };
            return Err(asked.err().unwrap_or(failure));
        }
    }

    async fn is_listed(&self, id: &SandboxId) -> Result<bool> {
        id.is_listed_in(&self.call(ServiceCall::List, CALL_TIMEOUT).await?)
    }

    async fn get(&self, id: &SandboxId) -> Result<SandboxStatus> {
        SandboxStatus::of(id, &self.call(ServiceCall::Get(id), CALL_TIMEOUT).await?)
    }

    async fn call(&self, operation: ServiceCall<'_>, timeout: Duration) -> Result<String> {
        let token = self.token().await?;
        let answer = self.transport.call(operation, token.as_ref(), timeout).await;
        answer.map_err(|error| error.recode(Code::SANDBOX_UNAVAILABLE))
    }

    async fn token(&self) -> Result<Option<SecretString>> {
        match &self.credential {
            Some(id) => self.context.credential(id).await.map(Some),
            None => Ok(None),
        }
    }
}

async fn wait(pause: &mut Duration) {
    sleep(*pause).await;
    *pause = LONGEST_PAUSE.min(*pause * 2);
}
