//! Asking for a run's sandbox, and recording the one that it gets.

use std::path::PathBuf;
use std::sync::Arc;

use glas_catalog::Resolved;
use glas_checkpoint::FilesLayout;
use glas_core::Result;
use glas_core::journal::SandboxCreated;
use glas_core::sandbox::SandboxRequest;
use glas_core::workspace::Workspace;
use glas_enforce::files::SESSION_HOMES;
use glas_enforce::{ChangeGuard, warm_up};

use super::{Preparation, lending, shows_repo, withheld};
use crate::run::accepted::RunKind;
use crate::run::drive::settings_folder;
use crate::run::selection::Selection;
use crate::sandboxes::{ReuseScope, Sandbox, WantedSandbox};

impl Preparation<'_> {
    pub(super) async fn sandbox_on(
        &self,
        selection: &Selection,
        changes: &ChangeGuard,
    ) -> Result<Sandbox> {
        if let Some(series) = self.run.series()
            && let Some(kept) = self.run.host.sandboxes.resume(series, &self.run.recorder).await?
        {
            return Ok(kept);
        }
        let layout = if self.hides_files(&selection.resolved) {
            let files =
                self.run.storage().folders().make_scratch(self.run.recorder.run_id(), "empty")?;
            FilesLayout { files, ..FilesLayout::default() }
        } else {
            changes.files().with(|files| Ok(files.layout())).await?
        };
        // By this a provider knows that the agent may have edited files already.
        self.session_cache().iter().try_for_each(fs_err::create_dir_all)?;
        self.create_sandbox(selection, layout).await
    }

    pub(super) async fn create_sandbox(
        &self,
        selection: &Selection,
        layout: FilesLayout,
    ) -> Result<Sandbox> {
        let Selection { resolved, secrets, installation, hidden, network } = selection;
        let (session, recorder) = (&self.run.session.session, &self.run.recorder);
        let mut request = SandboxRequest::new(
            &session.id,
            recorder.actor().clone(),
            layout.files,
            PathBuf::new(),
        );
        request.agent_state = self.run.agent_state(resolved);
        request.agent_state.iter().try_for_each(fs_err::create_dir_all)?;
        (request.left_behind, request.tracked) = (layout.left_behind, layout.tracked);
        request.session_cache = self.session_cache();
        let unreadable = withheld::unreadable(self.run, resolved);
        request.unreadable = (!unreadable.is_empty()).then(|| Arc::new(unreadable) as _);
        request.read_only = [layout.read_only, installation.read_only.clone()].concat();
        request.pinned = self.run.launched().map(|_| settings_folder(self.run)).transpose()?;
        request.hidden.clone_from(hidden);
        network.describe(&mut request);
        request.writable = !self.run.policies(resolved).is_read_only();
        if shows_repo(resolved) && !self.hides_files(resolved) {
            request.source.clone_from(&session.repo);
        }
        // A proposal shares no sandbox or home, since no undo would reach what it left there.
        let scoped = matches!(self.run.kind, RunKind::Top | RunKind::Proof(_));
        let scope = scoped.then(|| ReuseScope::new(resolved, recorder)).transpose()?;
        let stopping = self.stopping.clone();
        let order = WantedSandbox { recorder, resolved, secrets, scope, request, stopping };
        let sandbox = self.run.host.sandboxes.obtain(order);
        tokio::join!(biased; sandbox, async { warm_up() }).0
    }

    fn session_cache(&self) -> Option<PathBuf> {
        let session = self.run.storage().folders().session(&self.run.session.session.id);
        self.run.parent().is_none().then(|| session.join(SESSION_HOMES).join("provider"))
    }

    /// Without `own`, the workspace is the parent's.
    pub(super) fn record_sandbox(
        &self,
        resolved: &Resolved,
        workspace: &dyn Workspace,
        own: Option<&Sandbox>,
    ) -> Result<()> {
        let traits = resolved.provider.describe();
        let lending = own.map(|_| lending::shortened(workspace.lending())).unwrap_or_default();
        let is_personal = crate::run::setup::personal_folders(self.run, None).is_some();
        if let Some(line) =
            lending::line(&lending, is_personal).filter(|_| self.run.parent().is_none())
        {
            self.run.recorder.notice(&line);
        }
        self.run.recorder.post_record(SandboxCreated {
            sandbox_id: workspace.info().id.clone(),
            profile: resolved.sandbox.id.clone(),
            provider: resolved.sandbox.provider.clone(),
            isolated: traits.isolated,
            open_network: traits.open_network,
            shared: own.is_none(),
            reused: own.is_some_and(Sandbox::is_reused),
            kept_home: own.and_then(Sandbox::kept_home),
            read_only: self.run.policies(resolved).is_read_only(),
            lent: lending.lent,
            not_lent: lending.not_lent,
        })
    }
}
