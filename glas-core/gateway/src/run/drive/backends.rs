//! Starting a run's tool backends. One that fails is left out, and the run's evidence says so.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use glas_catalog::{OfferedTool, Resolved, Toolset, UsedBackend};
use glas_core::evidence::Enforcement;
use glas_core::journal::ToolsUnavailable;
use glas_core::memory::{Memory, Scope};
use glas_core::setup::Convention;
use glas_core::tool::{ChatState, OpenContext, Place, UndoContext};
use glas_core::workspace::Workspace;
use glas_core::{Error, Result, SecretString, async_trait};
use glas_journal::Recorder;

use super::toolbox::Toolbox;
use super::usable::UnusableTools;
use crate::run::accepted::{AcceptedRun, RunKind};
use crate::run::scope::RunScope;
use crate::run::{setup, subagent};

/// Gives what the backends want mounted in the sandbox. Those that fail are taken out of the toolset.
pub(in crate::run) async fn prepare_backends(
    run: &AcceptedRun,
    resolved: &mut Resolved,
    scratch: &Path,
) -> Result<Vec<PathBuf>> {
    let (convention, toolset) = (resolved.rein.describe().convention, &mut resolved.toolset);
    let mut mounts = Vec::new();
    for used in std::mem::take(&mut toolset.backends) {
        match used.backend.prepare(&place(run, &used, scratch, convention)).await {
            Ok(paths) => {
                mounts.extend(paths);
                toolset.backends.push(used);
            }
            Err(error) => leave_out_backend(&run.recorder, &used, error)?,
        }
    }
    Ok(mounts)
}

/// Opens the backends side by side. Gives the tools that they perform, and how the model sees those.
pub(super) async fn open_backends(scope: &RunScope) -> Result<(Vec<OfferedTool>, Toolbox)> {
    let (recorder, resolved, memory) = (scope.recorder(), scope.resolved(), scope.memory());
    let Toolset { backends, tools: declared, profile, .. } = &resolved.toolset;
    let convention = resolved.rein.describe().convention;
    let open = |used| {
        let context = BackendContext { scope, used, memory: &memory };
        let place = place(scope.run(), used, &scope.workspace().tools_scratch, convention);
        async move { used.backend.open(&place, &context).await }
    };
    let opened =
        futures_util::future::join_all(backends.iter().map(open).collect::<Vec<_>>()).await;

    let (mut tools, mut toolbox) =
        (Vec::<OfferedTool>::new(), Toolbox::new(profile, resolved.protocol));
    let mut unusable = UnusableTools::of(scope).await?;
    for (used, opened) in backends.iter().zip(opened) {
        let opened = match opened {
            Ok(opened) => opened,
            Err(error) => {
                leave_out_backend(recorder, used, error)?;
                continue;
            }
        };
        if let Some(briefing) = opened.briefing {
            toolbox.add_briefing(recorder.masker().text(&briefing).into_owned());
        }
        toolbox.news.extend(opened.news.map(|news| recorder.masker().text(&news).into_owned()));
        toolbox.setup.add(opened.commands, opened.setup);
        let offered: Vec<_> = match opened.backend {
            Some(backend) => {
                backend.tools().into_iter().map(|spec| used.offer(spec, &backend)).collect()
            }
            None => declared.iter().filter(|tool| tool.route == used.route).cloned().collect(),
        };
        for tool in offered.into_iter().filter(|tool| scope.policies().lists(&tool.spec.name)) {
            let (name, prefix) = (&tool.spec.name, used.backend.prefix());
            // A server must not be able to take over the name of another's tool.
            let added = if prefix.is_some_and(|prefix| !name.starts_with(prefix)) {
                Err("its name is not under its backend's prefix".into())
            } else if tools.iter().any(|known| known.spec.name == *name) {
                Err("another tool has that name".into())
            } else if unusable.leaves_out(&tool)? {
                // The judge still has it, so a call of it is decided like any other.
                if prefix.is_some() {
                    toolbox.add_alias(name);
                }
                Ok(())
            } else {
                toolbox.add(&tool.spec, prefix.is_some())
            };
            match added {
                Ok(()) => tools.push(tool),
                Err(why) => leave_out(recorder, used, Some(name), why)?,
            }
        }
    }
    unusable.tell();
    tools.extend(toolbox.add_search());
    Ok((tools, toolbox))
}

fn place(
    run: &AcceptedRun,
    used: &UsedBackend,
    scratch: &Path,
    convention: Option<Convention>,
) -> Place {
    let mut place = Place::new(run.storage().folders().public(), scratch.join(&used.route));
    place.personal = setup::personal_folders(run, convention);
    place
}

fn leave_out_backend(recorder: &Arc<Recorder>, used: &UsedBackend, error: Error) -> Result<()> {
    let hint = error.hint.map(|hint| format!("; {hint}")).unwrap_or_default();
    leave_out(recorder, used, None, error.message + &hint)
}

/// A notice reaches only someone who watches the run, so it is recorded too.
fn leave_out(
    recorder: &Arc<Recorder>,
    used: &UsedBackend,
    tool: Option<&str>,
    cause: String,
) -> Result<()> {
    let missing =
        ToolsUnavailable { backend: used.route.clone(), tool: tool.map(str::to_owned), cause };
    recorder.notice(&missing.to_string());
    recorder.post_record(missing)
}

/// What a backend may use while it opens.
struct BackendContext<'a> {
    scope: &'a RunScope,
    used: &'a UsedBackend,
    memory: &'a Result<(Arc<dyn Memory>, Scope)>,
}

impl UndoContext for BackendContext<'_> {
    fn credential(&self, route: &str) -> Result<SecretString> {
        self.scope.selection().secrets.get(route, &self.used.credential_routes)
    }
}

#[async_trait]
impl OpenContext for BackendContext<'_> {
    fn workspace(&self) -> &Arc<dyn Workspace> {
        &self.scope.workspace().sandbox
    }

    async fn project_file(&self, path: &str) -> Result<Option<String>> {
        self.scope.project_file(path).await
    }

    fn personal_checkout(&self) -> Option<&Path> {
        setup::personal_checkout(self.scope)
    }

    fn withholds(&self, path: &str) -> bool {
        self.scope.policies().withholds(path, self.scope.recorder().actor())
    }

    fn memory(&self) -> Result<(&dyn Memory, &Scope)> {
        let (memory, scope) = self.memory.as_ref().map_err(Clone::clone)?;
        Ok((&**memory, scope))
    }

    fn delegates(&self) -> Vec<(String, String)> {
        subagent::delegates(self.scope)
    }

    fn notice(&self, text: &str) {
        self.scope.recorder().notice(text);
    }

    fn is_mediated(&self) -> bool {
        self.scope.resolved().rein.describe().enforcement == Enforcement::Mediated
            && !matches!(self.scope.run().kind, RunKind::Proposal(_))
    }

    fn chat_state(&self) -> Option<Arc<ChatState>> {
        let background = self.scope.workspace().background.as_ref()?;
        Some(background.tool_state(self.scope.recorder().session_id(), &self.used.route))
    }
}
