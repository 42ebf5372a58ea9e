//! Codex's tools in the common terms. An argument that is not known here leaves a call unmapped.

use std::path::Path;

use glas_core::common::{CommonTool, Delegate, ReadFile};
use glas_core::outside::MappedCall;
use glas_core::plan::Plan;
use glas_workspace::agent::{map_patch, map_questions, plain_path};
use serde_json::Value;

use crate::{shell_patch, stdin};

/// The namespace of Codex's subagent tools, as the relay puts it before their names.
const SUBAGENT_TOOLS: &str = "multi_agent_v1::";

pub(crate) fn map(tool: &str, arguments: &Value) -> Option<MappedCall> {
    let fields = arguments.as_object()?;
    let only = |known: &[&str]| {
        let fits = |(name, value): (&String, &Value)| value.is_null() || known.contains(&&**name);
        fields.iter().all(fits).then_some(())
    };
    let required = |name| fields.get(name)?.as_str();
    let optional = |name| match fields.get(name) {
        None | Some(Value::Null) => Some(""),
        Some(value) => value.as_str(),
    };
    let task = |action: &str, prompt: Option<&str>| {
        let call =
            MappedCall::common(Delegate { prompt: prompt.map(Into::into), ..Delegate::default() })?;
        let rest = fields.iter().filter(|(name, _)| *name != "message");
        let call = rest.fold(call, |call, (name, value)| call.with_argument(name, value.clone()));
        Some(call.with_argument("action", action))
    };
    match tool {
        "exec_command" => {
            // Codex itself refuses a login shell and wider permissions.
            only(&[
                "cmd",
                "workdir",
                "shell",
                "tty",
                "login",
                "yield_time_ms",
                "max_output_tokens",
                "sandbox_permissions",
                "justification",
                "prefix_rule",
            ])?;
            // Any other program would read the line by other rules.
            matches!(optional("shell")?, "" | "bash" | "/bin/bash" | "/usr/bin/bash")
                .then_some(())?;
            let call = command(required("cmd")?, optional("workdir")?)?;
            Some(call.with_arguments(fields, &["tty", "login", "sandbox_permissions"]))
        }
        "write_stdin" => {
            only(&["session_id", "chars", "yield_time_ms", "max_output_tokens"])?;
            Some(stdin::map(optional("chars")?, fields.get("session_id")?))
        }
        "apply_patch" => only(&["input"]).and(map_patch(required("input")?, "")),
        "view_image" => {
            only(&["path", "detail"])?;
            let path = plain_path(required("path")?)?.to_owned();
            let call = MappedCall::common(ReadFile { path, ..ReadFile::default() })?;
            Some(call.with_arguments(fields, &["detail"]))
        }
        "update_plan" => Some(MappedCall::session(CommonTool::TodoWrite, arguments.clone())),
        "message_user::request_user_input" => {
            only(&["questions"]).and(map_questions(fields.get("questions")?.as_array()?))
        }
        _ => match tool.strip_prefix(SUBAGENT_TOOLS)? {
            action @ ("spawn_agent" | "send_input") => {
                // Not `items`, which can attach any file.
                only(&[
                    "message",
                    "target",
                    "interrupt",
                    "fork_context",
                    "model",
                    "reasoning_effort",
                ])?;
                task(action, Some(required("message")?))
            }
            action @ ("wait_agent" | "resume_agent" | "close_agent") => {
                only(&["target", "targets", "id", "timeout_ms"])?;
                task(action, None)
            }
            _ => None,
        },
    }
}

fn command(line: &str, folder: &str) -> Option<MappedCall> {
    let folder = if folder.is_empty() { None } else { Some(plain_path(folder)?) };
    if let Some((inner, body)) = shell_patch::in_shell_line(line) {
        return map_patch(body, Path::new(folder.unwrap_or_default()).join(inner).to_str()?);
    }
    let call = MappedCall::shell(line, folder);
    // A patch in any other wrapping writes files that no part would name.
    Some(if shell_patch::is_mentioned(line) { unclear(call) } else { call })
}

/// Adds a program that cannot be told to a shell line, so that it is unclear while its own commands can
/// still be denied.
pub(crate) fn unclear(call: MappedCall) -> MappedCall {
    starting_with("$unknown\n", call)
}

/// As [`unclear`], with a redirection that policy cannot read. The line then gets no better than
/// `default` even where unclear parts are judged by their effects.
pub(crate) fn unreadable(call: MappedCall) -> MappedCall {
    starting_with(">&'$unknown'\n", call)
}

fn starting_with(start: &str, mut call: MappedCall) -> MappedCall {
    if let Plan::Shell(line) = &mut call.plan {
        line.insert_str(0, start);
    }
    call
}

/// The arguments of a command that names no shell, with bash. Codex would take the account's shell,
/// which no setting changes, and which is the user's own where the sandbox shows `/etc/passwd`.
pub(crate) fn in_bash(tool: &str, arguments: &Value) -> Option<Value> {
    let mut fields = arguments.as_object().filter(|_| tool == "exec_command")?.clone();
    let given = fields.insert("shell".into(), "bash".into());
    given.is_none_or(|shell| shell.is_null() || shell == "").then(|| fields.into())
}

#[cfg(test)]
mod tests;
