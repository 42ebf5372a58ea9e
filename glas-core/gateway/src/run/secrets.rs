//! Secrets that come from commands. They are read once the run exists, so that it can be cancelled.

use std::sync::Arc;

use glas_core::Result;
use glas_core::journal::RequestMasked;
use glas_core::request::ExecutionRequest;
use glas_store::Durability;

use super::{Run, Selection};
use crate::credentials::is_slow;

const WITHHELD: &str = "[withheld until its secrets can be masked]";

/// What can be stored of a request while a secret that it may quote is not known.
pub(super) fn withheld(request: &ExecutionRequest) -> ExecutionRequest {
    ExecutionRequest {
        harness_profile_ref: request.harness_profile_ref.clone(),
        repo: request.repo.clone(),
        repo_url: request.repo_url.clone(),
        revision: request.revision.clone(),
        actor: request.actor.clone(),
        session_id: request.session_id.clone(),
        title: WITHHELD.into(),
        description: WITHHELD.into(),
        ..ExecutionRequest::default()
    }
}

impl Selection {
    pub(super) fn awaits_secrets(&self) -> bool {
        self.resolved.credentials.values().any(is_slow)
    }

    pub(super) async fn read_slow_secrets(&mut self) -> Result<()> {
        for credential in self.resolved.credentials.values().filter(|entry| is_slow(entry)) {
            self.secrets.read(credential).await?;
        }
        Ok(())
    }
}

impl Run {
    /// Masks all of the selection's secrets from here on, and stores the request under that mask.
    /// It replaces the recorder, so nothing else may hold that yet.
    pub(super) async fn disclose_request(&mut self, selection: &Selection) -> Result<()> {
        let masker = selection.secrets.masker(Some(self.gateway.catalog()?))?;
        masker.string(&mut self.request.title);
        masker.string(&mut self.request.description);
        self.recorder = Arc::new(self.recorder.with_masker(masker));
        self.stored.evidence.title.clone_from(&self.request.title);
        let (run, request) =
            (self.stored.clone(), super::opening::as_recorded(self.request.clone()));
        self.recorder
            .write(Durability::Ordered, move |writer| {
                if request.session_id.is_none() {
                    writer.store.update_session(&run.session_id, |stored| {
                        stored.session.title.clone_from(&request.title);
                    })?;
                }
                writer.store.put_run(&run)?;
                writer.record(&RequestMasked { request })
            })
            .await
    }
}
