//! How OpenCode tells that a call ended. Only Anthropic's format lets it mark a result as an error.

use glas_core::common::CommonTool;
use glas_core::outside::CallEnding;

const METADATA: &str = "\n\n<shell_metadata>\n";
const TIME_OUT: &str = "shell tool terminated command after exceeding timeout";

/// `tool` is the call's common name.
pub(crate) fn of(tool: &str, result: &str) -> CallEnding {
    let successes: &[&str] = match CommonTool::from_name(tool) {
        Some(CommonTool::RunTerminalCmd) => {
            // `guard.js` writes the first line of each command that started.
            let first = result.lines().next().unwrap_or_default();
            let status = first.strip_prefix("Exit code ").and_then(|status| status.parse().ok());
            let timed_out =
                result.rsplit_once(METADATA).is_some_and(|(_, it)| it.starts_with(TIME_OUT));
            let stopped = if timed_out { CallEnding::TIMED_OUT } else { CallEnding::FAILED };
            return status.map_or(stopped, CallEnding::exited);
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

/// What a command printed or a subagent reported, without OpenCode's words around it.
pub(crate) fn bare_output<'a>(tool: &str, result: &'a str) -> Option<&'a str> {
    match CommonTool::from_name(tool)? {
        CommonTool::RunTerminalCmd => {
            let output = match result.split_once('\n')? {
                ("No exit code", rest) => rest.rsplit_once(METADATA).map_or(rest, |(it, _)| it),
                (first, rest) => first.starts_with("Exit code ").then_some(rest)?,
            };
            Some(if output == "(no output)" { "" } else { output })
        }
        CommonTool::Delegate => {
            let (_, report) = result.strip_prefix("<task ")?.split_once("\n<task_result>\n")?;
            report.strip_suffix("\n</task_result>\n</task>")
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_out_is_told_and_no_part_of_the_output() {
        let (tool, output) =
            ("run_terminal_cmd", format!("a{METADATA}{TIME_OUT}\n</shell_metadata>"));
        let (stopped, printed) =
            (format!("No exit code\n{output}"), format!("Exit code 0\n{output}"));
        assert_eq!(
            (of(tool, &stopped), bare_output(tool, &stopped)),
            (CallEnding::TIMED_OUT, Some("a"))
        );
        assert_eq!(of(tool, &printed), CallEnding::exited(0));
        assert_eq!(bare_output(tool, &printed), Some(&*output));
        let report =
            "<task id=\"s\" state=\"completed\">\n<task_result>\nFine.\n</task_result>\n</task>";
        assert_eq!(bare_output("task", report), Some("Fine."));
    }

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
