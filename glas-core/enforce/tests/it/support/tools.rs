//! Three small tools, and a workspace that is a plain folder.

use std::path::Path;
use std::sync::Arc;

use glas_catalog::OfferedTool;
use glas_core::evidence::ExecutionEvidence;
use glas_core::plan::{Part, Plan};
use glas_core::run::Delegation;
use glas_core::tool::{ToolBackend, ToolCall, ToolContext, ToolOutput, ToolSpec};
use glas_core::workspace::{
    Command, Connection, Depth, Entry, Listener, Location, Process, Workspace, WorkspaceInfo,
};
use glas_core::{Code, Error, Result, SecretString, async_trait};
use glas_enforce::RunServices;
use glas_workspace::Tree;
use serde_json::json;

pub(super) const NAMES: [&str; 4] = ["write_file", "run_terminal_cmd", "grep", "read_file"];

pub(super) fn offered() -> Vec<OfferedTool> {
    let offer = |spec| OfferedTool {
        spec,
        route: "test".into(),
        backend: Arc::new(Tools),
        credential_routes: Vec::new(),
    };
    Tools.tools().into_iter().map(offer).collect()
}

struct Tools;

#[async_trait]
impl ToolBackend for Tools {
    fn tools(&self) -> Vec<ToolSpec> {
        let spec = |(name, argument): (&str, &str)| ToolSpec {
            name: name.into(),
            description: String::new(),
            parameters: json!({
                "type": "object",
                "properties": { argument: { "type": "string" } },
                "required": [argument],
                "additionalProperties": false,
            }),
        };
        [("write_file", "path"), ("run_terminal_cmd", "command"), ("grep", "path")].map(spec).into()
    }

    fn plan(&self, call: &ToolCall) -> Result<Plan> {
        Ok(match call.name.as_str() {
            "write_file" => Plan::one(Part::write(argument(call))),
            "grep" => Plan::one(Part::read(argument(call))),
            _ => Plan::Shell(argument(call).into()),
        })
    }

    async fn execute(&self, call: &ToolCall, context: &dyn ToolContext) -> Result<ToolOutput> {
        let root = &context.workspace().info().root;
        match call.name.as_str() {
            "write_file" => std::fs::write(root.join(argument(call)), "new")?,
            "grep" => {
                let shown = ["guarded", "open"].into_iter().filter(|path| context.may_read(path));
                return Ok(ToolOutput::ok(shown.collect::<Vec<_>>().join(" ")));
            }
            _ => {
                let mut sh = std::process::Command::new("sh");
                assert!(sh.args(["-c", argument(call)]).current_dir(root).status()?.success());
            }
        }
        Ok(ToolOutput::ok("done"))
    }
}

fn argument(call: &ToolCall) -> &str {
    call.arguments.as_object().unwrap().values().next().unwrap().as_str().unwrap()
}

pub(super) struct Folder(Tree, WorkspaceInfo);

impl Folder {
    pub(super) fn at(path: &Path) -> Self {
        let root = path.canonicalize().unwrap();
        Self(
            Tree::at(&root).unwrap(),
            WorkspaceInfo { id: "sbx_test".into(), root, notes: Vec::new() },
        )
    }
}

fn unsupported<T>() -> Result<T> {
    Err(Error::new(Code::INTERNAL, "the tests' workspace cannot do that"))
}

#[async_trait]
impl Workspace for Folder {
    fn info(&self) -> &WorkspaceInfo {
        &self.1
    }

    async fn resolve(&self, path: &Path) -> Result<Location> {
        self.0.resolve(path)
    }

    async fn read(&self, path: &Path, limit: u64) -> Result<Option<Vec<u8>>> {
        self.0.read(path, limit)
    }

    async fn write(&self, path: &Path, content: &[u8]) -> Result<()> {
        self.0.write(path, content)
    }

    async fn list(&self, path: &Path, depth: Depth) -> Result<Vec<Entry>> {
        self.0.list(path, depth)
    }

    async fn spawn(&self, _: Command) -> Result<Process> {
        unsupported()
    }

    async fn stop_processes(&self) -> Result<()> {
        Ok(())
    }

    async fn listen(&self) -> Result<Box<dyn Listener>> {
        unsupported()
    }

    async fn connect(&self, _: u16) -> Result<Box<dyn Connection>> {
        unsupported()
    }

    async fn destroy(&self) -> Result<()> {
        Ok(())
    }
}

pub(super) struct NoServices;

#[async_trait]
impl RunServices for NoServices {
    fn credential(&self, _: &str, _: &[String]) -> Result<SecretString> {
        unsupported()
    }

    async fn delegate(self: Arc<Self>, _: &str, _: Delegation) -> Result<ExecutionEvidence> {
        unsupported()
    }
}
