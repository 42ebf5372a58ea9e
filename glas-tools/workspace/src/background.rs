//! Commands that go on while the agent does other things, and end with their run or their chat.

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
use glas_workspace::WAIT_FOR_CHILDREN;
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

#[derive(Clone, Default)]
struct BackgroundTools {
    /// A command's id is its position here, counted from 1.
    jobs: Arc<Mutex<Vec<Arc<Job>>>>,
    /// Whether the commands go on after the run.
    in_chat: bool,
}

#[async_trait]
impl ToolBackend for BackgroundTools {
    fn tools(&self) -> Vec<ToolSpec> {
        let lifetime = if self.in_chat {
            "It goes on after your answer, under the same id, until the user leaves the chat."
        } else {
            "It is killed when you give your final answer."
        };
        vec![
            spec(
                CommonTool::StartCommand,
                &format!(
                    "Start a bash command in the background, in your working folder, and get its id. {lifetime}"
                ),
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

    async fn open(&self, _: &Place, context: &dyn OpenContext) -> Result<Opened> {
        let Some(state) = context.chat_state() else { return Ok(Opened::by(Self::default())) };
        let kept = state.get_or_init(|| Box::new(Self { in_chat: true, ..Self::default() }));
        let tools = kept.downcast_ref::<Self>().cloned().unwrap_or_default();
        let news = tools.running();
        let mut opened = Opened::by(tools);
        opened.news = news;
        Ok(opened)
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
                Ok(report(&*self.job(id)?, Duration::from_secs(seconds), false).await)
            }
            CommonCall::StopCommand(StopCommand { id }) => {
                let job = self.job(id)?;
                let stopped = job.is_running();
                job.stop();
                Ok(report(&job, KILL_WAIT, stopped).await)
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
        let whole = format!("{WAIT_FOR_CHILDREN}{line}");
        let process = workspace.spawn(Command::new(["bash", "-c", "--", &whole])).await?;
        let mut jobs = lock(&self.jobs);
        jobs.push(Arc::new(Job::follow(line, process)));
        Ok(ToolOutput::ok(format!("[Started, with id {}.]", jobs.len())))
    }

    /// The ids of what earlier runs left running, which a compacted conversation may have lost.
    fn running(&self) -> Option<String> {
        let jobs = lock(&self.jobs);
        let running = (1_usize..).zip(&*jobs).filter(|(_, job)| job.is_running());
        let named: Vec<_> = running.map(|(id, job)| format!("{id} is `{}`", job.label)).collect();
        (!named.is_empty()).then(|| format!("Of the running commands, id {}.", named.join(", id ")))
    }

    fn job(&self, id: Option<u64>) -> Result<Arc<Job>> {
        let index = id.and_then(|id| size(id).checked_sub(1));
        index.and_then(|index| lock(&self.jobs).get(index).cloned()).ok_or_else(|| {
            failure("no background command has this id")
                .hint("one of an earlier run or chat has ended; start it again")
        })
    }
}

async fn report(job: &Job, timeout: Duration, stopped: bool) -> ToolOutput {
    let (state, failed) = match job.end(timeout).await {
        Ok(None) => ("Still running.".to_owned(), stopped),
        Ok(Some(exit)) if exit.success() => ("Done.".to_owned(), false),
        Ok(Some(_)) if stopped => ("Stopped.".to_owned(), false),
        Ok(Some(exit)) => (format!("Failed: {exit}."), true),
        // That may have been the sandbox of an earlier run, whose loss must not end this one.
        Err(error) => (format!("Failed: {}.", error.message), true),
    };
    let mut text = job.take_output();
    note(&mut text, &state);
    if failed { ToolOutput::error(text) } else { ToolOutput::ok(text) }
}
