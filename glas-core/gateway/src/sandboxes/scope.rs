//! Which runs follow one another in a sandbox and its home.

use std::path::{Path, PathBuf};
use std::time::Duration;

use glas_catalog::{Resolved, SandboxHome, SandboxScope};
use glas_core::Result;
use glas_core::digest::Digest;
use glas_enforce::files::SESSION_HOMES;
use glas_journal::Recorder;
use glas_store::Claim;

use crate::folders::create_private;
use crate::storage::Storage;

/// Two runs may use the same sandbox when theirs are equal.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct ReuseScope {
    /// Stands for the sandbox profile and whose it is.
    key: String,
    /// The session that it ends with.
    session_id: Option<String>,
    idle_time: Duration,
    /// Of the profile, and so of the policy.
    digest: Digest,
    keeps_home: bool,
}

/// A scope's kept home. One sandbox has it at a time, so that no program changes it while another
/// sandbox is being set up in it.
pub(super) struct KeptHome {
    folder: PathBuf,
    _claim: Claim,
}

impl ReuseScope {
    pub(crate) fn new(resolved: &Resolved, recorder: &Recorder) -> Result<Self> {
        let (choice, actor) = (&resolved.profile.sandbox, recorder.actor().to_string());
        let (kind, owner) = match choice.scope {
            SandboxScope::Session => ("session", vec![recorder.session_id()]),
            SandboxScope::Agent => ("agent", vec![resolved.profile.id.as_str(), &actor]),
            SandboxScope::Shared => ("shared", Vec::new()),
        };
        let digest = Digest::of_json(&(&resolved.sandbox.id, owner))?;
        Ok(Self {
            key: format!("{kind}-{:.32}", digest.hex()),
            session_id: (choice.scope == SandboxScope::Session)
                .then(|| recorder.session_id().to_owned()),
            idle_time: choice.idle_time(),
            digest: resolved.digest.clone(),
            keeps_home: choice.home == Some(SandboxHome::Kept),
        })
    }

    pub(super) fn key(&self) -> &str {
        &self.key
    }

    pub(super) fn ends_with(&self, session_id: &str) -> bool {
        self.session_id.as_deref() == Some(session_id)
    }

    pub(super) fn idle_time(&self) -> Duration {
        self.idle_time
    }
}

impl KeptHome {
    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }
}

/// The scope's home, if it keeps one and no other sandbox has it.
pub(super) fn claim_home(
    storage: &Storage,
    scope: Option<&ReuseScope>,
    recorder: &Recorder,
) -> Result<Option<KeptHome>> {
    let Some(scope) = scope.filter(|scope| scope.keeps_home) else { return Ok(None) };
    let Some(claim) = storage.store().try_claim_here(&format!("home-{}", scope.key))? else {
        recorder.notice("another sandbox has the scope's home, so this run gets a fresh one");
        return Ok(None);
    };
    let homes = match &scope.session_id {
        Some(id) => storage.folders().session(id).join(SESSION_HOMES),
        None => storage.folders().homes(),
    };
    let folder = homes.join(&scope.key);
    create_private(&folder)?;
    Ok(Some(KeptHome { folder, _claim: claim }))
}
