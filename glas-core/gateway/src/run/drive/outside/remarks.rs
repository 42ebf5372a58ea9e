//! What a launched agent's screen shows of a call that the agent never got. Agents draw a reply as
//! Markdown, and only in a fence does any text stay as it is.

use glas_core::common::one_line;
use glas_core::text;
use glas_core::tool::{ToolCall, ToolResult};

use super::OutsideAgent;

const CALL_BYTES: usize = 200;
const RESULT_BYTES: usize = 600;

impl OutsideAgent {
    /// A subagent's replies are on no screen, so its denial is a notice too.
    pub(super) fn remark_denied(
        &self,
        call: &ToolCall,
        denial: &ToolResult,
        is_subagents: bool,
    ) -> Option<String> {
        self.scope.run().launched()?;
        let (line, why) = (self.line_of(call), self.shown(&denial.text, RESULT_BYTES));
        if is_subagents {
            self.scope.recorder().notice(&format!("a subagent's call `{line}`: {why}"));
        }
        Some(format!("denied a call:\n{}", text::fenced("text", &format!("{line}\n{why}"))))
    }

    /// The agent shows such a call as one of an unknown tool, which would look like a fault.
    pub(super) fn remark_performed(&self, call: &ToolCall, result: &ToolResult) -> Option<String> {
        self.scope.run().launched()?;
        let mut lines = self.line_of(call);
        if result.is_error {
            lines = format!("{lines}\n{}", self.shown(&result.text, RESULT_BYTES));
        }
        Some(format!(
            "answered a call itself, so the agent sees an unknown tool:\n{}",
            text::fenced("text", &lines)
        ))
    }

    fn line_of(&self, call: &ToolCall) -> String {
        let mut mapped = self.map(call);
        // A secret that a cut went through could not be masked afterwards.
        self.scope.recorder().masker().json(&mut mapped.arguments);
        let is_added = self.added_tools.iter().any(|tool| tool.name == call.name);
        let tool = if is_added { &call.name } else { &mapped.tool };
        self.shown(&one_line(tool, &mapped.arguments), CALL_BYTES)
    }

    fn shown(&self, text: &str, bytes: usize) -> String {
        let masked = self.scope.recorder().masker().text(text);
        text::visible_line(&text::preview(&masked, bytes)).into_owned()
    }
}
