//! Commands that go on while the agent does other things, and end with their run.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use glas_core::common::{CommandOutput, CommonCall, CommonTool, StopCommand};
use glas_core::plan::Plan;
use glas_core::registry::{Extension, NoConfig};
use glas_core::tool::{
    OpenContext, Opened, Place, ToolBackend, ToolCall, ToolContext, ToolOutput, ToolSpec,
};
use glas_core::workspace::{Command, Workspace};
use glas_core::{Result, async_trait};
use serde_json::json;

use crate::job::{Job, lock};
use crate::shell::{checked, note};
use crate::specs::spec;
use crate::{failure, plan, size, unknown};

glas_core::register_extension!(
    Extension::tool("background", "Runs commands in the background", |_: NoConfig| {
        Ok(BackgroundTools::default())
    })
    .tools(
        const {
            &[
                CommonTool::StartCommand.name(),
                CommonTool::CommandOutput.name(),
                CommonTool::StopCommand.name(),
            ]
        }
    )
);

const MAX_RUNNING: usize = 16;
const MAX_WAIT_SECONDS: u64 = 3600;
const KILL_WAIT: Duration = Duration::from_secs(30);

#[derive(Default)]
struct BackgroundTools {
    /// A command's id is its position here, counted from 1.
    jobs: Mutex<Vec<Arc<Job>>>,
}

#[async_trait]
impl ToolBackend for BackgroundTools {
    fn tools(&self) -> Vec<ToolSpec> {
        vec![
            spec(
                CommonTool::StartCommand,
                "Start a bash command in the background, in your working folder, and get its id. It is killed when you give your final answer.",
                &["command"],
                json!({ "command": { "type": "string" } }),
            ),
            spec(
                CommonTool::CommandOutput,
                "Get a background command's new output, and whether it has ended.",
                &["id"],
                json!({
                    "id": { "type": "integer" },
                    "wait": { "type": ["integer", "null"], "minimum": 0, "description": "Seconds to wait for its end; default 0." },
                }),
            ),
            spec(
                CommonTool::StopCommand,
                "Kill a background command, and get its last output.",
                &["id"],
                json!({ "id": { "type": "integer" } }),
            ),
        ]
    }

    async fn open(&self, _: &Place, _: &dyn OpenContext) -> Result<Opened> {
        Ok(Opened::by(Self::default()))
    }

    fn plan(&self, call: &ToolCall) -> Result<Plan> {
        plan(call)
    }

    async fn execute(&self, call: &ToolCall, context: &dyn ToolContext) -> Result<ToolOutput> {
        match CommonCall::of(call)? {
            CommonCall::StartCommand(start) => {
                self.start(checked(&start.command)?, context.workspace().as_ref()).await
            }
            CommonCall::CommandOutput(CommandOutput { id, wait }) => {
                let seconds = wait.unwrap_or(0).min(MAX_WAIT_SECONDS);
                report(&*self.job(id)?, Duration::from_secs(seconds), false).await
            }
            CommonCall::StopCommand(StopCommand { id }) => {
                let job = self.job(id)?;
                let stopped = job.is_running();
                job.stop();
                report(&job, KILL_WAIT, stopped).await
            }
            _ => Err(unknown(call)),
        }
    }
}

impl BackgroundTools {
    async fn start(&self, line: &str, workspace: &dyn Workspace) -> Result<ToolOutput> {
        if lock(&self.jobs).iter().filter(|job| job.is_running()).count() >= MAX_RUNNING {
            return Err(failure(format!(
                "{MAX_RUNNING} background commands are running, which is the limit"
            ))
            .hint("stop one, or wait for one to end"));
        }
        // The shell outlives what it starts with `&`, so that killing its group reaches that too.
        let line = format!("trap wait EXIT; {line}");
        let process = workspace.spawn(Command::new(["bash", "-c", "--", &line])).await?;
        let mut jobs = lock(&self.jobs);
        jobs.push(Arc::new(Job::follow(process)));
        Ok(ToolOutput::ok(format!("[Started, with id {}.]", jobs.len())))
    }

    fn job(&self, id: Option<u64>) -> Result<Arc<Job>> {
        let index = id.and_then(|id| size(id).checked_sub(1));
        index.and_then(|index| lock(&self.jobs).get(index).cloned()).ok_or_else(|| {
            failure("no background command has this id")
                .hint("those of earlier turns have ended; start it again")
        })
    }
}

async fn report(job: &Job, timeout: Duration, stopped: bool) -> Result<ToolOutput> {
    let end = job.end(timeout).await?;
    let (state, failed) = match end {
        None => ("Still running.".to_owned(), stopped),
        Some(exit) if exit.success() => ("Done.".to_owned(), false),
        Some(_) if stopped => ("Stopped.".to_owned(), false),
        Some(exit) => (format!("Failed: {exit}."), true),
    };
    let mut text = job.take_output();
    note(&mut text, &state);
    Ok(if failed { ToolOutput::error(text) } else { ToolOutput::ok(text) })
}
