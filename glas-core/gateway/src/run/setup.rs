//! Making a run's files and its sandbox.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use glas_catalog::{Resolved, WorkspaceAccess};
use glas_checkpoint::{FilesLayout, ScanMode, SessionFiles, SnapshotScope, Source, WantedFiles};
use glas_core::evidence::{Enforcement, SourceEvidence};
use glas_core::sandbox::SandboxRequest;
use glas_core::text::path_label;
use glas_core::workspace::Workspace;
use glas_core::{Code, Error, Result};
use glas_store::CheckpointRange;

use super::{Run, Selection, remote};
use crate::door::authority::Authority;
use crate::door::effects::Effects;
use crate::door::judge;
use crate::files::{self, Files, blocking, guarded_by};
use crate::sandboxes::{Sandbox, Scope, Wanted};
use glas_core::journal::SandboxCreated;

/// In a session's folder, says that no repo was copied into its files.
const STARTED_EMPTY: &str = "started-empty";

/// In a session's folder, a repo that was fetched by URL, until it has been copied.
const CLONE: &str = "clone";
const MOVED: &str = "The session has moved to another machine. Ignored files, such as build output \
    and installed packages, did not come along.";

/// Where a run works.
pub(super) struct Site {
    pub(super) effects: Effects,
    pub(super) workspace: Arc<dyn Workspace>,
    /// Where the backends keep what they have mounted in that workspace.
    pub(super) tools_scratch: PathBuf,
    /// Whether that workspace is an empty folder in place of the session's files.
    hides_files: bool,
}

impl Run {
    pub(super) async fn prepare(&mut self, selection: &mut Selection) -> Result<Site> {
        let lender =
            self.parent.as_ref().filter(|parent| parent.shares_sandbox(&selection.resolved));
        let shared = lender.map(|parent| Arc::clone(&parent.site.workspace));
        let tools_scratch =
            lender.map_or_else(|| self.tools_scratch(), |parent| parent.site.tools_scratch.clone());
        if shared.is_none() {
            let mounts = self.prepare_backends(selection, &tools_scratch).await;
            selection.installation.read_only.extend(mounts);
        }
        if self.parent.is_none() {
            self.bring_files(&selection.resolved).await?;
        }
        let (selection, authority) = (&*selection, self.authority(&selection.resolved));
        let (effects, sandbox) = match (&self.parent, self.session.checked) {
            (Some(parent), _) => {
                let effects =
                    parent.site.effects.share(Arc::clone(&self.recorder), &authority).await?;
                if let Some(workspace) = shared {
                    self.record_sandbox(&selection.resolved, &*workspace, None)?;
                    let hides_files = parent.site.hides_files;
                    return self
                        .settle_in(Site { effects, workspace, tools_scratch, hides_files })
                        .await;
                }
                parent.site.workspace.pull().await?;
                let sandbox = self.sandbox_on(selection, &effects).await;
                (Ok(effects), sandbox)
            }
            (None, Some(checked)) => {
                let effects = self.reopen_files(selection, authority, checked).await?;
                let sandbox = self.sandbox_on(selection, &effects).await;
                (Ok(effects), sandbox)
            }
            (None, None) => {
                let (files, sandbox) = self.create_both(selection, &authority).await?;
                let recorder = Arc::clone(&self.recorder);
                (files.map(|files| Effects::new(recorder, files, authority, 0)), sandbox)
            }
        };
        let sandbox = sandbox.map_err(|error| error.recode(Code::SANDBOX_UNAVAILABLE))?;
        let workspace = Arc::clone(&sandbox.workspace);
        let recorded = self.record_sandbox(&selection.resolved, &*workspace, Some(&sandbox));
        if let Ok(effects) = &effects {
            sandbox.works_on(effects.files());
        }
        self.held.workspace = Some(sandbox);
        recorded?;
        let hides_files = self.hides_files(&selection.resolved);
        let site = Site { effects: effects?, workspace, tools_scratch, hides_files };
        let site = self.settle_in(site).await?;
        site.workspace.push(None).await?;
        Ok(site)
    }

