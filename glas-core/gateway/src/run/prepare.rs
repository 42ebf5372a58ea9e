//! Making a run's files and its sandbox.

mod lending;
mod remote;
mod sandbox;
mod sync;
mod withheld;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use glas_catalog::{Resolved, WorkspaceAccess};
use glas_checkpoint::{ScanMode, SessionFiles, SnapshotScope, Source, WantedFiles, Withheld};
use glas_core::evidence::SourceEvidence;
use glas_core::text::path_label;
use glas_core::workspace::Workspace;
use glas_core::{Code, Result};
use glas_enforce::files::{SharedFiles, blocking};
use glas_enforce::{ChangeGuard, PolicyStack};
use glas_store::{CheckpointRange, StoredRun};
use tokio::sync::watch;

use super::accepted::{AcceptedRun, RunKind};
use super::background::{self, Background};
use super::drive::{prepare_backends, settings_folder};
use super::lifecycle::Resources;
use super::network;
use super::selection::Selection;
use crate::sandboxes::{LimitLog, Sandbox};

/// In a session's folder, says that no repo was copied into its files.
const STARTED_EMPTY: &str = "started-empty";

/// In a session's folder, a repo that was fetched by URL, until it has been copied.
const CLONE: &str = "clone";

/// While background commands run, a git lock that is younger than this may be in use.
const STALE_LOCK_AGE: Duration = Duration::from_mins(1);

/// Where a run works.
pub(super) struct RunWorkspace {
    pub(super) changes: ChangeGuard,
    pub(super) sandbox: Arc<dyn Workspace>,
    pub(super) limit_log: LimitLog,
    /// False for a subagent that works in its parent's sandbox.
    pub(super) is_own: bool,
    /// Where the backends keep what they have mounted in the sandbox.
    pub(super) tools_scratch: PathBuf,
    /// Whether the sandbox shows a copy of a repo.
    pub(super) has_source: bool,
    /// Whether it shows an empty folder in place of the session's files.
    hides_files: bool,
    /// What the model is told of the files that a rule withholds, if there are any.
    pub(super) withheld: Option<String>,
    /// Set if commands may go on in the sandbox after this run.
    pub(super) background: Option<Arc<Background>>,
}

pub(super) struct Preparation<'a> {
    run: &'a mut AcceptedRun,
    stored: &'a mut StoredRun,
    resources: &'a mut Resources,
    /// Becomes true when the run is stopped, which the slow steps then give way to.
    stopping: watch::Receiver<bool>,
}

impl<'a> Preparation<'a> {
    pub(super) fn new(
        run: &'a mut AcceptedRun,
        stored: &'a mut StoredRun,
        resources: &'a mut Resources,
        stopping: watch::Receiver<bool>,
    ) -> Self {
        Self { run, stored, resources, stopping }
    }

