//! A run's work: its rein with the relay and the proxy beside it, or its one proposed call.

mod attachments;
mod backends;
mod context;
mod environment;
mod interface;
mod meter;
mod model;
mod outside;
mod own_command;
mod toolbox;
mod usable;

use std::sync::Arc;

use glas_core::evidence::Enforcement;
use glas_core::rein::Task;
use glas_core::session::SessionState;
use glas_core::{Code, Error, Result};
use glas_enforce::{Executor, ToolPipeline};

use self::backends::open_backends;
pub(super) use self::backends::prepare_backends;
use self::context::AgentContext;
pub(super) use self::interface::settings_folder;
pub(crate) use self::meter::estimate_tokens;
use self::model::Model;
use self::outside::{OutsideAgent, serve_relay};
pub(super) use self::own_command::own_command;
use self::toolbox::Toolbox;
use super::accepted::ProposedCall;
use super::network;
use super::route::ModelAccess;
use super::scope::RunScope;
use crate::launched::Step;
use crate::sandboxes::proxy::Proxy;

const READ_ONLY: &str = "The workspace is read-only: a change to it fails, or is rolled back.";
const DELIVERY: &str = "The workspace is a copy of the user's repo, with their uncommitted changes; \
    commit only your own. The user gets the files that you change and the commits that you make. \
    A file that git ignores reaches them only if you wrote it with a file tool, moved it there or \
    added it to git. Other ignored files, such as build output, are left behind.";
const PLAN_MODE: &str = "Plan mode is on: every call that would change anything is denied, shell commands too. \
    Read and search, then propose a plan, with exit_plan_mode if you have that tool.";

/// Runs the rein, and gives its last message. The relay and the proxy stop when this is dropped.
pub(super) async fn rein(scope: &Arc<RunScope>, access: ModelAccess) -> Result<String> {
    let (resolved, proxy) = (scope.resolved(), network::open_proxy(scope).await?);
    let work = async {
        let (tools, toolbox) = open_backends(scope).await?;
        let (pipeline, toolbox) = (Arc::new(scope.pipeline(tools)), Arc::new(toolbox));
        let outside = OutsideAgent::open(scope, &pipeline, &toolbox, &access.endpoint).await?;
        let (outside, listener) =
            outside.map(|(agent, listener)| (Arc::new(agent), listener)).unzip();
        scope.recorder().enter(SessionState::Processing);
        let mut task = task(scope, &pipeline, &toolbox).await?;
        task.context_window = task.context_window.or(access.served_window);
        let model = Arc::new(Model::new(scope, access.endpoint, task.context_window));
        let context =
            AgentContext::new(scope, task, pipeline, toolbox, Arc::clone(&model), outside.clone());
        let (context, listener) = (Arc::new(context), listener.flatten());
        let summary =
            if let Some((launched, outside)) = scope.run().launched().zip(outside.as_deref()) {
                Box::pin(interface::step(launched, (scope, &context), (outside, &model), listener))
                    .await?
            } else {
                let relay = outside.as_deref().zip(listener);
                let relay = relay.map(|(outside, listener)| serve_relay(outside, &model, listener));
                beside(relay, resolved.rein.run(context.clone())).await?
            };
        Ok((summary, context))
    };
    let (summary, context) = beside(proxy.map(Proxy::serve), work).await?;
    context.finish().await?;
    Ok(summary)
}

/// Makes the call, and gives its result. No proxy is opened, since what a command sends cannot be undone.
pub(super) async fn proposal(scope: &Arc<RunScope>, proposed: &ProposedCall) -> Result<String> {
    let (run, toolset) = (scope.run(), &scope.resolved().toolset);
    // With no backend for the call, the judge gets the profile's tools, so that it can name them.
    let tools = if toolset.backends.is_empty() {
        toolset.tools.clone()
    } else {
        open_backends(scope).await?.0
    };
    let pipeline = scope.pipeline(tools);
    run.recorder.enter(SessionState::Processing);
    let result = if proposed.resumed {
        pipeline
            .resume_calls(run.storage().store(), &run.session.handover, Executor::Glas)
            .await?
            .pop()
    } else {
        Some(pipeline.call(&proposed.call).await?)
    };
    pipeline.stop_processes().await?;
    let spent = || Error::new(Code::CONFLICT, "the approval was already used");
    result.map(|result| result.text).ok_or_else(spent)
}

/// What the agent is asked, and told. The calls that the session's last run left waiting are made here.
async fn task(scope: &RunScope, pipeline: &ToolPipeline, toolbox: &Toolbox) -> Result<Task> {
    let (run, resolved, notes) = (scope.run(), scope.resolved(), pipeline.notes());
    let (request, model) = (&run.request, &resolved.profile.model);
    let documents = resolved.instructions.iter().map(|document| document.text.clone());
    let mut task = Task::default();
    task.title.clone_from(&request.title);
    task.description.clone_from(&request.description);
    task.images.clone_from(&request.images);
    task.compact_only = request.compact;
    task.context_window = model.context_window;
    task.max_output_tokens = model.max_output_tokens;
    task.instructions = documents.chain(toolbox.briefings().iter().cloned()).collect();
    task.has_vision = model.vision;
    task.text_tool_calls = model.text_tool_calls;
    Box::pin(super::setup::load(scope, &toolbox.setup, &mut task)).await?;
    // What is left from the last run waits for one that asks the model.
    let asks_model = run.launched().is_none_or(|it| matches!(it.step(), Step::Turn(_)));
    if run.parent().is_none() && asks_model {
        let handover = &run.session.handover;
        task.news.clone_from(&handover.news);
        task.previous_profile.clone_from(&handover.previous_profile);
        if request.plan == Some(false) && notes.is_planning() {
            task.news.push("A person has turned plan mode off.".into());
        }
        request.plan.map_or(Ok(()), |on| notes.set_planning(on))?;
        let executor = match resolved.rein.describe().enforcement {
            Enforcement::Mediated => Executor::Glas,
            Enforcement::Gated | Enforcement::Observed => Executor::Agent,
        };
        task.settled_calls =
            pipeline.resume_calls(run.storage().store(), handover, executor).await?;
    }
    if scope.policies().is_read_only() {
        task.instructions.push(READ_ONLY.to_owned());
    } else if scope.workspace().has_source {
        task.instructions.push(DELIVERY.to_owned());
    }
    task.instructions.extend(scope.workspace().withheld.clone());
    if let Some(background) = &scope.workspace().background {
        task.instructions.push(background.instruction());
        task.news.extend(background.news(scope.recorder()));
    }
    for published in run.series().into_iter().flat_map(|series| series.ports.published()) {
        let (port, address) = (published.port, published.host_address());
        task.instructions
            .push(format!("The user can open the sandbox's port {port} at http://{address}."));
    }
    task.environment = Box::pin(environment::describe(scope)).await?;
    let attached = Box::pin(attachments::read(scope, &run.chat.files, task.images.len())).await?;
    task.news.extend(attached.texts);
    task.images.extend(attached.images);
    task.news.extend(toolbox.news.iter().cloned());
    task.news.extend(notes.is_planning().then(|| PLAN_MODE.to_owned()));
    Ok(task)
}

/// `work`, unless a `service` that it depends on fails first.
async fn beside<T>(
    service: Option<impl Future<Output = Error>>,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    let Some(service) = service else { return work.await };
    tokio::select! {
        biased;
        error = Box::pin(service) => Err(error),
        result = work => result,
    }
}
