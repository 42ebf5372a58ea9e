//! OpenCode's session: its id from one run to the next, its calls and its errors.

use glas_core::rein::ReinContext;
use glas_core::tool::ToolResult;
use glas_core::{Error, Result, text};
use glas_workspace::agent::{failure, text_at};
use serde_json::{Value, json};

use crate::NAME;

const KEY: &str = "opencode_session";

/// The session that the previous run used.
pub(crate) async fn previous(context: &dyn ReinContext) -> Result<Option<String>> {
    let log = context.session_log().await?;
    Ok(log.iter().rev().find_map(|entry| entry.get(KEY)?.as_str()).map(str::to_owned))
}

/// Keeps the id that OpenCode gave, which later goes into a URL and a command line.
pub(crate) async fn remember(context: &dyn ReinContext, id: Option<&str>) -> Result<String> {
    let is_plain = |id: &&str| {
        (1..=128).contains(&id.len())
            && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    };
    let id = id.filter(is_plain);
    let id = id.ok_or_else(|| failure(NAME, "gave no usable id for its session"))?;
    context.append(vec![json!({ KEY: id })]).await?;
    Ok(id.to_owned())
}

/// Passes on what the plugin says of a call, if `event` is that.
pub(crate) fn follow_calls(context: &dyn ReinContext, event: &Value) -> Result<()> {
    let (outside, field) = (context.outside()?, |pointer| text_at(event, pointer));
    match field("/type") {
        "glas.subagent" => outside.report_subagent(field("/session"), field("/call")),
        "glas.result" => {
            let is_error = field("/status") == "error";
            outside.report_result(ToolResult::new(field("/call"), field("/text"), is_error));
        }
        _ => {}
    }
    Ok(())
}

pub(crate) fn report_lost(context: &dyn ReinContext) {
    context.notice("OpenCode's record of this session is lost, so it starts a new conversation");
}

/// The run's error, from an error that OpenCode reports.
pub(crate) fn gave_up(error: &Value) -> Error {
    let cause = ["/data/message", "/name"].iter().find_map(|place| error.pointer(place)?.as_str());
    let cause = cause.map_or_else(|| error.to_string(), str::to_owned);
    failure(NAME, format_args!("gave up: {}", text::visible(&cause)))
}
