//! A run's part in a chat's background commands: it takes them over, and leaves them running.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use glas_checkpoint::SessionFiles;
use glas_core::evidence::Enforcement;
use glas_core::journal::{PersonActed, PersonCommand};
use glas_core::launch::RequestRole;
use glas_core::text::HeadTail;
use glas_core::tool::ChatState;
use glas_core::workspace::{ProcessTree, Workspace};
use glas_core::{Code, Error, Result};
use glas_enforce::ToolPipeline;
use glas_enforce::files::blocking;
use glas_journal::{Recorder, lock};
use glas_store::StoredRun;

use super::accepted::AcceptedRun;
use super::selection::Selection;
use crate::launched::{Launched, Step};
use crate::sandboxes::proxy::Denials;
use crate::sandboxes::{ReuseScope, Sandbox, SandboxTerms, Series, changed_since, labels};

const LIFETIME: &str = "What you leave running in the background goes on after your answer, until \
    the user leaves the chat. It has no network between messages.";
const LAUNCH_LIFETIME: &str = "What you leave running in the background goes on after your answer, \
    until the user leaves. Start such a command as `setsid nohup COMMAND >/tmp/NAME.log 2>&1 </dev/null &`.";
const OUTDATED: &str = "dependencies have been installed in the checkout; the agent gets them once you \
    leave, and come back with `launch --session`";
/// An outside agent holds its commands' streams, and they close when it ends.
const DETACH: &str = "Start such a command as `setsid nohup COMMAND >/tmp/NAME.log 2>&1 </dev/null &`, \
    since any other may end with your answer. /tmp is emptied when you answer with nothing left \
    running, so read a log before that, or put it in an ignored folder of the workspace.";

/// The journal has the rest.
const LIMITS_TOLD: usize = 10;
const MAX_COMMAND_BYTES: usize = 8192;

/// After these, the sandbox or what runs in it may be the cause, or nothing can be recorded.
const ENDS_THE_SANDBOX: [Code; 7] = [
    Code::SANDBOX_LOST,
    Code::SANDBOX_UNAVAILABLE,
    Code::AGENT_FAILED,
    Code::INTERRUPTED,
    Code::STORE_UNAVAILABLE,
    Code::IO,
    Code::INTERNAL,
];

/// The background commands of a run whose sandbox may outlast it.
pub(super) struct Background {
    series: Arc<Series>,
    terms: SandboxTerms,
    workspace: Arc<dyn Workspace>,
    /// What earlier runs had left running when this one began.
    earlier: Vec<ProcessTree>,
    is_outside: bool,
    /// What was running at the last check of a run that completed.
    left: OnceLock<Vec<ProcessTree>>,
}

/// Empties the tools' folder, but for the folders that a kept sandbox has mounted: it would not
/// see new ones in their place.
pub(super) async fn clear_tools_folder(run: &AcceptedRun, folder: &Path) -> Result<()> {
    fn clear(folder: &Path, mounts: &[PathBuf]) -> Result<()> {
        for entry in std::fs::read_dir(folder).into_iter().flatten() {
            let entry = entry?;
            let path = entry.path();
            if !entry.file_type()?.is_dir() {
                fs_err::remove_file(path)?;
            } else if mounts.iter().any(|mount| mount.starts_with(&path)) {
                clear(&path, mounts)?;
            } else {
                SessionFiles::remove(&path)?;
            }
        }
        Ok(())
    }
    let Some(mounts) = run.series().and_then(|series| series.kept_mounts()) else { return Ok(()) };
    let folder = folder.to_owned();
    blocking(move || clear(&folder, &mounts)).await
}

/// Checks what background commands have changed since the last run, and stops them if this run
/// cannot have their sandbox. In a chat, it gives what this run wants of one.
pub(super) async fn catch_up(
    run: &mut AcceptedRun,
    selection: &Selection,
) -> Result<Option<SandboxTerms>> {
    let Some(series) = run.series().filter(|series| series.keeps_background) else {
        return Ok(None);
    };
    let stopped = lock(&series.stopped).take();
    let scope = ReuseScope::new(&selection.resolved, &run.recorder)?;
    let terms = SandboxTerms::new(
        (scope, run.recorder.actor().clone()),
        run.session.session.repo.clone(),
        selection.network.is_online(),
        &selection.installation.read_only,
    );
    let Some(earlier) = run.session.background.as_ref().map(|kept| kept.run_id.clone()) else {
        run.session.handover.news.extend(stopped.filter(|_| run.request.session_id.is_some()));
        return Ok(Some(terms));
    };
    let (sandboxes, mut stored) = (&run.host.sandboxes, run.session.clone());
    let limits = series.take_limits_reached();
    let findings = match series.obstacle(&terms).await {
        Some(why) => sandboxes.stop_background(&mut stored, Some(why)).await?,
        None => sandboxes.check_background(&mut stored).await?,
    };
    let told = findings.all().join(" ");
    if !told.is_empty() {
        run.recorder.notice(&format!("{told} See `glas-harness audit {earlier} --later`."));
    }
    run.session = stored;
    if let Some(launched) = run.launched() {
        record_persons_acts(run, launched, &earlier).await?;
        if launched.agent().is_some_and(|it| it.workspace.is_outdated())
            && launched.must_tell_outdated()
        {
            run.recorder.notice(OUTDATED);
        }
    }
    for what in limits.iter().take(LIMITS_TOLD) {
        let told = format!("Between messages: {what}.");
        run.recorder.notice(&told);
        run.session.handover.news.push(run.recorder.masker().text(&told).into_owned());
    }
    Ok(Some(terms))
}

