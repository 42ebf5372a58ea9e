//! Bringing the repo's and the person's set-up into a run, and recording what that was.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use glas_catalog::WorkspaceAccess;
use glas_core::actor::{Actor, Caller};
use glas_core::common::CommonTool;
use glas_core::evidence::Enforcement;
use glas_core::journal::SetupLoaded;
use glas_core::launch::LaunchStep;
use glas_core::rein::Task;
use glas_core::request::ExecutionRequest;
use glas_core::session::Session;
use glas_core::setup::{Convention, PersonalFolders, SlashCommand};
use glas_core::tool::Place;
use glas_core::{Result, text};
use glas_enforce::{PolicyStack, Touch};
use glas_journal::Recorder;
use glas_setup::{Guard, Invocation, Loader, Sources};

use super::accepted::{AcceptedRun, RunKind};
use super::scope::RunScope;
use crate::sandboxes::Series;
use crate::storage::Storage;

/// What a run's tool backends have loaded, such as skills.
#[derive(Default)]
pub(super) struct BackendSetup {
    commands: Vec<SlashCommand>,
    record: SetupLoaded,
}

impl BackendSetup {
    pub(super) fn add(&mut self, commands: Vec<SlashCommand>, record: SetupLoaded) {
        self.commands.extend(commands);
        self.record.files.extend(record.files);
        self.record.skipped.extend(record.skipped);
    }
}

/// Set if the run is a person's own, from their terminal, or a subagent of such a run.
pub(super) fn personal_folders(
    run: &AcceptedRun,
    convention: Option<Convention>,
) -> Option<PersonalFolders> {
    let top = std::iter::successors(Some(run), |run| run.parent().map(RunScope::run)).last()?;
    let series = top.series.as_ref().filter(|_| matches!(top.kind, RunKind::Top))?;
    let folders = series.setup.folders_for(top.recorder.actor(), &top.session.session.actor)?;
    Some(folders.for_agent(convention))
}

/// The checkout, if the run has a copy of it and may have the person's local files too.
pub(super) fn personal_checkout(scope: &RunScope) -> Option<&Path> {
    personal_folders(scope.run(), None).filter(|_| scope.workspace().has_source)?;
    scope.run().session.session.repo.as_deref()
}

/// Fills in the task's set-up, and expands a task that is a slash command.
pub(super) async fn load(scope: &RunScope, backends: &BackendSetup, task: &mut Task) -> Result<()> {
    let (run, traits) = (scope.run(), scope.resolved().rein.describe());
    let (recorder, sandbox) = (scope.recorder(), &scope.workspace().sandbox);
    // Only what passes the gateway on its way to the model can have instructions added.
    let takes_notes = traits.enforcement != Enforcement::Observed;
    let mut loader = Loader::new(Sources {
        workspace: Some(Arc::clone(sandbox)),
        checkout: personal_checkout(scope).map(Path::to_owned),
        workdir: sandbox.workdir().to_owned(),
        personal: personal_folders(run, traits.convention),
        convention: traits.convention,
        guard: Box::new(ReadRules {
            policies: scope.policies().clone(),
            actor: recorder.actor().clone(),
            recorder: Some(Arc::clone(recorder)),
        }),
    });
    task.setup.instructions = loader.instructions(takes_notes).await?;
    task.setup.commands = loader.commands(backends.commands.clone()).await;
    loader.name_unused(scope.policies().lists(CommonTool::Skill.name())).await;

    let mut record = loader.take_record();
    record.files.extend(backends.record.files.iter().cloned());
    record.skipped.extend(backends.record.skipped.iter().cloned());
    if let Some(launched) = run.launched() {
        // The agent was given its files when it started, and expands its commands itself.
        if launched.step().kind() != LaunchStep::Open {
            record.files.clear();
        }
    } else if let Some(series) = run.series().filter(|_| !task.compact_only) {
        record.command = expand(series, recorder, task);
    }
    *scope.setup.lock().await = takes_notes.then_some(loader);
    report(run, record)
}

/// Gives the name of the command that the task was made from.
fn expand(series: &Series, recorder: &Recorder, task: &mut Task) -> Option<String> {
    let typed = Invocation::parse(&task.description)?;
    let Some(command) = typed.find(&task.setup.commands) else {
        // A chat has answered for the name already.
        if !series.keeps_background && !Path::new("/").join(typed.name).exists() {
            recorder.notice(&format!("there is no command /{}, so the task is text", typed.name));
        }
        return None;
    };
    let (name, prompt) = (command.name.clone(), typed.expand(command));
    // A title that only repeats the task would reach the agent as a command of its own.
    if task.title.starts_with('/') {
        prompt.lines().next().unwrap_or_default().clone_into(&mut task.title);
    }
    task.description = prompt;
    Some(name)
}

