//! Questions that an agent puts to the person at its own interface.

use glas_core::common::AskUserQuestion;
use glas_core::outside::MappedCall;
use serde_json::Value;

/// A call that asks each of `questions`: objects with a `question`, and options in the agent's own form.
pub fn map_questions(questions: &[Value]) -> Option<MappedCall> {
    let texts: Option<Vec<_>> = questions.iter().map(|one| one.get("question")?.as_str()).collect();
    let call = MappedCall::common(AskUserQuestion { question: texts?.join("\n"), options: None })?;
    Some(call.with_argument("questions", questions))
}