    /// Fetches what is not on this machine: the session's files, or the repo that they start from.
    async fn bring_files(&mut self, resolved: &Resolved) -> Result<()> {
        let session = &mut self.session.session;
        if self.session.checked.is_some() {
            if self.gateway.fetch_files(&session.id).await? {
                self.session.handover.news.push(MOVED.to_owned());
            }
            return Ok(());
        }
        let folder = self.gateway.folders.session(&session.id);
        if self.request.session_id.is_some() {
            // An earlier run may have died while it copied.
            files::remove(folder.clone()).await?;
        }
        let Some(wanted) = session.remote.as_mut().filter(|_| shows_repo(resolved)) else {
            return Ok(());
        };
        let (into, mut stopping) = (folder.join(CLONE), self.held.stopping.subscribe());
        let timeout = Duration::from_secs(resolved.profile.limits.timeout_seconds);
        let commit = tokio::select! {
            commit = remote::fetch(wanted, &into, timeout) => commit?,
            _ = stopping.wait_for(|stopping| *stopping) => {
                return Err(Error::new(Code::CANCELLED, "the run stopped before it had its repo"));
            }
        };
        wanted.commit = Some(commit);
        self.stored.evidence.remote = Some(wanted.clone());
        Ok(())
    }

    /// Without `own`, the workspace is the parent's.
    fn record_sandbox(
        &self,
        resolved: &Resolved,
        workspace: &dyn Workspace,
        own: Option<&Sandbox>,
    ) -> Result<()> {
        let traits = resolved.provider.describe();
        self.recorder.post_record(SandboxCreated {
            sandbox_id: workspace.info().id.clone(),
            profile: resolved.sandbox.id.clone(),
            provider: resolved.sandbox.provider.clone(),
            isolated: traits.isolated,
            open_network: traits.open_network,
            shared: own.is_none(),
            reused: own.is_some_and(|own| own.reused),
            kept_home: own.and_then(Sandbox::kept_home),
            read_only: self.authority(resolved).is_read_only(),
        })
    }

    /// Stores the checkpoint from which the run's changes count.
    async fn settle_in(&mut self, site: Site) -> Result<Site> {
        self.held.effects = Some(site.effects.clone());
        let from = site.effects.checked().await;
        self.stored.span = Some(CheckpointRange { from, to: from });
        self.stored.evidence.source = self.source_evidence(&site).await?;
        let run = self.stored.clone();
        self.recorder.post(move |writer| {
            writer.store.update_session(&run.session_id, |session| {
                session.checked = session.checked.max(Some(from));
                session.session.remote.clone_from(&run.evidence.remote);
            })?;
            writer.store.put_run(&run)
        })?;
        Ok(site)
    }

    async fn source_evidence(&self, site: &Site) -> Result<Option<SourceEvidence>> {
        let session = &self.session.session;
        let url = session.remote.as_ref().map(|remote| remote.url.clone());
        let repo = session.repo.as_deref().map(path_label).or(url);
        let is_empty = self.gateway.folders.session(&session.id).join(STARTED_EMPTY).exists();
        let Some(repo) = repo.filter(|_| !is_empty && !site.hides_files) else { return Ok(None) };
        let (commit, dirty) = site.effects.files().with(|files| files.source_state()).await?;
        Ok(Some(SourceEvidence { repo, commit, dirty }))
    }

    /// Whether the session's files hold a repo that this run may not see. That is so for a subagent
    /// with less access than its parent, and after a change to the profile.
    fn hides_files(&self, resolved: &Resolved) -> bool {
        let marker = self.gateway.folders.session(&self.session.session.id).join(STARTED_EMPTY);
        self.parent.as_ref().is_some_and(|parent| parent.site.hides_files)
            || (!shows_repo(resolved) && !marker.exists())
    }

    /// The sandbox starts while the source is being copied.
    async fn create_both(
        &self,
        selection: &Selection,
        authority: &Authority,
    ) -> Result<(Result<Files>, Result<Sandbox>)> {
        let folder = self.gateway.folders.session(&self.session.session.id);
        let (session, shown) = (&self.session.session, shows_repo(&selection.resolved));
        let clone = session.remote.as_ref().map(|_| folder.join(CLONE));
        let mut wanted = self.wanted_files(selection);
        if clone.is_some() {
            (wanted.repo, wanted.roots, wanted.disposable) = (clone, None, true);
        }
        wanted.repo = wanted.repo.filter(|_| shown);
        let (cache, at) = (self.gateway.cache(session).filter(|_| shown), folder.clone());
        let earlier = blocking(move || Ok(cache.map(|cache| (cache.take(&at), cache))));
        let (earlier, source) = tokio::join!(earlier, blocking(move || Source::inspect(wanted)));
        let (earlier, source) = (earlier?, source?);
        let layout = source.layout(&folder)?;
        if !shown {
            fs_err::write(folder.join(STARTED_EMPTY), "")?;
        }
        if let Some((top, inner)) = source.part_of() {
            self.recorder.notice(&format!(
                "the agent gets this folder alone, without git; `--repo {} --workdir {}` gives it the whole repo, and starts it here",
                top.display(),
                inner.display()
            ));
        }
        let guarded = guarded_by(authority);
        let copy = async {
            let create = move || {
                let (earlier, cache) = earlier.unzip();
                SessionFiles::create(&folder, source, cache.as_ref().zip(earlier), guarded)
            };
            let files = Files::new(blocking(create).await?, self.gateway.blob_store(&session.id));
            files.send(SnapshotScope::Everything).await.map(|()| files)
        };
        Ok(tokio::join!(copy, self.create_sandbox(selection, layout)))
    }

