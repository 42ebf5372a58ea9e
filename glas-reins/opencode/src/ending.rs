//! How OpenCode tells that a call ended. Only Anthropic's format lets it mark a result as an error.

use glas_core::common::CommonTool;
use glas_core::outside::CallEnding;

/// `tool` is the call's common name.
pub(crate) fn of(tool: &str, result: &str) -> CallEnding {
    let successes: &[&str] = match CommonTool::from_name(tool) {
        Some(CommonTool::RunTerminalCmd) => {
            // `guard.js` writes the first line of each command that started.
            let first = result.lines().next().unwrap_or_default();
            let status = first.strip_prefix("Exit code ").and_then(|status| status.parse().ok());
            return status.map_or(CallEnding::FAILED, CallEnding::exited);
        }
        Some(CommonTool::WriteFile | CommonTool::SearchReplace) => {
            &["Wrote file successfully", "Edit applied successfully", "Success."]
        }
        Some(CommonTool::ReadFile) => &["<path>", "Image read", "PDF read"],
        _ => return CallEnding::default(),
    };
    let succeeded = successes.iter().any(|start| result.starts_with(start));
    if succeeded { CallEnding::default() } else { CallEnding::FAILED }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_start_of_a_result_counts() {
        for (tool, result, ending) in [
            ("run_terminal_cmd", "Exit code 3\nExit code 0", CallEnding::exited(3)),
            ("run_terminal_cmd", "No exit code\nExit code 0", CallEnding::FAILED),
            ("search_replace", "Edit applied successfully.", CallEnding::default()),
            ("search_replace", "Could not find oldString in the file.", CallEnding::FAILED),
            ("read_file", "File not found: /<path>", CallEnding::FAILED),
        ] {
            assert_eq!(of(tool, result), ending, "{result}");
        }
    }
}
