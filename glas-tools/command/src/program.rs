//! Runs one of a tool's programs, with nothing but what the tool declares.

use std::collections::BTreeMap;
use std::time::Duration;

use glas_core::tool::UndoContext;
use glas_core::workspace::Exit;
use glas_core::{ExposeSecret, Result};
use glas_workspace::HostProgram;

use crate::config::CommandTool;

/// The largest result that is kept whole, and so the largest that can be undone.
pub(crate) const MAX_RESULT_BYTES: usize = 256 * 1024;
const PATH: &str = "/usr/local/bin:/usr/bin:/bin";

pub(crate) enum ProgramOutcome {
    Done {
        result: String,
        whole: bool,
    },
    /// The program said that it failed.
    Failed {
        report: String,
        status: i32,
    },
    /// A signal or the time-out ended the program, so whether it acted is not known.
    Stopped {
        how: String,
    },
}

pub(crate) async fn run(
    tool: &CommandTool,
    argv: &[String],
    input: Vec<u8>,
    context: &dyn UndoContext,
) -> Result<ProgramOutcome> {
    let mut env = BTreeMap::from([("PATH".to_owned(), PATH.to_owned())]);
    env.extend(tool.env.clone());
    for (name, route) in &tool.credentials {
        env.insert(name.clone(), context.credential(route)?.expose_secret().to_owned());
    }
    let folder = tempfile::Builder::new().prefix("glas-tool-").tempdir()?;
    let program = HostProgram {
        argv: argv.to_vec(),
        env: env.into_iter().collect(),
        cwd: folder.path().into(),
        input,
        timeout: Duration::from_secs(tool.timeout_seconds),
        output_limit: MAX_RESULT_BYTES,
    };
    let captured = program.run().await?;
    Ok(match captured.exit {
        Some(Exit::Code(0)) => {
            // `cut` is also set by a flood on stderr; a cut stream, with its marker, is over the limit.
            let whole = !captured.cut || captured.stdout.len() <= MAX_RESULT_BYTES;
            ProgramOutcome::Done { result: captured.stdout, whole }
        }
        Some(exit @ Exit::Code(status)) => {
            let said = format!("{}\n{}", captured.stdout.trim(), captured.stderr.trim());
            ProgramOutcome::Failed {
                report: format!("failed with {exit}\n{}", said.trim()).trim().to_owned(),
                status,
            }
        }
        Some(exit @ Exit::Signal(_)) => ProgramOutcome::Stopped { how: format!("was {exit}") },
        None => {
            ProgramOutcome::Stopped { how: format!("timed out after {} s", tool.timeout_seconds) }
        }
    })
}
