//! What a tool of Claude Code's gave, without the words that it adds for its model.

use glas_core::common::CommonTool;
use glas_core::outside::BareOutput;

use crate::ending;

const PREVIEW: &str = "<persisted-output>\n";
const CUT_MARK: (&str, &str) = ("\n\n... [", " characters truncated] ...\n\n");
/// Claude Code reads the first 30,000 bytes of an output. The size of a part that it left out is
/// told in characters, so in bytes it is an estimate.
const READ_BYTES: usize = 29_000;

/// `tool` is the call's common name.
pub(crate) fn of(tool: &str, result: &str, is_error: bool) -> Option<BareOutput> {
    let result = without_reminders(result);
    let refusal = result.strip_prefix("<tool_use_error>").filter(|_| is_error);
    if let Some(refusal) = refusal.and_then(|it| it.strip_suffix("</tool_use_error>")) {
        return Some(BareOutput::new(refusal));
    }
    match CommonTool::from_name(tool) {
        Some(CommonTool::RunTerminalCmd) => Some(of_command(result, is_error)),
        Some(CommonTool::Delegate) => report(result).map(BareOutput::new),
        _ => is_error.then(|| BareOutput::new(result)),
    }
}

/// Whether a command's result lacks some of its output.
pub(crate) fn is_cut(result: &str) -> bool {
    result.starts_with(PREVIEW) || result.contains(CUT_MARK.1)
}

fn without_reminders(mut result: &str) -> &str {
    while result.trim_end().ends_with("</system-reminder>")
        && let Some((before, _)) = result.rsplit_once("\n<system-reminder>")
    {
        result = before.trim_end_matches('\n');
    }
    result
}

fn of_command(result: &str, is_error: bool) -> BareOutput {
    let mut output = if is_error { ending::of_failure(result).1 } else { result };
    let (before, last) = output.rsplit_once('\n').unwrap_or(("", output));
    if last.starts_with("[This command modified ") && last.ends_with("Call Read before editing.]") {
        output = before;
    }
    if let Some(preview) = preview(output) {
        BareOutput::start(preview)
    } else if fills_what_is_read(output) {
        // Its last line stops anywhere.
        BareOutput::start(output.rsplit_once('\n').map_or(output, |(lines, _)| lines))
    } else {
        BareOutput::new(if output == "(Bash completed with no output)" { "" } else { output })
    }
}

fn preview(output: &str) -> Option<&str> {
    let inside = output.strip_prefix(PREVIEW)?.strip_suffix("\n</persisted-output>")?;
    let (_, preview) = inside.split_once("):\n")?;
    Some(preview.strip_suffix("\n...").unwrap_or(preview))
}

/// Claude Code takes the middle out of what it has read of a failure, which may not be all.
fn fills_what_is_read(output: &str) -> bool {
    let left_out = output
        .split_once(CUT_MARK.1)
        .and_then(|(before, _)| before.rsplit_once(CUT_MARK.0)?.1.parse::<usize>().ok());
    left_out.is_some_and(|left_out| {
        let bytes = left_out.saturating_mul(output.len()) / output.encode_utf16().count();
        bytes.saturating_add(output.len()) >= READ_BYTES
    })
}

/// A subagent's last words, each line of which Claude Code indents.
fn report(result: &str) -> Option<String> {
    let lines = result.lines().skip_while(|line| !line.starts_with("[Subagent hand-back]")).skip(1);
    let lines = lines.map_while(|line| line.strip_prefix("  ").or(line.is_empty().then_some("")));
    Some(lines.collect::<Vec<_>>().join("\n")).filter(|report| !report.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_claude_codes_own_words_go() {
        let reminder = "\n\n<system-reminder>\nAgent types\n</system-reminder>";
        let stale = "[This command modified 1 file you've read: f. Call Read before editing.]";
        let cut = |count| format!("1\n\n... [{count} characters truncated] ...\n\n8");
        let preview =
            format!("{PREVIEW}Too large.\n\nPreview (first 2KB):\n1\n...\n</persisted-output>");
        for (result, is_error, bare) in [
            (format!("3 passed{reminder}{reminder}"), false, BareOutput::new("3 passed")),
            (format!("a{reminder}\nb"), false, BareOutput::new(format!("a{reminder}\nb"))),
            (format!("(Bash completed with no output){reminder}"), false, BareOutput::new("")),
            (format!("ok\n{stale}"), false, BareOutput::new("ok")),
            ("Exit code 7\na".into(), false, BareOutput::new("Exit code 7\na")),
            ("Exit code 143\nCommand timed out after 1s".into(), true, BareOutput::new("")),
            ("<tool_use_error>No.</tool_use_error>".into(), true, BareOutput::new("No.")),
            (preview, false, BareOutput::start("1")),
            (format!("Exit code 1\n{}", cut(9000)), true, BareOutput::new(cut(9000))),
            (format!("Exit code 1\n{}\n9", cut(29_970)), true, BareOutput::start(cut(29_970))),
        ] {
            assert_eq!(of("run_terminal_cmd", &result, is_error), Some(bare), "{result}");
        }
        assert_eq!(of("read_file", &format!("1\ta{reminder}"), false), None);
    }
}
