//! Running one granted command outside the sandbox.

use std::collections::BTreeMap;
use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use glas_core::Result;
use glas_core::id::new_id;
use glas_core::tool::{MAX_OUTPUT_BYTES, ToolOutput};
use glas_core::workspace::Exit;
use glas_journal::PrintedOutput;
use glas_workspace::HostProgram;

const TIMEOUT: Duration = Duration::from_mins(10);
/// Where a bare program name is looked up when the tool profile lists no `PATH`.
const SYSTEM_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// Runs the commands that a tool profile grants outside the sandbox.
pub struct Elevation {
    env: BTreeMap<String, String>,
    isolated: bool,
    agent_writable: Vec<PathBuf>,
    scratch: PathBuf,
}

impl Elevation {
    /// Starts the reason of each denial that no tool profile would lift.
    pub(crate) const UNSAFE: &str = "It cannot be elevated here: ";

    /// `env` is a program's whole environment, and it starts in a new folder below `scratch`. None
    /// runs from below `agent_writable`, or at all unless the sandbox is `isolated`.
    pub fn new(
        env: BTreeMap<String, String>,
        isolated: bool,
        agent_writable: Vec<PathBuf>,
        scratch: PathBuf,
    ) -> Self {
        Self { env, isolated, agent_writable, scratch }
    }

    /// Replaces the command's program with the path that will run, unless an agent could have
    /// written it.
    pub(crate) fn pin_program(&self, command: &mut [String]) -> Result<(), String> {
        let refuse = |why: &str| format!("{}{why}.", Self::UNSAFE);
        if !self.isolated {
            return Err(refuse("this sandbox does not isolate, so run it without `elevated`"));
        }
        let Some(program) = command.first_mut() else { return Err(refuse("it is empty")) };
        let found = self
            .find(program)
            .ok_or_else(|| refuse(&format!("`{program}` is not a program on the host")))?;
        if self.is_tainted(&found) {
            return Err(refuse(&format!("`{program}` is in a place that an agent can write")));
        }
        *program = found.to_string_lossy().into_owned();
        Ok(())
    }

    /// Each folder and link on the way counts, since one that an agent can replace leads anywhere.
    fn is_tainted(&self, path: &Path) -> bool {
        path.ancestors().any(|step| {
            // A loop of links fails here, which bounds the recursion.
            let Ok(real) = step.canonicalize() else { return true };
            let target = step.read_link().ok().zip(step.parent());
            self.agent_writable.iter().any(|folder| real.starts_with(folder))
                || target.is_some_and(|(target, parent)| {
                    parent.canonicalize().map_or(true, |at| self.is_tainted(&at.join(target)))
                })
        })
    }

    pub(crate) async fn run(
        &self,
        command: &[String],
        printed: &PrintedOutput,
    ) -> Result<ToolOutput> {
        let cwd = self.scratch.join(new_id("elevated")?);
        DirBuilder::new().recursive(true).mode(0o700).create(&cwd)?;
        let program = HostProgram {
            argv: command.to_vec(),
            env: self.env.clone().into_iter().collect(),
            cwd,
            input: Vec::new(),
            timeout: TIMEOUT,
            output_limit: MAX_OUTPUT_BYTES / 2,
        };
        let captured = program.run_watched(&|bytes| printed.push(bytes)).await?;
        let output = captured.stdout + &captured.stderr;
        let output = match captured.exit {
            Some(exit) if exit.success() && output.is_empty() => ToolOutput::ok("(no output)"),
            Some(exit) if exit.success() => ToolOutput::ok(output),
            Some(exit) => ToolOutput::error(format!("{output}\n[{exit}]")),
            None => ToolOutput::error(format!(
                "{output}\n[stopped after 10 minutes; it may have taken effect]"
            )),
        };
        let output = output.with_timed_out(captured.exit.is_none());
        Ok(output.with_exit_status(captured.exit.and_then(Exit::code)))
    }

    fn find(&self, program: &str) -> Option<PathBuf> {
        let path = self.env.get("PATH").map_or(SYSTEM_PATH, String::as_str);
        let found = which::which_in_global(program, Some(path)).ok()?.next()?;
        let relative = program.contains('/') && !program.starts_with('/');
        (found.is_absolute() && !relative).then_some(found)
    }
}