/// The nested instruction files and the rules that a call is the first to come under.
pub(super) async fn instructions_for(scope: &RunScope, touch: Touch<'_>) -> Result<String> {
    let mut loader = scope.setup.lock().await;
    let Some(loader) = loader.as_mut() else { return Ok(String::new()) };
    let mut paths = loader.paths_in(touch.parts);
    paths.extend(touch.files.iter().map(|file| PathBuf::from(&file.path)));
    let text = Box::pin(loader.touch(touch.parent_call_id, &paths)).await;
    let run = scope.run();
    report(run, SetupLoaded { call_id: Some(touch.call_id.to_owned()), ..loader.take_record() })?;
    Ok(text)
}

/// A compaction may drop the results that brought nested instructions, so they are given anew.
pub(super) async fn forget_given(scope: &RunScope) {
    if let Some(loader) = scope.setup.lock().await.as_mut() {
        loader.forget_given();
    }
}

/// Every run records what it skipped. The caller hears of each thing once.
fn report(run: &AcceptedRun, record: SetupLoaded) -> Result<()> {
    if record.files.is_empty() && record.skipped.is_empty() {
        return Ok(());
    }
    let is_news = |skipped: &&_| match &run.series {
        Some(series) => series.setup.is_new_skip(skipped),
        None => {
            record.call_id.is_some() || (run.request.session_id.is_none() && run.parent().is_none())
        }
    };
    if let Some(line) = glas_setup::skipped_line(record.skipped.iter().filter(is_news)) {
        run.recorder.notice(&text::visible_line(&line));
    }
    run.recorder.post_record(record)
}

/// The commands that `request` would have, read from the checkout, since it has no sandbox yet.
pub(crate) async fn slash_commands(
    storage: &Storage,
    series: &Series,
    caller: &Caller,
    request: &ExecutionRequest,
    session: Option<Session>,
) -> Result<Vec<SlashCommand>> {
    let (session, actor) = (session.as_ref(), request.actor.as_ref().unwrap_or(&caller.actor));
    let catalog = storage.catalog()?;
    let named = request.harness_profile_ref.as_ref().map(|name| catalog.full_name(name));
    let profile = named.as_ref().or(session.map(|it| &it.profile_ref));
    let resolved = catalog.resolve(profile.map_or("", String::as_str));
    let resolved = resolved.map_err(|refusal| refusal.error)?;
    let checkout = request.repo.as_ref().or(session.and_then(|it| it.repo.as_ref()));
    let checkout = checkout
        .and_then(|repo| repo.canonicalize().ok())
        .filter(|_| resolved.profile.sandbox.workspace_access != WorkspaceAccess::None);
    let workdir = request.workdir.clone().or_else(|| session?.workdir.clone()).unwrap_or_default();
    let convention = resolved.rein.describe().convention;
    let personal = series.setup.folders_for(actor, session.map_or(actor, |it| &it.actor));

    let mut place = Place::new(storage.folders().public(), PathBuf::new());
    place.personal = personal.map(|folders| folders.for_agent(convention));
    let mut skills = Vec::new();
    for used in &resolved.toolset.backends {
        skills.extend(used.backend.slash_commands(&place, checkout.as_deref(), &workdir).await);
    }
    let policies = PolicyStack::new(&resolved.toolset.policy);
    let guard = Box::new(ReadRules { policies, actor: actor.clone(), recorder: None });
    let personal = place.personal;
    let sources = Sources { workspace: None, checkout, workdir, personal, convention, guard };
    Ok(Loader::new(sources).commands(skills).await)
}

struct ReadRules {
    policies: PolicyStack,
    actor: Actor,
    /// There is none for a menu, which goes only to the person whose files they are.
    recorder: Option<Arc<Recorder>>,
}

impl Guard for ReadRules {
    fn withholds(&self, path: &str) -> bool {
        self.policies.withholds(path, &self.actor)
    }

    fn allows_reading(&self, path: &str) -> bool {
        self.policies.allows_reading(path, &self.actor)
    }

    fn mask(&self, text: &mut String) {
        if let Some(recorder) = &self.recorder {
            recorder.masker().string(text);
        }
    }
}
