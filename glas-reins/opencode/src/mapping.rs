//! What each of OpenCode's tools would do, in the terms of the common tools.

#[cfg(test)]
mod tests;

use glas_core::common::{
    Delegate, Grep, ListDir, ReadFile, RunTerminalCmd, SearchReplace, TodoWrite, WebFetch,
    WriteFile, or_here,
};
use glas_core::outside::MappedCall;
use glas_core::plan::Part;
use glas_core::tool::ToolCall;
use glas_workspace::agent::{map_patch, map_questions, plain_path};
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

/// An argument that is not listed here makes the call `external`.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case", rename_all_fields = "camelCase", deny_unknown_fields)]
enum OpenCodeCall {
    Bash {
        command: String,
        workdir: Option<String>,
        /// In milliseconds.
        #[serde(default, deserialize_with = "glas_core::common::count")]
        timeout: Option<u64>,
    },
    Read {
        file_path: String,
        #[serde(default, deserialize_with = "glas_core::common::count")]
        offset: Option<u64>,
        #[serde(default, deserialize_with = "glas_core::common::count")]
        limit: Option<u64>,
    },
    Write {
        file_path: String,
        content: String,
    },
    Edit {
        file_path: String,
        old_string: String,
        new_string: String,
        replace_all: Option<bool>,
    },
    ApplyPatch {
        patch_text: String,
    },
    Grep {
        pattern: String,
        path: Option<String>,
        include: Option<String>,
    },
    Glob {
        pattern: String,
        path: Option<String>,
    },
    #[serde(rename_all = "snake_case")]
    Task {
        prompt: String,
        description: Option<String>,
        subagent_type: String,
        task_id: Option<String>,
    },
    Todowrite {
        todos: Vec<Value>,
    },
    Question {
        questions: Vec<Value>,
    },
    Webfetch {
        url: String,
        format: Option<String>,
        timeout: Option<Value>,
    },
}

pub(crate) fn map(call: &ToolCall) -> Option<MappedCall> {
    // OpenCode retries a name that it does not know in lower case.
    let name = call.name.to_lowercase();
    let mut arguments = call.arguments.as_object()?.clone();
    // Labels change nothing about what a call does, and only two tools heed a time-out.
    arguments.retain(|key, _| match (&*name, &**key) {
        ("task", "description") => true,
        (_, "description") | ("task", "command") => false,
        (tool, "timeout") => matches!(tool, "bash" | "webfetch"),
        _ => true,
    });
    to_common(serde_json::from_value(json!({ name: arguments })).ok()?)
}

fn to_common(call: OpenCodeCall) -> Option<MappedCall> {
    match call {
        OpenCodeCall::Bash { command, workdir, timeout } => {
            let folder = match workdir.filter(|folder| !folder.is_empty()) {
                Some(folder) => Some(plain(&folder)?),
                None => None,
            };
            let timeout = timeout.map(|milliseconds| milliseconds.div_ceil(1000));
            MappedCall::common(RunTerminalCmd { command, timeout, folder, elevated: None })
        }
        OpenCodeCall::Read { file_path, offset, limit } => {
            MappedCall::common(ReadFile { path: plain(&file_path)?, offset, limit })
        }
        OpenCodeCall::Write { file_path, content } => {
            MappedCall::common(WriteFile { path: plain(&file_path)?, content })
        }
        OpenCodeCall::Edit { file_path, old_string: old, new_string: new, replace_all } => {
            MappedCall::common(SearchReplace { path: plain(&file_path)?, old, new, replace_all })
        }
        OpenCodeCall::ApplyPatch { patch_text } => map_patch(&patch_text, ""),
        OpenCodeCall::Grep { pattern, path, include } => {
            let (path, glob) =
                (Some(or_root(path.as_deref())?), include.filter(|glob| !glob.is_empty()));
            MappedCall::common(Grep { pattern, path, glob, ..Grep::default() })
        }
        OpenCodeCall::Glob { pattern, path } => MappedCall::common(ListDir {
            path: Some(or_root(path.as_deref())?),
            pattern: Some(pattern),
        }),
        OpenCodeCall::Task { prompt, description: title, subagent_type, task_id } => {
            let call = MappedCall::common(Delegate {
                prompt: Some(prompt),
                title,
                ..Delegate::default()
            })?;
            Some(
                call.with_argument("subagent_type", subagent_type)
                    .with_argument("task_id", task_id),
            )
        }
        // OpenCode's entries have fields of their own, so they stay as they are.
        OpenCodeCall::Todowrite { todos } => {
            Some(MappedCall::common(TodoWrite::default())?.with_argument("todos", todos))
        }
        OpenCodeCall::Question { questions } => map_questions(&questions),
        OpenCodeCall::Webfetch { url, format, timeout } => {
            let target = Url::parse(&url).ok()?;
            let host = format!("{}:{}", target.host_str()?, target.port_or_known_default()?);
            let fetch = WebFetch { url, offset: None }.into();
            let call = MappedCall::with_parts(&fetch, vec![Part::network(host)]);
            Some(call.with_argument("format", format).with_argument("timeout", timeout))
        }
    }
}

fn plain(path: &str) -> Option<String> {
    plain_path(path).map(str::to_owned)
}

fn or_root(path: Option<&str>) -> Option<String> {
    plain(or_here(path))
}