/// Records what was done at the agent's own prompt since the run `earlier`.
async fn record_persons_acts(run: &AcceptedRun, launched: &Launched, earlier: &str) -> Result<()> {
    let mut commands = match launched.step() {
        Step::Turn(RequestRole::Main(turn)) => turn.commands,
        Step::Open | Step::Turn(_) | Step::Leave => Vec::new(),
    };
    for PersonCommand { command, .. } in &mut commands {
        *command = HeadTail::cut(&run.recorder.masker().text(command), MAX_COMMAND_BYTES);
    }
    let files = changed_since(run.storage(), earlier).await?;
    let beside = match files.as_slice() {
        [] if commands.is_empty() => return Ok(()),
        [] => Vec::new(),
        _ => run.storage().run(earlier).await?.evidence.left_running,
    };
    run.recorder.post_record(PersonActed { commands, files, beside })
}

impl Background {
    /// `None` without `terms`, or if the processes of such a sandbox cannot outlast a run.
    pub(super) async fn begin(
        run: &AcceptedRun,
        selection: &Selection,
        sandbox: &Arc<dyn Workspace>,
        terms: Option<SandboxTerms>,
    ) -> Result<Option<Arc<Self>>> {
        let (Some(series), Some(terms), Some(processes)) =
            (run.series(), terms, sandbox.background())
        else {
            return Ok(None);
        };
        let is_resumed = run.session.background.is_some();
        if !is_resumed {
            lock(&series.denials).clear();
        }
        Ok(Some(Arc::new(Self {
            series: Arc::clone(series),
            terms,
            workspace: Arc::clone(sandbox),
            earlier: if is_resumed { processes.list().await? } else { Vec::new() },
            is_outside: selection.resolved.rein.describe().enforcement != Enforcement::Mediated,
            left: OnceLock::new(),
        })))
    }

    pub(super) fn instruction(&self) -> String {
        match self.series.launched.get() {
            Some(_) => LAUNCH_LIFETIME.to_owned(),
            None if self.is_outside => format!("{LIFETIME} {DETACH}"),
            None => LIFETIME.to_owned(),
        }
    }

    /// Names what earlier runs had left running.
    pub(super) fn labels(&self, recorder: &Recorder) -> Vec<String> {
        labels(recorder, &self.earlier)
    }

    pub(super) fn denials(&self) -> Denials {
        Arc::clone(&self.series.denials)
    }

    pub(super) fn news(&self, recorder: &Recorder) -> Option<String> {
        let commands = self.labels(recorder).join("`, `");
        (!self.earlier.is_empty())
            .then(|| format!("Still running in the background: `{commands}`."))
    }

    pub(super) fn tool_state(&self, session_id: &str, backend: &str) -> Arc<ChatState> {
        self.series.tool_state(session_id, backend)
    }

    /// The last check of a run that completes. What runs in the background goes on, unless it keeps
    /// writing where it may not.
    pub(super) async fn finish(&self, pipeline: &ToolPipeline, recorder: &Recorder) -> Result<()> {
        let cause = match self.outlasting(true).await {
            Ok(left) if left.is_empty() => return pipeline.stop_processes().await,
            Ok(left) => match pipeline.check_background().await {
                Err(error) if error.code == Code::AGENT_FAILED => error,
                checked => return checked.map(|()| _ = self.left.set(left)),
            },
            Err(error) => error,
        };
        self.tell_stopped(recorder, &cause.message);
        pipeline.stop_processes().await
    }

    /// Keeps the run's sandbox if commands go on in it, and otherwise gives it back.
    pub(super) async fn keep(
        &self,
        sandbox: Sandbox,
        (run, stored): (&AcceptedRun, &StoredRun),
        failure: Option<&Error>,
    ) -> Result<Option<Sandbox>> {
        if let Some(launched) = self.series.launched.get() {
            launched.interrupt_if_busy().await;
        }
        let has_agent = self.series.launched.get().is_some_and(|launched| launched.is_open());
        // A person can go on with an agent that has failed at one turn.
        let is_fatal = |code: &Code| {
            ENDS_THE_SANDBOX.contains(code) && !(has_agent && *code == Code::AGENT_FAILED)
        };
        let left = match failure {
            None => self.left.get().cloned().unwrap_or_default(),
            Some(error) if is_fatal(&error.code) => {
                if self.outlasting(false).await.is_ok_and(|left| !left.is_empty()) {
                    self.tell_stopped(&run.recorder, "the run failed");
                }
                return Ok(Some(sandbox));
            }
            Some(_) => self.outlasting(false).await.unwrap_or_default(),
        };
        if left.is_empty() && !has_agent {
            return Ok(Some(sandbox));
        }
        let (keeper, by) = ((&*self.series, self.terms.clone()), (stored, &run.recorder));
        run.host.sandboxes.keep_running(keeper, sandbox, by, &left).await.map(|()| None)
    }

    fn tell_stopped(&self, recorder: &Recorder, why: &str) {
        let stopped = format!("The background commands were stopped, because {why}.");
        recorder.notice(&stopped);
        *lock(&self.series.stopped) = Some(stopped);
    }

    /// Ends what belongs to the run itself, and gives the rest.
    async fn outlasting(&self, completed: bool) -> Result<Vec<ProcessTree>> {
        let Some(processes) = self.workspace.background() else {
            return Ok(Vec::new());
        };
        processes.stop_attached().await?;
        if self.is_outside && !completed {
            // The command that such an agent was waiting for looks like one in the background.
            let earlier: Vec<_> = self.earlier.iter().map(|tree| tree.id).collect();
            processes.stop_except(&earlier).await?;
        }
        processes.list().await
    }
}
