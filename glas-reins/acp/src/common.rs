//! The common tools that an entry can map an agent's tools to.

use glas_core::common::{CommonCall, CommonTool};
use glas_core::outside::MappedCall;
use glas_core::plan::Part;
use glas_workspace::agent::plain_path;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};
use url::Url;

/// A common tool that one of the agent's tools can stand for.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum TargetTool {
    ReadFile,
    WriteFile,
    SearchReplace,
    Grep,
    ListDir,
    RunTerminalCmd,
    Task,
    TodoWrite,
    WebFetch,
}

impl TargetTool {
    /// Its required and its optional arguments.
    pub(crate) fn arguments(self) -> (&'static [&'static str], &'static [&'static str]) {
        match self {
            Self::ReadFile => (&["path"], &["offset", "limit"]),
            Self::WriteFile => (&["path", "content"], &[]),
            Self::SearchReplace => (&["path", "old", "new"], &["replace_all"]),
            Self::Grep => (&["pattern"], &["path", "glob", "ignore_case"]),
            Self::ListDir => (&[], &["path", "pattern"]),
            Self::RunTerminalCmd => (&["command"], &["folder"]),
            Self::Task => (&["prompt"], &[]),
            Self::TodoWrite => (&[], &["todos"]),
            Self::WebFetch => (&["url"], &[]),
        }
    }

    fn common(self) -> CommonTool {
        match self {
            Self::ReadFile => CommonTool::ReadFile,
            Self::WriteFile => CommonTool::WriteFile,
            Self::SearchReplace => CommonTool::SearchReplace,
            Self::Grep => CommonTool::Grep,
            Self::ListDir => CommonTool::ListDir,
            Self::RunTerminalCmd => CommonTool::RunTerminalCmd,
            Self::Task => CommonTool::Delegate,
            Self::TodoWrite => CommonTool::TodoWrite,
            Self::WebFetch => CommonTool::WebFetch,
        }
    }

    /// The call with these arguments, which have their common names. It is `None` when one is
    /// missing, or could be read in two ways.
    pub(crate) fn call(self, fields: &Map<String, Value>) -> Option<MappedCall> {
        // A mistyped optional argument would be read as left out, though the agent may heed it.
        let mut places = ["path", "folder"].into_iter().filter_map(|name| fields.get(name));
        places.all(|place| place.as_str().and_then(plain_path).is_some()).then_some(())?;
        let arguments = Value::from(fields.clone());
        let call = CommonCall::parse(self.common().name(), &arguments)?;
        let mut mapped = match &call {
            CommonCall::RunTerminalCmd(shell) => {
                let folder = shell.folder.as_deref().filter(|folder| *folder != ".");
                return Some(MappedCall::shell(&shell.command, folder));
            }
            CommonCall::WebFetch(fetch) => {
                let url = Url::parse(&fetch.url).ok()?;
                let host = format!("{}:{}", url.host_str()?, url.port_or_known_default()?);
                MappedCall::with_parts(&call, vec![Part::network(host)])
            }
            CommonCall::ListDir(list) if fields.contains_key("pattern") => {
                // A pattern must not lead out of the folder that is decided on.
                let pattern = plain_path(list.pattern.as_deref()?)?;
                (!pattern.starts_with('/') && !pattern.contains("..")).then_some(())?;
                MappedCall::common(call)?
            }
            CommonCall::Delegate(task) if task.prompt.is_none() => return None,
            _ => MappedCall::common(call)?,
        };
        // Rules see the values as the model wrote them, unless the call counts as another tool's.
        if mapped.tool == self.common().name() {
            mapped.arguments = arguments;
        }
        Some(mapped)
    }
}
