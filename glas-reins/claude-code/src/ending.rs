//! How Claude Code tells that a command ended.
//!
//! Its result starts with the status of a failure. It takes status 1 of `grep`, `diff`, `find` and
//! `test` for a success, and only its own output tells that from status 0.

use glas_core::outside::{CallEnding, OutsideContext};
use glas_core::tool::ToolResult;
use glas_workspace::agent::text_at;
use serde_json::Value;

/// The status of a command that Claude Code takes to have failed.
pub(crate) fn of_result(result: &ToolResult) -> CallEnding {
    if result.is_error { of_failure(&result.text).0 } else { CallEnding::default() }
}

/// How a failed command ended, and what follows the lines of its result that say so.
pub(crate) fn of_failure(result: &str) -> (CallEnding, &str) {
    let (first, rest) = result.split_once('\n').unwrap_or((result, ""));
    match first.strip_prefix("Exit code ").and_then(|status| status.parse().ok()) {
        // That is the signal with which Claude Code stopped it.
        Some(137 | 143) if rest.starts_with("Command timed out after ") => {
            (CallEnding::TIMED_OUT, rest.split_once('\n').map_or("", |(_, output)| output))
        }
        Some(status) => (CallEnding::exited(status), rest),
        None => (CallEnding::default(), result),
    }
}

/// Passes on what an `assistant` or `user` line of its output, or of its transcript, says of commands.
pub(crate) fn follow(outside: &dyn OutsideContext, line: &Value) {
    // A transcript also has copies of each request's messages, without the details.
    if !matches!(text_at(line, "/type"), "assistant" | "user") {
        return;
    }
    for block in line.pointer("/message/content").and_then(Value::as_array).into_iter().flatten() {
        match text_at(block, "/type") {
            "tool_use" if text_at(block, "/name") == "Bash" => {
                outside.expect_ending(text_at(block, "/id"));
            }
            "tool_result" => {
                let details = line.get("tool_use_result").or(line.get("toolUseResult"));
                let ending = details.map(of_details).unwrap_or_default();
                outside.report_ending(text_at(block, "/tool_use_id"), ending);
            }
            _ => {}
        }
    }
}

/// Only a command that is taken for a success has these details.
fn of_details(details: &Value) -> CallEnding {
    let has = |name| details.get(name).is_some_and(|value| !value.is_null() && *value != false);
    if has("interrupted") {
        CallEnding::FAILED
    } else if !has("stdout") || has("backgroundTaskId") {
        CallEnding::default()
    } else {
        CallEnding::exited(has("returnCodeInterpretation").into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_error_starts_with_its_status() {
        for (text, is_error, ending) in [
            ("Exit code 3\nExit code 0", true, CallEnding::exited(3)),
            ("Exit code 143\na\nTerminated", true, CallEnding::exited(143)),
            ("Exit code 143\nCommand timed out after 1s\na", true, CallEnding::TIMED_OUT),
            ("Exit code 7", false, CallEnding::default()),
            ("<tool_use_error>No.\nExit code 7", true, CallEnding::default()),
        ] {
            assert_eq!(of_result(&ToolResult::new("a", text, is_error)), ending, "{text}");
        }
    }
}