    /// What this run may copy of the session's checkout.
    fn wanted_files(&self, selection: &Selection) -> WantedFiles {
        WantedFiles {
            repo: self.session.session.repo.clone(),
            include_ignored: selection.resolved.provider.describe().include_ignored,
            hidden: selection.hidden.clone(),
            roots: self.caller.limits.as_ref().map(|limits| limits.repo_roots.clone()),
            disposable: false,
        }
    }

    /// What changed between runs is checked and recorded first, so that it is not taken for this run's.
    async fn reopen_files(
        &mut self,
        selection: &Selection,
        authority: Authority,
        checked: u64,
    ) -> Result<Effects> {
        let (session, wanted) = (&self.session.session, self.wanted_files(selection));
        let follows = self.request.sync != Some(false)
            && wanted.repo.is_some()
            && !self.hides_files(&selection.resolved);
        let (guarded, cache) = (guarded_by(&authority), self.gateway.cache(session));
        let open = async {
            let files = self.gateway.open_files(&session.id).await?;
            let ready = move |files: &mut SessionFiles| {
                files.occupy(cache.as_ref())?;
                files.require_history()?;
                files.remove_git_locks()?;
                files.guard(guarded)?;
                Ok((files.past_rewrites(checked), files.has_checkout()))
            };
            files.with(ready).await.map(|ready| (files, ready))
        };
        let source = blocking(move || follows.then(|| Source::inspect(wanted)).transpose());
        let (opened, source) = tokio::join!(open, source);
        let (files, (checked, has_checkout)) = opened?;
        let effects = Effects::new(Arc::clone(&self.recorder), files, authority, checked);
        effects.settle_strays(ScanMode::Incremental, None).await?;
        if let Some(source) = source.transpose().filter(|_| has_checkout) {
            self.follow_checkout(&effects, source).await?;
        }
        Ok(effects)
    }

    async fn sandbox_on(&self, selection: &Selection, effects: &Effects) -> Result<Sandbox> {
        let layout = if self.hides_files(&selection.resolved) {
            let files = self.gateway.folders.make_scratch(&self.recorder.run_id, "empty")?;
            FilesLayout { files, left_behind: Vec::new(), read_only: Vec::new() }
        } else {
            effects.files().with(|files| Ok(files.layout())).await?
        };
        self.create_sandbox(selection, layout).await
    }

    async fn create_sandbox(&self, selection: &Selection, layout: FilesLayout) -> Result<Sandbox> {
        let Selection { resolved, secrets, installation, hidden } = selection;
        let (session, recorder) = (&self.session.session, &self.recorder);
        let mut request =
            SandboxRequest::new(&session.id, recorder.actor.clone(), layout.files, PathBuf::new());
        request.agent_state = self.agent_state(resolved);
        request.agent_state.iter().try_for_each(fs_err::create_dir_all)?;
        request.left_behind = layout.left_behind;
        request.read_only = [layout.read_only, installation.read_only.clone()].concat();
        request.hidden.clone_from(hidden);
        request.writable = !self.authority(resolved).is_read_only();
        if shows_repo(resolved) && !self.hides_files(resolved) {
            request.source.clone_from(&session.repo);
        }
        // A proposal shares no sandbox or home, since no undo would reach what it left there.
        let scoped = self.parent.is_none() && self.proposed.is_none();
        let scope = scoped.then(|| Scope::new(resolved, recorder)).transpose()?;
        let stopping = self.held.stopping.subscribe();
        let wanted = Wanted { recorder, resolved, secrets, scope, request, stopping };
        let sandbox = self.gateway.obtain_sandbox(wanted);
        tokio::join!(biased; sandbox, async { judge::warm_up() }).0
    }

    /// Where an outside agent keeps its state between the session's runs. A subagent has no next run.
    pub(super) fn agent_state(&self, resolved: &Resolved) -> Option<PathBuf> {
        let folders = &self.gateway.folders;
        let home = match self.parent {
            Some(_) => folders.scratch(&self.recorder.run_id),
            None => folders.session(&self.session.session.id),
        };
        let folder = home.join("agent");
        (resolved.rein.describe().enforcement != Enforcement::Mediated).then_some(folder)
    }
}

fn shows_repo(resolved: &Resolved) -> bool {
    resolved.profile.sandbox.workspace_access != WorkspaceAccess::None
}
