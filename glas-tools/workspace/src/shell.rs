//! `run_terminal_cmd`.

use std::time::Duration;

use glas_core::Result;
use glas_core::common::RunTerminalCmd;
use glas_core::text::HeadTail;
use glas_core::tool::{ToolContext, ToolOutput};
use glas_core::workspace::{Command, Exit};

use crate::{OUTPUT_BUDGET, failure};

const DEFAULT_SECONDS: u64 = 120;
const MAX_SECONDS: u64 = 3600;
/// Linux takes no longer argument, its closing NUL included.
const MAX_COMMAND_BYTES: usize = 128 * 1024;

pub(crate) async fn run(call: &RunTerminalCmd, context: &dyn ToolContext) -> Result<ToolOutput> {
    if call.elevated == Some(true) {
        return Err(failure("only the gateway runs an elevated command"));
    }
    let seconds = call.timeout.unwrap_or(DEFAULT_SECONDS).min(MAX_SECONDS);
    let process = context
        .workspace()
        .spawn(Command::new(["bash", "-c", "--", checked(&call.command)?]))
        .await?;
    let timeout = Duration::from_secs(seconds);
    let watcher = |bytes: &[u8]| context.printed(bytes);
    let captured =
        glas_workspace::capture_watched(process, &[], timeout, OUTPUT_BUDGET, &watcher).await?;
    let exit_status = captured.exit.and_then(Exit::code);

    // Bytes that are not UTF-8 triple in size when they become text.
    let outgrew_budget = captured.stdout.len() > OUTPUT_BUDGET + 256;
    let mut text = if outgrew_budget {
        HeadTail::cut(&captured.stdout, OUTPUT_BUDGET)
    } else {
        captured.stdout
    };
    if captured.cut || outgrew_budget {
        note(
            &mut text,
            "The output was cut. For the rest, filter it, or send it to a file and read that.",
        );
    }
    match captured.exit {
        Some(exit) if exit.success() => {
            if text.trim().is_empty() {
                note(&mut text, "Done, with no output.");
            }
            return Ok(ToolOutput::ok(text).with_exit_status(exit_status));
        }
        Some(exit) => note(&mut text, &format!("Failed: {exit}.")),
        None => note(
            &mut text,
            &format!(
                "Timed out after {seconds} s and was killed. `timeout` can be up to {MAX_SECONDS}."
            ),
        ),
    }
    Ok(ToolOutput::error(text)
        .with_exit_status(exit_status)
        .with_timed_out(captured.exit.is_none()))
}

/// `command`, if a shell can be given it as an argument.
pub(crate) fn checked(command: &str) -> Result<&str> {
    if command.contains('\0') {
        return Err(failure("the command holds a NUL byte, which no shell can take")
            .hint("write it as an escape, as in `printf '\\0'`"));
    }
    if command.len() >= MAX_COMMAND_BYTES {
        return Err(failure("the command is 128 KiB or longer, which no shell can take")
            .hint("write the long text to a file, and have the command read it"));
    }
    Ok(command)
}

pub(crate) fn note(text: &mut String, note: &str) {
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    text.extend(["[", note, "]"]);
}