    /// The backends that fail are taken out of `selection`, and the others' mounts are added to it.
    pub(super) async fn run(mut self, selection: &mut Selection) -> Result<RunWorkspace> {
        let parent = match &self.run.kind {
            RunKind::Subagent(parent) => Some(Arc::clone(parent)),
            RunKind::Top | RunKind::Proof(_) | RunKind::Proposal(_) => None,
        };
        if let Some(parent) = parent.as_ref().filter(|it| it.shares_sandbox(&selection.resolved)) {
            return self.join_parent(parent.workspace(), &selection.resolved).await;
        }
        // The model is told of paths in this folder, so a session's runs all use the same one.
        let recorder = Arc::clone(&self.run.recorder);
        let owner = if parent.is_some() { recorder.run_id() } else { recorder.session_id() };
        let tools_scratch = self.run.storage().folders().scratch(owner).join("tools");
        background::clear_tools_folder(self.run, &tools_scratch).await?;
        let mounts = prepare_backends(self.run, &mut selection.resolved, &tools_scratch).await?;
        selection.installation.read_only.extend(mounts);
        if self.run.launched().is_some() {
            selection.installation.read_only.push(settings_folder(self.run)?);
        }
        selection.network = network::access(self.run, &selection.resolved).await?;

        let (selection, policies) = (&*selection, self.run.policies(&selection.resolved));
        let terms = Box::pin(background::catch_up(self.run, selection)).await?;
        if parent.is_none() {
            self.bring_files(&selection.resolved).await?;
        }
        let mut before = Withheld::default();
        let (changes, sandbox) = match (parent, self.run.session.checked) {
            (Some(parent), _) => {
                let changes = parent.workspace().changes.share(recorder, &policies).await?;
                if !self.hides_files(&selection.resolved) {
                    withheld::admit_subagent(self.run, &selection.resolved, &changes).await?;
                }
                parent.workspace().sandbox.pull().await?;
                let sandbox = self.sandbox_on(selection, &changes).await;
                (Ok(changes), sandbox)
            }
            (None, Some(checked)) => {
                let changes;
                (changes, before) = self.reopen_files(selection, policies, checked).await?;
                let sandbox = self.sandbox_on(selection, &changes).await;
                (Ok(changes), sandbox)
            }
            (None, None) => {
                let (files, sandbox) = self.create_both(selection, &policies).await?;
                (files.map(|files| ChangeGuard::new(recorder, files, policies)), sandbox)
            }
        };
        // A sandbox that was made must be given back, even if the copy beside it failed.
        let own = sandbox.map_err(|error| error.recode(Code::SANDBOX_UNAVAILABLE))?;
        let sandbox = Arc::clone(own.workspace());
        let written = self.record_sandbox(&selection.resolved, &*sandbox, Some(&own));
        if let Ok(changes) = &changes {
            own.works_on(changes.files());
        }
        let limit_log = own.limit_log();
        self.resources.sandbox = Some(own);
        written?;
        let (changes, hides_files) = (changes?, self.hides_files(&selection.resolved));
        let has_source = self.mark_start(&changes, hides_files).await?;
        let mut withheld = None;
        if !hides_files {
            withheld = withheld::report(self.run, &selection.resolved, &changes, &before).await?;
        }
        sandbox.push(None).await?;
        if let Some(series) = self.run.series() {
            series.ports.open(&self.run.recorder, &sandbox).await?;
        }
        // The empty folder that hides the files goes with the run.
        let terms = terms.filter(|_| !hides_files);
        let background = Background::begin(self.run, selection, &sandbox, terms).await?;
        self.resources.background.clone_from(&background);
        Ok(RunWorkspace {
            changes,
            sandbox,
            limit_log,
            is_own: true,
            tools_scratch,
            has_source,
            hides_files,
            withheld,
            background,
        })
    }

    /// For a subagent that works in its parent's sandbox.
    async fn join_parent(
        &mut self,
        parent: &RunWorkspace,
        resolved: &Resolved,
    ) -> Result<RunWorkspace> {
        let recorder = Arc::clone(&self.run.recorder);
        let changes = parent.changes.share(recorder, &self.run.policies(resolved)).await?;
        self.record_sandbox(resolved, &*parent.sandbox, None)?;
        Ok(RunWorkspace {
            has_source: self.mark_start(&changes, parent.hides_files).await?,
            changes,
            sandbox: Arc::clone(&parent.sandbox),
            limit_log: parent.limit_log.clone(),
            is_own: false,
            tools_scratch: parent.tools_scratch.clone(),
            hides_files: parent.hides_files,
            withheld: parent.withheld.clone(),
            background: None,
        })
    }

    /// Stores the checkpoint from which the run's changes count, and says whether it has a source.
    async fn mark_start(&mut self, changes: &ChangeGuard, hides_files: bool) -> Result<bool> {
        self.resources.changes = Some(changes.clone());
        let from = changes.checked().await;
        self.stored.span = Some(CheckpointRange { from, to: from });
        self.stored.evidence.source = self.source_evidence(changes, hides_files).await?;
        let run = self.stored.clone();
        self.run.recorder.post(move |writer| {
            writer.store().update_session(&run.session_id, |session| {
                session.checked = session.checked.max(Some(from));
                session.session.remote.clone_from(&run.evidence.remote);
            })?;
            writer.store().put_run(&run)
        })?;
        Ok(self.stored.evidence.source.is_some())
    }

    async fn source_evidence(
        &self,
        changes: &ChangeGuard,
        hides_files: bool,
    ) -> Result<Option<SourceEvidence>> {
        let session = &self.run.session.session;
        let url = session.remote.as_ref().map(|remote| remote.url.clone());
        let repo = session.repo.as_deref().map(path_label).or(url);
        let is_empty =
            self.run.storage().folders().session(&session.id).join(STARTED_EMPTY).exists();
        let Some(repo) = repo.filter(|_| !is_empty && !hides_files) else { return Ok(None) };
        let (commit, dirty) = changes.files().with(|files| files.source_state()).await?;
        Ok(Some(SourceEvidence { repo, commit, dirty }))
    }

    /// Whether the session's files hold a repo that this run may not see. That is so for a subagent
    /// with less access than its parent, and after a change to the profile.
    fn hides_files(&self, resolved: &Resolved) -> bool {
        let marker =
            self.run.storage().folders().session(&self.run.session.session.id).join(STARTED_EMPTY);
        self.run.parent().is_some_and(|parent| parent.workspace().hides_files)
            || (!shows_repo(resolved) && !marker.exists())
    }

