//! How Codex tells that a call ended. It marks no result as an error.

use glas_core::common::CommonTool;
use glas_core::outside::CallEnding;

/// The starts of the lines that Codex puts before the output of a command or a patch.
const HEADER: [&str; 6] =
    ["Chunk ID: ", "Wall time: ", "Process ", "Original token count: ", "Exit code: ", "Output:"];

/// `tool` is the call's common name.
pub(crate) fn of(tool: &str, result: &str) -> CallEnding {
    // What follows `Output:` is the command's own.
    let header = result.lines().take_while(|line| is_header(line) && *line != "Output:");
    let after = |start| header.clone().find_map(|line| line.strip_prefix(start));
    if let Some(status) = after("Process exited with code ").and_then(|it| it.parse().ok()) {
        return CallEnding::exited(status);
    }
    if let Some(id) = after("Process running with session ID ").and_then(|it| it.parse().ok()) {
        return CallEnding::running(id);
    }
    let failed = match CommonTool::from_name(tool) {
        // One that never started has no header.
        Some(CommonTool::RunTerminalCmd) => !is_header(result),
        Some(CommonTool::WriteFile | CommonTool::SearchReplace) => {
            let said = result.lines().find(|line| !is_header(line));
            said.is_some_and(|line| !line.starts_with("Success."))
        }
        Some(CommonTool::ReadFile) => result.starts_with("unable to "),
        // Each success is a JSON object.
        Some(CommonTool::Delegate) => !result.starts_with('{'),
        _ => false,
    };
    if failed { CallEnding::FAILED } else { CallEnding::default() }
}

/// What a command or a patch gave, without the header.
pub(crate) fn bare_output<'a>(tool: &str, result: &'a str) -> Option<&'a str> {
    use CommonTool::{RunTerminalCmd, SearchReplace, WriteFile};
    let (header, rest) = result.split_once("\nOutput:")?;
    let has_header =
        matches!(CommonTool::from_name(tool)?, RunTerminalCmd | SearchReplace | WriteFile);
    (has_header && header.lines().all(is_header)).then(|| rest.strip_prefix('\n').unwrap_or(rest))
}

fn is_header(line: &str) -> bool {
    HEADER.iter().any(|start| line.starts_with(start))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_header_tells_a_commands_status() {
        let ran = |state: &str| {
            let header = format!("Chunk ID: 1a\nWall time: 0.2 seconds\nProcess {state}");
            of("run_terminal_cmd", &format!("{header}\nOutput:\nProcess exited with code 0\n"))
        };
        assert_eq!(ran("exited with code 137"), CallEnding::exited(137));
        assert_eq!(ran("running with session ID 16286"), CallEnding::running(16286));
        let never_started = "exec_command failed: a\nProcess exited with code 0";
        assert_eq!(of("run_terminal_cmd", never_started), CallEnding::FAILED);
    }

    #[test]
    fn only_the_first_header_is_taken_off() {
        let header = "Chunk ID: 1a\nWall time: 0.2 seconds\nProcess exited with code 0\nOutput:\n";
        assert_eq!(bare_output("run_terminal_cmd", &header.repeat(2)), Some(header));
        assert_eq!(bare_output("run_terminal_cmd", header), Some(""));
        assert_eq!(bare_output("run_terminal_cmd", "exec_command failed\nOutput:\na"), None);
    }

    #[test]
    fn a_subagents_tool_fails_unless_it_gives_an_object() {
        assert_eq!(of("task", r#"{"submission_id":"a"}"#), CallEnding::default());
        assert_eq!(of("task", "agent with id a not found"), CallEnding::FAILED);
    }

    #[test]
    fn a_patch_fails_unless_it_says_otherwise() {
        for (result, failed) in [
            ("Exit code: 0\nWall time: 0 seconds\nOutput:\nSuccess. Updated:\nA b\n", false),
            ("Wall time: 0 seconds\nOutput:\nExit code: 0\nOutput:\nSuccess. Updated:", false),
            ("Exit code: 1\nWall time: 0 seconds\nOutput:\nFailed to write file b\n", true),
            ("apply_patch verification failed: no such lines in a:\nSuccess.", true),
        ] {
            assert_eq!(of("write_file", result).failed, failed, "{result}");
        }
    }
}
