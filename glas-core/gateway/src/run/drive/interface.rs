//! The work of a launch's runs: starting the agent's own interface, and serving one of its turns.

use std::path::PathBuf;
use std::sync::Arc;

use glas_core::launch::{InterfaceOptions, RequestRole};
use glas_core::outside::OutsideContext as _;
use glas_core::workspace::{Listener, Streams, TerminalSize};
use glas_core::{Code, Error, Result};
use glas_enforce::files;

use super::context::AgentContext;
use super::model::Model;
use super::outside::{OutsideAgent, serve_turn};
use crate::launched::{Launched, LaunchedAgent, OPENING_TITLE, StartedAgent, Step};
use crate::run::accepted::AcceptedRun;
use crate::run::scope::RunScope;

/// The folder that a launch's sandbox shows read-only, for the agent's settings.
pub(in crate::run) fn settings_folder(run: &AcceptedRun) -> Result<PathBuf> {
    run.storage().folders().make_scratch(run.recorder.session_id(), "interface")
}

/// Does what the launch has started this run for. Only its first run has a `listener`.
pub(super) async fn step(
    launched: &Launched,
    (scope, context): (&RunScope, &Arc<AgentContext>),
    (outside, model): (&OutsideAgent, &Model),
    listener: Option<Box<dyn Listener>>,
) -> Result<String> {
    match (launched.step(), launched.agent(), listener) {
        (Step::Open, None, Some(listener)) => {
            open(launched, (scope, context), outside, listener).await?;
        }
        (Step::Turn(first), Some(agent), None) => {
            if matches!(first, RequestRole::Main(_)) {
                name_session(scope)?;
            }
            tokio::select! {
                biased;
                error = launched.until_closing() => return Err(error),
                served = serve_turn(launched, &*agent.interface, &first, context.clone(), (outside, model)) => served?,
            }
        }
        (Step::Leave, ..) => {}
        _ => return Err(Error::new(Code::INTERNAL, "only a gated rein's agent can be launched")),
    }
    Ok(String::new())
}

async fn open(
    launched: &Launched,
    (scope, context): (&RunScope, &Arc<AgentContext>),
    outside: &OutsideAgent,
    listener: Box<dyn Listener>,
) -> Result<()> {
    let workspace = &scope.workspace().sandbox;
    let processes = workspace.background().filter(|_| scope.workspace().background.is_some());
    let processes = processes.ok_or_else(|| {
        Error::new(Code::SANDBOX_UNAVAILABLE, "this sandbox cannot keep an agent between turns")
            .hint("use a sandbox on this machine, or `glas-harness chat`")
    })?;
    let mut options = InterfaceOptions::default();
    options.settings_folder = settings_folder(scope.run())?;
    options.prompt.clone_from(&launched.options.prompt);
    // The folder is mounted already, so only what a killed launch has left in it can go.
    for entry in fs_err::read_dir(&options.settings_folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            files::remove(entry.path()).await?;
        } else {
            fs_err::remove_file(entry.path())?;
        }
    }
    let interface = scope.resolved().rein.interface(context.clone(), options).await?;
    let mut command = interface.command();
    let TerminalSize { rows, columns } = launched.options.size;
    command.streams = Streams::Terminal { rows, columns };
    command.env.splice(..0, launched.options.env.iter().cloned());
    // The run's records must be on the disk before its agent can act.
    scope.recorder().commit(|_| Ok(())).await?;
    let process =
        workspace.spawn(command).await.map_err(|error| error.recode(Code::AGENT_FAILED))?;
    processes.spare_interface().await?;
    let (relay, workspace) = (outside.relay()?.clone(), Arc::clone(workspace));
    launched.set_agent(
        LaunchedAgent { interface, relay, workspace },
        StartedAgent { process, listener },
    );
    Ok(())
}

/// A session is known by the first thing that its person typed.
fn name_session(scope: &RunScope) -> Result<()> {
    let run = scope.run();
    if run.session.session.title != OPENING_TITLE {
        return Ok(());
    }
    let title = run.request.title.clone();
    run.recorder.post(|writer| writer.update_session(|it| it.session.title = title).map(drop))
}