    /// The sandbox starts while the source is being copied.
    async fn create_both(
        &self,
        selection: &Selection,
        policies: &PolicyStack,
    ) -> Result<(Result<SharedFiles>, Result<Sandbox>)> {
        let folder = self.run.storage().folders().session(&self.run.session.session.id);
        let (session, shown) = (&self.run.session.session, shows_repo(&selection.resolved));
        let clone = session.remote.as_ref().map(|_| folder.join(CLONE));
        let mut wanted = self.wanted_files(selection);
        if clone.is_some() {
            (wanted.repo, wanted.roots, wanted.disposable) = (clone, None, true);
        }
        wanted.repo = wanted.repo.filter(|_| shown);
        let (cache, at) = (self.run.storage().cache(session).filter(|_| shown), folder.clone());
        let earlier = blocking(move || Ok(cache.map(|cache| (cache.take(&at), cache))));
        let (earlier, source) = tokio::join!(earlier, blocking(move || Source::inspect(wanted)));
        let (earlier, source) = (earlier?, source?);
        let layout = source.layout(&folder)?;
        if !shown {
            fs_err::write(folder.join(STARTED_EMPTY), "")?;
        }
        if let Some((top, inner)) = source.part_of() {
            self.run.recorder.notice(&format!(
                "the agent gets this folder alone, without git; `--repo {} --workdir {}` gives it the whole repo, and starts it here",
                top.display(),
                inner.display()
            ));
        }
        let guarded = policies.guarded_paths();
        let copy = async {
            let create = move || {
                let (earlier, cache) = earlier.unzip();
                SessionFiles::create(&folder, source, cache.as_ref().zip(earlier), guarded)
            };
            let files = SharedFiles::new(
                blocking(create).await?,
                self.run.storage().blob_store(&session.id),
            );
            files.send(SnapshotScope::Everything).await.map(|()| files)
        };
        Ok(tokio::join!(copy, self.create_sandbox(selection, layout)))
    }

    /// What this run may copy of the session's checkout.
    fn wanted_files(&self, selection: &Selection) -> WantedFiles {
        WantedFiles {
            repo: self.run.session.session.repo.clone(),
            include_ignored: selection.resolved.provider.describe().include_ignored,
            hidden: selection.hidden.clone(),
            unreadable: withheld::unreadable(self.run, &selection.resolved),
            roots: self.run.caller.limits.as_ref().map(|limits| limits.repo_roots.clone()),
            disposable: false,
        }
    }

    /// What changed between runs is checked and recorded first, so that it is not taken for this run's.
    /// Also gives what was withheld before the sync.
    async fn reopen_files(
        &mut self,
        selection: &Selection,
        policies: PolicyStack,
        checked: u64,
    ) -> Result<(ChangeGuard, Withheld)> {
        let (session, wanted) = (&self.run.session.session, self.wanted_files(selection));
        let follows = self.run.request.sync != Some(false)
            && wanted.repo.is_some()
            && !self.hides_files(&selection.resolved);
        let unreadable =
            (!self.hides_files(&selection.resolved)).then(|| wanted.unreadable.clone());
        let (guarded, cache) = (policies.guarded_paths(), self.run.storage().cache(session));
        let is_live = self.run.session.background.is_some();
        let open = async {
            let files = self.run.storage().open_files(&session.id).await?;
            let ready = move |files: &mut SessionFiles| {
                files.occupy(cache.as_ref())?;
                files.require_history()?;
                files.remove_git_locks(is_live.then_some(STALE_LOCK_AGE))?;
                if is_live {
                    // A new guarded file may be a running command's.
                    files.keep_guarding(guarded);
                } else {
                    files.guard(guarded)?;
                }
                Ok(files.has_checkout())
            };
            files.with(ready).await.map(|ready| (files, ready))
        };
        let source = blocking(move || follows.then(|| Source::inspect(wanted)).transpose());
        let (opened, source) = tokio::join!(open, source);
        let (files, has_checkout) = opened?;
        let changes =
            ChangeGuard::reopen(Arc::clone(&self.run.recorder), files, policies, checked).await?;
        changes.check_unclaimed(ScanMode::Incremental).await?;
        let deny = move |files: &mut SessionFiles| {
            unreadable.iter().try_for_each(|rules| files.deny_reading(rules))?;
            Ok(files.withheld())
        };
        let before = changes.files().with(deny).await?;
        if let Some(source) = source.transpose().filter(|_| has_checkout) {
            sync::follow_checkout(self.run, &changes, source).await?;
        }
        Ok((changes, before))
    }
}

fn shows_repo(resolved: &Resolved) -> bool {
    resolved.profile.sandbox.workspace_access != WorkspaceAccess::None
}
